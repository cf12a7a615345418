"""What a thread remembers between turns. It has a fixed size, so a long thread costs no more than a short one.

It holds the user's own words, and facts with their types. It never holds an answer's text, which may have been planted.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from pydantic import Field

from locum.contract.answer import HANDED_BACK
from locum.contract.base import Frozen, JsonObject
from locum.contract.tables import untold_rows
from locum.contract.turn import StepAnswer
from locum.plan.model import ASSISTANT, Ask, Errand, Plan, Step
from locum.routing.choices import has_the_words
from locum.routing.names import Known, fitting
from locum_agents.assistant.store.acquaintance import KNOWN_FOR, known_after
from locum_agents.assistant.store.findings import Finding

RECENT_TURNS = 8
MESSAGE_CHARACTERS = 1500
VALUE_CHARACTERS = 80
FINDINGS_CHARACTERS = 60_000
FORGOTTEN_AFTER = 6
MAX_SUMMARISED = 12
MAX_SUSPENDED = 4
MAX_REQUESTS = 12
MAX_DISPLACED = 3
MAX_LISTED = 100

ONLY_ONE = "len(found) == 1"
"""The test of a change to one thing, which a look-up has to find."""
IN_FULL = "show all"
"""Stands for the user's words in a call that is made again for the items that its message left out."""
LEFT_UNDONE, REMARK = "left_undone", "remark"
"""The reasons of what the assistant says by itself: of a part of the message, and otherwise."""


class Subject(Frozen):
    value: str | int
    said: bool
    """True if the user gave it. Only then can a rule make it a write's target."""
    age: int = 1
    beside: dict[str, str | int] = Field(default_factory=dict, exclude_if=lambda given: not given)
    """What its answer tied it to, such as a loan's member. When the thread turns to another, it is retired."""
    called: str = Field(default="", exclude_if=lambda given: not given)
    """The names that its answers held, by which a rule knows it. No model is shown them."""


class Recollection(Frozen):
    message: str
    requests: tuple[Errand, ...]
    findings: tuple[Finding, ...] = ()
    said: str = ""
    """What the planning model wrote for the user."""
    asked: bool = False
    answered_by: tuple[str, ...] = Field(default=(), exclude_if=lambda given: not given)
    """The skills whose answers were shown, where the plan was not made of plain requests."""
    unsettled: str = Field(default="", exclude_if=lambda given: not given)
    """The change that was not proposed, since the user has yet to say which item of a list it is for."""
    refused: Errand | None = Field(default=None, exclude_if=lambda given: not given)
    """The one change that its specialist turned down."""


class Holder(Frozen):
    """The skill that holds the conversation, or last did. Its latest task has its history."""

    skill: str
    arguments: JsonObject
    task_id: str
    active: bool


class Listing(Frozen):
    """A list that a later one has displaced. Its fields are those that `Memory` has for the last list."""

    listed: tuple[dict[str, str | int], ...]
    listed_by: str
    listed_as: tuple[str, ...]
    listed_for: dict[str, str | int]
    listed_age: int


class Memory(Frozen):
    subjects: dict[str, Subject] = Field(default_factory=dict)
    """What "it" and "them" may mean, by the name of the argument."""
    listed: tuple[dict[str, str | int], ...] = ()
    """The last list that was shown, for "the second one"."""
    listed_by: str = ""
    listed_as: tuple[str, ...] = ()
    """Each item's names, by which a rule can pick it. No model is shown them."""
    listed_for: dict[str, str | int] = Field(default_factory=dict)
    """The arguments that it was asked with."""
    listed_age: int = 0
    displaced: tuple[Listing, ...] = Field(default=(), exclude_if=lambda given: not given)
    known: tuple[Known, ...] = Field(default=(), exclude_if=lambda given: not given)
    """The records that answers have named. No model is shown them."""
    unfinished: tuple[Ask, ...] = ()
    """The calls that would give the rest of the lists that were last shown."""
    recent: tuple[Recollection, ...] = ()
    earlier: dict[str, int] = Field(default_factory=dict)
    """The summary of older turns: how often each skill was asked."""
    suspended: tuple[Plan, ...] = ()
    """Plans whose later steps wait for a person."""
    held: Holder | None = None
    language: str | None = None
    """The user's, if it is not that of the skills."""

    @property
    def idle_turns(self) -> int:
        """How many of the last turns have asked no skill anything."""
        return len(list(takewhile(lambda each: not (each.requests or each.answered_by), reversed(self.recent))))

    @property
    def awaits_a_reply(self) -> bool:
        """Whether the planning model has just asked something, so that only it can read what comes next."""
        return bool(self.recent) and self.recent[-1].asked


