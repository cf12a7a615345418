"""Serve a tool server over MCP."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import mcp_types as types
from fastapi import FastAPI
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from locum.auth.claims import Caller, Claims
from locum.auth.provider import Provider
from locum.auth.verifier import Verifier
from locum.contract.approval import Outcome
from locum.contract.audit import ToolRefusal
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, InvalidEstate, LocumError
from locum.service.app import VERSION, create_app
from locum.service.database import Database
from locum.service.errors import told_of
from locum.service.http import bearer
from locum.service.migrations import migrate
from locum.service.retry import retrying
from locum.service.setup import Member
from locum.tools import writes
from locum.tools.checks import NotTheirs, admit, parsed, visible
from locum.tools.client import RECORD_KEY
from locum.tools.door import Door, caller_of
from locum.tools.server import Tool, ToolCall, ToolServer
from locum.tools.writes import carry_out

log = logging.getLogger(__name__)


async def read(tool: Tool, given: JsonObject, claims: Claims, database: Database | None) -> JsonObject:
    if tool.writes:
        raise Forbidden(f"{tool.name} is a write, which runs only as an action that a person has approved.")
    admit(tool, claims)
    call, arguments = ToolCall(claims.sub, claims.limited_to, user_id=claims.user_id), parsed(tool, given)
    if tool.is_async:
        returned = await tool.function(call, **arguments)
    elif database is None:
        returned = await asyncio.to_thread(tool.function, call, **arguments)
    else:
        returned = await database.read(lambda db: tool.function(replace(call, _connection=db), **arguments))
    return visible(tool, claims, arguments, returned)


def prepare(database: Database, tools: ToolServer, setup: Callable[[Database], object] | None) -> None:
    """A domain's own `setup` need not be safe when replicas start together, so they take turns."""
    with database.writing("setup") if database.shared and setup else nullcontext():
        if setup:
            setup(database)
    if any(tool.writes for tool in tools.tools.values()):
        migrate(database, writes.REVISIONS, name="locum_receipts")


def build(member: Member, tools: ToolServer, database: Database | None) -> FastAPI:
    if any(tool.writes for tool in tools.tools.values()) and not database:
        raise InvalidEstate(f"{member.name} has write tools, so its entry needs a `database` to keep their receipts.")
    pool = member.pool()
    verifier = Verifier(provider := Provider(member.issuer, pool.client), member.audience, limits=member.limits)
    door = Door(_mcp_server(tools, database, provider), member.url, verifier.caller)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(pool), door.sessions.run():
            yield

    app = create_app(member.name, lifespan=lifespan, ready=[database.ping] if database else [], limits=member.limits)
    door.add_to(app, member.name, member.issuer, sorted({tool.scope for tool in tools.tools.values()}))
    return app


def _mcp_server(tools: ToolServer, database: Database | None, provider: Provider) -> Server[Any]:
    schemas = {name: tool.arguments.model_json_schema() for name, tool in tools.tools.items()}

    reports: set[asyncio.Task[None]] = set()

    async def list_tools(context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        hints = {name: types.ToolAnnotations(read_only_hint=not tool.writes) for name, tool in tools.tools.items()}
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool.description,
                    input_schema=schemas[name],
                    annotations=hints[name],
                    _meta=_meta(tool),
                )
                for name, tool in tools.tools.items()
                # No token that can list has a write scope, and an agent must know a write in order to propose it.
                if tool.writes or tool.scope in caller_of(context).claims.scopes
            ]
        )

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        claims, tool, given = caller_of(context).claims, tools.tools.get(params.name), params.arguments or {}
        try:
            if claims.authorization_details and database:
                return _receipt(await asyncio.to_thread(carry_out, tool, params.name, given, claims, database))
            if tool is None:
                raise LocumError(f"{tools.name} has no tool named {params.name[:64]!r}.", code="unknown_tool")
            result = await read(tool, given, claims, database)
        except Exception as error:  # noqa: BLE001 - the SDK would send the exception's text to the caller
            fault = told_of(error, tools.name)
            if isinstance(fault, Forbidden | NotTheirs):
                # The reply does not wait, since its delay would tell someone else's record from none.
                refusal = ToolRefusal(
                    tool=params.name[:128], code="not_theirs" if isinstance(fault, NotTheirs) else fault.code[:64]
                )
                reports.add(task := asyncio.create_task(_report(provider, caller_of(context), refusal)))
                task.add_done_callback(reports.discard)
            text = types.TextContent(text=fault.message)
            return types.CallToolResult(content=[text], structured_content=fault.body(), is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=json.dumps(result))], structured_content=result)

    return Server(
        tools.name,
        version=VERSION,
        description=tools.description or None,
        get_tool_input_schema=schemas.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _report(provider: Provider, caller: Caller, refusal: ToolRefusal) -> None:
    """To the audit log, which identity keeps."""
    log.info("A call of %r was refused: %s", refusal.tool, refusal.code)
    send = partial(provider.send, "POST", f"{provider.issuer}/v1/refusals", headers=bearer(caller.token))
    try:
        await retrying(lambda: send(json=refusal.model_dump()))
    except LocumError:
        log.warning("Identity could not be told of a refused call of %r", refusal.tool)


def _meta(tool: Tool) -> JsonObject | None:
    record = tool.record
    if record is None:
        return None
    return {RECORD_KEY: {"record": record.name, "record_takes": list(record.arguments.model_fields)}}


def _receipt(outcome: Outcome) -> types.CallToolResult:
    refused = outcome.state != "executed"
    error = LocumError(outcome.message, code=outcome.code).body() if refused else {}
    content = {"receipt": outcome.model_dump(mode="json"), **error}
    text = types.TextContent(text=outcome.message)
    return types.CallToolResult(content=[text], structured_content=content, is_error=refused)
