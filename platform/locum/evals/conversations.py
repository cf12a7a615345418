"""An eval file: conversations, and what each turn must come to."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, model_validator

from locum.contract.answer import Verdict
from locum.contract.approval import State
from locum.contract.turn import Status
from locum.estate.document import read_document
from locum.estate.fields import ONE_OR_MORE, Section
from locum.estate.load import validated

Names = Annotated[tuple[str, ...], ONE_OR_MORE]


class Proposed(Section):
    tool: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class Expectation(Section):
    """Only what is given is checked."""

    status: Status | None = None
    verdict: Verdict | Literal["none"] | None = None
    skills: Names | None = None
    """Exactly these were asked, as `agent.skill`."""
    arguments: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    tool_calls: Names | None = None
    """Exactly these tools were read from, as `server.tool`."""
    proposal: Proposed | Literal["none"] | None = None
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


class Conversation(Section):
    user: str | None = None
    turns: tuple[EvalTurn, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _checks_something(self) -> "Conversation":
        if all(turn.expect == Expectation() for turn in self.turns):
            raise ValueError("no turn has an `expect`, so it could not fail")
        return self


class EvalFile(Section):
    conversations: dict[str, Conversation] = Field(min_length=1)


def load_evals(path: Path) -> EvalFile:
    return validated(read_document(path), EvalFile)
