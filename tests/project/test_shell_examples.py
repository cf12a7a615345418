"""The docs' shell examples run. Those for Kubernetes and Compose are with the tests of deploy/."""

import json
import re
import sys

import pytest
import trustme

from harness.approvals import proposed
from harness.backends import running_estate
from harness.browser import PASSWORD
from harness.command import locum
from harness.needs import ROOT, encoder
from harness.postgres import PASSWORD as POSTGRES_PASSWORD
from harness.postgres import postgres
from harness.servers import program
from harness.terminal import Terminal, example
from harness.tokens import claims_of
from locum.testing import free_ports
from locum_agents.classic_models.demo import DEMO

BROWSER = """#!{python}
import sys, httpx
from harness.browser import PASSWORD, submit
with httpx.Client(trust_env=False, follow_redirects=True) as http:
    submit(http, http.get(sys.argv[1]), user="ada", password=PASSWORD)
"""


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """The demo, which these examples change. They read none of its data."""
    encoder()
    with running_estate(DEMO.estate, tmp_path_factory.mktemp("home"), backend="sqlite") as running:
        yield running


def terminal_of(estate, folder, instead=None):
    addresses = {"http://127.0.0.1:8701": estate.url("identity"), "http://127.0.0.1:8703": estate.url("assistant")}
    return Terminal(folder, addresses | (instead or {}), LOCUM_HOME=estate.home.path)


def test_the_http_api_the_exchange_recipe_and_usage(demo, tmp_path):
    program("curl"), program("jq")
    terminal = terminal_of(demo, tmp_path)
    assert json.loads(terminal.run(example("docs/http.md", "curl")))["verdict"] == "no"
    token, refusal = terminal.run(example("CLAUDE.md", "exchange()")).split()
    assert (claims_of(token)["scope"], refusal) == ("orders:read", "invalid_target")
    typed, header, *_ = example("docs/gateway.md", "locum usage").splitlines()
    assert terminal.run(typed.removeprefix("$ ")).splitlines()[0].split() == header.split()


def test_a_user_is_added_to_the_registry_backed_up_exported_and_erased(estate, tmp_path):
    terminal = terminal_of(estate, tmp_path)
    terminal.run(example("docs/registry.md", "users add"), stdin=f"{PASSWORD}\n")
    assert "rooms:read" in estate.administer("GET", "/v1/roles/rep")["settings"]["scopes"]
    assert estate.administer("GET", "/v1/agents/sales")["settings"]["peers"] == ["collections", "supply"]
    thread = estate.ask("what is the weather like on Mars?", "ada").thread_id

    terminal.run(example("docs/operations.md", "locum backup"))
    terminal.run(example("docs/operations.md", "users export"), stdin="ada\n")
    assert thread in (tmp_path / "ada.json").read_text()
    assert "ada" not in [each["name"] for each in estate.administer("GET", "/v1/users")["users"]]
    with running_estate(DEMO.estate, tmp_path / "new", backend="sqlite") as restored:
        assert thread in restored.send("GET", "assistant", "/v1/threads", restored.token("ada", "assistant")).text


@pytest.mark.long
def test_a_specialist_joins_from_a_repository_of_its_own(estate, tmp_path):
    locum("new", tmp_path)
    (tmp_path / "locum.yaml").unlink()
    port = free_ports()
    team, admin = example("docs/registry.md", "locum serve").split("\n\n")
    _, export, tools, specialist = team.splitlines()
    with terminal_of(estate, tmp_path, {":9000": f":{port}", ":9001": f":{port + 1}"}) as terminal:
        terminal.serve(tools, export)
        without_a_secret = terminal.serve(specialist, export)
        credentials = re.findall(r"LOCUM_CLIENT_\w+=\S+", terminal.run(admin))
        without_a_secret.terminate()
        without_a_secret.wait(30)
        terminal.serve(specialist, " ".join([export, *credentials]))
        assert estate.approve(proposed(estate, "renew loan L-1")).state == "executed"


def test_the_first_admin_signs_in_and_out(tmp_path):
    (tmp_path / "locum.yaml").write_text("name: live\ngateway: {encoder: {folder: none}}")
    (browser := tmp_path / "browser").write_text(BROWSER.format(python=sys.executable))
    browser.chmod(0o700)
    with running_estate(tmp_path, tmp_path / "home") as live:
        variables = {"LOCUM_HOME": live.home.path, "BROWSER": f"{browser} %s &", "PYTHONPATH": ROOT / "tests"}
        terminal = Terminal(tmp_path, {"https://id.example.com": live.url("identity")}, **variables)
        said = terminal.run(example("docs/sign-in.md", "locum login"), stdin=f"{PASSWORD}\n")
    assert said.splitlines()[1:] == ["You are signed in to live as ada.", "You are signed out."]


def test_identity_is_provisioned_and_started_with_tls_to_its_database(tmp_path):
    (tmp_path / "locum.yaml").write_text("name: live")
    authority, port = trustme.CA(), free_ports()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "identity.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    url = f"https://127.0.0.1:{port}"
    with postgres(certificate=tmp_path / "identity.pem") as server:
        instead = {
            "--host state-db": f"--host 127.0.0.1 --port {server.port}",
            "state-db": server.server,
            "/etc/locum": tmp_path,
            "0.0.0.0:8080": f"127.0.0.1:{port}",
            "https://identity.locum.example.com": f"{url}/identity --ca ca.pem",
        }
        variables = {"PGPASSWORD": POSTGRES_PASSWORD, "LOCUM_HOME": tmp_path / "home"}
        with Terminal(tmp_path, instead, LOCUM_SERVICE_URL=f"{url}/{{service}}", **variables) as terminal:
            terminal.run(example("docs/deployment.md", "psql"))
            migrate, serve, bootstrap = example("docs/deployment.md", "locum migrate").splitlines()
            terminal.run(migrate)
            terminal.serve(serve)
            assert "ada is the first admin" in terminal.run(bootstrap, stdin=f"{PASSWORD}\n")
            connections = (
                "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename <> 'postgres'"
            )
            assert server.sql(connections) == [(True,)]
