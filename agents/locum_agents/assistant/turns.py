"""Run turns. A turn goes on when its client disconnects, and the same `turn_id` gives the same turn."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from locum.auth.claims import Caller
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.base import Problem
from locum.contract.errors import LocumError, Unavailable
from locum.contract.events import Failed, Finished, Started, TurnEvent
from locum.contract.explanation import Explanation
from locum.contract.turn import Suggestions, Thread, TurnRequest, TurnResult
from locum.service.app import unexpected
from locum.service.background import finish_all, in_background
from locum.service.capacity import Capacity
from locum.service.http import Pool
from locum.service.logs import current_turn
from locum.service.redaction import without_tokens
from locum.service.retry import outlasting
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.directory import Directories
from locum_agents.assistant.explaining import explained, explanation
from locum_agents.assistant.graph import turn_graph
from locum_agents.assistant.halt import Halt
from locum_agents.assistant.leases import LEASE_SECONDS, Busy, Superseded, TurnRecord
from locum_agents.assistant.live import Live
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.models import Models
from locum_agents.assistant.outcomes import collect, is_unfinished
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.suggestions import suggestions
from locum_agents.assistant.telemetry import Telemetry
from locum_agents.assistant.threads import Threads

T = TypeVar("T")

WAIT_FOR_THREAD_SECONDS = 30
"""How long a turn queues behind another in its thread."""
MAX_RUNNING, MAX_RUNNING_EACH = 300, 64
SAVE_SECONDS = 15
POLL_SECONDS = 0.1

_RECOVERABLE = ("unavailable", "deadline")


@dataclass
class Turns:
    threads: Threads
    directories: Directories
    identity: IdentityClient
    pool: Pool
    models: Models
    turn_seconds: float
    telemetry: Telemetry = field(default_factory=Telemetry)
    _capacity: Capacity = field(default_factory=lambda: Capacity("turns", MAX_RUNNING, MAX_RUNNING_EACH))
    _halts: dict[tuple[str, str], Halt] = field(default_factory=dict)
    _live: dict[tuple[str, str | None], Live] = field(default_factory=dict)
    _tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    async def start(
        self, caller: Caller, request: TurnRequest, emit: Callable[[TurnEvent], None]
    ) -> asyncio.Task[TurnResult | LocumError]:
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
            _asked(request), lambda each: self._detach(self._outcome(caller, request, turn, each))
        )
        live.emit(Started(thread_id=turn.thread_id, turn_id=turn.id))
        live.task.add_done_callback(lambda _task: self._live.pop((caller.user, turn.id), None))
        live.task.add_done_callback(lambda _task: self._capacity.give_back(caller.user))
        return live.follow(emit)

    async def stop(self, owner: str, turn_id: str) -> None:
        await self.threads.stop(owner, turn_id)
        if halt := self._halts.get((owner, turn_id)):
            halt.stop()

    async def read(self, caller: Caller, thread_id: str, last: int | None = None) -> Thread:
        """A thread, with whatever has become of its proposals since it was last read."""
        parked, _ = await self.threads.recalled(caller.user, thread_id)
        if any(map(is_unfinished, parked)):
            with suppress(LocumError):
                credentials = Credentials(self.identity, caller, uuid4().hex)
                directory = await self.directories.at((await credentials.rights()).catalogue_version)
                outcomes, _ = await collect(parked, directory, credentials, self.pool)
                await self.threads.store_outcomes(caller.user, thread_id, outcomes)
        return await self.threads.get(caller.user, thread_id, last)

    async def suggestions(self, caller: Caller) -> Suggestions:
        rights = await self.identity.rights(caller.token)
        return suggestions(await self.directories.at(rights.catalogue_version), rights.scopes)

    async def drain(self, until: float) -> None:
        await finish_all(self._tasks, until)

    def _detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _begin(self, owner: str, request: TurnRequest) -> TurnRecord:
        patient_until = time.monotonic() + WAIT_FOR_THREAD_SECONDS
        while True:
            try:
                return await self.threads.begin(owner, request)
            except Busy:
                if time.monotonic() > patient_until:
                    raise
                await asyncio.sleep(POLL_SECONDS)

    async def _outcome(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Callable[[TurnEvent], None]
    ) -> TurnResult | LocumError:
        current_turn.set(turn.id)
        try:
            result = await self._result(caller, request, turn, emit)
        except Exception as error:  # noqa: BLE001 - the client must hear of any failure
            fault = error if isinstance(error, LocumError) else unexpected(error, "The assistant")
            emit(Failed(error=Problem(code=fault.code, message=fault.message)))
            return fault
        emit(Finished(result=result))
        return result

    async def _result(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Callable[[TurnEvent], None]
    ) -> TurnResult:
        """While another replica runs the turn, wait for its result, or for its lease to run out."""
        again = request.model_copy(update={"turn_id": turn.id, "thread_id": turn.thread_id})
        while turn.result is None:
            if turn.lease:
                with suppress(Superseded):
                    return await self.telemetry.observed(turn, request, self._leased(caller, request, turn, emit))
            await asyncio.sleep(POLL_SECONDS)
            await self.threads.turn(turn.owner, turn.id)  # One that has been deleted must not begin anew.
            turn = await self._begin(turn.owner, again)
        return turn.result

    async def _leased(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Callable[[TurnEvent], None]
    ) -> TurnResult:
        halt = self._halts[turn.owner, turn.id] = Halt()
        if turn.stopped:
            halt.stop()
        limit = asyncio.get_running_loop().call_later(self.turn_seconds, halt.time_out, self.turn_seconds)

        async def keep_lease() -> None:
            while True:
                await asyncio.sleep(LEASE_SECONDS / 3)
                # If the lease has gone, the turn finds out when it next stores something.
                with suppress(Unavailable, Superseded):
                    if await self.threads.renew(turn):
                        halt.stop()

        try:
            async with in_background(keep_lease()):
                context = await self._context(caller, request, turn, halt, emit)
                state = await self._run(request, context)
        except BaseException:
            with suppress(LocumError):
                await self.threads.release(turn)
            raise
        finally:
            limit.cancel()
            self._halts.pop((turn.owner, turn.id), None)
        why = explained(state["ranking"], state["plan"], context).model_copy(update={"usage": state["result"].usage})
        ended = (state["result"], why, state["memory"], _closed(state), _told(state))
        await outlasting(SAVE_SECONDS, lambda: self.threads.finish(turn, *ended))
        return state["result"]

    async def explain(self, caller: Caller, request: TurnRequest) -> Explanation:
        """What a turn would do. Nothing is stored, and no specialist is called."""
        request = request.model_copy(update={"message": without_tokens(request.message), "dry_run": True})
        parked, memory = (
            await self.threads.recalled(caller.user, request.thread_id) if request.thread_id else ([], Memory())
        )
        turn = TurnRecord("", caller.user, uuid4().hex, request.thread_id or "", 0)
        context = await self._context(caller, request, turn, Halt(), lambda _event: None)
        parked = [each.model_copy(update={"age": each.age + 1}) for each in parked]
        return await explanation(TurnState(request=request, parked=parked, memory=memory), context)

    async def _context(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, halt: Halt, emit: Callable[[TurnEvent], None]
    ) -> TurnContext:
        started, credentials = time.monotonic(), Credentials(self.identity, caller, turn.id, dry_run=request.dry_run)
        rights = await credentials.rights()
        directory = await self.directories.at(rights.catalogue_version)
        shared = (directory, self.threads, self.pool, self.models)
        return TurnContext(turn, credentials, rights.scopes, *shared, halt, emit, self._detach, started)

    async def _run(self, request: TurnRequest, context: TurnContext) -> TurnState:
        checkpoints = self.threads.checkpoints(turn := context.turn)
        start = None if turn.repeated and await checkpoints.load() else TurnState(request=request)
        config: RunnableConfig = {
            "configurable": {"thread_id": turn.key, CONFIG_KEY_CHECKPOINTER: checkpoints},
            "recursion_limit": 50,
        }
        # "sync" stores the plan before any specialist hears of it.
        state = await turn_graph().ainvoke(start, config, context=context, durability="sync")
        return cast(TurnState, state)


def _asked(request: TurnRequest) -> TurnRequest:
    return request.model_copy(update={"turn_id": None, "thread_id": None})


def _closed(state: TurnState) -> tuple[str, ...]:
    """The parked tasks that the turn has taken up. A reply that never reached its specialist leaves it open."""
    undelivered = any(each.error and each.error.code in _RECOVERABLE and not each.task_id for each in state["answers"])
    return () if undelivered else state["plan"].closes


def _told(state: TurnState) -> list[str]:
    """The proposals whose end the user has now heard of, or brought about."""
    answers = {each.step: each for each in state["answers"] if not each.error}
    replaced = [
        step.refers_to
        for step in state["plan"].steps
        if step.refers_to and step.id in answers and answers[step.id].reason == "withdrawn"
    ]
    return [*replaced, *(each.task_id for each in state["parked"] if each.outcome and not each.told)]
