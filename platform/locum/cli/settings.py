"""An entry's settings, as they are typed on a command line."""

from collections.abc import Sequence
from pathlib import Path

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput
from locum.estate.document import parse_value, read_document
from locum.estate.hosted import ToolServerEntry
from locum.estate.load import validated
from locum.estate.openapi import with_openapi


def pairs(given: Sequence[str] | None) -> list[tuple[str, str]]:
    split = [each.partition("=") for each in given or ()]
    if not all(key and equals for key, equals, _ in split):
        raise InvalidInput("Write each as KEY=VALUE.")
    return [(key, value) for key, _, value in split]


def grouped(given: Sequence[str] | None) -> dict[str, list[str]]:
    return {key: [value for each, value in pairs(given) if each == key] for key, _ in pairs(given)}


def assignments(given: Sequence[str] | None, unset: Sequence[str] | None = None) -> JsonObject:
    """`a.b=1` as `{"a": {"b": 1}}`."""
    settings: JsonObject = {}
    for key, value in [*((k, parse_value(v)) for k, v in pairs(given)), *((each, None) for each in unset or ())]:
        (*parents, last), inner = key.split("."), settings
        for parent in parents:
            if not isinstance(inner := inner.setdefault(parent, {}), dict):
                raise InvalidInput(f"{parent} is given twice.")
        inner[last] = value
    return settings


def tool_server_settings(url: str, file: Path | None) -> JsonObject:
    """An OpenAPI file is read here, where it lies. Identity is sent what it says."""
    if file is None:
        return {"url": url}
    document = read_document(file)
    if not isinstance(document.content, dict):
        raise document.error((), "it must hold the settings of one tool server, such as `kind:` and `reads:`")
    document.content["url"] = url
    entry = with_openapi(validated(document, ToolServerEntry), document, ())
    return entry.model_dump(mode="json", exclude_defaults=True)
