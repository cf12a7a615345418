"""Ask one specialist. A branch never raises: its failure is its answer, so its siblings finish."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from langgraph.runtime import Runtime
from opentelemetry.trace import SpanKind

from locum.a2a.call import Response
from locum.contract.answer import Reply
from locum.contract.errors import Conflict, Forbidden, LocumError, Unavailable
from locum.contract.events import Answered, Consulting
from locum.contract.turn import StepAnswer
from locum.service import tracing
from locum.service.faults import told_of
from locum_agents.assistant.asking import ask
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.plans import Step
from locum_agents.assistant.progress import MISSING_FACTS, bound, skip
from locum_agents.assistant.state import Branch, TurnState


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
            named = {"gen_ai.agent.name": step.agent, "locum.skill": step.skill, "locum.step": step.id}
            with tracing.span(*tracing.operation("invoke_agent", step.agent, named), SpanKind.CLIENT) as span:
                if (response := await _repeated(step, context)).reply.error:
                    tracing.fail(span, "agent_error")
    except Exception as error:  # noqa: BLE001 - one raising branch would cancel the others
        fault = told_of(error, "The assistant")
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
        why = (
            "could not be reached" if step.agent in directory.catalogue.missing else "is disabled, or has been removed"
        )
        raise Unavailable(f"{step.agent} {why}.")
    if key not in directory.skills:
        raise LocumError(f"{step.agent} has no skill named {step.skill}.", code="unknown_skill")
    if not directory.allows(key, context.scopes):
        needed = directory.skills[key].scope or " and ".join(directory.agents[step.agent].scopes)
        raise Forbidden(f"You may not use {key}: it needs the scope {needed}.")


async def _repeated(step: Step, context: TurnContext) -> Response:
    skill, response = context.directory.skills[step.key], await ask(step, context, 0)
    for attempt in (
        range(1, step.repeat.times)
        if step.repeat and not (skill.writes or context.directory.is_foreign(step.key))
        else ()
    ):
        assert step.repeat is not None
        if step.repeat.until.holds(response.reply) or response.reply.needs_the_user or response.running:
            break
        await context.halt.unless_halted(asyncio.sleep(step.repeat.seconds))
        response = await ask(step, context, attempt)
    reply = response.reply
    succeeded = reply.verdict in ("yes", None) and not (reply.error or reply.needs_the_user or response.running)
    lacking = [name for name in skill.facts.get("required", ()) if name not in reply.facts]
    if step.of_playbook and succeeded and lacking and not skill.writes:
        message = f"{step.agent} claimed success without the facts that {step.skill} declares: {', '.join(lacking)}."
        return replace(
            response, reply=reply.model_copy(update={"verdict": "unknown", "reason": MISSING_FACTS, "message": message})
        )
    return response
