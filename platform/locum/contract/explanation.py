"""How a message would be routed."""

from typing import Literal

from locum.contract.base import Frozen, JsonObject
from locum.contract.usage import Usage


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
