"""The Python types of a declared skill's arguments and facts, from its tool's JSON Schemas."""

import inspect
import keyword
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, create_model
from pydantic_core import SchemaError

from locum.contract.answer import Answer
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidEstate
from locum.contract.schemas import plain
from locum.contract.text import as_label
from locum.estate.config.declared import Fact
from locum.estate.document import suggestion
from locum.plan.arguments import PICKS
from locum.plan.yields import KIND
from locum.specialist.skill import SkillFunction

_SCALARS: dict[str, type] = {"string": str, "integer": int, "number": float, "boolean": bool}
_LIMITS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}
_LENGTHS = {"minLength": "min_length", "maxLength": "max_length", "minItems": "min_length", "maxItems": "max_length"}
_MOMENTS = {"date": date, "date-time": datetime}
_ANY_SCALAR: Any = Annotated[str | int | float | bool, BeforeValidator(lambda value: _as_a_scalar(value))]
WHOLE = "result"
"""As a fact: the whole reply as one text, unless the reply has a field of that name."""


@dataclass(frozen=True)
class OfferedTool:
    """A tool of one of the agent's servers. Its schemas have no references left."""

    key: str
    """As `server.tool`."""
    scope: str
    writes: bool
    description: str
    arguments: JsonObject
    returns: JsonObject = field(default_factory=dict)
    record: str | None = None
    record_takes: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()
    operation: str = ""


class TooWide(InvalidEstate):
    """A value that no skill can take or give."""


def field_name(name: str) -> str:
    """As a slot and a model's field can spell it."""
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    word = word if word[:1].isalpha() and not word.startswith("model_") else f"the_{word}"
    return f"{word}_" if keyword.iskeyword(word) or hasattr(BaseModel, word) else word


def shape_of(schema: object) -> JsonObject:
    """With the one type that it has beside null."""
    found = plain(schema | {"anyOf": schema["oneOf"]} if isinstance(schema, dict) and "oneOf" in schema else schema)
    kinds = found.get("type", "object" if "properties" in found else None)
    return found | {
        "type": next((each for each in kinds if each != "null"), None) if isinstance(kinds, list) else kinds
    }


def argument_type(
    name: str, schema: object, kind: str | None = None, may_be: Iterable[str] = ("array", "object")
) -> Any:
    found = shape_of(schema)
    options = tuple(
        each for each in found.get("enum", [found["const"]] if "const" in found else ()) if each is not None
    )
    limits = {own: found[key] for key, own in (_LIMITS | _LENGTHS).items() if type(found.get(key)) in (int, float)}
    extra = {key: found[key] for key in (KIND, PICKS) if key in found} | ({KIND: kind} if kind else {})
    base: Any
    if "not" in found or (found["type"] in ("array", "object") and found["type"] not in may_be):
        raise TooWide(f"its argument {name} is nested too deeply")
    if options and all(isinstance(each, str | int) for each in options):
        base, limits = Literal[options], {}
    elif found["type"] == "array":
        base = list[argument_type(name, found.get("items"), may_be=("object",))]  # type: ignore[misc]
    elif found["type"] == "object":
        base = _record_type(name, found)
    elif found["type"] == "string" and found.get("format") in _MOMENTS:
        base, limits = _MOMENTS[found["format"]], {}
    else:
        base = (
            Decimal
            if found.get("format") == "decimal" and found["type"] == "number"
            else _SCALARS.get(found["type"], str)
        )
        limits |= {"pattern": found["pattern"]} if base is str and _is_usable(found.get("pattern")) else {}
    examples = found["examples"] if isinstance(found.get("examples"), list) else None
    return Annotated[
        base, Field(description=found.get("description"), examples=examples, json_schema_extra=extra, **limits)
    ]


def _record_type(name: str, schema: JsonObject) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for key, each in schema.get("properties", {}).items():
        needed = key in schema.get("required", ())
        try:
            kind = argument_type(f"{name}.{key}", each, may_be=())
        except TooWide:
            if needed:
                raise
            continue
        fields[field_name(key)] = (
            kind if needed else kind | None,
            Field(... if needed else None, serialization_alias=key),
        )
    if not fields:
        raise TooWide(f"its argument {name} is a record whose fields are not listed")
    return create_model(field_name(name), __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)


