"""From things that the user has described to the steps that find them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from locum.contract.base import JsonObject
from locum.plan.arguments import with_value
from locum.plan.formula import ITEM, Formula
from locum.plan.model import Ask, Binding, Path, Plan, Step, Sum
from locum.plan.values import packed
from locum.routing.phrases.phrase import Thing
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.errands import as_said, with_step
from locum_agents.assistant.store.memory import ONLY_ONE


class TwoLists(Exception):
    """A step has one loop."""


class Use(NamedTuple):
    thing: Thing
    formula: str = "{}"
    """What is made of its value, which stands for the braces."""
    beside: tuple["Use", ...] = ()
    """Further values, which the formula calls `other0`, `other1` and so on."""
    whole: bool = False
    """Whether its value is the list itself, and not each item of it."""
    over: str = ""
    """A function such as `sum`, which makes one value of those for the items of a list."""
    among: tuple["Use", ...] = ()
    """The tests that an item has to pass, to count for that."""

    @property
    def things(self) -> list[Thing]:
        return [self.thing, *(thing for other in self.beside for thing in other.things)]

    def joined(self, operator: str, other: "Use") -> "Use":
        formula = f"({self.formula}) {operator} other{len(self.beside)}"
        return self._replace(formula=formula, beside=(*self.beside, other))

    def negated(self, wanted: bool) -> "Use":
        return self._replace(formula=f"not ({self.formula})") if wanted else self


@dataclass
class Lookups:
    """Adds steps to `plan`. A read that several steps need is made once."""

    plan: Plan
    directory: Directory
    _steps: dict[tuple[str, Thing | None], tuple[str, Formula | None]] = field(default_factory=dict)

    def ask(
        self,
        skill: str,
        arguments: JsonObject,
        uses: Mapping[Path, Use],
        tests: Sequence[Use] = (),
        *,
        text: str = "",
        otherwise: str = "",
        quiet: bool = False,
    ) -> tuple[str, Formula | None]:
        """The id of the step that has its answer, and its loop."""
        bindings, loops, guards = [], [], []
        for path, use in uses.items():
            if len(use.thing.values) == 1:
                arguments = with_value(arguments, path, use.thing.values[0])
                continue
            formula, loop = self.value(use)
            arguments = with_value(arguments, path, None)
            bindings.append(Binding(path=path, formula=formula, authored=True))
            loops.append(loop)
            if use.thing.one and loop and self.directory.targets[skill].writes:
                guards.append(Formula(text=ONLY_ONE, inputs={"found": loop}))
                several = "more than one fits" + f" \u201c{use.thing.said}\u201d" * bool(use.thing.said)
                alone = f"I have proposed nothing, since none or {several}. Say which."
                otherwise = f"{otherwise.removesuffix('.')}, or since none or {several}." if tests else alone
                self.show(use.thing)
        for formula, loop in map(self.value, tests):
            guards.append(formula)
            loops.append(loop)
        each = _the_loop(loops)
        lists = [use.thing.said for use in uses.values() if use.thing.plural and use.thing.said and not quiet]
        nothing = [f"I found nothing for \u201c{each}\u201d." for each in lists]
        nothing += [
            f"I could not tell which {use.thing.kind} you mean. Say which."
            for use in uses.values()
            if use.thing.one and not quiet
        ]
        given = {name: value for name, value in arguments.items() if not any(b.path[0] == name for b in bindings)}
        step = Step(
            id=self.plan.next_id,
            name=skill.rpartition(".")[2],
            work=Ask(skill=skill, arguments=arguments, bindings=tuple(bindings), origins=as_said(given), text=text),
            each=each,
            tests=tuple(guards),
            otherwise=otherwise if guards else next(iter(nothing), ""),
            quiet=quiet,
        )
        self.plan = with_step(self.plan, step, self.directory, ruled=quiet)
        return self.plan.steps[-1].id if self.plan.steps else step.id, each

    def show(self, thing: Thing) -> None:
        """Tell the user the answer of the read that finds it."""
        asked, _ = self._read(thing)
        last = self.plan.by_id[asked]
        own = {asked, *(last.needs if last.playbook else ())}
        steps = (each.model_copy(update={"quiet": False}) if each.id in own else each for each in self.plan.steps)
        self.plan = self.plan.changed(steps=tuple(steps))

    def tell(self, use: Use, label: str) -> None:
        """Tell the user a value that is worked out."""
        formula, each = self.value(use)
        work = Sum(formula=formula, label=label[:1].upper() + label[1:])
        self.plan = self.plan.adding(Step(id=self.plan.next_id, name="value", work=work, each=each))

    def value(self, use: Use) -> tuple[Formula, Formula | None]:
        """Its formula, and the loop in which that has a value."""
        formula, each = self._own_value(use)
        others = [self.value(other) for other in use.beside]
        formula = formula.model_copy(update={"inputs": {f"other{n}": other for n, (other, _) in enumerate(others)}})
        each = _the_loop([each, *(loop for _, loop in others)])
        if not (use.over and each):
            return formula, each
        tests = tuple(self.value(test)[0] for test in use.among)
        for_each = Step(
            id=self.plan.next_id, name="values", work=Sum(formula=formula), each=each, tests=tests, quiet=True
        )
        self.plan = self.plan.adding(for_each)
        of_all = Sum(formula=Formula(text=f"{use.over}(values)", steps={"values": for_each.id}))
        self.plan = self.plan.adding(Step(id=self.plan.next_id, name="whole", work=of_all, quiet=True))
        return Formula(text="whole", steps={"whole": self.plan.steps[-1].id}), None

    def _own_value(self, use: Use) -> tuple[Formula, Formula | None]:
        thing, item = use.thing, Formula(text=use.formula.replace("{}", ITEM))
        if thing.phrase is None:
            return item, Formula(text="listed", given={"listed": packed(list(thing.values))})
        step_id, each = self._read(thing)
        if thing.phrase.gives.plural and not use.whole:
            return item, thing.phrase.gives.taken_from(step_id)
        return thing.phrase.gives.taken_from(step_id, use.formula), each

    def _read(self, thing: Thing) -> tuple[str, Formula | None]:
        assert thing.phrase is not None
        of = Thing(thing.of.kind, thing.of.values, thing.of.phrase, thing.of.of) if thing.of else None
        if (key := (thing.phrase.target, of)) not in self._steps:
            uses: dict[Path, Use] = {(thing.phrase.slot.name,): Use(of)} if of and thing.phrase.slot else {}
            self._steps[key] = self.ask(thing.phrase.target, {}, uses, text=self.plan.message, quiet=True)
        return self._steps[key]


def _the_loop(loops: Sequence[Formula | None]) -> Formula | None:
    each = next(filter(None, loops), None)
    if any(loop and loop != each for loop in loops):
        raise TwoLists
    return each
