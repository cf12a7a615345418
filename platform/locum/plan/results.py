"""The calls that a plan's steps turn into, and what those come to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import Field

from locum.contract.action import Proviso
from locum.contract.answer import Verdict
from locum.contract.base import Frozen, JsonObject
from locum.contract.origin import Origin
from locum.contract.turn import StepAnswer
from locum.plan.checker import Signature
from locum.plan.model import FollowUp, Step, is_open

CONDITION_NOT_MET = "condition_not_met"
DEPENDENCY_FAILED = "dependency_failed"
MISSING_FACTS = "missing_facts"
DECLINED = "declined"
NOT_YOUR_WORDS = "not_your_words"
POSITIONS = "positions"
"""The fact of a pick's answer: the places of the items that fit, from 0."""


class Call(Frozen):
    """One thing to ask, of a specialist or of the model that picks."""

    id: str
    step: Step
    arguments: JsonObject
    origins: dict[str, Origin] = Field(default_factory=dict)
    offset: int = 0
    follow_up: FollowUp | None = None
    place: tuple[int, ...] = ()
    """Of a write: where it comes among those of its turn."""
    proviso: Proviso | None = None
    said: str = ""
    hides: tuple[str, ...] = ()
    """The values of other calls' masked arguments, which are taken out of the words that go with this one."""


@dataclass
class Result:
    """What a step has come to, for one item if it has a loop."""

    answer: StepAnswer | None
    """Null for a sum that needs no answer, and for a call that the turn had no room for."""
    worked: bool
    make: Any = field(repr=False, default=lambda: None)

    @cached_property
    def value(self) -> Any:
        return self.make()

    @property
    def filtered_out(self) -> bool:
        return bool(self.answer and self.answer.skipped and self.answer.reason == CONDITION_NOT_MET)


def joint_verdict(answers: Sequence[StepAnswer | None]) -> Verdict:
    """Of a playbook. None stands for a step that has not answered."""
    if any(each and each.verdict == "no" for each in answers):
        return "no"
    return "unknown" if any(not e or e.error or is_open(e) or e.verdict == "unknown" for e in answers) else "yes"


def proposed_once(skill: Signature) -> str:
    return f'"{skill.title}" was asked for more than once with the same values, and is proposed only once.'
