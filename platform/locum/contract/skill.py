"""How a skill describes itself, and how it is called."""

import re

from pydantic import Field

from locum.contract.base import Frozen, JsonObject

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
    examples: tuple[str, ...]
    arguments: JsonObject
    """A JSON Schema for an object with one property per argument."""
    facts: JsonObject
    """A JSON Schema for the answer's facts."""


class SkillCall(Frozen):
    skill: str
    arguments: JsonObject = Field(default_factory=dict)
