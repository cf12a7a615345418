"""Run a read tool, between the checks."""

import asyncio

from locum.auth.claims import Claims
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden
from locum.service.database import Database
from locum.tools.checks import admit, parsed, visible
from locum.tools.server import Tool, ToolCall


async def read(tool: Tool, given: JsonObject, claims: Claims, database: Database | None) -> JsonObject:
    if tool.writes:
        raise Forbidden(f"{tool.name} is a write, which runs only as an action that a person has approved.")
    admit(tool, claims)
    call, arguments = ToolCall(claims.sub, claims.limited_to), parsed(tool, given)
    if tool.is_async:
        returned = await tool.function(call, **arguments)
    elif database is None:
        returned = await asyncio.to_thread(tool.function, call, **arguments)
    else:
        returned = await database.read(lambda db: tool.function(ToolCall(call.user, call.limited_to, db), **arguments))
    return visible(tool, claims, arguments, returned)
