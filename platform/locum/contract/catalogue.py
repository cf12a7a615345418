"""The registered agents and their skills, as identity serves them."""

from pydantic import Field

from locum.contract.base import Frozen, JsonObject
from locum.contract.skill import SkillSchema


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
