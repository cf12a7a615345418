"""A write's conditions, cut out of its plan so that they can be asked again just before it runs.

What is cut out is itself a plan. Its last step works out nothing, and runs only if the conditions hold.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from locum.contract.action import Premise, Proviso
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.skill import SkillSchema
from locum.contract.text import as_label
from locum.contract.turn import StepAnswer
from locum.plan.checker import Signature
from locum.plan.formula import ITEM, Formula, field_of, parse
from locum.plan.functions import BadFormula
from locum.plan.model import MAX_CALLS, Ask, Plan, Ruling, Step, Sum
from locum.plan.results import Call, Result
from locum.plan.schedule import Schedule
from locum.plan.values import for_a_person, packed, unpacked

MEMBERS, GATE = "9001", "9002"
"""The ids of the step that finds the write's item in its list again, and of the step that stands for the write."""
_HOLDS = Sum(formula=Formula(text="true"))
_RELATIONS = {
    ast.Lt: ("is below", "is at least"),
    ast.LtE: ("is at most", "is above"),
    ast.Gt: ("is above", "is at most"),
    ast.GtE: ("is at least", "is below"),
    ast.Eq: ("is", "is not"),
    ast.NotEq: ("is not", "is"),
    ast.In: ("is one of", "is none of"),
    ast.NotIn: ("is none of", "is one of"),
}


@dataclass
class _Cutting:
    plan: Plan
    schedule: Schedule
    call: Call
    askable: frozenset[str]
    steps: dict[str, Step] = field(default_factory=dict)
    premises: list[Premise] = field(default_factory=list)
    live: set[str] = field(default_factory=set)
    """The steps whose values can differ when they are asked again."""

    def __post_init__(self) -> None:
        write, place = self.call.step, self.call.id.partition(".")[2]
        self.index = int(place) - 1 if place else None
        self.item = self.schedule.worked_out(write.each, write).value[int(place) - 1] if write.each else None
        # An earlier write of this plan has been checked against what it rests on, and may since have changed that.
        written = [each for each in self._behind(write) if self.schedule.writes(each)]
        self.spent = {step.id for each in written for step in self._behind(each)}

    def _behind(self, step: Step) -> list[Step]:
        found = [self.plan.by_id[each] for each in step.needs]
        for each in found:
            found += [more for step_id in each.needs if (more := self.plan.by_id[step_id]) not in found]
        return found

    def is_live(self, step_ids: Sequence[str]) -> bool:
        for step_id in step_ids:
            if step_id not in self.steps:
                self.steps[step_id] = self._again(self.plan.by_id[step_id])
        return not self.live.isdisjoint(step_ids)

    def _again(self, step: Step) -> Step:
        """A read is asked with the arguments that it had. A choice or a write stands as it came out."""
        ours = step.each is not None and step.each == self.call.step.each
        looped, work = step.each is not None and not ours, step.work
        outcome = self.schedule.outcome_of(step)
        results = [outcome] if not isinstance(outcome, list) else [outcome[self.index or 0]] if ours else outcome
        answers = [each.answer for each in results if each and each.answer and not each.answer.skipped]
        reads = isinstance(work, Ask) and work.skill in self.askable and bool(answers) and step.id not in self.spent
        if looped and (reads or isinstance(work, Sum | Ruling)) and isinstance(outcome, list):
            live = self.is_live(step.needs) or reads
            # What stands as it came out is a whole list, and no longer has a value for each item of the loop.
            if all(self.steps[each].each or self.plan.by_id[each].each != step.each for each in step.needs):
                self.live |= {step.id} if live else set()
                self._note(step, answers if reads else ())
                when = {each: condition for each, condition in step.when.items() if each in self.live}
                return step.model_copy(update={"quiet": True, "when": when})
        elif reads and isinstance(work, Ask):
            self.live.add(step.id)
            self._note(step, answers)
            return Step(id=step.id, quiet=True, work=Ask(skill=work.skill, arguments=answers[0].arguments))
        elif isinstance(work, Sum | Ruling) and results[0] and results[0].worked and self.is_live(step.needs):
            self.live.add(step.id)
            if isinstance(work, Sum):
                work = Sum(formula=self.fixed(work.formula) if ours else work.formula)
            return Step(id=step.id, name=step.name, playbook=step.playbook, quiet=True, work=work)
        value = results[0].value if ours and isinstance(results[0], Result) else self.schedule.value_of(step.id)
        return Step(id=step.id, quiet=True, work=Sum(formula=Formula(text="value", given={"value": packed(value)})))

    def _note(self, step: Step, answers: Sequence[StepAnswer]) -> None:
        self.premises += [Premise(skill=".".join(step.names), arguments=answer.arguments) for answer in answers]

    def guarded(self) -> list[Step]:
        """The write, and the steps that it needs, since it would not have been proposed had they been left out."""
        write = self.call.step
        earlier = [
            each for each in self._behind(write) if each.each in (None, write.each) and each.id not in self.spent
        ]
        return [*(each for each in earlier if not self.schedule.writes(each) and self._ran(each)), write]

    def _ran(self, step: Step) -> bool:
        outcome = self.schedule.outcome_of(step)
        result = outcome[self.index or 0] if isinstance(outcome, list) else outcome
        return bool(result and not (result.answer and result.answer.skipped))

    def fixed(self, formula: Formula) -> Formula:
        """With the write's own item in it."""
        inputs = {name: self.fixed(each) for name, each in formula.inputs.items()}
        given = ({ITEM: packed(self.item)} if formula.uses_the_item else {}) | formula.given
        return formula.model_copy(update={"inputs": inputs, "given": given})

    def keys(self) -> list[Formula]:
        """Tests that tell the write's item from the others: the values that are picked from it are the same."""
        write = self.call.step
        same = [step for step in (write, *self._behind(write)) if step.each == write.each]
        formulas = [binding.formula for step in same if isinstance(step.work, Ask) for binding in step.work.bindings]
        picked = [each for each in formulas if each.uses_the_item and not each.computes and not each.needs]
        values = [self.schedule.worked_out(self.fixed(formula), write).value for formula in picked]
        return [
            Formula(text="picked == before", inputs={"picked": formula}, given={"before": packed(value)})
            for formula, value in zip(picked, values, strict=True)
            if not isinstance(value, list | dict)
        ]


