"""What a plan does next, given the answers so far. It is worked out afresh each time, so it has no state to lose."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from locum.contract.answer import Verdict
from locum.contract.base import JsonObject
from locum.contract.origin import Origin
from locum.contract.turn import StepAnswer
from locum.plan.arguments import Words, fitted, furthest, schema_at, with_value
from locum.plan.checker import Signature
from locum.plan.formula import ITEM, Formula, Worked, clock
from locum.plan.functions import BadFormula, Missing
from locum.plan.model import MAX_CALLS, Ask, Pick, Plan, Ruling, Step, Sum, is_open, own_answer
from locum.plan.origins import MadeUp, origin_of, sources_of
from locum.plan.results import (
    CONDITION_NOT_MET,
    DECLINED,
    DEPENDENCY_FAILED,
    MISSING_FACTS,
    NOT_YOUR_WORDS,
    POSITIONS,
    Call,
    Result,
    joint_verdict,
    proposed_once,
)
from locum.plan.values import Code, Items, as_json, for_a_person, typed

_UNKNOWN = Signature("", {}, {})


class _Waits(Exception):
    pass


class _Skips(Exception):
    def __init__(self, reason: str, why: str) -> None:
        self.reason = reason
        self.why = why


@dataclass(frozen=True)
class _Place:
    step: Step
    index: int | None = None
    item: Any = None

    @property
    def call_id(self) -> str:
        return self.step.id if self.index is None else f"{self.step.id}.{self.index + 1}"


class Schedule:
    def __init__(
        self,
        plan: Plan,
        answers: Sequence[StepAnswer],
        signatures: Mapping[str, Signature],
        strict: Sequence[Formula] = (),
    ) -> None:
        """`answers` are this turn's. `strict` are tests that stand for a write's."""
        self._strict = strict
        self.ready: list[Call] = []
        self.derived: list[StepAnswer] = []
        """New answers that need no call: sums, verdicts, and steps that are skipped."""
        self.waiting: list[Step] = []
        self.reasons: set[str] = set()
        """The steps whose answers are why another did not run."""
        self.sharers: dict[str, list[Step]] = {}
        """For a call, the other steps that would have made the same one."""
        self._cuts: dict[str, None] = {}
        self._partial: set[str] = set()
        """The calls and sums that rest on only a part of a list."""
        self._left: Counter[str] = Counter()
        self._plan, self._signatures = plan, signatures
        self._answers = {each.step: each for each in (*plan.done, *answers)}
        self._room = MAX_CALLS - sum(not each.skipped and self._is_call(each) for each in answers)
        self._results: dict[str, Result | list[Result | None] | None] = {}
        self._made = {
            _identity(f"{each.agent}.{each.skill}", each.arguments, each.page.offset if each.page else 0): each.step
            for each in answers
            if not each.skipped and each.step not in plan.follow_ups and plan.step_of(each.step)
        }
        self._said = Words(plan.said) if plan.by_model else None
        self._clock = clock(plan.made_at or datetime.now(UTC))
        for step in plan.in_sequence():
            self._results[step.id] = found = self._run(step)
            if found is None or (isinstance(found, list) and None in found):
                self.waiting.append(step)
        self.waiting.sort(key=lambda step: plan.place_of(step.id))

    @property
    def caveats(self) -> list[str]:
        """What the answers do not cover."""
        left = ", ".join(f"{count:,} for {self._title(key)}" for key, count in self._left.items())
        return [
            *self._cuts,
            *([f"A turn makes at most {MAX_CALLS} calls, so these were left: {left}."] if left else []),
        ]

    def outcome_of(self, step: Step) -> Result | list[Result | None] | None:
        return self._results.get(step.id)

    def value_of(self, step_id: str, place: _Place | None = None) -> Any:
        found = self._seen(step_id, place)
        if isinstance(found, Result):
            return found.value
        kept = [each for each in found or () if each and not each.filtered_out]
        return Items((each.value for each in kept if each.worked), len(kept), gaps=True)

    def worked_out(self, formula: Formula, step: Step) -> Worked:
        return formula.evaluate(lambda each: self.value_of(each, _Place(step)), self._clock)

    def _is_call(self, answer: StepAnswer) -> bool:
        return (step := self._plan.step_of(answer.step)) is not None and isinstance(step.work, Ask | Pick)

    def _run(self, step: Step) -> Result | list[Result | None] | None:
        if step.each is None:
            return self._member(_Place(step))
        try:
            self._require(_Place(step), step.each.needs)
            items = self._worked(step.each, _Place(step)).value
            if not isinstance(items, list):
                raise _Skips(MISSING_FACTS, "there was no list to go through")
        except _Waits:
            return None
        except _Skips as skip:
            return self._skipped(_Place(step), skip)
        if not items:
            self._skipped(_Place(step), _Skips(CONDITION_NOT_MET, "there was nothing to do it for"))
        return [self._member(_Place(step, index, item)) for index, item in enumerate(items)]

    def _member(self, place: _Place) -> Result | None:
        step, known = place.step, self._answers.get(place.call_id)
        if known and known.skipped:
            self._blame(step, known.reason)
            return Result(known, False)
        try:
            if isinstance(step.work, Ruling):
                return self._ruled(place, step.work)
            self._require(place, step.needs)
            if not all(
                self._worked(test, place, strict=self.writes(step) or test in self._strict).value for test in step.tests
            ):
                raise _Skips(CONDITION_NOT_MET, "its condition does not hold")
            if isinstance(step.work, Sum):
                return self._summed(place, step.work)
            return self._picked(place, step.work) if isinstance(step.work, Pick) else self._asked(place, step.work)
        except _Waits:
            return None
        except _Skips as skip:
            return self._skipped(place, skip)

    def _seen(self, step_id: str, place: _Place | None) -> Result | list[Result | None] | None:
        """Within a loop, another step of that loop is its result for the same item."""
        found = self._results.get(step_id)
        if place and place.index is not None and isinstance(found, list):
            return found[place.index] if self._plan.by_id[step_id].each == place.step.each else found
        return found

    def _settled(self, step_id: str, place: _Place) -> list[Result]:
        found = self._seen(step_id, place)
        results = found if isinstance(found, list) else [found]
        if any(each is None or (each.answer and is_open(each.answer)) for each in results):
            raise _Waits
        return [each for each in results if each]

    def _require(self, place: _Place, needs: Sequence[str]) -> None:
        """Without a condition of its own on an earlier step, a step needs that one to have worked."""
        for step_id, results in [(each, self._settled(each, place)) for each in needs]:
            earlier, whole_loop = self._plan.by_id[step_id], isinstance(self._seen(step_id, place), list)
            if step_id in place.step.after and isinstance(earlier.work, Ruling):
                writes = [each for each in earlier.work.of.values() if self.writes(self._plan.by_id[each])]
                results += [result for each in writes for result in self._settled(each, place)]
            for each in results:
                if each.answer and each.answer.skipped and not whole_loop:
                    raise _Skips(each.answer.reason or DEPENDENCY_FAILED, "an earlier step was left out")
                if (condition := place.step.when.get(step_id)) and not each.filtered_out:
                    if not (each.answer and condition.holds(each.answer, self._signature(earlier).facts)):
                        raise _Skips(CONDITION_NOT_MET, f"the answer of {earlier.names[1]} did not call for it")
                # A formula over a loop does without the items that failed, and says so.
                elif not (each.worked or each.filtered_out or (whole_loop and step_id not in place.step.after)):
                    raise _Skips(DEPENDENCY_FAILED, "an earlier step did not succeed")

    def _worked(self, formula: Formula, place: _Place, *, strict: bool = False) -> Worked:
        """`strict` for a write, which must not rest on a part of a list."""
        try:
            worked = formula.evaluate(lambda each: self.value_of(each, place), self._clock | {ITEM: place.item})
        except BadFormula as error:
            self._complete(error.cut)
            raise _Skips(
                MISSING_FACTS, str(error) if isinstance(error, Missing) else f"its formula failed: {error}"
            ) from None
        self._complete(worked.cut)
        if worked.cut or any(self._is_partial(each, place) for each in formula.needs):
            if strict:
                raise _Skips(DEPENDENCY_FAILED, "it would rest on only a part of a list")
            self._partial.add(place.call_id)
        return worked

    def _is_partial(self, step_id: str, place: _Place) -> bool:
        """What a loop does for one item is whole, even if the loop does not have every item."""
        earlier = self._plan.by_id[step_id]
        if isinstance(earlier.work, Ruling):
            return any(self._is_partial(each, place) for each in earlier.work.of.values())
        if earlier.each and earlier.each == place.step.each and place.index is not None:
            return _Place(earlier, place.index).call_id in self._partial
        return any(each.partition(".")[0] == step_id for each in self._partial)

    def _complete(self, cut: Sequence[tuple[str, Items]]) -> None:
        """Ask for the next page of each list that has one, and say which others are not whole."""
        if any([items.rest and self._call(items.rest) for _, items in cut]):  # noqa: C419 - all are asked for
            raise _Waits
        for name, items in cut:
            whole = "items" if items.open_ended else f"{items.total:,}"
            said = f"This covers only {len(items):,} of the {whole} in the list of {name.replace('_', ' ')}."
            self._cuts[said] = None

    def _call(self, call: Call) -> bool:
        """Whether it is, or will be, made in this turn."""
        if all(each.id != call.id for each in self.ready):
            if len(self.ready) >= self._room:
                return False
            self.ready.append(call)
        return True

    def _asked(self, place: _Place, ask: Ask) -> Result | None:
        arguments, origins = self._bound(place, ask)
        call_id, follow_up = place.call_id, self._plan.follow_ups.get(place.call_id)
        if not place.step.fresh and (follow_up is None or follow_up.kind in ("reply", "collect", "go_on")):
            shared = self._made.setdefault(_identity(ask.skill, arguments, ask.offset), call_id)
            if shared != call_id and not (call_id in self._answers or follow_up):
                self.sharers.setdefault(call_id := shared, []).append(place.step)
                if self.writes(place.step):
                    self._cuts[proposed_once(self._signature(place.step))] = None
        if (answer := self._answers.get(call_id)) is None:
            own = {"arguments": arguments, "origins": origins, "offset": ask.offset, "follow_up": follow_up}
            if self._call(Call(id=call_id, step=place.step, **own)):
                return None
            self._left[ask.skill] += 1
            return Result(None, False)
        pages, rest = self._pages(place.step, answer)
        if rest and len(pages) < ask.pages and self._call(rest):
            return None
        writes = self.writes(place.step)
        worked = (
            not answer.error
            and answer.verdict != "unknown"
            and (answer.reason == "executed" if writes else answer.reason != DECLINED)
        )
        return Result(answer, worked, lambda: self._record(place, pages, rest))

    def _pages(self, step: Step, first: StepAnswer) -> tuple[list[StepAnswer], Call | None]:
        pages = [first]
        while (offset := pages[-1].next_offset) is not None and not self.writes(step):
            if (page := self._answers.get(call_id := f"{first.step}+{offset}")) is None:
                return pages, Call(id=call_id, step=step, arguments=first.arguments, offset=offset)
            if page.error or not page.page or page.page.offset != offset:
                break
            pages.append(page)
        return pages, None

    def _record(self, place: _Place, pages: Sequence[StepAnswer], rest: Call | None) -> JsonObject:
        answer, schema = pages[0], self._signature(place.step).facts
        facts = typed(answer.facts, schema) if schema else {}
        if answer.page and (name := answer.page.fact) in facts:
            items = (item for page in pages for item in typed(page.facts, schema).get(name) or ())
            facts[name] = Items(items, answer.page.total - answer.page.offset, rest)
            facts[name].open_ended = answer.page.open_ended
        return self._about(place, answer.verdict) | facts

    def _about(self, place: _Place, verdict: Verdict | None) -> JsonObject:
        return {"verdict": verdict and Code(verdict), **({} if place.index is None else {"of": place.item})}

    def _bound(self, place: _Place, ask: Ask) -> tuple[JsonObject, dict[str, Origin]]:
        arguments, origins, signature = ask.arguments, dict(ask.origins), self._signature(place.step)
        for binding in ask.bindings:
            if (passed := self._passed_on(binding.formula, place)) is not None:
                arguments = with_value(arguments, binding.path, passed.facts[binding.formula.sole_fact or ""])
                origins[str(binding.path[0])] = Origin.of("fact", f"from {passed.agent}.{passed.skill}")
                continue
            worked = self._worked(binding.formula, place, strict=signature.writes)
            if worked.value is None and (len(binding.path) == 1 or place.step.playbook):
                raise _Skips(MISSING_FACTS, f"there was no {str(binding.path[-1]).replace('_', ' ')} for it")
            loop = place.step.each if binding.formula.uses_the_item else None
            sources, said = sources_of(binding.formula, loop, self._plan), None if binding.authored else self._said
            try:
                origin = origin_of(
                    binding, worked, sources, loop, signature.arguments, writes=signature.writes, said=said
                )
            except MadeUp as made_up:
                why = f"its {made_up.name.replace('_', ' ')} came neither from your words nor from a record"
                raise _Skips(NOT_YOUR_WORDS, why) from None
            value = fitted(worked.value, schema_at(signature.arguments, binding.path), computed=origin.source == "sum")
            arguments, name = with_value(arguments, binding.path, value), str(binding.path[0])
            origins[name] = furthest([origin, *([origins[name]] if name in origins else [])])
        return arguments, origins

    def _passed_on(self, formula: Formula, place: _Place) -> StepAnswer | None:
        """The answer of which a playbook passes on one fact, just as it came."""
        if not (place.step.playbook and (fact := formula.sole_fact)) or self._is_partial(formula.needs[0], place):
            return None
        found = self._seen(formula.needs[0], place)
        answer = found.answer if isinstance(found, Result) else None
        paged = answer and answer.page and answer.page.fact == fact
        return answer if answer and answer.facts.get(fact) is not None and not paged else None

    def _summed(self, place: _Place, work: Sum) -> Result:
        value = self._worked(work.formula, place).value
        if work.label:
            label = work.label if place.index is None else f"{work.label} ({_name_of(place.item) or place.index + 1})"
            self._tell(place, f"{label}: {for_a_person(value)}".replace(": \n", ":\n"))
        return Result(None, True, lambda: value)

    def _picked(self, place: _Place, pick: Pick) -> Result | None:
        among, given = self._worked(pick.among, place).value, pick.given and self._worked(pick.given, place).value
        if not isinstance(among, list):
            raise _Skips(MISSING_FACTS, "there was no list to choose from")
        if (answer := self._answers.get(place.call_id)) is None:
            asked = {"wanted": pick.wanted, "among": as_json(among), "given": as_json(given)}
            if self._call(Call(id=place.call_id, step=place.step, arguments=asked)):
                return None
            self._left["choosing"] += 1
            return Result(None, False)
        chosen = [among[each] for each in answer.facts.get(POSITIONS, ()) if each < len(among)]
        if not chosen and not is_open(answer):
            self._blame(place.step)
        worked = not answer.error and (bool(chosen) or place.index is None)
        return Result(answer, worked, lambda: chosen if pick.many else next(iter(chosen), None))

    def _ruled(self, place: _Place, ruling: Ruling) -> Result:
        results = {name: self._settled(step_id, place) for name, step_id in ruling.of.items()}
        answers = [each.answer for found in results.values() for each in found]
        if answers and all(each and each.skipped for each in answers):
            return self._skipped(
                place, _Skips((answers[0] and answers[0].reason) or DEPENDENCY_FAILED, "its steps were left out")
            )
        verdict = joint_verdict(answers)
        about = next((for_a_person(each.arguments) for each in answers if each and not each.skipped), "")
        name = (place.step.playbook or "").replace("_", " ").capitalize()
        answer = self._tell(place, f"{name}{about and f' for {about}'}: {verdict}.", verdict=verdict)

        def record() -> JsonObject:
            return {name: self.value_of(each, place) for name, each in ruling.of.items()} | self._about(place, verdict)

        return Result(answer, verdict != "unknown", record)

    def _skipped(self, place: _Place, skip: _Skips) -> Result:
        self._blame(step := place.step, skip.reason)
        done = "proposed" if self.writes(step) else "looked up" if isinstance(step.work, Ask) else "worked out"
        title = (
            self._title(step.work.skill)
            if isinstance(step.work, Ask)
            else getattr(step.work, "label", step.playbook or "")
        )
        message = f"Nothing was {done}{title and f' for {title}'}, since {skip.why}."
        if step.playbook and isinstance(step.work, Ask):
            message = f"{'.'.join(step.names)} was not asked, since {skip.why}."
        verdict = "unknown" if skip.reason == MISSING_FACTS else None
        said = step.otherwise if step.otherwise and skip.reason == CONDITION_NOT_MET else message
        return Result(self._tell(place, said, skipped=True, reason=skip.reason, verdict=verdict), False)

    def _tell(self, place: _Place, message: str, **more: object) -> StepAnswer:
        if (answer := self._answers.get(place.call_id)) is None:
            agent, skill = place.step.names
            arguments = self._known(place, place.step.work) if isinstance(place.step.work, Ask) else {}
            self.derived.append(
                answer := own_answer(skill, arguments, message, step=place.call_id, agent=agent, **more)
            )
        return answer

    def _known(self, place: _Place, ask: Ask) -> JsonObject:
        """Of a call that is not made: the arguments that were given, and those that its loop's item gives."""
        arguments, unknown = ask.arguments, set()
        for binding in ask.bindings:
            if place.index is not None and binding.formula.text == ITEM and not isinstance(place.item, dict | list):
                arguments = with_value(arguments, binding.path, as_json(place.item))
            else:
                unknown.add(binding.path[0])
        return {name: value for name, value in arguments.items() if name not in unknown}

    def _blame(self, step: Step, reason: str | None = None) -> None:
        """Where a condition does not hold, the reason is in what it tests."""
        tested = [*step.when, *(each for test in step.tests for each in test.needs)]
        for earlier in (self._plan.by_id[each] for each in (tested if reason == CONDITION_NOT_MET else step.needs)):
            if earlier.id not in self.reasons:
                self.reasons.add(earlier.id)
                if isinstance(earlier.work, Sum | Ruling):
                    self._blame(earlier)

    def _signature(self, step: Step) -> Signature:
        return self._signatures.get(step.work.skill, _UNKNOWN) if isinstance(step.work, Ask) else _UNKNOWN

    def writes(self, step: Step) -> bool:
        return self._signature(step).writes

    def _title(self, skill: str) -> str:
        return f'"{self._signatures[skill].title}"' if skill in self._signatures else skill


def _name_of(item: Any) -> str:
    """A record goes by its first two plain fields, which mostly are its key and its name."""
    if isinstance(item, dict):
        plain = [(name, each) for name, each in item.items() if name != "verdict" and not isinstance(each, dict | list)]
        item = dict(plain[:2])
    return "" if isinstance(item, list) else for_a_person(item)


def _identity(skill: str, arguments: JsonObject, offset: int) -> str:
    return json.dumps([skill, arguments, offset], sort_keys=True, default=str)
