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


class Finished(Frozen):
    type: Literal["result"] = "result"
    result: TurnResult


class Failed(Frozen):
    type: Literal["error"] = "error"
    error: Problem


TurnEvent = Annotated[Started | Consulting | Progress | Answered | Finished | Failed, Field(discriminator="type")]
