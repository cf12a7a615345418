"""A function's parameters as a model, for a skill or a tool."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from locum.contract.errors import InvalidEstate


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
