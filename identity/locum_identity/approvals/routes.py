"""The approvals API. People bring a token for `approvals`; agents bring their client credentials."""

import asyncio
import logging
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, BackgroundTasks, Depends, Query

from locum.contract.action import Proposal
from locum.contract.approval import Approval, Approvals, Decision, Filing, Outcome, State, Sweep, Withdrawal
from locum.contract.errors import LocumError
from locum.contract.oauth import WAKE_PATH
from locum.service.http import AsyncClient, RequestError
from locum_identity.approvals.ledger import Ledger, Party
from locum_identity.audit import AuditLog, Event
from locum_identity.callers import Callers
from locum_identity.registry.entries import Client, Person

log = logging.getLogger(__name__)

T = TypeVar("T")


def approval_routes(ledger: Ledger, callers: Callers, audit: AuditLog, http: AsyncClient) -> APIRouter:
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

    @router.get("")
    async def list_approvals(
        person: Annotated[Person, a_person],
        state: State | None = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 200,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> Approvals:
        return Approvals(approvals=tuple(await asyncio.to_thread(ledger.page, person, state, limit, offset)))

    @router.get("/{approval_id}")
    async def get_approval(party: Annotated[Party, either], approval_id: str) -> Approval:
        return await asyncio.to_thread(ledger.get, party, approval_id)

    @router.post("/{approval_id}/decision")
    async def decide(
        person: Annotated[Person, a_person], approval_id: str, decision: Decision, after: BackgroundTasks
    ) -> Approval:
        refused = _refused("decision", person, approval_id)
        approval = await audited(lambda: ledger.decide(person, approval_id, decision), refused)
        after.add_task(wake, approval.agent)
        return approval

    @router.post("/{approval_id}/withdrawal")
    async def withdraw(
        party: Annotated[Party, either], approval_id: str, after: BackgroundTasks, said: Withdrawal | None = None
    ) -> Approval:
        refused = _refused("withdrawal", party, approval_id)
        approval = await audited(lambda: ledger.withdraw(party, approval_id, said.comment if said else None), refused)
        after.add_task(wake, approval.agent)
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
    async def settle(client: Annotated[Client, an_agent], approval_id: str, outcome: Outcome) -> Approval:
        refused = _refused("outcome", client, approval_id)
        return await audited(lambda: ledger.settle(client, approval_id, outcome), refused)

    return router


def _refused(request: str, party: Party, approval_id: str) -> Event:
    user, agent = (party.id, None) if isinstance(party, Person) else (None, party.name)
    return Event("refused", user, agent, details={"request": request, "approval_id": approval_id[:64]})
