"""Between two waves, what code can settle and what is ready; and each call of a wave to its specialist."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from langgraph.runtime import Runtime
from opentelemetry.trace import SpanKind

from locum.a2a.call import Peer, Request, Response
from locum.contract.answer import Reply
from locum.contract.errors import PAUSES, RESTARTED, Conflict, LocumError, Unavailable, not_permitted
from locum.contract.events import Answered, Consulting, Progress
from locum.contract.masking import masked, secrets_in
from locum.contract.schemas import check_facts
from locum.contract.skill import MAX_SAID_CHARACTERS, Operation, SkillCall
from locum.contract.tables import in_declared_order
from locum.contract.text import cut_to
from locum.contract.turn import FileLink, StepAnswer
from locum.plan.model import ASSISTANT, Ask, Plan, is_open
from locum.plan.proviso import proviso_of
from locum.plan.results import MISSING_FACTS, Call
from locum.plan.schedule import Schedule
from locum.service import telemetry
from locum.service.background import cancel_all
from locum.service.errors import told_of
from locum.service.retry import retrying
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.planning.referring.strays import strays_in
from locum_agents.assistant.reply.verdicts import labelled
from locum_agents.assistant.state import Branch, TurnState, Wave
from locum_agents.assistant.store.secrets import without

NAMING_SECONDS = 1
"""How long a specialist is given to name its task, so that the task can be cancelled."""
MAX_RESTARTS = 2

_TO_THE_TASK = ("reply", "drop", "collect", "stop")
"""Any other follow-up is a new task that refers to the earlier one."""
_TYPED = (None, "amend", "converse")
_OPERATIONS = {"go_on": "collect", "amend": None, "stop": None}


async def schedule(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, plan = runtime.context, state["plan"]
    found, now = Schedule(plan, state["answers"], context.directory.signatures), context.elapsed_ms()
    derived = [each.model_copy(update={"started_ms": now, "ended_ms": now}) for each in found.derived]
    for answer in (each for each in derived if each.agent != ASSISTANT):
        context.emit(Answered(answer=answer))
    answers = {each.step: each for each in (*plan.done, *state["answers"])}.values()
    going_on = [f"{each.agent}.{each.skill}" for each in answers if each.goes_on]
    waiting = [step.work.skill for step in found.waiting if isinstance(step.work, Ask)]
    asks = any(is_open(each) and not (each.approval_id or each.proposal) for each in answers)
    settled = found.ready or context.models.plans or state.get("reread") or context.halt.reason
    wave = Wave(
        ready=tuple(_in_turn(found.ready, plan, found, context)),
        waiting=(*going_on, *(waiting or [".".join(step.names) for step in found.waiting])),
        blocked=bool(found.waiting) or asks,
        strays=() if settled else tuple(strays_in(plan, state["answers"], context.directory)),
    )
    return {"wave": wave, "answers": derived}


def _in_turn(calls: Sequence[Call], plan: Plan, found: Schedule, context: TurnContext) -> Iterator[Call]:
    """A write takes its place, its conditions and the user's message along.

    Writes of different steps that share a value may be about one record. They are proposed one after the other,
    so that it is always the later one that is told of a clash.
    """
    first_with: dict[str, str] = {}
    agents, secrets = context.directory.agents, list[str]()
    for step in plan.steps:
        if isinstance(step.work, Ask) and (agent := agents.get(step.names[0])):
            secrets += secrets_in(step.work.arguments, agent.masked)
    for call in sorted(calls, key=lambda each: plan.place_of(each.id)):
        if secrets:
            own = secrets_in(call.arguments, call.arguments)
            call = call.model_copy(update={"hides": tuple(each for each in secrets if each not in own)})
        if not found.writes(call.step):
            yield call
            continue
        values = [json.dumps(value, sort_keys=True) for value in call.arguments.values()]
        if {first_with.setdefault(value, call.step.id) for value in values} <= {call.step.id}:
            proviso = proviso_of(plan, found, call, context.directory.plain_reads, context.timezone)
            kept = proviso or (call.follow_up and call.follow_up.proviso)
            said = cut_to(masked(plan.message, (), call.hides), MAX_SAID_CHARACTERS)
            yield call.model_copy(update={"place": plan.place_of(call.id), "proviso": kept, "said": said})


async def wait(state: TurnState) -> TurnState:
    """The plan goes on in a later turn, with that turn's tokens. A dry run leaves nothing to wait for."""
    if state["request"].dry_run:
        return {}
    plan = state["plan"]
    done = {each.step: each for each in (*plan.done, *state["answers"]) if plan.step_of(each.step)}
    return {"suspended": plan.changed(done=tuple(done.values()), own=(), follow_ups={}, closes=(), notices=())}


