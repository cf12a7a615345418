"""`/mcp`, so that people can ask the assistant from an editor or a chat client. Nothing here can approve."""

from contextlib import aclosing
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import ConfigDict, Field, ValidationError

from locum.contract.base import Frozen, first_fault
from locum.contract.errors import InvalidInput, LocumError, Unavailable
from locum.contract.events import Failed, Finished
from locum.contract.turn import TurnRequest, TurnResult, as_text
from locum.service.app import VERSION
from locum.service.errors import told_of
from locum.tools.door import caller_of
from locum_console.services import Services


class Asks(Frozen):
    """Ask the company's assistant, as the signed-in person. Pass on their own words, and show them the reply whole.

    A change is only proposed. The person must open its link and approve it themselves.
    """

    model_config = ConfigDict(extra="forbid")

    message: str
    thread_id: str | None = Field(default=None, description="From an earlier reply, to answer a question or follow up.")
    timezone: str | None = Field(default=None, description="The person's, such as Europe/Paris.")


class Resumes(Frozen):
    """Go on with a thread that waits, once the person has decided a proposal or connected an account."""

    model_config = ConfigDict(extra="forbid")

    thread_id: str


class Told(Frozen):
    thread_id: str
    status: str
    verdict: str | None
    message: str
    approval_urls: tuple[str, ...] = Field(description="Where the person decides each proposal.")


_TOOLS: dict[str, type[Asks | Resumes]] = {"ask": Asks, "resume": Resumes}


def mcp_server(estate: str, url: str, services: Services) -> Server[Any]:
    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        hints, told = types.ToolAnnotations(destructive_hint=False), Told.model_json_schema()
        schemas = {name: takes.model_json_schema() for name, takes in _TOOLS.items()}
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=each.pop("description"),
                    input_schema=each,
                    output_schema=told,
                    annotations=hints,
                )
                for name, each in schemas.items()
            ]
        )

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await _turn(services, caller_of(context).token, _request(params))
        except Exception as error:  # noqa: BLE001 - the SDK would send the exception's text to the caller
            return types.CallToolResult(
                content=[types.TextContent(text=told_of(error, "The assistant").message)], is_error=True
            )
        links = [
            f"{url}/approvals/{each.approval_id}" for each in result.answers if each.approval_id and each.needs_the_user
        ]
        text = as_text(result, url)
        told = Told(
            **result.model_dump(include={"thread_id", "status", "verdict"}), message=text, approval_urls=tuple(links)
        )
        content = [types.TextContent(text=text), types.TextContent(text=f"thread_id: {result.thread_id}")]
        return types.CallToolResult(content=[*content], structured_content=told.model_dump(mode="json"))

    return Server(estate, version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


def _request(params: types.CallToolRequestParams) -> TurnRequest:
    if params.name not in _TOOLS:
        raise InvalidInput("The only tools are ask and resume. A proposal is decided by its link.")
    try:
        given = _TOOLS[params.name].model_validate(params.arguments or {})
        return TurnRequest(**{name: value for name, value in given if value}, resume=isinstance(given, Resumes))
    except ValidationError as error:
        raise InvalidInput(f"That cannot be sent: {first_fault(error)}.") from None


async def _turn(services: Services, token: str, request: TurnRequest) -> TurnResult:
    async with aclosing(services.turn(token, request)) as events:
        async for event in events:
            if isinstance(event, Failed):
                raise LocumError(event.error.message, code=event.error.code)
            if isinstance(event, Finished):
                return event.result
    raise Unavailable("The assistant gave no result.")
