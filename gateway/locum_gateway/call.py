"""One model call: who made it, and what it came to."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeGuard

from locum.contract.base import JsonObject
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
class Call:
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
