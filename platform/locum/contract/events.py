"""The events of a streamed turn. A stream ends with `result` or `error`."""

from typing import Annotated, Literal

from pydantic import Field

from locum.contract.base import Frozen, JsonObject, Problem
from locum.contract.turn import StepAnswer, TurnResult


class Started(Frozen):
    type: Literal["started"] = "started"
    thread_id: str
    turn_id: str


class Consulting(Frozen):
    type: Literal["consulting"] = "consulting"
    step: str
    agent: str
    skill: str
    arguments: JsonObject


class Progress(Frozen):
    type: Literal["progress"] = "progress"
    step: str
    message: str


class Answered(Frozen):
    type: Literal["answered"] = "answered"
    answer: StepAnswer


class Thinking(Frozen):
    """A chat model is at work, which can take a while if it has to load."""

    type: Literal["thinking"] = "thinking"
    about: Literal["plan", "reply"]


class Delta(Frozen):
    """More of the reply. The result's message is the last word on it."""

    type: Literal["delta"] = "delta"
    text: str


class Retracted(Frozen):
    """The deltas so far do not stand."""

    type: Literal["retracted"] = "retracted"


class Finished(Frozen):
    type: Literal["result"] = "result"
    result: TurnResult


class Failed(Frozen):
    type: Literal["error"] = "error"
    error: Problem


TurnEvent = Annotated[
    Started | Consulting | Progress | Answered | Thinking | Delta | Retracted | Finished | Failed,
    Field(discriminator="type"),
]
