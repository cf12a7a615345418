"""A service's database. A transaction is a plain function, run whole on a worker thread."""

import asyncio
import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Column, ColumnElement, Connection, create_engine, delete, event, exc, make_url, select, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.pool import ConnectionPoolEntry

from locum.contract.errors import InvalidEstate, InvalidInput, Unavailable

BUSY_SECONDS = 15
"""How long a write waits for the database, from when it was asked for."""
CONNECTIONS = 5
"""For reading, and in PostgreSQL as many again for writing."""
LEAST_FREE_BYTES = 1024 * 1024

# An error's text reaches the log, and parameters are users' data.
_DISCREET = {"hide_parameters": True}
_CONNECTION = {"connect_timeout": "3", "keepalives_idle": "10", "tcp_user_timeout": "20000"}
# A replica that freezes with the lock is cut off, so that it cannot hold up the others for long.
_LOCK = text(
    "SELECT set_config('lock_timeout', :wait, true), "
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

    writers = 1

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        path.touch(mode=0o600)
        self._path = path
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
            _wait_at_most(connection, BUSY_SECONDS).execute("BEGIN")
            yield connection

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            _wait_at_most(connection, 0)
            yield connection

    @contextmanager
    def writing(self, _key: str, until: float) -> Iterator[Connection]:
        if not self._writer.acquire(timeout=max(until - time.monotonic(), 0)):
            raise exc.TimeoutError("Earlier writes are still waiting for it.")
        try:
            with self.engine.begin() as connection:
                _wait_at_most(connection, until - time.monotonic())
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writer.release()

    def has_room(self) -> bool:
        return shutil.disk_usage(self._path.parent).free >= LEAST_FREE_BYTES

    def write_nothing(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"PRAGMA user_version = {connection.scalar(text('PRAGMA user_version'))}")


def _wait_at_most(connection: Connection, seconds: float) -> sqlite3.Connection:
    driver, whole = connection.connection.driver_connection, max(round(seconds), 0)
    assert isinstance(driver, sqlite3.Connection)
    if connection.info.get("waits", BUSY_SECONDS) != whole:
        driver.execute(f"PRAGMA busy_timeout = {whole * 1000}")
        connection.info["waits"] = whole
    return driver


class Shared:
    """A PostgreSQL database, which replicas share."""

    writers = CONNECTIONS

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
            pool_size=CONNECTIONS,
            max_overflow=CONNECTIONS,
            **_DISCREET,
        )
        self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._snapshots.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, key: str, until: float) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.execute(_LOCK, {"key": key, "wait": f"{max(until - time.monotonic(), 0.001):.3f}s"})
            yield connection

    def has_room(self) -> bool:
        return True

    def write_nothing(self, connection: Connection) -> None:
        connection.execute(text("SELECT txid_current()"))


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
        self._unwritable = False
        # Apart, so that writes which wait hold up no read and no probe, here or in another service of this process.
        self._readers = ThreadPoolExecutor(CONNECTIONS, "database reader")
        self._writers = ThreadPoolExecutor(self._kind.writers, "database writer")
        event.listen(self._kind.engine, "checkin", self._returned)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view. It is always rolled back, so nothing done in it can last."""
        with self._failures(), self._kind.reading() as connection:
            yield connection

    @contextmanager
    def writing(self, key: str = "", until: float | None = None) -> Iterator[Connection]:
        """Writers that give the same key take turns, so what one reads stays true until it commits."""
        with self._failures(), self._kind.writing(key, until or time.monotonic() + BUSY_SECONDS) as connection:
            yield connection

    async def read(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.reading() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._readers, copy_context().run, run)

    async def look_up(self, work: Callable[[Connection], T]) -> T:
        """For one statement that finds a row by its key. In SQLite that costs less than a hand-over to a thread."""
        if isinstance(self._kind, Embedded):
            with suppress(exc.OperationalError), self._kind.glancing() as connection:
                return work(connection)
        return await self.read(work)

    async def write(self, work: Callable[[Connection], T], key: str = "") -> T:
        until = time.monotonic() + BUSY_SECONDS

        def run() -> T:
            with self.writing(key, until) as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._writers, copy_context().run, run)

    async def ping(self) -> None:
        """After a write has failed for a fault of the storage, this fails until one succeeds."""
        await self.read(lambda connection: connection.scalar(select(1)))
        if not self._kind.has_room():
            raise DatabaseUnavailable("The database's disk is full.")
        if self._unwritable:
            await self.write(self._kind.write_nothing, "ping")
            self._unwritable = False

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
            cause = getattr(error, "orig", None)
            code, state = getattr(cause, "sqlite_errorcode", 0) & 0xFF, getattr(cause, "sqlstate", None)
            full = code == sqlite3.SQLITE_FULL or state == "53100"
            self._unwritable |= full or code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY) or state == "25006"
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
