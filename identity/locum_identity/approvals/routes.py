"""The approvals API. People bring a token for `approvals`; agents bring their client credentials."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, BackgroundTasks, Depends, Query

from locum.contract.action import Proposal
from locum.contract.approval import (
    OPEN_STATES,
    Approval,
    Approvals,
    Decision,
    Decisions,
    Filing,
    Outcome,
    Reason,
    State,
    Sweep,
    Withdrawal,
)
from locum.contract.base import Identifier
from locum.contract.errors import LocumError
from locum.contract.oauth import WAKE_PATH
from locum.service.http import AsyncClient, RequestError
from locum_identity.approvals.conditions import Conditions
from locum_identity.approvals.ledger import Ledger, Party
from locum_identity.audit import AuditLog, Event
from locum_identity.callers import Callers
from locum_identity.registry.entries import Client, Person

log = logging.getLogger(__name__)

T = TypeVar("T")


def approval_routes(
    ledger: Ledger, conditions: Conditions, callers: Callers, audit: AuditLog, http: AsyncClient
) -> APIRouter:
    router = APIRouter(prefix="/v1/approvals")
    a_person, an_agent, either = Depends(callers.approver), Depends(callers.client), Depends(callers.party)

    async def audited(work: Callable[[], T], refused: Event) -> T:
        try:
            return await asyncio.to_thread(work)
        except LocumError as error:
            refused.details["code"] = error.code
            await audit.record(refused)
            raise

    async def wake(agent: str) -> None:
        """Only a hint: the agent also sweeps."""
        try:
            if pin := ledger.registry.pins.get(agent):
                await http.post(pin.url + WAKE_PATH, timeout=2)
        except RequestError:
            log.info("%s could not be told of a decision, and will find it when it sweeps", agent)

    async def wake_for(*changed: Approval) -> None:
        """Their agents, and those whose actions waited for them."""
        agents = {approval.agent for approval in changed if approval.state not in ("pending", "executed")}
        for approval in (each for each in changed[-1:] if each.state not in OPEN_STATES):
            agents |= await asyncio.to_thread(ledger.agents_after, approval)
        await asyncio.gather(*map(wake, agents))

    @router.get("")
    async def list_approvals(
        person: Annotated[Person, a_person],
        state: State | None = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 200,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        turn_id: Identifier | None = None,
        ended_after: Annotated[float | None, Query(ge=0, le=10**11)] = None,
    ) -> Approvals:
        narrower = partial(ledger.page, turn_id=turn_id, ended_after=ended_after)
        return Approvals(approvals=tuple(await asyncio.to_thread(narrower, person, state, limit, offset)))

    @router.post("/decisions")
    async def decide_all(person: Annotated[Person, a_person], asked: Decisions, after: BackgroundTasks) -> Approvals:
        refused = _refused("decision", person, asked.decisions[0].id)
        decided = await audited(lambda: ledger.decide_all(person, asked), refused)
        after.add_task(wake_for, *decided)
        return Approvals(approvals=tuple(decided))

    @router.post("/{approval_id}/reason")
    async def give_reason(person: Annotated[Person, a_person], approval_id: str, given: Reason) -> Approval:
        return await asyncio.to_thread(ledger.give_reason, person, approval_id, given.reason)

    @router.post("/{approval_id}/check")
    async def check(client: Annotated[Client, an_agent], approval_id: str) -> Approval:
        return await conditions.check(client, approval_id)

    @router.get("/{approval_id}")
    async def get_approval(party: Annotated[Party, either], approval_id: str) -> Approval:
        return await asyncio.to_thread(ledger.get, party, approval_id)

    @router.post("/{approval_id}/decision")
    async def decide(
        person: Annotated[Person, a_person], approval_id: str, decision: Decision, after: BackgroundTasks
    ) -> Approval:
        refused = _refused("decision", person, approval_id)
        approval = await audited(lambda: ledger.decide(person, approval_id, decision), refused)
        after.add_task(wake_for, approval)
        return approval

    @router.post("/{approval_id}/withdrawal")
    async def withdraw(
        party: Annotated[Party, either], approval_id: str, after: BackgroundTasks, said: Withdrawal | None = None
    ) -> Approval:
        refused = _refused("withdrawal", party, approval_id)
        approval = await audited(lambda: ledger.withdraw(party, approval_id, said.comment if said else None), refused)
        after.add_task(wake_for, approval)
        return approval

    @router.post("")
    async def file(client: Annotated[Client, an_agent], filing: Filing) -> Approval:
        subject = await callers.subject(client, filing.subject_token)
        details = {"request": "filing", "tool": filing.action.name}
        refused = Event("refused", subject.sub, client.name, subject.turn_id, details)
        return await audited(lambda: ledger.file(client, subject, filing), refused)

    @router.post("/preview")
    async def preview(client: Annotated[Client, an_agent], filing: Filing) -> Proposal:
        return ledger.preview(client, await callers.subject(client, filing.subject_token), filing)

    @router.post("/sweep")
    async def sweep(client: Annotated[Client, an_agent], asked: Sweep) -> Approvals:
        return Approvals(approvals=tuple(await asyncio.to_thread(ledger.sweep, client, asked.waiting)))

    @router.post("/{approval_id}/outcome")
    async def settle(
        client: Annotated[Client, an_agent], approval_id: str, outcome: Outcome, after: BackgroundTasks
    ) -> Approval:
        refused = _refused("outcome", client, approval_id)
        approval = await audited(lambda: ledger.settle(client, approval_id, outcome), refused)
        after.add_task(wake_for, approval)
        return approval

    return router


def _refused(request: str, party: Party, approval_id: str) -> Event:
    user, agent = (party.id, None) if isinstance(party, Person) else (None, party.name)
    return Event("refused", user, agent, details={"request": request, "approval_id": approval_id[:64]})
