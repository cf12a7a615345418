"""What a turn knows. All of it is checkpointed, so none of it is a token."""

import operator
from collections.abc import Sequence
from typing import Annotated, TypedDict

from locum.contract.answer import HANDED_BACK
from locum.contract.base import Frozen
from locum.contract.errors import PAUSES
from locum.contract.text import plain
from locum.contract.turn import StepAnswer, TurnRequest, TurnResult
from locum.contract.usage import Usage
from locum.plan.model import ASSISTANT, Ask, Plan
from locum.plan.results import Call
from locum.routing.router import Ranking
from locum_agents.assistant.store.memory import Memory

HELD_STEP = "0"
"""The id of the one step of a plan that only passes the message to the skill which holds the conversation."""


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

    @property
    def awaits_approval(self) -> bool:
        return self.approval_id is not None and self.outcome is None

    @property
    def is_at_work(self) -> bool:
        """A long task that was left running, or that waits only for a fresh token or a connected account."""
        return self.outcome is None and (self.running or self.reason in PAUSES)

    @property
    def is_a_question(self) -> bool:
        return not self.approval_id and not self.outcome and not self.is_at_work


class Wave(Frozen):
    """Where the plan stands."""

    ready: tuple[Call, ...] = ()
    waiting: tuple[str, ...] = ()
    """The skills that are still to be asked, once a person has answered or decided."""
    blocked: bool = False
    """Whether a step lacks its answer until then."""
    strays: tuple[str, ...] = ()
    """Words that the matcher took for names, by which nothing was found."""


class TurnState(TypedDict, total=False):
    request: TurnRequest
    parked: list[Parked]
    memory: Memory
    ranking: Ranking
    plan: Plan
    rounds: Annotated[int, operator.add]
    """How often the chat model has planned in this turn."""
    usage: Annotated[Usage, operator.add]
    """What planning used."""
    wave: Wave
    reread: bool
    """Whether the matcher has read the message again, without its strays."""
    answers: Annotated[list[StepAnswer], operator.add]
    suspended: Plan
    result: TurnResult


class Branch(TypedDict):
    call: Call
    basis: dict[str, str]


CHECKPOINTED = (TurnRequest, Parked, Memory, Usage, Call, Wave, Plan, Ranking, StepAnswer, TurnResult)
"""The only classes that a checkpoint may bring back."""


def hands_back(answer: StepAnswer) -> bool:
    return answer.step == HELD_STEP and answer.reason == HANDED_BACK


def was_handed_back(state: TurnState) -> bool:
    """Whether the skill that held the conversation has just left the message to the assistant."""
    return HELD_STEP in state["plan"].by_id and any(map(hands_back, state["answers"]))


def own_words(request: TurnRequest, parked: Sequence[Parked]) -> str:
    """A client sends the label of a choice that was clicked. That is a record's text, and not the user's."""
    for question in parked:
        for place, choice in enumerate(question.choices, start=1):
            clicked = question.age == 1 or request.reply_to == question.task_id
            if clicked and request.message.split() in (choice.label.split(), plain(choice.label).split()):
                return f"(picks choice {place})"
    return request.message


def unbegun(plan: Plan) -> list[str]:
    """The skills that it has yet to ask."""
    begun = {step.id for each in plan.done if (step := plan.step_of(each.step))}
    return [step.work.skill for step in plan.steps if step.id not in begun and isinstance(step.work, Ask)]
