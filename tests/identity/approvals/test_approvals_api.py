"""Who may file, see and decide."""

import hashlib
import json

import pytest

from harness.approvals import bank_file, decide, file, listed, proposed, redeem, thread
from harness.backends import running_estate
from harness.bank import entries
from harness.tokens import issued, through_assistant
from harness.wire import call_tool
from locum.contract.errors import InvalidEstate
from locum.testing import free_ports


def deposit(estate, user, account, amount, **more):
    return file(estate, user, "deposit", {"account": account, "amount": amount}, **more)


def test_each_wrong_decision_has_its_status(vault, account):
    filed = deposit(vault, "ada", account, "5").json()
    path = f"/v1/approvals/{filed['id']}"
    for other in ("bo", "cy", "gus"):
        assert decide(vault, other, filed["id"], filed["digest"]).status_code == 404
        assert vault.send("GET", "identity", path, vault.token(other, "approvals")).status_code == 404
        assert vault.send("POST", "identity", f"{path}/withdrawal", vault.token(other, "approvals")).status_code == 404
        assert filed["id"] not in [each["id"] for each in listed(vault, other)]
    wrong = decide(vault, "ada", filed["id"], "0" * 64)
    assert (wrong.status_code, wrong.json()["error"]["code"]) == (409, "digest_mismatch")
    assert decide(vault, "ada", filed["id"], filed["digest"], "maybe").status_code == 422
    assert decide(vault, "ada", filed["id"], filed["digest"], "reject").json()["state"] == "rejected"
    again = decide(vault, "ada", filed["id"], filed["digest"])
    assert (again.status_code, again.json()["error"]["code"]) == (409, "already_decided")


def test_the_digest_covers_user_agent_and_action(vault, account):
    filed = deposit(vault, "ada", account, "5").json()
    form = json.dumps(
        {"user": "ada", "agent": "teller", "action": filed["action"]}, sort_keys=True, separators=(",", ":")
    )
    assert filed["digest"] == hashlib.sha256(form.encode()).hexdigest()


def test_four_eyes_need_another_holder_of_the_role(bank, account):
    asked = bank.ask(f"deposit 1000.01 into {account}", "cy")
    approval = bank.approval(asked.answers[0].approval_id, "cy")
    assert (approval.approver_role, approval.may_decide) == ("chief", False)
    assert [decide(bank, user, approval.id, approval.digest).status_code for user in ("cy", "bo")] == [403, 404]
    assert [each["may_decide"] for each in listed(bank, "di") if each["id"] == approval.id] == [True]
    withdrawal = bank.send("POST", "identity", f"/v1/approvals/{approval.id}/withdrawal", bank.token("di", "approvals"))
    assert withdrawal.status_code == 403
    assert bank.approve(approval.id, "di").decided_by == "di"
    assert thread(bank, "cy", asked.thread_id)["turns"][0]["outcomes"][0]["message"] == "Deposited 1000.01."


@pytest.mark.parametrize(
    ("amount", "role"),
    [
        ("1000", None),
        (1000.5, "chief"),
        ("-5000", "chief"),
        ("1e9", "chief"),
        (None, "chief"),
        ("NaN", "chief"),
        ([1], "chief"),
        (True, "chief"),
    ],
)
def test_the_first_matching_rule_wins_and_a_missing_amount_takes_the_strictest(vault, account, amount, role):
    assert deposit(vault, "ada", account, amount).json()["approver_role"] == role


@pytest.mark.parametrize(
    ("user", "tool", "arguments", "status", "cause"),
    [
        ("eve", "deposit", {}, 403, "which eve does not have"),
        ("ada", "get_account", {}, 403, "not registered as a write"),
        ("ada", "unruled", {}, 403, "No approval rule"),
        ("ada", "deposit", {"memo": "x" * 9000}, 413, "at most"),
        ("ada", "deposit", {"account": 2**60}, 422, "very large numbers"),
    ],
)
def test_a_filing_is_refused_with_its_cause(vault, user, tool, arguments, status, cause):
    refused = file(vault, user, tool, arguments)
    assert refused.status_code == status
    assert cause in refused.json()["error"]["message"]


def test_filing_the_same_step_again_gives_the_first_approval(vault, account):
    same = {"token": through_assistant(vault, "ada", "teller"), "step": "1"}
    first, second = (deposit(vault, "ada", account, amount, **same).json() for amount in ("5", "6"))
    assert first == second


