"""A specialist in a repository of its own joins a running estate."""

import os
import subprocess

import pytest

from harness.approvals import proposed
from harness.command import locum, locum_json
from harness.servers import listening
from harness.waiting import eventually
from locum.testing import free_ports


@pytest.mark.locum(file="../../harness/bank.yaml")
def test_it_joins_writes_and_follows_the_admins_changes(estate, tmp_path):
    def admin(*arguments):
        found = locum_json(*arguments, "--home", estate.home.path)
        assert "error" not in found, found
        return found

    def serving(port, name, *more, secret=""):
        environment = os.environ | {"LOCUM_IDENTITY_URL": estate.url("identity"), "LOCUM_CLIENT_SECRET": secret}
        command = ["locum", "serve", name, "--listen", f"127.0.0.1:{port}", "--home", "state", *more]
        return listening(port, *command, cwd=theirs, env=environment, stderr=subprocess.DEVNULL)

    theirs, port = tmp_path / "theirs", free_ports()
    locum("new", theirs)
    (theirs / "locum.yaml").unlink()
    add = ["agents", "add", f"http://127.0.0.1:{port}", "--name", "loans", "--tool-server", "loans-tools"]
    add += ["--scope", "loans:read", "--scope", "loans:write"]
    admin("scopes", "add", "loans:read")
    admin("scopes", "add", "loans:write", "--write")
    admin(
        "tool-servers",
        "add",
        f"http://127.0.0.1:{port + 1}",
        "--name",
        "loans-tools",
        "--write",
        "extend_loan=loans:write",
    )
    with serving(port, "loans:specialist"):
        assert "extend_loan has no approval rule" in locum(*add, "--home", estate.home.path).stderr
        admin("rules", "add", "renewals", "--tool", "loans-tools.*")
        added = admin(*add)
    assert added["state"] == "needs_secret"
    assert "no role has loans:read" in added["warnings"][0]
    assert admin("agents", "show", "loans").items() >= {"client_secret": None, "state": "unreachable"}.items()
    with (
        serving(port + 1, "loans_tools:tools", "--setup", "loans_tools:prepare"),
        serving(port, "loans:specialist", secret=added["client_secret"]),
    ):
        assert estate.ask("is loan L-1 overdue?").status == "forbidden"
        admin("roles", "grant", "clerk", "loans:read", "loans:write")
        assert estate.approve(proposed(estate, "renew loan L-1")).state == "executed"
        assert estate.ask("is loan L-1 overdue?").message == "L-1 has 17 days left."
        admin("roles", "revoke", "clerk", "loans:read")
        assert estate.ask("is loan L-1 overdue?").status == "forbidden"
        admin("roles", "grant", "clerk", "loans:read")

        second = admin("agents", "rotate", "loans", "--keep", "600")["client_secret"]
        assert estate.ask("is loan L-1 overdue?").status == "answered"
        third = estate.administer("POST", "/v1/agents/loans/secret")["client_secret"]
        assert estate.ask("is loan L-1 overdue?").answers[0].error.code == "invalid_client"
        works = [
            estate.send("GET", "identity", "/v1/registration", auth=("loans", each)).is_success
            for each in (second, third)
        ]
        assert works == [False, True]
        eventually(lambda: estate.administer("GET", "/v1/agents/loans")["state"] == "needs_secret")

    estate.administer("DELETE", "/v1/agents/loans")
    later = admin(*add, "--later")
    assert later["state"] == "waiting"
    with serving(port, "loans:specialist", secret=later["client_secret"]):
        eventually(lambda: estate.administer("GET", "/v1/agents/loans")["state"] == "ready")


@pytest.mark.locum(file="../../harness/bank.yaml")
def test_doctor_finds_a_mistyped_write(estate):
    estate.administer("PATCH", "/v1/tool-servers/vault", set={"writes": {"freze": {"scope": "accounts:write"}}})
    checks = locum_json("doctor", "--home", estate.home.path)["checks"]
    [problem] = [each["problem"] for each in checks if each["hop"] == "teller > vault"]
    assert problem == "vault has no write named freze, which its entry lists."
