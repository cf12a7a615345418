"""A plan as a picture: a row for each wave of steps, and a line from each step to those that need it."""

from collections.abc import Sequence
from typing import NamedTuple

from locum.contract.explanation import PlannedStep
from locum.contract.turn import StepAnswer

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
        else answers[0].outcome_word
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
