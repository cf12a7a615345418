"""A server that was not built with the kit checks none of Locum's rules, so the specialist checks for it."""

from collections.abc import Mapping

from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, InvalidEstate, NotFound
from locum.estate.config.hosted import Read, Write
from locum.estate.registration import Reachable
from locum.estate.secrets import secret_in
from locum.service.http import Pool, bearer
from locum.service.logs import replaced_in
from locum.tools import mcp, rest
from locum.tools.checks import is_theirs


def locate(servers: Mapping[str, Reachable], tool: str) -> tuple[Reachable, str]:
    prefix, dot, name = tool.partition(".")
    if dot and prefix in servers:
        return servers[prefix], name
    running = [server for server in servers.values() if server.policy.kind != "local"]
    own = [server for server in servers.values() if server.policy.kind == "local" and tool in server.policy.declared]
    if len(found := own or running or list(servers.values())) == 1:
        return found[0], tool
    advice = "write it as server.tool" if servers else "add tool_servers to the agent's entry"
    raise InvalidEstate(f"It is not clear which tool server has {tool}; {advice}.")


def declared(server: Reachable, name: str) -> Read | Write:
    tool = server.policy.declared.get(name)
    if server.policy.denies(name, tool.operation if tool else None):
        raise Forbidden(f"The policy of {server.name} denies {name}.", code="tool_denied")
    if tool is None:
        raise Forbidden(f"The policy of {server.name} does not declare {name[:64]}.", code="tool_denied")
    return tool


def owned_by(server: Reachable, tool: Read | Write) -> Read | None:
    """The read that says whose record a tool is about."""
    read = server.policy.reads.get(tool.record or "") if isinstance(tool, Write) else tool
    return read if read and read.owner else None


def admit(server: Reachable, tool: Read | Write, scopes: frozenset[str], limited_to: Mapping[str, str]) -> None:
    if tool.scope not in scopes:
        raise Forbidden(f"That needs the scope {tool.scope}, which you do not have.")
    read = owned_by(server, tool)
    if (read or not tool.shared) and set(limited_to) - {read.owner if read else None}:
        raise Forbidden("That covers other people's records, and your role is limited to your own.")


def visible(server: Reachable, tool: Read, limited_to: Mapping[str, str], result: JsonObject) -> JsonObject:
    if not is_theirs(tool.owner, limited_to, result):
        raise NotFound(f"{server.name} has no such record.")
    return result


async def call_outside(
    pool: Pool, server: Reachable, token: str | None, name: str, arguments: JsonObject, key: str | None = None
) -> JsonObject:
    """`token` is None where the policy has a static one. `key` is the idempotency key of a write."""
    headers, secret = authorization(server, token)
    headers |= {"Idempotency-Key": key} if key else {}
    if server.policy.kind == "http":
        result = await rest.send(pool, server, headers, rest.prepared(server, name, declared(server, name), arguments))
    else:
        meta = {"locum/idempotency-key": key} if key else None
        replied = await mcp.call_tool(pool, server, headers, name, arguments, meta)
        result = mcp.any_content(
            type(replied).model_validate(replaced_in(replied.model_dump(by_alias=True), secret)), server.name
        )
    cleaned: JsonObject = replaced_in(result, secret)
    return cleaned


def authorization(server: Reachable, token: str | None) -> tuple[dict[str, str], str]:
    """The headers, and the token in them."""
    secret = token or secret_in(server.policy.token_env or "")
    return {server.policy.token_header: secret} if server.policy.token_header else bearer(secret), secret
