"""One turn, looked into: its plan, its calls in time, its tokens and its cost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from fastapi import APIRouter
from starlette.responses import Response

from locum.contract.audit import AuditPage
from locum.contract.errors import LocumError
from locum.contract.turn import ExplainedTurn, PlannedStep, StepAnswer, TurnResult
from locum.contract.usage import UsageReport
from locum_console.services import segment
from locum_console.visit import Visiting

BOX_WIDTH, BOX_HEIGHT = 230, 62
GAP, DROP = 20, 34


class Box(NamedTuple):
    step: PlannedStep
    x: int
    y: int
    state: str
    note: str


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    lines: list[str]


def drawing(steps: Sequence[PlannedStep], answers: Sequence[StepAnswer]) -> Drawing:
    depth = dict.fromkeys((step.step for step in steps), 0)
    for _ in steps:  # A playbook may list a step before one that it needs.
        depth = {step.step: max((depth[each] + 1 for each in step.after), default=0) for step in steps}
    rows = [[step for step in steps if depth[step.step] == level] for level in range(max(depth.values()) + 1)]
    width = max(map(len, rows)) * (BOX_WIDTH + GAP) - GAP
    boxes = {}
    for level, row in enumerate(rows):
        left = (width + GAP - len(row) * (BOX_WIDTH + GAP)) // 2
        for place, step in enumerate(row):
            own = [each for each in answers if each.step.partition(".")[0] == step.step]
            boxes[step.step] = Box(
                step, left + place * (BOX_WIDTH + GAP), level * (BOX_HEIGHT + DROP), *_stand(step, own)
            )
    lines = [_line(boxes[earlier], box) for box in boxes.values() for earlier in box.step.after]
    return Drawing(width, len(rows) * (BOX_HEIGHT + DROP) - DROP, list(boxes.values()), lines)


def _stand(step: PlannedStep, answers: Sequence[StepAnswer]) -> tuple[str, str]:
    """Its style, and a few words on what came of it."""
    ran = [each for each in answers if not each.skipped]
    state = "failed" if any(each.error for each in ran) else "skipped" if answers and not ran else "ran"
    came = (
        f"for each: {len(ran)} of {len(answers)} ran"
        if step.each and answers
        else answers[0].outcome_label
        if answers
        else ""
    )
    return state, " · ".join(filter(None, ["on a condition" if step.when else "", came]))


def _line(start: Box, end: Box) -> str:
    (x1, y1), (x2, y2) = (start.x + BOX_WIDTH // 2, start.y + BOX_HEIGHT), (end.x + BOX_WIDTH // 2, end.y - 2)
    if y2 - y1 <= DROP:
        return f"M{x1} {y1}C{x1} {y1 + DROP // 2} {x2} {y2 - DROP // 2} {x2} {y2}"
    # It passes the rows between on their left.
    side = min(start.x, end.x) - GAP
    return f"M{start.x} {y1 - 12}C{side} {y1} {side} {y2} {end.x - 2} {y2 + 14}"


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
                await visit.usage(turn_id=turn_id, user=visit.account.id, by=["agent", "model"])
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
