"""Check an API's policy against its OpenAPI file, and fill in what the file knows.

An operation is either described so that it is sent as declared, or refused by name.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import unquote

from pydantic import ValidationError

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidEstate
from locum.estate.config.hosted import FORM, JSON, MULTIPART, PATH_PARAMETER, Declared, ToolServerEntry
from locum.estate.config.outside import Sent
from locum.estate.document import Document, Place, parse_document, read_text, suggestion

Tool = TypeVar("Tool", bound=Declared)

MAX_REFERENCES = 6
MAX_VALUES = 2_000_000
MAX_SCHEMAS = 2000
"""In one request or reply. Beyond them, any value is taken."""
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
_KEYWORDS = ("type", "enum", "const", "pattern", "format", "maxLength", "minLength", "maxItems", "minItems", "default")
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_SET_BY_LOCUM = ("accept", "content-type", "content-length", "authorization", "idempotency-key")
_NEVER_SET = ("host", "cookie", "connection", "transfer-encoding", "x-http-method-override", "x-method-override")
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class Unsendable(Exception):
    """Says why an operation cannot be sent as it is declared."""


class Api:
    def __init__(self, text: str, path: Path) -> None:
        try:
            is_json = text.lstrip().startswith("{") and path.suffix not in (".yaml", ".yml")
            self.spec = cast(Any, json.loads(text) if is_json else parse_document(text, path, MAX_VALUES).content)
            if "swagger" in self.spec:
                raise InvalidEstate(f"{path.name} is not an OpenAPI 3 document; convert it from Swagger 2 first.")
            if not str(self.spec["openapi"]).startswith("3"):
                raise ValueError
            self.operations = dict(self._operations())
        except json.JSONDecodeError as error:
            raise InvalidEstate(f"{path.name} is not valid JSON: line {error.lineno}, {error.msg}.") from None
        except _MALFORMED:
            raise InvalidEstate(f"{path.name} is not an OpenAPI 3 document.") from None
        self._room = MAX_SCHEMAS

    def _operations(self) -> Iterator[tuple[str, JsonObject]]:
        for path, listed in self.spec["paths"].items():
            item = self.followed(listed) if path.startswith("/") else {}
            for method in (each for each in _METHODS if each in item):
                parameters = [*(item.get("parameters") or ()), *(item[method].get("parameters") or ())]
                inherited = {"servers": item.get("servers"), "security": self.spec.get("security")}
                yield f"{method.upper()} {path}", inherited | item[method] | {"parameters": parameters}

    def described(self, name: str, token_header: str | None = None) -> JsonObject:
        """The settings of the tool that sends this operation. Raises `Unsendable`."""
        try:
            settings = self._described(name, (token_header or "").lower())
            return dict(Declared.model_validate(settings | {"scope": "any"})) | {"scope": None}
        except ValidationError:
            raise Unsendable("its method or its path is of a kind that Locum does not send") from None
        except _MALFORMED:
            raise Unsendable("its parameters cannot be read") from None

    def _described(self, name: str, token_header: str) -> JsonObject:
        operation, self._room = self.operations[name], MAX_SCHEMAS
        self._require_reachable(operation)
        properties = {key: JsonObject() for key in PATH_PARAMETER.findall(name)}
        required, sent, query = list(properties), dict[str, Sent](), []
        given = [self._inside(each, "a parameter") for each in operation["parameters"]]
        by_place = {(each["in"] != "path", each["in"] != "query", each["in"], each["name"]): each for each in given}
        for parameter in (by_place[key] for key in sorted(by_place, key=lambda key: key[:2])):
            at, key = parameter["in"], parameter["name"]
            if (at == "header" and key.lower() in (*_SET_BY_LOCUM, token_header)) or (
                at == "path" and key not in properties
            ):
                continue
            argument = f"{at}_{key}" if key in properties and at != "path" else key
            properties[argument], how = self._parameter(parameter)
            required += [argument] if parameter.get("required") else []
            query += [argument] if at == "query" else []
            sent |= {argument: how.model_copy(update={"name": key})} if argument != key else {}
            sent |= {argument: how} if argument == key and how not in (Sent(at="path"), Sent(at="query")) else {}
        body = self._inside(operation["requestBody"], "its body") if operation.get("requestBody") else {}
        media_type, schema, encoding = self._body(body)
        if media_type and (
            schema.get("type", "object") not in ("object", ["object", "null"]) or media_type.startswith("text/")
        ):
            argument = "whole_body" if "body" in properties else "body"
            properties[argument], sent[argument], schema = schema, Sent(at="whole_body"), {"properties": {}}
            required += [argument] if body.get("required") else []
        for key, field in schema.get("properties", {}).items():
            needed, styled = key in schema.get("required", ()), encoding.get(key, {})
            style = {each: styled[each] for each in ("style", "explode") if each in styled}
            if key in properties:
                properties[f"body_{key}"], sent[f"body_{key}"] = (
                    field,
                    Sent(at="body", name=key, required=needed, **style),
                )
            else:
                properties[key] = field
                required += [key] if needed else []
                sent |= {key: Sent(at="body", **style)} if style else {}
        # A body whose fields the file does not list may hold any.
        is_open = bool(media_type) and ("properties" not in schema or bool(schema.get("additionalProperties")))
        accepted, returns = self._reply(operation)
        return {
            "operation": name,
            "query": query,
            "sent": sent,
            "body": media_type,
            "body_required": bool(media_type and body.get("required")),
            "accept": accepted,
            "returns": returns,
            "description": str(operation.get("summary") or operation.get("description") or "")[:500],
            "arguments": {
                "type": "object",
                "properties": properties,
                "required": list(dict.fromkeys(required)),
                "additionalProperties": is_open,
            },
        }

    @property
    def key_header(self) -> str | None:
        """The header that takes its key, if it takes no bearer token."""
        with suppress(*_MALFORMED):
            schemes = [way[0] for each in self.operations.values() for way in self._ways_in(each) if len(way) == 1]
            if not any(each.get("type") != "apiKey" and str(each.get("scheme")).lower() != "basic" for each in schemes):
                names = (
                    str(each.get("name", "Authorization")) for each in schemes if each.get("in", "header") == "header"
                )
                return next(names, None)
        return None

    def _ways_in(self, operation: JsonObject) -> list[list[JsonObject]]:
        known = (self.spec.get("components") or {}).get("securitySchemes") or {}
        return [[self.followed(known.get(each, {})) for each in way] for way in operation["security"] or ()]

    def _require_reachable(self, operation: JsonObject) -> None:
        urls = [{each["url"] for each in servers or ()} for servers in (operation["servers"], self.spec.get("servers"))]
        if urls[0] and urls[0].isdisjoint(urls[1]):
            raise Unsendable("it goes to a server of its own")
        ways = self._ways_in(operation)
        if ways and all(any(each.get("in") in ("query", "cookie") for each in way) for way in ways):
            raise Unsendable("it takes its key in the query or in a cookie, and a token is sent only in a header")

    def _parameter(self, parameter: JsonObject) -> tuple[JsonObject, Sent]:
        at, name, content = parameter["in"], parameter["name"], parameter.get("content")
        if at == "header" and (name.lower() in _NEVER_SET or not re.fullmatch(r"[\w-]+", name, re.ASCII)):
            raise Unsendable(f"an argument may not set the header {name}")
        described = {"description": str(parameter["description"])[:200]} if parameter.get("description") else {}
        if content:
            if not _is_json(kind := next(iter(content))):
                raise Unsendable(f"its parameter {name} is written as {kind}")
            return self.schema(content[kind].get("schema", {})) | described, Sent(at=at, style="json")
        schema, style = self.schema(parameter.get("schema", {})), parameter.get("style", _STYLES[at][0])
        if style not in _STYLES[at]:
            raise Unsendable(f"its parameter {name} has the style {style}, which is not one for the {at}")
        inner = [schema.get("items", {}), *schema.get("properties", {}).values()]
        if any(_is_nested(each) for each in inner) and style != "deepObject":
            if parameter.get("required"):
                raise Unsendable(f"its parameter {name} is nested, and the style {style} does not say how to send that")
            schema = {"not": {}}
        explode, plain = parameter.get("explode", style == "form"), style == _STYLES[at][0]
        takes_more = _is_nested(schema) if at == "path" else _is_nested(schema, ("object",))
        if plain and explode == (style == "form") and not takes_more:
            return schema | described, Sent(at=at, reserved=bool(parameter.get("allowReserved")))
        how = Sent(at=at, style=style, explode=explode, reserved=bool(parameter.get("allowReserved")))
        return schema | described, how

    def _body(self, body: JsonObject) -> tuple[str | None, JsonObject, JsonObject]:
        """Its media type, its schema, and how the fields of a form are encoded."""
        content = body.get("content") or {}
        if not content:
            return None, {"properties": {}}, {}
        for fits in (_is_json, *(lambda kind, each=each: kind.startswith(each) for each in (FORM, MULTIPART, "text/"))):
            for kind, entry in ((kind, entry or {}) for kind, entry in content.items() if fits(kind)):
                schema, encoding = self.schema(entry.get("schema", {})), entry.get("encoding") or {}
                fields = schema.get("properties", {})
                files = [] if _is_json(kind) else [name for name, each in fields.items() if _is_file(each)]
                # Without its file, a form must still be of some use.
                if files and (set(files) & set(needed := schema.get("required", ())) or not needed):
                    raise Unsendable(f"its body holds a file, {files[0]}")
                if kind.startswith("text/"):
                    return kind.replace("*", "plain"), {"type": "string"}, {}
                if not _is_json(kind) and schema.get("type", "object") != "object":
                    raise Unsendable(f"its body is {kind}, and has no fields")
                kept = {"properties": {name: each for name, each in fields.items() if name not in files}}
                return JSON if "*" in kind else kind, schema | (kept if files else {}), encoding
        raise Unsendable(f"its body is {next(iter(content))}")

    def _reply(self, operation: JsonObject) -> tuple[str | None, JsonObject | None]:
        """What to accept, if that is not JSON, and the schema of a successful reply."""
        replies = operation.get("responses") or {}
        good = next((self.followed(each) for status, each in sorted(replies.items()) if status.startswith("2")), {})
        content, self._room = good.get("content") or {}, MAX_SCHEMAS
        if (kind := next(filter(_is_json, sorted(content, key=lambda kind: kind != JSON)), None)) is None:
            return next(iter(content), None), None
        schema = self.schema((content[kind] or {}).get("schema", {}), hidden="writeOnly")
        return None if kind == JSON or "*" in kind else kind, schema

    def schema(self, given: object, depth: int = 0, hidden: str = "readOnly") -> JsonObject:
        """The part that means the same in every version of OpenAPI and of JSON Schema."""
        self._room -= 1
        deep = depth >= MAX_REFERENCES or (self._room < 0 and depth > 1)
        found = {} if deep or not isinstance(given, dict) else self.followed(given) | given
        schema = {key: found[key] for key in _KEYWORDS if key in found}
        schema |= {key: found[key] for key in ("minimum", "maximum") if isinstance(found.get(key), int | float)}
        schema |= {"description": str(found["description"])[:200]} if found.get("description") else {}
        schema |= {"format": "binary"} if "contentMediaType" in found and "contentEncoding" not in found else {}
        if not _compiles(schema.get("pattern", "")):
            del schema["pattern"]
        if found.get("nullable") and isinstance(schema.get("type"), str):
            schema["type"] = [schema["type"], "null"]
        fields = (found.get("properties") or {}).items()
        left_out = [name for name, each in fields if isinstance(each, dict) and self._marks(each, hidden)]
        if "properties" in found:
            schema["properties"] = {n: self.schema(each, depth + 1, hidden) for n, each in fields if n not in left_out}
            schema |= {"additionalProperties": True} if found.get("additionalProperties") else {}
        if isinstance(found.get("required"), list):
            schema["required"] = [name for name in found["required"] if name not in left_out]
        if "items" in found:
            schema["items"] = self.schema(found["items"], depth + 1, hidden)
        if choices := found.get("anyOf") or found.get("oneOf"):
            schema["anyOf"] = variants = [self.schema(each, depth + 1, hidden) for each in choices]
            schema = _with_variants(schema, variants) if depth == 0 else schema
        for part in (
            self.schema(each, depth + (depth > 0), hidden) for each in found.get("allOf", ()) if self._room > 0
        ):
            joined = {
                "properties": part.get("properties", {}) | schema.get("properties", {}),
                "required": [*part.get("required", ()), *schema.get("required", ())],
            }
            schema = part | schema | {key: value for key, value in joined.items() if value}
            schema |= (
                {"required": [n for n in joined["required"] if n in joined["properties"]]}
                if all(joined.values())
                else {}
            )
        return schema

    def _marks(self, field: JsonObject, mark: str) -> bool:
        return any(self.followed(each).get(mark) or each.get(mark) for each in (field, *field.get("allOf", ())))

    def _inside(self, value: JsonObject, what: str) -> JsonObject:
        if not (found := self.followed(value)):
            raise Unsendable(f"{what} is in another file; bundle the files into one")
        return found

    def followed(self, value: JsonObject) -> JsonObject:
        """What a reference within the file stands for. No other document is ever fetched."""
        for _ in range(MAX_REFERENCES):
            if "$ref" not in value:
                return value
            if not (pointer := value["$ref"]).startswith("#/"):
                return {}
            value = self.spec
            for part in (unquote(each).replace("~1", "/").replace("~0", "~") for each in pointer[2:].split("/")):
                value = value[int(part)] if isinstance(value, list) else value[part]
        return {}


def with_openapi(entry: ToolServerEntry, document: Document, place: Place) -> ToolServerEntry:
    if (path := entry.openapi) is None:
        return entry
    try:
        api = Api(read_text(path), path)
    except InvalidEstate as error:
        raise document.error((*place, "openapi"), error.message.rstrip(".")) from None
    ids = {each["operationId"]: name for name, each in api.operations.items() if "operationId" in each}

    def described(section: str, name: str, tool: Tool) -> Tool:
        here, wanted = (*place, section, name), tool.operation or ids.get(name)
        if wanted is None:
            raise document.error(here, f"{path.name} has no operation with the id {name}{suggestion(name, ids)}")
        if wanted not in api.operations:
            raise document.error(here, f"{path.name} has no {wanted}{suggestion(wanted, api.operations)}")
        try:
            known = api.described(wanted, entry.token_header)
        except Unsendable as why:
            raise document.error(here, f"{wanted} cannot be sent as {path.name} declares it: {why}") from None
        return tool.model_copy(update=known | {key: getattr(tool, key) for key in tool.model_fields_set})

    reads = {name: described("reads", name, tool) for name, tool in entry.reads.items()}
    writes = {name: described("writes", name, tool) for name, tool in entry.writes.items()}
    return entry.model_copy(update={"reads": reads, "writes": writes, "openapi": None})


def _with_variants(schema: JsonObject, variants: list[JsonObject]) -> JsonObject:
    """A body of several shapes takes the fields of them all. One that is only optional has its one shape."""
    shapes = [each for each in variants if each.get("type") != "null"]
    if len(shapes) == 1 and shapes[0].get("type") in ("object", "array") and "properties" not in schema:
        return {key: value for key, value in schema.items() if key != "anyOf"} | shapes[0]
    if not (fields := [each["properties"] for each in shapes if "properties" in each]):
        return schema
    names = dict.fromkeys(name for each in fields for name in each)
    either = {name: {"anyOf": [each[name] for each in fields if name in each]} for name in names}
    return schema | {"type": "object", "properties": either | schema.get("properties", {})}


def _is_json(kind: str) -> bool:
    return bool(re.match(r"(?:\*/\*|[^;]*[/+]json|application/\*)\s*(?:;|$)", kind))


def _is_nested(schema: JsonObject, kinds: tuple[str, ...] = ("array", "object")) -> bool:
    own = schema.get("type", "object" if "properties" in schema else None)
    inside = any(_is_nested(each, kinds) for each in schema.get("anyOf", ()))
    return inside or not set(own if isinstance(own, list) else [own]).isdisjoint(kinds)


def _is_file(schema: JsonObject) -> bool:
    inner = [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]
    return schema.get("format") == "binary" or any(map(_is_file, inner))


def _compiles(pattern: str) -> bool:
    """One in another dialect is left to the API to check."""
    try:
        return re.compile(pattern) is not None
    except re.error:
        return False
