"""The vectors of skills' examples, which every assistant asks for at every start. A user's words are never kept.

They are in the user's cache folder, as the encoder is, so losing them costs only time.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MAX_REMEMBERED = 30_000

Encoded = tuple[bytes, int]
"""A vector, and the tokens that were read for it."""


class Examples:
    def __init__(self, file: Path) -> None:
        """Where the file cannot be used, nothing is remembered."""
        self._file = file

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Encoded]:
        found = {}
        with suppress(OSError, sqlite3.Error), self._opened() as connection:
            for key in keys:
                if row := connection.execute("SELECT vector, tokens FROM examples WHERE key = ?", [key]).fetchone():
                    found[key] = row
        return found

    def remember(self, encoded: Mapping[bytes, Encoded]) -> None:
        with suppress(OSError, sqlite3.Error), self._opened() as connection:
            rows = ((key, *each) for key, each in encoded.items())
            connection.executemany("INSERT OR IGNORE INTO examples VALUES (?, ?, ?)", rows)
            oldest = "DELETE FROM examples WHERE rowid <= (SELECT max(rowid) FROM examples) - ?"
            connection.execute(oldest, [MAX_REMEMBERED])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._file, timeout=1)) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS examples (key BLOB UNIQUE, vector BLOB, tokens INTEGER)")
            yield connection
