"""What a turn knows. All of it is checkpointed, so none of it is a token."""

import operator
from typing import Annotated, TypedDict

from locum.contract.answer import Choice
from locum.contract.base import Frozen, JsonObject
from locum.contract.turn import StepAnswer, TurnResult
from locum.routing.router import Ranking

ASSISTANT = "assistant"
"""The `agent` of a question that the assistant itself asks, for a playbook's input."""


class OpenQuestion(Frozen):
    task_id: str
    agent: str
    skill: str
    arguments: JsonObject
    choices: tuple[Choice, ...] = ()
    fresh: bool = True
    """Whether the thread's last turn asked it."""


class Step(Frozen):
    id: str
    agent: str
    skill: str
    arguments: JsonObject
    text: str
    """The user's words for this step."""
    task_id: str | None = None
    """The parked task that `text` replies to."""


class Plan(Frozen):
    """Fixed before any answer is read."""

    steps: tuple[Step, ...] = ()
    playbook: str | None = None
    """Set when the steps are one playbook's and nothing else, so that they share a verdict."""
    own: tuple[StepAnswer, ...] = ()
    """What the assistant says without consulting anyone."""
    replies_to: str | None = None
    notices: tuple[str, ...] = ()


class TurnState(TypedDict, total=False):
    message: str
    reply_to: str | None
    questions: list[OpenQuestion]
    ranking: Ranking
    plan: Plan
    answers: Annotated[list[StepAnswer], operator.add]
    result: TurnResult


class Branch(TypedDict):
    step: Step


CHECKPOINTED = (OpenQuestion, Step, Plan, Ranking, StepAnswer, TurnResult)
"""The only classes that a checkpoint may bring back."""
