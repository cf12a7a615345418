"""Build a `Specialist` from the skills that its entry declares, and the schemas of its tools."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from pathlib import Path
from typing import get_type_hints

from mcp_types import Tool
from pydantic import PydanticUserError, TypeAdapter

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidEstate, LocumError
from locum.contract.schemas import inlined, plain
from locum.estate.config.declared import DeclaredSkill
from locum.estate.config.hosted import PATH_PARAMETER, ToolServerEntry, Write
from locum.estate.config.model import EstateFile
from locum.estate.document import read_document, suggestion
from locum.estate.registration import Reachable
from locum.estate.secrets import secret_in
from locum.service.http import Pool
from locum.specialist.declared.calls import ToolSkill
from locum.specialist.declared.instructions import Instructions, own_tools, reasoning_skill
from locum.specialist.declared.shapes import OfferedTool
from locum.specialist.skill import ToolUse
from locum.specialist.specialist import Specialist
from locum.tools import mcp
from locum.tools.outside import headers_for
from locum.tools.server import ToolServer
from locum.tools.stdio import Program


def declared_specialist(file: EstateFile, agent: str, kit: Callable[[str], ToolServer]) -> Specialist:
    """`kit` gives the code of a kit server that the estate runs."""
    entry, tools = file.estate.agents[agent], _Tools(file, agent, kit)
    specialist = Specialist(agent, entry.description or agent)
    for name, declared in entry.skills.items():
        try:
            _add(specialist, name, declared, tools, file.path.parent)
        except InvalidEstate as error:
            raise read_document(file.path).error(("agents", agent, "skills", name), error.message.rstrip(".")) from None
    return specialist


def _add(specialist: Specialist, name: str, declared: DeclaredSkill, tools: "_Tools", folder: Path) -> None:
    uses: list[ToolUse] = []
    if declared.tool:
        used = [tool := tools.offered(declared.tool)]
        if not (declared.description or tool.description):
            raise InvalidEstate("it needs a description")
        function = ToolSkill(name, declared, tool, tools.offered(tool.record) if tool.record else None).function
    else:
        instructions = Instructions.read(folder / Path(declared.instructions or "").expanduser())
        if not (declared.description or instructions.description):
            raise InvalidEstate("it needs a description, here or in the front matter of its instructions")
        if unknown := set(declared.resolves) - set(declared.tools):
            raise InvalidEstate(f"`resolves` names {min(unknown)}, which is not among its tools")
        used, function = (
            [tools.offered(each, asks=False) for each in declared.tools],
            reasoning_skill(name, declared, instructions),
        )
        for given, each in zip(declared.tools, used, strict=True):
            uses.append(ToolUse(each.key, resolves=given in declared.resolves, computed=declared.computed))
        uses += [ToolUse(each, local=True) for each in own_tools(declared, instructions)]
    scopes = [each.scope for each in sorted(used, key=lambda each: each.writes)]
    if not (scope := declared.scope or next(iter(scopes), None)):
        raise InvalidEstate("a skill without tools needs a scope")
    specialist.skill(
        scope=scope,
        examples=declared.examples,
        tools=uses,
        writes=any(each.writes for each in used),
        holds=declared.holds,
        verdicts=declared.verdicts,
        phrases=declared.phrases,
    )(function)


class _Tools:
    def __init__(self, file: EstateFile, agent: str, kit: Callable[[str], ToolServer]) -> None:
        self._file = file
        self._kit = kit
        self._servers = {name: file.estate.tool_servers[name] for name in file.estate.agents[agent].tool_servers}

    def offered(self, name: str, *, asks: bool = True) -> OfferedTool:
        """Without `asks`, an MCP server is not asked for the tool's schema."""
        known = [(server, tool) for server in self._servers for tool in self._names(server)]
        found = [each for each in known if name == ".".join(each)] or [each for each in known if name == each[1]]
        if len(found) > 1:
            raise InvalidEstate(f"several of its tool servers have {name}; write {'.'.join(found[0])}")
        if not found:
            close = suggestion(name, [tool for _, tool in known])
            raise InvalidEstate(f"none of its tool servers declares {name} under reads or writes{close}")
        server, tool = found[0]
        return self._of_the_kit(server, tool) if self._servers[server].app else self._of_a_policy(server, tool, asks)

    def _names(self, server: str) -> Iterable[str]:
        entry = self._servers[server]
        if entry.kind == "local" or (entry.kind == "kit" and not entry.app):
            return ()
        return self._kit(server).tools if entry.app else entry.declared

    def _of_the_kit(self, server: str, name: str) -> OfferedTool:
        tool, write, returns = self._kit(server).tools[name], self._servers[server].writes.get(name), JsonObject()
        with suppress(PydanticUserError, KeyError):
            returned = TypeAdapter(get_type_hints(tool.function)["return"]).json_schema(mode="validation")
            returns = plain(inlined(returned))
        return OfferedTool(
            f"{server}.{name}",
            tool.scope,
            tool.writes,
            tool.description,
            inlined(tool.arguments.model_json_schema()),
            returns,
            f"{server}.{tool.record.name}" if tool.record else None,
            tuple(tool.record.arguments.model_fields) if tool.record else (),
            write.masked if write else (),
        )

    def _of_a_policy(self, server: str, name: str, asks: bool) -> OfferedTool:
        entry = self._servers[server]
        tool, in_path = entry.declared[name], PATH_PARAMETER.findall(entry.declared[name].operation or "")
        bare = {"properties": {each: {"type": "string"} for each in in_path}, "required": in_path}
        arguments, returns, description = bare | (tool.arguments or {}), tool.returns or {}, tool.description
        if entry.kind == "mcp" and asks and "properties" not in (tool.arguments or {}):
            if server not in self._file.listings:
                self._file.listings[server] = listed_tools(
                    server, entry, self._file.path.parent, self._file.estate.trusted_cas
                )
            listed = {each.name: each for each in self._file.listings[server]}
            if name not in listed:
                raise InvalidEstate(f"{server} has no tool named {name}{suggestion(name, listed)}")
            arguments, returns = listed[name].input_schema, tool.returns or listed[name].output_schema or {}
            description = description or listed[name].description or ""
        write = tool if isinstance(tool, Write) else None
        record = write.record if write else None
        return OfferedTool(
            f"{server}.{name}",
            tool.scope,
            write is not None,
            description,
            inlined(arguments),
            as_a_result(inlined(returns)),
            record and f"{server}.{record}",
            entry.reads[record].takes if record else (),
            write.masked if write else (),
            tool.operation or "",
        )


