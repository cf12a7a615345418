"""From a model's draft to a plan, or to what is wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from locum.a2a.wire import NOT_APPROVED
from locum.contract.origin import Origin
from locum.plan.arguments import Words
from locum.plan.checker import flaws, unconditional_writes, value_flaw
from locum.plan.functions import BadFormula
from locum.plan.model import MAX_CALLS, Ask, Condition, Errand, FollowUp, Pick, Plan, Ruling, Step, Sum
from locum_agents.assistant.execution.chooser import positions
from locum_agents.assistant.planning.briefing import Briefing
from locum_agents.assistant.planning.draft import DraftOperation, DraftPlan, DraftStep
from locum_agents.assistant.planning.errands import as_errands, with_step
from locum_agents.assistant.planning.follow_ups import FollowUps
from locum_agents.assistant.planning.grounding import Grounding, Unsound
from locum_agents.assistant.planning.remarks import unfounded, with_remarks
from locum_agents.assistant.state import Parked


class Vetting:
    def __init__(self, briefing: Briefing, draft: DraftPlan, *, last_try: bool) -> None:
        self._briefing, self._draft, self._directory, self._plan = briefing, draft, briefing.directory, briefing.plan
        self._do = FollowUps(briefing.parked, briefing.memory, briefing.directory)
        own = (step for step in self._plan.steps if not step.playbook or isinstance(step.work, Ruling))
        self._names = {step.name: step.id for step in own}
        self._grounding = Grounding(briefing, self._names, last_try)
        self._errands: list[Errand] = []
        self._amended: dict[str, Parked] = {}
        self._faults: list[str] = []

    async def plan(self) -> Plan:
        """Raises `Unsound` with every fault that it finds."""
        draft, briefing = self._draft, self._briefing
        # A suspended plan can only be taken up while there are no steps.
        waited_for = {name for name, parked in briefing.open.items() if self._do.suspended_on(parked)}
        replaced, names = {step.replaces for step in draft.steps}, [each.name for each in draft.open]
        if len(set(names)) < len(names):
            raise Unsound("`open` has at most one entry for each name.")
        for operation in sorted(draft.open, key=lambda each: each.name not in waited_for):
            with self._noting_faults(operation.name or operation.do):
                if not (operation.do == "withdraw" and operation.name in replaced):
                    await self._operate(operation)
        before, goes_on = len(self._plan.steps), self._plan.looks_again and self._plan.id != briefing.plan.id
        for step in draft.steps:
            faults = len(self._faults)
            with self._noting_faults(step.id or step.skill):
                self._add(step)
            if len(self._faults) > faults:  # So that later steps can still be checked.
                self._names[step.id] = self._plan.next_id
                self._plan = self._plan.adding(Step(id=self._plan.next_id, work=Ask(skill="")))
        # A withdrawal is not the model's step, and a flaw in it would quote a record.
        withdrawals = {step_id for step_id, each in self._plan.follow_ups.items() if each.kind != "amend"}
        new = {step.id for step in self._plan.steps[before:]} - withdrawals
        self._faults += [
            f"{f.step.name}: {f.what}." for f in flaws(self._plan, self._directory.signatures) if f.step.id in new
        ]
        self._faults += unfounded(draft, briefing)
        if self._faults:
            raise Unsound(" ".join(dict.fromkeys(self._faults)))
        plan = self._plan.changed(
            steps=tuple(map(self._completed, self._plan.steps)),
            by_model=True,
            said=briefing.said,
            language=draft.language or self._plan.language or briefing.memory.language,
            looks_again=draft.look_again or bool(draft.search) or goes_on,
        )
        simple = len(self._errands) == len(draft.steps) and not briefing.plan.steps and not plan.looks_again
        plan = as_errands(plan, self._errands, self._directory) if simple else plan
        # Where a playbook's verdict is a step of its own, the reply does not open with it as well.
        ruled = any(isinstance(step.work, Ruling) for step in plan.steps)
        return with_remarks(plan.changed(playbook=None) if ruled else plan, draft, briefing)

    @contextmanager
    def _noting_faults(self, where: str) -> Iterator[None]:
        try:
            yield
        except (Unsound, BadFormula) as fault:
            self._faults.append(f"{where}: {fault}.")

    def _parked(self, name: str) -> Parked:
        if name not in self._briefing.open:
            raise Unsound(f"nothing of the name {name[:80]!r} is open")
        return self._briefing.open[name]

    async def _operate(self, operation: DraftOperation) -> None:
        plan, message = self._plan, self._briefing.request.message
        if operation.do == "more":
            if not self._briefing.memory.unfinished:
                raise Unsound("no list has more to show")
            self._plan = self._do.more(plan)
        elif operation.do == "withdraw":
            self._plan = self._do.withdraw(plan, self._parked(operation.name))
        elif (parked := self._parked(operation.name)).is_a_question and operation.do == "reply":
            self._plan = self._do.reply(plan, parked, message, *await self._reply(operation, parked))
        elif parked.awaits_approval:
            self._plan = self._do.show(plan, parked, message)
        elif parked.outcome and parked.told and not self._do.suspended_on(parked):
            self._plan = plan.saying(parked.outcome)
        else:
            self._plan = self._do.resume(plan, [parked])

    async def _reply(self, operation: DraftOperation, question: Parked) -> tuple[Any, Origin | None]:
        choices, wanted, message = question.choices, self._briefing.wanted_by(question), self._briefing.request.message
        if (place := operation.choice) is not None:
            if not 1 <= place <= len(choices):
                raise Unsound(f"it has {len(choices)} choices")
            return choices[place - 1].value, Origin.of("model", f'took "{message}" for choice {place}')
        if wanted and any(operation.value == each.value for each in choices):
            return operation.value, Origin.of("user" if self._briefing.words.hold(operation.value) else "model")
        named = [
            each for each in choices if isinstance(operation.value, str) and Words(each.label).hold(operation.value)
        ]
        if len(named) == 1 and self._briefing.words.hold(operation.value):
            return named[0].value, Origin.of("user")
        if wanted and operation.value is not None:
            name, writes = str(wanted[0][-1]), self._directory.signatures[question.key].writes
            given = self._grounding.arguments({name: operation.value}, {"properties": {name: wanted[1]}}, writes=writes)
            if any(each.formula.needs for each in given.bindings):
                raise Unsound("a reply cannot use a step; withdraw the question, and plan the step anew")
            if value_flaw(given.known.get(name), wanted[1], holes=True):
                raise Unsound(f"that value does not fit its {name}")
            return given.known.get(name), (given.origins | given.worked_out).get(name)
        labels = [each.label for each in choices]
        if labels and len(found := await positions(self._briefing.context, message, labels, None, many=False)) == 1:
            return choices[found[0]].value, Origin.of("model", f'picked from a list for "{message}"')
        return None, None

    def _add(self, draft: DraftStep) -> None:
        name = draft.id or re.sub(r"\W", "_", re.split(r"\.|__", draft.skill)[-1]) or "value"
        if not re.fullmatch(r"[\w-]+", name):
            raise Unsound("an id is one word")
        if unknown := [each for each in draft.after if each not in self._names]:
            raise Unsound(f"no earlier step has the id {unknown[0][:80]}")
        step = Step(
            id=self._plan.next_id,
            name=name,
            work=self._work(draft),
            each=self._grounding.formula(draft.each, in_a_loop=False) if draft.each else None,
            after=tuple(self._names[each] for each in draft.after),
            tests=(self._grounding.formula(draft.when, in_a_loop=bool(draft.each)),) if draft.when else (),
            otherwise=draft.otherwise,
            quiet=draft.quiet,
            # What is read after a write may have changed.
            fresh=bool(draft.after) or any(each.reason == "executed" for each in self._plan.done),
        )
        if any(unconditional_writes(Plan(steps=(step,)), self._directory.signatures)):
            raise Unsound("a write that depends on another step needs a `when`")
        if isinstance(step.work, Ask) and (playbook := self._directory.playbooks.get(step.work.skill)):
            missing = [each for each in playbook.inputs if each not in step.work.arguments]
            if missing and (step.needs or step.each or step.tests or step.work.bindings or draft.replaces):
                raise Unsound(f"it needs its {missing[0]}; `ask` for that if you do not have it")
        if draft.replaces:
            step = self._in_place_of(self._parked(draft.replaces), step, draft)
        elif isinstance(work := step.work, Ask) and not (step.needs or step.each or step.tests or work.bindings):
            self._errands.append(Errand(target=work.skill, arguments=work.arguments, text=work.text))
        count = len(self._plan.steps)
        self._plan = with_step(self._plan, step, self._directory, ruled=bool(draft.id or self._draft.language))
        if len(self._plan.steps) > count:
            self._names[name] = self._plan.steps[-1].id

    def _in_place_of(self, old: Parked, step: Step, draft: DraftStep) -> Step:
        """The same skill amends a proposal. Any other runs only once that has been withdrawn."""
        if old.task_id in (*self._plan.closes, *(each.task_id for each in self._plan.follow_ups.values())):
            return step
        if old.approval_id and isinstance(step.work, Ask) and step.work.skill == old.key and not step.each:
            follow_up = FollowUp(kind="amend", task_id=old.task_id, text=self._briefing.request.message)
            self._plan = self._plan.changed(follow_ups=self._plan.follow_ups | {step.id: follow_up})
            kept = {name: value for name, value in old.arguments.items() if name not in draft.arguments}
            self._amended[step.id] = old.model_copy(update={"arguments": kept})
            return step.model_copy(update={"fresh": True})
        self._plan = self._do.withdraw(self._plan, old)
        when = {self._plan.steps[-1].id: Condition(reason=NOT_APPROVED)} if old.approval_id else {}
        return step.model_copy(update={"id": self._plan.next_id, "when": when})

    def _completed(self, step: Step) -> Step:
        """A correction keeps the arguments that it does not name. They may hold a record's text, so they come last."""
        if (old := self._amended.get(step.id)) is None or not isinstance(ask := step.work, Ask):
            return step
        origins = {name: each for name, each in old.origins.items() if name in old.arguments}
        work = ask.model_copy(update={"arguments": old.arguments | ask.arguments, "origins": origins | ask.origins})
        return step.model_copy(update={"work": work})

    def _work(self, draft: DraftStep) -> Ask | Sum | Pick:
        formula, looped = self._grounding.formula, bool(draft.each)
        if draft.value:
            return Sum(formula=formula(draft.value, in_a_loop=looped), label=draft.label)
        if draft.choose:
            given = formula(draft.given, in_a_loop=looped) if draft.given else None
            return Pick(
                among=formula(draft.choose, in_a_loop=looped), wanted=draft.wanted, many=draft.many, given=given
            )
        signature = self._directory.signatures[key := self._skill(draft)]
        found = self._grounding.arguments(
            draft.arguments, signature.arguments, writes=signature.writes, in_a_loop=looped
        )
        return Ask(
            skill=key,
            arguments=found.written,
            bindings=tuple(found.bindings),
            origins=found.origins,
            text="\n".join(dict.fromkeys(filter(None, (self._plan.message, self._briefing.request.message)))),
            pages=MAX_CALLS if draft.all_pages else 1,
        )

    def _skill(self, draft: DraftStep) -> str:
        key = next(
            (each for each in self._briefing.usable if draft.skill in (each, each.replace(".", "__")[-64:])), None
        )
        if key is None:
            raise Unsound(f"there is no such skill; choose from {', '.join(self._briefing.offered)}")
        if (
            draft.each
            and (playbook := self._directory.playbooks.get(key))
            and any(s.each for s in playbook.steps.values())
        ):
            raise Unsound(f"{key} goes through a list itself, so it cannot have `each`")
        if self._directory.is_foreign(key):  # It reads the whole message itself, so it is asked once.
            asked = (step.work.skill for step in self._plan.steps if isinstance(step.work, Ask))
            return next((each for each in asked if each.partition(".")[0] == key.partition(".")[0]), key)
        return key
