"""Ask one specialist. A branch never raises: its failure is its answer, so its siblings finish."""

import asyncio
import hashlib
from functools import partial

from langgraph.runtime import Runtime

from locum.a2a.call import Peer, Request, Response
from locum.contract.answer import Reply
from locum.contract.errors import Forbidden, LocumError, Unavailable
from locum.contract.events import Answered, Consulting, Progress
from locum.contract.skill import SkillCall
from locum.contract.turn import StepAnswer
from locum.service.app import unexpected
from locum.service.retry import retrying
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.facts import check_facts
from locum_agents.assistant.state import Branch, Step, TurnState


async def consult(state: Branch, runtime: Runtime[TurnContext]) -> TurnState:
    step, context = state["step"], runtime.context
    started = context.elapsed_ms()
    context.emit(Consulting(step=step.id, agent=step.agent, skill=step.skill, arguments=step.arguments))
    try:
        response = await _ask(step, context)
    except Exception as error:  # noqa: BLE001 - one raising branch would cancel the others
        fault = error if isinstance(error, LocumError) else unexpected(error, "The assistant")
        response = Response(None, Reply.failure(fault.code, fault.message))
    answer = StepAnswer(
        **dict(response.reply),
        step=step.id,
        agent=step.agent,
        skill=step.skill,
        arguments=step.arguments,
        task_id=response.task_id,
        started_ms=started,
        ended_ms=context.elapsed_ms(),
    )
    context.emit(Answered(answer=answer))
    return {"answers": [answer]}


async def _ask(step: Step, context: TurnContext) -> Response:
    directory, key = context.directory, f"{step.agent}.{step.skill}"
    if step.agent not in directory.agents:
        raise Unavailable(f"{step.agent} could not be reached.")
    if key not in directory.skills:
        raise LocumError(f"{step.agent} has no skill named {step.skill}.", code="unknown_skill")
    if not directory.allows(key, context.scopes):
        raise Forbidden(f"You may not use {key}: it needs the scope {directory.skills[key].scope}.")

    request = Request(
        message_id=f"{context.turn.key}-{step.id}",
        context_id=hashlib.sha256(f"{context.turn.owner}\0{context.turn.thread_id}".encode()).hexdigest()[:32],
        text=step.text,
        call=None if step.task_id else SkillCall(skill=step.skill, arguments=step.arguments),
        task_id=step.task_id,
    )

    def progress(message: str) -> None:
        context.emit(Progress(step=step.id, message=message))

    seconds, peer = directory.deadline_seconds(step.agent), None
    try:
        async with asyncio.timeout(seconds):
            token = await context.credentials.token(directory.agents[step.agent].audience)
            peer = Peer(step.agent, directory.cards[step.agent], context.pool, token)
            response = await retrying(partial(peer.send, request, progress))
    except TimeoutError:
        if peer:
            context.detach(peer.cancel())
        raise LocumError(f"{step.agent} did not answer within {seconds:g} seconds.", code="deadline") from None
    check_facts(step.agent, directory.skills[key], response.reply.facts)
    return response
