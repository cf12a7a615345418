"""Read `locum.yaml`, or say in one sentence what is wrong with it."""

import os
import re
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from locum.contract.errors import InvalidEstate
from locum.estate.document import Document, read_document
from locum.estate.faults import Fault, Place, suggestion
from locum.estate.model import Estate, EstateFile
from locum.estate.openapi import with_openapi
from locum.estate.rules import faults
from locum.estate.variables import substituted

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "tuple_type": "a list, such as [one, two]",
    "dict_type": "a mapping of names to settings",
    "model_type": "a mapping of settings",
    "string_type": "text",
}


def load_estate(path: Path) -> EstateFile:
    if path.is_dir():
        path = path / "locum.yaml"
    if not path.exists():
        raise InvalidEstate(f"There is no file {path}; name an estate's file, or try `locum demo`.")
    document = read_document(path)
    if not isinstance(document.content, dict):
        raise document.error((), "an estate is a mapping of settings, starting with `name:`")
    sections = {key: value for key, value in document.content.items() if value is not None}
    estate = validated(substituted(replace(document, content=sections), os.environ), Estate)
    servers = {
        name: with_openapi(entry, document, ("tool_servers", name)) for name, entry in estate.tool_servers.items()
    }
    estate = estate.model_copy(update={"tool_servers": servers})
    for fault in faults(estate):
        raise document.error(*fault)
    return EstateFile(path=path.resolve(), estate=estate)


def validated(document: Document, model: type[Model]) -> Model:
    try:
        return model.model_validate(document.content, context={"folder": document.path.resolve().parent})
    except ValidationError as error:
        raise document.error(*fault_of(error, model)) from None


def fault_of(error: ValidationError, model: type[BaseModel]) -> Fault:
    # A misspelt key also shows as a missing one, and the misspelling is the cause.
    found = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = found["loc"]
    if found["type"] == "extra_forbidden":
        return Fault(place, f"there is no such setting{suggestion(str(place[-1]), _settings(model, place[:-1]))}")
    if found["type"] == "missing":
        return Fault(place, f"{place[-1]} is missing")
    if place == ("version",):
        return Fault(place, "this release of Locum reads version 1")
    if found["type"] in _EXPECTED:
        return Fault(place, f"it must be {_EXPECTED[found['type']]}")
    if found["type"] == "literal_error":
        known = re.findall(r"'([^']*)'", expected := found["ctx"]["expected"])
        return Fault(place, f"it must be {expected}{suggestion(str(found['input']), known)}")
    what = found["msg"].removeprefix("Value error, ")
    return Fault(place, what[0].lower() + what[1:])


def _settings(model: type[BaseModel], place: Place) -> list[str]:
    """The keys that the section at `place` takes."""
    kind: object = model
    for part in place:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            # A union's errors name its member too.
            kind = kind.model_fields[str(part)].annotation if part in kind.model_fields else kind
            kind = get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind
        else:
            kind = get_args(kind)[0 if isinstance(part, int) else -1]
    return list(kind.model_fields) if isinstance(kind, type) and issubclass(kind, BaseModel) else []
