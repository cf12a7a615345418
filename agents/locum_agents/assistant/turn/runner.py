"""Run one turn's graph under its lease, and store what it comes to."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import cast

from langchain_core.runnables import RunnableConfig
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from locum.contract.errors import LocumError, Unavailable
from locum.contract.turn import TurnRequest, TurnResult
from locum.plan.model import MAX_CALLS
from locum.service.background import in_background
from locum.service.retry import outlasting
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.graph import turn_graph
from locum_agents.assistant.planning.explanation import explained
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.store.leases import LEASE_SECONDS, Superseded, TurnRecord
from locum_agents.assistant.store.threads import Threads
from locum_agents.assistant.turn.halt import Halt

SAVE_SECONDS = 15

_RECOVERABLE = ("unavailable", "deadline")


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
    result = state["result"]
    why = explained(state["ranking"], state["plan"], ready).model_copy(update={"usage": result.usage})
    await outlasting(
        SAVE_SECONDS, lambda: threads.finish(turn, result, why, state["memory"], _closed(state), _told(state))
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
