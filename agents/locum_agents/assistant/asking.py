"""One call to one specialist, within its deadline."""

import asyncio
import hashlib
from collections.abc import Callable
from functools import partial

from locum.a2a.call import Peer, Request, Response
from locum.contract.answer import Reply
from locum.contract.errors import LocumError, TokenExpired
from locum.contract.events import Progress
from locum.contract.facts import check_facts
from locum.contract.skill import SkillCall
from locum.service.background import cancel_all
from locum.service.retry import retrying
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.plans import Step

NAMING_SECONDS = 1
"""How long a specialist is given to name its task, so that the task can be cancelled."""


async def _exchange(peer: Peer, step: Step, request: Request, progress: Callable[[str], None]) -> Response:
    if step.cancels:
        await peer.cancel(step.task_id)
    if not (step.collects or step.cancels):
        return await peer.send(request, progress)
    response = await peer.follow(step.task_id or "", progress)
    if step.cancels and response.reply.error and response.reply.error.code == "cancelled":
        return Response(step.task_id, Reply(message=f"{step.agent} has stopped working on that.", reason="cancelled"))
    # It needs nothing from the person but this turn's token, which any message brings.
    return (
        await peer.send(request, progress) if response.reply.reason == TokenExpired.code and step.collects else response
    )


async def ask(step: Step, context: TurnContext, attempt: int) -> Response:
    directory, turn = context.directory, context.turn
    skill, seconds = directory.skills[f"{step.agent}.{step.skill}"], directory.deadline_seconds(step.agent)
    if (foreign := directory.is_foreign(step.key)) and context.credentials.dry_run:
        # It could act on what it is told, and would not know that this is a dry run.
        return Response(None, Reply(message=f"This is a dry run, so {step.agent} was not asked.", reason="dry_run"))
    request = Request(
        # The same after a crash, so that the specialist answers from its task and does not work twice.
        message_id=hashlib.sha256(f"{turn.key}{attempt}{step.model_dump_json()}".encode()).hexdigest()[:32],
        context_id=hashlib.sha256(f"{turn.owner}\0{turn.thread_id}".encode()).hexdigest()[:32],
        text=step.text,
        call=SkillCall(skill=step.skill, arguments=step.arguments) if step.typed and not foreign else None,
        task_id=step.task_id,
        refers_to=step.refers_to,
        turn_id=turn.id,
        dry_run=context.credentials.dry_run,
    )

    def progress(message: str) -> None:
        context.emit(Progress(step=step.id, message=message))

    token = await context.halt.unless_halted(context.credentials.token(directory.agents[step.agent].audience))
    peer = Peer(step.agent, directory.cards[step.agent], context.pool, token, foreign=foreign)
    # A specialist that dies with a write in hand may have filed it, so it is waited for.
    attempts = partial(
        retrying, lambda: _exchange(peer, step, request, progress), persist=lambda: skill.writes and bool(peer.accepted)
    )
    sending = asyncio.ensure_future(_exchange(peer, step, request, progress) if foreign else attempts())
    try:
        await context.halt.wait(sending, seconds)
    except asyncio.CancelledError:
        sending.cancel()
        raise
    if sending.done():
        check_facts(step.agent, skill, sending.result().reply.facts)
        return sending.result()
    if halted := context.halt.reason:
        await _abandon(peer, sending)
        raise halted
    if skill.long_running and peer.accepted:
        await cancel_all([sending])
        left = f"{step.agent} is still working on that. Say resume to collect it, or cancel to stop it."
        return Response(peer.accepted, Reply(message=left), running=True)
    context.detach(_abandon(peer, sending))
    raise LocumError(f"{step.agent} did not answer within {seconds:g} seconds.", code="deadline")


async def _abandon(peer: Peer, sending: asyncio.Task[Response]) -> None:
    try:
        if not peer.accepted:
            await asyncio.wait([sending], timeout=NAMING_SECONDS)
    finally:
        await cancel_all([sending])
    await peer.cancel()
