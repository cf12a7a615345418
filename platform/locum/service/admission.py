"""Turn work away early: when there is too much, a user is too fast, or a body is too large, deep or slow."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from locum.contract.errors import InvalidInput, LocumError, TooLarge, TooMany
from locum.estate.config.limits import DEFAULT_LIMITS, Limits
from locum.service.telemetry import PROBES

MAX_HELD_BYTES = 256 * 1024 * 1024
MAX_DEPTH = 64
BODY_SECONDS = 30

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_HALF_A_PAIR = re.compile(rb"\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]", re.IGNORECASE)


class TooSlow(LocumError):
    code = "too_slow"
    status = 408


class Admission:
    def __init__(
        self, app: ASGIApp, max_bytes: int, respond: Callable[[LocumError], Response], relays: bool, max_open: int
    ) -> None:
        """A service that `relays` other clients' text takes half of a surrogate pair, as a cut emoji leaves."""
        self._app = app
        self._max_bytes = max_bytes
        self._respond = respond
        self._relays = relays
        self._max_open = max_open
        self._open = self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        body = bytearray()
        self._open += 1
        try:
            try:
                if self._open > self._max_open and not (scope["method"] == "GET" and scope["path"].endswith(PROBES)):
                    raise TooMany("The service has too many requests open; try again in a moment.", code="overloaded")
                await self._read(Headers(scope=scope), receive, body)
            except ClientDisconnect:
                return None
            except LocumError as error:
                return await self._respond(error)(scope, receive, send)
            unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

            async def again() -> Message:
                return unread.pop() if unread else await receive()

            return await self._app(scope, again, send)
        finally:
            self._open, self._held = self._open - 1, self._held - len(body)

    async def _read(self, headers: Headers, receive: Receive, body: bytearray) -> None:
        declared, more = int(headers.get("content-length", 0)), True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while more and max(declared, len(body)) <= self._max_bytes:
                    if (message := await receive())["type"] == "http.disconnect":
                        raise ClientDisconnect
                    body += (piece := message.get("body", b""))
                    more, self._held = message.get("more_body", False), self._held + len(piece)
                    if piece and self._held > MAX_HELD_BYTES:
                        raise TooMany(
                            "The service holds too many large requests; try again in a moment.", code="overloaded"
                        )
        except TimeoutError:
            raise TooSlow(f"A request's body must arrive within {BODY_SECONDS} seconds.") from None
        if max(declared, len(body)) > self._max_bytes:
            raise TooLarge(f"A request's body may hold at most {self._max_bytes:,} bytes.")
        if "form" not in headers.get("content-type", "") or body.lstrip().startswith((b"{", b"[")):
            check_json(bytes(body), whole_text=not self._relays)


def check_json(body: bytes, *, whole_text: bool) -> None:
    """What would pass a parser, and fail deeper in. The time is linear in the body's size."""
    try:
        is_text = "\0" not in body.decode()
    except UnicodeDecodeError:
        is_text = False
    if not is_text:
        raise InvalidInput("The body is not valid JSON in UTF-8.")
    plain = body.replace(b"\\\\", b"_")
    if whole_text and _HALF_A_PAIR.search(plain):
        raise InvalidInput("The body holds half of a surrogate pair, which is not text.")
    if plain.count(b"[") + plain.count(b"{") > MAX_DEPTH:
        brackets = b"".join(plain.replace(b'\\"', b"").split(b'"')[::2]).translate(None, _NOT_BRACKETS)
        if any(depth > MAX_DEPTH for depth in accumulate(1 if each in b"[{" else -1 for each in brackets)):
            raise InvalidInput(f"The body nests more than {MAX_DEPTH} deep.")


@dataclass
class Capacity:
    what: str
    most: int
    most_each: int
    _held: Counter[str] = field(default_factory=Counter)

    def take(self, user: str) -> None:
        if self._held[user] >= self.most_each:
            what = self.what if self.most_each > 1 else self.what.removesuffix("s")
            raise TooMany(f"You have {self.most_each} {what} running; wait for one to end.")
        if self._held.total() >= self.most:
            raise TooMany(f"Too many {self.what} are running; try again in a moment.", code="overloaded")
        self._held[user] += 1

    def give_back(self, user: str) -> None:
        self._held[user] -= 1
        if not self._held[user]:
            del self._held[user]


class Pace:
    """It is one number for each user, since this runs on every request: the time at which they will owe nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, limits: Limits = DEFAULT_LIMITS) -> None:
        self._clock = clock
        self._per_second = limits.requests_per_second
        self._burst_seconds = limits.request_burst / limits.requests_per_second
        self._even_at: dict[str, float] = {}
        self._swept_at = clock()

    def take(self, user: str) -> None:
        if (now := self._clock()) > self._swept_at + self._burst_seconds:
            self._even_at, self._swept_at = {who: at for who, at in self._even_at.items() if at > now}, now
        if (even_at := max(self._even_at.get(user, now), now) + 1 / self._per_second) > now + self._burst_seconds:
            raise TooMany(f"You may send at most {self._per_second:g} requests a second.", code="too_fast")
        self._even_at[user] = even_at
