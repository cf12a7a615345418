"""Who may call a tool, and who may see what it returns."""

from collections.abc import Iterator, Mapping

from locum.auth.claims import Claims
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden
from locum.tools.server import Tool


def admit(tool: Tool, claims: Claims) -> None:
    if tool.scope not in claims.scopes:
        raise Forbidden(f"That needs the scope {tool.scope}, which you do not have.")
    if not tool.shared and set(claims.limited_to) - {tool.owner}:
        raise Forbidden("That covers other people's records, and your role is limited to your own.")


def may_see(tool: Tool, limited_to: Mapping[str, str], result: JsonObject) -> bool:
    """A limited user sees a result only if it names an owner, and every owner that it names is them."""
    if tool.owner is None or tool.owner not in limited_to:
        return True
    return set(_owners(result, tool.owner)) == {limited_to[tool.owner]}


def _owners(value: object, field: str) -> Iterator[str]:
    if isinstance(value, dict):
        if field in value:
            yield str(value[field])
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _owners(item, field)
