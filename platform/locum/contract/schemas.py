"""JSON Schemas: made from a function, made to stand alone, and held against a peer's facts."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from locum.contract.answer import MAX_LIST_ITEMS
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, InvalidEstate
from locum.contract.skill import SkillSchema

MAX_REFERENCES = 4


def inlined(schema: JsonObject) -> JsonObject:
    """With each reference replaced by what it refers to, as deep as is useful."""

    def inline(value: Any, depth: int) -> Any:
        if isinstance(value, list):
            return [inline(item, depth) for item in value]
        if not isinstance(value, dict):
            return value
        if isinstance(reference := value.get("$ref"), str):
            found = schema.get("$defs", {}).get(reference.rpartition("/")[2], {}) if depth < MAX_REFERENCES else {}
            return inline(found | {key: item for key, item in value.items() if key != "$ref"}, depth + 1)
        return {key: inline(item, depth) for key, item in value.items() if key != "$defs"}

    result: JsonObject = inline(schema, 0)
    return result


def plain(schema: object) -> JsonObject:
    """The one schema behind an optional value. A decimal, which is a number or its digits, gets that format."""
    if not isinstance(schema, dict):
        return {}
    variants = [each for each in schema.get("anyOf", ()) if isinstance(each, dict) and each.get("type") != "null"]
    if not variants:
        return schema
    exact = {"format": "decimal"} if [each.get("type") for each in variants] == ["number", "string"] else {}
    return plain(variants[0]) | {key: item for key, item in schema.items() if key != "anyOf"} | exact


def arguments_model(function: Callable[..., Any]) -> type[BaseModel]:
    """Every parameter but the first, which is the turn or the call."""
    name, hints = function.__name__, get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise InvalidEstate(f"{name} needs a first parameter, for the turn or the call.")
    fields: dict[str, Any] = {}
    for parameter in parameters[1:]:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidEstate(f"{name} must name each of its arguments, and cannot take {parameter}.")
        if parameter.name not in hints:
            raise InvalidEstate(f"The argument {parameter.name} of {name} needs a type annotation.")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = (hints[parameter.name], default)
    return create_model(name, __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)


def summary(function: Callable[..., Any]) -> str:
    """The first paragraph of the docstring, on one line."""
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())


def check_facts(agent: str, skill: SkillSchema, facts: JsonObject) -> None:
    if not set(facts) <= set(skill.facts.get("properties", ())):
        raise InvalidAnswer(f"{agent} answered with facts that {skill.name} does not declare.")
    if not all(_is_bounded(value) for value in facts.values()):
        raise InvalidAnswer(f"{agent} answered with facts that are not scalars or short lists.")


def _is_bounded(value: object) -> bool:
    if not isinstance(value, list):
        return not isinstance(value, dict)
    scalars = [field for item in value for field in (item.values() if isinstance(item, dict) else [item])]
    return len(value) <= MAX_LIST_ITEMS and not any(isinstance(each, dict | list) for each in scalars)
