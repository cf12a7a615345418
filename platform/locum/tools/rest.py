"""Calls to a REST API, under its policy."""

import asyncio
import json
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, InvalidAnswer, InvalidInput, NotFound, Unavailable
from locum.estate.config.hosted import PATH_PARAMETER, Declared
from locum.estate.registration import Reachable
from locum.service.http import Pool, RequestError, Timeout, never_sent, read_at_most
from locum.tools.failures import NotSent, Refused, too_long

_BODILESS = ("GET", "HEAD", "DELETE")


class ApiCall(NamedTuple):
    method: str
    path: str
    query: JsonObject
    body: JsonObject | None


class NoSuchRecord(NotFound, Refused):
    pass


def prepared(server: Reachable, name: str, tool: Declared, arguments: JsonObject) -> ApiCall:
    method, _, template = (tool.operation or "").partition(" ")
    if tool.arguments and (fault := best_match(Draft202012Validator(tool.arguments).iter_errors(arguments))):
        # Only these two messages leave out the value, which may be a secret.
        plain = fault.validator in ("required", "additionalProperties")
        what = (
            fault.message if plain else f"{'.'.join(map(str, fault.absolute_path))} breaks the rule `{fault.validator}`"
        )
        raise InvalidInput(f"{name} cannot take that: {what[:200]}.")
    path = PATH_PARAMETER.sub(lambda slot: _segment(slot[1], arguments.get(slot[1])), template)
    if server.policy.denies(f"{method} {path}", f"{method} {unquote(path)}"):
        raise Forbidden(f"The policy of {server.name} denies that.", code="tool_denied")
    rest = {key: value for key, value in arguments.items() if key not in PATH_PARAMETER.findall(template)}
    query = {key: value for key, value in rest.items() if method in _BODILESS or key in tool.query}
    if "_method" in rest:  # Some frameworks would take it as the method.
        raise InvalidInput("No argument may be named _method.")
    for key, value in query.items():
        if any(isinstance(each, dict | list) for each in (value if isinstance(value, list) else [value])):
            raise InvalidInput(f"{key} goes in the query, so it must be a scalar or a list of them.")
    body = {key: value for key, value in rest.items() if key not in query}
    return ApiCall(method, path, {key: value for key, value in query.items() if value is not None}, body or None)


async def send(pool: Pool, server: Reachable, headers: dict[str, str], call: ApiCall) -> JsonObject:
    policy, name = server.policy, server.name
    http = pool.client_with({"Accept": "application/json", **headers}, Timeout(policy.seconds, connect=3))
    try:
        async with (
            asyncio.timeout(policy.seconds),
            http.stream(call.method, server.url + call.path, params=call.query or None, json=call.body) as response,
        ):
            _check(name, response.status_code)
            content = await read_at_most(response, policy.max_bytes)
    except (RequestError, TimeoutError) as error:
        raise (NotSent if never_sent(error) else Unavailable)(f"{name} could not be reached.") from None
    if content is None:
        raise too_long(server)
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(content), dict) else {"result": found}
    return {"result": content.decode(errors="replace")} if content else {}


def _check(name: str, status: int) -> None:
    """An error's body is not passed on: it may quote the token."""
    if status in (404, 410):
        raise NoSuchRecord(f"{name} has no such record.")
    if status in (401, 403):
        raise Refused(f"{name} refused the call (HTTP {status}).", code="token_refused")
    if status in (408, 429) or status >= 500:
        raise (NotSent if status == 429 else Unavailable)(f"{name} answered with HTTP {status}.")
    if status >= 400:
        raise Refused(f"{name} refused the call (HTTP {status}).")
    if status >= 300:
        raise InvalidAnswer(f"{name} redirects, and redirects are not followed.")


def _segment(name: str, value: object) -> str:
    """One segment. Many servers decode a path before they route it, so an encoded `..` is refused too."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput(f"{name} is part of a path, so it must be given, as text or a number.")
    pieces = unquote(unquote(str(value))).replace("\\", "/").split("/")
    if {".", ".."} & {piece.partition(";")[0].strip() for piece in pieces} or not str(value).strip():
        raise InvalidInput(f"{name} is part of a path, so it cannot be empty, . or ..")
    return quote(str(value), safe="", errors="replace")