def proviso_of(plan: Plan, schedule: Schedule, call: Call, askable: frozenset[str], timezone: str) -> Proviso | None:
    """None for a write that rests on no condition. `askable` are the reads that can be asked without the user."""
    cutting, write = _Cutting(plan, schedule, call, askable), call.step
    keys = cutting.keys() if write.each and cutting.is_live(write.each.needs) else []
    guarded = cutting.guarded()
    when = {key: condition for step in guarded for key, condition in step.when.items() if cutting.is_live([key])}
    given = [test for step in guarded for test in step.tests]
    of_item = [test for test in given if keys and test.uses_the_item]
    tests = [cutting.fixed(test) for test in given if test not in of_item and cutting.is_live(test.needs)]
    if keys:
        cutting.is_live([step_id for test in of_item for step_id in test.needs])
        members = Step(id=MEMBERS, quiet=True, work=_HOLDS, each=write.each, tests=(*keys, *of_item))
        cutting.steps[MEMBERS] = members
        tests.append(Formula(text="len(members) > 0", steps={"members": MEMBERS}))
    if not when and not tests:
        return None
    gate = Step(id=GATE, work=_HOLDS, when=when, tests=tuple(tests))
    cut = Plan(id="", steps=(*cutting.steps.values(), gate), made_at=plan.made_at)
    try:
        return Proviso(
            premises=tuple(cutting.premises), plan=cut.model_dump_json(exclude_defaults=True), timezone=timezone
        )
    except ValidationError:
        raise InvalidInput("Nothing was proposed, since its condition rests on too much to be checked again.") from None


def plan_of(proviso: Proviso) -> Plan:
    try:
        plan = Plan.model_validate_json(proviso.plan)
        plan.in_sequence()
        for formula in (formula for step in plan.steps for formula in step.formulas):
            _ = formula.nodes
    except (ValueError, KeyError, BadFormula):
        raise InvalidInput("The proposal's conditions cannot be read.") from None
    if not 0 < len(plan.steps) <= 2 * MAX_CALLS or plan.steps[-1].id != GATE:
        raise InvalidInput("The proposal's conditions cannot be read.")
    return Plan(steps=plan.steps, made_at=plan.made_at)


def asked_of(proviso: Proviso, before: JsonObject, after: JsonObject) -> list[Step] | None:
    """Its steps, for a write whose arguments have been corrected. None if it is not clear what they should ask."""
    changed = {name: str(value) for name, value in before.items() if after.get(name) != value}
    steps = []
    for step in plan_of(proviso).steps:
        asked = step.work.arguments if isinstance(step.work, Ask) else {}
        moved = {name: after.get(name) for name, value in asked.items() if changed.get(name) == str(value)}
        others = [value for name, value in asked.items() if name not in moved]
        others += [unpacked(test.given["before"]) for test in step.tests if "before" in test.given]
        if None in moved.values() or any(str(value) in changed.values() for value in others):
            return None
        steps.append(
            step.model_copy(update={"work": step.work.model_copy(update={"arguments": asked | moved})})
            if moved
            else step
        )
    return steps


