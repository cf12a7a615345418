"""The values and formulas that a model writes, held to the user's words and to the facts that it was shown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from locum.contract.base import JsonObject
from locum.contract.origin import Origin
from locum.contract.schemas import plain
from locum.plan.arguments import PICKS, fitted, furthest, leaves, name_at, readings_in, role_of, schema_at, with_value
from locum.plan.formula import CLOCK, ITEM, Formula, clock, names_in
from locum.plan.model import Binding, Path
from locum.plan.origins import MadeUp, origin_of
from locum.plan.values import Code, as_number, is_numeric, packed
from locum.service.logs import without_tokens_in
from locum_agents.assistant.planning.briefing import Briefing

_IN_BRACES = re.compile(r"\{(.*)\}", re.DOTALL)
_RECORD = re.compile(r"""\s*["']\w+["']\s*:""")


class Unsound(Exception):
    """Its message goes back to the model, so it never quotes a record."""


@dataclass
class Arguments:
    written: JsonObject
    """With a null wherever a binding stands."""
    known: JsonObject
    """The same, with each binding that needs no step worked out. It may hold a record's text."""
    bindings: list[Binding] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    """Of the written values. A binding gets its origin when its step runs."""
    worked_out: dict[str, Origin] = field(default_factory=dict)


@dataclass(frozen=True)
class Grounding:
    briefing: Briefing
    steps: Mapping[str, str]
    """The ids of the steps so far, by the model's names for them."""
    last_try: bool
    """An argument that the model made up is then dropped, so that the user is asked for it."""

    def formula(self, text: str, *, in_a_loop: bool) -> Formula:
        if (braced := _IN_BRACES.fullmatch(text := text.strip())) and not _RECORD.match(braced[1]):
            text = braced[1].strip()
        names, given = [each for each in names_in(text) if not (in_a_loop and each == ITEM)], self.briefing.given
        if unknown := [name for name in names if name not in (*self.steps, *given, *CLOCK)]:
            raise Unsound(f"{unknown[0][:80]} is not the id of an earlier step, nor any other name that you were shown")
        steps = {name: self.steps[name] for name in names if name in self.steps}
        earlier = {name: packed(given[name]) for name in names if name in given and name not in steps}
        formula = Formula(text=text, steps=steps, given=earlier)
        if not all(map(self.briefing.words.hold, readings_in(formula))):
            raise Unsound("`read` must cite words that the user wrote")
        return formula

    def arguments(self, given: JsonObject, schema: JsonObject, *, writes: bool, in_a_loop: bool = False) -> Arguments:
        given = without_tokens_in({name: value for name, value in given.items() if value is not None})
        found = Arguments(given, given)
        for path, leaf in leaves(given):
            name = str(path[0])
            try:
                if isinstance(leaf, str) and _IN_BRACES.fullmatch(leaf) and not self.briefing.quotes(leaf):
                    self._bind(
                        found, Binding(path=path, formula=self.formula(leaf, in_a_loop=in_a_loop)), schema, writes
                    )
                else:
                    origin = self._literal(leaf, path, schema_at(schema, path), writes)
                    found.origins[name] = furthest([origin, found.origins.get(name, origin)])
            except MadeUp as made_up:
                if not self.last_try:
                    why = f"the user did not give that {made_up.name}; use their words or a fact, or leave it out"
                    raise Unsound(why) from None
                rest = {each: value for each, value in given.items() if each != name}
                return self.arguments(rest, schema, writes=writes, in_a_loop=in_a_loop)
        return found

    def _bind(self, found: Arguments, binding: Binding, schema: JsonObject, writes: bool) -> None:
        formula, wanted, value = binding.formula, schema_at(schema, binding.path), None
        stale = any(name not in self.briefing.open for name in formula.given)
        if writes and stale and formula.computes and is_numeric(plain(wanted)):
            raise Unsound(
                f"the {name_at(binding.path)} rests on an earlier turn; look the current value up in this plan"
            )
        if not (formula.needs or formula.uses_the_item):
            worked = formula.evaluate(lambda _step: None, clock(self.briefing.context.now()))
            if worked.value is None or worked.cut:
                raise Unsound(f"{formula.text!r} has no value, or needs a list that is not whole; look it up again")
            origin = origin_of(binding, worked, (), None, schema, writes=writes, said=self.briefing.words)
            found.worked_out[str(binding.path[0])] = origin
            value = fitted(worked.value, wanted, computed=formula.computes)
        found.written = with_value(found.written, binding.path, None)
        found.known = with_value(found.known, binding.path, value)
        found.bindings.append(binding)

    def _literal(self, value: Any, path: Path, schema: JsonObject, writes: bool) -> Origin:
        role = role_of(schema, writes=writes)
        if self.briefing.words.hold(value):
            return Origin.of("user")
        for name, seen in self.briefing.seen:
            # A figure that was shown may count things, so it picks a record only under that record's name.
            fits = name in (name_at(path), schema.get(PICKS)) or (role == "amount" and isinstance(seen, Decimal))
            if seen == value if isinstance(seen, Code) else fits and as_number(seen) == as_number(value) is not None:
                return Origin.of("fact", "from an earlier answer")
        if role != "free":
            raise MadeUp(name_at(path))
        return Origin.of("model")