async def consult(state: Branch, runtime: Runtime[TurnContext]) -> TurnState:
    context, call, started = runtime.context, state["call"], runtime.context.elapsed_ms()
    agent, skill = call.step.names
    files: tuple[FileLink, ...] = ()
    try:
        context.emit(Consulting(step=call.id, agent=agent, skill=skill, arguments=call.arguments))
        _check(agent, skill, state["basis"], context)
        named = {"gen_ai.agent.name": agent, "locum.skill": skill, "locum.step": call.id}
        with telemetry.span(*telemetry.operation("invoke_agent", agent, named), SpanKind.CLIENT) as span:
            if (response := await _repeated(call, context)).reply.error:
                telemetry.fail(span, "agent_error")
        if response.context_id or response.files:
            files = await context.threads.foreign.keep(
                context.turn.thread_id, agent, response.context_id, response.files
            )
    except Exception as error:  # noqa: BLE001 - one raising branch would cancel the others
        fault = told_of(error, "The assistant")
        response = Response(None, Reply.failure(fault.code, fault.message))
    follow_up, told = call.follow_up, response.reply.arguments
    answer = StepAnswer(
        **dict(response.reply)
        | {"arguments": told if told is not None and follow_up and follow_up.kind not in _TYPED else call.arguments},
        origins=call.origins | (follow_up.origins if follow_up else {}),
        proviso=call.proviso,
        step=call.id,
        agent=agent,
        skill=skill,
        task_id=response.task_id,
        running=response.running,
        files=files,
        started_ms=started,
        ended_ms=context.elapsed_ms(),
    )
    if signature := context.directory.signatures.get(f"{agent}.{skill}"):
        answer = answer.model_copy(update={"facts": in_declared_order(answer.facts, signature.facts)})
    answer = labelled(answer, call.step, context.directory)
    context.emit(Answered(answer=discreet(answer)))
    return {"answers": [answer]}


def discreet(answer: StepAnswer) -> StepAnswer:
    """As it may be shown. Its message is the specialist's, which has masked that itself."""
    if not answer.secrets:
        return answer
    shown = without(
        answer.model_dump(mode="json", exclude={"secrets"}), answer.secrets, ("arguments", "facts", "detail")
    )
    return StepAnswer.model_validate(shown)


def _check(agent: str, skill: str, basis: Mapping[str, str], context: TurnContext) -> None:
    directory, key = context.directory, f"{agent}.{skill}"
    if changed := [name for name, fingerprint in basis.items() if directory.fingerprint(name) != fingerprint]:
        message = f"The turn was interrupted and cannot go on, since {changed[0]} has changed; please ask again."
        raise Conflict(message, code="plan_changed")
    if agent not in directory.agents:
        why = "could not be reached" if agent in directory.catalogue.missing else "is disabled, or has been removed"
        raise Unavailable(f"{agent} {why}.")
    if key not in directory.skills:
        raise LocumError(f"{agent} has no skill named {skill}.", code="unknown_skill")
    if not directory.allows(key, context.scopes):
        listed, scope = directory.agents[agent], directory.skills[key].scope
        needed = scope or " and ".join(listed.scopes)
        raise not_permitted(
            agent, directory.signatures[key].title, needed, agent_lacks=bool(scope) and scope not in listed.scopes
        )


async def _repeated(call: Call, context: TurnContext) -> Response:
    work = call.step.work
    assert isinstance(work, Ask)
    skill, response = context.directory.skills[work.skill], await _ask(call, work, context, 0)
    once = skill.writes or call.follow_up or context.directory.is_foreign(work.skill)
    for attempt in range(1, work.repeat.times if work.repeat and not once else 1):
        assert work.repeat is not None
        facts = context.directory.signatures[work.skill].facts
        if work.repeat.until.holds(response.reply, facts) or response.reply.needs_the_user or response.running:
            break
        await context.halt.unless_halted(asyncio.sleep(work.repeat.seconds))
        response = await _ask(call, work, context, attempt)
    reply = response.reply
    succeeded = reply.verdict in ("yes", None) and not (reply.error or reply.needs_the_user or response.running)
    lacking = [name for name in skill.facts.get("required", ()) if name not in reply.facts]
    if call.step.playbook and succeeded and lacking and not skill.writes:
        agent = call.step.names[0]
        message = f"{agent} claimed success without the facts that {skill.name} declares: {', '.join(lacking)}."
        unknown = {"verdict": "unknown", "reason": MISSING_FACTS, "message": message}
        return replace(response, reply=reply.model_copy(update=unknown))
    return response


