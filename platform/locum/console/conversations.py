"""Which thread a chat client's conversation belongs to. Such a client sends its history, and no id."""

import hashlib
import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select

from locum.console.tables import conversations
from locum.service.database import Database

KEPT_SECONDS = 30 * 86_400


class Said(NamedTuple):
    role: str
    text: str


class Conversations:
    """The history only finds the thread. None of it is passed on, so it cannot put words in the assistant's mouth."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def thread_of(self, user: str, history: Sequence[Said]) -> str | None:
        query = select(conversations.c.hash, conversations.c.thread_id).where(
            conversations.c.hash.in_(hashes := _hashes(user, history))
        )
        found = await self._database.read(
            lambda connection: {row.hash: row.thread_id for row in connection.execute(query)}
        )
        return next((found[each] for each in hashes if each in found), None)

    async def remember(self, user: str, history: Sequence[Said], thread_id: str) -> None:
        hashes, now = _hashes(user, history), time.time()

        def store(connection: Connection) -> None:
            connection.execute(
                delete(conversations).where(or_(conversations.c.hash.in_(hashes), conversations.c.expires_at < now))
            )
            row = {"user": user, "thread_id": thread_id, "expires_at": now + KEPT_SECONDS}
            connection.execute(insert(conversations), [row | {"hash": each} for each in hashes])

        await self._database.write(store)


def _hashes(user: str, history: Sequence[Said]) -> list[str]:
    """Of all of it; and of its last exchange, for a client that drops older messages."""
    spelt = [[each.role, *each.text.split()] for each in history]
    return [
        hashlib.sha256(json.dumps([user, kind, part]).encode()).hexdigest()
        for kind, part in enumerate((spelt, spelt[-2:]))
    ]
