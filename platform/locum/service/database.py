"""A service's database. A transaction is a plain function, run whole on a worker thread."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import OperationalError

T = TypeVar("T")

BUSY_SECONDS = 15


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch(mode=0o600)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
            # An error's text reaches the log, and parameters are users' data.
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite makes a blocked writer sleep and poll. A lock hands over at once.
        self._writer = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view. It is always rolled back, so nothing done in it can last."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that holds the write lock from its start, so that what it reads stays true."""
        with self._writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def read(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.reading() as connection:
                return work(connection)

        return await asyncio.to_thread(run)

    async def write(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.writing() as connection:
                return work(connection)

        return await asyncio.to_thread(run)

    def close(self) -> None:
        self._engine.dispose()


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def is_passing(error: OperationalError) -> bool:
    """Whether the database was busy, full or out of reach. SQLite reports a wrong statement in the same class."""
    return getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_ERROR