def _request(call: Call, work: Ask, context: TurnContext, attempt: int) -> Request:
    turn, follow_up = context.turn, call.follow_up
    kind, earlier = (follow_up.kind, follow_up.task_id) if follow_up else (None, None)
    # The same after a crash, so that the specialist answers from its task and does not work twice.
    same = json.dumps([turn.key, attempt, call.id, work.skill, call.arguments, kind, earlier], sort_keys=True)
    typed = SkillCall(skill=call.step.names[1], arguments=call.arguments, origins=call.origins, offset=call.offset)
    operation = _OPERATIONS.get(kind, kind) if kind else None
    return Request(
        message_id=hashlib.sha256(same.encode()).hexdigest()[:32],
        context_id=hashlib.sha256(f"{turn.owner}\0{turn.thread_id}".encode()).hexdigest()[:32],
        text=follow_up.text if follow_up else masked(work.text, (), call.hides),
        call=typed if kind in _TYPED and not context.directory.is_foreign(work.skill) else None,
        task_id=earlier if kind in _TO_THE_TASK else None,
        refers_to=None if kind in _TO_THE_TASK else earlier,
        turn_id=turn.id,
        dry_run=context.credentials.dry_run,
        timezone=context.timezone,
        operation=Operation.model_validate({"kind": operation, "value": follow_up.value})
        if follow_up and operation
        else None,
        origins=follow_up.origins if follow_up else {},
        place=call.place,
        proviso=call.proviso,
        said=call.said,
    )


async def _exchange(peer: Peer, call: Call, request: Request, progress: Callable[[str], None]) -> Response:
    kind = call.follow_up and call.follow_up.kind
    if kind == "stop":
        await peer.cancel(request.task_id)
    if kind not in ("collect", "stop"):
        return await _past_restarts(peer, request, progress)
    response = await peer.follow(request.task_id or "", progress)
    if kind == "stop" and response.reply.error and response.reply.error.code == "cancelled":
        ended = Reply(message=f"{call.step.names[0]} has stopped working on that.", reason="cancelled")
        return Response(request.task_id, ended)
    # It needs nothing from the person but this turn's token, which any message brings.
    paused = kind == "collect" and response.reply.reason in PAUSES
    return await _past_restarts(peer, request, progress) if paused else response


async def _past_restarts(peer: Peer, request: Request, progress: Callable[[str], None]) -> Response:
    """A long task whose specialist died is told to go on. One that keeps killing it is left to the person."""
    response = await peer.send(request, progress)
    for _ in range(MAX_RESTARTS):
        if not (response.reply.reason == RESTARTED and response.reply.needs_the_user):
            break
        message_id = hashlib.sha256(request.message_id.encode()).hexdigest()[:32]
        request = replace(request, message_id=message_id, task_id=response.task_id, refers_to=None)
        request = replace(request, text="", call=None, operation=Operation(kind="collect"))
        response = await peer.send(request, progress)
    return response


async def _ask(call: Call, work: Ask, context: TurnContext, attempt: int) -> Response:
    with context.queue.step(context.turn.owner, context.ticket) as ticket:
        if not ticket.done():
            await context.halt.wait(ticket)
        if not ticket.done() and (halted := context.halt.reason):
            raise halted
        return await _in_its_slot(call, work, context, attempt)


async def _in_its_slot(call: Call, work: Ask, context: TurnContext, attempt: int) -> Response:
    directory, agent = context.directory, call.step.names[0]
    skill, seconds = directory.skills[work.skill], directory.deadline_seconds(agent)
    if (foreign := directory.is_foreign(work.skill)) and context.credentials.dry_run:
        # It could act on what it is told, and would not know that this is a dry run.
        return Response(None, Reply(message=f"This is a dry run, so {agent} was not asked.", reason="dry_run"))
    request = _request(call, work, context, attempt)
    if foreign and (own := await context.threads.foreign.context(context.turn.thread_id, agent)):
        request = replace(request, context_id=own)

    def progress(message: str) -> None:
        context.emit(Progress(step=call.id, message=message))

    token = await context.halt.unless_halted(context.credentials.token(directory.agents[agent].audience))
    peer = Peer(agent, directory.cards[agent], context.pool, token, foreign=foreign)
    # A specialist that dies with a write in hand may have filed it, and a long task can go on, so it is waited for.
    lasts, collects = skill.writes or skill.long_running, skill.long_running and bool(request.task_id)
    attempts = partial(
        retrying,
        lambda: _exchange(peer, call, request, progress),
        persist=lambda: collects or (lasts and bool(peer.accepted)),
    )
    sending = asyncio.ensure_future(_exchange(peer, call, request, progress) if foreign else attempts())
    try:
        await context.halt.wait(sending, seconds)
    except asyncio.CancelledError:
        sending.cancel()
        raise
    if sending.done():
        check_facts(agent, skill, sending.result().reply.facts)
        return sending.result()
    if halted := context.halt.reason:
        await _abandon(peer, sending)
        raise halted
    if skill.long_running and peer.accepted:
        await cancel_all([sending])
        left = f"{agent} is still working on that. Say resume to collect it, or cancel to stop it."
        return Response(peer.accepted, Reply(message=left), running=True)
    context.detach(_abandon(peer, sending))
    raise LocumError(f"{agent} did not answer within {seconds:g} seconds.", code="deadline")


async def _abandon(peer: Peer, sending: asyncio.Task[Response]) -> None:
    try:
        if not peer.accepted:
            await asyncio.wait([sending], timeout=NAMING_SECONDS)
    finally:
        await cancel_all([sending])
    await peer.cancel()
