"""Approval cards and the inbox. A card is drawn from identity's record, and from nothing that an agent says."""

import asyncio
import time
from collections.abc import Collection, Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query
from starlette.responses import JSONResponse, Response

from locum.contract.approval import MAX_DECIDED, NO_RULE, OPEN_STATES, Approval, Approvals, in_sets
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, Gone, InvalidInput, LocumError, NotFound
from locum.contract.text import one_line
from locum.contract.turn import PROPOSE_AGAIN, ExplainedTurn, StepAnswer, TurnRequest
from locum_console.filters import STATES, mark_of
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

PAGE = 30
MAX_NEWS = 5


class Card(NamedTuple):
    approvals: Sequence[Approval]
    warnings: Sequence[str] = ()


async def card_for(visit: Visit, answers: Sequence[StepAnswer], turn_ids: Collection[str]) -> Card:
    """The approvals that the answers name, if identity agrees that each is that agent's, for one of these turns."""

    async def behind(answer: StepAnswer) -> Sequence[Approval] | str:
        try:
            approval = await _get(visit, answer.approval_id or "")
            ours = (approval.requester, approval.agent) == (visit.account.user, answer.agent)
            if not ours or set(turn_ids).isdisjoint(approval.turn_ids):
                return f"{answer.agent} named an approval that was not filed for this request, so it is not offered."
            return await _all(visit, approval.together) or [approval]
        except LocumError as error:
            return f"The approval that {answer.agent} named cannot be shown. {error.message}"

    found = await asyncio.gather(*map(behind, answers))
    approvals = {approval.id: approval for each in found if not isinstance(each, str) for approval in each}
    return Card(list(approvals.values()), [each for each in found if isinstance(each, str)])


def add_approvals(router: APIRouter) -> None:
    @router.get("/approvals")
    async def inbox(
        visit: Visiting,
        page: Annotated[int, Query(ge=1, le=10**6)] = 1,
        since: Annotated[float | None, Query(ge=0, le=10**11)] = None,
    ) -> Response:
        now, pending = time.time(), await _listed(visit, state="pending", limit=1000)
        if visit.scripted:
            ended = await _listed(visit, ended_after=since, limit=200) if since else ()
            news = [_news(each) for each in ended if _is_news(each, visit.account.user)][:MAX_NEWS]
            mark = mark_of([*pending, *ended[:1]])
            return JSONResponse({"waiting": sum(a.may_decide for a in pending), "mark": mark, "news": news, "now": now})
        sets = in_sets(pending)
        recent = await _listed(visit, ended_after=0, limit=PAGE + 1, offset=(page - 1) * PAGE)
        others = [each for members in sets if not any(a.may_decide for a in members) for each in members]
        return await visit.page(
            "inbox.html",
            mine=[members for members in sets if any(each.may_decide for each in members)] if page == 1 else [],
            others=[*others, *await _listed(visit, state="approved")] if page == 1 else [],
            recent=recent[:PAGE],
            page=page,
            older=len(recent) > PAGE,
        )

    @router.get("/approvals/{approval_id}")
    async def show(visit: Visiting, approval_id: str, ids: str = "") -> Response:
        return await _shown(visit, await _set_of(visit, approval_id, ids))

    @router.post("/approvals/{approval_id}")
    async def decide(visit: Visiting, approval_id: str) -> Response:
        ids = visit.form.get("ids", approval_id)
        try:
            await _decide(visit, approval_id, ids)
        except (Conflict, Gone, InvalidInput) as error:
            return await _shown(visit, await _set_of(visit, approval_id, ids), error)
        if visit.scripted:
            return await _shown(visit, await _set_of(visit, approval_id, ids))
        return visit.go(f"/approvals/{segment(approval_id)}")

    @router.post("/approvals/{approval_id}/again")
    async def propose_again(visit: Visiting, approval_id: str) -> Response:
        approval = await _get(visit, approval_id)
        if approval.requester != visit.account.user:
            raise Forbidden(f"Only {approval.requester} can propose this again.")
        try:
            found = await visit.assistant("GET", f"/v1/turns/{segment(approval.turn_ids[-1])}")
        except NotFound:
            raise NotFound("The thread in which this was asked for is gone. Ask for it in a new chat.") from None
        thread_id, first = ExplainedTurn.model_validate(found).thread_id, (approval.together or (approval.id,))[0]
        return await visit.turn(TurnRequest(message=PROPOSE_AGAIN, thread_id=thread_id, propose_again=first))


