"""A form that is sent twice, as by a double click, takes effect once, and both get the same reply."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response

KEPT_SECONDS = 10
MAX_KEPT = 1000


class Submissions:
    """Each form carries a value that is drawn when its page is. Nothing is stored, since a reply may hold a secret."""

    def __init__(self) -> None:
        self._replies: OrderedDict[bytes, tuple[float, asyncio.Future[Response]]] = OrderedDict()

    async def once(self, request: Request, respond: Callable[[], Awaitable[Response]]) -> Response:
        if request.method != "POST" or b"&once=" not in (body := await request.body()):
            return await respond()
        now, cookies = time.monotonic(), request.headers.get("cookie", "")
        while len(self._replies) > MAX_KEPT or (self._replies and next(iter(self._replies.values()))[0] < now):
            self._replies.popitem(last=False)
        sessions = sorted(each.strip() for each in cookies.split(";") if "locum-session" in each)
        key = hashlib.sha256(repr((request.url.path, sessions, request.headers.get("origin"), body)).encode()).digest()
        if key not in self._replies:
            self._replies[key] = now + KEPT_SECONDS, asyncio.ensure_future(respond())
        reply = await asyncio.shield(self._replies[key][1])
        if reply.status_code != 303:  # A refusal has changed nothing, and may not stand when it is tried again.
            self._replies.pop(key, None)
        return reply
