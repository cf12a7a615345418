"""The entries for the operations that were picked, and what a person should look at in them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from locum.cli.importing.sources import Offer
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidEstate
from locum.contract.skill import SLOT
from locum.contract.text import as_label, words_of
from locum.estate.checks.skills import MIN_EXAMPLES, why_generic
from locum.estate.config.declared import DeclaredSkill
from locum.estate.config.hosted import PATH_PARAMETER
from locum.specialist.declared.calls import ToolSkill
from locum.specialist.declared.shapes import WHOLE, OfferedTool, field_name, shape_of
from locum.specialist.specialist import Specialist

MAX_FACTS, MAX_COLUMNS, MAX_OPTIONAL = 10, 5, 4
_SECRET = re.compile(r"\b(?:password|passphrase|secret|token|api key|private key|pin|cvv|cvc|credential)s?$")
_TELLING = re.compile(r"^(?:id|number|key|name|title|subject|summary|status|state)$")
_PAGING = re.compile(r"^(?:page|per page|page size|limit|offset|cursor|after|before|skip|(?:page|next) token)$")
_READING = ("get", "list", "read", "show", "find", "search", "fetch", "retrieve", "view", "lookup")


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(" ".join(words_of(name)))) and not _PAGING.match(" ".join(words_of(name)))


@dataclass
class Drafted:
    reads: JsonObject = field(default_factory=dict)
    writes: JsonObject = field(default_factory=dict)
    skills: JsonObject = field(default_factory=dict)
    to_check: list[str] = field(default_factory=list)


def drafted(agent: str, offers: Sequence[Offer], examples: Mapping[str, Sequence[str]], *, pins: bool) -> Drafted:
    """`examples` are a model's. With `pins`, arguments are written out, so that the server need not be asked."""
    made, doubts = Drafted(), dict[str, list[str]]()
    for offer in offers:
        tool: JsonObject = {"scope": f"{agent}:{'write' if offer.writes else 'read'}"}
        tool |= {"operation": offer.operation} if offer.operation else {"arguments": offer.arguments} if pins else {}
        record = _record_of(offer, offers) if offer.writes else None
        if offer.writes:
            secrets = [name for name in offer.arguments.get("properties", ()) if is_secret(name)]
            tool |= (
                {"title": _title(offer)}
                | ({"record": record.tool} if record else {})
                | ({"masked": secrets} if secrets else {})
            )
        (made.writes if offer.writes else made.reads)[offer.tool] = tool
        skill = _skill(offer, examples.get(offer.name, ()))
        if why := _unusable(offer, skill):
            made.to_check.append(f"{offer.name} has no skill, since {why}. A skill with instructions can use the tool.")
            continue
        made.skills[offer.name] = skill
        for doubt in _doubts(offer, skill, record):
            doubts.setdefault(doubt, []).append(offer.name)
    made.to_check += [f"{doubt}: {', '.join(names)}." for doubt, names in doubts.items()]
    return made


def slots_of(offer: Offer) -> tuple[list[str], list[str]]:
    """The arguments of its skill: those that are required, and a few of the others."""
    fields, required = offer.arguments.get("properties", {}), offer.arguments.get("required", ())
    optional = [
        name
        for name, each in fields.items()
        if name not in required
        and shape_of(each)["type"] not in ("array", "object")
        and "not" not in each
        and not _PAGING.match(" ".join(words_of(name)))
        and not is_secret(name)
    ]
    needed = [name for name in required if name in fields and name not in _given(offer)]
    return list(map(field_name, needed)), list(map(field_name, optional[:MAX_OPTIONAL]))


def _given(offer: Offer) -> JsonObject:
    """What is required and can have only one value."""
    fields = {
        name: shape_of(offer.arguments.get("properties", {}).get(name)) for name in offer.arguments.get("required", ())
    }
    options = {name: each.get("enum", [each["const"]] if "const" in each else []) for name, each in fields.items()}
    return {name: each[0] for name, each in options.items() if len(each) == 1}


def _title(offer: Offer) -> str:
    """A summary, unless that is a description."""
    summary = re.sub(r"[{}]", "", offer.summary)
    return (
        summary if 0 < len(summary.split()) <= 8 and words_of(summary) != words_of(offer.name) else as_label(offer.name)
    )[:100]


