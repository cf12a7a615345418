"""The assistant's own HTTP API."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, Query
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import Response

from locum.auth.claims import Caller
from locum.auth.verifier import Verifier
from locum.contract.base import Frozen
from locum.contract.diagnosis import Diagnosis
from locum.contract.errors import LocumError
from locum.contract.events import Failed, Finished, TurnEvent
from locum.contract.turn import ExplainedTurn, Explanation, Suggestions, Thread, ThreadSummary, TurnRequest, TurnResult
from locum_agents.assistant.api import views
from locum_agents.assistant.api.diagnosis import Doctor
from locum_agents.assistant.context import Means
from locum_agents.assistant.turn.turns import Turns


class ThreadPage(Frozen):
    threads: list[ThreadSummary]


def assistant_routes(verifier: Verifier, turns: Turns, means: Means, doctor: Doctor) -> APIRouter:
    router, signed_in = APIRouter(prefix="/v1"), Depends(verifier.caller)

    async def has_room(asked: TurnRequest) -> None:
        turns.refuse_if_overloaded(asked)

    @router.post("/turns", response_model=TurnResult, dependencies=[Depends(has_room)])
    async def take_turn(
        caller: Annotated[Caller, signed_in],
        asked: TurnRequest,
        accept: Annotated[str, Header()] = "",
    ) -> Response:
        if "text/event-stream" in accept:
            events: asyncio.Queue[TurnEvent] = asyncio.Queue()
            await turns.start(caller, asked, events.put_nowait)
            return EventSourceResponse(_stream(events))
        outcome = await asyncio.shield(await turns.start(caller, asked, lambda _event: None))
        if isinstance(outcome, LocumError):
            raise outcome
        return Response(outcome.model_dump_json(), media_type="application/json")

    @router.post("/explanations")
    async def explain(caller: Annotated[Caller, signed_in], asked: TurnRequest) -> Explanation:
        return await views.explain(means, caller, asked)

    @router.post("/turns/{turn_id}/stop", status_code=204)
    async def stop_turn(caller: Annotated[Caller, signed_in], turn_id: str) -> None:
        await turns.stop(caller.user, turn_id)

    @router.get("/turns/{turn_id}")
    async def get_turn(caller: Annotated[Caller, signed_in], turn_id: str) -> ExplainedTurn:
        return await means.threads.turn(caller.user, turn_id)

    @router.get("/suggestions")
    async def suggest(caller: Annotated[Caller, signed_in]) -> Suggestions:
        return await views.suggest(means, caller)

    @router.get("/threads")
    async def list_threads(
        caller: Annotated[Caller, signed_in],
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        search: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")] = "",
    ) -> ThreadPage:
        return ThreadPage(threads=await means.threads.page(caller.user, limit, offset, search))

    @router.get("/threads/{thread_id}")
    async def get_thread(
        caller: Annotated[Caller, signed_in],
        thread_id: str,
        last: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    ) -> Thread:
        return await views.read_thread(means, caller, thread_id, last)

    @router.delete("/threads/{thread_id}", status_code=204)
    async def delete_thread(caller: Annotated[Caller, signed_in], thread_id: str) -> None:
        await means.threads.delete(caller.user, thread_id)

    @router.get("/files/{file_id}")
    async def get_file(caller: Annotated[Caller, signed_in], file_id: str) -> Response:
        """It is always a download, since a foreign agent chose its content and its type."""
        sent = await means.threads.foreign.file(caller.user, file_id)
        named = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(sent.name, safe='')}"}
        return Response(sent.content, headers=named, media_type="application/octet-stream")

    @router.post("/diagnosis")
    async def diagnose(caller: Annotated[Caller, signed_in]) -> Diagnosis:
        return await doctor.diagnose(caller)

    return router


async def _stream(events: asyncio.Queue[TurnEvent]) -> AsyncIterator[ServerSentEvent]:
    while True:
        event = await events.get()
        yield ServerSentEvent(event.model_dump_json(), event=event.type)
        if isinstance(event, Finished | Failed):
            return
