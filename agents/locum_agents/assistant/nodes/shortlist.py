"""Rank the skills and playbooks by their examples, and keep the best few."""

from langgraph.runtime import Runtime

from locum.routing.router import Ranking
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.state import TurnState


async def shortlist(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    if state["reply_to"]:
        return {"ranking": Ranking()}
    context = runtime.context
    return {"ranking": await context.directory.router.rank(state["message"], context.credentials)}
