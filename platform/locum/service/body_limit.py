"""Refuse a request whose body is too large, before anything parses it."""

from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from locum.contract.errors import LocumError, TooLarge


class BodyLimit:
    def __init__(self, app: ASGIApp, limit: int, respond: Callable[[LocumError], Response]) -> None:
        self._app = app
        self._limit = limit
        self._respond = respond
        self._message = f"A request's body may hold at most {limit:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if int(Headers(scope=scope).get("content-length", 0)) > self._limit:
            return await self._respond(TooLarge(self._message))(scope, receive, send)
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._limit:
                raise HTTPException(TooLarge.status, self._message)
            return message

        return await self._app(scope, counting, send)
