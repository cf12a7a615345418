"""How the assistant may use a chat model."""

from dataclasses import dataclass
from typing import Literal

from locum.estate.endpoints import Endpoint
from locum.estate.model import Assistant
from locum_agents.assistant.planner import Planner


@dataclass(frozen=True)
class Models:
    endpoint: Endpoint | None
    routing: Literal["auto", "model", "matcher"]
    compose: Literal["auto", "model", "template"]
    planner: Planner
    seconds: float

    @staticmethod
    def of(settings: Assistant, endpoint: Endpoint | None) -> "Models":
        """With no model, `auto` does without. A setting that insists on one is told each time that there is none."""
        return Models(
            endpoint,
            "matcher" if settings.routing == "auto" and not endpoint else settings.routing,
            settings.compose,
            Planner("json_schema" if settings.planner == "json_schema" else "tools", settings.planner == "auto"),
            settings.model_seconds,
        )
