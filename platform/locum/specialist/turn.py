"""What a skill is given."""

from collections.abc import Callable
from dataclasses import dataclass

from locum.tools.client import Tools


@dataclass(frozen=True)
class Turn:
    id: str
    user: str
    text: str
    """The user's own words for this step."""
    tools: Tools
    progress: Callable[[str], None]
    """Tell whoever is waiting what the skill is doing."""
