"""One model call: who made it, which aliases they may use, and what it came to."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeGuard

from locum.auth.claims import Claims
from locum.contract.base import JsonObject
from locum.estate.config.gateway import CHAT_ALIAS, DEFAULT_ALIAS
from locum.estate.config.model import Estate
from locum.service.errors import Refusal
from locum_gateway.prices import Tariff

BILLION = 10**9
"""Cost is counted in billionths of the prices' currency, so that sums are exact."""
CHARACTERS_PER_TOKEN = 4


class Spend(NamedTuple):
    tokens: int
    cost: int


class Spare(NamedTuple):
    """The part of a cap that a call can do without, and the most that this part could use."""

    cap: int
    spend: Spend


@dataclass
class ModelCall:
    user: str | None
    """None for an agent's own token, with which it indexes its skills."""
    agent: str | None
    """None when a person calls with a token of their own."""
    turn_id: str | None
    model: str
    at: float = field(default_factory=time.time)
    status: str = "ok"
    """Or the code of the error that it ended with."""
    upstream: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: int = 0
    estimated: bool = False
    unpriced: bool = False
    """Whether it used tokens whose price is not known."""
    guards: set[str] = field(default_factory=set)
    """The guards that matched, whatever they did about it."""
    prompt: object = None
    reply: object = None

    def charge(
        self, reported: object, tariff: Tariff | None, input_characters: int, output_characters: int
    ) -> JsonObject:
        """Take the upstream's usage, or estimate it if that cannot be read. Returns the usage for the client."""
        usage: JsonObject = reported if isinstance(reported, dict) else {}
        counts = [usage.get("prompt_tokens"), usage.get("completion_tokens")]
        self.estimated = not (all(_is_count(each) for each in counts) and any(counts))
        if self.estimated:
            counts = [math.ceil(size / CHARACTERS_PER_TOKEN) for size in (input_characters, output_characters)]
            usage = {"prompt_tokens": counts[0], "completion_tokens": counts[1]}
        self.input_tokens, total = usage["prompt_tokens"], usage.get("total_tokens")
        # Some upstreams count reasoning in the total alone.
        self.output_tokens = max(usage["completion_tokens"], total - self.input_tokens if _is_count(total) else 0)
        details = usage.get("prompt_tokens_details")
        cached = details.get("cached_tokens") if isinstance(details, dict) else 0
        if tariff:
            self.cost = tariff.cost(self.input_tokens, self.output_tokens, cached if _is_count(cached) else 0)
        self.unpriced = not tariff and bool(self.input_tokens or self.output_tokens)
        return usage | {"total_tokens": self.input_tokens + self.output_tokens}


def _is_count(value: Any) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 10**9


class Access:
    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._agents = {client_id: name for name, client_id in estate.client_ids.items() if name != "console"}
        self._entries = estate.model_users

    def call(self, claims: Claims, model: str) -> ModelCall:
        # Without `act`, the client is the agent if it is one. It is never taken for the person.
        client = claims.act.sub if claims.act else claims.client_id
        agent = self._agents.get(client, client if claims.act or claims.service else None)
        return ModelCall(None if claims.service else claims.user_id, agent, claims.turn_id, model)

    def aliases(self, agent: str | None) -> list[str]:
        entry = self._entries.get(agent or "")
        return [
            alias for alias in self._estate.gateway.models if not entry or entry.models is None or alias in entry.models
        ]

    def alias(self, agent: str | None, asked: str) -> str:
        allowed = self.aliases(agent)
        if asked == DEFAULT_ALIAS:
            own = self._estate.default_model(agent) if agent in self._entries and not self._estate.llm else None
            asked = own or (CHAT_ALIAS if CHAT_ALIAS in allowed else next(iter(allowed), CHAT_ALIAS))
        if asked in allowed:
            return asked
        advice = f"choose from {', '.join(allowed)}" if allowed else "it has no chat model"
        if asked in self._estate.gateway.models:
            raise Refusal(403, "model_not_allowed", f"{agent} may not use {asked}; {advice}.", param="model")
        if not self._estate.gateway.models:
            advice = "add one under gateway.models, or start the estate with --model-url and --model"
        raise Refusal(404, "model_not_found", f"There is no such chat model; {advice}.", param="model")
