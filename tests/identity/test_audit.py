import json

import pytest
from sqlalchemy.exc import IntegrityError

from harness.approvals import proposed
from harness.backends import DEFAULT, run_sql
from harness.command import locum, locum_json
from locum.contract.action import action_digest
from locum.contract.audit import entry_hash
from locum.contract.masking import MASK


def test_a_turns_exchanges_refusals_decision_and_outcome_are_recorded(bank, account):
    asked = bank.ask(f"freeze {account}", "bo")
    bank.exchange("assistant", bank.token("bo", "assistant"), "vault", turn_id=asked.turn_id)
    bank.approve(asked.answers[0].approval_id, "bo")
    entries = locum_json("audit", "--turn", asked.turn_id, "--home", bank.home.path)["entries"]
    assert [(each["event"], each["agent"], each["details"].get("audience")) for each in entries] == [
        ("exchanged", "assistant", "teller"),
        ("exchanged", "teller", "vault"),
        ("filed", "teller", None),
        ("refused", "assistant", "vault"),
        ("approved", "teller", None),
        ("redeemed", "teller", None),
        ("issued", "teller", "vault"),
        ("executed", "teller", None),
    ]
    assert {each["user"] for each in entries} == {entries[4]["details"]["by"]} == {"bo"}
    exported = locum("audit", "export", "--user", "bo", "--agent", "assistant", "--home", bank.home.path).stdout
    assert {(entry["user"], entry["agent"]) for entry in map(json.loads, exported.splitlines())} == {
        ("bo", "assistant")
    }


def test_only_an_auditor_reads_it(bank):
    assert locum_json("audit", "--as", "cy", "--home", bank.home.path)["error"]["code"] == "forbidden"
    assert bank.send("GET", "identity", "/v1/audit", bank.token("gus", "assistant")).status_code == 401


@pytest.mark.parametrize("statement", ["UPDATE audit_log SET event = 'x'", "DELETE FROM audit_log"])
def test_it_cannot_be_edited(bank, statement):
    with pytest.raises(IntegrityError, match="append-only"):
        run_sql(bank, "services/identity", statement)


def rehashed(entry):
    return entry | {"hash": entry_hash(entry)}


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (lambda log: [*log[:2], log[2] | {"user": "x"}, *log[3:]], "Entry 3 of the audit log has been changed"),
        (
            lambda log: [*log[:2], rehashed(log[2] | {"user": "x"}), *log[3:]],
            "Entry 4 of the audit log does not follow",
        ),
        (lambda log: [*log[:2], *log[3:]], "Entry 3 of the audit log is missing"),
        (lambda log: log[:-1], "cut short"),
    ],
)
@pytest.mark.parametrize("backend", [DEFAULT])
def test_verifying_finds_what_was_changed(bank, tmp_path, tamper, cause):
    log = [json.loads(line) for line in locum("audit", "export", "--home", bank.home.path).stdout.splitlines()]
    head = ("--head", log[-1]["hash"])
    assert locum_json("audit", "verify", *head, "--home", bank.home.path)["entries"] >= len(log)
    (tmp_path / "log").write_text("".join(json.dumps(entry) + "\n" for entry in tamper(log)))
    done = locum("audit", "verify", tmp_path / "log", *head)
    assert (done.returncode, cause in done.stderr) == (1, True)


def test_a_masked_argument_cannot_be_found_by_trying_values_against_the_digest(bank, account):
    approval = bank.approval(proposed(bank, f"give {account} the code pin-1234"))
    assert approval.action.arguments["pin"] == MASK
    assert approval.digest == action_digest(approval.requester, approval.agent, approval.action)
    theirs = bank.send("GET", "identity", f"/v1/approvals/{approval.id}", auth=bank.credentials("teller"))
    assert theirs.json()["digest"] == real_digest(approval)
    assert bank.approve(approval.id).state == "executed"
    logged = bank.administer("GET", f"/v1/audit?turn_id={approval.turn_id}")["entries"]
    assert {each["details"]["digest"] for each in logged if "digest" in each["details"]} == {approval.digest}
    assert real_digest(approval) not in json.dumps(bank.administer("POST", "/v1/users/ada/export"))


def real_digest(approval):
    action = approval.action.model_copy(update={"arguments": approval.action.arguments | {"pin": "pin-1234"}})
    return action_digest(approval.requester, approval.agent, action)
