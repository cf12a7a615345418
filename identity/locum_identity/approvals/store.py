"""Approvals in the database. Each change of state is audited in its own transaction."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, insert, select, update

from locum.contract.approval import OPEN_STATES
from locum_identity.approvals.lifecycle import Filed, orphan
from locum_identity.audit import Event, append
from locum_identity.tables import approvals, filings


def find(connection: Connection, *conditions: Any, limit: int | None = None, offset: int = 0) -> list[Filed]:
    """Those that wait for a decision come first, and then the latest."""
    ordering = (approvals.c.state != "pending", approvals.c.created_at.desc(), approvals.c.id)
    query = select(approvals).where(*conditions).order_by(*ordering).limit(limit).offset(offset)
    return [Filed.model_validate(row) for row in connection.execute(query).mappings()]


def turns_of(connection: Connection, found: Sequence[Filed]) -> dict[str, list[str]]:
    turns = {filed.id: [filed.turn_id] for filed in found}
    query = select(filings.c.approval_id, filings.c.turn_id).where(filings.c.approval_id.in_(turns))
    for approval_id, turn_id in connection.execute(query):
        if turn_id not in turns[approval_id]:
            turns[approval_id].append(turn_id)
    return turns


def add(connection: Connection, filed: Filed) -> None:
    connection.execute(insert(approvals), filed.model_dump(mode="json"))
    append(connection, [_event("filed", filed, approver_role=filed.approver_role, repeats=filed.repeats)])


def change(connection: Connection, before: Filed, after: Filed) -> Filed:
    if after != before:
        connection.execute(update(approvals).where(approvals.c.id == after.id), after.model_dump(mode="json"))
        if after.state == before.state:
            event = _event("redeemed", after)
        elif after.outcome:
            event = _event(after.state, after, code=after.outcome.code)
        else:
            event = _event(after.state, after, by=after.decided_by if after.state != "expired" else None)
        append(connection, [event])
    return after


def end_those_of(connection: Connection, *, agent: str | None = None, user: str | None = None) -> None:
    """An action that is being carried out for a user who has gone still ends by its receipt."""
    theirs = approvals.c.agent == agent if agent else (approvals.c.requester == user) & approvals.c.redemption.is_(None)
    for filed in find(connection, theirs, approvals.c.state.in_(OPEN_STATES)):
        change(connection, filed, orphan(filed, time.time()))


def _event(name: str, filed: Filed, **more: object) -> Event:
    details = {"approval_id": filed.id, "tool": filed.action.name, "digest": filed.shown_digest}
    given = {key: value for key, value in more.items() if value is not None}
    return Event(name, filed.requester, filed.agent, filed.turn_id, details | given)
