"""Take turns in. A turn goes on when its client disconnects, and the same `turn_id` gives the same turn."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from locum.auth.claims import Caller
from locum.contract.base import Problem
from locum.contract.errors import LocumError
from locum.contract.events import Failed, Finished, Started, TurnEvent
from locum.contract.turn import TurnRequest, TurnResult
from locum.service.background import finish_all
from locum.service.capacity import Capacity
from locum.service.faults import told_of
from locum.service.logs import current_turn
from locum.service.redaction import without_tokens
from locum_agents.assistant.context import Means
from locum_agents.assistant.store.leases import Busy, Superseded, TurnRecord
from locum_agents.assistant.turn.halt import Halt
from locum_agents.assistant.turn.runner import run_turn
from locum_agents.assistant.turn.telemetry import Telemetry

WAIT_FOR_THREAD_SECONDS = 30
"""How long a turn queues behind another in its thread."""
MAX_RUNNING, MAX_RUNNING_EACH = 300, 64
POLL_SECONDS = 0.1


Emit = Callable[[TurnEvent], None]
Ending = asyncio.Task[TurnResult | LocumError]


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
    def __init__(self, means: Means, turn_seconds: float) -> None:
        self.telemetry = Telemetry()
        self._means = means
        self._threads = means.threads
        self._turn_seconds = turn_seconds
        self._capacity = Capacity("turns", MAX_RUNNING, MAX_RUNNING_EACH)
        self._halts: dict[tuple[str, str], Halt] = {}
        self._live: dict[tuple[str, str | None], Live] = {}

    async def start(self, caller: Caller, request: TurnRequest, emit: Emit) -> Ending:
        """Raises if the turn cannot begin. From then on, its end is both emitted and returned."""
        request = request.model_copy(update={"message": without_tokens(request.message)})
        if (live := self._live.get((caller.user, request.turn_id))) and live.request == _asked(request):
            return live.follow(emit)  # A client that lost its connection hears it all again.
        self._capacity.take(caller.user)
        try:
            turn = await self._begin(caller.user, request)
        except BaseException:
            self._capacity.give_back(caller.user)
            raise
        live = self._live[caller.user, turn.id] = Live(
            _asked(request), lambda each: self._means.detach(self._outcome(caller, request, turn, each))
        )
        live.emit(Started(thread_id=turn.thread_id, turn_id=turn.id))
        live.task.add_done_callback(lambda _task: self._live.pop((caller.user, turn.id), None))
        live.task.add_done_callback(lambda _task: self._capacity.give_back(caller.user))
        return live.follow(emit)

    async def stop(self, owner: str, turn_id: str) -> None:
        await self._threads.stop(owner, turn_id)
        if halt := self._halts.get((owner, turn_id)):
            halt.stop()

    async def drain(self, until: float) -> None:
        await finish_all(self._means.tasks, until)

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
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Emit
    ) -> TurnResult | LocumError:
        current_turn.set(turn.id)
        try:
            result = await self._result(caller, request, turn, emit)
        except Exception as error:  # noqa: BLE001 - the client must hear of any failure
            fault = told_of(error, "The assistant")
            emit(Failed(error=Problem(code=fault.code, message=fault.message)))
            return fault
        emit(Finished(result=result))
        return result

    async def _result(self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Emit) -> TurnResult:
        """While another replica runs the turn, wait for its result, or for its lease to run out."""
        again = request.model_copy(update={"turn_id": turn.id, "thread_id": turn.thread_id})
        while turn.result is None:
            if turn.lease:
                with suppress(Superseded):
                    return await self._leased(caller, request, turn, emit)
            await asyncio.sleep(POLL_SECONDS)
            await self._threads.turn(turn.owner, turn.id)  # One that has been deleted must not begin anew.
            turn = await self._begin(turn.owner, again)
        return turn.result

    async def _leased(self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Emit) -> TurnResult:
        halt = self._halts[turn.owner, turn.id] = Halt()
        if turn.stopped:
            halt.stop()
        limit = asyncio.get_running_loop().call_later(self._turn_seconds, halt.time_out, self._turn_seconds)
        try:
            context = self._means.context(caller, request, turn, halt, emit)
            return await self.telemetry.observed(turn, request, run_turn(request, turn, self._threads, halt, context))
        finally:
            limit.cancel()
            self._halts.pop((turn.owner, turn.id), None)


def _asked(request: TurnRequest) -> TurnRequest:
    return request.model_copy(update={"turn_id": None, "thread_id": None})
