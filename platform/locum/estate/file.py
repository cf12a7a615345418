"""Read `locum.yaml` and find the code that it names, or say in one sentence what is wrong."""

import os
import re
import sys
import traceback
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from locum.contract.errors import InvalidEstate
from locum.estate.checks.openapi import with_openapi
from locum.estate.checks.rules import faults
from locum.estate.config.model import Estate, EstateFile
from locum.estate.document import Document, Fault, Place, parse_document, read_text, suggestion

_USE = re.compile(r"(?P<escaped>\$\$\{)|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\})?", re.ASCII)
Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "tuple_type": "a list, such as [one, two]",
    "dict_type": "a mapping of names to settings",
    "model_type": "a mapping of settings",
    "string_type": "text",
}


def substituted(document: Document, environment: Mapping[str, str]) -> Document:
    def value_of(use: re.Match[str], place: Place) -> str:
        if use["escaped"]:
            return "${"
        if (name := use["name"]) is None:
            raise document.error(place, "write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${")
        if use["default"] is not None:
            return environment.get(name) or use["default"]
        if name not in environment:
            raise document.error(place, f"the variable {name} is not set{suggestion(name, environment)}")
        return environment[name]

    def visit(value: object, place: Place) -> object:
        if isinstance(value, dict):
            return {key: visit(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*place, index)) for index, item in enumerate(value)]
        return _USE.sub(lambda use: value_of(use, place), value) if isinstance(value, str) else value

    return replace(document, content=visit(document.content, ()))


def load_estate(path: Path) -> EstateFile:
    if path.is_dir():
        path = path / "locum.yaml"
    if not path.exists():
        raise InvalidEstate(f"There is no file {path}; name an estate's file, or try `locum demo`.")
    return estate_in(read_text(path), path)


def estate_in(text: str, path: Path) -> EstateFile:
    document = parse_document(text, path)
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


def import_named(file: EstateFile, import_path: str) -> object:
    try:
        return import_from(file.path.parent, import_path)
    except InvalidEstate as error:
        raise InvalidEstate(f"{file.path}: {error.message}") from error.__cause__


def import_from(folder: Path, import_path: str) -> object:
    """The object at `package.module:name`, from the environment or from the folder."""
    module_name, _, name = import_path.partition(":")
    beside = folder / module_name.partition(".")[0]
    if (beside.is_dir() or beside.with_suffix(".py").is_file()) and str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InvalidEstate(f"{import_path} cannot be imported: {_cause(error, folder)}") from error
    if not hasattr(module, name):
        raise InvalidEstate(f"the module {module_name} has nothing named {name}{suggestion(name, vars(module)) or '.'}")
    return getattr(module, name)


def _cause(error: Exception, folder: Path) -> str:
    own = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_relative_to(folder)]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    what = error.message if isinstance(error, InvalidEstate) else f"{type(error).__name__}: {error}"
    return f"{what.rstrip('.')}{where}."
