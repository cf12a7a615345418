"""What a thread remembers after a turn, from what it remembered before and what has happened."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from locum.contract.answer import HANDED_BACK
from locum.contract.base import JsonObject
from locum.contract.tables import untold_rows
from locum.contract.turn import StepAnswer
from locum.plan.model import ASSISTANT, Ask, Errand, Plan, Step
from locum.routing.choices import has_the_words
from locum.routing.names import fitting
from locum_agents.assistant.store.acquaintance import KNOWN_FOR, known_after
from locum_agents.assistant.store.findings import Finding
from locum_agents.assistant.store.listings import (
    displaced_by,
    keys_in,
    names_of,
    one_by_one,
    shown_in,
    with_earlier_names,
)
from locum_agents.assistant.store.memory import (
    FINDINGS_CHARACTERS,
    FORGOTTEN_AFTER,
    IN_FULL,
    LEFT_UNDONE,
    MAX_LISTED,
    MAX_REQUESTS,
    MAX_SUMMARISED,
    MAX_SUSPENDED,
    MESSAGE_CHARACTERS,
    ONLY_ONE,
    RECENT_TURNS,
    REMARK,
    VALUE_CHARACTERS,
    Holder,
    Memory,
    Recollection,
    Subject,
)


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
        (f"{each.agent}.{each.skill}", keys_in(each.arguments, arguments), items)
        for each in listing
        if (items := shown_in(each, arguments))
    ] or one_by_one(turn.answers, useful, arguments)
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
        displaced=displaced_by(memory, listed),
        listed=listed,
        listed_by=listed_by,
        listed_for=listed_for,
        listed_as=with_earlier_names(names_of(listing, turn.answers, listed, arguments), listed, memory)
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
    learnt = [keys_in(each.facts | _with_a_sole_item(each.arguments), arguments) for each in useful]
    learnt += [items[0] for each in useful if len(items := shown_in(each, arguments)) == 1]
    given = [keys_in(each.arguments, arguments) for each in turn.plan.requests] if useful else []
    if not turn.plan.by_model:  # What the user has described is as good as named.
        described = (keys_in(each.arguments, arguments) for each in useful)
        given += [each for each in described if all(each.keys().isdisjoint(other) for other in given)]
    if not (turn.plan.by_model or turn.plan.requests):
        earlier = [keys_in(e.arguments, arguments) for e in turn.answers if useful and e.verdict != "unknown"]
        given += [each for each in earlier if all(each.keys().isdisjoint(other) for other in given)]
    # The user has named something since, which could not be placed. "It" may mean that, so no change rests on it.
    if not useful and not turn.plan.follow_ups and re.search(r"\d{3}", turn.message):
        subjects = {name: each.model_copy(update={"said": False}) for name, each in subjects.items()}
    for name in (name for each in turn.plan.requests for name in each.arguments if not useful):
        subjects = {other: each for other, each in subjects.items() if other != name and name not in each.beside}
    facts = [keys_in(each.facts, arguments) for each in useful]
    listed = {name for each in useful for item in shown_in(each, arguments) for name in item}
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


def _brief(errand: Errand) -> Errand:
    fits = len(str(errand.arguments)) <= MESSAGE_CHARACTERS
    return Errand(target=errand.target, arguments=errand.arguments if fits else {}, text="")
