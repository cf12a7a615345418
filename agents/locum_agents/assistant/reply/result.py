"""A turn's result. Code sets the status and the verdict, names what failed, and relays a parked message unchanged."""

import re
from collections.abc import Iterator, Sequence
from textwrap import shorten

from langgraph.runtime import Runtime

from locum.contract.answer import Verdict
from locum.contract.errors import LocumError
from locum.contract.events import Delta, Retracted, Thinking
from locum.contract.turn import StepAnswer, TurnResult
from locum.plan.model import ASSISTANT, Errand, Plan, is_open
from locum.plan.results import DECLINED
from locum.plan.schedule import Schedule
from locum.routing.english import cues
from locum.routing.english.words import keys
from locum.service.readers import SHORT
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.reply import verdicts, wording
from locum_agents.assistant.reply.composer import Material, Unfaithful, compose_with
from locum_agents.assistant.state import Parked, TurnState, hands_back, own_words, unbegun
from locum_agents.assistant.store.findings import findings_of
from locum_agents.assistant.store.memory import Memory
from locum_agents.assistant.store.remembering import Happened, corrected, remember

REPLACED = "This takes the place of your earlier proposal, which is withdrawn."


async def compose(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, request, plan, ranking = runtime.context, state["request"], state["plan"], state["ranking"]
    directory, before = context.directory, context.credentials.usage
    schedule = Schedule(plan, state["answers"], directory.signatures)
    answers = wording.in_sequence(plan, [each for each in state["answers"] if not hands_back(each)])
    shown, verdict = wording.shown(plan, answers, schedule), wording.verdict_of(plan, answers, schedule)
    message, notices = await _message(state, answers, shown, verdict, context)
    absent = [f"{name} has not been reached yet, so its skills are unknown." for name in directory.catalogue.missing]
    untold = [each for each in reversed(state["parked"]) if not each.told]
    spent = [ranking.usage, state["usage"], *(each.usage for each in state["answers"])]
    happened = Happened(
        own_words(request, state["parked"]),
        plan,
        [*plan.own, *state["answers"]],
        shown,
        findings_of(plan, schedule, directory.signatures) if context.models.plans else [],
        state.get("suspended"),
        plan.language if _is_foreign(plan, context) else None,
        request.dry_run,
        [
            Errand(target=key, arguments=each.arguments, text="")
            for each in answers
            if (key := f"{each.agent}.{each.skill}") in directory.skills and directory.skills[key].writes
            if each.verdict in ("no", "unknown") and not (each.step in plan.follow_ups or each.secrets)
        ],
    )
    memory = remember(state["memory"], happened, directory.argument_names, directory.named_kinds, directory.party_kinds)
    notices += _not_counted(plan, answers, state["parked"])
    notices += _given_up(state["memory"], memory, plan, answers)
    result = TurnResult(
        thread_id=context.turn.thread_id,
        turn_id=context.turn.id,
        status=wording.status_of(answers, shown),
        verdict=verdict,
        label=verdicts.label_of(plan, answers, verdict, directory),
        message=message,
        answers=tuple(answers),
        outcomes=tuple({each.approval_id or each.task_id: each.outcome for each in untold if each.outcome}.values()),
        waiting_steps=(*state["wave"].waiting, *_still_waiting(plan, answers, state["memory"])),
        dry_run=request.dry_run,
        notices=(*ranking.notices, *plan.notices, *_still_pending(plan, answers, state["parked"]), *notices, *absent),
        took_ms=context.elapsed_ms(),
        usage=sum(spent, context.credentials.usage - before),
    )
    return {"result": result, "memory": memory}


def _is_foreign(plan: Plan, context: TurnContext) -> bool:
    """Whether the user writes in another language than the skills answer in."""
    return plan.language is not None and plan.language[:2].lower() != context.models.settings.language[:2].lower()


async def _message(
    state: TurnState,
    answers: Sequence[StepAnswer],
    shown: Sequence[StepAnswer],
    verdict: Verdict | None,
    context: TurnContext,
) -> tuple[str, list[str]]:
    plan, setting, foreign = state["plan"], context.models.settings.compose, _is_foreign(state["plan"], context)
    if not shown:
        focus = state["request"].focus
        return wording.offering(list(context.directory.offers(context.scopes, focus)), focus), []
    first = list(
        filter(
            None,
            [
                verdicts.unmade(plan, answers, verdict, context.directory)
                or verdicts.opening(plan, shown, verdict, context.directory)
            ],
        )
    )
    template = wording.by_template(plan, shown, [*first, *verdicts.tallies(plan, answers, context.directory)])
    # What is about a write, or waits for the person, is never put in a model's words.
    verbatim = [each for each in answers if each.approval_id or each.holds or (is_open(each) and each not in plan.own)]
    heard = [each for each in answers if not (each.error or each.skipped or each in plan.own or each in verbatim)]
    wanted = setting == "model" or (setting == "auto" and (plan.by_model or foreign))
    told = [each for each in shown if each in heard]
    translates = foreign and any(each.agent != ASSISTANT for each in told)
    if not wanted or not told or context.halt.reason or not (translates or (len(heard) > 1 and not verbatim)):
        return template, []
    opening = "".join(f"{each} " for each in first)
    rest = wording.by_template(Plan(), [each for each in shown if each not in heard])
    pending = [opening]

    def emit(text: str) -> None:
        context.emit(Delta(text=(pending.pop() if pending else "") + text))

    context.emit(Thinking(about="reply"))
    earlier = [each.message for each in state["memory"].recent[-2:] if each.message != plan.message]
    messages = list(dict.fromkeys(filter(None, [*earlier, plan.message, state["request"].message])))
    background = [each for each in (*plan.done, *heard) if not (each in told or each.skipped or each.approval_id)]
    material = Material(messages, told, background, rest, verdict if opening else None, plan.language)
    if verbatim:  # It only translates. It is not told what was asked for, so it cannot say that it was done.
        material = Material([], told, [], "", None, plan.language)
    try:
        text = await context.with_model(lambda model: compose_with(model, material, emit))
    except LocumError as error:
        context.emit(Retracted())
        set_aside = f"The chat model's reply was set aside, since {error.message}."
        return template, [
            f"The answers were joined by template. {set_aside if isinstance(error, Unfaithful) else error.message}"
        ]
    if rest:
        emit(rest := ("\n\n" if verbatim else "\n") + rest)
    return opening + text + rest, []


def _still_pending(plan: Plan, answers: Sequence[StepAnswer], parked: Sequence[Parked]) -> Iterator[str]:
    """A correction replaces a proposal and a second request does not, and the user may think otherwise."""
    about_one = {call_id for call_id, each in plan.follow_ups.items() if each.kind != "reply"}
    new = [each for each in answers if each.step not in about_one and each not in plan.own]
    asked, now = {(each.agent, each.skill) for each in new}, {each.approval_id for each in answers}
    taken = {each.task_id for each in plan.follow_ups.values()}
    amended = {call_id: each.task_id for call_id, each in plan.follow_ups.items() if each.kind == "amend"}
    replaced = {amended[each.step] for each in answers if each.step in amended and each.approval_id}
    if not plan.by_model and any(each.kind == "withdraw" for each in plan.follow_ups.values()):
        ended = {each.approval_id for each in parked if each.task_id in taken}
        standing = {e.approval_id: e for e in parked if e.awaits_approval and e.approval_id not in ended | now}
        rest = [f"\u201c{shorten(each.message, 100, placeholder='…')}\u201d" for each in standing.values()]
        yield from [f"Still waiting for approval: {', '.join(rest[:5])}"] if rest else []
        return
    for each in parked:
        if each.awaits_approval and each.task_id in replaced and each.approval_id not in now:
            yield REPLACED
        if (
            each.awaits_approval
            and (each.agent, each.skill) in asked
            and each.approval_id not in now
            and each.task_id not in taken
            and (each.age == 1 or any(_same_record(each, other) for other in new))
            and all(each.message != other.message for other in new)
        ):
            said = shorten(each.message, 160, placeholder="\u2026")
            yield f"An earlier proposal is still pending as well, as {each.approval_id}: \u201c{said}\u201d"


def _same_record(one: StepAnswer, other: StepAnswer) -> bool:
    return any(
        other.arguments.get(name) == value for name, value in one.arguments.items() if not isinstance(value, list)
    )


def _not_counted(plan: Plan, answers: Sequence[StepAnswer], parked: Sequence[Parked]) -> Iterator[str]:
    """A look-up tells how things are, and the user may take it for how they will be after a proposal."""
    reads = [each for each in answers if each.facts and not (each.proposal or each.step in plan.follow_ups)]
    words = set(keys(plan.message[:SHORT]))
    points, supposes = cues.THAT in words, bool(reads and words & cues.JUST_PROPOSED and words & cues.SUPPOSING)
    taken = {each.task_id for each in plan.follow_ups.values()}
    for each in {
        each.approval_id: each for each in parked if each.awaits_approval and each.task_id not in taken
    }.values():
        near = (read for read in reads if read.agent == each.agent or (points and each.age == 1))
        about = {str(value) for read in near for name, value in read.facts.items() if name in read.arguments}
        if (supposes and each.age == parked[0].age) or about.intersection(re.findall(r"\w+", each.message)):
            said = shorten(each.message, 300, placeholder="\u2026")
            yield f"This is how things stand without the change that still waits for approval: \u201c{said}\u201d"


def _given_up(before: Memory, after: Memory, plan: Plan, answers: Sequence[StepAnswer]) -> Iterator[str]:
    """The plans that no longer wait, although the user has neither gone on with them nor dropped them."""
    dropped = any(each.reason == DECLINED for each in answers)
    for waited in before.suspended:
        if not dropped and waited.id not in (plan.id, *(each.id for each in after.suspended)) and unbegun(waited):
            request = f"\u201c{shorten(waited.message, 80)}\u201d" if waited.message else "an earlier request"
            yield f"The remaining steps of {request} will not run. Ask for them again if you still want them."


def _still_waiting(plan: Plan, answers: Sequence[StepAnswer], memory: Memory) -> Iterator[str]:
    """The steps of earlier turns that wait for a proposal which this turn has corrected, or shown again."""
    shown = {each.approval_id for each in answers if each.needs_the_user} - {None}
    for before in (each for each in memory.suspended if each.id != plan.id):
        if corrected(before, plan, answers) != before or any(each.approval_id in shown for each in before.done):
            yield from unbegun(before)
