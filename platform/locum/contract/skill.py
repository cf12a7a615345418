"""How a skill describes itself, and how it is called."""

import re
from typing import Literal

from pydantic import Field, JsonValue

from locum.contract.base import Frozen, JsonObject
from locum.contract.origin import Origins

SLOT = re.compile(r"\{(\w+)\}")
"""Where an argument stands in an example: `what is {city} like?`"""


class SkillSchema(Frozen):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")
    description: str
    scope: str
    writes: bool = False
    """Whether it may propose an action."""
    long_running: bool = False
    """Whether its task may go on after the turn that started it."""
    holds: bool = Field(default=False, exclude_if=lambda holds: not holds)
    """Whether it keeps the conversation, with a history of its own, until it hands back."""
    examples: tuple[str, ...]
    arguments: JsonObject
    """A JSON Schema for an object with one property per argument."""
    facts: JsonObject
    """A JSON Schema for the answer's facts."""


class SkillCall(Frozen):
    skill: str
    arguments: JsonObject = Field(default_factory=dict)
    origins: Origins = Field(default_factory=dict)
    offset: int = Field(default=0, ge=0, le=10**9)
    """How many items of the skill's list the caller has had already."""


class Operation(Frozen):
    """What a message about an earlier task means. The caller has read the words, so the specialist does not.

    `reply` gives a question its `value`; without one, the words themselves are the reply. `drop` ends a question,
    and `withdraw` a proposal. `collect` goes on with a task, or shows where it stands. `converse` hands the words to
    a skill that holds the conversation. To amend a proposal, a caller sends a typed call that refers to its task.
    """

    kind: Literal["reply", "drop", "withdraw", "collect", "converse"]
    value: JsonValue = None
