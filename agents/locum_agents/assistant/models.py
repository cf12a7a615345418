"""How the assistant may use a chat model."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel

from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.estate.endpoints import Endpoint
from locum.estate.model import Assistant
from locum.service.http import Pool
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
        if endpoint:
            import_module("locum.llm.chat")  # Now, so that no turn waits for it.
        return Models(
            endpoint,
            "matcher" if settings.routing == "auto" and not endpoint else settings.routing,
            settings.compose,
            Planner("json_schema" if settings.planner == "json_schema" else "tools", settings.planner == "auto"),
            settings.model_seconds,
        )

    def chat(self, pool: Pool, credentials: Credentials, **options: Any) -> BaseChatModel:
        if self.endpoint is None:
            raise LocumError("No chat model is configured.", code="model_unavailable")
        from locum.llm.chat import chat_model

        return chat_model(self.endpoint, pool, credentials, **options)
