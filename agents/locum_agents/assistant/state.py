"""What a turn knows. All of it is checkpointed, so none of it is a token."""

import operator
from typing import Annotated, TypedDict

from locum.contract.base import JsonObject
from locum.contract.turn import StepAnswer, TurnRequest, TurnResult
from locum.contract.usage import Usage
from locum.routing.router import Ranking
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.plans import Plan, Step

ASSISTANT = "assistant"
"""The `agent` of what the assistant itself says, such as a question for a playbook's input."""


class Parked(StepAnswer):
    """A question, a proposal or a long task that an earlier turn of the thread left waiting."""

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


class TurnState(TypedDict, total=False):
    request: TurnRequest
    parked: list[Parked]
    memory: Memory
    ranking: Ranking
    plan: Plan
    usage: Usage
    """What planning used."""
    answers: Annotated[list[StepAnswer], operator.add]
    result: TurnResult


class Branch(TypedDict):
    step: Step
    basis: dict[str, str]
    earlier: dict[str, StepAnswer]


CHECKPOINTED = (TurnRequest, Parked, Memory, Usage, Step, Plan, Ranking, StepAnswer, TurnResult)
"""The only classes that a checkpoint may bring back."""


def own_answer(skill: str, arguments: JsonObject, message: str, **more: object) -> StepAnswer:
    fields = {"step": "0", "agent": ASSISTANT, "skill": skill, "arguments": arguments, "message": message}
    return StepAnswer.model_validate(fields | {"started_ms": 0, "ended_ms": 0} | more)
