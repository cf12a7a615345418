"""Hold a plan to the schemas of the skills that it asks, whoever wrote it."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from graphlib import CycleError
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from locum.contract.base import JsonObject
from locum.contract.schemas import inlined, plain
from locum.contract.skill import SkillSchema
from locum.plan.arguments import schema_at
from locum.plan.formula import ITEM, Formula, field_of, parse
from locum.plan.functions import OPERATORS, SELECTIONS, BadFormula
from locum.plan.model import Ask, Condition, Path, Pick, Plan, Ruling, Step, Sum
from locum.plan.values import is_numeric, unpacked

# A number can stand where text is wanted, as a key does for a name.
_ALSO_FITS = {"integer": {"number", "string"}, "number": {"string"}}
VERDICT = {"enum": ["yes", "no", "unknown"]}


@dataclass(frozen=True)
class Signature:
    """What a plan needs to know of a skill. Its schemas have no references left."""

    description: str
    arguments: JsonObject
    facts: JsonObject
    writes: bool = False

    @staticmethod
    def of(skill: SkillSchema) -> "Signature":
        return Signature(skill.description, inlined(skill.arguments), inlined(skill.facts), skill.writes)

    @property
    def title(self) -> str:
        return self.description.partition(". ")[0].rstrip(".")


class Flaw(NamedTuple):
    step: Step
    where: Path
    what: str


class Unfit(Exception):
    pass


def flaws(plan: Plan, signatures: Mapping[str, Signature], *, complete: bool = False) -> list[Flaw]:
    """A skill without a signature is taken on trust. Unless `complete`, an argument may be left for the user."""
    try:
        steps = plan.in_sequence()
    except CycleError as error:
        cycle = [plan.by_id[each] for each in error.args[1][:-1]]
        return [Flaw(cycle[0], (), f"these steps wait for each other: {', '.join(each.name for each in cycle)}")]
    checker = _Checker(plan, signatures, complete)
    return [flaw for step in steps for flaw in checker.check(step)]


def unconditional_writes(plan: Plan, signatures: Mapping[str, Signature]) -> Iterator[Step]:
    """Those that depend on an answer, and would run even if it is "no"."""
    for step in plan.steps:
        signature = signatures.get(step.work.skill) if isinstance(step.work, Ask) else None
        if signature and signature.writes and step.needs and not (step.when or step.tests):
            yield step


def value_flaw(value: Any, schema: JsonObject, *, holes: bool = False) -> str | None:
    """With `holes`, what is absent or null is no flaw: it is still to be worked out, or asked for."""
    errors = [
        error
        for error in Draft202012Validator(schema).iter_errors(value)
        if not (holes and _is_hole(error))
        and not (
            type(error.instance) in (int, float) and Draft202012Validator(error.schema).is_valid(str(error.instance))
        )
    ]
    if (error := best_match(errors)) is None:
        return None
    return f"{'.'.join(map(str, error.absolute_path))}: {error.message[:200]}".removeprefix(": ")


def _is_hole(error: Any) -> bool:
    if error.validator == "anyOf" and isinstance(error.instance, dict | list):
        return all(_is_hole(each) for each in error.context if each.relative_schema_path[0] == 0)
    return error.validator == "required" or error.instance is None


class _Checker:
    """An empty schema stands for a value of which nothing is known."""

    def __init__(self, plan: Plan, signatures: Mapping[str, Signature], complete: bool) -> None:
        self._plan, self._signatures, self._complete = plan, signatures, complete
        self._results: dict[str, JsonObject] = {}
        self._items: dict[str, JsonObject] = {}

    def check(self, step: Step) -> Iterator[Flaw]:
        found: list[Flaw] = []

        def schema_of(formula: Formula, *where: str | int, inside: bool = True) -> JsonObject:
            try:
                return self._schema(formula, step, inside)
            except Unfit as error:
                found.append(Flaw(step, where, str(error)))
                return {}

        def item_of(formula: Formula, where: str) -> JsonObject:
            if (listed := schema_of(formula, where, inside=where != "each")).get("type", "array") != "array":
                found.append(Flaw(step, (where,), f"{formula.text} is not a list"))
            return plain(listed.get("items"))

        self._items[step.id] = item_of(step.each, "each") if step.each else {}
        for test in step.tests:
            if not {"no", False}.intersection(schema_of(test, "when").get("enum", ["no"])):
                found.append(Flaw(step, ("when",), f"{test.text} always holds; compare it with one of its values"))
        about = {"verdict": VERDICT, **({"of": self._items[step.id]} if step.each else {})}
        result: JsonObject = {}
        match step.work:
            case Sum(formula=formula):
                result = schema_of(formula, "value")
            case Pick(among=among, many=many, given=given):
                result = {"type": "array", "items": item_of(among, "choose")} if many else item_of(among, "choose")
                _ = given and schema_of(given, "given")
            case Ruling(of=inner):
                result = {
                    "type": "object",
                    "properties": {name: self._seen(n, step) for name, n in inner.items()} | about,
                }
            case Ask() as ask:
                bound = [schema_of(each.formula, "arguments", *each.path) for each in ask.bindings]
                if signature := self._signatures.get(ask.skill):
                    result = {"type": "object", "properties": about | signature.facts.get("properties", {})}
                    found += [Flaw(step, *each) for each in self._arguments(ask, signature, bound)]
        self._results[step.id] = result
        yield from found
        yield from (Flaw(step, ("when",), f"this step can never run, since {why}") for why in self._never(step))

    def _arguments(self, ask: Ask, signature: Signature, bound: list[JsonObject]) -> Iterator[tuple[Path, str]]:
        wanted = signature.arguments.get("properties", {})
        names = dict.fromkeys([*ask.arguments, *(str(each.path[0]) for each in ask.bindings)])
        for name in signature.arguments.get("required", ()) if self._complete else ():
            yield from [((), f"{ask.skill} needs the argument {name}")] if name not in names else []
        for name in names:
            if name not in wanted:
                yield ("arguments", name), f"{ask.skill} has no argument {name[:80]}{_suggestion(name, wanted)}"
            elif (flaw := value_flaw(value := ask.arguments.get(name), wanted[name], holes=True)) and (
                not self._complete or value_flaw(str(value), wanted[name])
            ):
                yield ("arguments", name), f"{ask.skill} cannot take {value!r:.80} as its {name} ({flaw})"
        for binding, schema in zip(ask.bindings, bound, strict=True):
            given, taken = _types(schema), _types(schema_at(signature.arguments, binding.path))
            if given and taken and not all(taken & {kind, *_ALSO_FITS.get(kind, ())} for kind in given):
                kinds = f"is of type {'/'.join(sorted(given))}, and {ask.skill} takes {'/'.join(sorted(taken))}"
                yield ("arguments", *binding.path), f"its {binding.path[-1]} {kinds}"
        if ask.repeat and signature.writes:
            yield ("repeat",), "a write cannot be repeated"

    def _seen(self, step_id: str, step: Step, inside: bool = True) -> JsonObject:
        each = self._plan.by_id[step_id].each
        alone = each is None or (inside and each == step.each)
        return self._results[step_id] if alone else {"type": "array", "items": self._results[step_id]}

    def _schema(self, formula: Formula, step: Step, inside: bool) -> JsonObject:
        names = {ITEM: self._items.get(step.id, {})} | {
            n: _shape(unpacked(value)) for n, value in formula.given.items()
        }
        names |= {name: self._schema(each, step, inside) for name, each in formula.inputs.items()}
        names |= {name: self._seen(each, step, inside) for name, each in formula.steps.items()}
        return infer(parse(formula.text), names)

    def _never(self, step: Step) -> Iterator[str]:
        """A step runs only if those before it did, so their conditions are its own too."""
        for step_id, condition in step.when.items():
            earlier = self._plan.by_id[step_id]
            facts = self._results[step_id].get("properties", {})
            for fact, value in condition.facts.items() if facts else ():
                if fact not in facts:
                    yield f"the step {earlier.name} has no fact {fact}{_suggestion(fact, facts)}"
                elif (
                    not isinstance(value, dict)
                    and value_flaw(value, facts[fact])
                    and value_flaw(str(value), facts[fact])
                ):
                    yield f"the {fact} of the step {earlier.name} is never {value!r}"
            for before in self._before(step):
                if (other := before.when.get(step_id)) and _exclusive(condition, other):
                    yield f"it waits for {before.name}, which runs only on another answer of {earlier.name}"

    def _before(self, step: Step) -> list[Step]:
        found = list(step.needs)
        for each in found:
            found += [earlier for earlier in self._plan.by_id[each].needs if earlier not in found]
        return [self._plan.by_id[each] for each in found]


def infer(node: ast.AST, names: Mapping[str, JsonObject]) -> JsonObject:
    """The schema of a formula's value, as far as it can be told. A field that cannot be there is refused."""
    if isinstance(node, ast.Name):
        return plain(names.get(node.id))
    if isinstance(node, ast.Attribute | ast.Subscript):
        holder, name = infer(node.value, names), field_of(node)
        if name is None:
            return holder if isinstance(getattr(node, "slice", None), ast.Slice) else plain(holder.get("items"))
        if holder.get("type") == "array":
            raise Unfit(f"{ast.unparse(node.value)} is a list, so take the {name} of one of its items")
        if "properties" in holder and name not in holder["properties"]:
            raise Unfit(f"it has no fact {name}{_suggestion(name, holder['properties'])}")
        return plain(holder.get("properties", {}).get(name))
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        for loop in node.generators:
            names = {**names, getattr(loop.target, "id", ""): plain(infer(loop.iter, names).get("items"))}
            _ = [infer(test, names) for test in loop.ifs]
        return {"type": "array", "items": infer(node.elt, names)}
    if isinstance(node, ast.Call) and (called := getattr(node.func, "id", "")) in SELECTIONS and len(node.args) == 1:
        listed = infer(node.args[0], names)
        for key in (each.value for each in node.keywords if isinstance(each.value, ast.Lambda)):
            infer(key.body, {**names, **{each.arg: plain(listed.get("items")) for each in key.args.args}})
        return plain(listed.get("items")) if called in ("min", "max") else listed
    parts = [infer(each, names) for each in ast.iter_child_nodes(node) if not isinstance(each, ast.Lambda)]
    if isinstance(node, ast.Compare):
        # A misspelt option would be unequal to everything, and nobody would be told.
        options = next((each["enum"] for each in parts if "enum" in each), None)
        written = [each for side in (node.left, *node.comparators) for each in getattr(side, "elts", [side])]
        for value in (each.value for each in written if isinstance(each, ast.Constant) and each.value is not None):
            if options and value not in options:
                raise Unfit(f"{value!r} is none of {', '.join(map(repr, options))}")
            for sample in filter(None, map(_sample, parts)):
                try:
                    OPERATORS[ast.Eq](sample, value)
                except BadFormula:
                    kind = "date" if isinstance(sample, date) else "number"
                    raise Unfit(f"{value!r} is compared with a {kind}, and is not one") from None
    return {}


