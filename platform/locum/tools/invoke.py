"""Run one tool call, between the checks."""

import asyncio

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from locum.auth.claims import Claims
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import InvalidEstate, InvalidInput, NotFound
from locum.service.database import Database
from locum.tools.checks import admit, may_see
from locum.tools.server import Tool, ToolCall


async def invoke(tool: Tool, given: JsonObject, claims: Claims, database: Database | None) -> JsonObject:
    admit(tool, claims)
    try:
        arguments = dict(tool.arguments.model_validate(given))
    except ValidationError as error:
        raise InvalidInput(f"{tool.name} cannot take that: {first_fault(error)}.") from None

    call = ToolCall(claims.sub, claims.limited_to)
    if tool.is_async:
        returned = await tool.function(call, **arguments)
    elif database is None:
        returned = await asyncio.to_thread(tool.function, call, **arguments)
    else:
        returned = await database.read(lambda db: tool.function(ToolCall(call.user, call.limited_to, db), **arguments))

    result = to_jsonable_python(returned)
    if result is not None and not isinstance(result, dict):
        raise InvalidEstate(f"The tool {tool.name} must return a model, a mapping or None.")
    if result is None or not may_see(tool, claims.limited_to, result):
        raise NotFound(tool.missing.format(**arguments))
    return result
