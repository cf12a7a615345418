"""Each person's own account at an outside system, against an independent authorization server."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from itertools import count

import httpx
import pytest
import yaml
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from mcp.server.mcpserver import Context, MCPServer

from harness.backends import running_estate
from harness.browser import alert, console, submit
from harness.servers import listening, node_script, served
from harness.tokens import issued
from locum.auth.claims import unverified
from locum.contract.errors import LocumError
from locum.testing import free_ports
from locum_identity.connections import keeper

NUMBERS = count()


def system(issuer, seen):
    """A REST API that asks the authorization server whose a token is, and an MCP server that reads it."""

    def build(url):
        notes = MCPServer("notes")

        @notes.tool()
        def whose(context: Context) -> dict:
            claims = unverified(context.request_context.request.headers["authorization"][7:])
            return {"name": f"{claims['sub']} for {claims['aud'].removeprefix(url)}"}

        inner = notes.streamable_http_app(streamable_http_path="/", stateless_http=True, json_response=True)

        @asynccontextmanager
        async def lifespan(_app):
            async with notes.session_manager.run():
                yield

        async def guarded(scope, receive, send):
            challenge = {"WWW-Authenticate": f'Bearer resource_metadata="{url}/about", scope="notes"'}
            refusal = JSONResponse({}, 401, challenge)
            await (inner if b"authorization" in dict(scope["headers"]) else refusal)(scope, receive, send)

        app = FastAPI(lifespan=lifespan)
        app.mount("/mcp", guarded)
        app.get("/about")(lambda: {"resource": f"{url}/mcp/", "authorization_servers": [issuer]})

        @app.api_route("/me", methods=["GET", "POST"])
        def me(request: Request):
            seen.append((request.method, header := request.headers["authorization"]))
            if header.startswith("Bearer pasted-"):
                return {"name": header[14:], "echo": header}
            who = httpx.get(f"{issuer}/me", headers={"Authorization": header}, trust_env=False)
            return {"name": who.json()["sub"]} if who.is_success else JSONResponse({}, 401)

        return app

    return build


def estate_of(url, issuer):
    def skill(tool, words, **more):
        examples = [f"{opening} {words}" for opening in ("", "please", "can you")]
        return {"tool": tool, "description": f"{words.capitalize()}.", "examples": examples, **more}

    api = {"kind": "http", "url": url, "reads": {"me": {"scope": "r", "operation": "GET /me"}}}
    client = {
        "issuer": issuer,
        "client_id": "locum",
        "secret_env": "CRM_SECRET",
        "scopes": ["openid", "offline_access"],
    }
    skills = {
        "crm": skill("crm.me", "show my crm profile", facts=["name"]),
        "wiki": skill("wiki.me", "show my wiki login", facts=["name", "echo"]),
        "notes": skill("whose", "show my notebook owner", facts=["name"]),
        "sign": skill("sign", "sign the crm charter"),
    }
    return {
        "name": "firm",
        "development": True,
        "identity": {"offer_users": True},
        "scopes": {"r": "Read.", "w": {"write": True}},
        "roles": {"staff": {"scopes": ["r", "w"]}, "admin": {"scopes": ["locum:admin", "locum:audit"]}},
        "users": {"root": {"roles": ["admin"]}},
        "rules": {"all": {"tools": ["*"], "approver": "requester"}},
        "tool_servers": {
            "crm": api
            | {"personal": client | {"label": "the CRM"}, "writes": {"sign": {"scope": "w", "operation": "POST /me"}}},
            "wiki": api | {"personal": "token"},
            "notes": {
                "kind": "mcp",
                "url": f"{url}/mcp/?team=a",
                "personal": "oauth",
                "reads": {"whose": {"scope": "r", "arguments": {"properties": {}}}},
            },
        },
        "agents": {
            "office": {"scopes": ["r", "w"], "tool_servers": ["crm", "wiki", "notes"], "skills": skills},
            "other": {"scopes": ["r"], "tool_servers": ["wiki"], "skills": {"x": skill("me", "tally the votes")}},
        },
    }


@pytest.fixture(scope="module")
def firm(tmp_path_factory):
    folder, first, seen = tmp_path_factory.mktemp("firm"), free_ports(), []
    issuer, redirect = f"http://127.0.0.1:{first + 49}", f"http://127.0.0.1:{first}/account/connections/crm/callback"
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("CRM_SECRET", "its secret: 100%")
        command = [*node_script("accounts.mjs"), first + 49, redirect]
        stack.enter_context(listening(first + 49, *command, stderr=subprocess.DEVNULL))
        url = stack.enter_context(served(system(issuer, seen)))
        (folder / "locum.yaml").write_text(yaml.safe_dump(estate_of(url, issuer)))
        estate = stack.enter_context(running_estate(folder / "locum.yaml", folder / "home", port=first))
        estate.seen, estate.issuer = seen, issuer
        yield estate


@pytest.fixture
def user(firm):
    return firm.sign_in(f"user{next(NUMBERS)}", roles=["staff"]).name


def connect(estate, user, server, account):
    with console(estate, user) as http:
        consent = submit(http, http.get(f"/account/connections/{server}/start"), login=account, password="any")
        assert "Your account is connected." in submit(http, consent).text


def lent(estate, user, agent="office", server="crm", holder=None, **more):
    token = issued(estate.exchange("assistant", estate.token(user, "assistant"), agent))
    asked = {"token": issued(estate.exchange(agent, token, server)), **more}
    path, auth = f"/v1/connections/{server}/credential", estate.credentials(holder or agent)
    return estate.send("POST", "identity", path, json=asked, auth=auth)


def test_the_first_use_asks_with_a_link_and_goes_on_as_that_person(firm, user):
    first = firm.ask("show my crm profile", user)
    assert (first.status, first.answers[0].reason) == ("needs_the_user", "not_connected")
    assert f"at the CRM. Connect it here: {firm.url('console')}/account/connections" in first.message
    assert firm.ask("resume", user, thread_id=first.thread_id).answers[0].reason == "not_connected"
    connect(firm, user, "crm", "ivy")
    assert firm.ask("resume", user, thread_id=first.thread_id).message == "Name: ivy"
    assert firm.sign_in(roles=["staff"]).ask("show my crm profile").answers[0].reason == "not_connected"


def test_an_mcp_servers_authorization_is_discovered_and_its_token_is_for_that_server(firm, user):
    connect(firm, user, "notes", "jo")
    assert firm.ask("show my notebook owner", user).message == "Name: jo for /mcp/"


def test_an_approved_write_uses_the_requesters_account_and_fails_once_that_is_disconnected(firm, user):
    assert firm.ask("sign the crm charter", user).answers[0].reason == "not_connected"
    connect(firm, user, "crm", "kit")
    assert firm.approve(firm.ask("sign the crm charter", user).answers[0].approval_id, user).outcome.facts == {
        "name": "kit"
    }
    waiting, (_, header) = firm.ask("sign the crm charter", user).answers[0].approval_id, firm.seen[-1]
    firm.send("DELETE", "identity", "/v1/connections/crm", firm.token(user, "identity"))
    assert (firm.approve(waiting, user).outcome.code, firm.seen[-1]) == ("not_connected", ("POST", header))
    assert httpx.get(f"{firm.issuer}/me", headers={"Authorization": header}, trust_env=False).status_code == 401


def test_many_who_find_a_credential_expired_renew_it_once(firm, user, monkeypatch):
    connect(firm, user, "crm", "lee")
    before = lent(firm, user).json()["access_token"]
    later = type("Later", (), {"time": staticmethod(lambda: time.time() + 7200)})
    monkeypatch.setattr(keeper, "time", later)
    with ThreadPoolExecutor(12) as pool:
        [after] = set(pool.map(lambda _: lent(firm, user).json()["access_token"], range(12)))
    again = lent(firm, user, refused=after).json()["access_token"]
    assert (len({before, after, again}), firm.ask("show my crm profile", user).message) == (3, "Name: lee")


def test_a_grant_that_the_system_has_ended_asks_again(firm, user):
    connect(firm, user, "crm", "max")
    token, secret = lent(firm, user).json()["access_token"], ("locum", "its+secret%3A+100%25")
    httpx.post(
        f"{firm.issuer}/token/revocation", data={"token": token}, auth=secret, trust_env=False
    ).raise_for_status()
    assert "Your sign-in there has ended. Connect it here" in firm.ask("show my crm profile", user).message


def test_a_reply_that_someone_else_began_connects_nothing(firm, user):
    other = firm.sign_in(roles=["staff"]).name
    with console(firm, other) as theirs, console(firm, user) as mine:
        consent = submit(theirs, theirs.get("/account/connections/crm/start"), login="mallory", password="any")
        theirs.follow_redirects = False
        back = submit(theirs, consent)
        while "/callback" not in back.headers["location"]:
            back = theirs.send(back.next_request)
        assert "begun by someone else" in alert(mine.get(back.headers["location"]))
    assert lent(firm, user).status_code == 428


def test_a_pasted_token_is_sealed_lent_only_for_its_owners_turn_and_erased(firm, user):
    with console(firm, user) as http:
        page = http.get("/account/connections")
        assert "not a token" in alert(submit(http, page, "/wiki", token="two\nlines"))
        submit(http, http.get("/account/connections"), "/wiki", token=" pasted-ned-0123456789\n")
    assert firm.ask("show my wiki login", user).message == "Name: ned-0123456789\nEcho: Bearer [token removed]"
    assert [lent(firm, user, server="wiki", holder=each).status_code for each in ("office", "other", "assistant")] == [
        200,
        403,
        403,
    ]
    own = {"token": firm.token(user, "assistant")}
    assert (
        firm.send(
            "POST", "identity", "/v1/connections/wiki/credential", json=own, auth=firm.credentials("office")
        ).status_code
        == 403
    )
    with pytest.raises(LocumError, match=r"set it in locum\.yaml"):
        firm.administer("PATCH", "/v1/tool-servers/wiki", set={"url": "http://127.0.0.1:1"})
    assert [each for each in firm.home.path.rglob("*") if each.is_file() and b"pasted-ned" in each.read_bytes()] == []
    assert firm.administer("POST", f"/v1/users/{user}/export")["services"]["identity"]["connections"] == ["wiki"]
    firm.administer("POST", f"/v1/users/{user}/erasure")
    assert firm.administer("POST", f"/v1/users/{user}/export")["services"]["identity"]["connections"] == []
