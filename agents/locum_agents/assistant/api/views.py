"""What a user can see without taking a turn."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import zip_longest
from uuid import uuid4

from locum.auth.claims import Caller
from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.contract.skill import SLOT, Rights
from locum.contract.turn import Explanation, Suggestion, Suggestions, Thread, TurnRequest
from locum.plan.model import Plan
from locum.routing.index import SHORTLIST
from locum.routing.router import Ranking
from locum.routing.target import Target
from locum.service.logs import without_tokens
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.context import Means, TurnContext
from locum_agents.assistant.planning.explanation import explanation
from locum_agents.assistant.planning.planner import next_round
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.store.leases import TurnRecord
from locum_agents.assistant.store.memory import Memory
from locum_agents.assistant.turn.halt import Halt
from locum_agents.assistant.turn.recall import collect, is_unfinished

MAX_SUGGESTIONS = 40


def suggestions(directory: Directory, rights: Rights) -> Suggestions:
    """One from each agent before a second from any, and those that can be asked as they stand first."""
    by_agent: dict[str | None, list[Target]] = {}
    for target in directory.offers(rights.scopes, None):
        by_agent.setdefault(target.key.partition(".")[0] if target.key in directory.skills else None, []).append(target)
    for targets in by_agent.values():
        targets.sort(key=lambda each: (each.writes, "<" in _filled(each, rights.limited_to)))
    mixed = [
        (agent, each)
        for row in zip_longest(*by_agent.values())
        for agent, each in zip(by_agent, row, strict=True)
        if each
    ]
    return Suggestions(
        suggestions=tuple(
            Suggestion(
                agent=agent, description=each.description, text=_filled(each, rights.limited_to), writes=each.writes
            )
            for agent, each in mixed[:MAX_SUGGESTIONS]
        ),
        agents=tuple(filter(None, by_agent)),
    )


def _filled(target: Target, own: Mapping[str, str]) -> str:
    """A write's values are left for the user to give, and so are those of a user who sees only their `own` records."""
    samples = dict(own)
    for each in () if target.writes or own else target.parameters:
        hinted = re.findall(r"such as (\S+?)\.?$", str(each.schema.get("description", "")))
        if given := each.schema.get("examples") or each.schema.get("enum") or hinted:
            samples[each.name] = str(given[0])
    return SLOT.sub(lambda slot: samples.get(slot[1], f"<{slot[1]}>"), target.examples[0])


async def read_thread(means: Means, caller: Caller, thread_id: str, last: int | None = None) -> Thread:
    """A thread, with whatever has become of its proposals since it was last read."""
    parked, _ = await means.threads.recalled(caller.user, thread_id)
    if any(map(is_unfinished, parked)):
        with suppress(LocumError):
            credentials = Credentials(means.identity, caller, uuid4().hex)
            directory = await means.directories.at((await credentials.rights()).catalogue_version)
            outcomes, _ = await collect(parked, directory, credentials, means.pool)
            await means.threads.store_outcomes(caller.user, thread_id, outcomes)
    return await means.threads.get(caller.user, thread_id, last)


async def suggest(means: Means, caller: Caller) -> Suggestions:
    rights = await means.identity.rights(caller.token)
    return suggestions(await means.directories.at(rights.catalogue_version), rights)


async def explain(means: Means, caller: Caller, request: TurnRequest) -> Explanation:
    """What a turn would do. Nothing is stored, and no specialist is called."""
    return await explanation(*await _rehearsal(means, caller, request))


async def plan_an_example(means: Means, caller: Caller) -> None:
    """Raises unless the chat model can make a plan from the real catalogue."""
    state, context = await _rehearsal(means, caller, TurnRequest(message="What can you do?"))
    if example := next((each.examples[0] for each in context.directory.targets.values() if not each.required), None):
        state["request"] = TurnRequest(message=example, dry_run=True)
    state["ranking"], state["plan"] = Ranking(shortlist=tuple(context.directory.targets)[:SHORTLIST]), Plan()
    await next_round(state, context)


async def _rehearsal(means: Means, caller: Caller, request: TurnRequest) -> tuple[TurnState, TurnContext]:
    request = request.model_copy(update={"message": without_tokens(request.message), "dry_run": True})
    parked, memory = (
        await means.threads.recalled(caller.user, request.thread_id) if request.thread_id else ([], Memory())
    )
    turn = TurnRecord("", caller.user, uuid4().hex, request.thread_id or "", 0)
    context = await means.context(caller, request, turn, Halt(), lambda _event: None)
    parked = [each.model_copy(update={"age": each.age + 1}) for each in parked]
    return TurnState(request=request, parked=parked, memory=memory, answers=[]), context
