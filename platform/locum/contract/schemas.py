"""A JSON Schema that stands by itself."""

from typing import Any

from locum.contract.base import JsonObject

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
