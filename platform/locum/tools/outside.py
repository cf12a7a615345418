"""A specialist's way to servers that were not built with the kit: their credentials, rates and pages."""

import json
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial, reduce
from typing import Any, TypeVar, cast
from urllib.parse import unquote, urljoin, urlsplit

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from mcp_types import Tool

from locum.auth.claims import unverified
from locum.auth.client import IdentityClient
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, InvalidAnswer, InvalidEstate
from locum.estate.config.hosted import Read
from locum.estate.config.outside import Paging
from locum.estate.registration import Reachable
from locum.estate.secrets import secret_in
from locum.service.http import Pool, bearer
from locum.service.logs import replaced_in
from locum.service.retry import retrying
from locum.tools import mcp, policy, rest
from locum.tools.failures import NotSent, Refused, too_long
from locum.tools.requests import prepared
from locum.tools.stdio import Program

T = TypeVar("T")
MORE = "has_more"
"""In a read's result: pages are left that were not read."""


class Outside:
    """Each `issued` is the token that identity has issued for the server: for a turn, or for an approved action."""

    def __init__(self, pool: Pool, identity: IdentityClient, programs: Mapping[str, Program]) -> None:
        self.pool = pool
        self._identity = identity
        self._programs = programs
        self._rates: MovingWindowRateLimiter | None = None

    async def read(self, server: Reachable, issued: str, name: str, arguments: JsonObject) -> JsonObject:
        """With as many pages as its policy allows."""
        tool = policy.declared(server, name)
        page = await retrying(lambda: self._call(server, issued, name, arguments))
        if not (isinstance(tool, Read) and (pages := tool.pages)):
            return page.result | ({MORE: True} if page.next_url else {})
        field = _items_of(page.result, pages, server.name)
        items, number = list(page.result[field]), 1
        while (onward := _next(page, pages, field, arguments.get(pages.argument or ""), number)) and number < pages.max:
            url, asked = (None, arguments | {pages.argument: onward}) if pages.argument else (str(onward), arguments)
            page = await retrying(partial(self._call, server, issued, name, asked, url=url))
            items, number = items + list(page.result.get(field) or ()), number + 1
        return page.result | {field: items, MORE: bool(onward)}

    async def write(self, server: Reachable, issued: str, name: str, arguments: JsonObject, key: str) -> JsonObject:
        """`key` is its idempotency key."""
        return (await self._call(server, issued, name, arguments, key)).result

    async def tools(self, server: Reachable, issued: str) -> list[Tool]:
        if server.policy.command:
            return await self._program(server).use(mcp.every_tool)
        return await self._signed_in(server, issued, lambda headers, _: mcp.list_tools(self.pool, server, headers))

    async def secret(self, server: Reachable, issued: str, refused: str | None = None) -> str:
        """Raises `NotConnected` if the person has yet to connect their account."""
        if server.policy.personal:
            return await self._identity.connection(server.name, issued, refused)
        return secret_in(server.policy.token_env) if server.policy.token_env else issued

    async def _signed_in(
        self, server: Reachable, issued: str, work: Callable[[dict[str, str], str], Awaitable[T]]
    ) -> T:
        """A person's credential may have been ended early, so it is renewed once."""
        secret = await self.secret(server, issued)
        try:
            return await work(headers_for(server, secret), secret)
        except Refused as refusal:
            if not (server.policy.personal and refusal.answered == 401):
                raise
        secret = await self.secret(server, issued, secret)
        return await work(headers_for(server, secret), secret)

    async def _call(
        self,
        server: Reachable,
        issued: str,
        name: str,
        arguments: JsonObject,
        key: str | None = None,
        url: str | None = None,
    ) -> rest.ApiReply:
        meta: Any = {"locum/idempotency-key": key} if key else None

        async def send(headers: dict[str, str], secret: str) -> rest.ApiReply:
            headers |= {"Idempotency-Key": key} if key else {}
            if server.policy.kind == "mcp":
                replied = await mcp.call_tool(self.pool, server, headers, name, arguments, meta)
                return rest.ApiReply(
                    mcp.any_content(replaced_in(replied.model_dump(by_alias=True), secret), server.name)
                )
            call = prepared(server, name, policy.declared(server, name), arguments)
            if url:
                path, query = _beneath(server, urljoin(server.url + call.path, url))
                call = call._replace(path=path, query=query)
            received = await rest.send(self.pool, server, headers, secret, call)
            return received._replace(result=replaced_in(received.result, secret))

        self._take_a_place(server, issued)
        if not server.policy.command:
            return await self._signed_in(server, issued, send)
        program = self._program(server)
        replied = await program.use(lambda client: client.call_tool(name, arguments, meta=meta))
        if len(json.dumps(content := replied.model_dump(mode="json", by_alias=True))) > server.policy.max_bytes:
            raise too_long(server)
        return rest.ApiReply(mcp.any_content(program.discreet(content), server.name))

    def _program(self, server: Reachable) -> Program:
        """A command is taken from the specialist's own file, and never from the registry."""
        if server.name not in self._programs:
            raise InvalidEstate(f"{server.name} is a command, so only locum.yaml can give it to an agent.")
        return self._programs[server.name]

    def _take_a_place(self, server: Reachable, issued: str) -> None:
        if not (most := server.policy.per_minute):
            return
        rate, self._rates = RateLimitItemPerMinute(most), self._rates or MovingWindowRateLimiter(MemoryStorage())
        key = server.name, str(unverified(issued).get("sub")) if server.policy.personal else ""
        if not self._rates.hit(rate, *key):
            wait = max(math.ceil(self._rates.get_window_stats(rate, *key).reset_time - time.time()), 1)
            message = f"{server.name} takes only {most} calls a minute. Try again in {wait} seconds."
            raise NotSent(message, code="rate_limited")


def headers_for(server: Reachable, secret: str) -> dict[str, str]:
    return {server.policy.token_header: secret} if server.policy.token_header else bearer(secret)


def _items_of(result: JsonObject, pages: Paging, server: str) -> str:
    lists = [name for name, value in result.items() if isinstance(value, list) and pages.items in (None, name)]
    if len(lists) != 1:
        raise InvalidAnswer(f"It is not clear which list of {server} is paged; name it under pages, as `items`.")
    return lists[0]


def _next(page: rest.ApiReply, pages: Paging, field: str, first: Any, number: int) -> object:
    """The next page's URL, cursor or number, if there is one."""
    if pages.next:
        path = pages.next.split(".")
        return reduce(lambda at, name: at.get(name) if isinstance(at, dict) else None, path, cast(Any, page.result))
    if pages.argument:
        return page.result.get(field) and int(1 if first is None else first) + number
    return page.next_url


def _beneath(server: Reachable, url: str) -> tuple[str, str]:
    """The token goes along, so a link may lead nowhere else."""
    parts = urlsplit(url)
    bare = parts._replace(query="", fragment="").geturl()
    path = bare.removeprefix(server.url)
    if not f"{bare}/".startswith(f"{server.url}/") or ".." in unquote(unquote(path)):
        raise InvalidAnswer(f"The next page of {server.name} is outside {server.url}, so it was not read.")
    if server.policy.denies(f"GET {path}", f"GET {unquote(path)}"):
        raise Forbidden(f"The policy of {server.name} denies its next page.", code="tool_denied")
    return path, parts.query
