"""A model call's span and metrics."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.trace import SpanKind
from prometheus_client import CollectorRegistry, Counter, Histogram

from locum.estate.gateway import EMBED_ALIAS
from locum.service import tracing
from locum.service.observing import BUCKETS
from locum_gateway.call import BILLION, Call
from locum_gateway.guards.screen import places_of_text

# An upstream's refusal keeps its own code, which could be anything.
_STATUSES = (
    "ok",
    "internal",
    "limit_exceeded",
    "guard_blocked",
    *(f"upstream_{each}" for each in ("busy", "timeout", "error", "resting")),
)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._seconds = Histogram(
            "locum_model_call_seconds", "Time of a model call.", ["model", "status"], registry=registry, buckets=BUCKETS
        )
        self._tokens = Counter("locum_model_tokens", "Tokens used.", ["model", "direction"], registry=registry)
        self._cost = Counter("locum_model_cost", "Cost, in the prices' currency.", ["model"], registry=registry)

    def count(self, call: Call) -> None:
        self._seconds.labels(call.model, call.status if call.status in _STATUSES else "other").observe(
            time.time() - call.at
        )
        self._tokens.labels(call.model, "input").inc(call.input_tokens)
        self._tokens.labels(call.model, "output").inc(call.output_tokens)
        self._cost.labels(call.model).inc(call.cost / BILLION)


@contextmanager
def traced(call: Call) -> Iterator[None]:
    kind = "embeddings" if call.model == EMBED_ALIAS else "chat"
    asked = {"gen_ai.request.model": call.model, "gen_ai.agent.name": call.agent, "locum.turn.id": call.turn_id}
    with tracing.span(*tracing.operation(kind, call.model, asked), SpanKind.CLIENT) as span:
        try:
            yield
        finally:
            used = {"gen_ai.usage.input_tokens": call.input_tokens, "gen_ai.usage.output_tokens": call.output_tokens}
            tracing.note(span, {**used, "locum.upstream": call.upstream})
            # These are as the guards left them.
            if tracing.wants_content(span) and isinstance(call.prompt, list):
                prompt = [(str(each.get("role")), _text(each)) for each in call.prompt]
                tracing.note_messages(span, prompt, [_text(call.reply)] if call.reply else [])


def _text(messages: object) -> str:
    if isinstance(messages, str):
        return messages
    return "\n".join(holder[key] for holder, key in places_of_text(messages))
