"""A server that was not built with the kit checks none of Locum's rules, so the specialist checks for it."""

from collections.abc import Mapping

from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, InvalidEstate, NotFound
from locum.contract.origin import Provenance
from locum.contract.text import as_label
from locum.estate.config.hosted import Read, Write
from locum.estate.registration import Reachable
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


def require_named(tool: Read, arguments: JsonObject, provenance: Provenance) -> None:
    for name in tool.named:
        if arguments.get(name) in (None, "", []) or not provenance.is_the_users(arguments[name]):
            what = as_label(name).lower()
            raise Forbidden(f"That can be read only if you name the {what} yourself.", code="not_your_words")
