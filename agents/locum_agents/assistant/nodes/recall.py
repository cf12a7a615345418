"""Load what the thread is waiting for."""

from langgraph.runtime import Runtime

from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.state import TurnState


async def recall(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context = runtime.context
    return {"questions": await context.threads.open_questions(context.turn.thread_id)}