@dataclass(frozen=True)
class Happened:
    message: str
    plan: Plan
    answers: Sequence[StepAnswer]
    shown: Sequence[StepAnswer]
    findings: Sequence[Finding]
    suspended: Plan | None
    language: str | None
    dry_run: bool
    refused: Sequence[Errand]


def remember(
    memory: Memory, turn: Happened, arguments: Collection[str], named: Collection[str], parties: Collection[str]
) -> Memory:
    """`arguments` are the names that skills take, and `named` those of them that pick a record by its name.

    `parties` are those of the latter that other records belong to.
    """
    plan, heard = turn.plan, [each for each in turn.shown if not each.skipped]
    useful = [e for e in heard if not (e.error or e.choices or e.reason in ("not_found", LEFT_UNDONE, REMARK))]
    # A total is about the list that it was worked out from.
    listing = useful if any(each.agent != ASSISTANT for each in useful) or not useful else turn.answers
    lists = [
        (f"{each.agent}.{each.skill}", _keys(each.arguments, arguments), items)
        for each in listing
        if (items := _shown(each, arguments))
    ] or _one_by_one(turn, useful, arguments)
    if lists[1:] and len({skill for skill, _, _ in lists}) == 1:
        lists = [(lists[0][0], {}, tuple(item for _, _, items in lists for item in items)[:MAX_LISTED])]
    kept = (
        memory.listed_by,
        memory.listed_for,
        memory.listed if memory.listed_age < FORGOTTEN_AFTER and not lists else (),
    )
    listed_by, listed_for, listed = lists[0] if len(lists) == 1 else kept
    written = [each for each in plan.own if each.reason in (LEFT_UNDONE, REMARK) and each.agent == ASSISTANT]
    exchange = Recollection(
        message=turn.message[:MESSAGE_CHARACTERS],
        requests=tuple(_brief(each) for each in plan.requests[:MAX_REQUESTS]),
        findings=tuple(turn.findings),
        said=" ".join(each.message for each in written)[:MESSAGE_CHARACTERS],
        answered_by=tuple(dict.fromkeys(f"{e.agent}.{e.skill}" for e in useful if not plan.requests))[:4],
        unsettled=next((".".join(each.names) for each in plan.steps if _lacks_its_item(each, turn)), ""),
        refused=_brief(turn.refused[0]) if len(turn.refused) == 1 else None,
        asked=any(each.needs_the_user for each in written),
    )
    recent = (*memory.recent, exchange)
    earlier = Counter(memory.earlier) + Counter(r.target for each in recent[:-RECENT_TURNS] for r in each.requests)
    return Memory(
        subjects=_after_a_turn_to_another(_subjects(memory, turn, useful, arguments), memory, named, parties),
        displaced=_displaced(memory, listed),
        listed=listed,
        listed_by=listed_by,
        listed_for=listed_for,
        listed_as=_with_earlier_names(_names(listing, turn.answers, listed, arguments), listed, memory)
        if lists
        else memory.listed_as,
        listed_age=1 if lists else memory.listed_age + 1,
        known=known_after(memory.known, useful, turn.answers, named),
        unfinished=_unfinished(heard) if plan.steps else memory.unfinished,
        recent=_within_bounds(recent[-RECENT_TURNS:]),
        earlier=dict(earlier.most_common(MAX_SUMMARISED)),
        suspended=_suspended(memory.suspended, turn),
        held=_held(memory.held, turn),
        language=turn.language,
    )


