"""`locum import`."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from locum.cli.commands.estates import with_model
from locum.cli.importing import sources
from locum.cli.importing.examples import drafted_examples
from locum.cli.importing.skills import drafted, slots_of
from locum.cli.importing.sources import Offer, skill_name
from locum.cli.importing.target import EstateText
from locum.cli.importing.workflow import Workflow
from locum.cli.render.terminal import say, say_json
from locum.cli.session import client_for, out_of_reach
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, InvalidInput, LocumError
from locum.contract.skill import SLOT
from locum.contract.text import as_label
from locum.estate.checks.openapi import Api
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.document import read_document, read_text, suggestion
from locum.estate.file import fault_of
from locum.launch.checks import known_skills
from locum.launch.declared import listed_tools
from locum.service.http import RequestError
from locum.specialist.declared.instructions import Instructions

MAX_FILE_BYTES = 64 * 1024 * 1024
_BY_RULE = "The examples were made from names alone. Add some in your people's words, so that their requests are found."


@dataclass(frozen=True)
class Importing:
    file: Path
    name: str | None
    home: Path | None
    as_json: bool
    model_url: str | None = None
    model: str | None = None
    roles: Sequence[str] = ()


@dataclass(frozen=True)
class Picking:
    picks: Sequence[str]
    reads: Sequence[str]
    approver: str
    token_env: str | None
    personal: str | None

    @property
    def credentials(self) -> JsonObject:
        """With `personal`, a token that is given serves only to list the tools."""
        return {"personal": self.personal} if self.personal else {"token_env": self.token_env} if self.token_env else {}


def openapi(how: Importing, picking: Picking, source: str, url: str | None) -> None:
    target, is_remote = EstateText(how.file), source.startswith(("http://", "https://"))
    api = Api(text := _fetched(source) if is_remote else read_text(Path(source)), Path(source))
    info = api.spec.get("info") if isinstance(api.spec.get("info"), dict) else {}
    name, header = how.name or skill_name(str(info.get("title", "api"))).replace("_", "-"), api.key_header
    if (offers := _chosen(how, picking, sources.of_an_api(api, header))) is None:
        return
    if not (url := url or sources.address_of(api, source if is_remote else None)):
        raise InvalidInput("The file does not say where the API is; give its address with --url.")
    kept, to_check = f"{name}.openapi.{'json' if text.lstrip().startswith('{') else 'yaml'}", []
    server: JsonObject = {"kind": "http", "url": url, "openapi": kept if is_remote else target.relative(Path(source))}
    server |= picking.credentials
    if not picking.credentials and any(api.operations[each.operation or ""]["security"] for each in offers):
        server["token_env"] = variable = re.sub(r"\W", "_", f"{name}_TOKEN").upper()
        to_check.append(
            f"The API wants a token. Put one in {variable}, or let each person use their own with `personal`."
        )
    server |= {"token_header": header} if header and {"token_env", "personal"} & set(server) else {}
    target.require_free(name)
    if is_remote:
        target.keep_beside(kept, text)
    description = sources.first_sentence(info.get("description")) or str(info.get("title", name))
    _add_specialist(how, picking, target, name, description, server, offers, to_check)


def mcp(how: Importing, picking: Picking, given: Sequence[str], env: Sequence[str]) -> None:
    target, is_remote = EstateText(how.file), given[0].startswith(("http://", "https://"))
    if how.name is None and (picking.picks or sys.stdin.isatty()):
        raise InvalidInput("Give the new specialist a name, with --name.")
    name, command = how.name or "the server", list(given) if given[1:] or Path(given[0]).exists() else given[0]
    server: JsonObject = {"kind": "mcp", **({"url": given[0]} if is_remote else {"command": command})}
    server |= {"env": list(env)} if env else {}
    try:
        entry = ToolServerEntry.model_validate(server | {"token_env": picking.token_env})
    except ValidationError as error:
        raise InvalidInput(f"That cannot be used: {fault_of(error, ToolServerEntry).what}.") from None
    folder = target.path.resolve().parent
    tools = listed_tools(
        name, entry, folder if folder.exists() else Path(), target.file.estate.trusted_cas, "give one with --token-env"
    )
    if (offers := _chosen(how, picking, sources.of_an_mcp_server(tools))) is None:
        return
    hinted = [each.name for each in offers if not (each.writes or any(map(each.is_named, picking.reads)))]
    to_check = (
        [f"Only the server's own word makes these reads, which need no approval: {', '.join(hinted)}."]
        if hinted
        else []
    )
    server |= picking.credentials | ({"command": list(entry.command)} if entry.command else {})
    _add_specialist(how, picking, target, name, as_label(name), server, offers, to_check, tools)


def skill(how: Importing, path: Path, agent: str | None, tools: Sequence[str]) -> None:
    target, instructions = EstateText(how.file), Instructions.read(path)
    estate, name = target.file.estate, skill_name(how.name or instructions.name)
    agent = agent or name.replace("_", "-")
    if (entry := estate.agents.get(agent)) and not entry.skills:
        raise Conflict(f"The skills of {agent} are not declared in this file. Name a new specialist with --agent.")
    if entry and name in entry.skills:
        raise Conflict(f"{agent} has a skill named {name} already. Give another with --name.", code="name_taken")
    known = {
        f"{server}.{tool}": each for server, of in estate.tool_servers.items() for tool, each in of.declared.items()
    }
    used, to_check = list[str](), list[str]()
    for wanted in tools or instructions.tools:
        if len(found := [key for key in known if wanted in (key, key.partition(".")[2])]) == 1:
            used += found
        elif tools:
            raise InvalidInput(f"Not exactly one tool server declares {wanted}{suggestion(wanted, known) or '.'}")
        else:
            to_check.append(f"It allows {wanted}, which is not a tool of this estate, so it is left out.")
    if instructions.unused:
        to_check.append(
            f"Locum runs no script, and reads only text. It does not use {', '.join(instructions.unused[:10])}."
        )
    description, words = instructions.description or f"{as_label(name)}.", as_label(name).lower()
    examples = _examples(how, target, {name: {"description": description, "required": []}}, to_check).get(name, [])
    examples = [
        *(each for each in examples if not SLOT.search(each)),
        words,
        f"help me with {words}",
        re.sub("[{}]", "", sources.first_sentence(description)).lower(),
        f"please do the {words}",
    ]
    declared: JsonObject = {"instructions": target.relative(path), "examples": list(dict.fromkeys(examples))}
    declared |= ({} if instructions.description else {"description": description}) | ({"tools": used} if used else {})
    scopes, roles = list(dict.fromkeys(known[key].scope for key in used)) or [f"{agent}:read"], list[str]()
    if not used:
        declared["scope"] = scopes[0]
        target.add(("scopes",), {scopes[0]: f"Ask {agent}."})
    if not used or how.roles:
        roles = target.grant(scopes, how.roles)
    if entry is None:
        target.require_free(agent)
        target.add(
            ("agents",),
            {agent: {"description": description, "scopes": [], "tool_servers": [], "skills": {name: declared}}},
        )
    target.add(("agents", agent, "skills"), {name: declared})
    for place, items in (("scopes", scopes), ("tool_servers", [key.partition(".")[0] for key in used])):
        for item in items:
            target.add(("agents", agent, place), [item])
    to_check += (
        []
        if estate.default_model("assistant")
        else ["It needs a chat model: add one to the gateway, or start with --model-url."]
    )
    _report(
        how,
        target.save(),
        f"{agent} has the skill {name}.{_granted(roles) if roles else ''}",
        to_check,
        declared["examples"][0],
    )


def workflow(how: Importing, path: Path) -> None:
    target, content = EstateText(how.file), read_document(path).content
    name = how.name or skill_name(str((content.get("name") if isinstance(content, dict) else None) or path.stem))
    target.require_free(name)
    source = Workflow(content, known_skills(target.file))
    playbook = source.playbook(name)
    inputs = list(playbook.get("inputs", ()))
    drafts = _examples(
        how, target, {name: {"description": playbook["description"], "required": inputs}}, source.to_check
    )
    playbook["examples"] += [each for each in drafts.get(name, ()) if set(SLOT.findall(each)) <= set(inputs)]
    target.add(("playbooks",), {name: playbook})
    said = f"{name} is a playbook of {len(playbook['steps'])} steps."
    _report(how, target.save(target.file.listings), said, source.to_check, playbook["examples"][0])


def _fetched(url: str) -> str:
    try:
        with client_for(url, None) as http, http.stream("GET", url, follow_redirects=True) as reply:
            if not reply.is_success:
                raise InvalidInput(f"{url} answered with HTTP {reply.status_code}. Save the file, and give its path.")
            if "html" in reply.headers.get("content-type", ""):
                raise InvalidInput(
                    f"{url} is a web page. Give the OpenAPI file itself, which is often at /openapi.json."
                )
            content = bytearray()
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > MAX_FILE_BYTES:
                    raise InvalidInput(f"{url} is larger than {MAX_FILE_BYTES:,} bytes.")
    except RequestError as error:
        raise out_of_reach(url, error) from None
    return content.decode("utf-8-sig", errors="replace")


def _chosen(how: Importing, picking: Picking, offers: list[Offer]) -> list[Offer] | None:
    """None if nothing was picked. The operations are then only listed."""
    reads = sources.picked(offers, picking.reads)
    offers, picks = (
        [replace(each, writes=False) if each in reads else each for each in offers],
        [*picking.picks, *picking.reads],
    )
    if not picks and how.as_json:
        shown = ("name", "summary", "writes", "operation", "refusal")
        say_json({"operations": [{name: getattr(each, name) for name in shown} for each in offers]})
    elif not picks:
        for place, each in enumerate(offers, start=1):
            kind = "refused" if each.refusal else "write" if each.writes else "read"
            say(f"{place:>3}. {kind:<7} {each.name}: {each.refusal or each.summary or each.known_as[0]}")
        if sys.stdin.isatty():
            picks = input("Which ones? Give names or numbers, or * for all: ").split()
        else:
            say("Nothing was written. Choose among these with --pick, or take them all with --pick '*'.")
    return sources.picked(offers, picks) if picks else None


def _add_specialist(
    how: Importing,
    picking: Picking,
    target: EstateText,
    name: str,
    description: str,
    server: JsonObject,
    offers: Sequence[Offer],
    to_check: list[str],
    listed: object = None,
) -> None:
    tools, usable = f"{name}-tools", [each for each in offers if not each.refusal]
    target.require_free(name, tools)
    told = {
        each.name: {"description": each.summary, "writes": each.writes}
        | dict(zip(("required", "optional"), slots_of(each), strict=True))
        for each in usable
    }
    made = drafted(
        name, usable, _examples(how, target, told, to_check), pins=server["kind"] == "mcp" and "url" in server
    )
    to_check += [
        *made.to_check,
        *(f"{each.known_as[0]} is refused, since {each.refusal}." for each in offers if each.refusal),
    ]
    if not made.skills:
        raise InvalidInput(f"Nothing was written, since none of these can be a skill. {' '.join(to_check[-3:])}")
    scopes: JsonObject = {f"{name}:read": f"Read from {name}."} if made.reads else {}
    scopes |= {f"{name}:write": {"description": f"Change things in {name}.", "write": True}} if made.writes else {}
    for scope, entry in scopes.items():
        target.add(("scopes",), {scope: entry})
    target.add(
        ("tool_servers",),
        {tools: server | {key: each for key, each in (("reads", made.reads), ("writes", made.writes)) if each}},
    )
    if made.writes:
        target.add(("rules",), {name: {"tools": [f"{tools}.*"], "approver": picking.approver}})
        who = "The person who asks" if picking.approver == "requester" else f"A holder of {picking.approver}"
        to_check.append(f"{who} approves each write. The rule {name} says so.")
    agent = {"description": f"{description}.", "scopes": list(scopes), "tool_servers": [tools], "skills": made.skills}
    target.add(("agents",), {name: agent})
    roles = target.grant(scopes, how.roles)
    to_check += [] if roles else [f"Nobody can use it until a role has {' or '.join(scopes)}."]
    writes = sum(each.writes for each in usable if each.name in made.skills)
    said = f"{name} has {len(made.skills)} skill{'s' * (len(made.skills) > 1)}, {writes or 'none'} of them for writes."
    written = target.save({tools: listed} if listed else None)
    _report(
        how,
        written,
        said + (_granted(roles) if roles else ""),
        to_check,
        next(iter(made.skills.values()))["examples"][0],
    )


def _examples(
    how: Importing, target: EstateText, told: Mapping[str, JsonObject], to_check: list[str]
) -> dict[str, list[str]]:
    file = with_model(target.file, how.model_url, how.model)
    try:
        found = drafted_examples(told, file, how.home)
    except LocumError as error:
        to_check.append(f"No examples were drafted. {error.message}")
        found = {}
    to_check.append(
        "A chat model drafted the examples. Read them, since requests are routed by them." if found else _BY_RULE
    )
    return found


def _granted(roles: Sequence[str]) -> str:
    return f" The role{'s' * (len(roles) > 1)} {' and '.join(roles)} may use it."


def _report(how: Importing, written: Sequence[Path], said: str, to_check: Sequence[str], example: str) -> None:
    if how.as_json:
        return say_json({"files": list(map(str, written)), "message": said, "to_check": list(to_check)})
    lines = [said, f"Look at these in {written[0]}:", *(f"  - {each}" for each in to_check)]
    return say("\n".join([*lines, f"Then run `locum up`, and ask: {SLOT.sub(lambda slot: slot[1].upper(), example)}"]))
