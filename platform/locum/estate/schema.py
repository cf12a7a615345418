"""The JSON Schema of `locum.yaml`, for editors."""

from typing import Any

from locum.contract.base import JsonObject
from locum.estate.model import Estate

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_NOTES = ("title", "description", "default")


def estate_schema() -> JsonObject:
    schema = Estate.model_json_schema()
    schema["$defs"]["Scope"] = {"anyOf": [{"type": "string"}, schema["$defs"]["Scope"]]}
    sections = {name: {"anyOf": [each, {"type": "null"}]} for name, each in schema["properties"].items()}
    schema["properties"] = sections | {"name": schema["properties"]["name"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_as_written(schema), "title": "locum.yaml"}


def _as_written(value: Any) -> Any:
    """In the file, a number may stand for text, and a variable for any scalar."""
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if kind in ("integer", "number", "boolean") or (kind == "string" and ("enum" in value or "pattern" in value)):
        notes = {key: value[key] for key in _NOTES if key in value}
        return notes | {"anyOf": [{key: item for key, item in value.items() if key not in notes}, _VARIABLE]}
    if kind == "string":
        return value | {"type": ["string", "number"]}
    return {key: item if key == "default" else _as_written(item) for key, item in value.items()}