def holds(plan: Plan, answers: Sequence[StepAnswer], signatures: Mapping[str, Signature]) -> bool | list[Call]:
    """Whether the conditions hold, or else the calls that are needed to tell."""
    # As when it was proposed, no test may rest on a part of a list. Its own item is whole in any part.
    strict = [
        test for step in plan.steps if step.id in (GATE, MEMBERS) for test in step.tests if test.needs != [MEMBERS]
    ]
    schedule = Schedule(plan, answers, signatures, strict=strict)
    outcome = schedule.outcome_of(plan.steps[-1])
    return schedule.ready or (isinstance(outcome, Result) and outcome.worked)


def in_words(plan: Plan, skills: Mapping[str, SkillSchema]) -> Iterator[str]:
    """Each condition as a sentence, with the questions that decide it."""

    def asked(step_ids: Sequence[str]) -> str:
        found = [plan.by_id[each] for each in step_ids]
        for each in found:
            found += [more for step_id in each.needs if (more := plan.by_id[step_id]) not in found]
        questions = [
            f"{step.names[0]} is asked again: {_question(step.work, skills)}"
            for step in found
            if isinstance(step.work, Ask)
        ]
        return "".join(f"{question[:1].upper()}{question[1:]}. " for question in questions)

    gate, members = plan.steps[-1], plan.by_id.get(MEMBERS)
    for step_id, condition in gate.when.items():
        work = plan.by_id[step_id].work
        labels = skills[work.skill].verdicts if isinstance(work, Ask) and work.skill in skills else {}
        verdict = " or ".join(f"\u201c{labels.get(each, each)}\u201d" for each in condition.verdict)
        rest = condition.model_copy(update={"verdict": ()}).words if condition.reason or condition.facts else ""
        parts = [verdict and f"the answer is {verdict}", rest.replace("_", " ")]
        yield f"{asked([step_id])}It goes ahead only if {' and '.join(filter(None, parts)) or 'there is an answer'}."
    for test in gate.tests:
        if members and test.needs == [MEMBERS]:
            keys = [for_a_person(unpacked(each.given["before"])) for each in members.tests if "before" in each.given]
            tests = "".join(f", and {_said(each)}" for each in members.tests if "before" not in each.given)
            yield f"{asked([MEMBERS])}It goes ahead only if {keys[0] if keys else 'it'} is still on that list{tests}."
        else:
            yield f"{asked(test.needs)}It goes ahead only if {_said(test, plan, skills)}."


def _question(ask: Ask, skills: Mapping[str, SkillSchema]) -> str:
    title = Signature.of(skills[ask.skill]).title if ask.skill in skills else ask.skill
    return title[:1].lower() + title[1:] + (f" ({for_a_person(ask.arguments)})" if ask.arguments else "")


def _said(formula: Formula, plan: Plan | None = None, skills: Mapping[str, SkillSchema] | None = None) -> str:
    def labels_of(node: ast.AST) -> Mapping[str, str]:
        step = plan and plan.by_id.get(formula.steps.get(getattr(getattr(node, "value", None), "id", ""), ""))
        known = step and isinstance(step.work, Ask) and (skills or {}).get(step.work.skill)
        return known.verdicts if known else {}

    def say(node: Any, *, negated: bool = False) -> str:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return say(node.operand, negated=not negated)
        if isinstance(node, ast.BoolOp):
            parts = [
                (f"({say(n, negated=negated)})" if isinstance(n, ast.BoolOp) else say(n, negated=negated))
                for n in node.values
            ]
            return (" and " if isinstance(node.op, ast.And) != negated else " or ").join(parts)
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _RELATIONS:
            right = node.comparators[0]
            label = field_of(node.left) == "verdict" and labels_of(node.left).get(getattr(right, "value", ""))
            wanted = f"\u201c{label}\u201d" if label else say(right)
            return f"{say(node.left)} {_RELATIONS[type(node.ops[0])][negated]} {wanted}"
        if negated:
            return f"it is not so that {say(node)}"
        if getattr(node, "id", "") == "null" or (isinstance(node, ast.Constant) and node.value is None):
            return "empty"
        if isinstance(node, ast.List | ast.Tuple):
            return ", ".join(map(say, node.elts))
        if isinstance(node, ast.Constant):
            return f"\u201c{node.value}\u201d" if isinstance(node.value, str) else for_a_person(node.value)
        if isinstance(node, ast.Name) and node.id in formula.inputs:
            return _said(formula.inputs[node.id], plan, skills)
        if isinstance(node, ast.Name) and node.id in formula.given:
            return for_a_person(unpacked(formula.given[node.id]), inner=True)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len" and node.args:
            return f"the number of {say(node.args[0])}"
        if name := field_of(node):
            return "the answer" if name == "verdict" else f"\u201c{as_label(name)}\u201d"
        return ast.unparse(node)

    return say(parse(formula.text))
