"""What a skill is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from locum.contract.base import JsonObject
from locum.contract.errors import LocumError
from locum.tools.client import Tools

if TYPE_CHECKING:
    from langchain_openai import ChatOpenAI


@dataclass(frozen=True)
class Turn:
    id: str
    user: str
    text: str
    """The user's own words for this step."""
    tools: Tools
    progress: Callable[[str], None]
    """Tell whoever is waiting what the skill is doing."""
    _model: Callable[..., "ChatOpenAI"] | None
    notes: JsonObject
    """Kept if the task outlives its token and parks. The skill then runs again, and can go on from them."""

    @property
    def has_model(self) -> bool:
        return self._model is not None

    def model(self, name: str | None = None, **options: Any) -> "ChatOpenAI":
        """A chat model that calls the LLM endpoint as this user: the agent's default, or the one named.

        `options` are those of `ChatOpenAI`, such as `temperature`. Use its async methods.
        """
        if self._model is None:
            raise LocumError("No chat model is configured for this agent.", code="model_unavailable")
        return self._model(**options, **({"model": name} if name else {}))
