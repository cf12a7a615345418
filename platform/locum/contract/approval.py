"""An approval, as identity shows it, and what people and agents send about one."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from locum.contract.action import Action, Proposal
from locum.contract.answer import MAX_ANSWER_BYTES
from locum.contract.base import Frozen, Identifier, JsonObject
from locum.contract.origin import Origins

State = Literal["pending", "approved", "rejected", "withdrawn", "expired", "executed", "failed", "unknown"]
OPEN_STATES: tuple[State, ...] = ("pending", "approved")
MAX_SWEPT = 500

Comment = Annotated[str, Field(max_length=1000)]


class Outcome(Frozen):
    """What came of an approved action. A tool server's receipt is one."""

    state: Literal["executed", "failed", "unknown"]
    message: str = Field(min_length=1, max_length=MAX_ANSWER_BYTES)
    code: str | None = Field(default=None, max_length=64)
    """Why it failed."""
    facts: JsonObject = Field(default_factory=dict)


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
    outcome: Outcome | None
    may_decide: bool
    """Whether the person who is looking is an approver of it."""

    @property
    def summary(self) -> str:
        """Where it stands, in a sentence."""
        if self.outcome:
            return f"Nothing was changed. {self.outcome.message}" if self.state == "failed" else self.outcome.message
        if self.state in OPEN_STATES:
            return f"The proposal to run {self.action.tool} is {self.state}."
        by = f" by {self.decided_by}" if self.decided_by else ""
        ended = "has expired" if self.state == "expired" else f"was {self.state}{by}"
        comment = f" Comment: {self.comment}" if self.comment and self.state != "expired" else ""
        return f"Nothing was changed: the proposal to run {self.action.tool} {ended}.{comment}"


class Approvals(Frozen):
    approvals: tuple[Approval, ...]


class Decision(Frozen):
    model_config = ConfigDict(extra="forbid")

    decision: Literal["approve", "reject"]
    digest: str
    comment: Comment | None = None


class Withdrawal(Frozen):
    comment: Comment | None = None


class Filing(Frozen):
    subject_token: str = Field(repr=False)
    """The token with which the agent was called."""
    turn_id: Identifier | None = None
    """For a token that does not name its turn."""
    step: Identifier
    action: Action
    origins: Origins = Field(default_factory=dict)
    message: str = Field(min_length=1, max_length=MAX_ANSWER_BYTES)


class Sweep(Frozen):
    waiting: tuple[Identifier, ...] = Field(default=(), max_length=MAX_SWEPT)
    """The approvals on which the agent has parked tasks."""
