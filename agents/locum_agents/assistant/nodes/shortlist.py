"""Rank the skills and playbooks by their examples, and keep the best few."""

from contextlib import suppress

from langgraph.runtime import Runtime

from locum.routing.router import Ranking
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.halt import Halted
from locum_agents.assistant.references import with_choice, with_subjects
from locum_agents.assistant.state import TurnState


async def shortlist(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    return {"ranking": await ranked(state, runtime.context)}


async def ranked(state: TurnState, context: TurnContext) -> Ranking:
    request, directory = state["request"], context.directory
    if not request.reply_to and not request.resume:
        words, memory = with_choice(request.message, state["memory"])
        with suppress(Halted):
            ranking = directory.router.rank(words, context.credentials, directory.in_focus(request.focus))
            return with_subjects(await context.halt.unless_halted(ranking), memory, context.limited_to, directory)
    return Ranking()
