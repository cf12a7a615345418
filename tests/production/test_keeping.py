"""Retention, and one user's data."""

import json

import pytest

from harness.approvals import bank_file, listed, proposed
from harness.backends import run_sql, running_estate
from harness.bank import entries
from harness.command import locum, locum_json
from harness.llm import llm_estate
from harness.tokens import through_assistant
from harness.tripwires import files_with
from harness.waiting import eventually
from locum import LocumError
from locum.testing import free_ports

PRIVATE = "zanzibar"


def count(estate, service, table):
    return run_sql(estate, f"services/{service}", f"SELECT count(*) FROM {table}")[0][0]


def test_what_is_old_goes_and_what_is_new_or_awaited_stays(tmp_path, backend):
    file = bank_file(tmp_path, lambda estate: estate.update(retention={"threads_days": 30}))
    options = {"backend": backend, "port": free_ports()}
    with running_estate(file, tmp_path / "home", **options) as estate:
        estate.ask("is account 7001 open?", thread_id="old")
        approval = proposed(estate, "deposit 5 into 7001", thread_id="new")
        run_sql(
            estate, "services/assistant", "UPDATE threads SET updated_at = updated_at - 31 * 86400 WHERE id = 'old'"
        )
        run_sql(estate, "services/teller", "UPDATE tasks SET updated_ns = 1")
        left = (
            "INSERT INTO checkpoints SELECT key, :part, '0', 'null', :content, :at FROM turns WHERE thread_id = 'new'"
        )
        for part, at in (("stale", 1), ("fresh", 2**40)):
            run_sql(estate, "services/assistant", left, part=part, content=b"", at=at)
    with running_estate(file, tmp_path / "home", **options) as estate:
        eventually(lambda: count(estate, "teller", "tasks") == count(estate, "assistant", "checkpoints") == 1)
        assert run_sql(estate, "services/assistant", "SELECT thread_id FROM turns") == [("new",)]
        assert run_sql(estate, "services/assistant", "SELECT part FROM checkpoints") == [("fresh",)]
        assert estate.approve(approval).state == "executed"


def test_a_users_data_is_exported_and_erased_and_nobody_elses(bank, account):
    leaver, home = bank.sign_in(roles=["clerk"]), ("--home", bank.home.path)
    bank.administer("PATCH", f"/v1/users/{leaver.name}", set={"name": f"Of {PRIVATE}"})
    leaver.ask(f"is account {account} open? {PRIVATE}")
    leaver.approve(proposed(bank, f"deposit 5 into {account}", leaver.name))
    proposed(bank, f"deposit 6 into {account}", leaver.name)
    others = proposed(bank, f"deposit 7 into {account}", "bo")

    held = locum_json("users", "export", leaver.name, *home)["services"]
    assert [
        len(held[service][kind])
        for service, kind in (("assistant", "threads"), ("teller", "tasks"), ("identity", "approvals"))
    ] == [3, 3, 2]
    assert (PRIVATE in json.dumps(held["assistant"]), held["identity"]["account"]["name"]) == (True, f"Of {PRIVATE}")
    assert others not in json.dumps(held)

    assert locum("users", "erase", leaver.name, *home, stdin="someone else\n").stderr.endswith("Nothing was erased.\n")
    assert "threads 3, tasks 3" in locum("users", "erase", leaver.name, *home, stdin=f"{leaver.name}\n").stdout
    left = bank.administer("POST", f"/v1/users/{leaver.name}/export")["services"]
    assert [kind for each in left.values() for kind, found in each.items() if found] == ["audit_log"]
    assert (PRIVATE in json.dumps(left), files_with(bank.home.path, PRIVATE.encode())) == (False, [])
    assert (others in [each["id"] for each in listed(bank, "bo")], entries(bank, account)) == (True, ["5"])


def test_erasure_keeps_the_ledgers_totals_and_drops_its_prompts(tmp_path):
    roles = {"reader": {"scopes": ["verse:read"]}, "boss": {"scopes": ["locum:usage", "locum:admin"]}}
    with llm_estate(tmp_path, lambda _url: {"log_prompts": True}, roles=roles) as llm:
        llm.model.says("Hello.")
        llm.says_to(PRIVATE)
        assert PRIVATE in json.dumps(llm.estate.administer("POST", "/v1/users/ada/export")["services"]["gateway"])
        llm.estate.administer("POST", "/v1/users/ada/erasure")
        assert [(row["group"], row["calls"]) for row in llm.usage(by="user")["rows"]] == [({"user": "erased user"}, 1)]
        assert files_with(tmp_path, PRIVATE.encode()) == []


def test_only_identity_can_have_a_service_export_or_erase(bank):
    forged = bank.token("gus", bank.url("assistant") + "/v1/personal-data")
    for method in ("GET", "DELETE"):
        assert bank.send(method, "assistant", "/v1/personal-data", forged).status_code == 403
        assert (
            bank.send(method, "teller", "/v1/personal-data", through_assistant(bank, "ada", "teller")).status_code
            == 401
        )
    asked = ("ada/export", "bo/export", "ada/erasure")
    token = bank.token("ada", "identity")
    assert [bank.send("POST", "identity", f"/v1/users/{each}", token).status_code for each in asked] == [200, 403, 403]


def test_an_erasure_that_a_service_misses_says_so(vault):
    with pytest.raises(LocumError, match=r"not complete.*teller: It cannot be reached"):
        vault.administer("POST", f"/v1/users/{vault.sign_in(roles=['clerk']).name}/erasure")
