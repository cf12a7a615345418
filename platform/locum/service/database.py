"""A service's database. A transaction is a plain function, run whole on a worker thread."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, event, exc, select
from sqlalchemy.pool import ConnectionPoolEntry

from locum.contract.errors import InvalidInput, Unavailable
from locum.service.engines import Embedded, Shared

log = logging.getLogger(__name__)

T = TypeVar("T")

Location = Path | str
"""A SQLite file, or a PostgreSQL URL."""

QUIET_SECONDS = 10


class DatabaseUnavailable(Unavailable):
    pass


class Database:
    def __init__(self, location: Location) -> None:
        self._kind = Embedded(location) if isinstance(location, Path) else Shared(location)
        self.name = self._kind.name
        self.path = location if isinstance(location, Path) else None
        self.shared = self.path is None
        """Whether other replicas may be using it."""
        self._quiet_until = 0.0
        self._closed = False
        event.listen(self._kind.engine, "checkin", self._returned)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view. It is always rolled back, so nothing done in it can last."""
        with self._failures(), self._kind.reading() as connection:
            yield connection

    @contextmanager
    def writing(self, key: str = "") -> Iterator[Connection]:
        """Writers that give the same key take turns, so what one reads stays true until it commits."""
        with self._failures(), self._kind.writing(key) as connection:
            yield connection

    async def read(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.reading() as connection:
                return work(connection)

        return await asyncio.to_thread(run)

    async def write(self, work: Callable[[Connection], T], key: str = "") -> T:
        def run() -> T:
            with self.writing(key) as connection:
                return work(connection)

        return await asyncio.to_thread(run)

    async def ping(self) -> None:
        await self.read(lambda connection: connection.scalar(select(1)))

    async def scrub(self) -> None:
        """Deleted rows linger in SQLite's log until that is emptied."""

        def empty_the_log() -> None:
            with self._failures(), self._kind.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

        if not self.shared:
            await asyncio.to_thread(empty_the_log)

    def close(self) -> None:
        self._closed = True
        self._kind.engine.dispose()

    def _returned(self, _connection: object, entry: ConnectionPoolEntry) -> None:
        """A cancelled task's transaction goes on in its thread, and may end after `close`."""
        if self._closed:
            entry.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if isinstance(error, exc.DataError):
                raise InvalidInput("That holds a NUL character, or a number too large to store.") from error
            if not _is_passing(error):
                raise
            if (now := time.monotonic()) > self._quiet_until:
                self._quiet_until = now + QUIET_SECONDS
                log.warning("%s cannot be used: %s", self.name, getattr(error, "orig", error))
            full = getattr(getattr(error, "orig", None), "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            why = "is full" if full else "cannot be used at the moment"
            raise DatabaseUnavailable(f"The database {why}; the service's log has the cause.") from error


def _is_passing(error: exc.DBAPIError | exc.TimeoutError) -> bool:
    """Whether the database was busy, full or out of reach. SQLite reports a wrong statement in the same class."""
    if isinstance(error, exc.TimeoutError) or error.connection_invalidated:
        return True
    state = getattr(error.orig, "sqlstate", None) or ""
    if state.startswith(("54", "25006")):  # A value that is too large to index stays so. A standby gets promoted.
        return state == "25006"
    return (
        isinstance(error, exc.OperationalError) and getattr(error.orig, "sqlite_errorcode", 0) != sqlite3.SQLITE_ERROR
    )