def _displaced(memory: Memory, listed: Sequence[JsonObject]) -> tuple[Listing, ...]:
    """The lists that others have taken the place of, latest first. Each is kept once, and a part is not kept."""

    def holds(whole: Sequence[JsonObject], part: Sequence[JsonObject]) -> bool:
        return {_first(each) for each in part} <= {_first(each) for each in whole}

    found = memory.displaced
    if not any(holds(each, memory.listed) for each in (listed, *(each.listed for each in found))):
        found = (Listing(**{name: getattr(memory, name) for name in Listing.model_fields}), *found)
    lasting = (each for each in found[:MAX_DISPLACED] if each.listed_age < KNOWN_FOR)
    return tuple(each.model_copy(update={"listed_age": each.listed_age + 1}) for each in lasting)


def _after_a_turn_to_another(
    subjects: dict[str, Subject], before: Memory, named: Collection[str], parties: Collection[str]
) -> dict[str, Subject]:
    """When the thread turns to another member, an older loan stays only if it is known to be hers."""
    for kind in (each for each in parties if each in subjects and subjects[each].age == 1):
        new, old = subjects[kind], before.subjects.get(kind)
        keys = {str(each) for each in (new.value, new.beside.get(kind))}
        keys |= {str(each.key) for each in fitting(str(new.value), before.known) if each.kind == kind}
        same = old and (
            not keys.isdisjoint(map(str, (old.value, *old.beside.values())))
            or has_the_words(str(new.value), f"{old.value} {old.called}")
        )
        subjects = {
            name: each
            for name, each in subjects.items()
            if same or name in named or each.age == 1 or str(each.beside.get(kind, "")) in keys
        }
    return {name: e for name, e in subjects.items() if e.age <= (KNOWN_FOR if name in parties else FORGOTTEN_AFTER)}


def _lacks_its_item(step: Step, turn: Happened) -> bool:
    return [each.text for each in step.tests] == [ONLY_ONE] and not any(each.proposal for each in turn.answers)


def _suspended(earlier: Sequence[Plan], turn: Happened) -> tuple[Plan, ...]:
    plan, new = turn.plan, turn.suspended
    conversing = [call_id for call_id, each in plan.follow_ups.items() if each.kind == "converse"]
    talked_to = {(each.agent, each.skill) for each in turn.answers if each.step in conversing}

    def can_go_on(waiting: Plan) -> bool:
        """Not if what it waits for has been dropped, or has gone on without it."""
        return not any(each.task_id in plan.closes or (each.agent, each.skill) in talked_to for each in waiting.done)

    others = [each for each in earlier if turn.dry_run or each.id != plan.id]
    kept = [corrected(each, plan, turn.answers) for each in others if can_go_on(each)]
    # A proposal that was only shown again is waited for once.
    awaited = {answer.approval_id for each in kept for answer in each.done} - {None}
    if new and not all(each.approval_id in awaited for each in new.done):
        kept.append(new)
    return tuple(kept[-MAX_SUSPENDED:])


def corrected(suspended: Plan, plan: Plan, answers: Sequence[StepAnswer]) -> Plan:
    """Steps that waited for a proposal wait for the one that has taken its place."""
    amended = {call_id: each.task_id for call_id, each in plan.follow_ups.items() if each.kind == "amend"}
    new = {amended[each.step]: each for each in answers if each.step in amended and each.needs_the_user}
    done = (
        new[each.task_id or ""].model_copy(update={"step": each.step}) if each.task_id in new else each
        for each in suspended.done
    )
    return suspended.changed(done=tuple(done)) if new else suspended


