"""A service's database. A transaction is a plain function, run whole on a worker thread."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Column, ColumnElement, Connection, create_engine, delete, event, exc, make_url, select, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.pool import ConnectionPoolEntry

from locum.contract.errors import InvalidEstate, InvalidInput, Unavailable

BUSY_SECONDS = 15

# An error's text reaches the log, and parameters are users' data.
_DISCREET = {"hide_parameters": True}
_CONNECTION = {"connect_timeout": "3", "keepalives_idle": "10", "tcp_user_timeout": "20000"}
# A replica that freezes with the lock is cut off, so that it cannot hold up the others for long.
_LOCK = text(
    f"SELECT set_config('lock_timeout', '{BUSY_SECONDS}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{4 * BUSY_SECONDS}s', true), "
    "pg_advisory_xact_lock(hashtext('locum ' || coalesce(current_schema(), '')), hashtext(:key))"
)
log = logging.getLogger(__name__)

T = TypeVar("T")

Location = Path | str
"""A SQLite file, or a PostgreSQL URL."""

QUIET_SECONDS = 10
INTERVAL_SECONDS = 3600
BATCH = 200


class Embedded:
    """A SQLite file."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        path.touch(mode=0o600)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
            **_DISCREET,
        )
        event.listen(self.engine, "connect", _configure)
        # SQLite makes a blocked writer sleep and poll. A lock hands over at once.
        self._writer = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, _key: str) -> Iterator[Connection]:
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


class Shared:
    """A PostgreSQL database, which replicas share."""

    def __init__(self, given: str) -> None:
        try:
            url = make_url(given)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise InvalidEstate("A database's URL is written as postgresql://user:password@host/name.")
        self.name = f"the database {url.database or url.username}"
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**_CONNECTION, **url.query}),
            # Behind a pooler, the next transaction may reach a server that lacks the prepared statement.
            connect_args={"prepare_threshold": None},
            pool_pre_ping=True,
            pool_timeout=BUSY_SECONDS,
            pool_size=5,
            max_overflow=5,
            **_DISCREET,
        )
        self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._snapshots.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, key: str) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.execute(_LOCK, {"key": key})
            yield connection


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for setting in ("journal_mode = WAL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {setting}")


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


async def expire(
    database: Database, days: float | None, key: Column[Any], older_than: Callable[[float], ColumnElement[bool]]
) -> None:
    """A few rows at a time, so that no turn waits long for the database."""
    if days is None:
        return
    old = older_than(time.time() - days * 86_400)
    # The condition is given twice, so that a row which is being changed is looked at again.
    some = delete(key.table).where(old, key.in_(select(key).where(old).limit(BATCH).correlate(None)))
    while await database.write(lambda connection: connection.execute(some).rowcount, "retention"):
        pass