def _sample(schema: JsonObject) -> object:
    return 1 if is_numeric(schema) else date.min if schema.get("format") in ("date", "date-time") else None


def _shape(value: Any) -> JsonObject:
    if isinstance(value, dict):
        return {"type": "object", "properties": {name: _shape(item) for name, item in value.items()}}
    return {"type": "array", "items": _shape(value[0]) if value else {}} if isinstance(value, list) else {}


def _exclusive(one: Condition, other: Condition) -> bool:
    pairs = ((one.verdict, other.verdict), (one.reason, other.reason))
    values = [(value, other.facts[name]) for name, value in one.facts.items() if name in other.facts]
    differs = any(a != b and not isinstance(a, dict) and not isinstance(b, dict) for a, b in values)
    return differs or any(a and b and set(a).isdisjoint(b) for a, b in pairs)


def _types(schema: JsonObject) -> set[str]:
    """A decimal goes wherever a number or a string does."""
    if schema.get("format") == "decimal" and is_numeric(schema):
        return {"integer"} if schema.get("type") == "string" else {"number", "string"}
    return {schema["type"]} if isinstance(schema.get("type"), str) else set()


def _suggestion(name: str, known: Mapping[str, object]) -> str:
    near = get_close_matches(name, list(known), 1)
    return f"; did you mean {near[0]}?" if near else f"; there are {', '.join(known) or 'none'}"
