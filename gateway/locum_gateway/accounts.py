"""What stands round every model call: its limits before, and its span, metrics and entry in the ledger after."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from opentelemetry.trace import SpanKind
from prometheus_client import CollectorRegistry, Counter, Histogram

from locum.contract.errors import LocumError
from locum.estate.config.gateway import EMBED_ALIAS
from locum.service import telemetry
from locum.service.telemetry import BUCKETS
from locum_gateway.call import BILLION, ModelCall, Spare, Spend
from locum_gateway.guards.screen import places_of_text
from locum_gateway.ledger import UsageLedger
from locum_gateway.limiter import Limiter, window
from locum_gateway.tables import calls

# An upstream's refusal keeps its own code, which could be anything.
_STATUSES = (
    "ok",
    "internal",
    "limit_exceeded",
    "guard_blocked",
    *(f"upstream_{each}" for each in ("busy", "timeout", "error", "resting")),
)


class CallMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._seconds = Histogram(
            "locum_model_call_seconds", "Time of a model call.", ["model", "status"], registry=registry, buckets=BUCKETS
        )
        self._tokens = Counter("locum_model_tokens", "Tokens used.", ["model", "direction"], registry=registry)
        self._cost = Counter("locum_model_cost", "Cost, in the prices' currency.", ["model"], registry=registry)

    def count(self, call: ModelCall) -> None:
        self._seconds.labels(call.model, call.status if call.status in _STATUSES else "other").observe(
            time.time() - call.at
        )
        self._tokens.labels(call.model, "input").inc(call.input_tokens)
        self._tokens.labels(call.model, "output").inc(call.output_tokens)
        self._cost.labels(call.model).inc(call.cost / BILLION)


@contextmanager
def traced(call: ModelCall) -> Iterator[None]:
    kind = "embeddings" if call.model == EMBED_ALIAS else "chat"
    asked = {"gen_ai.request.model": call.model, "gen_ai.agent.name": call.agent, "locum.turn.id": call.turn_id}
    with telemetry.span(*telemetry.operation(kind, call.model, asked), SpanKind.CLIENT) as span:
        try:
            yield
        finally:
            used = {"gen_ai.usage.input_tokens": call.input_tokens, "gen_ai.usage.output_tokens": call.output_tokens}
            telemetry.note(span, {**used, "locum.upstream": call.upstream})
            # These are as the guards left them.
            if telemetry.wants_content(span) and isinstance(call.prompt, list):
                prompt = [(str(each.get("role")), _text(each)) for each in call.prompt]
                telemetry.note_messages(span, prompt, [_text(call.reply)] if call.reply else [])


def _text(messages: object) -> str:
    if isinstance(messages, str):
        return messages
    return "\n".join(holder[key] for holder, key in places_of_text(messages))


class Accounts:
    def __init__(self, limiter: Limiter, ledger: UsageLedger) -> None:
        self.limiter = limiter
        self.ledger = ledger
        self.metrics = CallMetrics()

    @asynccontextmanager
    async def metered(self, call: ModelCall, most: Spend, spare: Spare | None = None) -> AsyncIterator[int]:
        """Gives the number of tokens by which the call's cap must be lowered."""
        self.ledger.check()
        reservation = None
        with traced(call):
            try:
                reservation = await self.limiter.reserve(call, most)
                yield spare.cap - await self.limiter.lend(reservation, spare) if spare else 0
            except (Exception, asyncio.CancelledError) as error:
                call.status = error.code if isinstance(error, LocumError) else LocumError.code
                raise
            finally:
                self.ledger.record(call)
                self.metrics.count(call)
                if reservation:
                    await self.limiter.settle(reservation, call)

    async def restore_budgets(self) -> None:
        for name, limit in self.limiter.limits.items():
            if limit.every and limit.per != "turn":
                admitted = (calls.c.at >= window(limit.every, time.time())[0], calls.c.status != "limit_exceeded")
                for row in (await self.ledger.report([limit.per], *admitted, limit=None)).rows:
                    if who := row.group[limit.per]:
                        spent = Spend(row.input_tokens + row.output_tokens, int(row.cost * BILLION))
                        await self.limiter.restore(name, who, row.calls, spent)
