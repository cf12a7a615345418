"""Approval cards and the inbox. A card is drawn from identity's record, and from nothing that an agent says."""

from collections.abc import Collection
from typing import NamedTuple

from fastapi import APIRouter
from starlette.responses import JSONResponse, Response

from locum.contract.approval import OPEN_STATES, Approval, Approvals
from locum.contract.errors import Conflict, Gone, InvalidInput, LocumError
from locum.contract.turn import StepAnswer
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

RECENT = 30


class Card(NamedTuple):
    approval: Approval | None
    warning: str | None = None


async def card_for(visit: Visit, answer: StepAnswer, turn_ids: Collection[str]) -> Card:
    """The approval that an answer names, if identity agrees that it is this agent's, for one of these turns."""
    try:
        approval = await _get(visit, answer.approval_id or "")
    except LocumError as error:
        return Card(None, f"The approval that {answer.agent} named cannot be shown. {error.message}")
    if (approval.requester, approval.agent) != (visit.account.user, answer.agent) or set(turn_ids).isdisjoint(
        approval.turn_ids
    ):
        return Card(
            None, f"{answer.agent} named an approval that was not filed for this request, so it is not offered."
        )
    return Card(approval)


def add_approvals(router: APIRouter) -> None:
    @router.get("/approvals")
    async def inbox(visit: Visiting) -> Response:
        if visit.scripted:
            return JSONResponse({"waiting": len(await visit.waiting())})
        found = Approvals.model_validate(await visit.approvals("GET", "", params={"limit": 1000})).approvals
        pending = [each for each in found if each.state == "pending"]
        return await visit.page(
            "inbox.html",
            mine=[each for each in pending if each.may_decide],
            others=[each for each in pending if not each.may_decide],
            recent=[each for each in found if each.state != "pending"][:RECENT],
        )

    @router.get("/approvals/{approval_id}")
    async def show(visit: Visiting, approval_id: str) -> Response:
        return await _shown(visit, await _get(visit, approval_id))

    @router.post("/approvals/{approval_id}")
    async def decide(visit: Visiting, approval_id: str) -> Response:
        decision, path = visit.form.get("decision"), f"/{segment(approval_id)}"
        said = {"comment": visit.form.get("comment", "").strip() or None}
        try:
            if decision == "withdraw":
                await visit.approvals("POST", f"{path}/withdrawal", json=said)
            else:
                await visit.approvals(
                    "POST", f"{path}/decision", json=said | {"decision": decision, "digest": visit.form.get("digest")}
                )
        except (Conflict, Gone, InvalidInput) as error:
            return await _shown(visit, await _get(visit, approval_id), error)
        return await _shown(visit, await _get(visit, approval_id)) if visit.scripted else visit.go(f"/approvals{path}")


async def _get(visit: Visit, approval_id: str) -> Approval:
    return Approval.model_validate(await visit.approvals("GET", f"/{segment(approval_id)}"))


async def _shown(visit: Visit, approval: Approval, error: LocumError | None = None) -> Response:
    if not visit.scripted:
        return await visit.page("approval.html", status=error.status if error else 200, approval=approval, error=error)
    html = visit.fragment("card.html", approval=approval, problem=error.message if error else None)
    return JSONResponse({"state": approval.state, "open": approval.state in OPEN_STATES, "html": html})
