"""Rank the skills and playbooks by their examples, and keep the best few."""

from contextlib import suppress

from langgraph.runtime import Runtime

from locum.routing.router import Ranking
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.halt import Halted
from locum_agents.assistant.state import TurnState


async def shortlist(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    request, context = state["request"], runtime.context
    if not request.reply_to and not request.resume:
        with suppress(Halted):
            ranking = context.directory.router.rank(request.message, context.credentials)
            return {"ranking": await context.halt.unless_halted(ranking)}
    return {"ranking": Ranking()}
