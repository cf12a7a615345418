"""Serve apps on a thread of this process."""

import asyncio
import contextlib
import logging
import math
import resource
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import uvicorn
import uvloop
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from locum.contract.errors import LocumError
from locum.launch.layout import FRONT_DOORS
from locum.service.app import create_app
from locum.service.database import DatabaseUnavailable
from locum.service.errors import told_of
from locum.service.http import KEEP_ALIVE_SECONDS

MAX_HEAD_BYTES = 256 * 1024
GOODBYE_SECONDS = 1
log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
DRAIN_SECONDS = 5
OPEN_FILES = 10_240


class BoundedConnection(HttpToolsProtocol):
    _head_bytes: int | None = 0

    def data_received(self, data: bytes) -> None:
        """The parser would keep reading a request's head for as long as it goes on."""
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.transport.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n\r\n")
                self.transport.close()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def shutdown(self) -> None:
        """Closing TLS waits for the client's reply, and a client does not read a connection that is idle."""
        super().shutdown()
        if self.scheme == "https" and self.transport.is_closing():
            self.loop.call_later(GOODBYE_SECONDS, self.transport.abort)


class Deferred:
    def __init__(self, name: str, build: Callable[[], FastAPI]) -> None:
        self.failure: LocumError | None = None
        """Why the service will never start."""
        self._name = name
        self._build = build
        self._stopping = asyncio.Event()
        self._current = self._stand_in = create_app(name, lifespan=self._lifespan, ready=[self._refuse])
        self._stand_in.add_api_route("/{_path:path}", self._refuse, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
        self.state = self._stand_in.state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._current if scope["type"] == "http" else self._stand_in)(scope, receive, send)

    async def _refuse(self) -> None:
        raise DatabaseUnavailable(f"{self._name} is waiting for its database.")

    @asynccontextmanager
    async def _lifespan(self, _app: FastAPI) -> AsyncIterator[None]:
        running = asyncio.create_task(self._run())
        yield
        self._stopping.set()
        await running

    async def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                app = await asyncio.to_thread(self._build)
                async with app.router.lifespan_context(app):
                    log.info("%s has reached its database", self._name)
                    self._current = app
                    await self._stopping.wait()
                    app.state.drain_until = self.state.drain_until
            except DatabaseUnavailable:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), RETRY_SECONDS)
            except Exception as error:  # noqa: BLE001 - the process ends with it
                self.failure = told_of(error, self._name)
                return


@dataclass(frozen=True)
class Listener:
    app: FastAPI | Deferred
    socket: socket.socket
    prefix: str = ""
    certificate: Path | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Take a path with or without the prefix, since some proxies strip it and some do not."""
        if self.prefix and scope["type"] == "http" and scope["path"].startswith(f"{self.prefix}/"):
            scope["root_path"] = self.prefix
        await self.app(scope, receive, send)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the main thread's business."""
        yield


class Servers:
    def __init__(self, listeners: Mapping[str, Listener], drain_seconds: float | None = None) -> None:
        """At a stop, open requests get a few seconds. With `drain_seconds`, all work that has begun gets those."""
        self._drain_seconds = drain_seconds
        self._patience = DRAIN_SECONDS if drain_seconds is None else drain_seconds
        self._servers = {name: (_Server(_config(each, self._patience)), each) for name, each in listeners.items()}
        self._ended = {name: threading.Event() for name in listeners}
        self._thread = threading.Thread(target=lambda: uvloop.run(self._serve_all()), name="servers", daemon=True)
        self._failed: list[str] = []

    def __enter__(self) -> Self:
        # A relayed stream holds two sockets, and the usual soft limit is 1,024 files or fewer.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        self._thread.start()
        return self

    def check(self) -> None:
        for _, listener in self._servers.values():
            if isinstance(listener.app, Deferred) and listener.app.failure:
                raise listener.app.failure
        if self._failed:
            raise LocumError(f"{self._failed[0]} stopped unexpectedly; its log has the cause.", code="service_failed")

    def __exit__(self, *_error: object) -> None:
        for first in (True, False):
            names = [name for name in self._servers if (name in FRONT_DOORS) == first]
            for server, listener in map(self._servers.__getitem__, names):
                listener.app.state.drain_until = time.monotonic() + (self._drain_seconds or 0)
                server.should_exit = True
            deadline = time.monotonic() + self._patience + 2
            for name in names:
                self._ended[name].wait(max(deadline - time.monotonic(), 0))
        self._thread.join(2)

    async def _serve_all(self) -> None:
        await asyncio.gather(*(self._serve(name) for name in self._servers))

    async def _serve(self, name: str) -> None:
        server, listener = self._servers[name]
        try:
            with contextlib.suppress(SystemExit):
                await server.serve([listener.socket])
        finally:
            if not server.should_exit or not server.started:
                self._failed.append(name)
            self._ended[name].set()


def _config(listener: Listener, patience: float) -> uvicorn.Config:
    return uvicorn.Config(
        listener,
        interface="asgi3",
        lifespan="on",
        http=BoundedConnection,
        ws="none",
        ssl_certfile=listener.certificate,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        # Longer than the clients', so that a connection is never closed under a request.
        timeout_keep_alive=2 * KEEP_ALIVE_SECONDS + 15,
        timeout_graceful_shutdown=math.ceil(patience),
    )
