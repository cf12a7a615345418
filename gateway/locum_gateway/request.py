"""A chat request. Only what the gateway relies on is checked: every other field passes through."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from locum.contract.base import JsonObject
from locum.estate.config.gateway import CAP_FIELDS, DEFAULT_ALIAS
from locum.service.errors import Refusal
from locum_gateway.call import Spare, Spend
from locum_gateway.prices import Tariff

MEDIA_TOKENS = 4000
"""What is reserved for an image, a file or a recording, whose tokens cannot be told from its bytes."""
ASSURED_CAP = 1000
"""A client's cap is granted up to this while a limit has anything left, and beyond it as far as there is room."""


@dataclass(frozen=True)
class ChatRequest:
    body: JsonObject
    size: int
    """Its bytes without media. No tokenizer makes more tokens than that."""
    media: int

    @property
    def model(self) -> str:
        return str(self.body.get("model") or DEFAULT_ALIAS)

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def wants_usage(self) -> bool:
        return bool((self.body.get("stream_options") or {}).get("include_usage"))

    @property
    def cap(self) -> int | None:
        return max((self.body[name] for name in CAP_FIELDS if self.body.get(name)), default=None)

    def needs(self, default_cap: int, tariffs: Sequence[Tariff]) -> tuple[Spend, Spare | None]:
        """The most that it could use at any of these tariffs: with its assured cap, and with the rest of its cap."""
        cap = self.cap
        assured = self._most(min(cap, ASSURED_CAP) if cap else default_cap, tariffs)
        if not cap or cap <= ASSURED_CAP:
            return assured, None
        most = self._most(cap, tariffs)
        return assured, Spare(cap - ASSURED_CAP, Spend(most.tokens - assured.tokens, most.cost - assured.cost))

    def _most(self, cap: int, tariffs: Sequence[Tariff]) -> Spend:
        sent, made = self.size + self.media * MEDIA_TOKENS, cap * (self.body.get("n") or 1)
        return Spend(sent + made, max((tariff.cost(sent, made) for tariff in tariffs), default=0))


def parse_request(raw: bytes) -> ChatRequest:
    try:
        body = json.loads(raw, parse_constant=_not_json)
    except (ValueError, RecursionError):
        raise _invalid(None, "The body is not valid JSON.") from None
    if not isinstance(body, dict):
        raise _invalid(None, "The body must be a JSON object.")
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages or not all(isinstance(each, dict) for each in messages):
        raise _invalid("messages", "messages must be a list of one or more objects.")
    for name, kind, said in (
        ("model", str, "text"),
        ("stream", bool, "true or false"),
        ("stream_options", dict, "an object"),
    ):
        if body.get(name) is not None and not isinstance(body[name], kind):
            raise _invalid(name, f"{name} must be {said}.")
    for name, most in (*((cap, 10_000_000) for cap in CAP_FIELDS), ("n", 128)):
        if body.get(name) is not None and not (type(body[name]) is int and 1 <= body[name] <= most):
            raise _invalid(name, f"{name} must be a whole number from 1 to {most:,}.")
    parts = (part for each in messages if isinstance(each.get("content"), list) for part in each["content"])
    media = [
        part for part in parts if isinstance(part, dict) and part.get("type") in ("image_url", "input_audio", "file")
    ]
    return ChatRequest(body, max(len(raw) - sum(len(json.dumps(part)) for part in media), 1), len(media))


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _invalid(param: str | None, message: str) -> Refusal:
    return Refusal(400, "invalid_input", message, param=param)
