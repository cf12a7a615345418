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
COMPARED = 200


class Said(NamedTuple):
    role: str
    text: str


class Conversations:
    """The history only finds the thread. None of it is passed on, so it cannot put words in the assistant's mouth."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def thread_of(self, user: str, history: Sequence[Said]) -> str | None:
        """One that ends as this history does. An edited history fits none, since "it" would mean something else there.

        A client may drop older messages, so a longer one fits too.
        """
        query = select(conversations).filter_by(user=user, ending=_digests(user, history[-2:]))
        rows, given = await self._database.read(lambda c: c.execute(query).all()), _digests(user, history)
        fitting = [row for row in rows if row.history.endswith(given)]
        best = max(fitting, key=lambda row: (row.history == given, row.expires_at), default=None)
        return best.thread_id if best else None

    async def remember(self, user: str, history: Sequence[Said], thread_id: str) -> None:
        now = time.time()
        row = {"thread_id": thread_id, "user": user, "expires_at": now + KEPT_SECONDS}
        row |= {"ending": _digests(user, history[-2:]), "history": _digests(user, history)}

        def store(connection: Connection) -> None:
            outdated = or_(conversations.c.thread_id == thread_id, conversations.c.expires_at < now)
            connection.execute(delete(conversations).where(outdated))
            connection.execute(insert(conversations), row)

        await self._database.write(store)


def _digests(user: str, history: Sequence[Said]) -> str:
    spelt = (json.dumps([user, each.role, *each.text.split()]) for each in history[-COMPARED:])
    return "".join(hashlib.sha256(each.encode()).hexdigest()[:16] for each in spelt)
