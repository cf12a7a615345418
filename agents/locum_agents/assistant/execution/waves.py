"""Between two waves of calls: what can be settled by code, what is ready, and what has to wait for a person."""

from langgraph.runtime import Runtime

from locum.contract.events import Answered
from locum.plan.model import ASSISTANT, Ask, is_open
from locum.plan.schedule import Schedule
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.state import TurnState, Wave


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
    wave = Wave(
        ready=tuple(found.ready),
        waiting=(*going_on, *(waiting or [".".join(step.names) for step in found.waiting])),
        blocked=bool(found.waiting) or asks,
    )
    return {"wave": wave, "answers": derived}


async def wait(state: TurnState) -> TurnState:
    """The plan goes on in a later turn, with that turn's tokens. A dry run leaves nothing to wait for."""
    if state["request"].dry_run:
        return {}
    plan = state["plan"]
    done = {each.step: each for each in (*plan.done, *state["answers"]) if plan.step_of(each.step)}
    return {"suspended": plan.changed(done=tuple(done.values()), own=(), follow_ups={}, closes=(), notices=())}
