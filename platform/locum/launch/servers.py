"""Serve apps on a thread of this process."""

import asyncio
import contextlib
import math
import resource
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import uvicorn
import uvloop
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from locum.contract.errors import LocumError
from locum.launch.connections import BoundedConnection
from locum.launch.deferred import Deferred
from locum.launch.layout import FRONT_DOORS
from locum.service.http import KEEP_ALIVE_SECONDS

DRAIN_SECONDS = 5
OPEN_FILES = 10_240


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
