"""Take turns in. A turn goes on when its client disconnects, and the same `turn_id` gives the same turn."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import cast

from langchain_core.runnables import RunnableConfig
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from prometheus_client import CollectorRegistry, Gauge, Histogram

from locum.auth.claims import Caller
from locum.contract.base import Problem
from locum.contract.errors import LocumError, Unavailable
from locum.contract.events import Failed, Finished, Started, TurnEvent
from locum.contract.turn import TurnRequest, TurnResult
from locum.estate.config.limits import Limits
from locum.plan.model import ASSISTANT, MAX_CALLS
from locum.service import telemetry
from locum.service.admission import Capacity
from locum.service.background import finish_all, in_background
from locum.service.errors import told_of
from locum.service.fair_queue import FairQueue, Ticket
from locum.service.logs import current_turn, without_tokens
from locum.service.retry import outlasting
from locum.service.telemetry import BUCKETS
from locum_agents.assistant.context import Means, TurnContext
from locum_agents.assistant.execution.waves import discreet
from locum_agents.assistant.graph import turn_graph
from locum_agents.assistant.planning.explanation import explained
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.store.leases import LEASE_SECONDS, Busy, Superseded, TurnRecord
from locum_agents.assistant.store.threads import Threads
from locum_agents.assistant.turn.halt import Halt

log = logging.getLogger(__name__)
SAVE_SECONDS = 15

_RECOVERABLE = ("unavailable", "deadline")
WAIT_FOR_THREAD_SECONDS = 30
"""How long a turn queues behind another in its thread."""
POLL_SECONDS = 0.1


Emit = Callable[[TurnEvent], None]
Ending = asyncio.Task[TurnResult | LocumError]


class Telemetry:
    def __init__(self, queue: FairQueue) -> None:
        self.registry = registry = CollectorRegistry()
        waited = Gauge("locum_queue_delay_seconds", "How long a user's next turn has waited.", registry=registry)
        waited.set_function(lambda: queue.delay)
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
            with telemetry.span(*telemetry.operation("invoke_agent", "assistant", named)) as span:
                result = await running
                telemetry.note(span, {"locum.turn.status": (status := result.status)})
                telemetry.note_messages(span, [("user", request.message)], [result.message])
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


async def run_turn(
    request: TurnRequest, turn: TurnRecord, threads: Threads, halt: Halt, context: Awaitable[TurnContext]
) -> TurnResult:
    try:
        async with in_background(_keep_lease(threads, turn, halt)):
            state = await _run_graph(request, ready := await context)
    except BaseException:
        with suppress(LocumError):
            await threads.release(turn)
        raise
    result, secrets = state["result"], {secret for answer in state["answers"] for secret in answer.secrets}
    if secrets:
        result = result.model_copy(
            update={"answers": tuple(map(discreet, result.answers)), "secrets": frozenset(secrets)}
        )
    why = explained(state["ranking"], state["plan"], ready).model_copy(update={"usage": result.usage})
    await outlasting(
        SAVE_SECONDS, lambda: threads.finish(turn, result, why, state["memory"], _closed(state), _told(state), secrets)
    )
    return result


async def _keep_lease(threads: Threads, turn: TurnRecord, halt: Halt) -> None:
    while True:
        await asyncio.sleep(LEASE_SECONDS / 3)
        # If the lease has gone, the turn finds out when it next stores something.
        with suppress(Unavailable, Superseded):
            if await threads.renew(turn):
                halt.stop()


async def _run_graph(request: TurnRequest, context: TurnContext) -> TurnState:
    checkpoints = context.threads.checkpoints(turn := context.turn)
    start = None if turn.repeated and await checkpoints.load() else TurnState(request=request)
    config: RunnableConfig = {
        "configurable": {"thread_id": turn.key, CONFIG_KEY_CHECKPOINTER: checkpoints},
        "recursion_limit": 4 * MAX_CALLS,
    }
    # "sync" stores the plan before any specialist hears of it.
    try:
        return cast(TurnState, await turn_graph().ainvoke(start, config, context=context, durability="sync"))
    finally:
        checkpoints.drop_lingering()


def _closed(state: TurnState) -> tuple[str, ...]:
    """The parked tasks that the turn has taken up. A reply that never reached its specialist leaves it open."""
    undelivered = any(each.error and each.error.code in _RECOVERABLE and not each.task_id for each in state["answers"])
    return () if undelivered else state["plan"].closes


def _told(state: TurnState) -> list[str]:
    """The proposals whose end the user has now heard of, or brought about."""
    withdrawn = {each.step for each in state["answers"] if not each.error and each.reason == "withdrawn"}
    replaced = [each.task_id for call_id, each in state["plan"].follow_ups.items() if call_id in withdrawn]
    return [*replaced, *(each.task_id for each in state["parked"] if each.outcome and not each.told)]


class Live:
    """A turn that runs in this process, and whoever follows it."""

    def __init__(self, request: TurnRequest, start: Callable[[Emit], Ending]) -> None:
        self.request = request
        self._events: list[TurnEvent] = []
        self._followers: list[Emit] = []
        self.task = start(self.emit)

    def emit(self, event: TurnEvent) -> None:
        self._events.append(event)
        for follower in self._followers:
            follower(event)

    def follow(self, follower: Emit) -> Ending:
        """It is given every event so far, and then each new one."""
        for event in self._events:
            follower(event)
        self._followers.append(follower)
        return self.task


class Turns:
    def __init__(self, means: Means, turn_seconds: float, limits: Limits) -> None:
        self.telemetry = Telemetry(means.queue)
        self._means = means
        self._threads = means.threads
        self._turn_seconds = turn_seconds
        self._capacity = Capacity("turns", limits.turns, limits.turns_per_user)
        self._queued: dict[tuple[str, str | None], bool] = {}
        """The turns that wait to start, and whether each has been told to stop."""
        self._halts: dict[tuple[str, str], Halt] = {}
        self._live: dict[tuple[str, str | None], Live] = {}

    async def start(self, caller: Caller, request: TurnRequest, emit: Emit) -> Ending:
        """Raises if the turn cannot begin. From then on, its end is both emitted and returned."""
        request = request.model_copy(update={"message": without_tokens(request.message)})
        if (live := self._live.get((caller.user, request.turn_id))) and live.request == _asked(request):
            return live.follow(emit)  # A client that lost its connection hears it all again.
        self._capacity.take(caller.user)
        try:
            turn, ticket = await self._admitted(caller.user, request)
        except BaseException:
            self._capacity.give_back(caller.user)
            raise
        live = self._live[caller.user, turn.id] = Live(
            _asked(request), lambda each: self._means.detach(self._outcome(caller, request, turn, each, ticket))
        )
        live.emit(Started(thread_id=turn.thread_id, turn_id=turn.id))
        live.task.add_done_callback(lambda _task: self._live.pop((caller.user, turn.id), None))
        live.task.add_done_callback(lambda _task: self._capacity.give_back(caller.user))
        live.task.add_done_callback(lambda _task: self._means.queue.leave(ticket))
        return live.follow(emit)

    def refuse_if_overloaded(self, request: TurnRequest) -> None:
        """This comes before the token is checked, since a flood of refusals must leave time for the admitted turns."""
        if not any(turn_id == request.turn_id for _, turn_id in self._live):
            self._means.queue.refuse_if_slow()

    async def stop(self, owner: str, turn_id: str) -> None:
        if (owner, turn_id) in self._queued:
            self._queued[owner, turn_id] = True
            return
        await self._threads.stop(owner, turn_id)
        if halt := self._halts.get((owner, turn_id)):
            halt.stop()

    async def drain(self, until: float) -> None:
        await finish_all(self._means.tasks, until)

    async def _admitted(self, owner: str, request: TurnRequest) -> tuple[TurnRecord, Ticket]:
        """It waits before it is stored, since a lease has to be renewed, and that is work too."""
        key = (owner, request.turn_id)
        self._queued.setdefault(key, False)
        try:
            ticket = await self._means.queue.turn(owner)
        finally:
            stopped = self._queued.pop(key, False)
        try:
            turn = await self._begin(owner, request)
            if stopped:
                await self.stop(owner, turn.id)
        except BaseException:
            self._means.queue.leave(ticket)
            raise
        return replace(turn, stopped=True) if stopped else turn, ticket

    async def _begin(self, owner: str, request: TurnRequest) -> TurnRecord:
        patient_until = time.monotonic() + WAIT_FOR_THREAD_SECONDS
        while True:
            try:
                return await self._threads.begin(owner, request)
            except Busy:
                if time.monotonic() > patient_until:
                    raise
                await asyncio.sleep(POLL_SECONDS)

    async def _outcome(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Emit, ticket: Ticket
    ) -> TurnResult | LocumError:
        current_turn.set(turn.id)
        try:
            result = await self._result(caller, request, turn, emit, ticket)
        except Exception as error:  # noqa: BLE001 - the client must hear of any failure
            fault = told_of(error, "The assistant")
            emit(Failed(error=Problem(code=fault.code, message=fault.message)))
            return fault
        emit(Finished(result=result))
        return result

    async def _result(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Emit, ticket: Ticket
    ) -> TurnResult:
        """While another replica runs the turn, wait for its result, or for its lease to run out."""
        again = request.model_copy(update={"turn_id": turn.id, "thread_id": turn.thread_id})
        while turn.result is None:
            if turn.lease:
                with suppress(Superseded):
                    return await self._leased(caller, request, turn, emit, ticket)
            await asyncio.sleep(POLL_SECONDS)
            await self._threads.turn(turn.owner, turn.id)  # One that has been deleted must not begin anew.
            turn = await self._begin(turn.owner, again)
        return turn.result

    async def _leased(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Emit, ticket: Ticket
    ) -> TurnResult:
        halt = self._halts[turn.owner, turn.id] = Halt()
        if turn.stopped:
            halt.stop()
        limit = asyncio.get_running_loop().call_later(self._turn_seconds, halt.time_out, self._turn_seconds)
        try:
            context = self._means.context(caller, request, turn, halt, emit, ticket)
            return await self.telemetry.observed(turn, request, run_turn(request, turn, self._threads, halt, context))
        finally:
            limit.cancel()
            self._halts.pop((turn.owner, turn.id), None)


def _asked(request: TurnRequest) -> TurnRequest:
    return request.model_copy(update={"turn_id": None, "thread_id": None})