def test_a_dry_runs_token_cannot_file(vault, account):
    token = through_assistant(vault, "ada", "teller", dry_run="true")
    assert deposit(vault, "ada", account, "5", token=token).json()["error"]["code"] == "dry_run"


def test_a_user_has_a_bounded_number_pending(vault):
    token = through_assistant(vault, "di", "teller")
    statuses = [deposit(vault, "di", 7000, str(amount), token=token).status_code for amount in range(1, 102)]
    assert statuses == [200] * 100 + [429]


def test_a_secret_is_masked_in_every_view_and_reaches_the_tool(bank, account):
    approval_id = proposed(bank, f"give {account} the code pin-4821")
    assert bank.approval(approval_id).action.arguments == {"account": account, "pin": "********"}
    assert bank.approve(approval_id).outcome.message == "The code is now ********."
    audit = bank.send("GET", "identity", "/v1/audit", bank.token("gus", "identity"), params={"event": "filed"})
    assert "pin-4821" not in json.dumps(listed(bank, "ada")) + audit.text
    assert entries(bank, account) == ["pin-4821"]


@pytest.mark.parametrize(
    ("tool", "arguments", "precondition", "code"),
    [
        ("freeze", {"account": 7003}, {"state": "open"}, "not_found"),
        ("deposit", {"account": 7003, "amount": "5"}, {}, "forbidden"),
        ("freeze", {"account": 7001}, {}, "no_precondition"),
        ("freeze", {"account": 7001}, {"invented": 1}, "no_precondition"),
        ("freeze", {"account": "x"}, {"state": "open"}, "invalid_input"),
    ],
)
def test_the_kit_refuses_an_approved_action_that_breaks_its_own_rules(vault, tool, arguments, precondition, code):
    filed = file(vault, "flo", tool, arguments, precondition=precondition).json()
    decide(vault, "flo", filed["id"], filed["digest"])
    receipt = call_tool(vault, "vault", issued(redeem(vault, "teller", filed["id"])), tool, **arguments)["receipt"]
    assert (receipt["state"], receipt["code"], entries(vault, 7001) + entries(vault, 7003)) == ("failed", code, [])
    path = f"/v1/approvals/{filed['id']}/outcome"
    assert vault.send("POST", "identity", path, json=receipt, auth=vault.credentials("teller")).is_success
    assert redeem(vault, "teller", filed["id"]).json()["error"] == "invalid_grant"


def test_rights_that_were_taken_away_fail_the_approval_and_the_change_is_audited(tmp_path):
    home, port = tmp_path / "home", free_ports()
    with running_estate(bank_file(tmp_path), home, port=port) as bank:
        approval_id = proposed(bank, "deposit 5 into 7000")
    with running_estate(
        bank_file(tmp_path, lambda e: e["users"]["ada"].update(roles=["guest"])), home, port=port
    ) as bank:
        outcome = bank.approve(approval_id).outcome
        assert (outcome.state, outcome.code, entries(bank, 7000)) == ("failed", "forbidden", [])
        query = {"event": "registry_changed", "user": "ada"}
        _, changed = bank.send("GET", "identity", "/v1/audit", bank.token("gus", "identity"), params=query).json()[
            "entries"
        ]
        assert [changed["details"][when]["roles"] for when in ("before", "after")] == [["clerk"], ["guest"]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda e: e["rules"]["usual"].update(tools=["vault.freez"]), "did you mean vault.freeze"),
        (lambda e: e["rules"]["usual"].update(above=5), "vault.freeze needs an `amount`"),
        (lambda e: e["rules"]["large"].update(approver="boss"), "boss is not listed under roles"),
        (lambda e: e["tool_servers"]["vault"]["writes"]["freeze"].update(scope="accounts:read"), "is a read scope"),
        (lambda e: e["tool_servers"]["vault"]["writes"].update(melt={"scope": "accounts:write"}), "no write tool melt"),
        (lambda e: e["tool_servers"]["vault"]["writes"]["set_pin"].update(masked=["pn"]), "pn, which is not"),
        (lambda e: e["tool_servers"]["vault"].pop("database"), "needs a `database`"),
    ],
)
def test_an_estate_whose_writes_cannot_work_does_not_start(tmp_path, change, cause):
    with pytest.raises(InvalidEstate, match=cause), running_estate(bank_file(tmp_path, change), tmp_path / "home"):
        pass
