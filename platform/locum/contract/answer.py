"""What a skill returns."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, Self

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python
from typing_extensions import TypeVar

from locum.contract.action import Proposal
from locum.contract.base import Frozen, Identifier, JsonObject, Problem
from locum.contract.errors import InvalidAnswer
from locum.contract.usage import Usage

MAX_ANSWER_BYTES = 8 * 1024
MAX_LIST_ITEMS = 20

HANDED_BACK = "handed_back"
"""The `reason` of a skill that held the conversation, and leaves the latest message to the assistant."""

Caution = Annotated[str, Field(min_length=1, max_length=300)]
Verdict = Literal["yes", "no", "unknown"]
Facts = TypeVar("Facts", bound=BaseModel, default=BaseModel)


class Choice(Frozen):
    """One reply that a question offers: `label` is shown, and `value` becomes the argument."""

    label: str
    value: str | int


class Question(Frozen):
    argument: str
    choices: tuple[Choice, ...] = Field(default=(), max_length=MAX_LIST_ITEMS)


class Page(Frozen):
    """Says that a list among the facts is part of a longer one."""

    fact: str = Field(max_length=200)
    total: int = Field(ge=0, le=10**9)
    offset: int = Field(default=0, ge=0, le=10**9)
    open_ended: bool = Field(default=False, exclude_if=lambda given: not given)
    """More exist than can be given, and it is not known how many. `total` counts one for them."""

    @property
    def known(self) -> int:
        return self.total - self.open_ended


class Draft(Frozen):
    """An action as a skill proposes it."""

    tool: str
    arguments: JsonObject
    seen: JsonObject
    computed: tuple[str, ...]
    warnings: tuple[Caution, ...] = ()
    message: str | None = None
    """Its own, if it is one of several."""


class Answer(Frozen, Generic[Facts]):
    """A skill's decision, in a sentence for the person and in facts for code.

    `reason` is a short, stable code for why, such as `not_found`.
    """

    message: str = Field(min_length=1)
    verdict: Verdict | None = None
    facts: Facts | None = None
    reason: str | None = None
    question: Question | None = None
    draft: Draft | None = None
    further: tuple[Draft, ...] = Field(default=(), max_length=MAX_LIST_ITEMS - 1)
    page: Page | None = None

    def paged(self, fact: str, total: int, *, open_ended: bool = False) -> Self:
        """Say that the list `fact` holds the items from `turn.offset` on, of `total`. The rest can be asked for.

        `open_ended` says that still more exist, which cannot be asked for.
        """
        return self.model_copy(update={"page": Page(fact=fact, total=total + open_ended, open_ended=open_ended)})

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
        """Park the task and ask the person. The skill runs again, with their reply as `argument`.

        A field of one item in a list is written as `items.0.name`.
        """
        return cls(message=message, question=Question(argument=argument, choices=tuple(choices)))

    @classmethod
    def propose(
        cls,
        message: str,
        tool: str,
        arguments: Mapping[str, object],
        *,
        seen: Mapping[str, object] | None = None,
        computed: Sequence[str] = (),
        warnings: Sequence[str] = (),
    ) -> Self:
        """Ask a person to approve one call of a write tool. It is carried out if and when they do.

        `seen` holds fields of the tool's record as they are now: if one changes first, the action fails.
        Each argument must come from the user's words, unless `computed` names it as one that picks no record.
        `warnings` are sentences that the approver should not miss.
        """
        given, seen = to_jsonable_python(dict(arguments)), to_jsonable_python(dict(seen or {}))
        draft = Draft(tool=tool, arguments=given, seen=seen, computed=tuple(computed), warnings=tuple(warnings))
        return cls(message=message, draft=draft)

    @classmethod
    def propose_all(cls, message: str, proposals: Sequence["Answer[Any]"]) -> Self:
        """Put up to 20 answers of `propose` on one card. A person ticks those that are to run, in this order."""
        drafts = [each.draft.model_copy(update={"message": each.message}) for each in proposals if each.draft]
        if not 0 < len(drafts) == len(proposals) <= MAX_LIST_ITEMS or any(each.further for each in proposals):
            raise InvalidAnswer(f"propose_all takes 1 to {MAX_LIST_ITEMS} answers, each made by Answer.propose.")
        return cls(message=message, draft=drafts[0], further=tuple(drafts[1:]))


class Reply(Frozen):
    """An answer as it travels between agents, or the reason why there is none."""

    verdict: Verdict | None = None
    message: str
    facts: JsonObject = Field(default_factory=dict)
    reason: str | None = None
    needs_the_user: bool = False
    choices: tuple[Choice, ...] = Field(default=(), max_length=MAX_LIST_ITEMS)
    arguments: JsonObject | None = None
    """The skill's arguments, when the specialist read them from the person's words."""
    asks_for: str | None = None
    """The argument that a question is about."""
    approval_id: Identifier | None = None
    goes_on: bool = False
    """Whether the skill has more to do once that approval has ended."""
    stale: bool = Field(default=False, exclude_if=lambda given: not given)
    """Whether some of a set that was partly carried out can be proposed again."""
    holds: bool = False
    """Whether the skill keeps the conversation, so that the user's next message goes to it."""
    page: Page | None = None
    proposal: Proposal | None = None
    """What a dry run would have filed."""
    tool_calls: tuple[Annotated[str, Field(max_length=200)], ...] = Field(default=(), max_length=MAX_LIST_ITEMS)
    """The tools that the skill read from, each once, as `server.tool`."""
    secrets: tuple[str, ...] = Field(default=(), max_length=100, repr=False, exclude_if=lambda given: not given)
    """What the caller sent that is the value of a `masked` argument. It must store and show none of them."""
    usage: Usage = Usage()
    error: Problem | None = None

    @staticmethod
    def failure(code: str, message: str) -> "Reply":
        return Reply(message=message, error=Problem(code=code, message=message))

    @property
    def next_offset(self) -> int | None:
        """Where the next page of its list starts, if there is one."""
        items = self.facts.get(self.page.fact) if self.page else None
        if self.page is None or not isinstance(items, list) or not items:
            return None
        return end if (end := self.page.offset + len(items)) < self.page.known else None

    @property
    def size(self) -> int:
        """The bytes that count against `MAX_ANSWER_BYTES`: the message, and the rest as JSON."""
        rest = self.model_dump_json(exclude={"message", "usage", "tool_calls"}, exclude_defaults=True)
        return len(self.message.encode()) + len(rest.encode())
