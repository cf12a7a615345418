"""The two kinds of database: how each is opened, and how a transaction begins in it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError

from locum.contract.errors import InvalidEstate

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
