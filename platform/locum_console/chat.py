"""The chat: threads, and a turn as it happens."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import aclosing
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Query
from pydantic import ValidationError
from sse_starlette import EventSourceResponse
from starlette.responses import Response

from locum.contract import events
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import InvalidInput, LocumError, NotFound
from locum.contract.turn import (
    MAX_MESSAGE_CHARACTERS,
    PastTurn,
    StepAnswer,
    Suggestions,
    Thread,
    ThreadSummary,
    TurnRequest,
)
from locum_console.approvals import Card, card_for
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

SHOWN_TURNS = 30
PAGE = 100
RECOVERED_SECONDS = 600
"""An unfinished turn that is older than this is taken up only if the person asks."""


def add_chat(router: APIRouter) -> None:
    @router.get("/")
    async def new_thread(visit: Visiting) -> Response:
        return await _page(visit, None)

    @router.get("/files/{file_id}")
    async def download(visit: Visiting, file_id: str) -> Response:
        return await visit.site.services.download(f"/v1/files/{segment(file_id)}", await visit.assistant_token())

    @router.get("/threads")
    async def threads(
        visit: Visiting,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        search: Annotated[str, Query(max_length=200)] = "",
    ) -> Response:
        wanted = {"limit": PAGE, "offset": offset, "search": search}
        found = (await visit.assistant("GET", "/v1/threads", params=wanted))["threads"]
        listed = [ThreadSummary.model_validate(each) for each in found]
        return await visit.page(
            "threads.html", listed=listed, search=search, more=offset + PAGE if len(listed) == PAGE else None
        )

    @router.get("/threads/{thread_id}")
    async def thread(
        visit: Visiting, thread_id: str, last: Annotated[int, Query(ge=1, le=10**6)] = SHOWN_TURNS
    ) -> Response:
        return await _page(visit, await _thread(visit, thread_id, last))

    @router.post("/threads/{thread_id}/delete")
    async def delete_thread(visit: Visiting, thread_id: str) -> Response:
        await visit.assistant("DELETE", f"/v1/threads/{segment(thread_id)}")
        return visit.go("/")

    @router.post("/turns")
    async def take_turn(visit: Visiting) -> Response:
        # A browser sends a text area's line ends as CRLF.
        given = {
            name: value.replace("\r\n", "\n") for name in TurnRequest.model_fields if (value := visit.form.get(name))
        }
        try:
            request = TurnRequest.model_validate(given)
        except ValidationError as error:
            raise InvalidInput(f"That cannot be sent: {first_fault(error)}.") from None
        if visit.scripted:
            return EventSourceResponse(_updates(visit, request), sep="\n")
        return await visit.turn(request)

    @router.post("/turns/{turn_id}/stop", status_code=204)
    async def stop(visit: Visiting, turn_id: str) -> None:
        """One that has not begun may be waiting for another of its thread, as in a second tab. That stops first."""
        try:
            await visit.assistant("POST", f"/v1/turns/{segment(turn_id)}/stop")
        except NotFound:
            if thread_id := visit.form.get("thread_id"):
                for each in (each for each in (await _thread(visit, thread_id, 1)).turns if each.result is None):
                    await visit.assistant("POST", f"/v1/turns/{segment(each.turn_id)}/stop")
            raise


async def _thread(visit: Visit, thread_id: str, last: int | None) -> Thread:
    path = f"/v1/threads/{segment(thread_id)}"
    return Thread.model_validate(await visit.assistant("GET", path, params={"last": last} if last else {}))


async def _page(visit: Visit, thread: Thread | None) -> Response:
    offered, turns = (
        Suggestions.model_validate(await visit.assistant("GET", "/v1/suggestions")),
        thread.turns if thread else (),
    )
    unfinished = turns[-1] if turns and turns[-1].result is None else None
    return await visit.page(
        "chat.html",
        thread=thread,
        thread_id=thread.id if thread else uuid4().hex,
        turn_id=uuid4().hex,
        cards=await _cards(visit, turns, [each.turn_id for each in turns]),
        offered=offered,
        most=MAX_MESSAGE_CHARACTERS,
        recovers=unfinished
        if unfinished and unfinished.created_at.timestamp() > time.time() - RECOVERED_SECONDS
        else None,
    )


async def _cards(visit: Visit, turns: Sequence[PastTurn], turn_ids: Collection[str]) -> dict[str, Card]:
    """One for each turn that has proposals. An approval that is shown again is on the later card alone."""
    latest = {
        answer.approval_id: (turn.turn_id, answer)
        for turn in turns
        for answer in (turn.result.answers if turn.result else ())
        if answer.approval_id and answer.needs_the_user
    }
    proposals: dict[str, list[StepAnswer]] = {}
    for turn_id, answer in latest.values():
        proposals.setdefault(turn_id, []).append(answer)
    cards = await asyncio.gather(*(card_for(visit, answers, turn_ids) for answers in proposals.values()))
    return dict(zip(proposals, cards, strict=True))


async def _updates(visit: Visit, request: TurnRequest) -> AsyncIterator[str]:
    """What the page's script does with each: `html` is rendered here, and `text` is set as text."""
    try:
        async with aclosing(visit.site.services.turn(await visit.assistant_token(), request)) as happening:
            async for event in happening:
                yield json.dumps({"type": event.type, **await _update(visit, request, event)})
    except LocumError as error:
        yield json.dumps({"type": "error", **error.body()})


async def _update(visit: Visit, request: TurnRequest, event: events.TurnEvent) -> JsonObject:
    if isinstance(event, events.Consulting | events.Answered):
        step = event.answer if isinstance(event, events.Answered) else event
        return {"step": step.step, "html": visit.fragment("lane.html", step=step, ended=step is not event)}
    if not isinstance(event, events.Finished):
        return event.model_dump(mode="json")
    result, turn_id = event.result, request.turn_id or event.result.turn_id
    turn = PastTurn.model_validate(
        {"turn_id": turn_id, "message": request.message, "created_at": time.time(), "result": result}
    )
    cards = await _cards(visit, [turn], [turn_id])
    if any(card.warnings for card in cards.values()):  # A resumed turn shows an earlier one's proposal.
        cards = await _cards(
            visit, [turn], [each.turn_id for each in (await _thread(visit, result.thread_id, None)).turns]
        )
    return {
        "html": visit.fragment("turn.html", turn=turn, cards=cards, latest=True),
        "waiting": len(await visit.waiting()),
    }