def _is_usable(pattern: object) -> bool:
    try:
        return isinstance(pattern, str) and bool(TypeAdapter(Annotated[str, Field(pattern=pattern)]))
    except SchemaError:
        return False


def facts_type(name: str, facts: Mapping[str, Fact], source: JsonObject, kinds: Mapping[str, str]) -> type[BaseModel]:
    """`source` is the schema of what they are taken from, as far as that is known."""
    fields: dict[str, Any] = {}
    for key, fact in facts.items():
        known, listed = source, source.get("properties", {})
        if listed and not fact.value and key not in (*listed, WHOLE) and not (fact.type or fact.fields):
            raise InvalidEstate(f"the tool's result has no {key}{suggestion(key, listed)}")
        for part in (fact.value or key).split(".") if fact.value else [key]:
            inner = known.get("properties", {})
            if inner and re.fullmatch(r"\w+(\.\w+)+", fact.value or "") and part not in inner:
                raise InvalidEstate(f"the tool's result has no {fact.value}{suggestion(part, inner)}")
            known = shape_of(inner.get(part))
        extra: JsonObject = {KIND: kinds[key]} if key in kinds else {}
        fields[field_name(key)] = (_fact_type(key, fact, known, kinds) | None, Field(json_schema_extra=extra))
    return create_model(field_name(name), __config__=ConfigDict(coerce_numbers_to_str=True), **fields)


def _fact_type(name: str, fact: Fact, known: JsonObject, kinds: Mapping[str, str]) -> Any:
    kind, item = fact.type or known.get("type"), shape_of(known.get("items"))
    if kind == "object" or (item["type"] == "object" and not fact.fields):
        if name == WHOLE:
            return _ANY_SCALAR
        advice = "list its `fields`" if kind != "object" else f"name one of its fields, as in `value: {name}.id`"
        raise InvalidEstate(f"the fact {name} would hold whole records; {advice}")
    if fact.fields:
        return list[facts_type(name, fact.fields, item, kinds)]  # type: ignore[misc]
    if kind in ("list", "array"):
        return list[_fact_type(name, fact.model_copy(update={"type": None}), item, kinds)]  # type: ignore[misc]
    # A text that turns out not to fit these is still shown, and only a planner does not see it.
    said: JsonObject = {key: known[key] for key in ("enum", "pattern", "format") if key in known}
    said |= fact.model_dump(mode="json", include={"enum", "pattern"}, exclude_none=True)
    said |= {"format": "date"} if kind == "date" else {}
    if kind in ("string", "date") or (kind is None and said):
        return Annotated[str, Field(json_schema_extra=said)]
    return Decimal if kind == "number" else _SCALARS.get(kind or "", _ANY_SCALAR)


def signed(
    function: SkillFunction, name: str, description: str, takes: Mapping[str, tuple[Any, bool]], facts: Any
) -> SkillFunction:
    """As if it had been written out. `takes` has each argument's type, and whether it is required."""
    parameters = [inspect.Parameter("_turn", inspect.Parameter.POSITIONAL_ONLY)]
    for key, (_, required) in takes.items():
        default = inspect.Parameter.empty if required else None
        parameters.append(inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default))
    types = {key: kind if required else kind | None for key, (kind, required) in takes.items()}
    function.__name__, function.__doc__ = name, description
    function.__annotations__ = types | {"return": Answer[facts] if facts else Answer}
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return function


def _as_a_scalar(value: object) -> object:
    if isinstance(value, dict):
        return "\n".join(f"{as_label(key)}: {in_words(each)}" for key, each in value.items()) or "nothing"
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return "\n".join(f"- {in_words(each)}" for each in value)
    return in_words(value) if isinstance(value, list) else value


def in_words(value: object) -> str:
    if isinstance(value, list):
        return ("; " if any(isinstance(each, dict) for each in value) else ", ").join(map(in_words, value)) or "none"
    if isinstance(value, dict):
        return ", ".join(
            f"{as_label(key).lower()} {' '.join(in_words(each).split())}"
            for key, each in value.items()
            if each is not None
        )
    return "not given" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)
