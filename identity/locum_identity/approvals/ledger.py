"""Everything that can be done with an approval, each as one transaction."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice, takewhile
from typing import Any

from sqlalchemy import Connection, or_

from locum.auth.claims import Claims
from locum.contract.action import Proposal
from locum.contract.approval import MAX_SWEPT, OPEN_STATES, Approval, Decision, Decisions, Filing, Outcome, State
from locum.contract.errors import InvalidInput, NotFound
from locum.service.database import Database
from locum.service.logs import without_tokens, without_tokens_in
from locum_identity.approvals import filing, lifecycle, store
from locum_identity.approvals.card import shown
from locum_identity.approvals.lifecycle import Filed
from locum_identity.approvals.rules import is_approver
from locum_identity.registry.entries import Client, Person, Registry
from locum_identity.tables import approvals

Party = Person | Client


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
        first = filing.drafts(self.registry, client, subject, asked, self._clock())[0]
        return Proposal.model_validate(dict(shown(first, (), self.registry, None)))

    def file(self, client: Client, subject: Claims, asked: Filing) -> Approval:
        with self._transaction() as (connection, now):
            new = filing.drafts(self.registry, client, subject, asked, now)
            return self._shown(connection, [filing.file(connection, self.registry, new, subject, asked)], client)[0]

    def get(self, party: Party, approval_id: str) -> Approval:
        return self._changed(party, approval_id, lambda filed, _now: filed)

    def page(
        self,
        person: Person,
        state: State | None,
        limit: int,
        offset: int,
        *,
        turn_id: str | None = None,
        ended_after: float | None = None,
    ) -> list[Approval]:
        """With `ended_after`, only those that have ended since then."""
        ours = (
            approvals.c.requester_id == person.uid,
            approvals.c.first_approver == person.id,
            (approvals.c.requester_id == "") & (approvals.c.requester == person.uid),
        )
        wanted: list[Any] = [or_(*ours, approvals.c.approver_role.in_(person.roles))]
        wanted += [approvals.c.state == state] if state else []
        wanted += [approvals.c.turn_id == turn_id] if turn_id else []
        if ended_after is not None:
            expired = (approvals.c.state == "expired") & (approvals.c.expires_at > ended_after)
            ends = (approvals.c.settled_at > ended_after, approvals.c.decided_at > ended_after, expired)
            wanted += [approvals.c.state.not_in(OPEN_STATES), or_(*ends)]
        size = min(offset + limit, 1000)
        if person.limited_to:
            peers = [p.id for p in self.registry.people.values() if person.limited_to.items() <= p.limited_to.items()]
            wanted.append(approvals.c.requester.in_(peers))
        with self._transaction() as (connection, _):
            # The query finds a few that they may not see, and a page must still be full.
            batches = (store.find(connection, *wanted, limit=size, offset=start) for start in count(0, size))
            seen = (filed for batch in takewhile(bool, batches) for filed in batch if self._sees(person, filed))
            return self._shown(connection, list(islice(seen, offset, offset + limit)), person)

    def sweep(self, client: Client, waiting: Sequence[str]) -> list[Approval]:
        """What an agent must act on: its approved actions whose turn has come, and the ends that it waits for."""
        own = approvals.c.agent == client.name
        with self._transaction() as (connection, _):
            found = store.find(connection, own, approvals.c.state == "approved", limit=MAX_SWEPT)
            if earlier := {each for filed in found for each in filed.follows}:
                still = store.find(connection, approvals.c.id.in_(earlier), approvals.c.state.in_(OPEN_STATES))
                found = [filed for filed in found if {each.id for each in still}.isdisjoint(filed.follows)]
            found += store.find(connection, own, approvals.c.id.in_(waiting), approvals.c.state.not_in(OPEN_STATES))
            return self._shown(connection, found, client)

    def agents_after(self, approval: Approval) -> set[str]:
        """Those with an approved action that waits for it."""
        with self._database.reading() as connection:
            found = store.find(connection, approvals.c.state == "approved", limit=MAX_SWEPT)
        return {filed.agent for filed in found if approval.id in filed.follows}

    def decide(self, person: Person, approval_id: str, decision: Decision) -> Approval:
        kept = Decision.model_validate(without_tokens_in(decision.model_dump()))
        return self._changed(person, approval_id, lambda f, now: lifecycle.decide(f, self.registry, person, kept, now))

    def decide_all(self, person: Person, asked: Decisions) -> list[Approval]:
        if len({tick.id for tick in asked.decisions}) < len(asked.decisions):
            raise InvalidInput("An approval is named twice.")
        comment, decided = without_tokens_in(asked.comment), list[Filed]()
        with self._transaction() as (connection, now):
            for tick in asked.decisions:
                decision = Decision(decision=tick.decision, digest=tick.digest, comment=comment)
                filed = self._visible(connection, person, tick.id)
                after = lifecycle.decide(filed, self.registry, person, decision, now)
                # The first approver's order stands. Two sequences could make each action wait for the other.
                if tick.decision == "approve" and not filed.first_approver:
                    follows = tuple(
                        each.id for each in decided if each.state in OPEN_STATES and filed.id not in each.follows
                    )
                    after = after.model_copy(update={"follows": follows, "stops": asked.if_one_fails == "stop"})
                elif tick.decision == "approve":
                    unticked = {each.id for each in asked.decisions if each.decision == "reject"}
                    after = after.model_copy(
                        update={"follows": tuple(each for each in filed.follows if each not in unticked)}
                    )
                decided.append(store.change(connection, filed, after))
            return self._shown(connection, decided, person)

    def withdraw(self, party: Party, approval_id: str, comment: str | None) -> Approval:
        """An agent takes back all that it filed together, unless some of that has been approved."""
        person, kept = party if isinstance(party, Person) else None, without_tokens_in(comment)
        with self._transaction() as (connection, now):
            filed = self._visible(connection, party, approval_id)
            together = (
                store.find(connection, approvals.c.id.in_(filed.together)) if filed.together and not person else []
            )
            standing = [each for each in together if each.state not in ("rejected", "withdrawn", "expired")]
            for each in standing or [filed]:
                store.change(connection, each, lifecycle.withdraw(each, person, kept, now))
            return self._shown(connection, [self._visible(connection, party, approval_id)], party)[0]

    def give_reason(self, person: Person, approval_id: str, reason: str) -> Approval:
        return self._changed(person, approval_id, lambda f, _: lifecycle.give_reason(f, person, without_tokens(reason)))

    def due(self, client: Client, approval_id: str) -> tuple[Filed, list[Filed]]:
        """An approved action whose turn has come, and those that came before it."""
        with self._transaction() as (connection, now):
            return self._due(connection, client, approval_id, now)

    def note_check(
        self,
        client: Client,
        approval_id: str,
        failure: str | None,
        findings: Sequence[tuple[str, str]],
        asked: bool = True,
    ) -> Approval:
        return self._changed(
            client, approval_id, lambda filed, now: lifecycle.checked(filed, failure, findings, now, asked=asked)
        )

    def redeem(self, client: Client, approval_id: str) -> Filed:
        with self._transaction() as (connection, now):
            filed, _ = self._due(connection, client, approval_id, now)
            return store.change(connection, filed, lifecycle.redeem(filed, self.registry, client, now))

    def settle(self, client: Client, approval_id: str, outcome: Outcome) -> Approval:
        kept, seal = Outcome.model_validate(without_tokens_in(outcome.model_dump())), self.registry.seal
        return self._changed(client, approval_id, lambda filed, now: lifecycle.settle(filed, kept, seal, now))

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, float]]:
        """What is overdue expires first, in a transaction of its own that a refusal does not undo."""
        now = self._clock()
        overdue = (approvals.c.state.in_(OPEN_STATES), approvals.c.expires_at <= now, approvals.c.redemption.is_(None))
        with self._database.writing() as connection:
            if not (lapsed := store.find(connection, *overdue)):
                yield connection, now
                return
            for filed in lapsed:
                store.change(connection, filed, lifecycle.lapse(filed, now))
        with self._database.writing() as connection:
            yield connection, now

    def _due(self, connection: Connection, client: Client, approval_id: str, now: float) -> tuple[Filed, list[Filed]]:
        filed = self._visible(connection, client, approval_id)
        earlier = store.find(connection, approvals.c.id.in_(filed.follows)) if filed.follows else []
        return store.change(connection, filed, lifecycle.in_turn(filed, earlier, now)), earlier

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
        roles = [filed.approver_role, *([filed.first_role] if filed.first_approver == party.id else [])]
        requester = filed.requester_in(self.registry)
        return party.uid == filed.requester_id or any(is_approver(party, role, requester) for role in roles)

    def _shown(self, connection: Connection, found: Sequence[Filed], party: Party) -> list[Approval]:
        if not found:
            return []
        turns = store.turns_of(connection, found)
        twins = store.twins_of(connection, found, self._clock()) if isinstance(party, Person) else {}
        return [shown(filed, turns[filed.id], self.registry, party, twins.get(filed.id, ())) for filed in found]
