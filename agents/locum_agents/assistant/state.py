"""What a turn knows. All of it is checkpointed, so none of it is a token."""

import operator
from typing import Annotated, TypedDict

from pydantic import Field

from locum.contract.base import Frozen, JsonObject
from locum.contract.turn import StepAnswer, TurnRequest, TurnResult
from locum.routing.router import Ranking

ASSISTANT = "assistant"
"""The `agent` of what the assistant itself says, such as a question for a playbook's input."""


class Parked(StepAnswer):
    """A question or a proposal that an earlier turn of the thread left waiting."""

    task_id: str
    age: int
    """1 if the thread's last turn left it."""
    outcome: StepAnswer | None = None
    """What a proposal has come to."""
    told: bool = False
    """Whether a turn has reported that outcome."""
    unreached: bool = False
    """True when its specialist could not say, in this turn, whether it still waits."""

    @property
    def key(self) -> str:
        return self.skill if self.agent == ASSISTANT else f"{self.agent}.{self.skill}"


class Step(Frozen):
    id: str
    agent: str
    skill: str
    arguments: JsonObject
    text: str
    """The user's words for this step."""
    typed: bool = True
    """False when the specialist is to read the words alone, in the light of an earlier task."""
    task_id: str | None = None
    """The parked task that `text` replies to."""
    refers_to: str | None = None
    """The task whose proposal this step follows up."""


class Plan(Frozen):
    """Fixed before any answer is read."""

    steps: tuple[Step, ...] = ()
    playbook: str | None = None
    """Set when the steps are one playbook's and nothing else, so that they share a verdict."""
    own: tuple[StepAnswer, ...] = ()
    """What the assistant says without consulting anyone."""
    basis: dict[str, str] = Field(default_factory=dict)
    """A fingerprint of each skill and playbook that it was made from."""
    replies_to: str | None = None
    notices: tuple[str, ...] = ()


class TurnState(TypedDict, total=False):
    request: TurnRequest
    parked: list[Parked]
    ranking: Ranking
    plan: Plan
    answers: Annotated[list[StepAnswer], operator.add]
    result: TurnResult


class Branch(TypedDict):
    step: Step
    basis: dict[str, str]


CHECKPOINTED = (TurnRequest, Parked, Step, Plan, Ranking, StepAnswer, TurnResult)
"""The only classes that a checkpoint may bring back."""


def own_answer(skill: str, arguments: JsonObject, message: str, **more: object) -> StepAnswer:
    fields = {"step": "0", "agent": ASSISTANT, "skill": skill, "arguments": arguments, "message": message}
    return StepAnswer.model_validate(fields | {"started_ms": 0, "ended_ms": 0} | more)
