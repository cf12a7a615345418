"""File an action, or find the approval that already stands for it."""

import secrets
from uuid import uuid4

from sqlalchemy import Connection, func, insert, select

from locum.auth.claims import Claims
from locum.contract.action import MAX_ACTION_BYTES, action_digest, canonical
from locum.contract.approval import OPEN_STATES, Filing
from locum.contract.errors import Forbidden, InvalidInput, TooLarge, TooMany
from locum.contract.origin import Origin, Origins
from locum.service.redaction import without_tokens, without_tokens_in
from locum_identity.approvals import lifecycle, store
from locum_identity.approvals.lifecycle import Filed
from locum_identity.approvals.rules import admit
from locum_identity.policy import person_behind
from locum_identity.registry.entries import Client, Registry
from locum_identity.tables import approvals, filings

MAX_PENDING = 100
REPEAT_SECONDS = 3600


def draft(registry: Registry, client: Client, subject: Claims, filing: Filing, now: float) -> Filed:
    """The approval that a filing would make, if both the user and the agent have the right."""
    person, action = person_behind(registry, client, subject), filing.action
    if len(canonical(action.model_dump())) > MAX_ACTION_BYTES:
        raise TooLarge(f"An action may hold at most {MAX_ACTION_BYTES:,} bytes.")
    if without_tokens_in(action.model_dump()) != action.model_dump():
        raise InvalidInput("An action is stored, so it may not hold a token.")
    tool, rule = admit(registry, client, person, action)
    return Filed(
        id=secrets.token_hex(8),
        requester=person.id,
        agent=client.name,
        actors=(*subject.actors, client.id),
        turn_id=subject.turn_id or filing.turn_id or uuid4().hex,
        message=without_tokens(filing.message),
        action=action,
        origins=_origins(filing, secret=bool(tool.masked)),
        digest=action_digest(person.id, client.name, action),
        call_digest=action_digest(person.id, client.name, action.model_copy(update={"precondition": {}})),
        masked=tool.masked,
        approver_role=rule.role,
        created_at=now,
        expires_at=now + registry.approval_seconds,
    )


def _origins(filing: Filing, *, secret: bool) -> Origins:
    """A detail could hold part of a secret, or a sum that gives it, so an action that may have one keeps none."""
    return {
        name: Origin.of(origin.source, "" if secret else without_tokens(origin.detail))
        for name, origin in filing.origins.items()
        if name in filing.action.arguments
    }


def file(connection: Connection, new: Filed, subject: Claims, filing: Filing) -> Filed:
    if subject.dry_run:
        raise Forbidden("A dry run files nothing.", code="dry_run")
    turn_id = subject.turn_id or filing.turn_id or subject.jti
    key = {"requester": new.requester, "agent": new.agent, "turn_id": turn_id, "step": filing.step}
    earlier = select(filings.c.approval_id).filter_by(**key).scalar_subquery()
    if found := store.find(connection, approvals.c.id == earlier):
        return found[0]
    filed = _standing(connection, new) or _added(connection, new)
    connection.execute(insert(filings), key | {"approval_id": filed.id})
    return filed


def _standing(connection: Connection, new: Filed) -> Filed | None:
    """The same call, while it waits or is being carried out. One that saw an older record gives way."""
    for same in store.find(connection, approvals.c.call_digest == new.call_digest, approvals.c.state.in_(OPEN_STATES)):
        if same.state == "approved" or (same.digest, same.approver_role) == (new.digest, new.approver_role):
            return same
        store.change(connection, same, lifecycle.withdraw(same, None, f"Replaced by {new.id}.", new.created_at))
    return None


def _added(connection: Connection, new: Filed) -> Filed:
    theirs = (approvals.c.requester == new.requester, approvals.c.state == "pending")
    if connection.execute(select(func.count()).where(*theirs)).scalar_one() >= MAX_PENDING:
        raise TooMany(f"You have {MAX_PENDING} approvals pending; decide or withdraw some first.")
    recent = store.find(
        connection,
        approvals.c.call_digest == new.call_digest,
        approvals.c.state.in_(("executed", "unknown")),
        approvals.c.settled_at > new.created_at - REPEAT_SECONDS,
        limit=1,
    )
    filed = new.model_copy(update={"repeats": recent[0].id}) if recent else new
    store.add(connection, filed)
    return filed
