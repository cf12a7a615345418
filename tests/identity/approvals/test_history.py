"""What an auditor can learn, and what stays secret."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from harness.approvals import decide, file, proposed, thread
from harness.backends import DEFAULT, run_sql
from harness.bank import entries
from harness.command import locum
from harness.tokens import issued, through_assistant
from harness.tripwires import files_with
from harness.waiting import eventually
from harness.wire import call_tool, rpc, send_task


def audit(estate, path, **query):
    return estate.send("GET", "identity", f"/v1/{path}", estate.token("gus", "identity"), params=query).json()


def test_a_write_is_found_by_its_record_tool_people_and_day(bank, account):
    user = bank.sign_in(roles=["clerk"])
    large = user.ask(f"deposit 2000 into {account}").answers[0].approval_id
    bank.approve(large, "di")
    small, now = proposed(bank, f"freeze account {account}", user.name), datetime.now(UTC)

    def found(**query):
        return [each["id"] for each in audit(bank, "writes", **{"record": account} | query)["approvals"]]

    assert (found(), found(limit=1), found(after=small)) == ([small, large], [small], [large])
    assert (found(person="DI"), found(tool="Deposit"), found(state="pending")) == ([large], [large], [small])
    assert (found(since=now.isoformat()), found(until=(now + timedelta(1)).isoformat())) == ([], [small, large])
    assert found(record=str(account)[:3], person=user.name) == found(record="%", person=user.name) == []
    [row] = audit(bank, "writes", record=account, person="di")["approvals"]
    assert (row["requester"], row["decided_by"], row["via"]) == (user.name, "di", ["assistant", "teller"])
    assert (row["action"]["arguments"]["amount"], row["outcome"]["message"]) == ("2000", "Deposited 2000.")
    assert large in [each["details"].get("approval_id") for each in audit(bank, "audit", user="di")["entries"]]
    assert bank.send("GET", "identity", "/v1/writes", bank.token("cy", "identity")).status_code == 403

    home = ("--home", bank.home.path)
    assert f'"account": {account}' in locum("audit", "list", "--user", user.name, "--event", "filed", *home).stdout
    bank.administer("POST", f"/v1/users/{user.name}/erasure")
    assert (found(), audit(bank, "audit", user=user.name)["arguments"]) == ([], {})
    assert locum("audit", "verify", *home).returncode == 0


def test_no_cell_of_the_export_can_run_as_a_formula(vault, account):
    attacks = ["=1+1", "+1", "-1", "@SUM(1)", "\t=1", "  =1", "a;=1", "a\n=1", "\uff1d1"]
    for amount, attack in enumerate(attacks, start=1):
        filed = file(vault, "bo", "deposit", {"account": account, "amount": amount}, beside={"said": attack}).json()
        decide(vault, "bo", filed["id"], filed["digest"], "reject")
    sheet = locum("audit", "writes", "--record", account, "--csv", "--home", vault.home.path).stdout
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert [json.loads(row["Arguments"])["amount"] for row in rows] == list(range(len(attacks), 0, -1))
    assert rows[-1]["Requester's words"] == "'=1+1"
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(sheet), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d"))]


def test_a_tool_servers_refusal_and_a_clients_failed_sign_in_are_logged_once(branch):
    token = issued(branch.exchange("teller", through_assistant(branch, "flo", "teller"), "vault"))
    for _ in range(2):
        assert call_tool(branch, "vault", token, "deposit", account=7001, amount="1")["error"]["code"] == "forbidden"
        assert call_tool(branch, "vault", token, "get_account", account=7002)["error"]["code"] == "not_found"
        wrong = {"auth": ("assessor", "a guess")}
        assert (
            branch.send("POST", "identity", "/token", data={"grant_type": "client_credentials"}, **wrong).status_code
            == 401
        )
        assert branch.send("GET", "identity", "/v1/registration", **wrong).status_code == 401

    def refusals():
        found = [
            (e["agent"], e["details"]["code"]) for e in audit(branch, "audit", event="refused", user="flo")["entries"]
        ]
        return len(found) > 1 and sorted(found)

    assert eventually(refusals) == [("teller", "forbidden"), ("teller", "not_theirs")]
    [failed] = audit(branch, "audit", event="refused", agent="assessor")["entries"]
    assert failed["details"] == {"request": "client sign-in", "code": "invalid_client"}
    person = branch.token("ada", "assistant")
    assert branch.send("POST", "identity", "/v1/refusals", person, json={"tool": "a", "code": "b"}).status_code == 403


def in_the_clear(estate, secret):
    return files_with(estate.home.path / "estates/bank/services", secret.encode())


@pytest.mark.skipif(DEFAULT != "sqlite", reason="it reads the databases' files")
def test_a_masked_argument_is_in_no_database_and_no_view_and_can_still_be_corrected_and_run(branch, account):
    asked = branch.ask(f"give {account} the code pin-9137", turn_id=f"pin{account}")
    talk = {"thread_id": asked.thread_id}
    assert (asked.message, "pin-9137" in asked.model_dump_json()) == (f"Use ******** for {account}.", False)
    assert branch.ask(f"give {account} the code pin-9137", turn_id=f"pin{account}") == asked
    assert branch.ask("yes", **talk).answers[0].approval_id == asked.answers[0].approval_id
    corrected = branch.ask("make that 7999", **talk)
    assert branch.approve(corrected.answers[0].approval_id).state == "executed"
    assert entries(branch, 7999) == ["pin-9137"]
    shown = thread(branch, "ada", asked.thread_id)
    assert (shown["title"], "pin-9137" in json.dumps(shown)) == (f"give {account} the code ********", False)
    token = through_assistant(branch, "ada", "teller")
    assert "pin-9137" not in rpc(branch, "teller", token, "ListTasks", {"historyLength": 9}).text
    assert "pin-9137" not in json.dumps(branch.administer("POST", "/v1/users/ada/export"))
    assert "pin-9137" not in str(run_sql(branch, "databases/books", "SELECT * FROM locum_receipts"))
    assert in_the_clear(branch, "pin-9137") == []


@pytest.mark.skipif(DEFAULT != "sqlite", reason="it reads the databases' files")
def test_so_is_one_that_came_as_a_reply_or_through_the_a2a_door(branch, account):
    asked = branch.ask(f"give {account} the code")
    assert branch.ask("pin-2468", thread_id=asked.thread_id).message == f"Use ******** for {account}."
    send_task(branch, "assistant", branch.token("ada", "assistant"), f"give {account} the code pin-1357")
    assert in_the_clear(branch, "pin-2468") + in_the_clear(branch, "pin-1357") == []
