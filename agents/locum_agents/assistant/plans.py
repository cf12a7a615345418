"""A plan, and its steps."""

import json
from uuid import uuid4

from pydantic import Field

from locum.contract.base import Frozen, JsonObject
from locum.contract.turn import StepAnswer
from locum.estate.playbook import Condition, Repeat


class Request(Frozen):
    """A skill or a playbook that the user has asked for."""

    target: str
    arguments: JsonObject
    text: str

    @property
    def identity(self) -> str:
        return json.dumps([self.target, self.arguments], sort_keys=True)


class Step(Frozen):
    id: str
    agent: str
    skill: str
    arguments: JsonObject
    text: str
    """The user's words for this step."""
    typed: bool = True
    """False when the specialist is to read the words alone, in the light of an earlier task."""
    task_id: str | None = None
    """The earlier task that this step replies to, collects or cancels."""
    collects: bool = False
    cancels: bool = False
    refers_to: str | None = None
    """The task whose proposal this step follows up."""
    of_playbook: bool = False
    after: tuple[str, ...] = ()
    when: dict[str, Condition] = Field(default_factory=dict)
    bindings: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """For each argument that an earlier answer fills: that step, and its fact."""
    repeat: Repeat | None = None

    @property
    def key(self) -> str:
        return f"{self.agent}.{self.skill}"


class Plan(Frozen):
    """Fixed before any answer is read. An answer can fill a declared argument, and can never add a step."""

    id: str = Field(default_factory=lambda: uuid4().hex)
    requests: tuple[Request, ...] = ()
    steps: tuple[Step, ...] = ()
    playbook: str | None = None
    """Set when the steps are one playbook's and nothing else, so that they share a verdict."""
    done: tuple[StepAnswer, ...] = ()
    """The answers that its steps gave in earlier turns."""
    own: tuple[StepAnswer, ...] = ()
    """What the assistant says without consulting anyone."""
    by_model: bool = False
    basis: dict[str, str] = Field(default_factory=dict)
    """A fingerprint of each skill and playbook that it was made from."""
    closes: tuple[str, ...] = ()
    """The parked tasks that it takes up."""
    notices: tuple[str, ...] = ()

    def noting(self, *notices: str) -> "Plan":
        return self.model_copy(update={"notices": (*self.notices, *notices)})
