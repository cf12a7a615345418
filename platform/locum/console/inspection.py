"""One turn, looked into: its plan, its calls in time, its tokens and its cost."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from fastapi import APIRouter
from starlette.responses import Response

from locum.console.drawing import BOX_HEIGHT, BOX_WIDTH, drawing
from locum.console.services import segment
from locum.console.visit import Visiting
from locum.contract.audit import AuditPage
from locum.contract.errors import LocumError
from locum.contract.turn import ExplainedTurn, StepAnswer, TurnResult
from locum.contract.usage import UsageReport


class Span(NamedTuple):
    label: str
    start: int
    end: int
    answer: StepAnswer | None = None


def add_inspection(router: APIRouter) -> None:
    @router.get("/turns/{turn_id}")
    async def inspect(visit: Visiting, turn_id: str) -> Response:
        turn, usage = ExplainedTurn.model_validate(await visit.assistant("GET", f"/v1/turns/{segment(turn_id)}")), None
        # Tokens are told by identity, and cost by the gateway. Neither is the assistant's word.
        logged = AuditPage.model_validate(await visit.identity("GET", "/v1/hops", params={"turn_id": turn_id})).entries
        with suppress(LocumError):
            usage = UsageReport.model_validate(
                await visit.usage(turn_id=turn_id, user=visit.account.user, by=["agent", "model"])
            )
        spans = list(_spans(turn.result)) if turn.result else []
        steps = turn.explanation.steps if turn.explanation else ()
        return await visit.page(
            "inspection.html",
            turn=turn,
            spans=spans,
            picture=drawing(steps, turn.result.answers if turn.result else ()) if steps else None,
            box=(BOX_WIDTH, BOX_HEIGHT),
            whole=max([1, *(span.end for span in spans)]),
            hops=[each for each in logged if each.details.get("audience")],
            usage=usage,
        )


def _spans(result: TurnResult) -> Iterator[Span]:
    asked = [
        each
        for each in result.answers
        if (each.agent != "assistant" or each.usage.chat_calls) and not each.skipped and each.ended_ms <= result.took_ms
    ]
    yield Span("Recall and plan", 0, min((each.started_ms for each in asked), default=result.took_ms))
    yield from (Span(f"{each.agent}.{each.skill}", each.started_ms, each.ended_ms, each) for each in asked)
    if asked:
        yield Span("Compose", max(each.ended_ms for each in asked), result.took_ms)
