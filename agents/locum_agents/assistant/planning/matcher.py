"""Plan by rule. With a chat model this is only a fast path: it keeps a message if it accounts for every word."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from langgraph.runtime import Runtime
from langgraph.types import Overwrite

from locum.contract.base import Problem
from locum.contract.errors import LocumError
from locum.contract.turn import StepAnswer
from locum.plan.checker import flaws
from locum.plan.model import Ask, Errand, FollowUp, Plan, own_answer
from locum.routing.accounting.coverage import accounts_for, is_small_talk
from locum.routing.accounting.nearness import DOUBTFUL
from locum.routing.candidates import Candidate
from locum.routing.english.dates import TODAY
from locum.routing.english.replies import agrees
from locum.routing.names import KNOWN, STRAYS
from locum.routing.router import Ranking, choose, rivals
from locum.routing.target import Shape
from locum.service.readers import reading_of
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.planning.errands import quoted, with_errands
from locum_agents.assistant.planning.follow_ups import FollowUps
from locum_agents.assistant.planning.proposals import to_proposals
from locum_agents.assistant.planning.readings import from_readings, ranked, without_a_model
from locum_agents.assistant.planning.referring.picks import with_choice
from locum_agents.assistant.planning.referring.repeats import once_more
from locum_agents.assistant.planning.replies import Replies
from locum_agents.assistant.planning.second_thoughts import with_another_request
from locum_agents.assistant.state import TurnState, hands_back, own_words
from locum_agents.assistant.turn.halt import Halted

SURE = 0.4


async def match(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    strays = state["wave"].strays if "wave" in state else ()
    return await (_without(strays, state, runtime.context) if strays else matched(state, runtime.context))


async def _without(strays: tuple[str, ...], state: TurnState, context: TurnContext) -> TurnState:
    """The first reading stands, unless the message makes a whole request without those words."""
    again = state.copy()
    del again["ranking"]
    STRAYS.set(strays)
    found = await matched(again, context)
    plan, targets = found["plan"], context.directory.targets
    asks = [step.work for step in plan.steps if isinstance(step.work, Ask)]
    lacking = any(name not in each.arguments for each in asks for name in targets[each.skill].required)
    if not asks or lacking or any(each.needs_the_user for each in plan.own):
        return {"reread": True, "usage": found["ranking"].usage}
    notice = f"I found nothing called {quoted(strays)}, so I read the message without that."
    spent = sum((each.usage for each in state["answers"]), state["ranking"].usage)
    answers = cast(list[StepAnswer], Overwrite([]))
    return found | {"plan": plan.noting(notice), "reread": True, "usage": spent, "answers": answers}


async def matched(state: TurnState, context: TurnContext) -> TurnState:
    """A plan with no steps that looks again is left to the chat model."""
    TODAY.set(context.now().date())
    # A known name makes a reading surer, which would keep from the model a message that it reads better.
    KNOWN.set(() if context.models.plans else state["memory"].known)
    ranking = state.get("ranking") or await ranked(state, context)
    blank = Plan(made_at=context.now(), message=own_words(state["request"], state["parked"]))
    waits = any(each.awaits_approval for each in state["parked"])
    sure = any(each.score >= SURE and not (each.missing or (waits and each.recalled)) for each in choose(ranking))
    plan = None if context.halt.reason else await to_proposals(blank, state, context, has_a_reading=sure)
    if plan is None and not (context.halt.reason or context.models.plans):
        plan, ranking = await with_another_request(blank, state, ranking, context)
    if plan is None and not context.halt.reason:
        plan = await reading_of(blank.message, lambda: _by_rule(blank, state, ranking, context))
    if plan is None and not context.models.plans:
        with suppress(Halted):
            plan, ranking = await context.halt.unless_halted(without_a_model(blank, state, ranking, context))
    if halted := context.halt.reason:
        plan = stopped(blank, halted)
    plan = plan or blank.changed(looks_again=True)
    return {"ranking": ranking, "plan": finished(plan, state, context.directory)}


def stopped(plan: Plan, error: LocumError, message: str | None = None) -> Plan:
    problem = Problem(code=error.code, message=message or error.message)
    return plan.changed(looks_again=False).saying(own_answer("", {}, problem.message, error=problem))


def finished(plan: Plan, state: TurnState, directory: Directory) -> Plan:
    """Note what the plan rests on. A skill that has held this thread before takes up its history."""
    asked, held = {s.id: s.work.skill for s in plan.steps if isinstance(s.work, Ask)}, state["memory"].held
    follow_ups, known = plan.follow_ups, {*plan.follow_ups, *(each.step for each in plan.done)}
    for step_id in [each for each, skill in asked.items() if held and skill == held.skill and each not in known][:1]:
        assert held is not None
        follow_ups = follow_ups | {step_id: FollowUp(kind="converse", task_id=held.task_id, text=plan.message)}
    basis = {skill: directory.fingerprint(skill) for skill in asked.values()} | plan.basis
    return plan.changed(basis=basis, follow_ups=follow_ups)


def _by_rule(plan: Plan, state: TurnState, ranking: Ranking, context: TurnContext) -> Plan | None:
    request, memory, directory, chosen = state["request"], state["memory"], context.directory, choose(ranking)
    replies, alone = Replies(request, state["parked"], memory, chosen, directory), not context.models.plans
    following = plan.changed(language=memory.language)
    if (held := _held(following, state, replies, ranking, context)) is not None:
        return held
    if (alone or replies.is_plain()) and (found := replies.read(following)):
        return found
    asks_a_change = any(
        each.writes and each.score > DOUBTFUL and not (each.missing or each.withheld) for each in chosen
    )
    if not asks_a_change and (again := _again(state, directory, plain=not alone)):
        return with_errands(following, again, directory)
    return fast_path(plan, state, ranking, context) if not alone and context.models.settings.routing == "auto" else None


def _held(plan: Plan, state: TurnState, replies: Replies, ranking: Ranking, context: TurnContext) -> Plan | None:
    """A skill that holds the conversation gets each message, until one is plainly for someone else."""
    request, held = state["request"], state["memory"].held
    if not (held and held.active and held.skill in context.directory.skills) or any(map(hands_back, state["answers"])):
        return None
    own = next((each for each in state["parked"] if each.task_id == held.task_id), None)
    elsewhere = request.reply_to not in (None, held.task_id) or request.focus not in (
        None,
        held.skill.partition(".")[0],
    )
    if elsewhere or request.resume or (own and replies.resumes):
        return None
    do = FollowUps(state["parked"], state["memory"], context.directory)
    if own and own.awaits_approval and agrees(request.message):
        return do.show(plan, own, request.message)
    others = replies.readings and all(each.target != held.skill for each in replies.readings)
    if others and _is_clear(request.message, replies.readings, ranking, state, context):
        return None
    return do.converse(plan, held, request.message)


def _again(state: TurnState, directory: Directory, *, plain: bool) -> list[Errand]:
    """The last request, for another value. It is plain if that is a code, and nothing else could be meant."""
    message, memory, focus = state["request"].message, state["memory"], directory.in_focus(state["request"].focus)
    words, picked = with_choice(message, memory, directory)
    if plain:
        codes = all(each.shape is Shape.CODE for each in directory.index.whole(message).mentions)
        if not codes or words != message or memory.awaits_a_reply or any(each.age == 1 for each in state["parked"]):
            return []
    again = once_more(message, words, picked, directory, strict=plain)
    return [each for each in again if focus is None or each.target in focus]


def fast_path(plan: Plan, state: TurnState, ranking: Ranking, context: TurnContext) -> Plan | None:
    message, chosen = state["request"].message, choose(ranking)
    if state["memory"].awaits_a_reply or state["request"].reply_to:
        return None
    if not chosen:
        return plan if is_small_talk(message) and not state["parked"] and not state["memory"].recent else None
    # While a proposal is open, a request for the same kind of change may be meant in its place.
    open_now = {each.key for each in state["parked"] if each.awaits_approval or (each.is_a_question and each.age == 1)}
    if any(each.target in open_now for each in chosen) or not _is_clear(message, chosen, ranking, state, context):
        return None
    planned = from_readings(plan, state, ranking, context.directory)
    return None if flaws(planned, context.directory.signatures) else planned


def _is_clear(
    message: str, chosen: Sequence[Candidate], ranking: Ranking, state: TurnState, context: TurnContext
) -> bool:
    subjects = state["memory"].subjects
    for reading in chosen:
        if reading.score < SURE or reading.missing or reading.withheld or rivals(reading, ranking):
            return False
        if any(len(set(options)) > 1 for options in reading.borrowed.values()):
            return False
        # A reference is plain if it is to what the user named a moment ago, and nothing rides on it.
        for name in (each for each in reading.recalled if each not in context.limited_to):
            if (
                reading.writes
                or len(chosen) > 1
                or not (name in subjects and subjects[name].said and subjects[name].age == 1)
            ):
                return False
    as_typed = with_choice(message, state["memory"], context.directory)[0] == message
    return as_typed and accounts_for(message, chosen, context.directory.index)