def _skill(offer: Offer, examples: Sequence[str]) -> JsonObject:
    required, optional = slots_of(offer)
    usable = [each for each in examples if set(SLOT.findall(each)) <= {*required, *optional}]
    own = _examples(offer, required, optional)
    skill: JsonObject = {
        "tool": offer.tool,
        "description": f"{_title(offer) if words_of(offer.summary) in ([], words_of(offer.name)) else offer.summary}.",
        "examples": list(dict.fromkeys([*usable, *own[: 1 if len(set(usable)) >= MIN_EXAMPLES else None]])),
    }
    skill |= {"given": given} if (given := _given(offer)) else {}
    if len(required) + len(optional) + len(given) < len(offer.arguments.get("properties", ())):
        skill["takes"] = optional
    return skill if offer.writes else skill | {"facts": _facts(offer.returns, MAX_FACTS) or [WHOLE]}


def _examples(offer: Offer, required: Sequence[str], optional: Sequence[str]) -> list[str]:
    """From its name and its summary."""
    words, title = words_of(offer.name), _title(offer).lower()
    thing = " ".join(words[1:] if words[0] in _READING and words[1:] else words)

    def put(opening: str, slots: Sequence[str], *, labelled: bool = False) -> str:
        named = [f"{as_label(each).lower()} {{{each}}}" for each in slots]
        if slots and not labelled:
            return f"{opening} {{{slots[0]}}}{' with ' * bool(slots[1:])}{' and '.join(named[1:])}"
        return f"{opening}{' with ' * bool(slots)}{' and '.join(named)}"

    plain = " ".join(words)
    openings = (
        [f"please {plain}", f"can you {plain}"]
        if offer.writes
        else [f"show {thing}", f"look up the {thing}", f"tell me about {thing}"]
    )
    found = [put(plain, required), put(title, required, labelled=True), *(put(each, required) for each in openings)]
    return list(dict.fromkeys([*found, *(put(plain, [*required, each], labelled=not required) for each in optional)]))


def _facts(schema: JsonObject, most: int) -> list[object]:
    """The fields that say what a record is come first."""
    found: list[tuple[bool, object]] = []
    for name, each in schema.get("properties", {}).items():
        shape, telling = shape_of(each), bool(_TELLING.match(name.lower()))
        item = shape_of(shape.get("items"))
        if is_secret(name) or name.lower().endswith("url") or shape["type"] == "object":
            continue
        if shape["type"] != "array" or (most == MAX_FACTS and item["type"] not in ("object", "array")):
            found.append((not telling, name))
        elif most == MAX_FACTS and (columns := _facts(item, MAX_COLUMNS)):
            found.append((False, {name: {"fields": columns}}))
    return [each for _, each in sorted(found, key=lambda pair: pair[0])[:most]]


def _record_of(write: Offer, offers: Sequence[Offer]) -> Offer | None:
    """The read of the one thing whose path the write's begins with."""
    path = (write.operation or "").partition(" ")[2]
    reads = [
        each
        for each in offers
        if (own := (each.operation or "").removeprefix("GET ")).endswith("}")
        and f"{path}/".startswith(f"{own}/")
        and set(each.arguments["required"]) == set(PATH_PARAMETER.findall(own))
    ]
    return max(reads, key=lambda each: len(each.operation or ""), default=None)


def _unusable(offer: Offer, skill: JsonObject) -> str | None:
    tool, trial = (
        OfferedTool(offer.tool, "any", offer.writes, "", offer.arguments, offer.returns),
        Specialist("trial", ""),
    )
    try:
        declared = DeclaredSkill.model_validate(skill)
        trial.skill(scope="any", examples=declared.examples)(ToolSkill(offer.name, declared, tool, None).function)
    except InvalidEstate as error:
        return error.message.partition(";")[0].rstrip(".")
    return why_generic(trial.skills[offer.name].schema)


def _doubts(offer: Offer, skill: JsonObject, record: Offer | None) -> Iterator[str]:
    if offer.writes and not record:
        yield "These writes have no `record`, so nothing checks that what they change is still as it was"
    if offer.writes and words_of(offer.name)[0] in _READING:
        yield "These are not known to be reads, so they need an approval. Take one that changes nothing with --read"
    if not offer.writes and skill["facts"] == [WHOLE] and WHOLE not in offer.returns.get("properties", ()):
        yield "These do not say what they return, so their whole reply is shown. List the fields to show as facts"
    if not offer.writes and len(skill["facts"]) < len(offer.returns.get("properties", ())):
        yield "These leave some fields out of their facts, such as nested ones. Add any that people need"
    if "takes" in skill:
        yield "These have only the optional arguments that their `takes` lists"
