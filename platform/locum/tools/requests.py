"""From a tool's arguments to the HTTP request that its operation declares."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from uritemplate import expand

from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, InvalidInput
from locum.estate.config.hosted import FORM, JSON, MULTIPART, PATH_PARAMETER, Declared
from locum.estate.config.outside import Sent
from locum.estate.registration import Reachable

_BODILESS = ("GET", "HEAD", "DELETE")
_OPERATORS = {"label": ".", "matrix": ";"}
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


class ApiCall(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: JsonObject
    """As the HTTP client takes it."""


def prepared(server: Reachable, name: str, tool: Declared, arguments: JsonObject) -> ApiCall:
    method, _, template = (tool.operation or "").partition(" ")
    _check(name, tool, arguments)
    in_path = PATH_PARAMETER.findall(template)
    path = PATH_PARAMETER.sub(lambda slot: _segment(slot[1], arguments.get(slot[1]), tool.sent.get(slot[1])), template)
    if server.policy.denies(f"{method} {path}", f"{method} {unquote(path)}"):
        raise Forbidden(f"The policy of {server.name} denies that.", code="tool_denied")
    inherited = {key: arguments[how.name] for key, how in tool.sent.items() if how.required and how.name in arguments}
    placed: dict[str, list[tuple[str, Any, Sent]]] = {}
    for key, value in (inherited | arguments).items():
        in_query = key in tool.query or (method in _BODILESS and not tool.body)
        how = tool.sent.get(key) or Sent(at="path" if key in in_path else "query" if in_query else "body")
        if value is not None or how.at == "body":
            placed.setdefault(how.at, []).append((how.name or key, value, how))
    headers = {key: _header(key, value, how) for key, value, how in placed.get("header", ())}
    if cookies := [pair for each in placed.get("cookie", ()) for pair in _pairs(*each)]:
        headers["Cookie"] = "; ".join(cookies)
    query = "&".join(pair for each in placed.get("query", ()) for pair in _pairs(*each))
    fields, whole, kind = placed.get("body", []), placed.get("whole_body"), tool.body or JSON
    body = _body(kind, fields, whole[0][1] if whole else None) if fields or whole or tool.body_required else {}
    headers |= {"Content-Type": kind} if "content" in body else {}
    return ApiCall(method, path, query, {"Accept": tool.accept or JSON} | headers, body)


def _check(name: str, tool: Declared, arguments: JsonObject) -> None:
    if tool.arguments and (fault := best_match(Draft202012Validator(tool.arguments).iter_errors(arguments))):
        # Only these two messages leave out the value, which may be a secret.
        plain = fault.validator in ("required", "additionalProperties")
        what = (
            fault.message if plain else f"{'.'.join(map(str, fault.absolute_path))} breaks the rule `{fault.validator}`"
        )
        raise InvalidInput(f"{name} cannot take that: {what[:200]}.")
    if "_method" in arguments:  # Some frameworks would take it as the method.
        raise InvalidInput("No argument may be named _method.")


def _body(kind: str, fields: list[tuple[str, Any, Sent]], whole: object) -> JsonObject:
    given = [each for each in fields if each[1] is not None]
    if kind.startswith(FORM):
        styled = (each if each[2].style else (each[0], _flat_or_json(each[1]), each[2]) for each in given)
        return {"content": "&".join(pair for each in styled for pair in _pairs(*each))}
    if kind.startswith(MULTIPART):
        items = [(key, item) for key, value, _ in given for item in (value if isinstance(value, list) else [value])]
        return {"files": [(key, (None, _text(item), JSON if isinstance(item, dict) else None)) for key, item in items]}
    if kind.startswith("text/") and "json" not in kind:
        return {"content": _text(whole or "")}
    return {"content": json.dumps({key: value for key, value, _ in fields} if whole is None else whole)}


def _flat_or_json(value: object) -> object:
    if isinstance(value, list):
        return [_text(each) for each in value]
    return _text(value)


def _text(value: object) -> str:
    """A whole number has no fraction, which an API that takes integers would refuse."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, separators=(",", ":"))


def _spelt(name: str, value: object, how: Sent) -> Any:
    """A text, a list of them, or a list of pairs."""
    if how.style == "json":
        return json.dumps(value, separators=(",", ":"))
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if any(isinstance(each, dict | list) for each in inner) or (isinstance(value, dict) and not how.style):
        raise InvalidInput(f"{name} goes in the {how.at}, so it must be a scalar or a list of them.")
    if isinstance(value, dict):
        return [(key, _text(each)) for key, each in value.items()]
    return [_text(each) for each in value] if isinstance(value, list) else _text(value)


def _pairs(name: str, value: object, how: Sent) -> Iterator[str]:
    """Each `name=value` of a query, a form or a cookie."""
    if how.style == "deepObject" and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from () if item is None else _pairs(f"{name}[{key}]", item, how)
        return
    key, spelt, exploded = quote(name, safe="", errors="replace"), _spelt(name, value, how), how.explode is not False
    if how.style in _DELIMITERS and not (isinstance(spelt, str) or how.explode):
        expanded = f"{key}={expand('{v}', v=spelt).replace(',', _DELIMITERS[how.style])}"
    elif isinstance(value, dict) and exploded and not isinstance(spelt, str):
        expanded = expand("{&v*}", v=spelt)
    else:
        expanded = expand("{&v*}" if exploded else "{&v}", v=spelt).replace("&v=", f"&{key}=")
    for pair in filter(None, expanded.split("&")) if spelt != [] else ():
        left, _, right = pair.partition("=")
        yield f"{left}={quote(unquote(right), safe=':/?[]@!$()*,;=')}" if how.reserved else pair


def _header(name: str, value: object, how: Sent) -> str:
    text = unquote(expand("{v*}" if how.explode else "{v}", v=_spelt(name, value, how))).strip()
    if not (text.isascii() and text.isprintable()):
        raise InvalidInput(f"{name} goes in a header, so it can hold only plain letters, digits and signs.")
    return text


def _segment(name: str, value: object, how: Sent | None) -> str:
    """One segment. Many servers decode a path before they route it, so an encoded `..` is refused too."""
    plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    if value is None or not (plain or (how and how.style)):
        raise InvalidInput(f"{name} is part of a path, so it must be given, as text or a number.")
    how = how or Sent(at="path")
    spelt = str(value).encode(errors="replace").decode() if plain and not how.style else _spelt(name, value, how)
    segment = expand(f"{{{_OPERATORS.get(how.style or '', '')}{name}{'*' * bool(how.explode)}}}", {name: spelt})
    pieces = unquote(unquote(unquote(segment))).replace("\\", "/").split("/")
    if {".", ".."} & {piece.partition(";")[0].strip() for piece in pieces} or not unquote(segment).strip():
        raise InvalidInput(f"{name} is part of a path, so it cannot be empty, . or ..")
    return segment
