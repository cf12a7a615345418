"""Read `locum.yaml`, or say in one sentence what is wrong with it."""

from pathlib import Path
from types import UnionType
from typing import get_args

from pydantic import BaseModel, ValidationError

from locum.estate.document import read_document
from locum.estate.model import Estate, EstateFile
from locum.estate.rules import Fault, Place, faults, suggestion

_EXPECTED = {
    "tuple_type": "a list, such as [one, two]",
    "dict_type": "a mapping of names to settings",
    "model_type": "a mapping of settings",
    "string_type": "text",
}


def load_estate(path: Path) -> EstateFile:
    if path.is_dir():
        path = path / "locum.yaml"
    document = read_document(path)
    if not isinstance(document.content, dict):
        raise document.error((), "an estate is a mapping of settings, starting with `name:`")
    sections = {key: value for key, value in document.content.items() if value is not None}
    try:
        estate = Estate.model_validate(sections, context={"folder": path.resolve().parent})
    except ValidationError as error:
        raise document.error(*_fault(error)) from None
    for fault in faults(estate):
        raise document.error(*fault)
    return EstateFile(path=path.resolve(), estate=estate)


def _fault(error: ValidationError) -> Fault:
    # A misspelt key also shows as a missing one, and the misspelling is the cause.
    found = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = found["loc"]
    if found["type"] == "extra_forbidden":
        return Fault(place, f"there is no such setting{suggestion(str(place[-1]), _settings(place[:-1]))}")
    if found["type"] == "missing":
        return Fault(place, f"{place[-1]} is missing")
    if place == ("version",):
        return Fault(place, "this release of Locum reads version 1")
    if found["type"] in _EXPECTED:
        return Fault(place, f"it must be {_EXPECTED[found['type']]}")
    what = found["msg"].removeprefix("Value error, ")
    return Fault(place, what[0].lower() + what[1:])


def _settings(place: Place) -> list[str]:
    """The keys that the section at `place` takes."""
    kind: object = Estate
    for part in place:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[str(part)].annotation
            kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        else:
            kind = get_args(kind)[0 if isinstance(part, int) else -1]
    return list(kind.model_fields) if isinstance(kind, type) and issubclass(kind, BaseModel) else []
