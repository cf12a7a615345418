"""Everything that can be done with an approval, each as one transaction."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, func, insert, or_, select

from locum.auth.claims import Claims
from locum.contract.action import MAX_ACTION_BYTES, Proposal, action_digest, canonical
from locum.contract.approval import MAX_SWEPT, OPEN_STATES, Approval, Decision, Filing, Outcome, State
from locum.contract.errors import Forbidden, InvalidInput, NotFound, TooLarge, TooMany
from locum.contract.origin import Origin, Origins
from locum.service.database import Database
from locum.service.logs import without_tokens, without_tokens_in
from locum_identity.approvals import lifecycle, store
from locum_identity.approvals.lifecycle import Filed, admit, is_approver
from locum_identity.approvals.view import shown
from locum_identity.registry.entries import Client, Person, Registry
from locum_identity.tables import approvals, filings
from locum_identity.tokens.policy import person_behind

MAX_PENDING = 100
REPEAT_SECONDS = 3600
Party = Person | Client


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


class Ledger:
    """Its methods block, so they are called on a worker thread."""

    def __init__(
        self, database: Database, registry: Callable[[], Registry], clock: Callable[[], float] = time.time
    ) -> None:
        self._registry = registry
        self._database = database
        self._clock = clock

    @property
    def registry(self) -> Registry:
        return self._registry()

    def preview(self, client: Client, subject: Claims, asked: Filing) -> Proposal:
        view = shown(draft(self.registry, client, subject, asked, self._clock()), (), self.registry, None)
        return Proposal(action=view.action, origins=view.origins, approver_role=view.approver_role)

    def file(self, client: Client, subject: Claims, asked: Filing) -> Approval:
        with self._transaction() as (connection, now):
            new = draft(self.registry, client, subject, asked, now)
            return self._shown(connection, [file(connection, new, subject, asked)], client)[0]

    def get(self, party: Party, approval_id: str) -> Approval:
        return self._changed(party, approval_id, lambda filed, _now: filed)

    def page(self, person: Person, state: State | None, limit: int, offset: int) -> list[Approval]:
        theirs = approvals.c.requester == person.id
        deciding = approvals.c.approver_role.in_(person.roles)
        wanted: list[Any] = [or_(theirs, deciding), *([approvals.c.state == state] if state else [])]
        if person.limited_to:
            peers = [p.id for p in self.registry.people.values() if person.limited_to.items() <= p.limited_to.items()]
            wanted.append(approvals.c.requester.in_(peers))
        with self._transaction() as (connection, _):
            found = store.find(connection, *wanted, limit=limit, offset=offset)
            return self._shown(connection, [filed for filed in found if self._sees(person, filed)], person)

    def sweep(self, client: Client, waiting: Sequence[str]) -> list[Approval]:
        """What an agent must act on: its approved actions, and the ends of those that it waits for."""
        own = approvals.c.agent == client.name
        with self._transaction() as (connection, _):
            found = store.find(connection, own, approvals.c.state == "approved", limit=MAX_SWEPT)
            found += store.find(connection, own, approvals.c.id.in_(waiting), approvals.c.state.not_in(OPEN_STATES))
            return self._shown(connection, found, client)

    def decide(self, person: Person, approval_id: str, decision: Decision) -> Approval:
        kept = Decision.model_validate(without_tokens_in(decision.model_dump()))
        return self._changed(person, approval_id, lambda f, now: lifecycle.decide(f, self.registry, person, kept, now))

    def withdraw(self, party: Party, approval_id: str, comment: str | None) -> Approval:
        user, kept = party.id if isinstance(party, Person) else None, without_tokens_in(comment)
        return self._changed(party, approval_id, lambda filed, now: lifecycle.withdraw(filed, user, kept, now))

    def redeem(self, client: Client, approval_id: str) -> Filed:
        with self._transaction() as (connection, now):
            filed = self._visible(connection, client, approval_id)
            return store.change(connection, filed, lifecycle.redeem(filed, self.registry, client, now))

    def settle(self, client: Client, approval_id: str, outcome: Outcome) -> Approval:
        kept = Outcome.model_validate(without_tokens_in(outcome.model_dump()))
        return self._changed(client, approval_id, lambda filed, now: lifecycle.settle(filed, kept, now))

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, float]]:
        """What is overdue expires first, in a transaction of its own that a refusal does not undo."""
        now = self._clock()
        overdue = (approvals.c.state.in_(OPEN_STATES), approvals.c.expires_at <= now)
        with self._database.writing() as connection:
            for filed in store.find(connection, *overdue):
                store.change(connection, filed, lifecycle.lapse(filed, now))
        with self._database.writing() as connection:
            yield connection, now

    def _changed(self, party: Party, approval_id: str, step: Callable[[Filed, float], Filed]) -> Approval:
        with self._transaction() as (connection, now):
            filed = self._visible(connection, party, approval_id)
            return self._shown(connection, [store.change(connection, filed, step(filed, now))], party)[0]

    def _visible(self, connection: Connection, party: Party, approval_id: str) -> Filed:
        for filed in store.find(connection, approvals.c.id == approval_id):
            if self._sees(party, filed):
                return filed
        raise NotFound("There is no such approval.")

    def _sees(self, party: Party, filed: Filed) -> bool:
        if isinstance(party, Client):
            return filed.agent == party.name
        requester = self.registry.people.get(filed.requester)
        return party.id == filed.requester or is_approver(party, filed.approver_role, requester)

    def _shown(self, connection: Connection, found: Sequence[Filed], party: Party) -> list[Approval]:
        turns = store.turns_of(connection, found)
        return [shown(filed, turns[filed.id], self.registry, party) for filed in found]
