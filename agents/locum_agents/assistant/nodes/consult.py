"""Ask one specialist. A branch never raises: its failure is its answer, so its siblings finish."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace

from langgraph.runtime import Runtime

from locum.a2a.call import Peer, Request, Response
from locum.contract.answer import Reply
from locum.contract.errors import Conflict, Forbidden, LocumError, TokenExpired, Unavailable
from locum.contract.events import Answered, Consulting, Progress
from locum.contract.skill import SkillCall
from locum.contract.turn import StepAnswer
from locum.service.app import unexpected
from locum.service.background import cancel_all
from locum.service.retry import retrying
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.facts import check_facts
from locum_agents.assistant.plans import Step
from locum_agents.assistant.progress import MISSING_FACTS, bound, skip
from locum_agents.assistant.state import Branch, TurnState

NAMING_SECONDS = 1
"""How long a specialist is given to name its task, so that the task can be cancelled."""


async def consult(state: Branch, runtime: Runtime[TurnContext]) -> TurnState:
    context, earlier = runtime.context, state["earlier"]
    step, started = bound(state["step"], earlier), context.elapsed_ms()
    skills = {name: context.directory.skills.get(f"{each.agent}.{each.skill}") for name, each in earlier.items()}
    skipped = skip(step, earlier, {name: bool(skill and skill.writes) for name, skill in skills.items()})
    try:
        if skipped:
            response = Response(None, skipped)
        else:
            context.emit(Consulting(step=step.id, agent=step.agent, skill=step.skill, arguments=step.arguments))
            _check(step, state["basis"], context)
            response = await _repeated(step, context)
    except Exception as error:  # noqa: BLE001 - one raising branch would cancel the others
        fault = error if isinstance(error, LocumError) else unexpected(error, "The assistant")
        response = Response(None, Reply.failure(fault.code, fault.message))
    # What the specialist made of a reply is shown, and never sent on.
    arguments = step.arguments if step.typed or response.reply.arguments is None else response.reply.arguments
    answer = StepAnswer(
        **dict(response.reply) | {"arguments": arguments},
        step=step.id,
        agent=step.agent,
        skill=step.skill,
        task_id=response.task_id,
        skipped=skipped is not None,
        running=response.running,
        started_ms=started,
        ended_ms=context.elapsed_ms(),
    )
    context.emit(Answered(answer=answer))
    return {"answers": [answer]}


def _check(step: Step, basis: Mapping[str, str], context: TurnContext) -> None:
    directory, key = context.directory, f"{step.agent}.{step.skill}"
    if changed := [name for name, fingerprint in basis.items() if directory.fingerprint(name) != fingerprint]:
        message = f"The turn was interrupted and cannot go on, since {changed[0]} has changed; please ask again."
        raise Conflict(message, code="plan_changed")
    if step.agent not in directory.agents:
        raise Unavailable(f"{step.agent} could not be reached.")
    if key not in directory.skills:
        raise LocumError(f"{step.agent} has no skill named {step.skill}.", code="unknown_skill")
    if not directory.allows(key, context.scopes):
        raise Forbidden(f"You may not use {key}: it needs the scope {directory.skills[key].scope}.")


async def _repeated(step: Step, context: TurnContext) -> Response:
    skill, response = context.directory.skills[step.key], await _ask(step, context, 0)
    for attempt in range(1, step.repeat.times) if step.repeat and not skill.writes else ():
        assert step.repeat is not None
        if step.repeat.until.holds(response.reply) or response.reply.needs_the_user or response.running:
            break
        await context.halt.unless_halted(asyncio.sleep(step.repeat.seconds))
        response = await _ask(step, context, attempt)
    reply = response.reply
    succeeded = reply.verdict in ("yes", None) and not (reply.error or reply.needs_the_user or response.running)
    lacking = [name for name in skill.facts.get("required", ()) if name not in reply.facts]
    if step.of_playbook and succeeded and lacking and not skill.writes:
        message = f"{step.agent} claimed success without the facts that {step.skill} declares: {', '.join(lacking)}."
        return replace(
            response, reply=reply.model_copy(update={"verdict": "unknown", "reason": MISSING_FACTS, "message": message})
        )
    return response


async def _exchange(peer: Peer, step: Step, request: Request, progress: Callable[[str], None]) -> Response:
    if step.cancels:
        peer.accepted = step.task_id
        await peer.cancel()
    if not (step.collects or step.cancels):
        return await peer.send(request, progress)
    response = await peer.follow(step.task_id or "", progress)
    if step.cancels and response.reply.error and response.reply.error.code == "cancelled":
        return Response(step.task_id, Reply(message=f"{step.agent} has stopped working on that.", reason="cancelled"))
    # It needs nothing from the person but this turn's token, which any message brings.
    return (
        await peer.send(request, progress) if response.reply.reason == TokenExpired.code and step.collects else response
    )


async def _ask(step: Step, context: TurnContext, attempt: int) -> Response:
    directory, turn = context.directory, context.turn
    skill, seconds = directory.skills[f"{step.agent}.{step.skill}"], directory.deadline_seconds(step.agent)
    request = Request(
        # The same after a crash, so that the specialist answers from its task and does not work twice.
        message_id=hashlib.sha256(f"{turn.key}{attempt}{step.model_dump_json()}".encode()).hexdigest()[:32],
        context_id=hashlib.sha256(f"{turn.owner}\0{turn.thread_id}".encode()).hexdigest()[:32],
        text=step.text,
        call=SkillCall(skill=step.skill, arguments=step.arguments) if step.typed else None,
        task_id=step.task_id,
        refers_to=step.refers_to,
    )

    def progress(message: str) -> None:
        context.emit(Progress(step=step.id, message=message))

    token = await context.halt.unless_halted(context.credentials.token(directory.agents[step.agent].audience))
    peer = Peer(step.agent, directory.cards[step.agent], context.pool, token)
    # A specialist that dies with a write in hand may have filed it, so it is waited for.
    attempts = retrying(
        lambda: _exchange(peer, step, request, progress), persist=lambda: skill.writes and bool(peer.accepted)
    )
    sending = asyncio.ensure_future(attempts)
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