def as_a_result(schema: JsonObject) -> JsonObject:
    """A reply that is not a record arrives under `result`."""
    shape = plain(schema)
    return shape if shape.get("type") in ("object", None) else {"type": "object", "properties": {"result": shape}}


def listed_tools(
    name: str,
    entry: ToolServerEntry,
    folder: Path,
    trusted_cas: tuple[Path, ...],
    advice: str = "write each tool's `arguments` out",
) -> list[Tool]:
    """Ask an MCP server, outside any turn. `advice` is for one that wants a token."""

    async def ask() -> list[Tool]:
        if entry.command:
            async with Program(name, entry, folder).connected() as client:
                return await mcp.every_tool(client)
        server = Reachable(name=name, url=entry.url or "", audience=name, policy=entry)
        headers = headers_for(server, secret_in(entry.token_env, name)) if entry.token_env else {}
        async with aclosing(Pool(trusted_cas)) as pool:
            try:
                return await mcp.list_tools(pool, server, headers)
            except LocumError as error:
                why = f"it wants a token; {advice}" if error.code == "token_refused" else error.message.rstrip(".")
                raise InvalidEstate(f"{name} did not list its tools: {why}.") from None

    with ThreadPoolExecutor(1) as thread:  # This thread may be running a loop.
        return thread.submit(asyncio.run, ask()).result()


def programs_of(file: EstateFile, agent: str) -> dict[str, Program]:
    entries = {name: file.estate.tool_servers[name] for name in file.estate.agents[agent].tool_servers}
    return {name: Program(name, entry, file.path.parent) for name, entry in entries.items() if entry.command}
