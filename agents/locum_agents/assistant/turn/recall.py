"""Load what the thread is waiting for, and ask the specialists what has become of its proposals."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from langgraph.runtime import Runtime
from pydantic import ValidationError

from locum.a2a.call import Peer
from locum.auth.credentials import Credentials
from locum.contract.approval import WaitingTasks
from locum.contract.errors import LocumError
from locum.contract.oauth import WAITING_PATH
from locum.contract.schemas import check_facts
from locum.contract.turn import StepAnswer
from locum.service.http import Pool, RequestError, bearer, read_at_most
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.state import Parked, TurnState
from locum_agents.assistant.store.memory import Memory

log = logging.getLogger(__name__)

WAIT_SECONDS = 2
MAX_REPLY_BYTES = 64 * 1024


async def recall(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, thread_id = runtime.context, runtime.context.turn.thread_id
    if context.turn.position == 1 and not context.turn.repeated:
        return {"memory": Memory(), "parked": []}
    parked, memory = await context.threads.recalled(context.turn.owner, thread_id)
    outcomes, unreached = await collect(parked, context.directory, context.credentials, context.pool)
    if outcomes:
        await context.threads.store_outcomes(context.turn.owner, thread_id, outcomes)

    def with_news(each: Parked) -> Parked:
        news = {"outcome": outcomes.get(each.task_id, each.outcome), "unreached": each.task_id in unreached}
        return each.model_copy(update=news)

    return {"memory": memory, "parked": list(map(with_news, parked))}


def is_unfinished(parked: Parked) -> bool:
    return parked.awaits_approval or (parked.running and parked.outcome is None)


async def collect(
    parked: Sequence[Parked], directory: Directory, credentials: Credentials, pool: Pool
) -> tuple[dict[str, StepAnswer], set[str]]:
    """The new outcomes by task, and the tasks whose specialist did not answer."""
    unfinished = [each for each in parked if is_unfinished(each)]
    unreached = {each.task_id for each in unfinished if each.agent not in directory.agents}

    async def outcome(each: Parked) -> StepAnswer | None:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                token = await credentials.token(directory.agents[each.agent].audience)
                reply = await Peer(each.agent, directory.cards[each.agent], pool, token).collect(each.task_id)
            if reply and each.key in directory.skills:
                check_facts(each.agent, directory.skills[each.key], reply.facts)
            elif reply:  # Its card no longer declares that skill's facts.
                reply = reply.model_copy(update={"facts": {}})
        except (LocumError, TimeoutError) as error:
            log.info("The outcome of a task of %s could not be collected: %r", each.agent, error)
            unreached.add(each.task_id)
            return None
        kept = {"arguments": each.arguments, "approval_id": each.approval_id, "running": False}
        return StepAnswer.model_validate(dict(each) | dict(reply) | kept) if reply else None

    async def undecided(agent: str) -> Sequence[str]:
        """In one call. What it does not name is then asked about singly, which also tells of a failure."""
        asked = WaitingTasks(task_ids=tuple(each.task_id for each in proposals if each.agent == agent))
        with suppress(LocumError, TimeoutError, RequestError, ValidationError):
            async with asyncio.timeout(WAIT_SECONDS):
                url, token = directory.agents[agent].url, await credentials.token(directory.agents[agent].audience)
                async with pool.client.stream(
                    "POST", url + WAITING_PATH, json=asked.model_dump(), headers=bearer(token)
                ) as reply:
                    return WaitingTasks.model_validate_json(await read_at_most(reply, MAX_REPLY_BYTES) or b"").task_ids
        return ()

    proposals = [each for each in unfinished if each.awaits_approval and each.task_id not in unreached]
    busy = [agent for agent, count in Counter(each.agent for each in proposals).items() if count > 1]
    unchanged = set(chain.from_iterable(await asyncio.gather(*map(undecided, busy))))
    waiting = [each for each in unfinished if each.task_id not in unreached and each.task_id not in unchanged]
    found = await asyncio.gather(*map(outcome, waiting))
    return {each.task_id: answer for each, answer in zip(waiting, found, strict=True) if answer}, unreached
