"""Approvals in the database. Each change of state is audited in its own transaction."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, RowMapping, String, cast, insert, select, update

from locum.contract.approval import OPEN_STATES
from locum.contract.base import JsonObject
from locum.service.seal import Seal
from locum_identity.approvals.lifecycle import Filed, orphan, reassign
from locum_identity.audit import Event, append
from locum_identity.registry.entries import Registry
from locum_identity.tables import approvals, filings

TWIN_SECONDS = 86_400
_COLUMNS = set(approvals.c.keys()) - {"more"}


def find(
    connection: Connection, *conditions: Any, limit: int | None = None, offset: int = 0, by_age: bool = False
) -> list[Filed]:
    """The latest come first. Unless `by_age` is set, those that wait for a decision come before all others."""
    ordering = (*([] if by_age else [approvals.c.state != "pending"]), approvals.c.created_at.desc(), approvals.c.id)
    query = select(approvals).where(*conditions).order_by(*ordering).limit(limit).offset(offset)
    return [_filed(row) for row in connection.execute(query).mappings()]


def turns_of(connection: Connection, found: Sequence[Filed]) -> dict[str, list[str]]:
    """Actions that were filed together are shown together, and the filing names the first."""
    later: dict[str, list[str]] = {(filed.together or (filed.id,))[0]: [] for filed in found}
    query = select(filings.c.approval_id, filings.c.turn_id).where(filings.c.approval_id.in_(later))
    for approval_id, turn_id in connection.execute(query):
        later[approval_id].append(turn_id)
    return {f.id: list(dict.fromkeys([f.turn_id, *later[(f.together or (f.id,))[0]]])) for f in found}


def twins_of(connection: Connection, found: Sequence[Filed], now: float) -> dict[str, list[Filed]]:
    """For each that is pending, other people's approvals for the same call that are open or have just run."""
    digests = {filed.work_digest for filed in found if filed.state == "pending"} - {""}
    ran = approvals.c.state.in_(("executed", "unknown")) & (approvals.c.settled_at > now - TWIN_SECONDS)
    wanted = (approvals.c.work_digest.in_(digests), approvals.c.state.in_(OPEN_STATES) | ran)
    alike: dict[str, list[Filed]] = {}
    for each in find(connection, *wanted) if digests else ():
        alike.setdefault(each.work_digest, []).append(each)
    return {f.id: [twin for twin in alike.get(f.work_digest, ()) if twin.requester_id != f.requester_id] for f in found}


def add(connection: Connection, filed: Filed) -> None:
    connection.execute(insert(approvals), _row(filed))
    append(connection, [_event("filed", filed, approver_role=filed.approver_role, repeats=filed.repeats)])


def change(connection: Connection, before: Filed, after: Filed) -> Filed:
    if after != before:
        connection.execute(update(approvals).where(approvals.c.id == after.id), _row(after))
        append(connection, filter(None, [_event_of(before, after)]))
    return after


def end_those_of(connection: Connection, *, agent: str | None = None, user: str | None = None) -> None:
    """An action that is being carried out for a user who has gone still ends by its receipt."""
    theirs = approvals.c.agent == agent if agent else (approvals.c.requester == user) & approvals.c.redemption.is_(None)
    for filed in find(connection, theirs, approvals.c.state.in_(OPEN_STATES)):
        change(connection, filed, orphan(filed, time.time()))


def follow_rules(connection: Connection, registry: Registry) -> None:
    for filed in find(connection, approvals.c.state == "pending"):
        change(connection, filed, reassign(filed, registry, time.time()))


def seal_older(connection: Connection, seal: Seal) -> int:
    """Format 1 stored masked arguments in the clear. A migration has no secret to seal them with."""
    older = find(connection, approvals.c.sealed.is_(None), cast(approvals.c.masked, String) != "[]")
    return len([change(connection, filed, filed.closed(seal)) for filed in older])


def _filed(row: RowMapping) -> Filed:
    # During an upgrade, a replica of format 1 stores no id. Every user's id was then their name.
    return Filed.model_validate({**row["more"], **row, "requester_id": row["requester_id"] or row["requester"]})


def _row(filed: Filed) -> JsonObject:
    """What no query looks at shares one column."""
    more = filed.model_dump(mode="json", exclude=_COLUMNS, exclude_defaults=True)
    return filed.model_dump(mode="json", include=_COLUMNS) | {"more": more}


def _event_of(before: Filed, after: Filed) -> Event | None:
    if after.state != before.state:
        by = after.decided_by if after.state != "expired" else None
        return _event(after.state, after, **({"code": after.outcome.code} if after.outcome else {"by": by}))
    if after.redemption and not before.redemption:
        return _event("redeemed", after)
    if after.first_approver and not before.first_approver:
        return _event("endorsed", after, by=after.first_approver, approver_role=after.approver_role)
    if (after.approver_role, after.second_approver_role) != (before.approver_role, before.second_approver_role):
        return _event("reassigned", after, approver_role=after.approver_role)
    return None


def _event(name: str, filed: Filed, **more: object) -> Event:
    details = {"approval_id": filed.id, "tool": filed.action.name, "digest": filed.digest}
    given = {key: value for key, value in more.items() if value is not None}
    return Event(name, filed.requester, filed.agent, filed.turn_id, details | given)
