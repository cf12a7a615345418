"""The registered agents and their skills, as identity serves them."""

from locum.contract.base import Frozen, JsonObject
from locum.contract.skill import SkillSchema


class ListedAgent(Frozen):
    name: str
    audience: str
    scopes: tuple[str, ...]
    """The scopes of the agent's registration: a skill that needs another cannot be used."""
    skills: tuple[SkillSchema, ...]
    card: JsonObject


class Catalogue(Frozen):
    version: str
    agents: tuple[ListedAgent, ...]
    missing: tuple[str, ...] = ()
    """Registered agents whose card has never been read."""


class Rights(Frozen):
    """What a user's roles allow at this moment. It informs a decision, and grants nothing."""

    scopes: frozenset[str]
    catalogue_version: str
