"""A2A on the assistant. A context is a thread, and each message is a turn."""

import asyncio
from contextlib import suppress
from uuid import uuid4

from a2a import types
from pydantic import Field, ValidationError

from locum.a2a.call import Peer
from locum.a2a.card import build_card
from locum.a2a.jobs import Job, JobResult
from locum.a2a.wire import ANSWER_KEY, NOT_APPROVED, data_part, read_turn, text_of
from locum.auth.claims import Caller
from locum.auth.credentials import Credentials
from locum.contract.action import digest_of
from locum.contract.answer import Reply
from locum.contract.base import Frozen, JsonObject, first_fault
from locum.contract.errors import Conflict, InvalidInput, LocumError
from locum.contract.events import Consulting, TurnEvent
from locum.contract.turn import TurnRequest, as_text
from locum.service.app import VERSION
from locum.service.setup import Setup
from locum_agents.assistant.context import Means
from locum_agents.assistant.turn.turns import Turns


class _Proposals(Frozen):
    """The memo of a parked task: by approval, the specialist's task that waits for it."""

    turn_id: str
    latest: dict[str, tuple[str, str]] = Field(default_factory=dict)
    earlier: dict[str, tuple[str, str]] = Field(default_factory=dict)


def assistant_card(setup: Setup) -> types.AgentCard:
    """It is public, so it says nothing of the catalogue."""
    says = f"Passes a request to the specialists of {setup.estate.name}, as the person whose token it is given."
    card = build_card(f"{setup.estate.name} assistant", says, VERSION, setup.url, ())
    del card.capabilities.extensions[:]
    card.skills.add(id="ask", name="Ask", description=says, tags=["assistant"], examples=["what can you do?"])
    return card


async def as_a_turn(job: Job, turns: Turns, console: str | None) -> JobResult:
    def on_event(event: TurnEvent) -> None:
        if isinstance(event, Consulting):
            job.progress(f"Asking {event.agent}.")

    user = job.caller.user
    try:
        request = TurnRequest(
            message=text_of(job.message.parts),
            thread_id=f"a2a-{digest_of([user, job.context_id])[:32]}",
            turn_id=(turn_id := f"a2a-{digest_of([job.task_id, job.message.message_id])[:32]}"),
            dry_run=read_turn(job.message).dry_run,
        )
    except ValidationError as error:
        raise InvalidInput(f"The assistant takes text: {first_fault(error)}.") from None
    ending = await turns.start(job.caller, request, on_event)
    try:
        result = await asyncio.shield(ending)
    except asyncio.CancelledError:
        with suppress(LocumError):
            await turns.stop(user, turn_id)
        raise
    if isinstance(result, LocumError):
        raise result
    job.secrets.update(result.secrets)
    text, waiting = as_text(result, console), [each for each in result.answers if each.needs_the_user]
    if result.status in ("failed", "forbidden"):
        return JobResult(Reply.failure(result.status, text))
    if waiting:
        approval_id = next((each.approval_id for each in waiting if each.approval_id), None)
        reply = Reply(message=text, needs_the_user=True, approval_id=approval_id, choices=waiting[0].choices)
        proposed = {each.approval_id: (each.agent, each.task_id or "") for each in waiting if each.approval_id}
        before = _Proposals.model_validate(job.memo or {"turn_id": turn_id})
        memo = _Proposals(turn_id=turn_id, latest=proposed, earlier=before.earlier | before.latest)
        return JobResult(reply, memo.model_dump(mode="json"))
    parts = [types.Part(text=text), data_part({"turn": result.model_dump(mode="json")})]
    artifact = types.Artifact(artifact_id=uuid4().hex, name=ANSWER_KEY, parts=parts)
    return JobResult(
        Reply(message=text), artifacts=(artifact,), taskless=not result.answers and not job.message.task_id
    )


async def withdraw_proposals(caller: Caller, memo: JsonObject, means: Means) -> None:
    """Whoever cancels a task must not find that its write is carried out after all."""
    proposals = _Proposals.model_validate(memo)
    credentials, late = Credentials(means.identity, caller, proposals.turn_id), []
    directory = await means.directories.at((await credentials.rights()).catalogue_version)
    for approval_id, (agent, task_id) in (proposals.earlier | proposals.latest).items():
        if agent not in directory.agents:
            raise Conflict(f"{agent} is not in service, so withdraw approval {approval_id} yourself.")
        peer = Peer(
            agent, directory.cards[agent], means.pool, await credentials.token(directory.agents[agent].audience)
        )
        await peer.cancel(task_id)
        ended = await peer.collect(task_id)
        if ended is None or (approval_id in proposals.latest and ended.reason not in NOT_APPROVED):
            late.append(approval_id)
    if late:
        raise Conflict(f"Approval {late[0]} could not be withdrawn; it may have been approved.")
