"""A2A on the assistant. A context is a thread, and each message is a turn."""

import asyncio
from contextlib import suppress
from uuid import uuid4

from a2a import types
from pydantic import ValidationError

from locum.a2a.card import build_card
from locum.a2a.data import data_part
from locum.a2a.jobs import Job, Outcome
from locum.a2a.wire import ANSWER_KEY, read_turn, text_of
from locum.contract.action import digest_of
from locum.contract.answer import Reply
from locum.contract.base import first_fault
from locum.contract.errors import InvalidInput, LocumError
from locum.contract.events import Consulting, TurnEvent
from locum.contract.telling import as_text
from locum.contract.turn import TurnRequest
from locum.service.app import VERSION
from locum.service.setup import Setup
from locum_agents.assistant.turns import Turns


def assistant_card(setup: Setup) -> types.AgentCard:
    """It is public, so it says nothing of the catalogue."""
    says = f"Passes a request to the specialists of {setup.estate.name}, as the person whose token it is given."
    card = build_card(f"{setup.estate.name} assistant", says, VERSION, setup.url, ())
    del card.capabilities.extensions[:]
    card.skills.add(id="ask", name="Ask", description=says, tags=["assistant"], examples=["what can you do?"])
    return card


async def as_a_turn(job: Job, turns: Turns, console: str | None) -> Outcome:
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
    text, waiting = as_text(result, console), [each for each in result.answers if each.needs_the_user]
    if result.status in ("failed", "forbidden"):
        return Outcome(Reply.failure(result.status, text))
    if waiting:
        approval_id = next((each.approval_id for each in waiting if each.approval_id), None)
        return Outcome(Reply(message=text, needs_the_user=True, approval_id=approval_id, choices=waiting[0].choices))
    parts = [types.Part(text=text), data_part({"turn": result.model_dump(mode="json")})]
    artifact = types.Artifact(artifact_id=uuid4().hex, name=ANSWER_KEY, parts=parts)
    return Outcome(Reply(message=text), artifacts=(artifact,), taskless=not result.answers and not job.message.task_id)
