"""The vectors of skills' examples, which every assistant asks for at every start. A user's words are never kept.

They are in the user's cache folder, as the encoder is, so losing them costs only time.
"""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_REMEMBERED = 30_000

Encoded = tuple[bytes, int]
"""A vector, and the tokens that were read for it."""


class Examples:
    def __init__(self, file: Path) -> None:
        """Where the file cannot be used, they last as long as the process."""
        self._lock = threading.Lock()
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = _opened(file)
        except (OSError, sqlite3.Error):
            self._connection = _opened(":memory:")

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Encoded]:
        found = {}
        with self._if_possible() as connection:
            for key in keys:
                if row := connection.execute("SELECT vector, tokens FROM examples WHERE key = ?", [key]).fetchone():
                    found[key] = row
        return found

    def remember(self, encoded: Mapping[bytes, Encoded]) -> None:
        with self._if_possible() as connection:
            rows = ((key, *each) for key, each in encoded.items())
            connection.executemany("INSERT OR IGNORE INTO examples VALUES (?, ?, ?)", rows)
            oldest = "DELETE FROM examples WHERE rowid <= (SELECT max(rowid) FROM examples) - ?"
            connection.execute(oldest, [MAX_REMEMBERED])

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _if_possible(self) -> Iterator[sqlite3.Connection]:
        with self._lock, suppress(sqlite3.Error), self._connection:
            yield self._connection


def _opened(file: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=1, check_same_thread=False)
    try:
        connection.execute("CREATE TABLE IF NOT EXISTS examples (key BLOB UNIQUE, vector BLOB, tokens INTEGER)")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
