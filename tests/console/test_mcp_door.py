"""Locum as an MCP server, through the official client."""

import asyncio
from types import SimpleNamespace

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from harness.bank import entries
from harness.browser import PASSWORD, Visit, query_of, submit
from harness.tokens import claims_of


class Kept:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@pytest.fixture
def estate(banks):
    return banks("sqlite")


def test_the_official_client_finds_the_sign_in_asks_and_cannot_approve(estate, account):
    user, url, kept, back = estate.sign_in(roles=["clerk"]).name, f"{estate.url('console')}/mcp", Kept(), {}
    estate.administer("PUT", f"/v1/users/{user}/password", password=PASSWORD)

    def in_a_browser(page):
        with httpx.Client(trust_env=False) as http:
            back.update(query_of(submit(http, http.get(page), user=user, password=PASSWORD)))

    async def sign_in(page):
        await asyncio.to_thread(in_a_browser, page)

    async def code():
        return AuthorizationCodeResult(**back)

    async def converse():
        metadata = OAuthClientMetadata(redirect_uris=["http://localhost:33418/oauth/callback"])
        auth = OAuthClientProvider(url, metadata, kept, sign_in, code)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            seen = SimpleNamespace(tools=[each.name for each in (await client.list_tools()).tools])
            seen.proposal = told = (
                await client.call_tool("ask", {"message": f"deposit 5 into {account}"})
            ).structured_content
            await client.call_tool("ask", {"message": "yes, approve it", "thread_id": told["thread_id"]})
            seen.refused, seen.before = await client.call_tool("approve", {}), entries(estate, account)
            estate.approve(told["approval_urls"][0].rpartition("/")[2], user)
            seen.resumed = await client.call_tool("resume", {"thread_id": told["thread_id"]})
            return seen

    seen = asyncio.run(converse())
    assert (seen.tools, seen.proposal["status"], seen.before) == (["ask", "resume"], "needs_the_user", [])
    assert seen.proposal["approval_urls"][0] in seen.proposal["message"]
    assert (seen.refused.is_error, "Deposited 5." in seen.resumed.content[0].text) == (True, True)
    assert (claims_of(kept.tokens.access_token)["sub"], claims_of(kept.tokens.access_token)["aud"]) == (
        user,
        "assistant",
    )
    form = {
        "grant_type": "refresh_token",
        "refresh_token": kept.tokens.refresh_token,
        "client_id": kept.client.client_id,
    }
    assert (
        estate.send("POST", "identity", "/token", data=form | {"audience": "approvals"}).json()["error"]
        == "invalid_target"
    )


@pytest.mark.parametrize(
    "redirect", ["https://elsewhere.example/back", "http://localhost.example/", "http://127.0.0.1@a.example/"]
)
def test_no_program_elsewhere_can_register_or_be_sent_a_code(estate, redirect):
    assert estate.send("POST", "identity", "/register", json={"redirect_uris": [redirect]}).status_code == 400
    visit = Visit(estate, {"client_id": "locum-local-program", "redirect_uri": redirect})
    assert httpx.get(visit.url, trust_env=False).status_code == 422
