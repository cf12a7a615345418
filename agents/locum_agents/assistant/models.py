"""How the assistant may use a chat model, and what it makes of a reply."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from locum.auth.credentials import Credentials
from locum.contract.base import JsonObject
from locum.contract.errors import LocumError
from locum.estate.config.model import Assistant
from locum.estate.registration import Endpoint
from locum.llm.failures import model_errors
from locum.service.http import Pool

Style = Literal["tools", "json_schema", "text"]
STYLES: tuple[Style, ...] = ("tools", "json_schema", "text")
"""The ways to ask for a plan, from the one that most models do best to the one that none refuses."""


@dataclass
class Models:
    endpoint: Endpoint | None
    settings: Assistant
    style: Style = "tools"
    """Under `planner: auto`, the last that worked."""

    def __post_init__(self) -> None:
        if self.endpoint:
            import_module("locum.llm.chat")  # Now, so that no turn waits for it.
        self.style = "tools" if self.settings.planner == "auto" else self.settings.planner

    @property
    def plans(self) -> bool:
        """With no model, `auto` does without. A setting that insists on one is told each time that there is none."""
        return self.settings.routing == "model" or (self.settings.routing == "auto" and self.endpoint is not None)

    def chat(self, pool: Pool, credentials: Credentials) -> BaseChatModel:
        if self.endpoint is None:
            raise LocumError("No chat model is configured.", code="model_unavailable")
        from locum.llm.chat import chat_model

        options = {"max_tokens": self.settings.model_tokens, "temperature": self.settings.temperature}
        return chat_model(self.endpoint, pool, credentials, **options)


def cut_short() -> LocumError:
    message = "The chat model reached its limit of tokens before it had finished; an admin can raise `model_tokens`."
    return LocumError(message, code="model_unavailable")


async def reply_of(model: BaseChatModel, prompt: Sequence[BaseMessage], **options: Any) -> AIMessage:
    with model_errors():
        try:
            reply = await model.ainvoke(list(prompt), **options)
        except (ValueError, TypeError, KeyError, IndexError, AttributeError):
            raise LocumError("The chat model's reply cannot be read.", code="model_unavailable") from None
    if reply.response_metadata.get("finish_reason") == "length":
        raise cut_short()
    return reply


def json_in(text: str) -> JsonObject | None:
    """The object in a reply, whatever thinking or fences stand round it."""
    text = text.rpartition("</think>")[2]
    try:
        found = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return dict(found)
