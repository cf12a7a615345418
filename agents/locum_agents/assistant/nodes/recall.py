"""Load what the thread is waiting for, and collect the outcome of any proposal that has ended."""

from langgraph.runtime import Runtime

from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.outcomes import collect
from locum_agents.assistant.state import TurnState


async def recall(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, thread_id = runtime.context, runtime.context.turn.thread_id
    if context.turn.position == 1 and not context.turn.repeated:
        return {"memory": Memory(), "parked": []}
    parked, memory = await context.threads.recalled(context.turn.owner, thread_id)
    outcomes, unreached = await collect(parked, context.directory, context.credentials, context.pool)
    if outcomes:
        await context.threads.store_outcomes(context.turn.owner, thread_id, outcomes)
    news = [
        {"outcome": outcomes.get(each.task_id, each.outcome), "unreached": each.task_id in unreached} for each in parked
    ]
    return {
        "memory": memory,
        "parked": [each.model_copy(update=update) for each, update in zip(parked, news, strict=True)],
    }
