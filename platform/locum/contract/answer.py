"""What a skill returns."""

from collections.abc import Sequence
from typing import Generic, Literal, Self

from pydantic import BaseModel, Field
from typing_extensions import TypeVar

from locum.contract.base import Frozen, JsonObject, Problem

MAX_ANSWER_BYTES = 8 * 1024
MAX_LIST_ITEMS = 20

Verdict = Literal["yes", "no", "unknown"]
Facts = TypeVar("Facts", bound=BaseModel, default=BaseModel)


class Choice(Frozen):
    """One reply that a question offers: `label` is shown, and `value` becomes the argument."""

    label: str
    value: str | int


class Question(Frozen):
    argument: str
    choices: tuple[Choice, ...] = Field(default=(), max_length=MAX_LIST_ITEMS)


class Answer(Frozen, Generic[Facts]):
    """A skill's decision, in a sentence for the person and in facts for code.

    `reason` is a short, stable code for why, such as `not_found`.
    """

    message: str = Field(min_length=1)
    verdict: Verdict | None = None
    facts: Facts | None = None
    reason: str | None = None
    question: Question | None = None

    @classmethod
    def yes(cls, message: str, facts: Facts | None = None, *, reason: str | None = None) -> Self:
        return cls(message=message, verdict="yes", facts=facts, reason=reason)

    @classmethod
    def no(cls, message: str, facts: Facts | None = None, *, reason: str | None = None) -> Self:
        return cls(message=message, verdict="no", facts=facts, reason=reason)

    @classmethod
    def unknown(cls, message: str, facts: Facts | None = None, *, reason: str | None = None) -> Self:
        """The skill ran, and cannot tell."""
        return cls(message=message, verdict="unknown", facts=facts, reason=reason)

    @classmethod
    def tell(cls, message: str, facts: Facts | None = None, *, reason: str | None = None) -> Self:
        """The answer to a question that has no yes or no."""
        return cls(message=message, facts=facts, reason=reason)

    @classmethod
    def ask(cls, message: str, *, argument: str, choices: Sequence[Choice] = ()) -> Self:
        """Park the task and ask the person. The skill runs again, with their reply as `argument`."""
        return cls(message=message, question=Question(argument=argument, choices=tuple(choices)))


class Reply(Frozen):
    """An answer as it travels between agents, or the reason why there is none."""

    verdict: Verdict | None = None
    message: str
    facts: JsonObject = Field(default_factory=dict)
    reason: str | None = None
    needs_the_user: bool = False
    choices: tuple[Choice, ...] = Field(default=(), max_length=MAX_LIST_ITEMS)
    approval_id: str | None = None
    error: Problem | None = None

    @staticmethod
    def failure(code: str, message: str) -> "Reply":
        return Reply(message=message, error=Problem(code=code, message=message))

    @property
    def size(self) -> int:
        """The bytes that count against `MAX_ANSWER_BYTES`: the message, and the rest as JSON."""
        rest = self.model_dump_json(exclude={"message"}, exclude_defaults=True)
        return len(self.message.encode()) + len(rest.encode())
