"""What an auditor asks: one row for each write, with its arguments and everyone who had a hand in it."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, String, cast, func, or_

from locum.contract.approval import Approval
from locum.contract.audit import WriteQuery
from locum.contract.base import JsonObject
from locum_identity.approvals import store
from locum_identity.approvals.card import shown, title_of
from locum_identity.approvals.lifecycle import Filed
from locum_identity.registry.entries import Registry
from locum_identity.tables import approvals

BATCH = 500


def writes(connection: Connection, registry: Registry, asked: WriteQuery) -> list[Approval]:
    """The latest first. The database narrows them down, and what it cannot tell exactly is told here."""
    wanted, found, offset = list(_narrowing(asked)), list[Filed](), 0
    while len(found) < asked.limit:
        batch = store.find(connection, *wanted, limit=BATCH, offset=offset, by_age=True)
        found += [filed for filed in batch if _fits(filed, registry, asked)]
        if len(batch) < BATCH:
            break
        offset += BATCH
    return [shown(filed, [filed.turn_id], registry, None) for filed in found[: asked.limit]]


def arguments_of(connection: Connection, approval_ids: Collection[str]) -> dict[str, JsonObject]:
    found = store.find(connection, approvals.c.id.in_(approval_ids)) if approval_ids else []
    return {filed.id: filed.action.arguments for filed in found}


def _narrowing(asked: WriteQuery) -> Iterator[Any]:
    columns = approvals.c
    if asked.person:
        people = (columns.requester, columns.first_approver, columns.decided_by)
        yield or_(*(or_(each == asked.person, func.lower(each) == asked.person.lower()) for each in people))
    if asked.state:
        yield columns.state == asked.state
    if asked.since:
        yield columns.created_at >= asked.since.timestamp()
    if asked.until:
        yield columns.created_at < asked.until.timestamp()
    if asked.after:
        last = approvals.alias()
        at = last.select().with_only_columns(last.c.created_at).where(last.c.id == asked.after).scalar_subquery()
        yield or_(columns.created_at < at, (columns.created_at == at) & (columns.id > asked.after))
    if asked.record and asked.record.isascii():
        spelt, places = json.dumps(asked.record)[1:-1], (columns.action, columns.outcome, columns.more)
        yield or_(*(cast(each, String).icontains(spelt, autoescape=True) for each in places))


def _fits(filed: Filed, registry: Registry, asked: WriteQuery) -> bool:
    """A record is found by a whole value, such as an id that the write took or made, or by a part of its name."""
    tool, record = (asked.tool or "").casefold(), (asked.record or "").casefold()
    if tool not in f"{filed.action.name}\n{title_of(filed.action, registry)}".casefold():
        return False
    values = _scalars([filed.action.arguments, filed.outcome.facts if filed.outcome else {}])
    by_name = not record.isdecimal() and any(record in name.casefold() for name in filed.names.values())
    return not record or record in values or by_name


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    else:
        yield str(value).casefold()
