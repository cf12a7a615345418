"""Call a tool server that is built with the kit.

It is stateless and its revision of MCP is known, so a call is one POST. The SDK's client costs twice that to open.
"""

import asyncio
import logging

from mcp.shared.inbound import MCP_METHOD_HEADER, MCP_NAME_HEADER, MCP_PROTOCOL_VERSION_HEADER, encode_header_value
from mcp_types import CLIENT_CAPABILITIES_META_KEY, PROTOCOL_VERSION_META_KEY, CallToolResult
from opentelemetry.trace import SpanKind
from pydantic import ValidationError

from locum.contract.base import Frozen, JsonObject, Problem
from locum.contract.errors import Forbidden, InvalidAnswer, InvalidInput, LocumError, NotFound, Unavailable
from locum.estate.registration import Reachable
from locum.service import tracing
from locum.service.http import Pool, RequestError, Timeout, TooLong, bearer, cap
from locum.tools.failures import too_long, turned_away, unreachable
from locum.tools.mcp import KIT_SECONDS, PROTOCOL

log = logging.getLogger(__name__)

_METHOD = "tools/call"
_META = {PROTOCOL_VERSION_META_KEY: PROTOCOL, CLIENT_CAPABILITIES_META_KEY: {}}
_HEADERS = {
    "Accept": "application/json, text/event-stream",
    MCP_PROTOCOL_VERSION_HEADER: PROTOCOL,
    MCP_METHOD_HEADER: _METHOD,
}
_ERRORS = {kind.code: kind for kind in (Forbidden, NotFound, InvalidInput, Unavailable)}


class _Replied(Frozen):
    result: CallToolResult


async def call_tool(pool: Pool, server: Reachable, token: str, tool: str, arguments: JsonObject) -> CallToolResult:
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": _METHOD,
        "params": {"name": tool, "arguments": arguments, "_meta": _META},
    }
    headers = _HEADERS | bearer(token) | {MCP_NAME_HEADER: encode_header_value(tool)}
    with tracing.span(f"MCP send {_METHOD} {tool}", {"mcp.method.name": _METHOD}, SpanKind.CLIENT):
        sent = pool.client.stream(
            "POST", f"{server.url}/mcp", json=body, headers=headers, timeout=Timeout(None, connect=3)
        )
        try:
            async with asyncio.timeout(KIT_SECONDS), sent as response:
                cap(response, server.policy.max_bytes)
                content = await response.aread()
        except TooLong:
            raise too_long(server) from None
        except (RequestError, TimeoutError) as error:
            log.info("A call to %s failed: %r", server.name, error)
            raise unreachable(server, sent=True) from None
        try:
            return _Replied.model_validate_json(content).result
        except ValidationError:
            log.info("%s answered a call with HTTP %s and no result", server.name, response.status_code)
            raise turned_away(server, response.status_code, sent=True) or unreachable(server, sent=True) from None


def content_of(result: CallToolResult, server: str) -> JsonObject:
    content = result.structured_content
    if not isinstance(content, dict):
        raise InvalidAnswer(f"{server} replied without structured content.")
    if not result.is_error:
        return content
    try:
        problem = Problem.model_validate(content.get("error"))
    except ValidationError:
        raise InvalidAnswer(f"{server} replied with an error that cannot be read.") from None
    raise _ERRORS.get(problem.code, LocumError)(problem.message, code=problem.code)
