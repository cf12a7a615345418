"""What a task remembers while it waits for the person."""

from locum.contract.answer import Question, Reply
from locum.contract.base import Frozen, JsonObject
from locum.contract.skill import SkillCall


class Asked(Frozen):
    call: SkillCall
    question: Question
    message: str
    dry_run: bool = False
    """A request that began as a dry run stays one."""
    alternatives: tuple[SkillCall, ...] = ()
    """When the question is which of several corrections was meant: the call for each choice."""
    replaces: str | None = None

    @property
    def reply(self) -> Reply:
        question = self.question
        return Reply(message=self.message, needs_the_user=True, choices=question.choices, asks_for=question.argument)


class Proposed(Frozen):
    call: SkillCall
    approval_id: str


class Paused(Frozen):
    """A task that waits only for a fresh token."""

    call: SkillCall
    notes: JsonObject
    dry_run: bool = False
