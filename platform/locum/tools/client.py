"""A specialist's calls to its tool servers, as the user of this turn."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CallToolResult
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from locum.auth.credentials import Credentials
from locum.contract.action import Action
from locum.contract.approval import Outcome
from locum.contract.base import JsonObject, Problem
from locum.contract.errors import (
    Forbidden,
    InvalidAnswer,
    InvalidEstate,
    InvalidInput,
    LocumError,
    NotFound,
    Unavailable,
)
from locum.contract.provenance import Provenance
from locum.service.http import Pool, Response, Timeout, bearer
from locum.service.retry import retrying

log = logging.getLogger(__name__)

PROTOCOL = "2026-07-28"
TIMEOUT = Timeout(30, connect=3)

_ERRORS = {kind.code: kind for kind in (Forbidden, NotFound, InvalidInput, Unavailable)}


@dataclass(frozen=True)
class ToolServerAddress:
    name: str
    url: str
    audience: str


class Tools:
    def __init__(
        self, servers: Mapping[str, ToolServerAddress], pool: Pool, credentials: Credentials, provenance: Provenance
    ) -> None:
        self.called: dict[str, None] = {}
        self._provenance = provenance
        self._servers = servers
        self._pool = pool
        self._credentials = credentials

    async def call(self, tool: str, /, **arguments: object) -> JsonObject:
        """Call a read tool. With several tool servers, write `server.tool`.

        Raises `NotFound` if there is no such record for this user, and `Forbidden` if they lack the scope.
        A skill may let either pass: the first becomes an `unknown` answer, the second a refusal.
        """
        server, name = locate(self._servers, tool)
        self.called[f"{server.name}.{name}"] = None
        token = await self._credentials.token(server.audience)
        given = to_jsonable_python(arguments)
        return _content(await retrying(lambda: _call_tool(self._pool, server, token, name, given)), server.name)

    async def resolve(self, tool: str, /, **arguments: object) -> JsonObject:
        """Call a read tool that looks up what the user named. Its fields can then be a proposal's target."""
        result = await self.call(tool, **arguments)
        self._provenance.resolved(to_jsonable_python(arguments), result)
        return result


def locate(servers: Mapping[str, ToolServerAddress], tool: str) -> tuple[ToolServerAddress, str]:
    prefix, dot, name = tool.partition(".")
    if dot and prefix in servers:
        return servers[prefix], name
    if len(servers) == 1:
        return next(iter(servers.values())), tool
    advice = "write it as server.tool" if servers else "add tool_servers to the agent's entry"
    raise InvalidEstate(f"It is not clear which tool server has {tool}; {advice}.")


async def send_action(pool: Pool, server: ToolServerAddress, token: str, action: Action) -> Outcome:
    """The receipt. Any other reply leaves it open whether the write happened, so it is raised."""
    result = await _call_tool(pool, server, token, action.tool, action.arguments)
    try:
        return Outcome.model_validate((result.structured_content or {})["receipt"])
    except (ValidationError, KeyError, TypeError):
        _content(result, server.name)
        raise InvalidAnswer(f"{server.name} replied without a receipt.") from None


async def _call_tool(
    pool: Pool, server: ToolServerAddress, token: str, tool: str, arguments: JsonObject
) -> CallToolResult:
    statuses: list[int] = []

    async def note(response: Response) -> None:
        statuses.append(response.status_code)

    http = pool.client_with(bearer(token), TIMEOUT)
    http.event_hooks["response"].append(note)  # The SDK hides the HTTP status of a refusal.
    transport = streamable_http_client(f"{server.url}/mcp", http_client=http, keep_open_on_network_error=True)
    try:
        # A client for each call shares nothing between users, and with the revision pinned costs one request.
        async with Client(transport, mode=PROTOCOL, validate_tool_results=False, cache=None) as client:
            result = await client.call_tool(tool, arguments)
    except Exception as error:  # noqa: BLE001 - the SDK raises many kinds, alone and in groups
        log.info("The call of %s at %s failed: %r", tool, server.name, error)
        if statuses and statuses[-1] in (401, 403):
            raise InvalidAnswer(f"{server.name} did not accept this turn's token.", code="token_refused") from None
        raise Unavailable(f"The tool server {server.name} could not be reached.") from None
    return result


def _content(result: CallToolResult, server: str) -> JsonObject:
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