async def _decide(visit: Visit, approval_id: str, ids: str) -> None:
    form = visit.form
    decision, comment = form.get("decision"), form.get("comment", "").strip() or None
    if decision in ("withdraw", "explain"):
        path, body = ("withdrawal", {"comment": comment})
        if decision == "explain":
            path, body = "reason", {"reason": form.get("reason", "")}
        found = await _set_of(visit, approval_id, ids)
        for approval in [each for each in found if each.state == "pending"] or found[:1]:
            await visit.approvals("POST", f"/{approval.id}/{path}", json=body)
    elif "digest" in form:
        body = {"decision": decision, "digest": form["digest"], "comment": comment}
        await visit.approvals("POST", f"/{segment(approval_id)}/decision", json=body)
    else:
        # Only what the person was shown with a box is decided, and in the order in which it was shown.
        ticks = [
            {"id": each, "digest": digest, "decision": decision if f"tick-{each}" in form else "reject"}
            for each in ids.split(",")
            if (digest := form.get(f"digest-{each}"))
        ]
        if decision == "approve" and all(tick["decision"] == "reject" for tick in ticks):
            raise InvalidInput("Nothing is ticked. Tick what is to be carried out, or reject all.")
        asked = {"decisions": ticks, "comment": comment, "if_one_fails": form.get("if_one_fails", "stop")}
        await visit.approvals("POST", "/decisions", json=asked)


async def _get(visit: Visit, approval_id: str) -> Approval:
    return Approval.model_validate(await visit.approvals("GET", f"/{segment(approval_id)}"))


async def _listed(visit: Visit, **query: object) -> Sequence[Approval]:
    return Approvals.model_validate(await visit.approvals("GET", "", params=query)).approvals


async def _all(visit: Visit, ids: Sequence[str]) -> list[Approval]:
    """Mostly they are of one turn, and then two calls get them all."""
    first = [await _get(visit, each) for each in ids[:1]]
    turn = await _listed(visit, turn_id=first[0].turn_id, limit=1000) if len(ids) > 1 else ()
    known = {approval.id: approval for approval in (*first, *turn)}
    return [known.get(each) or await _get(visit, each) for each in ids]


async def _set_of(visit: Visit, approval_id: str, ids: str) -> list[Approval]:
    """Those that a card has shown, or else all that were proposed in the same turn."""
    if ids:
        return await _all(visit, list(dict.fromkeys(ids.split(",")))[:MAX_DECIDED])
    approval = await _get(visit, approval_id)
    sets = in_sets(await _listed(visit, turn_id=approval.turn_id, limit=MAX_DECIDED))
    return next((members for members in sets if any(each.id == approval.id for each in members)), [approval])


async def _shown(visit: Visit, approvals: Sequence[Approval], error: LocumError | None = None) -> Response:
    if not visit.scripted:
        return await visit.page(
            "approval.html", status=error.status if error else 200, approvals=approvals, error=error
        )
    states = {approval.state for approval in approvals}
    html = visit.fragment("card.html", approvals=approvals, problem=error.message if error else None)
    standing = {"running": "approved" in states, "open": not states.isdisjoint(OPEN_STATES)}
    return JSONResponse({"state": approvals[0].state, "mark": mark_of(approvals), "html": html, **standing})


def _is_news(approval: Approval, user: str) -> bool:
    own_doing = approval.decided_by == user or (approval.state == "withdrawn" and approval.comment != NO_RULE)
    return approval.requester == user and not own_doing


def _news(approval: Approval) -> JsonObject:
    by = f" ({approval.decided_by} decided)" if approval.decided_by else ""
    about = "".join(f", {value.name or value.value}" for value in approval.values[:1])[:80]
    return {
        "text": one_line(f"{approval.title}{about}: {STATES[approval.state]}{by}."),
        "path": f"/approvals/{approval.id}",
    }
