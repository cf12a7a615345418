"""Turn the message into typed steps. A chat model is asked only about a new request that is not clear."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from langgraph.runtime import Runtime

from locum.contract.base import Problem
from locum.contract.errors import LocumError
from locum.contract.events import Thinking
from locum.routing.candidates import Candidate
from locum.routing.choose import choose
from locum.routing.index import SHORTLIST
from locum.routing.replies import declines
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.expansion import expand
from locum_agents.assistant.follow_ups import follow_up
from locum_agents.assistant.halt import Halted
from locum_agents.assistant.matching import is_clear, matched, which_of
from locum_agents.assistant.outcomes import awaits_approval
from locum_agents.assistant.planner import MAX_TOKENS
from locum_agents.assistant.plans import Plan
from locum_agents.assistant.questions import question_answered
from locum_agents.assistant.references import once_more, with_choice
from locum_agents.assistant.resuming import asks_to_resume, cancelled, is_at_work, replied, resumed
from locum_agents.assistant.state import Parked, TurnState, own_answer
from locum_agents.assistant.vetting import Vetter

UNSURE = "I could not work out what to ask the specialists. Please put it another way."


async def plan(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, before = runtime.context, runtime.context.credentials.usage
    planned = await make_plan(state, context)
    return {"plan": planned, "usage": context.credentials.usage - before}


async def make_plan(state: TurnState, context: TurnContext) -> Plan:
    chosen = choose(state["ranking"])
    try:
        if halted := context.halt.reason:
            raise halted
        planned = _about_what_waits(state, chosen, context) or await _new_requests(state, chosen, context)
    except Halted as error:
        return Plan(own=(own_answer("", {}, error.message, error=Problem(code=error.code, message=error.message)),))
    basis = {step.key: context.directory.fingerprint(step.key) for step in planned.steps} | planned.basis
    return planned.noting(*_still_pending(planned, state["parked"])).model_copy(update={"basis": basis})


def _about_what_waits(state: TurnState, chosen: Sequence[Candidate], context: TurnContext) -> Plan | None:
    request, parked, memory = state["request"], state["parked"], state["memory"]
    if request.resume or (asks_to_resume(request.message) and (parked or memory.suspended)):
        return resumed(parked, memory, context.directory)
    working = [each for each in parked if is_at_work(each) and request.reply_to in (None, each.task_id)]
    if working and declines(request.message) and (request.reply_to or working[0] == parked[0]):
        return cancelled([each for each in working if each.age == working[0].age])
    if working and request.reply_to:
        return resumed(working, memory, context.directory)
    questions = [each for each in parked if not each.approval_id and not each.outcome and not is_at_work(each)]
    if question := question_answered(request.message, request.reply_to, questions, chosen, context.directory):
        return replied(question, request.message, memory, context.directory)
    quiet = len(list(takewhile(lambda each: not each.requests, reversed(memory.recent))))
    return follow_up(request.message, request.reply_to, parked, chosen, context.directory, quiet)


async def _new_requests(state: TurnState, chosen: Sequence[Candidate], context: TurnContext) -> Plan:
    message, ranking, directory = state["request"].message, state["ranking"], context.directory
    (words, memory), focus = with_choice(message, state["memory"]), directory.in_focus(state["request"].focus)
    if again := [
        each for each in once_more(message, words, memory, directory) if focus is None or each.target in focus
    ]:
        return expand(again, directory)
    routing = context.models.routing
    if routing == "matcher" or (routing == "auto" and is_clear(words, chosen, ranking, directory)):
        return matched(message, words, chosen, ranking, directory)

    last = [
        each.target for exchange in memory.recent[-1:] for each in exchange.requests if each.target in directory.targets
    ]
    recalled = [key for key in last if focus is None or key in focus][:2]
    offered = list(dict.fromkeys([*ranking.shortlist[: SHORTLIST - len(recalled)], *recalled, *ranking.shortlist]))
    vetter = Vetter(message, offered[:SHORTLIST], ranking, memory, directory)
    if not vetter.names or any(each.withheld in ("forbidden", "supposed") for each in chosen):
        return matched(message, words, chosen, ranking, directory)
    context.emit(Thinking(about="plan"))
    try:
        requests = await context.with_model(
            lambda model: context.models.planner.plan(model, words, memory, vetter), MAX_TOKENS
        )
    except Halted:
        raise
    except LocumError as error:
        return matched(message, words, chosen, ranking, directory).noting(
            f"The matcher planned this turn. {error.message}"
        )
    if requests is not None:
        return expand(requests, directory).model_copy(update={"by_model": True})
    readings = list({each.target: each for each in reversed(ranking.candidates) if not each.withheld}.values())
    readings = sorted((each for each in readings if each.score >= ranking.floor), key=lambda each: -each.score)[:3]
    return Plan(
        own=(which_of(readings, message, directory) if readings else own_answer("", {}, UNSURE, needs_the_user=True),)
    )


def _still_pending(planned: Plan, parked: Sequence[Parked]) -> Iterator[str]:
    """A second request does not replace the first, and the user may think that it does."""
    asked = [(each.target, each.arguments) for each in planned.requests]
    for each in parked:
        if awaits_approval(each) and each.key in dict(asked) and (each.key, each.arguments) not in asked:
            yield f"An earlier proposal to run {each.skill} is still pending as well: {each.approval_id}."
