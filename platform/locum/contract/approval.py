"""An approval, as identity shows it, and what people and agents send about one."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from locum.contract.action import Action, Position, Proposal, Proviso
from locum.contract.answer import MAX_ANSWER_BYTES, MAX_LIST_ITEMS, Caution
from locum.contract.base import Frozen, Identifier, JsonObject
from locum.contract.masking import masked
from locum.contract.origin import Origins
from locum.contract.skill import MAX_SAID_CHARACTERS

State = Literal["pending", "approved", "rejected", "withdrawn", "expired", "executed", "failed", "unknown"]
OPEN_STATES: tuple[State, ...] = ("pending", "approved")
MAX_SWEPT = 500
MAX_DECIDED = 100
CONDITION_FAILED, EARLIER_FAILED = "condition_failed", "earlier_failed"
NO_RULE = "No approval rule covers it any more."
STALE_CODES = ("changed", CONDITION_FAILED, EARLIER_FAILED)
"""The failures after which the same request may well succeed, or be rightly refused, when it is made again."""

Comment = Annotated[str, Field(max_length=1000)]


class Outcome(Frozen):
    """What came of an approved action. A tool server's receipt is one."""

    state: Literal["executed", "failed", "unknown"]
    message: str = Field(min_length=1, max_length=MAX_ANSWER_BYTES)
    code: str | None = Field(default=None, max_length=64)
    """Why it failed."""
    facts: JsonObject = Field(default_factory=dict)

    def without(self, names: Collection[str], secrets: Collection[str]) -> "Outcome":
        message = masked(self.message, names, secrets)[:MAX_ANSWER_BYTES]
        return self.model_copy(update={"message": message, "facts": masked(self.facts, names, secrets)})


class Approval(Proposal):
    id: str
    state: State
    digest: str
    requester: str
    agent: str
    via: tuple[str, ...]
    """The agents that the request passed through, ending with `agent`."""
    turn_id: str
    turn_ids: tuple[str, ...]
    """Every turn that has proposed it, starting with `turn_id`."""
    message: str
    """The agent's words. Only `action` says what will be done."""
    repeats: str | None
    """The approval under which the same call was carried out a short while before."""
    created_at: datetime
    expires_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    comment: str | None
    settled_at: datetime | None = None
    outcome: Outcome | None
    may_decide: bool
    """Whether the person who is looking is an approver of it."""
    place: Position = ()
    together: tuple[str, ...] = ()
    """If one skill proposed several actions at once: their approvals, this one included."""
    follows: tuple[str, ...] = ()
    """The approvals that were decided with it, and that run before it."""
    stops: bool = False
    """Whether it is left undone if one of those is not carried out."""
    first_approver: str | None = None
    """Who has approved it ahead of a second approver."""
    reason: str | None = None
    """What the requester has added on the card."""
    remarks: tuple[str, ...] = ()
    """Identity's own, such as that someone else has asked for the same."""
    findings: tuple[str, ...] = ()
    """What the specialists answered when a condition no longer held, for a person who may ask them that."""

    @property
    def approver_words(self) -> str:
        return self.decided_for(self.requester, self.first_approver)

    @property
    def is_stale(self) -> bool:
        return self.state == "expired" or bool(self.outcome and self.outcome.code in STALE_CODES)

    @property
    def summary(self) -> str:
        """Where it stands, in a sentence."""
        if self.outcome:
            return f"Nothing was changed. {self.outcome.message}" if self.state == "failed" else self.outcome.message
        proposal = f"proposal \u201c{self.title or self.action.tool}\u201d"
        if self.state in OPEN_STATES:
            return f"The {proposal} is {self.state}."
        by = f" by {self.decided_by}" if self.decided_by else ""
        ended = "has expired" if self.state == "expired" else f"was {self.state}{by}"
        comment = f" Comment: {self.comment}" if self.comment and self.state != "expired" else ""
        return f"Nothing was changed: the {proposal} {ended}.{comment}"


class WaitingTasks(Frozen):
    task_ids: tuple[str, ...] = Field(max_length=MAX_SWEPT)


class Approvals(Frozen):
    approvals: tuple[Approval, ...]


def in_sets(approvals: Iterable[Approval]) -> list[list[Approval]]:
    """Those of one turn together, in the order in which they run."""
    sets: dict[tuple[str, str], list[Approval]] = {}
    for approval in approvals:
        sets.setdefault((approval.requester, approval.turn_id), []).append(approval)
    return [sorted(members, key=lambda each: (each.place, each.created_at)) for members in sets.values()]


class Decision(Frozen):
    model_config = ConfigDict(extra="forbid")

    decision: Literal["approve", "reject"]
    digest: str
    comment: Comment | None = None


class Tick(Frozen):
    model_config = ConfigDict(extra="forbid")

    id: Identifier
    decision: Literal["approve", "reject"]
    digest: str


class Decisions(Frozen):
    """One decision on several approvals. All of it is stored, or none. The approved ones run in this order."""

    model_config = ConfigDict(extra="forbid")

    decisions: tuple[Tick, ...] = Field(min_length=1, max_length=MAX_DECIDED)
    comment: Comment | None = None
    if_one_fails: Literal["stop", "go_on"] = "stop"


class Reason(Frozen):
    reason: Comment


class Withdrawal(Frozen):
    comment: Comment | None = None


class Entered(Frozen):
    """An action, and what its agent says of it."""

    action: Action
    origins: Origins = Field(default_factory=dict)
    message: str = Field(min_length=1, max_length=MAX_ANSWER_BYTES)
    record: tuple[Annotated[str, Field(max_length=200)], ...] = Field(default=(), max_length=100)
    """The arguments that pick the record which its precondition is about."""
    names: dict[Annotated[str, Field(max_length=400)], Caution] = Field(default_factory=dict, max_length=200)
    """What its ids stand for, by their paths among the arguments, as in `lines.0.book`."""
    warnings: tuple[Caution, ...] = Field(default=(), max_length=MAX_LIST_ITEMS)


class Filing(Entered):
    subject_token: str = Field(repr=False)
    """The token with which the agent was called."""
    turn_id: Identifier | None = None
    """For a token that does not name its turn."""
    step: Identifier
    further: tuple[Entered, ...] = Field(default=(), max_length=MAX_LIST_ITEMS - 1)
    """More actions of the same skill. All are filed, or none."""
    said: str = Field(default="", max_length=MAX_SAID_CHARACTERS)
    place: Position = ()
    proviso: Proviso | None = None


class Sweep(Frozen):
    waiting: tuple[Identifier, ...] = Field(default=(), max_length=MAX_SWEPT)
    """The approvals on which the agent has parked tasks."""
