"""Every release opens what each earlier one stored. A new format adds a folder under tests/stored, and a test."""

from harness.approvals import listed, thread
from harness.bank import entries
from harness.command import locum
from harness.needs import ROOT, encoder
from locum.estate.backups import restore
from locum.estate.home import Home
from locum.testing import running_estate

FIRST = ROOT / "tests/stored/1"


def test_an_estate_of_format_1_opens_whole_and_goes_on(tmp_path):
    encoder()
    restore(Home.at(tmp_path), FIRST / "estate.backup", replace=False)
    with running_estate(FIRST, tmp_path) as estate:
        [turn] = thread(estate, "ada", "done")["turns"]
        assert (turn["message"], turn["outcomes"][0]["message"]) == ("deposit 5 into 7001", "Deposited 5.")
        assert estate.administer("GET", "/v1/users/bo") == {
            "name": "bo",
            "source": "api",
            "settings": {"roles": ["clerk"]},
        }
        usage = estate.send("GET", "gateway", "/v1/usage?user=ada", estate.token("gus", "llm")).json()
        assert usage["total"]["calls"] == 2
        audited = estate.send("GET", "identity", "/v1/audit?event=filed", estate.token("gus", "identity")).json()
        assert len(audited["entries"]) == 2

        pending, executed = listed(estate, "ada")
        assert (pending["state"], executed["state"], estate.approve(pending["id"]).state) == (
            "pending",
            "executed",
            "executed",
        )
        assert estate.ask("", thread_id="pending", resume=True).message == "Deposited 6."
        assert estate.ask("7", "bo", thread_id="asked").message == "Deposit 7 into 7002."
        assert entries(estate, 7001) == ["5", "6"]
        assert locum("audit", "verify", "--home", tmp_path).returncode == 0
