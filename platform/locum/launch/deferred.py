"""Stand in for a service whose database is down, until it can be built."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from locum.contract.errors import LocumError
from locum.service.app import create_app
from locum.service.database import DatabaseUnavailable
from locum.service.faults import told_of

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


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
