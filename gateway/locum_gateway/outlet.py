"""The connection to a client, which may leave at any moment."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from starlette.types import Receive, Send

from locum.contract.base import JsonObject
from locum.contract.errors import LocumError

HEARTBEAT_SECONDS = 15


class Left(LocumError):
    code = "client_left"
    status = 499


class Outlet:
    def __init__(self, receive: Receive, send: Send, heartbeat_seconds: float = HEARTBEAT_SECONDS) -> None:
        self.streaming = False
        self._receive = receive
        self._send = send
        self._heartbeat_seconds = heartbeat_seconds
        self._sent_at = 0.0

    @asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """If the client leaves, the work inside is cancelled, and `Left` is raised."""
        try:
            async with asyncio.timeout(None) as scope:
                watcher = asyncio.create_task(self._watch(scope))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise Left("The client closed the connection.") from None

    async def json(self, body: JsonObject, headers: dict[str, str]) -> None:
        content = json.dumps(body, separators=(",", ":")).encode()
        await self._start({"content-type": "application/json", "content-length": str(len(content)), **headers})
        await self._send({"type": "http.response.body", "body": content})

    async def open_stream(self, headers: dict[str, str]) -> None:
        unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
        await self._start({"content-type": "text/event-stream", **unbuffered, **headers})
        self.streaming, self._sent_at = True, time.monotonic()

    async def events(self, chunks: Iterable[JsonObject]) -> None:
        if text := "".join(f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n" for chunk in chunks):
            await self._write(text.encode())

    async def close_stream(self, *, whole: bool) -> None:
        await self._send({"type": "http.response.body", "body": b"data: [DONE]\n\n" if whole else b""})

    async def _start(self, headers: dict[str, str]) -> None:
        raw = [(name.encode(), value.encode("ascii", "backslashreplace")) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": raw})

    async def _write(self, content: bytes) -> None:
        self._sent_at = time.monotonic()
        await self._send({"type": "http.response.body", "body": content, "more_body": True})

    async def _watch(self, scope: asyncio.Timeout) -> None:
        while True:
            try:
                async with asyncio.timeout(self._heartbeat_seconds / 2):
                    if (await self._receive())["type"] == "http.disconnect":
                        return scope.reschedule(0)
            except TimeoutError:
                # A proxy closes a connection that stays quiet.
                if self.streaming and time.monotonic() - self._sent_at >= self._heartbeat_seconds / 2:
                    await self._write(b": ping\n\n")