def _subjects(
    memory: Memory, turn: Happened, useful: Sequence[StepAnswer], arguments: Collection[str]
) -> dict[str, Subject]:
    subjects = {name: each.model_copy(update={"age": each.age + 1}) for name, each in memory.subjects.items()}
    learnt = [_keys(each.facts | _with_a_sole_item(each.arguments), arguments) for each in useful]
    learnt += [items[0] for each in useful if len(items := _shown(each, arguments)) == 1]
    given = [_keys(each.arguments, arguments) for each in turn.plan.requests] if useful else []
    if not turn.plan.by_model:  # What the user has described is as good as named.
        described = (_keys(each.arguments, arguments) for each in useful)
        given += [each for each in described if all(each.keys().isdisjoint(other) for other in given)]
    if not (turn.plan.by_model or turn.plan.requests):
        earlier = [_keys(e.arguments, arguments) for e in turn.answers if useful and e.verdict != "unknown"]
        given += [each for each in earlier if all(each.keys().isdisjoint(other) for other in given)]
    # The user has named something since, which could not be placed. "It" may mean that, so no change rests on it.
    if not useful and not turn.plan.follow_ups and re.search(r"\d{3}", turn.message):
        subjects = {name: each.model_copy(update={"said": False}) for name, each in subjects.items()}
    for name in (name for each in turn.plan.requests for name in each.arguments if not useful):
        subjects = {other: each for other, each in subjects.items() if other != name and name not in each.beside}
    facts = [_keys(each.facts, arguments) for each in useful]
    listed = {name for each in useful for item in _shown(each, arguments) for name in item}
    if any(learnt) or listed:
        replaced = {
            each.age
            for name, each in subjects.items()
            if name in listed or any(found.get(name, each.value) != each.value for found in learnt)
        }
        subjects = {
            name: each
            for name, each in subjects.items()
            if (each.said or each.age not in replaced)
            and name not in listed
            and all(f.get(k, v) == v for f in facts for k, v in each.beside.items())
        }
    tied = {k for each in useful for k in each.facts if k in arguments and k not in each.arguments}
    for found, said in ((learnt, False), (given, True)):
        for name in dict.fromkeys(name for each in found for name in each):
            values = {each[name] for each in found if name in each}
            beside = {k: v for each in facts if name in each for k, v in each.items() if k == name or k in tied}
            # What the user has named stays theirs when an answer mentions it again.
            still = name in subjects and subjects[name].said and values == {subjects[name].beside.get(name)}
            same = name in subjects and (values == {subjects[name].value} or still)
            beside = beside or (subjects[name].beside if same else {})
            texts = (v for each in useful for v in each.facts.values() if isinstance(v, str) and name in each.facts)
            called = " ".join(
                dict.fromkeys([*([subjects[name].called] if same else []), *(v[:VALUE_CHARACTERS] for v in texts)])
            )
            subjects.pop(name, None)  # With two in one turn, "it" is neither.
            subjects |= (
                {
                    name: Subject(
                        value=values.pop(), said=said or still, beside=beside, called=called[: 4 * VALUE_CHARACTERS]
                    )
                }
                if len(values) == 1
                else {}
            )
    return subjects


def _with_a_sole_item(arguments: JsonObject) -> JsonObject:
    items = [each[0] for each in arguments.values() if isinstance(each, list) and len(each) == 1]
    return {name: value for item in items if isinstance(item, dict) for name, value in item.items()} | arguments


def _unfinished(shown: Sequence[StepAnswer]) -> tuple[Ask, ...]:
    last_pages = {each.step.partition("+")[0]: each for each in shown if each.page}.values()
    return tuple(
        Ask(
            skill=f"{each.agent}.{each.skill}",
            arguments=each.arguments,
            offset=0 if untold else each.next_offset or 0,
            text=IN_FULL * untold,
        )
        for each in last_pages
        if (untold := bool(untold_rows(each)) and len(shown) == 1) or each.next_offset
    )[:4]


def _within_bounds(recent: Sequence[Recollection]) -> tuple[Recollection, ...]:
    """The latest findings are kept, for as long as there is room."""
    room, kept = FINDINGS_CHARACTERS, []
    for exchange in reversed(recent):
        findings = []
        for finding in reversed(exchange.findings):
            if (size := len(json.dumps([finding.arguments, finding.value])) + 100) <= room:
                room -= size
                findings.append(finding)
        kept.append(exchange.model_copy(update={"findings": tuple(reversed(findings))}))
    return tuple(reversed(kept))


def _held(held: Holder | None, turn: Happened) -> Holder | None:
    """A failure, or a word about its proposal, leaves the conversation where it was."""
    for answer in reversed([each for each in turn.answers if each not in turn.plan.own and each.task_id]):
        key, follow_up = f"{answer.agent}.{answer.skill}", turn.plan.follow_ups.get(answer.step)
        if answer.holds or (held and key == held.skill and not answer.error):
            if follow_up and follow_up.kind == "withdraw":
                return held
            active = answer.holds and answer.reason != HANDED_BACK
            return Holder(skill=key, arguments=answer.arguments, task_id=answer.task_id or "", active=active)
    elsewhere = held and any(isinstance(step.work, Ask) and step.work.skill != held.skill for step in turn.plan.steps)
    return held.model_copy(update={"active": False}) if held and elsewhere else held


