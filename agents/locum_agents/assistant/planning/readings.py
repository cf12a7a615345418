"""From the matcher's readings to a plan that does what they ask, and names what they leave out."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import cast

from locum.contract.skill import SLOT
from locum.plan.model import Ask, Errand, Plan, Step, own_answer
from locum.routing.accounting.leftovers import Reckoning, account
from locum.routing.accounting.nearness import DOUBTFUL, LIKE_AN_EXAMPLE, is_ruled_out
from locum.routing.candidates import Candidate, has_no_place
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.replies import is_a_reason
from locum.routing.english.sentences import is_asking
from locum.routing.english.vocabulary import FUNCTION_WORDS, SMALL_TALK
from locum.routing.english.words import keys
from locum.routing.router import FURTHER, Ranking, choose, rivals
from locum.routing.words import ENDING, MAX_CHARACTERS
from locum.service.readers import reading_of
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.planning.background import with_a_reason, without_background
from locum_agents.assistant.planning.composing.composition import Composer
from locum_agents.assistant.planning.composing.parts import Ranked
from locum_agents.assistant.planning.composing.telling import as_a_phrase, only_theirs
from locum_agents.assistant.planning.errands import left_undone, not_taken_into_account, quoted, which_of, with_errands
from locum_agents.assistant.planning.referring.picks import with_choice
from locum_agents.assistant.planning.referring.repeats import once_more
from locum_agents.assistant.planning.referring.stretches import after, stretches_of
from locum_agents.assistant.planning.referring.subjects import with_subjects
from locum_agents.assistant.planning.small_talk import to_an_introduction, to_small_talk
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.store.memory import LEFT_UNDONE
from locum_agents.assistant.turn.halt import Halted

NEAREST = 3
UNREAD = f"I read only the first {MAX_CHARACTERS - ENDING:,} and the last {ENDING} characters of that message."
_CHAT = FUNCTION_WORDS | {key for each in SMALL_TALK for key in keys(each)}


async def ranked(state: TurnState, context: TurnContext) -> Ranking:
    request, directory = state["request"], context.directory
    if not request.reply_to and not request.resume and not request.propose_again:
        words, memory = with_choice(request.message, state["memory"], directory)
        with suppress(Halted):
            focus = directory.in_focus(request.focus)
            ranking = await context.halt.unless_halted(directory.router.rank(words, context.credentials, focus))
            return await reading_of(words, lambda: with_subjects(ranking, memory, context.limited_to, directory))
    return Ranking()


async def without_a_model(plan: Plan, state: TurnState, ranking: Ranking, context: TurnContext) -> tuple[Plan, Ranking]:
    """The ranking comes back with what the further rankings have cost."""
    request, memory, directory, usage = state["request"], state["memory"], context.directory, ranking.usage
    stretches = await reading_of(request.message, lambda: stretches_of(request.message, memory, directory))
    if request.focus or request.reply_to or len(stretches) == 1:
        return await _at_once(plan, state, ranking, context)
    for stretch in stretches:
        own, before = state.copy(), plan
        own.update({"request": request.model_copy(update={"message": stretch}), "memory": memory})
        if again := once_more(stretch, *with_choice(stretch, memory, directory), directory, strict=False):
            plan = with_errands(plan, again, directory)
        else:
            plan, spent = await _at_once(plan, own, await ranked(own, context), context)
            usage += spent.usage
        if before.steps and (plan.steps, plan.own) == (before.steps, before.own):
            plan = not_taken_into_account(plan, [stretch])
        memory = after(stretch, plan.requests[len(before.requests) :], memory, directory)
    return plan.changed(playbook=None, requests=()), ranking.model_copy(update={"usage": usage})


async def _at_once(plan: Plan, state: TurnState, ranking: Ranking, context: TurnContext) -> tuple[Plan, Ranking]:
    request, directory, usage = state["request"], context.directory, ranking.usage
    planning = _planned(plan, state, ranking, context)

    def until_it_asks(given: Ranking | None) -> Plan | str:
        try:
            return planning.send(given) if given else next(planning)
        except StopIteration as end:
            return cast(Plan, end.value)

    found, rankings = None, {with_choice(request.message, state["memory"], directory)[0]: ranking.before_recall()}
    while isinstance(step := await reading_of(request.message, partial(until_it_asks, found)), str):
        if step not in rankings:
            rankings[step] = await directory.router.rank(step, context.credentials, directory.in_focus(request.focus))
            usage += rankings[step].usage
        found = rankings[step]
    return step, ranking.model_copy(update={"usage": usage})


def _planned(plan: Plan, state: TurnState, ranking: Ranking, context: TurnContext) -> Ranked[Plan]:
    request, directory, composed = state["request"], context.directory, None
    words, memory = with_choice(request.message, state["memory"], directory)
    if all(each.score < FURTHER for each in ranking.candidates) and (
        noted := to_an_introduction(plan, directory.index.whole(words))
    ):
        return noted
    composer = Composer(directory, memory, lambda each: with_subjects(each, memory, context.limited_to, directory))
    if free := not (request.focus or request.reply_to):
        composed = yield from composer.compose(plan, words, choose(ranking))
    if composed and (composed.plan.steps or composed.plan.own):
        plan = _owning_up(composed.plan, composed.accounts, directory)
    else:
        read = from_readings(plan, state, ranking, directory)
        sure = bool(read.steps or read.own) and any(
            each.withheld or each.writes or (each.score > LIKE_AN_EXAMPLE and not each.missing)
            for each in choose(ranking)
        )
        sure = sure or any(each.withheld == "beyond" for each in choose(ranking))
        if free and all(each.reason == LEFT_UNDONE for each in read.own):
            read = only_theirs(plan, words, read.requests[len(plan.requests) :], memory, directory) or read
        plan = (free and not sure and as_a_phrase(plan, words, read.requests, memory, directory)) or read
    if not (plan.steps or plan.own):
        plan = to_small_talk(plan, memory, directory.index.whole(words)) or _declined(
            plan, words, ranking, context, request.focus
        )
    if not cues.ENTIRELY.isdisjoint(keys(words[:MAX_CHARACTERS])):
        plan = plan.changed(steps=tuple(map(_with_more_pages, plan.steps)))
    unread = len(words) > MAX_CHARACTERS and not any(directory.reads_words(each.target) for each in plan.requests)
    return plan.noting(UNREAD) if unread else plan


def _with_more_pages(step: Step) -> Step:
    asked = isinstance(step.work, Ask) and not (step.quiet or step.each)
    return step.model_copy(update={"work": step.work.model_copy(update={"pages": 2})}) if asked else step


def from_readings(plan: Plan, state: TurnState, ranking: Ranking, directory: Directory) -> Plan:
    message, errands = state["request"].message, list[Errand]()
    words, read = with_choice(message, state["memory"], directory)[0], choose(ranking)
    # A foreign agent, and a skill that holds the conversation, read the words themselves.
    if any(directory.reads_words(each.target) for each in read):
        found = Reckoning(tuple(read), (), (), ())
    else:
        found = account(words, read, directory.index, directory.phrasebook.kinds)
    # With a focus, the user has said whose business it is.
    chosen: Sequence[Candidate] = read if state["request"].focus else found.kept
    chosen, found = without_background(chosen, found, words)
    chosen, found = with_a_reason(chosen, found, directory.index)
    reasons = {
        _excuse(e, directory): LEFT_UNDONE if e.withheld == "reversed" else "not_an_instruction"
        for e in chosen
        if e.withheld
    }
    own = {excuse: own_answer("", {}, excuse, reason=reason) for excuse, reason in reasons.items()}
    for reading in (each for each in chosen if not each.withheld):
        agent, foreign = reading.target.partition(".")[0], directory.is_foreign(reading.target)
        alone = len(chosen) == 1 or (foreign and all(other.target.startswith(f"{agent}.") for other in chosen))
        text = message if alone else reading.text
        # Which of a foreign agent's own skills is meant is for that agent to say.
        others = [each for each in rivals(reading, ranking) if not (foreign and each.target.startswith(f"{agent}."))]
        others = [each for each in others if not is_ruled_out(each, reading, directory.index)]
        ways = [(directory.signatures[each.target].title, _errands(each, text)) for each in (reading, *others)]
        if others:
            own[reading.text] = which_of(ways)
        elif not (reading.borrowed and {each.identity for each in ways[0][1]} <= {each.identity for each in errands}):
            errands += ways[0][1]
    plan = with_errands(plan, errands, directory)
    plan = plan.saying(*own.values()).changed(playbook=None if own else plan.playbook)
    for each in (each for each in found.unexplained if each in chosen and each.score < DOUBTFUL and errands):
        plan = plan.noting(f"I took that to be about this: {directory.signatures[each.target].title}.")
    return _owning_up(plan, [found], directory) if errands else plan


def _excuse(reading: Candidate, directory: Directory) -> str:
    title = directory.signatures[reading.target].title
    return has_no_place(reading.unplaced, title) if reading.withheld == "unplaced" else reading.excuse


def _errands(reading: Candidate, text: str) -> list[Errand]:
    return [Errand(target=reading.target, arguments=each, text=text) for each in reading.calls]


def _owning_up(plan: Plan, accounts: Sequence[Reckoning], directory: Directory) -> Plan:
    if unserved := [part for each in accounts for part in each.unserved]:
        plan = plan.saying(
            own_answer("", {}, f"I cannot look this up or do this: {quoted(unserved)}.", reason=LEFT_UNDONE)
        )
    if undone := [part for each in accounts for part in each.undone]:
        plan = not_taken_into_account(plan, undone)
    # The reason for a change is not lost: its approver sees the whole message.
    writes = any(
        key in directory.skills and directory.skills[key].writes for key in (".".join(s.names) for s in plan.steps)
    )
    passed = [
        part for each in accounts for part in each.passed_over if not (writes and is_a_reason(part, plan.message))
    ]
    remarks = [part for part in passed if _is_a_remark(directory.index.whole(part))]
    rest = [part for part in passed if part not in remarks]
    plan = plan.noting(left_undone([quoted(rest)])) if rest else plan
    return plan.noting(f"I took this as background, and did not act on it: {quoted(remarks)}.") if remarks else plan


def _is_a_remark(part: Clause) -> bool:
    return len(part.words) > 2 and not is_asking(part.words, 0, len(part.words))


def _declined(plan: Plan, words: str, ranking: Ranking, context: TurnContext, focus: str | None) -> Plan:
    """With nothing near, the reply is the general help."""
    directory = context.directory
    allowed = [key for key in ranking.shortlist if directory.allows(key, context.scopes)][:NEAREST]
    greets = not keys(words) or (ranking.small_talk and set(keys(words)) <= _CHAT)
    if (
        not allowed
        or focus
        or greets
        or (set(keys(words)) >= cues.HELP and all(each.ordinary for each in directory.index.whole(words).mentions))
    ):
        return plan
    examples = [SLOT.sub(r"<\1>", directory.targets[key].examples[0]) for key in allowed]
    lines = [
        "I cannot look that up or do that. These are the nearest things that I can do:",
        *(f"- {e}" for e in examples),
    ]
    return plan.saying(own_answer("", {}, "\n".join([*lines, 'Say "help" for more.']), reason=LEFT_UNDONE))
