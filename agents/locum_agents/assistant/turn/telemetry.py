"""A turn's span, its line in the log, and its metrics."""

import logging
import time
from collections.abc import Awaitable

from prometheus_client import CollectorRegistry, Histogram

from locum.contract.turn import TurnRequest, TurnResult
from locum.plan.model import ASSISTANT
from locum.service import tracing
from locum.service.observing import BUCKETS
from locum_agents.assistant.store.leases import TurnRecord

log = logging.getLogger(__name__)


class Telemetry:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._turns = Histogram("locum_turn_seconds", "Time of a turn.", ["status"], registry=registry, buckets=BUCKETS)
        # An error's code is the specialist's own, so it is not a label.
        self._steps = Histogram(
            "locum_step_seconds",
            "Time of a call to an agent.",
            ["agent", "outcome"],
            registry=registry,
            buckets=BUCKETS,
        )

    async def observed(self, turn: TurnRecord, request: TurnRequest, running: Awaitable[TurnResult]) -> TurnResult:
        named = {"gen_ai.agent.name": "assistant", "gen_ai.conversation.id": turn.thread_id, "locum.turn.id": turn.id}
        started, status = time.monotonic(), "error"
        try:
            with tracing.span(*tracing.operation("invoke_agent", "assistant", named)) as span:
                result = await running
                tracing.note(span, {"locum.turn.status": (status := result.status)})
                tracing.note_messages(span, [("user", request.message)], [result.message])
        finally:
            self._turns.labels(status).observe(seconds := time.monotonic() - started)
            log.info("The turn ended as %s after %.0f ms", status, seconds * 1000)
        for each in (
            each for each in result.answers if not each.skipped and (each.agent != ASSISTANT or each.step == "0")
        ):
            refused = each.error and each.error.code in ("forbidden", "stopped")
            outcome = (
                "refused" if refused else "failed" if each.error else "parked" if each.needs_the_user else "answered"
            )
            self._steps.labels(each.agent, outcome).observe((each.ended_ms - each.started_ms) / 1000)
        return result
