"""A chat request. Only what the gateway relies on is checked: every other field passes through."""

import json
from dataclasses import dataclass
from typing import NoReturn

from locum.contract.base import JsonObject
from locum.estate.gateway import DEFAULT_ALIAS, Model
from locum.service.openai_errors import Refusal
from locum_gateway.call import Spend, cost_of

MEDIA_TOKENS = 4000
"""What is reserved for an image, a file or a recording, whose tokens cannot be told from its bytes."""

_CAPS = ("max_completion_tokens", "max_tokens")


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
        return max((self.body[name] for name in _CAPS if self.body.get(name)), default=None)

    def most(self, model: Model) -> Spend:
        """The most that it could use, at any of the alias's upstreams."""
        sent = self.size + self.media * MEDIA_TOKENS
        made = (self.cap or model.max_tokens) * (self.body.get("n") or 1)
        return Spend(sent + made, max(cost_of(upstream.price, sent, made) for upstream in model.upstreams))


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
    for name, most in (*((cap, 10_000_000) for cap in _CAPS), ("n", 128)):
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
