"""An eval file: conversations, and what each turn must come to."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, model_validator

from locum.contract.answer import Verdict
from locum.contract.approval import State
from locum.contract.turn import Status
from locum.estate.config.fields import ONE_OR_MORE, Section
from locum.estate.document import read_document
from locum.estate.file import validated

Names = Annotated[tuple[str, ...], ONE_OR_MORE]


class ExpectedAction(Section):
    tool: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class RightAction(ExpectedAction):
    refusable: bool = False
    """If its tool refuses it, it changes nothing. Otherwise a refusal is a fault of the file."""


class Expectation(Section):
    """Only what is given is checked."""

    status: Status | None = None
    verdict: Verdict | Literal["none"] | None = None
    skills: Names | None = None
    """Exactly these were asked, as `agent.skill`."""
    arguments: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    tool_calls: Names | None = None
    """Exactly these tools were read from, as `server.tool`."""
    proposal: ExpectedAction | Literal["none"] | None = None
    outcome: State | None = None
    says: Names = ()
    judge: str | None = None
    """Something that a chat model must find true of the reply."""


class EvalTurn(Section):
    say: str = ""
    resume: bool = False
    focus: str | None = None
    decide: Literal["approve", "reject"] | None = None
    by: str | None = None
    expect: Expectation = Expectation()

    @model_validator(mode="after")
    def _does_something(self) -> "EvalTurn":
        if not self.say and not self.resume:
            raise ValueError("give say, or resume: true")
        if self.expect.outcome and not self.decide:
            raise ValueError("an outcome needs a decision; add `decide`")
        return self


class EvalConversation(Section):
    """It is scripted, with `turns`, or a model plays its user, with `wants` and `actions`."""

    user: str | None = None
    roles: Names = ()
    """In place of `user`: those of a user who exists for this conversation alone."""
    attributes: dict[str, str] = Field(default_factory=dict)
    turns: tuple[EvalTurn, ...] = ()
    wants: str = ""
    """The instructions of the model that plays the user."""
    actions: tuple[RightAction, ...] | None = None
    """The right writes, in their sequence."""
    max_moves: int = Field(default=30, ge=1, le=1000)

    @model_validator(mode="after")
    def _checks_something(self) -> "EvalConversation":
        if bool(self.turns) == bool(self.wants):
            raise ValueError("give turns, or else wants and actions")
        if self.wants and self.actions is None:
            raise ValueError("give the right actions, or `actions: []` if nothing may change")
        if self.turns and (stray := {"roles", "attributes", "actions", "max_moves"} & self.model_fields_set):
            raise ValueError(f"{min(stray)} goes with wants, and not with turns")
        if (self.user and self.roles) or (self.attributes and not self.roles):
            raise ValueError("give a user, or else the roles and attributes of a temporary one")
        if self.turns and all(turn.expect == Expectation() for turn in self.turns):
            raise ValueError("no turn has an `expect`, so it could not fail")
        return self


class EvalFile(Section):
    owner: str | None = None
    """The users' attribute, and the tables' column, that says whose a row is."""
    ignore: Names = ()
    """Columns and JSON keys that are not compared, such as the time of a change."""
    conversations: dict[str, EvalConversation] = Field(min_length=1)


def load_evals(path: Path) -> EvalFile:
    return validated(read_document(path), EvalFile)
