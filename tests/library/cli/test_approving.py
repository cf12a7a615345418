import pytest

from harness.approvals import file, proposed
from harness.backends import DEFAULT, run_sql
from harness.bank import entries
from harness.command import locum, locum_json
from locum import LocumError
from locum.cli.render.cards import approval_card
from locum.cli.session import Approver, Session


@pytest.fixture
def backend():
    return DEFAULT


def test_chat_offers_both_proposals_and_then_asks_once(bank, account):
    done = locum("chat", "--home", bank.home.path, stdin=f"deposit 5 into {account} and freeze account {account}\n2\n")
    assert done.stdout.index("2. Approval") < done.stdout.index("was rejected") < done.stdout.index("is frozen")
    assert entries(bank, account) == ["frozen"]


def test_chat_takes_a_correction_in_place_of_a_decision(bank, account):
    locum("chat", "--home", bank.home.path, stdin=f"deposit 5 into {account}\nmake that 20\ny\n")
    assert entries(bank, account) == ["20"]


def test_approve_shows_the_action_asks_and_waits(bank, account):
    approval_id, home = proposed(bank, f"deposit 5 into {account}"), ("--home", bank.home.path)
    for reply in ("", "n\n"):
        assert locum("approvals", "approve", approval_id, *home, stdin=reply).returncode == 1
    assert approval_id in locum("approvals", "list", "--state", "pending", *home).stdout
    done = locum("approvals", "approve", approval_id, "--comment", "Fine.", *home, stdin="y\n")
    assert "ada, through assistant > teller" in done.stderr
    assert f"account = {account}" in done.stderr
    assert (done.returncode, done.stdout) == (0, "Deposited 5.\n")
    assert locum_json("approvals", "show", approval_id, *home)["comment"] == "Fine."
    assert locum_json("approvals", "approve", approval_id, "--yes", *home)["error"]["code"] == "already_decided"


def test_an_action_that_fails_is_a_failed_command(bank, account):
    approval_id = proposed(bank, f"freeze {account}")
    run_sql(bank, "databases/books", "UPDATE accounts SET state = 'closed' WHERE account = :a", a=account)
    result = locum_json("approvals", "approve", approval_id, "--yes", "--home", bank.home.path)
    assert (result["state"], result["error"]["code"]) == ("failed", "changed")


@pytest.mark.parametrize(("command", "state"), [("reject", "rejected"), ("withdraw", "withdrawn")])
def test_reject_and_withdraw(bank, account, command, state):
    approval_id = proposed(bank, f"freeze {account}")
    assert locum_json("approvals", command, approval_id, "--home", bank.home.path)["state"] == state


def test_a_dry_run_shows_the_action(bank, account):
    done = locum("ask", "--dry-run", f"deposit 5000 into {account}", "--home", bank.home.path)
    assert "vault.deposit" in done.stdout
    assert "a chief other than ada" in done.stdout


def test_no_text_can_pose_as_a_field_of_the_card(bank, account):
    fake = "\x1b[2J\r[bold]ok[/]\n  Action      | vault.nothing\u202e" + " padding" * 40
    filed = file(bank, "ada", "deposit", {"account": account, "amount": "1", fake: fake}, message=fake).json()
    _title, *lines = approval_card(bank.approval(filed["id"]), exact=True).split("\n")
    labels = {label: line for line in lines if (label := line[:15].strip())}
    assert [line[:15].strip() for line in lines if line[:15].strip()] == list(labels)
    assert list(labels) == ["Asked by", "Action", "Agent says", "Approver", "Exact call"]
    assert all(line[15] == "|" and line.isprintable() for line in lines)
    assert "\\x1b[2J\\r[bold]ok[/]" in labels["Agent says"]


def test_an_approval_of_another_turn_or_agent_is_not_offered(bank, account):
    result, approver = bank.ask(f"freeze {account}"), Approver(Session(bank.home, bank.record, "ada", bank.http))
    [answer] = result.answers
    assert approver.behind(answer, result.turn_id).id == answer.approval_id
    for claimed, turn_id in ((answer, "another"), (answer.model_copy(update={"agent": "other"}), result.turn_id)):
        with pytest.raises(LocumError, match="not filed for this request"):
            approver.behind(claimed, turn_id)
