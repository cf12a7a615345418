"""The tool-server kit: one domain's data, behind checks of audience, scope and ownership."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection

from locum.contract.errors import InvalidEstate
from locum.contract.schemas import arguments_model, summary
from locum.contract.skill import SLOT
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.document import Fault, suggestion

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class ToolCall:
    user: str
    limited_to: Mapping[str, str]
    """The user sees only records with these attributes. A tool that searches should filter by them."""
    _connection: Connection | None = None
    user_id: str = ""
    """Unlike `user`, which is their name, nobody else is ever given it. Store what is theirs under this."""

    @property
    def db(self) -> Connection:
        """The tool server's database, in this call's transaction."""
        if self._connection is None:
            raise InvalidEstate("call.db needs a plain `def` tool, and a `database` in the tool server's entry.")
        return self._connection


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    scope: str
    owner: str | None
    shared: bool
    missing: str
    arguments: type[BaseModel]
    function: Callable[..., Any]
    writes: bool = False
    record: "Tool | None" = None
    """For a write, the read that gives the record which it changes."""

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)


class ToolServer:
    def __init__(self, name: str, description: str = "") -> None:
        self.name = name
        self.description = description
        self.tools: dict[str, Tool] = {}

    def read(
        self, *, scope: str, owner: str | None = None, shared: bool = False, missing: str = "Nothing was found."
    ) -> Callable[[Function], Function]:
        """Declare a tool that changes nothing. It returns a model or a mapping, or None for no such record.

        A user whose role is limited to their own records may call it only if it says whose its records are:
        `owner` names the field that does, and `shared` says that they are nobody's. Someone else's record
        gets the same reply as none: `missing`, with the call's arguments in its `{slots}`.
        """

        def declare(function: Function) -> Function:
            name, arguments = self._new_name(function), arguments_model(function)
            if owner and shared:
                raise InvalidEstate(f"The tool {name} can have an owner or be shared, not both.")
            for _, slot, _, _ in Formatter().parse(missing):
                if slot is not None and slot not in arguments.model_fields:
                    raise InvalidEstate(f"`missing` of the tool {name} names {{{slot}}}, which is no argument.")
            self.tools[name] = Tool(name, summary(function), scope, owner, shared, missing, arguments, function)
            return function

        return declare

    def write(
        self, *, scope: str, record: Callable[..., Any] | None = None, shared: bool = False
    ) -> Callable[[Function], Function]:
        """Declare a tool that changes `call.db`. It runs once, and only as an action that a person approved.

        It returns a sentence that says what it did, or a model or mapping with that as its `message`. To refuse,
        it raises a `LocumError`, and its changes are undone. `record` is a read tool that takes some of the same
        arguments: the action's precondition is compared with what that returns, and its `owner` applies.
        """

        def declare(function: Function) -> Function:
            name, arguments = self._new_name(function), arguments_model(function)
            read = next((each for each in self.tools.values() if each.function is record and not each.writes), None)
            if record and read is None:
                raise InvalidEstate(f"The record of {name} must be a read tool of {self.name}.")
            if inspect.iscoroutinefunction(function) or (read and read.is_async):
                raise InvalidEstate(f"{name} and its record run in one transaction, so they must be plain `def`s.")
            for needed, field in read.arguments.model_fields.items() if read else ():
                if field.is_required() and needed not in arguments.model_fields:
                    raise InvalidEstate(f"The record of {name} needs {needed}, which {name} does not take.")
            owner, nobodys = (read.owner, read.shared) if read else (None, shared)
            self.tools[name] = Tool(name, summary(function), scope, owner, nobodys, "", arguments, function, True, read)
            return function

        return declare

    def _new_name(self, function: Callable[..., Any]) -> str:
        if function.__name__ in self.tools:
            raise InvalidEstate(f"{self.name} has two tools named {function.__name__}.")
        return function.__name__


def misfits(name: str, entry: ToolServerEntry, tools: ToolServer) -> Iterator[Fault]:
    own = {each: tool for each, tool in tools.tools.items() if tool.writes}
    if own and not entry.database:
        yield Fault(("tool_servers", name), f"{name} has write tools, so it needs a `database` to keep their receipts")
    for each, write in entry.writes.items():
        place = ("tool_servers", name, "writes", each)
        if each not in own or own[each].scope != write.scope:
            close = "" if each in own else suggestion(each, own)
            yield Fault(place, f"{name} has no write tool {each} with the scope {write.scope}{close}")
            continue
        arguments = own[each].arguments
        # A misspelt name would leave the secret in plain view.
        for masked in write.masked:
            if f'"{masked}": ' not in json.dumps(arguments.model_json_schema()):
                yield Fault(place, f"{name}.{each} masks {masked}, which is not an argument or a field of one")
        for slot in (slot for new in write.changes.values() for slot in SLOT.findall(new)):
            if slot not in arguments.model_fields:
                yield Fault(place, f"`changes` of {name}.{each} names {{{slot}}}, which is not an argument")
        if write.amount and not write.amount.startswith("precondition.") and write.amount not in arguments.model_fields:
            yield Fault(place, f"the amount of {name}.{each} is {write.amount}, which is not an argument")
