"""A turn and a thread, as the assistant's clients see them."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from locum.contract.action import Proviso
from locum.contract.answer import Reply, Verdict
from locum.contract.base import Frozen, Identifier, JsonObject, TimeZone
from locum.contract.origin import Origins
from locum.contract.usage import Usage

MAX_MESSAGE_CHARACTERS = 8000
PROPOSE_AGAIN = "Propose it again."

Status = Literal["answered", "partial", "needs_the_user", "out_of_scope", "forbidden", "failed"]


class Shortlisted(Frozen):
    target: str
    score: float | None
    """Null if no part of the message reads as a request for it."""
    confidence: float | None
    words: str | None
    arguments: JsonObject
    chosen: bool
    reasons: tuple[str, ...]


class PlannedStep(Frozen):
    step: str
    agent: str
    skill: str
    arguments: JsonObject
    after: tuple[str, ...]
    each: str | None = None
    """The list that it runs for. A formula names a step by its id."""
    when: str | None = None


class Explanation(Frozen):
    shortlist: tuple[Shortlisted, ...]
    floor: float
    planned_by: Literal["matcher", "model"]
    playbook: str | None
    steps: tuple[PlannedStep, ...]
    says: tuple[str, ...]
    """What the assistant would say by itself."""
    notices: tuple[str, ...]
    usage: Usage


class TurnRequest(Frozen):
    model_config = ConfigDict(extra="forbid")

    message: str = Field(default="", max_length=MAX_MESSAGE_CHARACTERS)
    thread_id: Identifier | None = None
    turn_id: Identifier | None = None
    reply_to: Identifier | None = None
    """The `task_id` of the open question or proposal that `message` is about."""
    resume: bool = False
    """Go on with what the thread is waiting for. The message is not read."""
    propose_again: Identifier | None = None
    """The `approval_id` of one of the thread's proposals, to ask for it anew with the records as they now are."""
    dry_run: bool = False
    focus: Identifier | None = None
    """The one agent whose skills new requests may go to."""
    timezone: TimeZone | None = None
    """The user's, for "yesterday" and "next Friday". Without it, the estate's."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.message.strip() and not self.resume:
            raise ValueError("the message is empty")
        if "\0" in self.message:
            raise ValueError("the message holds a NUL character")
        if self.resume and not self.thread_id:
            raise ValueError("resume needs a thread_id")
        return self


class FileLink(Frozen):
    """A file that a foreign agent sent whole. The assistant and the console serve it under its id."""

    id: str
    name: str
    size: int


class StepAnswer(Reply):
    """What one step of a turn came to. Times count from the start of the turn."""

    step: str
    agent: str
    skill: str
    arguments: JsonObject
    origins: Origins = Field(default_factory=dict)
    proviso: Proviso | None = Field(default=None, exclude_if=lambda given: given is None)
    """Of a write: the conditions that are asked again before it runs."""
    task_id: str | None = None
    skipped: bool = False
    """A step that was not asked. `reason` says why."""
    running: bool = False
    """A long task that goes on after the turn."""
    label: str | None = Field(default=None, exclude_if=lambda label: label is None)
    """Its verdict in the skill's own words. Empty if the question called for no verdict."""
    files: tuple[FileLink, ...] = Field(default=(), exclude_if=lambda given: not given)
    started_ms: int
    ended_ms: int

    @property
    def outcome_word(self) -> str:
        if self.skipped or self.running:
            return "skipped" if self.skipped else "running"
        if self.error:
            return "stopped" if self.error.code == "stopped" else "failed"
        if self.needs_the_user or self.proposal:
            return "proposes" if self.approval_id or self.proposal else "asks"
        return (self.verdict if self.label != "" else None) or "done"

    @property
    def outcome_label(self) -> str:
        return (self.outcome_word == self.verdict and self.label) or self.outcome_word


class TurnResult(Frozen):
    thread_id: str
    turn_id: str
    status: Status
    verdict: Verdict | None
    label: str | None = Field(default=None, exclude_if=lambda label: label is None)
    """The verdict in the words of the skill or playbook. Empty if the question called for no verdict."""
    message: str
    answers: tuple[StepAnswer, ...] = ()
    outcomes: tuple[StepAnswer, ...] = ()
    """What has become of the thread's earlier proposals since its last turn."""
    waiting_steps: tuple[str, ...] = ()
    """The skills that are still to be asked, once what they wait for has ended."""
    dry_run: bool = False
    notices: tuple[str, ...] = ()
    """Ways in which the estate did less than it can, such as routing without its encoder."""
    usage: Usage = Usage()
    took_ms: int = 0
    secrets: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)
    """The values of masked arguments in the message, for the assistant's own stores. They are never sent."""


class ThreadSummary(Frozen):
    id: str
    title: str
    created_at: datetime
    updated_at: datetime


class PastTurn(Frozen):
    turn_id: str
    message: str
    request: JsonObject = Field(default_factory=dict)
    """All that was asked, so that a turn without a result can be asked for again."""
    created_at: datetime
    result: TurnResult | None
    """Null while the turn runs, and if it was interrupted."""
    outcomes: tuple[StepAnswer, ...] = ()
    """What has become of its proposals."""


class Thread(ThreadSummary):
    turn_count: int
    turns: tuple[PastTurn, ...]


class ExplainedTurn(PastTurn):
    thread_id: str
    explanation: Explanation | None


class Suggestion(Frozen):
    agent: str | None
    """Null for a playbook."""
    description: str
    text: str
    """An example, with `<name>` where no sample value is known."""
    writes: bool


class Suggestions(Frozen):
    suggestions: tuple[Suggestion, ...]
    agents: tuple[str, ...]
    """Those that the user may focus on."""


def as_text(result: TurnResult, console: str | None) -> str:
    """The message is whole and unchanged. What such a client could not show stands before it and after it."""
    news = [
        f"Since your last message: {each.message}"
        for each in result.outcomes
        if each not in result.answers and each.reason != "withdrawn"
    ]
    after = []
    for answer in (each for each in result.answers if each.needs_the_user):
        if any(choice.label not in answer.message for choice in answer.choices):
            after.append("\n".join(f"{place}. {each.label}" for place, each in enumerate(answer.choices, start=1)))
        if answer.approval_id:
            where = (
                f"{console}/approvals/{answer.approval_id}"
                if console
                else f"`locum approvals approve {answer.approval_id}`"
            )
            after.append(f"It cannot be approved here. To see the exact action and decide: {where}")
    for file in (file for answer in result.answers for file in answer.files):
        after.append(f"Download {file.name}: {console or '/v1'}/files/{file.id}")
    if result.waiting_steps:
        after.append('Afterwards, say "ok" or "resume" to go on.')
    return "\n\n".join([*news, result.message, *dict.fromkeys(after)])
