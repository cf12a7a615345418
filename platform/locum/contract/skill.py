"""How a skill describes itself, how it is called, and the catalogue that identity serves of them all."""

import re
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from locum.contract.action import Position, Proviso
from locum.contract.base import Frozen, JsonObject
from locum.contract.origin import Origins

MAX_SAID_CHARACTERS = 1000
SLOT = re.compile(r"\{(\w+)\}")
"""Where an argument stands in an example: `what is {city} like?`"""

PHRASE_SLOT = re.compile(r"\{(\w+)(?:=([^{}]+))?\}")

Labels = dict[str, Annotated[str, Field(min_length=1, max_length=40)]]
"""What a verdict is called, by the answer's reason or else by the verdict itself: `{"no": "Over limit"}`."""
Phrases = dict[str, tuple[str, ...]]
"""For a formula over a read's facts, how people speak of its value: `{"loans[0].book": ["{member} latest loan"]}`."""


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
    verdicts: Labels = Field(default_factory=dict, exclude_if=lambda given: not given)
    phrases: Phrases = Field(default_factory=dict, exclude_if=lambda given: not given)

    @property
    def is_a_plain_read(self) -> bool:
        """Whether it can be asked again, and answers at once, without the user."""
        return not (self.writes or self.holds or self.long_running)


class SkillCall(Frozen):
    skill: str
    arguments: JsonObject = Field(default_factory=dict)
    origins: Origins = Field(default_factory=dict)
    offset: int = Field(default=0, ge=0, le=10**9)
    """How many items of the skill's list the caller has had already."""
    place: Position = ()
    proviso: Proviso | None = None
    said: str = Field(default="", max_length=MAX_SAID_CHARACTERS)
    """Of a write: the user's whole message, for its approver."""


class Operation(Frozen):
    """What a message about an earlier task means. The caller has read the words, so the specialist does not.

    `reply` gives a question its `value`; without one, the words themselves are the reply. `drop` ends a question,
    and `withdraw` a proposal. `collect` goes on with a task, or shows where it stands. `converse` hands the words to
    a skill that holds the conversation. To amend a proposal, a caller sends a typed call that refers to its task.
    `again` proposes anew what a task once proposed.
    """

    kind: Literal["reply", "drop", "withdraw", "collect", "converse", "again"]
    value: JsonValue = None


class ListedAgent(Frozen):
    name: str
    url: str
    audience: str
    scopes: tuple[str, ...]
    """The scopes of the agent's registration: a skill that needs another cannot be used."""
    skills: tuple[SkillSchema, ...]
    card: JsonObject
    foreign: bool = False
    """It has no typed skills. It gets the user's words, from users who hold all of its `scopes`."""
    deadline_seconds: float | None = None
    masked: tuple[str, ...] = ()
    """The masked arguments of its writes. No other agent is told their values."""

    def allows(self, skill: SkillSchema, scopes: frozenset[str]) -> bool:
        if self.foreign:
            return scopes.issuperset(self.scopes)
        return skill.scope in scopes and skill.scope in self.scopes


class Catalogue(Frozen):
    version: str
    agents: tuple[ListedAgent, ...]
    missing: tuple[str, ...] = ()
    """Registered agents whose card has never been read."""


class Rights(Frozen):
    """What a user's roles allow at this moment. It informs a decision, and grants nothing."""

    scopes: frozenset[str]
    catalogue_version: str
    limited_to: dict[str, str] = Field(default_factory=dict)
