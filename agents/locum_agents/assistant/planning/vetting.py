"""From a model's draft to a plan: held to the catalogue, the schemas and the user's own words."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from locum.a2a.wire import NOT_APPROVED
from locum.contract.base import JsonObject
from locum.contract.origin import Origin
from locum.contract.text import figures_in
from locum.plan.arguments import PICKS, Words, fitted, furthest, leaves, readings_in, role_of, schema_at, with_value
from locum.plan.checker import flaws, unconditional_writes, value_flaw
from locum.plan.formula import CLOCK, ITEM, BadFormula, Formula, clock, names_in
from locum.plan.model import (
    MAX_CALLS,
    Ask,
    Binding,
    Condition,
    Errand,
    FollowUp,
    Path,
    Pick,
    Plan,
    Step,
    Sum,
    own_answer,
)
from locum.plan.values import Code, Found, as_json, as_number, packed
from locum.service.redaction import without_tokens_in
from locum_agents.assistant.execution.chooser import positions
from locum_agents.assistant.planning.briefing import Briefing
from locum_agents.assistant.planning.draft import Draft, DraftOperation, DraftStep
from locum_agents.assistant.planning.errands import as_errands, with_step
from locum_agents.assistant.planning.follow_ups import FollowUps
from locum_agents.assistant.planning.matcher import left_undone
from locum_agents.assistant.state import Parked
from locum_agents.assistant.store.memory import LEFT_UNDONE, REMARK

_WITHDRAWN = Condition(reason=NOT_APPROVED)


class Unsound(Exception):
    """Its message goes back to the model, so it never quotes a record."""


class Vetting:
    def __init__(self, briefing: Briefing, draft: Draft, *, last_try: bool) -> None:
        """On the last try, an argument that the model made up is dropped, so that the user is asked for it."""
        self._briefing, self._draft, self._last_try = briefing, draft, last_try
        self._directory, self._plan = briefing.directory, briefing.plan
        self._do = FollowUps(briefing.parked, briefing.memory, briefing.directory)
        self._names = {step.name: step.id for step in self._plan.steps if not step.playbook or step.id.endswith("v")}
        self._errands: list[Errand] = []
        self._kept: dict[str, Parked] = {}
        self._faults: list[str] = []

    async def plan(self) -> Plan:
        draft, briefing = self._draft, self._briefing
        # A suspended plan can only be taken up while there are no steps.
        for operation in sorted(draft.open, key=lambda each: not self._is_waited_for(each)):
            try:
                await self._operate(operation)
            except (Unsound, BadFormula) as fault:
                self._faults.append(f"{operation.name or operation.do}: {fault}.")
        before, goes_on = len(self._plan.steps), self._plan.looks_again and self._plan.id != briefing.plan.id
        for step in draft.steps:
            try:
                self._add(step)
            except (Unsound, BadFormula) as fault:
                self._faults.append(f"{step.id or step.skill}: {fault}.")
                self._plan = self._plan.adding(stand_in := Step(id=self._plan.next_id, work=Ask(skill="")))
                self._names[step.id] = stand_in.id
        new, signatures = self._plan.steps[before:], self._directory.signatures
        self._faults += [
            f"{each.step.name}: {each.what}." for each in flaws(self._plan, signatures) if each.step in new
        ]
        self._faults += [
            f"{step.name}: a write that depends on another step needs a `when`."
            for step in unconditional_writes(self._plan, signatures)
            if step in new and not step.playbook
        ]
        self._faults += self._unfounded()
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
        return self._with_words(plan.changed(playbook=None) if draft.language else plan)

    def _is_waited_for(self, operation: DraftOperation) -> bool:
        return operation.name in self._briefing.open and bool(
            self._do.suspended_on(self._briefing.open[operation.name])
        )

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
        choices, wanted = question.choices, self._briefing.wanted_by(question)
        if operation.choice is not None:
            if not 1 <= operation.choice <= len(choices):
                raise Unsound(f"it has {len(choices)} choices")
            return choices[operation.choice - 1].value, Origin.of(
                "model", f"took the reply for choice {operation.choice}"
            )
        if any(operation.value == each.value for each in choices) and wanted:
            return operation.value, Origin.of("user" if self._briefing.words.hold(operation.value) else "model")
        if operation.value is not None and wanted:
            writes = self._directory.signatures[question.key].writes
            schema = {"properties": {"reply": wanted[1]}}
            arguments, bindings, origins = self._arguments(
                {"reply": operation.value}, schema, writes=writes, in_a_loop=False
            )
            if bindings:
                raise Unsound("a reply cannot use a step; withdraw the question, and plan the step anew")
            if flaw := value_flaw(operation.value if arguments else None, wanted[1], holes=True) and value_flaw(
                arguments["reply"], wanted[1], holes=True
            ):
                raise Unsound(flaw)
            return arguments.get("reply"), origins.get("reply")
        if choices:
            message, labels = self._briefing.request.message, [each.label for each in choices]
            if len(found := await positions(self._briefing.context, message, labels, None, many=False)) == 1:
                return choices[found[0]].value, Origin.of("model", f'picked from a list for "{message}"')
        return None, None

    def _add(self, draft: DraftStep) -> None:
        name = draft.id or re.sub(r"\W", "_", re.split(r"\.|__", draft.skill)[-1]) or "value"
        if not re.fullmatch(r"\w+", name):
            raise Unsound("an id is one word")
        if unknown := [each for each in draft.after if each not in self._names]:
            raise Unsound(f"no earlier step has the id {unknown[0][:80]}")

        def formula(text: str) -> Formula:
            return self._formula(text, in_a_loop=bool(draft.each))

        work: Ask | Sum | Pick
        if draft.value:
            work = Sum(formula=formula(draft.value), label=draft.label)
        elif draft.choose:
            given = formula(draft.given) if draft.given else None
            work = Pick(among=formula(draft.choose), wanted=draft.wanted, many=draft.many, given=given)
        else:
            work = self._ask(draft)
        after = [self._names[each] for each in draft.after]
        replaced = self._parked(draft.replaces) if draft.replaces else None
        amends = (
            replaced
            and replaced.approval_id
            and isinstance(work, Ask)
            and work.skill == replaced.key
            and not draft.each
        )
        if replaced and not amends:
            self._plan = self._do.withdraw(self._plan, replaced)
        when = {self._plan.steps[-1].id: _WITHDRAWN} if replaced and replaced.approval_id and not amends else {}
        step = Step(
            id=self._plan.next_id,
            name=name,
            work=work,
            each=self._formula(draft.each, in_a_loop=False) if draft.each else None,
            after=tuple(after),
            when=when,
            tests=(formula(draft.when),) if draft.when else (),
            otherwise=draft.otherwise,
            quiet=draft.quiet,
            # What is read after a write may have changed.
            fresh=bool(amends) or any(each.reason == "executed" for each in self._plan.done) or bool(after),
        )
        count = len(self._plan.steps)
        self._plan = with_step(self._plan, step, self._directory, ruled=self._draft.language is not None)
        if len(self._plan.steps) > count:
            self._names[name] = self._plan.steps[-1].id
        if amends and replaced:
            follow_up = FollowUp(kind="amend", task_id=replaced.task_id, text=self._briefing.request.message)
            self._plan = self._plan.changed(follow_ups=self._plan.follow_ups | {step.id: follow_up})
            removed = {each for each, value in draft.arguments.items() if value is None}
            kept = {each: value for each, value in replaced.arguments.items() if each not in removed}
            self._kept[step.id] = replaced.model_copy(update={"arguments": kept})
        elif isinstance(work, Ask) and not (step.needs or step.each or step.tests or work.bindings):
            self._errands.append(Errand(target=work.skill, arguments=work.arguments, text=work.text))

    def _completed(self, step: Step) -> Step:
        """A correction keeps the arguments that it does not name. They may hold a record's text, so they come last."""
        if (old := self._kept.get(step.id)) is None or not isinstance(ask := step.work, Ask):
            return step
        origins = {name: each for name, each in old.origins.items() if name in old.arguments.keys() - ask.arguments}
        work = ask.model_copy(update={"arguments": old.arguments | ask.arguments, "origins": origins | ask.origins})
        return step.model_copy(update={"work": work})

    def _ask(self, draft: DraftStep) -> Ask:
        usable = self._briefing.usable
        key = next((each for each in usable if draft.skill in (each, each.replace(".", "__")[-64:])), None)
        if key is None:
            raise Unsound(f"there is no such skill; choose from {', '.join(self._briefing.offered)}")
        if self._directory.is_foreign(key):
            # It reads the whole message itself, so it is asked once.
            asked = (step.work.skill for step in self._plan.steps if isinstance(step.work, Ask))
            key = next((each for each in asked if each.partition(".")[0] == key.partition(".")[0]), key)
        if (
            draft.each
            and key in self._directory.playbooks
            and any(s.each for s in self._directory.playbooks[key].steps.values())
        ):
            raise Unsound(f"{key} goes through a list itself, so it cannot have `each`")
        signature, message = self._directory.signatures[key], self._plan.message or self._briefing.request.message
        given = {name: value for name, value in draft.arguments.items() if value is not None}
        arguments, bindings, origins = self._arguments(
            given, signature.arguments, writes=signature.writes, in_a_loop=bool(draft.each)
        )
        pages = MAX_CALLS if draft.all_pages else 1
        return Ask(skill=key, arguments=arguments, bindings=bindings, origins=origins, text=message, pages=pages)

    def _arguments(
        self, given: JsonObject, schema: JsonObject, *, writes: bool, in_a_loop: bool
    ) -> tuple[JsonObject, tuple[Binding, ...], dict[str, Origin]]:
        arguments, bindings, origins = without_tokens_in(given), list[Binding](), dict[str, list[Origin]]()
        invented = set()
        for path, leaf in list(leaves(arguments)):
            wanted, formula = schema_at(schema, path), None
            if (
                isinstance(leaf, str)
                and re.fullmatch(r"\{.*\}", leaf, re.DOTALL)
                and not self._briefing.words.hold_exactly(leaf)
            ):
                formula = self._formula(leaf, in_a_loop=in_a_loop)
                if writes and formula.computes and any(name.startswith("t") for name in formula.given):
                    raise Unsound(f"the {path[-1]} rests on an earlier turn; look the current value up in this plan")
                if formula.needs or ITEM in names_in(formula.text):
                    arguments = with_value(arguments, path, None)
                    bindings.append(Binding(path=path, formula=formula))
                    continue
                worked = formula.evaluate(lambda _step: None, clock(self._plan.made_at or self._briefing.context.now()))
                if worked.value is None or worked.cut:
                    raise Unsound(f"{formula.text!r} has no value, or needs a list that is not whole; look it up again")
                # It may hold a record's text, which no fault must quote. So it is filled in when its step runs.
                if formula.given and path[0] != "reply":
                    arguments = with_value(arguments, path, None)
                    bindings.append(Binding(path=path, formula=formula))
                    continue
                leaf = worked.value
                arguments = with_value(arguments, path, fitted(leaf, wanted, computed=formula.computes))
            for inner, value in leaves(leaf, path):
                origin = self._origin(value, inner, schema_at(schema, inner), formula, writes=writes)
                invented |= set() if origin else {str(path[0])}
                origins.setdefault(str(path[0]), []).extend([origin] if origin else [])
        if invented and not self._last_try:
            raise Unsound(f"the user did not give that {min(invented)}; use their words or a fact, or leave it out")
        return (
            {name: value for name, value in arguments.items() if name not in invented},
            tuple(each for each in bindings if each.path[0] not in invented),
            {name: furthest(found) for name, found in origins.items() if found and name not in invented},
        )

    def _origin(
        self, value: Any, path: Path, schema: JsonObject, formula: Formula | None, *, writes: bool
    ) -> Origin | None:
        """None for a value that was made up, and must not be."""
        role, name = role_of(schema, writes=writes), next(str(p) for p in reversed(path) if isinstance(p, str))
        if isinstance(value, Found):
            return Origin.of("fact", "from an earlier answer")
        if self._briefing.words.hold(as_json(value)) and not (
            formula and any(n in CLOCK for n in names_in(formula.text))
        ):
            return Origin.of("user")
        if formula and role in ("free", "amount") and (words := readings_in(formula)):
            return Origin.of("model", f'read from "{", ".join(words)}"')
        if (
            formula
            and formula.computes
            and (role == "free" or (role == "amount" and self._is_of_their_figures(formula)))
        ):
            return Origin.of(
                "sum",
                formula.evaluate(lambda _step: None, clock(self._plan.made_at or self._briefing.context.now())).working,
            )
        # A figure that was shown may be a count or a price, so it picks a record only under that record's name.
        for field, seen in self._briefing.seen:
            same = (
                seen == value
                if isinstance(seen, Code)
                else as_number(seen) is not None and as_number(seen) == as_number(value)
            )
            if same and (
                isinstance(seen, Code)
                or field in (name, schema.get(PICKS))
                or (role == "amount" and isinstance(seen, Decimal))
            ):
                return Origin.of("fact", "from an earlier answer")
        return Origin.of("model") if role == "free" else None

    def _is_of_their_figures(self, formula: Formula) -> bool:
        figures = [getattr(node, "value", None) for node in formula.nodes]
        return bool(formula.given) or any(
            self._briefing.words.hold(each) for each in figures if isinstance(each, int | float)
        )

    def _formula(self, text: str, *, in_a_loop: bool) -> Formula:
        if (
            (text := text.strip()).startswith("{")
            and text.endswith("}")
            and not re.match(r"""\{\s*["']\w+["']\s*:""", text)
        ):
            text = text[1:-1].strip()
        names, given = names_in(text), self._briefing.given
        known = {*self._names, *given, *CLOCK, *([ITEM] if in_a_loop else [])}
        if unknown := [name for name in names if name not in known]:
            raise Unsound(f"{unknown[0][:80]} is not the id of an earlier step, nor any other name that you were shown")
        steps = {name: self._names[name] for name in names if name in self._names and not (in_a_loop and name == ITEM)}
        formula = Formula(
            text=text, steps=steps, given={n: packed(given[n]) for n in names if n in given and n not in steps}
        )
        if not all(self._briefing.words.hold(each) for each in readings_in(formula)):
            raise Unsound("`read` must cite words that the user wrote")
        return formula

    def _unfounded(self) -> Iterator[str]:
        """What the model writes for the user may hold no figure or address that it was not shown."""
        draft = self._draft
        texts = [
            draft.ask,
            draft.say,
            *(each.why for each in draft.undone),
            *(s.label + " " + s.otherwise for s in draft.steps),
        ]
        if stated := {figure for text in texts for figure in figures_in(text)}:
            shown = f"{self._briefing.system()} {self._briefing.user().replace(',', ', ')} {self._briefing.said}"
            if stray := stated - set(figures_in(shown)):
                yield f"Your text for the user holds {min(stray)[:40]}, which you were not shown; leave it out."

    def _with_words(self, plan: Plan) -> Plan:
        draft, message = self._draft, self._briefing.request.message
        for each in draft.undone:
            part = (
                f"\u201c{each.words}\u201d: "
                if (plan.steps or len(draft.undone) > 1) and each.words in message and each.words
                else ""
            )
            plan = plan.saying(own_answer("", {}, part + each.why, reason=LEFT_UNDONE))
        plan = plan.saying(*([own_answer("", {}, draft.say, reason=REMARK)] if draft.say else []))
        plan = plan.saying(*([own_answer("", {}, draft.ask, reason=REMARK, needs_the_user=True)] if draft.ask else []))
        if not draft.steps or plan.looks_again or draft.ask:
            return plan
        # Whatever the language, a number of several digits that the plan does not hold has been passed over.
        written = json.dumps(
            [draft.model_dump(mode="json"), [s.model_dump(mode="json") for s in self._briefing.plan.steps]],
            ensure_ascii=False,
        )
        held = Words(written.replace('",', '" ;').replace(",", " ; "))
        figures = re.findall(r"(?a)\w*\d[\w.,]*\w", message)
        left = [
            f
            for f in figures
            if sum(map(str.isdigit, f)) > 2 and f.casefold() not in written.casefold() and not held.share_a_number(f)
        ]
        return plan.noting(left_undone(left)) if left else plan
