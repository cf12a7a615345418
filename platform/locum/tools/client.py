"""A specialist's calls to its tool servers, as the user of this turn."""

from collections import Counter
from collections.abc import Collection, Mapping

from pydantic_core import to_jsonable_python

from locum.auth.credentials import Credentials
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Forbidden, InvalidEstate, TooMany
from locum.contract.provenance import Provenance
from locum.estate.hosted import PATH_PARAMETER, Read, Write
from locum.estate.registration import Reachable, Registration
from locum.service.http import Pool
from locum.service.redaction import without_tokens_in
from locum.service.retry import retrying
from locum.tools import kit, mcp, policy
from locum.tools.local import OwnTools, own_tool

RECORD_KEY = "locum/record"
"""In the `_meta` of a kit's write tool: the read that gives its record, and the arguments which that takes."""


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
        pool: Pool,
        credentials: Credentials,
        provenance: Provenance,
        own: OwnTools | None = None,
        servers: Mapping[str, Reachable] | None = None,
    ) -> None:
        self.called: Counter[str] = Counter()
        self.servers = servers or registration.tool_servers
        self.own = own or {}
        self._scopes = registration.scopes
        self.provenance = provenance
        self._pool = pool
        self._credentials = credentials

    async def call(self, tool: str, /, **arguments: object) -> JsonObject:
        """Call a read tool. With several tool servers, write `server.tool`.

        Raises `NotFound` if there is no such record for this user, and `Forbidden` if they lack the scope.
        A skill may let either pass: the first becomes an `unknown` answer, the second a refusal.
        """
        (server, name), given = policy.locate(self.servers, tool), to_jsonable_python(arguments)
        self._count(server, name)
        if server.policy.kind == "kit":
            if server.policy.denies(name):
                raise Forbidden(f"The policy of {server.name} denies {name}.", code="tool_denied")
            issued = await self._credentials.token(server.audience)
            return kit.content_of(
                await retrying(lambda: kit.call_tool(self._pool, server, issued, name, given)), server.name
            )
        if not isinstance(read := policy.declared(server, name), Read):
            raise Forbidden(f"{name} is a write, which runs only as an action that a person has approved.")
        rights = await self._credentials.rights()
        policy.admit(server, read, rights.scopes & self._scopes, rights.limited_to)
        if server.policy.kind == "local":
            result = await own_tool(self.own, server, name, writes=False).call(
                server, self._credentials.caller.user, given
            )
        else:
            token = await self._token(server)
            result = await retrying(lambda: policy.call_outside(self._pool, server, token, name, given))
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
        headers, _ = policy.authorization(server, await self._token(server))
        listed = [
            each for each in await retrying(lambda: mcp.list_tools(self._pool, server, headers)) if each.name in names
        ]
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
            arguments=(schema if server.policy.kind == "local" else tool.arguments or schema) or bare,
            writes=isinstance(tool, Write),
            record=record,
            record_takes=server.policy.reads[record].takes if record else (),
        )

    async def _token(self, server: Reachable) -> str | None:
        return None if server.policy.token_env else await self._credentials.token(server.audience)

    def _count(self, server: Reachable, name: str) -> None:
        made = sum(count for key, count in self.called.items() if key.partition(".")[0] == server.name)
        if (limit := server.policy.call_limit) and made >= limit:
            raise TooMany(f"One skill may call {server.name} at most {limit} times in a turn.", code="call_limit")
        self.called[f"{server.name}.{name}"] += 1
