"""Check an API's policy against its OpenAPI file, and fill in what the file knows."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidEstate
from locum.estate.config.hosted import PATH_PARAMETER, Declared, ToolServerEntry
from locum.estate.document import Document, Place, read_document, read_text, suggestion

Tool = TypeVar("Tool", bound=Declared)

MAX_REFERENCES = 6
_METHODS = ("get", "head", "post", "put", "patch", "delete")
_KEYWORDS = ("type", "enum", "pattern", "required", "description", "maxLength", "minLength", "maxItems", "minItems")


def with_openapi(entry: ToolServerEntry, document: Document, place: Place) -> ToolServerEntry:
    if (path := entry.openapi) is None:
        return entry
    try:
        spec = _read(path)
        operations = dict(_operations(spec))
    except InvalidEstate as error:
        raise document.error((*place, "openapi"), error.message.rstrip(".")) from None
    except (KeyError, TypeError, AttributeError, ValueError):
        raise document.error((*place, "openapi"), f"{path.name} is not an OpenAPI 3 document") from None
    ids = {each["operationId"]: name for name, each in operations.items() if "operationId" in each}

    def described(section: str, name: str, tool: Tool) -> Tool:
        here, wanted = (*place, section, name), tool.operation or ids.get(name)
        if wanted is None:
            raise document.error(here, f"{path.name} has no operation with the id {name}{suggestion(name, ids)}")
        if wanted not in operations:
            raise document.error(here, f"{path.name} has no {wanted}{suggestion(wanted, operations)}")
        try:
            known = _described(spec, operations[wanted], wanted)
        except (KeyError, TypeError, AttributeError, ValueError):
            raise document.error(here, f"the parameters of {wanted} in {path.name} cannot be read") from None
        return tool.model_copy(update=known | tool.model_dump(exclude_defaults=True))

    reads = {name: described("reads", name, tool) for name, tool in entry.reads.items()}
    writes = {name: described("writes", name, tool) for name, tool in entry.writes.items()}
    return entry.model_copy(update={"reads": reads, "writes": writes, "openapi": None})


def _read(path: Path) -> Any:
    return json.loads(read_text(path)) if path.suffix == ".json" else read_document(path).content


def _operations(spec: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    if not str(spec["openapi"]).startswith("3"):
        raise ValueError
    for path, listed in spec["paths"].items():
        item = _followed(spec, listed) if path.startswith("/") else {}
        for method in (each for each in _METHODS if each in item):
            parameters = [*item.get("parameters", ()), *item[method].get("parameters", ())]
            yield f"{method.upper()} {path}", item[method] | {"parameters": parameters}


def _described(spec: JsonObject, operation: JsonObject, name: str) -> JsonObject:
    parameters = [
        each for each in (_followed(spec, p) for p in operation["parameters"]) if each["in"] in ("path", "query")
    ]
    content = _followed(spec, operation.get("requestBody", {})).get("content", {})
    body = next((_schema(spec, each.get("schema", {})) for kind, each in content.items() if "json" in kind), None)
    in_path = PATH_PARAMETER.findall(name)
    properties = {key: JsonObject() for key in in_path} | {
        p["name"]: _schema(spec, p.get("schema", {})) for p in parameters
    }
    required = [*in_path, *(p["name"] for p in parameters if p.get("required")), *(body or {}).get("required", ())]
    schema = {
        "type": "object",
        "properties": (body or {}).get("properties", {}) | properties,
        "required": list(dict.fromkeys(required)),
        # A body whose fields the file does not list may hold any.
        "additionalProperties": body is not None and "properties" not in body,
    }
    return {
        "operation": name,
        "query": tuple(each["name"] for each in parameters if each["in"] == "query"),
        "arguments": schema,
        "description": str(operation.get("summary") or operation.get("description") or "")[:500],
    }


def _schema(spec: JsonObject, given: JsonObject, depth: int = 0) -> JsonObject:
    """The part that means the same in every version of OpenAPI and of JSON Schema."""
    found = _followed(spec, given) if depth < MAX_REFERENCES and isinstance(given, dict) else {}
    schema = {key: found[key] for key in _KEYWORDS if key in found}
    schema |= {key: found[key] for key in ("minimum", "maximum") if isinstance(found.get(key), int | float)}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    if found.get("nullable") and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    if "properties" in found:
        schema["properties"] = {name: _schema(spec, each, depth + 1) for name, each in found["properties"].items()}
    if "items" in found:
        schema["items"] = _schema(spec, found["items"], depth + 1)
    if choices := found.get("anyOf") or found.get("oneOf"):
        schema["anyOf"] = [_schema(spec, each, depth + 1) for each in choices]
    for part in (_schema(spec, each, depth + 1) for each in found.get("allOf", ())):
        joined = {
            "properties": part.get("properties", {}) | schema.get("properties", {}),
            "required": [*part.get("required", ()), *schema.get("required", ())],
        }
        schema = part | schema | {key: value for key, value in joined.items() if value}
    return schema


def _followed(spec: JsonObject, value: JsonObject) -> JsonObject:
    """What a reference within the file stands for. No other document is ever fetched."""
    for _ in range(MAX_REFERENCES):
        if "$ref" not in value:
            return value
        if not (pointer := value["$ref"]).startswith("#/"):
            return {}
        value = spec
        for part in pointer[2:].split("/"):
            value = value[part.replace("~1", "/").replace("~0", "~")]
    return {}
