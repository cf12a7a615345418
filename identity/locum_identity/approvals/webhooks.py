"""Tell other systems about approvals, in the format of Standard Webhooks. The audit log is the queue."""

import asyncio
import hmac
import json
import logging
import time
from base64 import b64decode, b64encode
from datetime import datetime
from typing import get_args

from sqlalchemy import Connection, func, insert, select, update

from locum.contract.approval import State
from locum.contract.audit import AuditEntry
from locum.contract.errors import InvalidEstate, Unavailable
from locum.estate.secrets import secret_in
from locum.service.database import Database
from locum.service.http import AsyncClient
from locum.service.setup import Setup
from locum_identity.tables import audit_log, counters

log = logging.getLogger(__name__)

POLL_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 300
GIVE_UP_SECONDS = 86_400
_PREFIX = "webhook "
_SKIP = 1000
"""The stored position moves past this many other entries, so that nobody searches them again."""
_EVENTS = ("filed", "endorsed", "reassigned", *get_args(State))
_TOLD = ("approval_id", "tool", "approver_role", "repeats", "by", "code")
"""Not the digest, against which a receiver could try guesses at the arguments."""


class Webhooks:
    def __init__(self, setup: Setup, database: Database, http: AsyncClient) -> None:
        self._database = database
        self._http = http
        self._stored: dict[str, int] = {}
        self._console = setup.addresses.get("console")
        self._hooks = {
            _PREFIX + n: (each.url, _key(each.secret_env)) for n, each in setup.estate.identity.webhooks.items()
        }

    async def run(self) -> None:
        await asyncio.gather(*map(self._keep_up, self._hooks))

    async def delays(self) -> dict[str, float]:
        """For each webhook, the seconds for which its next event has waited."""

        def waited(connection: Connection, name: str) -> float:
            entries, _ = news(connection, name, 0, limit=1)
            return _age(entries[0]) if entries else 0

        return await self._database.read(
            lambda c: {name.removeprefix(_PREFIX): waited(c, name) for name in self._hooks}
        )

    async def _keep_up(self, name: str) -> None:
        """One event at a time, so that they arrive in sequence. Each arrives at least once."""
        pause, after = POLL_SECONDS, None
        while True:
            try:
                after = await self._database.write(lambda c: cursor(c, name)) if after is None else after
                after, pause = await self._deliver(name, after), POLL_SECONDS
            except Exception as error:  # noqa: BLE001 - delivery must outlive any fault
                # Any other error's text may hold the URL, which can be a secret.
                why = error.message if isinstance(error, Unavailable) else type(error).__name__
                log.warning("The %s failed, and will be tried again: %s", name, why)
                after, pause = None, min(2 * pause, LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def _deliver(self, name: str, after: int) -> int:
        entries, head = await self._database.read(lambda connection: news(connection, name, after))
        for entry in entries:
            if _age(entry) < GIVE_UP_SECONDS:
                await self._post(*self._hooks[name], entry)
            else:
                log.error("The %s was never told of entry %s of the audit log", name, entry.sequence)
            await self._advance(name, entry.sequence)
        if not entries and head > self._stored.get(name, 0) + _SKIP:
            await self._advance(name, head)
        return entries[-1].sequence if entries else head

    async def _advance(self, name: str, sequence: int) -> None:
        done = update(counters).where(counters.c.name == name, counters.c.value < sequence).values(value=sequence)
        await self._database.write(lambda connection: connection.execute(done))
        self._stored[name] = sequence

    async def _post(self, url: str, key: bytes, entry: AuditEntry) -> None:
        link = self._console and f"{self._console.url}/approvals/{entry.details['approval_id']}"
        data = {"requester": entry.user, "agent": entry.agent, "turn_id": entry.turn_id, "url": link}
        data |= {key: entry.details[key] for key in _TOLD if key in entry.details}
        body = json.dumps({"type": f"approval.{entry.event}", "timestamp": entry.at, "data": data})
        identifier, now = f"msg_{entry.hash[:32]}", str(int(time.time()))
        signature = b64encode(hmac.digest(key, f"{identifier}.{now}.{body}".encode(), "sha256")).decode()
        headers = {"webhook-id": identifier, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        async with self._http.stream(
            "POST", url, content=body, headers=headers | {"Content-Type": "application/json"}
        ) as reply:
            if not reply.is_success:
                raise Unavailable(f"It answered HTTP {reply.status_code} to {identifier}.")


def _age(entry: AuditEntry) -> float:
    return time.time() - datetime.fromisoformat(entry.at).timestamp()


def _key(variable: str) -> bytes:
    secret = secret_in(variable)
    try:
        return (
            b64decode(secret.removeprefix("whsec_"), validate=True) if secret.startswith("whsec_") else secret.encode()
        )
    except ValueError:
        raise InvalidEstate(f"{variable} starts with whsec_, so the rest of it must be base64.") from None


def _head(connection: Connection) -> int:
    return connection.scalar(select(func.max(audit_log.c.sequence))) or 0


def cursor(connection: Connection, name: str) -> int:
    """A new webhook starts from now."""
    if (known := connection.scalar(select(counters.c.value).filter_by(name=name))) is None:
        connection.execute(insert(counters), {"name": name, "value": (known := _head(connection))})
    return int(known)


def news(
    connection: Connection, name: str, after: int, limit: int = 100, events: tuple[str, ...] = _EVENTS
) -> tuple[list[AuditEntry], int]:
    """Another replica may have delivered some."""
    head, done = _head(connection), connection.scalar(select(counters.c.value).filter_by(name=name)) or 0
    wanted = (audit_log.c.sequence.between(max(after, done) + 1, head), audit_log.c.event.in_(events))
    rows = connection.execute(select(audit_log).where(*wanted).order_by(audit_log.c.sequence).limit(limit)).mappings()
    return [AuditEntry.model_validate(row) for row in rows], head