def _keys(fields: JsonObject, arguments: Collection[str]) -> dict[str, str | int]:
    short = {
        name: value
        for name, value in fields.items()
        if type(value) in (str, int) and len(str(value)) <= VALUE_CHARACTERS
    }
    return {name: value for name, value in short.items() if name in arguments}


def _shown(answer: StepAnswer, arguments: Collection[str]) -> tuple[dict[str, str | int], ...]:
    """A list among the facts, if the message shows its items in the same sequence."""
    for items in (value for value in answer.facts.values() if isinstance(value, list)):
        keyed = tuple(_keys(item, arguments) for item in items if isinstance(item, dict))
        places = [max((answer.message.find(str(value)) for value in each.values()), default=-1) for each in keyed]
        if keyed and min(places) >= 0 and places == sorted(places):
            return keyed
    return ()


def _record_of(answer: StepAnswer, arguments: Collection[str]) -> dict[str, str | int]:
    """The keys among its facts, with that of what it was asked about first."""
    keyed = _keys(answer.facts, arguments)
    return dict(sorted(keyed.items(), key=lambda pair: pair[0] not in answer.arguments))


def _one_by_one(
    turn: Happened, useful: Sequence[StepAnswer], arguments: Collection[str]
) -> list[tuple[str, dict[str, str | int], tuple[dict[str, str | int], ...]]]:
    """The things that one read has answered for in turn, from a list that was not shown or as the user named them."""
    sources = [each for each in turn.answers if each not in useful and _shown(each, arguments)]
    first = [each for each in useful if each.skill == useful[0].skill]
    items = tuple(_record_of(each, arguments) for each in first)
    others = all(_first(_record_of(each, arguments)) in map(_first, items) for each in useful)
    sources = sources or ([] if any(each.approval_id for each in useful) else [*useful[:1]])
    if len(sources) != 1 or len(first) < 2 or not (others and all(items)):
        return []
    return [
        (
            f"{sources[0].agent}.{sources[0].skill}",
            {} if sources[0] in useful else _keys(sources[0].arguments, arguments),
            items,
        )
    ]


def _names(
    answers: Sequence[StepAnswer],
    others: Sequence[StepAnswer],
    listed: Sequence[JsonObject],
    arguments: Collection[str],
) -> tuple[str, ...]:
    lists = (value for each in answers for value in each.facts.values() if isinstance(value, list))
    items = [item for each in lists for item in each if isinstance(item, dict) and _keys(item, arguments) in listed]
    items = items or [each.facts for each in answers if each.skill == answers[0].skill]
    if len(items) != len(listed):
        return ()
    # An item is also known by what the list that it came from said of it, although that was not shown.
    unseen = (item for each in others for value in each.facts.values() if isinstance(value, list) for item in value)
    sources = {_first(_keys(item, arguments)): item for item in unseen if isinstance(item, dict)}
    merged = (sources.get(_first(_keys(item, arguments)), {}) | item for item in items)
    return tuple(" ".join(_in_words(each) for each in item.values() if isinstance(each, str)) for item in merged)


def _with_earlier_names(names: Sequence[str], listed: Sequence[JsonObject], memory: Memory) -> tuple[str, ...]:
    earlier = dict(zip(map(_first, memory.listed), memory.listed_as, strict=False))
    both = (f"{name} {earlier.get(_first(item), '')}" for name, item in zip(names, listed, strict=False))
    return tuple(" ".join(dict.fromkeys(each.split())) for each in both)


def _first(keyed: JsonObject) -> tuple[str, object] | None:
    return next(iter(keyed.items()), None)


def _in_words(value: str) -> str:
    """People pick a dated item by its month or its year."""
    try:
        return f"{value} {date.fromisoformat(value):%B %b %Y}"
    except ValueError:
        return value[:VALUE_CHARACTERS]


def _brief(errand: Errand) -> Errand:
    fits = len(str(errand.arguments)) <= MESSAGE_CHARACTERS
    return Errand(target=errand.target, arguments=errand.arguments if fits else {}, text="")
