"""The audit log: append-only, and chained by hashes. It holds no token, and no action's arguments."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select

from locum.contract.audit import FIRST_PREVIOUS, AuditEntry, entry_hash
from locum.contract.base import JsonObject
from locum.service.database import Database
from locum.service.logs import without_tokens_in
from locum_identity.tables import audit_log

ONCE_SECONDS = 3600
_LAST = select(audit_log.c.sequence, audit_log.c.hash).order_by(audit_log.c.sequence.desc()).limit(1)
_DECISIONS = ("endorsed", "approved", "rejected")
_INSERT = insert(audit_log)


@dataclass(frozen=True)
class Event:
    event: str
    user: str | None = None
    agent: str | None = None
    turn_id: str | None = None
    details: JsonObject = field(default_factory=dict)
    once: str | None = None
    """Events with the same key are recorded once an hour, so that one fault cannot fill the log."""


def append(connection: Connection, events: Iterable[Event]) -> None:
    """Record events in the transaction that causes them."""
    sequence, previous = connection.execute(_LAST).first() or (0, FIRST_PREVIOUS)
    at, rows = datetime.now(UTC).isoformat(timespec="milliseconds"), []
    for event in events:
        sequence += 1
        fields = {name: value for name, value in vars(event).items() if name != "once"}
        row = {**without_tokens_in(fields), "sequence": sequence, "at": at, "previous": previous}
        previous = entry_hash(row)
        rows.append(row | {"hash": previous})
    if rows:
        connection.execute(_INSERT, rows)


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batch: tuple[list[Event], asyncio.Task[None]] | None = None
        self._writing = asyncio.Lock()
        self._told: OrderedDict[str, float] = OrderedDict()

    async def record(self, *happened: Event) -> None:
        """Returns once they are stored. Events that arrive during one commit share the next."""
        if not (new := list(filter(self._is_news, happened))):
            return
        if self._batch is None:
            events: list[Event] = []
            self._batch = events, asyncio.create_task(self._commit(events))
        events, commit = self._batch
        events.extend(new)
        await asyncio.shield(commit)

    def _is_news(self, event: Event) -> bool:
        if not event.once:
            return True
        now = time.monotonic()
        while self._told and next(iter(self._told.values())) < now - ONCE_SECONDS:
            self._told.popitem(last=False)
        if event.once in self._told:
            return False
        self._told[event.once] = now
        return True

    async def page(
        self, after: int, limit: int, before: int | None = None, person: str | None = None, **equal_to: str | None
    ) -> list[AuditEntry]:
        """With `before`, the newest come first. A `person` is whom an entry is about, or who decided an approval."""
        wanted = [audit_log.c[name] == value for name, value in equal_to.items() if value is not None]
        decided = audit_log.c.event.in_(_DECISIONS) & (audit_log.c.details["by"].as_string() == person)
        wanted += [] if person is None else [(audit_log.c.user == person) | decided]
        wanted += [] if before is None else [audit_log.c.sequence < before]
        ordering = audit_log.c.sequence if before is None else audit_log.c.sequence.desc()
        query = select(audit_log).where(audit_log.c.sequence > after, *wanted).order_by(ordering)
        rows = await self._database.read(lambda connection: connection.execute(query.limit(limit)).mappings().all())
        return [AuditEntry.model_validate(row) for row in rows]

    async def _commit(self, events: list[Event]) -> None:
        async with self._writing:
            self._batch = None
            await self._database.write(lambda connection: append(connection, events))
