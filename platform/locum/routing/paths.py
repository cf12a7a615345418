"""A place among a call's arguments: `name`, or `name.0.field` inside a list."""

import copy
from collections.abc import Sequence
from typing import Any

from locum.contract.base import JsonObject
from locum.routing.parameters import Parameter, Shape


def parameter_at(parameters: Sequence[Parameter], path: str) -> Parameter | None:
    name, *rest = path.split(".")
    found = next((each for each in parameters if each.name == name), None)
    return parameter_at(found.fields, rest[-1]) if found and rest else found


def with_value(arguments: JsonObject, path: str, value: object) -> JsonObject:
    changed = copy.deepcopy(arguments)
    _holder(changed, path)[path.rpartition(".")[2]] = value
    return changed


def subject_of(path: str, arguments: JsonObject) -> str:
    """For a field of an item, the item's name."""
    if "." not in path:
        return ""
    field = path.rpartition(".")[2]
    return next(
        (value for name, value in _holder(arguments, path).items() if name != field and isinstance(value, str)), ""
    )


def question_for(path: str, parameters: Sequence[Parameter], arguments: JsonObject) -> str:
    """How to ask a person for an argument."""
    name, found = path.rpartition(".")[2].replace("_", " "), parameter_at(parameters, path)
    schema = found.schema if found else {}
    options = ", ".join(map(str, schema.get("enum", ())))
    hint = schema.get("description") or (options and f"One of: {options}.")
    which = "What" if found and found.shape in (Shape.NUMBER, Shape.PROSE) else "Which"
    subject = subject_of(path, arguments)
    return f"{which} {name}{subject and f' for {subject}'}? {hint}".strip()


def _holder(arguments: JsonObject, path: str) -> JsonObject:
    holder: Any = arguments
    for part in path.split(".")[:-1]:
        holder = holder[int(part) if isinstance(holder, list) else part]
    return holder  # type: ignore[no-any-return]
