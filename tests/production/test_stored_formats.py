"""Every release opens what each earlier one stored. A new format adds a folder under tests/stored, and a test."""

import pytest

from harness.approvals import listed, thread
from harness.bank import PLANTED, entries
from harness.command import locum
from harness.needs import ROOT, encoder
from locum.estate.file import load_estate
from locum.estate.home import Home
from locum.launch.backups import restore
from locum.testing import running_estate, scripted_model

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


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    home, folder = tmp_path_factory.mktemp("waiting"), ROOT / "tests/stored/1-waiting"
    restore(Home.at(home), folder / "estate.backup", replace=False)
    with scripted_model() as model:
        file = load_estate(folder)
        file = file.model_copy(update={"estate": file.estate.with_chat_model(model.url, "scripted")})
        with running_estate(file, home) as estate:
            yield estate, model


def approve_the_proposal_of(estate, thread_id):
    [answer] = thread(estate, "ada", thread_id)["turns"][-1]["result"]["answers"]
    assert estate.approve(answer["approval_id"]).state == "executed"


def test_a_playbook_that_format_1_suspended_goes_on_with_its_bindings_and_conditions(waiting):
    estate, _ = waiting
    approve_the_proposal_of(estate, "playbook")
    result = estate.ask("", thread_id="playbook", resume=True)
    assert result.message.endswith("Deposited 3.\n\nDeposit 3 into 7900.")
    assert [(each.step, each.reason) for each in result.answers] == [
        ("1", "executed"),
        ("2", None),
        ("3", "condition_not_met"),
    ]


@pytest.mark.parametrize(
    ("thread_id", "reply", "said"),
    [
        ("playbook-asks", "back", f"Yes. The back door is open. {PLANTED}"),
        ("input", "7007", "Deposit 3 into 7007."),
        ("question", "8", "Deposit 8 into 7002."),
        ("interview", "a rainy day", "7003 is for a rainy day."),
        ("proposal", "make that 9", "Deposit 9 into 7006."),
    ],
)
def test_what_format_1_left_open_takes_its_reply(waiting, thread_id, reply, said):
    assert waiting[0].ask(reply, thread_id=thread_id).message == said


def test_a_graph_that_format_1_parked_goes_on(waiting):
    estate, model = waiting
    approve_the_proposal_of(estate, "graph")
    model.says("That is all.")
    assert estate.ask("", thread_id="graph", resume=True).message == "Account 7004 is frozen.\nThat is all."
    assert [each["role"] for each in model.received[0].body["messages"]].count("tool") == 2
