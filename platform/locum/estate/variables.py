"""`${NAME}` in `locum.yaml`. Values are replaced after parsing, so a variable can never add a setting."""

import re
from collections.abc import Mapping
from dataclasses import replace

from locum.estate.document import Document
from locum.estate.faults import Place, suggestion

_USE = re.compile(r"(?P<escaped>\$\$\{)|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\})?", re.ASCII)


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
