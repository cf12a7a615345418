"""One attempt at one upstream, up to its first token."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode, urlsplit

from locum.contract.base import JsonObject
from locum.estate.config import gateway
from locum.service import http
from locum.service.errors import Refusal
from locum_gateway.form import Complaint, Form, body_for, mended, read_complaint
from locum_gateway.keys import key_headers, read_key
from locum_gateway.prices import tariff_of

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 64 * 1024 * 1024
MAX_FORMS = 10


class CircuitBreaker:
    def __init__(self, settings: gateway.Breaker, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._clock = clock
        self._failures = 0
        self._resting_until = 0.0

    @property
    def wait(self) -> float:
        return max(self._resting_until - self._clock(), 0)

    def admits(self) -> bool:
        """After a rest, one call tries the upstream, and the others wait for how that goes."""
        if self.wait:
            return False
        if self._failures >= self._settings.failures:
            self.rest(self._settings.rest_seconds)
        return True

    def succeeded(self) -> None:
        if self._failures >= self._settings.failures:
            self._resting_until = 0
        self._failures = 0

    def failed(self) -> None:
        self._failures += 1
        if self._failures >= self._settings.failures:
            self.rest(self._settings.rest_seconds)

    def rest(self, seconds: float) -> None:
        self._resting_until = max(self._resting_until, self._clock() + seconds)


class UpstreamFault(Refusal):
    """The upstream failed, and not the request. Another upstream may do better."""

    def __init__(self, what: str, *, status: int = 502, again: bool = True, retry_after: float | None = None) -> None:
        code = {429: "upstream_busy", 504: "upstream_timeout"}.get(status, "upstream_error")
        super().__init__(status, code, f"The model's upstream {what}.", retry_after=retry_after)
        self.again = again
        """Whether the same upstream is worth another try."""


class Unusable(UpstreamFault):
    """The upstream is well, and has no such model or no credit. Resting it would only hide that from the caller."""

    def __init__(self, what: str) -> None:
        super().__init__(what, again=False)


@dataclass(frozen=True)
class Stream:
    head: list[JsonObject]
    """The chunks up to the first token."""
    rest: AsyncGenerator[JsonObject]


@dataclass(frozen=True)
class _Failure:
    complaint: Complaint
    retry_after: float | None = None


class UpstreamClient:
    def __init__(
        self, alias: str, settings: gateway.Upstream, breaker: CircuitBreaker, client: http.AsyncClient
    ) -> None:
        self.settings = settings
        self.breaker = breaker
        self.name = f"{settings.model}@{urlsplit(settings.url).netloc}"
        self.tariff = tariff_of(settings)
        self._form = Form.of(settings)
        self._client = client
        self._key = read_key(settings, f"The model {alias}")
        self._headers = {"Content-Type": "application/json", **key_headers(settings, self._key)}
        self._url = http.URL(f"{settings.url}/chat/completions?{urlencode(settings.query)}".rstrip("?"))
        self._extensions = {"timeout": http.Timeout(None, connect=settings.connect_seconds).as_dict()}

    async def attempt(self, asked: JsonObject, cap: int | None) -> JsonObject | Stream:
        """A refusal of the request's form costs no tokens, so it is mended and sent again at once."""
        first = form = self._form.capped(cap)
        forms_left = MAX_FORMS
        while isinstance(answer := await self._send(body := body_for(asked, self.settings, form)), _Failure):
            forms_left -= 1
            if not (forms_left and (better := mended(form, body, answer.complaint, self.settings))):
                raise self._error(answer)
            log.info("%s is asked in another form, since it said: %s", self.name, answer.complaint.message)
            form = better
        if form is not first:
            self._form = self._form.taught_by(form)
        return answer

    async def _send(self, body: JsonObject) -> JsonObject | Stream | _Failure:
        """The caller's token stops at the gateway: the upstream gets its own key, and the body."""
        streams = bool(body.get("stream"))
        request = http.Request(
            "POST", self._url, content=json.dumps(body), headers=self._headers, extensions=self._extensions
        )
        try:
            async with asyncio.timeout(self.settings.first_token_seconds):
                response = await self._client.send(request, stream=True)
                if streams and response.is_success and "event-stream" in response.headers.get("content-type", ""):
                    return await _up_to_first_token(self._chunks(response))
                async with aclosing(response):
                    return self._completion(response, await _whole(response))
        except TimeoutError:
            raise UpstreamFault(
                f"sent no token in {self.settings.first_token_seconds:g} seconds", status=504, again=False
            ) from None
        except http.RequestError:
            raise UpstreamFault("cannot be reached, or broke off") from None

    async def _chunks(self, response: http.Response) -> AsyncGenerator[JsonObject]:
        line, data, size = bytearray(), list[bytes](), 0
        try:
            async with aclosing(response), aclosing(response.aiter_bytes()) as pieces:
                async for piece in pieces:
                    if (size := size + len(piece)) > MAX_REPLY_BYTES:
                        raise UpstreamFault(f"sent more than {MAX_REPLY_BYTES:,} bytes", again=False)
                    *ends, rest = piece.split(b"\n")
                    for end in ends:
                        whole, line = bytes(line + end).rstrip(b"\r"), bytearray()
                        if whole.startswith(b"data:"):
                            data.append(whole[5:])
                        elif not whole and data:
                            event, data = b"\n".join(data).strip(), []
                            if event == b"[DONE]":
                                return
                            yield self._checked(_parsed(event), "delta")
                    line += rest
        except http.RequestError:
            raise UpstreamFault("broke off its reply") from None

    def _completion(self, response: http.Response, content: bytes) -> JsonObject | _Failure:
        body = _parsed(content)
        if not response.is_success:
            return _Failure(read_complaint(response.status_code, body, self._key), _retry_after(response))
        completion = self._checked(body, "message")
        if not completion["choices"]:
            raise UpstreamFault("answered without a choice")
        return completion

    def _checked(self, body: object, part: str) -> JsonObject:
        unwrapped = body[0] if isinstance(body, list) and body else body
        if isinstance(unwrapped, dict) and unwrapped.get("error"):
            raise self._error(_Failure(read_complaint(200, body, self._key)))
        if not isinstance(body, dict) or not isinstance(choices := body.get("choices") or [], list):
            raise UpstreamFault("answered with something other than a chat completion")
        for place, choice in enumerate(choices):
            said = (choice.get(part) or {}) if isinstance(choice, dict) else None
            tool_calls = (said.get("tool_calls") or []) if isinstance(said, dict) else None
            if not isinstance(tool_calls, list) or not all(isinstance(each, dict) for each in tool_calls):
                raise UpstreamFault("answered with a choice that cannot be read")
            choice |= {part: said, "index": choice["index"] if type(choice.get("index")) is int else place}
        return body | {"choices": choices}

    def _error(self, failure: _Failure) -> Refusal:
        """Only a request that is at fault gets a 400, since a client may answer that with another form of it."""
        complaint, status, cause = failure.complaint, failure.complaint.status, failure.complaint.cause
        reason = f". It says: {complaint.message.rstrip('.')}" if complaint.message else ""
        if cause == "request":
            message = complaint.message or "The upstream gave no reason."
            return Refusal(400, complaint.code or "upstream_refused", message, param=complaint.param)
        if cause == "quota":
            return Unusable(f"has no credit or quota left; check the account with its provider{reason}")
        if cause == "model":
            return Unusable(f"does not know the model {self.settings.model}; check that name and the URL{reason}")
        if cause == "key" and not self._key:
            return UpstreamFault("needs a key; give it key_env, or with --model-url set LOCUM_MODEL_KEY", again=False)
        # A 401 may quote the key, and would tell the caller that their own token is bad.
        if cause == "key" or status == 403:
            return UpstreamFault(f"refused the gateway's key{'' if cause == 'key' else reason}", again=False)
        if status == 429:
            return UpstreamFault(f"is at its rate limit{reason}", status=429, retry_after=failure.retry_after)
        if status == 200:
            return UpstreamFault(f"reported an error: {complaint.message.rstrip('.') or 'no reason given'}")
        again = status >= 500 or status == 408
        return UpstreamFault(f"answered HTTP {status}{reason}", again=again, retry_after=failure.retry_after)


async def _up_to_first_token(chunks: AsyncGenerator[JsonObject]) -> Stream:
    """A chunk that only names the role is no token, and must not stand in the way of a fallback."""
    head = []
    async for chunk in chunks:
        head.append(chunk)
        for choice in chunk["choices"]:
            if choice.get("finish_reason") or any(value for name, value in choice["delta"].items() if name != "role"):
                return Stream(head, chunks)
    raise UpstreamFault("closed its stream without a token")


async def _whole(response: http.Response) -> bytes:
    content = bytearray()
    async for piece in response.aiter_bytes():
        content += piece
        if len(content) > MAX_REPLY_BYTES:
            raise UpstreamFault(f"sent more than {MAX_REPLY_BYTES:,} bytes", again=False)
    return bytes(content)


def _parsed(content: bytes) -> object:
    try:
        return json.loads(content, parse_constant=lambda _name: None)
    except (ValueError, RecursionError):
        return None


def _retry_after(response: http.Response) -> float | None:
    """RFC 9110 section 10.2.3: seconds, or a date."""
    said = response.headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        seconds = float(said) if said[:1].isdigit() else parsedate_to_datetime(said).timestamp() - time.time()
        return min(max(seconds, 0), 3600)
    return None
