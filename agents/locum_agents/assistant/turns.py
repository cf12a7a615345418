"""Run turns. A turn goes on when its client disconnects, and the same `turn_id` gives the same turn."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from locum.auth.claims import Caller
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.base import Problem
from locum.contract.errors import LocumError
from locum.contract.events import Failed, Finished, Started, TurnEvent
from locum.contract.turn import TurnRequest, TurnResult
from locum.service.app import unexpected
from locum.service.background import cancel_all, in_background
from locum.service.http import Pool
from locum.service.redaction import without_tokens
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.directory import Directories
from locum_agents.assistant.graph import build_graph
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.threads import LEASE_SECONDS, Busy, Threads, TurnRecord

T = TypeVar("T")

WAIT_FOR_THREAD_SECONDS = 30
"""How long a turn queues behind another in its thread."""

_RECOVERABLE = ("unavailable", "deadline")


@dataclass
class Turns:
    threads: Threads
    directories: Directories
    identity: IdentityClient
    pool: Pool
    checkpointer: BaseCheckpointSaver[Any]
    _tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    async def start(
        self, caller: Caller, request: TurnRequest, emit: Callable[[TurnEvent], None]
    ) -> asyncio.Task[TurnResult | LocumError]:
        """Raises if the turn cannot begin. From then on, its end is both emitted and returned."""
        request = request.model_copy(update={"message": without_tokens(request.message)})
        turn = await self._begin(caller.user, request)
        emit(Started(thread_id=turn.thread_id, turn_id=turn.id))
        return self._detach(self._outcome(caller, request, turn, emit))

    async def forget(self, owner: str, thread_id: str) -> None:
        for key in await self.threads.delete(owner, thread_id):
            await self.checkpointer.adelete_thread(key)

    async def aclose(self) -> None:
        await cancel_all(self._tasks)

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
                await asyncio.sleep(0.1)

    async def _outcome(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Callable[[TurnEvent], None]
    ) -> TurnResult | LocumError:
        try:
            result = turn.result or await self._leased(caller, request, turn, emit)
        except Exception as error:  # noqa: BLE001 - the client must hear of any failure
            fault = error if isinstance(error, LocumError) else unexpected(error, "The assistant")
            emit(Failed(error=Problem(code=fault.code, message=fault.message)))
            return fault
        emit(Finished(result=result))
        return result

    async def _leased(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Callable[[TurnEvent], None]
    ) -> TurnResult:
        async def keep_lease() -> None:
            while True:
                await asyncio.sleep(LEASE_SECONDS / 3)
                await self.threads.renew(turn)

        try:
            async with in_background(keep_lease()):
                state = await self._run(caller, request, turn, emit)
        except BaseException:
            await self.threads.release(turn)
            raise
        # A reply that never reached its specialist leaves the question open.
        undelivered = any(
            each.error and each.error.code in _RECOVERABLE and not each.task_id for each in state["answers"]
        )
        await self.threads.finish(turn, state["result"], closes=None if undelivered else state["plan"].replies_to)
        await self.checkpointer.adelete_thread(turn.key)
        return state["result"]

    async def _run(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, emit: Callable[[TurnEvent], None]
    ) -> TurnState:
        started, credentials = time.monotonic(), Credentials(self.identity, caller, turn.id)
        rights = await credentials.rights()
        directory = await self.directories.at(rights.catalogue_version)
        context = TurnContext(
            turn, credentials, rights.scopes, directory, self.threads, self.pool, emit, self._detach, started
        )
        # Each turn has checkpoints of its own, so that a long thread costs no more than a short one.
        config: RunnableConfig = {"configurable": {"thread_id": turn.key}}
        interrupted = await self.checkpointer.aget_tuple(config) is not None
        start = None if interrupted else TurnState(message=request.message, reply_to=request.reply_to)
        state: TurnState = await build_graph(self.checkpointer).ainvoke(start, config, context=context)  # type: ignore[assignment]
        return state
