"""Calls to a REST API, under its policy."""

import asyncio
import json
import re
from contextlib import suppress
from typing import NamedTuple

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, LocumError, NotFound, Unavailable
from locum.estate.registration import Reachable
from locum.service.http import Pool, RequestError, Response, Timeout, never_sent, read_at_most
from locum.service.logs import replaced_in
from locum.tools.failures import NotSent, Refused, quoted, too_long
from locum.tools.requests import ApiCall

MAX_ERROR_BYTES = 64 * 1024
_ERROR_FIELDS = ("message", "msg", "detail", "error_description", "errors", "errorMessages", "error", "title")
_TEXT = re.compile(r"$|text/|.*(?:json|xml|yaml|javascript|urlencoded)")


class NoSuchRecord(NotFound, Refused):
    pass


class ApiReply(NamedTuple):
    result: JsonObject
    next_url: str | None = None
    """From the `Link` header."""


async def send(pool: Pool, server: Reachable, headers: dict[str, str], secret: str, call: ApiCall) -> ApiReply:
    policy, name = server.policy, server.name
    http = pool.client_with(call.headers | headers, Timeout(policy.seconds, connect=3), outside=True)
    url = server.url + call.path + (f"?{call.query}" if call.query else "")
    try:
        async with asyncio.timeout(policy.seconds), http.stream(call.method, url, **call.body) as response:
            if not response.is_success:
                raise _failure(
                    name, response.status_code, await _error_text(response, secret) if policy.error_text else ""
                )
            content = await read_at_most(response, policy.max_bytes)
    except (RequestError, TimeoutError) as error:
        raise (NotSent if never_sent(error) else Unavailable)(f"{name} could not be reached.") from None
    if content is None:
        raise too_long(server)
    return ApiReply(_result(response, content), response.links.get("next", {}).get("url"))


def _result(response: Response, content: bytes) -> JsonObject:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(content), dict) else {"result": found}
    if content and not _TEXT.match(kind := response.headers.get("content-type", "").partition(";")[0]):
        return {"attachments": [{"media_type": kind, "bytes": len(content)}]}
    return {"result": content.decode(response.encoding or "utf-8", errors="replace")} if content else {}


async def _error_text(response: Response, secret: str) -> str:
    """The status stands even if its body cannot be read."""
    with suppress(RequestError):
        text = (await read_at_most(response, MAX_ERROR_BYTES) or b"").decode(errors="replace")
        with suppress(ValueError, RecursionError):
            return _said(replaced_in(json.loads(text), secret))
        return "" if "html" in response.headers.get("content-type", "") else str(replaced_in(text, secret))
    return ""


def _said(error: object) -> str:
    if isinstance(error, list):
        return "; ".join(filter(None, map(_said, error)))
    if isinstance(error, dict):
        return next(filter(None, (_said(error.get(name)) for name in _ERROR_FIELDS)), "")
    return error if isinstance(error, str) else ""


def _failure(name: str, status: int, said: str) -> LocumError:
    own = f" Its own words, which nobody has checked{quoted(said)}" if said.strip() else ""
    if status in (404, 410):
        return NoSuchRecord(f"{name} has no such record.{own}")
    if status in (401, 403):
        return Refused(f"{name} refused the call (HTTP {status}).{own}", code="token_refused", status=status)
    if status in (408, 429) or status >= 500:
        return (NotSent if status == 429 else Unavailable)(f"{name} answered with HTTP {status}.{own}")
    if status >= 400:
        return Refused(f"{name} refused the call (HTTP {status}).{own}")
    return InvalidAnswer(f"{name} redirects, and redirects are not followed.")
