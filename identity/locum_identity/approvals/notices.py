"""Tell approvers of a request, and requesters of its outcome, by mail or in a team's chat.

A notice has a link and the action's title, and none of its arguments. It is worded when it is sent, so that a turn's
proposals make one notice, and what has been decided meanwhile makes none.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from sqlalchemy import Connection, Row, delete, insert, select, update

from locum.contract.approval import NO_RULE, OPEN_STATES
from locum.contract.errors import InvalidEstate
from locum.estate.secrets import secret_in
from locum.service.background import every
from locum.service.database import Database
from locum.service.setup import Setup
from locum_identity.approvals import store
from locum_identity.approvals.card import title_of
from locum_identity.approvals.lifecycle import Filed
from locum_identity.approvals.webhooks import GIVE_UP_SECONDS, POLL_SECONDS, cursor, news
from locum_identity.registry.entries import Registry
from locum_identity.registry.registrar import Registrar
from locum_identity.tables import approvals, counters, notices

log = logging.getLogger(__name__)

GATHER_SECONDS = 2
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 30, 900
AT_ONCE = 4
REQUEST, OUTCOME = "request", "outcome"
_CURSOR = "notices"
_ENDS = {
    "executed": "carried out",
    "rejected": "rejected",
    "withdrawn": "withdrawn, since no approval rule covers it any more",
    "expired": "not decided in time",
    "failed": "approved, but not carried out",
    "unknown": "approved, and it is not known whether it was carried out",
}
_KINDS = dict.fromkeys(("filed", "endorsed", "reassigned"), REQUEST) | dict.fromkeys(_ENDS, OUTCOME)


class Notice(NamedTuple):
    title: str
    body: str


class Notices:
    def __init__(self, setup: Setup, database: Database, registrar: Registrar) -> None:
        self._database = database
        self._registrar = registrar
        self._console = setup.addresses.get("console")
        self._urls = {name: secret_in(each.url_env) for name, each in setup.estate.identity.notices.items()}
        for name, each in setup.estate.identity.notices.items():
            check_url(name, each.url_env, self._urls[name])
        if self._urls:
            with database.writing() as connection:
                cursor(connection, _CURSOR)

    async def run(self) -> None:
        if self._urls:
            await every(2 * POLL_SECONDS, self._round)

    async def _round(self) -> None:
        await asyncio.gather(*map(self._send, await self._database.write(self._due)))

    def _due(self, connection: Connection) -> Sequence[Row[Any]]:
        """Queue what the audit log has gained, and claim what is due. A claim lapses, so a failure is tried again."""
        now, (entries, head) = time.time(), news(connection, _CURSOR, 0, events=tuple(_KINDS))
        for entry in entries:
            for filed in store.find(connection, approvals.c.id == entry.details["approval_id"]):
                for channel, recipient in self._recipients(filed, kind := _KINDS[entry.event]):
                    key = {"channel": channel, "recipient": recipient, "turn_id": filed.turn_id, "kind": kind}
                    times = {"made_at": now, "due_at": now + GATHER_SECONDS}
                    connection.execute(delete(notices).filter_by(**key))
                    connection.execute(insert(notices), key | times | {"approval_id": filed.id})
        reached = entries[-1].sequence if entries else head
        connection.execute(
            update(counters).filter_by(name=_CURSOR).where(counters.c.value < reached), {"value": reached}
        )
        due = connection.execute(select(notices).where(notices.c.due_at <= now).order_by("due_at").limit(AT_ONCE)).all()
        for row in due:
            pause = min(max(now - row.made_at, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
            connection.execute(update(notices).filter_by(**_key(row)).values(due_at=now + pause))
        return due

    def _recipients(self, filed: Filed, kind: str) -> Iterator[tuple[str, str]]:
        """Each channel with a user's name, or with none if it is a team's."""
        registry = self._registrar.registry
        for channel, url in self._urls.items():
            for name in registry.people if _is_mail(url) else [""]:
                if _concerns(filed, kind, name, registry) and (not name or registry.estate.users[name].email):
                    yield channel, name

    async def _send(self, row: Row[Any]) -> None:
        registry, url = self._registrar.registry, self._urls.get(row.channel)
        user = registry.estate.users.get(row.recipient)
        notice = await self._database.read(lambda connection: self._worded(connection, row))
        if notice and url and (not row.recipient or (user and user.email)):
            sender = _library().Apprise(_addressed(url, (user and user.email) or ""))
            if not await asyncio.to_thread(sender.notify, notice.body, notice.title, body_format="text"):
                last = time.time() > row.made_at + GIVE_UP_SECONDS
                log.warning("A notice to %s was not sent%s", row.channel, "" if last else ", and will be tried again")
                if not last:
                    return
        done = delete(notices).filter_by(**_key(row), made_at=row.made_at)
        await self._database.write(lambda connection: connection.execute(done))

    def _worded(self, connection: Connection, row: Row[Any]) -> Notice | None:
        registry, turn = self._registrar.registry, store.find(connection, approvals.c.turn_id == row.turn_id)
        requesters = [filed.requester_id for filed in turn if filed.id == row.approval_id]
        ours = sorted((filed for filed in turn if filed.requester_id in requesters), key=lambda filed: filed.place)
        told = [filed for filed in ours if _concerns(filed, row.kind, row.recipient, registry)]
        # The last of a set to be carried out brings a notice of its own.
        if not told or (row.kind == OUTCOME and any(filed.state == "approved" for filed in ours)):
            return None
        lines = Counter(
            title_of(filed.action, registry) + (f": {_ENDS[filed.state]}" if row.kind == OUTCOME else "")
            for filed in told
        )
        listed = [f"{line}{f' ({count} times)' if count > 1 else ''}" for line, count in lines.items()]
        where = f"{self._console.url}/approvals/{told[0].id}" if self._console else f"locum approvals show {told[0].id}"
        requester, what = told[0].requester, listed[0] if len(told) == 1 else f"{len(told)} changes"
        if row.kind == REQUEST:
            title, then = f"{requester} asks for approval: {what}", "See it and decide"
        else:
            title, then = (
                f"{'Your' if row.recipient else requester + chr(0x2019) + 's'} request has ended: {what}",
                "See it",
            )
        return Notice(title, "\n".join([*listed, "", f"{then}: {where}"]))


def check_url(channel: str, variable: str, url: str) -> None:
    if not _library().Apprise().add(_addressed(url, "someone@example.com")):
        raise InvalidEstate(f"{variable}, for the notices {channel}, does not hold a URL that Apprise knows.")


def _concerns(filed: Filed, kind: str, user: str, registry: Registry) -> bool:
    """Nobody is told of what they have just done themselves. No user stands for a team."""
    if kind == REQUEST:
        waits = filed.state == "pending" and filed.approver_role is not None
        return waits and (not user or (user in registry.people and filed.awaits(registry.people[user], registry)))
    if (
        filed.state in OPEN_STATES
        or filed.state not in _ENDS
        or (filed.state == "withdrawn" and filed.comment != NO_RULE)
    ):
        return False
    if not user:
        return filed.approver_role is not None
    own_doing = filed.approver_role is None and filed.state in ("executed", "rejected")
    return user == filed.requester and filed.requester_in(registry) is not None and not own_doing


def _key(row: Row[Any]) -> dict[str, str]:
    return {column.name: getattr(row, column.name) for column in notices.primary_key}


def _is_mail(url: str) -> bool:
    return urlsplit(url).scheme in ("mailto", "mailtos")


def _addressed(url: str, email: str) -> str:
    parts = urlsplit(url)
    query = urlencode([*parse_qsl(parts.query), ("to", email)], quote_via=quote)
    return parts._replace(query=query).geturl() if _is_mail(url) else url


def _library() -> Any:
    logging.getLogger("apprise").setLevel(logging.ERROR)  # Its warnings name people's addresses.
    try:
        return import_module("apprise")
    except ImportError:
        raise InvalidEstate("identity.notices needs an extra: pip install 'locum[notices]'.") from None
