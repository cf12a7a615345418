"""A specialist's calls to its tool servers, as the user of this turn."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Collection, Mapping

from mcp.shared.inbound import MCP_METHOD_HEADER, MCP_NAME_HEADER, MCP_PROTOCOL_VERSION_HEADER, encode_header_value
from mcp_types import CLIENT_CAPABILITIES_META_KEY, PROTOCOL_VERSION_META_KEY, CallToolResult
from opentelemetry.trace import SpanKind
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from locum.auth.credentials import Credentials
from locum.contract.base import Frozen, JsonObject, Problem
from locum.contract.errors import (
    Forbidden,
    InvalidAnswer,
    InvalidEstate,
    InvalidInput,
    LocumError,
    NotFound,
    TooMany,
    Unavailable,
)
from locum.contract.origin import Provenance
from locum.estate.config.hosted import PATH_PARAMETER, Read, Write
from locum.estate.registration import Reachable, Registration
from locum.service import telemetry
from locum.service.http import Pool, RequestError, Timeout, TooLong, bearer, cap
from locum.service.logs import without_tokens_in
from locum.service.retry import retrying
from locum.tools import policy
from locum.tools.failures import too_long, turned_away, unreachable
from locum.tools.local import OwnTools, own_tool
from locum.tools.mcp import KIT_SECONDS, PROTOCOL
from locum.tools.outside import Outside

log = logging.getLogger(__name__)

MAX_KEPT = 50
_METHOD = "tools/call"
_META = {PROTOCOL_VERSION_META_KEY: PROTOCOL, CLIENT_CAPABILITIES_META_KEY: {}}
_HEADERS = {
    "Accept": "application/json, text/event-stream",
    MCP_PROTOCOL_VERSION_HEADER: PROTOCOL,
    MCP_METHOD_HEADER: _METHOD,
}
_ERRORS = {kind.code: kind for kind in (Forbidden, NotFound, InvalidInput, Unavailable)}
RECORD_KEY = "locum/record"
"""In the `_meta` of a kit's write tool: the read that gives its record, and the arguments which that takes."""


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
    with telemetry.span(f"MCP send {_METHOD} {tool}", {"mcp.method.name": _METHOD}, SpanKind.CLIENT):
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


class Described(Frozen):
    name: str
    description: str
    arguments: JsonObject
    writes: bool
    record: str | None = None
    record_takes: tuple[str, ...] = ()


class Tools:
    def __init__(
        self,
        registration: Registration,
        outside: Outside,
        credentials: Credentials,
        provenance: Provenance,
        own: OwnTools | None = None,
        servers: Mapping[str, Reachable] | None = None,
    ) -> None:
        self.called: Counter[str] = Counter()
        self.results: deque[tuple[str, JsonObject]] = deque(maxlen=MAX_KEPT)
        """What the latest calls gave, each with its tool's name."""
        self.servers = servers or registration.tool_servers
        self.own = own or {}
        self._scopes = registration.scopes
        self.provenance = provenance
        self._outside = outside
        self._pool = outside.pool
        self._credentials = credentials

    async def call(self, tool: str, /, **arguments: object) -> JsonObject:
        """Call a read tool. With several tool servers, write `server.tool`.

        Raises `NotFound` if there is no such record for this user, and `Forbidden` if they lack the scope.
        A skill may let either pass: the first becomes an `unknown` answer, the second a refusal.
        """
        (server, name), given = policy.locate(self.servers, tool), to_jsonable_python(arguments)
        self._count(server, name)
        self.results.append((name, result := await self._read(server, name, given)))
        return result

    async def _read(self, server: Reachable, name: str, given: JsonObject) -> JsonObject:
        if server.policy.kind == "kit":
            if server.policy.denies(name):
                raise Forbidden(f"The policy of {server.name} denies {name}.", code="tool_denied")
            issued = await self._credentials.token(server.audience)
            return content_of(await retrying(lambda: call_tool(self._pool, server, issued, name, given)), server.name)
        if not isinstance(read := policy.declared(server, name), Read):
            raise Forbidden(f"{name} is a write, which runs only as an action that a person has approved.")
        rights = await self._credentials.rights()
        policy.admit(server, read, rights.scopes & self._scopes, rights.limited_to)
        policy.require_named(read, given, self.provenance)
        if server.policy.kind == "local":
            result = await own_tool(self.own, server, name, writes=False).call(
                server, self._credentials.caller.claims.sub, given
            )
        else:
            result = await self._outside.read(server, await self._token(server), name, given)
        return policy.visible(server, read, rights.limited_to, result)

    async def resolve(self, tool: str, /, **arguments: object) -> JsonObject:
        """Call a read tool that looks up what the user named. Its fields can then be a proposal's target."""
        result = await self.call(tool, **arguments)
        self.provenance.resolved(to_jsonable_python(arguments), without_tokens_in(result))
        return result

    def locate_own(self, name: str) -> tuple[Reachable, str]:
        for server in self.servers.values():
            if server.policy.kind == "local" and name in server.policy.declared:
                return server, name
        raise InvalidEstate(f"{name} changes things, so a tool server of `kind: local` must list it under writes.")

    async def describe(self, server: Reachable, names: Collection[str]) -> list[Described]:
        """Those of the named tools that the server offers to this user."""
        if server.policy.kind == "local":
            own = {name: own_tool(self.own, server, name, writes=name in server.policy.writes) for name in names}
            return [self._of_policy(server, name, mine.schema, mine.tool.description) for name, mine in own.items()]
        if server.policy.kind == "http":
            return [self._of_policy(server, name, None, "") for name in names]
        issued = await self._token(server)
        listed = [each for each in await retrying(lambda: self._outside.tools(server, issued)) if each.name in names]
        if server.policy.kind == "mcp":
            takes = {each.name: each for each in listed}
            return [self._of_policy(server, n, each.input_schema, each.description or "") for n, each in takes.items()]
        return [
            Described(
                name=each.name,
                description=each.description or "",
                arguments=each.input_schema,
                writes=not (each.annotations and each.annotations.read_only_hint),
                **(each.meta or {}).get(RECORD_KEY, {}),
            )
            for each in listed
        ]

    def _of_policy(self, server: Reachable, name: str, schema: JsonObject | None, description: str) -> Described:
        """What such a server says of itself never makes a tool a read."""
        tool = policy.declared(server, name)
        in_path = PATH_PARAMETER.findall(tool.operation or "")
        bare = {"type": "object", "properties": {each: {"type": "string"} for each in in_path}, "required": in_path}
        record = tool.record if isinstance(tool, Write) else None
        return Described(
            name=name,
            description=tool.description or description[:1000] or tool.operation or name,
            arguments=(
                schema
                if server.policy.kind == "local" or "properties" not in (tool.arguments or {})
                else tool.arguments
            )
            or tool.arguments
            or bare,
            writes=isinstance(tool, Write),
            record=record,
            record_takes=server.policy.reads[record].takes if record else (),
        )

    async def require_credential(self, server: Reachable) -> None:
        await self._outside.secret(server, await self._token(server))

    async def _token(self, server: Reachable) -> str:
        """None is exchanged for a server that would not be shown it."""
        needed = not (server.policy.token_env or server.policy.command)
        return await self._credentials.token(server.audience) if needed else ""

    def _count(self, server: Reachable, name: str) -> None:
        made = sum(count for key, count in self.called.items() if key.partition(".")[0] == server.name)
        if (limit := server.policy.call_limit) and made >= limit:
            raise TooMany(f"One skill may call {server.name} at most {limit} times in a turn.", code="call_limit")
        self.called[f"{server.name}.{name}"] += 1
