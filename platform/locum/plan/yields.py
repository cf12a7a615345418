"""What a read yields, and of what kind that is, so that one skill's answer can fill another's argument."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from locum.contract.base import JsonObject
from locum.contract.schemas import inlined, plain
from locum.contract.skill import PHRASE_SLOT, Phrases
from locum.plan.arguments import PICKS
from locum.plan.checker import VERDICT, Unfit, infer
from locum.plan.formula import Formula, field_of, names_in, parse, rewritten
from locum.plan.functions import BadFormula
from locum.plan.values import is_numeric

KIND = "x-kind"
"""In the schema of an argument or a fact: what kind of thing it stands for, if its name does not say so."""
_STEP = "step"
_DATE = {"type": "string", "format": "date"}
MAX_PHRASES = 200
MAX_PHRASE = 300


def kind_of(name: str, schema: JsonObject) -> str:
    return str(schema.get(KIND) or (schema.get(PICKS) if isinstance(schema.get(PICKS), str) else name))


@dataclass(frozen=True)
class Yield:
    formula: str
    """Over the facts and the verdict of one answer."""
    kind: str
    plural: bool = False
    truth: bool = False
    numeric: bool = False
    whole: bool = False
    """A number that counts things, as against one that may have a fraction."""
    dated: bool = False

    @staticmethod
    def of(formula: str, facts: JsonObject, kinds: Collection[str] = ()) -> "Yield":
        """`facts` is a schema with no references left. A number of one of the `kinds` is a key, and no amount."""
        known, node = {"verdict": VERDICT, "today": _DATE} | facts.get("properties", {}), parse(formula)
        if unknown := [name for name in names_in(formula) if name not in known]:
            raise Unfit(f"{unknown[0]} is not one of its facts")
        schema = infer(node, known)
        if plural := schema.get("type") == "array":
            node = node.args[0] if isinstance(node, ast.Call) else node
            schema, node = plain(schema.get("items")), getattr(node, "elt", node)
        if schema.get("type") == "object":
            raise Unfit("it gives a whole record; name one of its fields")
        truth = isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not)
        name = field_of(node) or getattr(node, "id", "")
        kind = kind_of(name, schema)
        numeric = kind not in kinds and (is_numeric(schema) or not (name or truth))
        whole, dated = schema.get("type") == "integer", schema.get("format") == "date" and not plural
        return Yield(formula, kind, plural, truth or schema.get("type") == "boolean", numeric, whole, dated)

    @property
    def is_a_fact(self) -> bool:
        return self.formula.isidentifier() and not self.plural

    @property
    def is_a_rate(self) -> bool:
        """An amount that a count can multiply."""
        return self.is_a_fact and self.numeric and not self.whole

    @property
    def names_things(self) -> bool:
        return not (self.truth or self.numeric or self.dated)

    @property
    def selects(self) -> bool:
        """Whether it says more than the read's own answer does, by choosing among its items or adding them up."""
        return any(isinstance(each, ast.Call) or getattr(each, "ifs", None) for each in ast.walk(parse(self.formula)))

    @property
    def picked_by(self) -> list[str]:
        """The fields that decide which item is the largest or the smallest."""
        keys = (each for each in ast.walk(parse(self.formula)) if isinstance(each, ast.Lambda))
        return [each.attr for key in keys for each in ast.walk(key) if isinstance(each, ast.Attribute)]

    def taken_from(self, step_id: str, text: str = "{}") -> Formula:
        """Its value in that step's answer, standing for the braces in `text`."""
        facts = [name for name in names_in(self.formula) if name != "today"]

        def of_the_step(node: ast.AST) -> str | None:
            return f"{_STEP}[{node.id!r}]" if isinstance(node, ast.Name) and node.id in facts else None

        value = rewritten(self.formula, of_the_step)
        return Formula(text=value if text == "{}" else text.replace("{}", f"({value})"), steps={_STEP: step_id})


def faults_in(phrases: Phrases, arguments: JsonObject, facts: JsonObject, *, writes: bool) -> Iterator[str]:
    if phrases and writes:
        yield "only a read can have phrases"
    if sum(map(len, phrases.values())) > MAX_PHRASES:
        yield f"there are more than {MAX_PHRASES}"
    for formula, sayings in phrases.items():
        try:
            Yield.of(formula, inlined(facts))
        except (Unfit, BadFormula) as error:
            yield f"in {formula[:80]!r}, {error}"
        for saying in sayings:
            slots = [name for name, _ in PHRASE_SLOT.findall(saying)]
            if len(saying) > MAX_PHRASE or not saying.strip():
                yield f"a phrase has from 1 to {MAX_PHRASE} characters"
            elif len(slots) > 1 or not {*arguments.get("required", ())} <= {*slots} <= {
                *arguments.get("properties", ())
            }:
                yield f"{saying!r} must have a slot for the argument that is required, and at most one slot"
