"""An agent's own LangChain tools, which run in the specialist's process. The same policy holds as for any server."""

import asyncio
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import Conflict, Forbidden, InvalidEstate, InvalidInput, LocumError, NotFound, Unavailable
from locum.estate.config.hosted import Read, ToolServerEntry
from locum.estate.registration import Reachable, Registration
from locum.service.errors import told_of
from locum.service.logs import without_tokens_in
from locum.tools.failures import quoted, too_long

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

GATED = "locum_gated"
"""In the metadata of a tool whose call has passed the gate."""
REFUSALS = (Conflict, Forbidden, InvalidInput, NotFound)
"""A tool that raises one of these says that it has changed nothing."""


@dataclass(frozen=True)
class OwnTool:
    tool: "BaseTool"
    writes: bool

    @property
    def schema(self) -> JsonObject:
        from langchain_core.utils.function_calling import convert_to_openai_tool

        schema: JsonObject = convert_to_openai_tool(self.tool)["function"].get("parameters", {})
        return schema

    @property
    def injected(self) -> set[str]:
        """The arguments that a graph would supply, such as its state."""
        declared = self.tool.args_schema
        fields = declared.model_fields if isinstance(declared, type) and issubclass(declared, BaseModel) else {}
        return set(fields) - set(self.schema.get("properties", ()))

    def check(self, arguments: JsonObject) -> None:
        """A person must not be shown an argument that the tool would ignore."""
        schema, declared, name = self.schema, self.tool.args_schema, self.tool.name
        if not schema.get("additionalProperties") and (unknown := set(arguments) - set(schema.get("properties", ()))):
            raise InvalidInput(f"{name} has no argument {min(unknown)[:64]}.")
        if missing := set(schema.get("required", ())) - set(arguments):
            raise InvalidInput(f"{name} needs the argument {min(missing)}.")
        if isinstance(declared, type) and issubclass(declared, BaseModel):
            try:
                declared.model_validate(arguments)
            except ValidationError as error:
                raise InvalidInput(f"{name} cannot take that: {first_fault(error)}.") from None

    async def call(self, server: Reachable, user: str, arguments: JsonObject, key: str | None = None) -> JsonObject:
        """`key` is the idempotency key of a write."""
        from langchain_core.tools import ToolException

        self.check(arguments)
        # A tool that turns its errors into text would make a failed write look like one that was carried out.
        name, raising = self.tool.name, {"handle_tool_error": False, "handle_validation_error": False}
        passed = self.tool.model_copy(update=raising | {"metadata": {**(self.tool.metadata or {}), GATED: name}})
        try:
            async with asyncio.timeout(server.policy.seconds):
                returned = await passed.ainvoke(arguments, {"configurable": {"user": user, "idempotency_key": key}})
        except TimeoutError:
            raise Unavailable(f"{name} did not end within {server.policy.seconds:g} seconds.") from None
        except ToolException as error:
            raise LocumError(f"{name} reported an error{quoted(str(error))}", code="tool_failed") from None
        except Exception as error:  # noqa: BLE001 - its text may hold anything, so it is logged under an id
            raise told_of(error, name) from None
        result = without_tokens_in(to_jsonable_python(returned, fallback=str))
        if len(json.dumps(result)) > server.policy.max_bytes:
            raise too_long(server)
        with suppress(ValueError, RecursionError):
            result = json.loads(result) if isinstance(result, str) and result.startswith(("{", "[")) else result
        return result if isinstance(result, dict) else {"result": result}


OwnTools = Mapping[str, OwnTool]


def own_tool(own: OwnTools, server: Reachable, name: str, *, writes: bool) -> OwnTool:
    if name not in own:
        raise NotFound(f"{server.name} lists {name}, and no skill has it as `ToolUse.of(...)`.", code="unknown_tool")
    if own[name].writes and not writes:
        raise InvalidEstate(f"{name} changes things, so {server.name} must list it under writes.")
    return own[name]


def with_unlisted(registration: Registration, reads: Collection[str], scope: str) -> dict[str, Reachable]:
    """The agent's tool servers. Its own reads that none of them lists need the skill's scope, and go by its name."""
    servers = registration.tool_servers
    entries = [server.policy for server in servers.values() if server.policy.kind == "local"]
    unlisted = {name: Read(scope=scope) for name in reads if not any(name in entry.declared for entry in entries)}
    if not unlisted:
        return servers
    denied = tuple(pattern for entry in entries for pattern in entry.denied)
    entry = ToolServerEntry(kind="local", denied=denied).model_copy(update={"reads": unlisted})
    return servers | {registration.name: Reachable(name=registration.name, url="", audience="", policy=entry)}
