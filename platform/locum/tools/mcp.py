"""Calls to any MCP server, through the SDK."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, TextContent, Tool

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, LocumError
from locum.estate.registration import Reachable
from locum.service.http import Pool, Request, Response, Timeout, TooLong, cap
from locum.tools.failures import Refused, quoted, too_long, turned_away, unreachable

log = logging.getLogger(__name__)
T = TypeVar("T")

PROTOCOL = "2026-07-28"
KIT_SECONDS = 30
MAX_PAGES = 20


async def call_tool(
    pool: Pool, server: Reachable, headers: dict[str, str], tool: str, arguments: JsonObject, meta: Any = None
) -> CallToolResult:
    return await _with_client(pool, server, headers, lambda client: client.call_tool(tool, arguments, meta=meta))


async def list_tools(pool: Pool, server: Reachable, headers: dict[str, str]) -> list[Tool]:
    return await _with_client(pool, server, headers, every_tool)


async def every_tool(client: Client) -> list[Tool]:
    pages = [await client.list_tools()]
    while pages[-1].next_cursor and len(pages) < MAX_PAGES:
        pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
    return [tool for page in pages for tool in page.tools]


def any_content(replied: JsonObject, server: str) -> JsonObject:
    """Whatever is not text is listed under `attachments`."""
    result = CallToolResult.model_validate(replied)
    texts = [each.text for each in result.content if isinstance(each, TextContent)]
    if result.is_error:
        raise LocumError(f"{server} reported an error{quoted(' '.join(texts))}", code="tool_failed")
    others = [_attachment(each.model_dump(mode="json")) for each in result.content if not isinstance(each, TextContent)]
    found = result.structured_content if isinstance(result.structured_content, dict) else _read(texts)
    return (found if isinstance(found, dict) else {"result": found}) | ({"attachments": others} if others else {})


def _read(texts: list[str]) -> object:
    """Some servers send a list as one text for each item."""
    with suppress(ValueError, RecursionError):
        return json.loads("\n".join(texts))
    with suppress(ValueError, RecursionError):
        if len(texts) > 1 and all(text.startswith("{") for text in texts):
            return [json.loads(text) for text in texts]
    return "\n".join(texts)


def _attachment(content: JsonObject) -> JsonObject:
    content = content | content.get("resource", {})
    encoded = content.get("data") or content.get("blob")
    known = {name: content.get(name) for name in ("name", "uri", "text")} | {"media_type": content.get("mime_type")}
    size = {"bytes": len(encoded.rstrip("=")) * 3 // 4} if encoded else {}
    return {name: value for name, value in known.items() if value} | size


async def _with_client(
    pool: Pool, server: Reachable, headers: dict[str, str], work: Callable[[Client], Awaitable[T]]
) -> T:
    """Servers differ over a final slash, so one that is not found is tried once in the other spelling."""
    if server.policy.kind == "kit":
        return await _at(f"{server.url}/mcp", pool, server, headers, work)
    try:
        return await _at(server.url, pool, server, headers, work)
    except LocumError as error:
        if not isinstance(error.__cause__, _Elsewhere):
            raise
        base, mark, query = server.url.partition("?")
        other = base.rstrip("/") if base.endswith("/") else f"{base}/"
        return await _at(other + mark + query, pool, server, headers, work)


class _Elsewhere(Exception):
    pass


async def _at(
    url: str, pool: Pool, server: Reachable, headers: dict[str, str], work: Callable[[Client], Awaitable[T]]
) -> T:
    kit, statuses, calls, overran = server.policy.kind == "kit", list[int](), list[Request](), list[TooLong]()
    seconds = KIT_SECONDS if kit else server.policy.seconds

    async def sending(request: Request) -> None:
        if statuses and 300 <= statuses[-1] < 400:  # The SDK follows some redirects by itself.
            raise InvalidAnswer("redirected")
        calls.extend([request] if b'"tools/call"' in request.content else [])

    async def received(response: Response) -> None:
        # The SDK hides the HTTP status of a refusal. What comes after the call says nothing of the call.
        if response.request.method == "POST" and (not calls or response.request is calls[-1]):
            statuses.append(response.status_code)
        cap(response, server.policy.max_bytes, overran.append)

    http = pool.client_with(headers, Timeout(seconds, connect=3), outside=not kit)
    http.event_hooks = {"request": [sending], "response": [received]}
    transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
    results: list[T] = []
    try:
        # A client for each call shares nothing between users, and with the revision pinned costs one request.
        client = Client(transport, mode=PROTOCOL if kit else "auto", validate_tool_results=False, cache=None)
        async with asyncio.timeout(seconds), client:
            results.append(await work(client))
    except Exception as error:  # noqa: BLE001 - the SDK raises many kinds, alone and in groups
        log.info("A call to %s failed: %r", server.name, error)
        if not results:
            moved = _Elsewhere() if not calls and statuses and statuses[-1] in (301, 307, 308, 404) else None
            raise too_long(server) if overran else _failure(server, error, statuses, sent=bool(calls)) from moved
    return results[0]


def _failure(server: Reachable, error: BaseException, statuses: list[int], *, sent: bool) -> LocumError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if statuses and (refusal := turned_away(server, statuses[-1], sent=sent)):
        return refusal
    if sent and isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
        return Refused(f"{server.name} refused the call{quoted(error.message)}")
    return unreachable(server, sent=sent)
