"""A value that code works out from facts: a path, a selection or a sum.

The syntax is a small part of Python's expressions, which simpleeval walks. Nothing is ever executed: a name is a
fact, a field is looked up in a record, and a call is to one of `FUNCTIONS`. No string can be built.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic import Field
from simpleeval import EvalWithCompoundTypes, InvalidExpression

from locum.contract.base import Frozen, JsonObject
from locum.plan.functions import FUNCTIONS, OPERATORS, SELECTIONS, BadFormula, Missing, listed
from locum.plan.values import Found, Items, for_a_person, unpacked

MAX_CHARACTERS = 1000
MAX_DEPTH = 60
MAX_WORK = 100_000
MAX_DIGITS = 18
ITEM = "item"
CLOCK = ("today", "now")

_LITERALS = {"true": True, "false": False, "null": None}


_NODES = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Constant, ast.List, ast.Tuple, ast.Dict),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.And, ast.Or, *OPERATORS),
    *(ast.Call, ast.keyword, ast.Lambda, ast.arguments, ast.arg),
    *(ast.ListComp, ast.GeneratorExp, ast.comprehension, ast.Load, ast.Store),
)


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise BadFormula(f"a formula has at most {MAX_CHARACTERS:,} characters")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        advice = "; to compare, write ==" if re.search(r"[\w'\"] *= *[\w'\"]", text) else ""
        raise BadFormula(f"{text[:80]!r} cannot be read as a formula{advice}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise BadFormula(f"a formula is at most {MAX_DEPTH} operations deep")
    for node in ast.walk(tree):
        if isinstance(node, ast.comprehension) and not isinstance(node.target, ast.Name):
            raise BadFormula("`for` takes one name")
        if not isinstance(node, _NODES):
            raise BadFormula(f"{text[:80]!r} uses {type(node).__name__}, which a formula cannot")
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) not in FUNCTIONS:
            raise BadFormula(f"{ast.unparse(node.func)[:80]} is none of the functions {', '.join(FUNCTIONS)}")
        if isinstance(node, ast.Dict) and not all(_is_field_name(key) for key in node.keys):
            raise BadFormula("the keys of a record must be written out")
        if isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float | None):
            raise BadFormula(f"{text[:80]!r} holds something that is neither a number nor a string")
    return tree


def _is_field_name(key: ast.expr | None) -> bool:
    return isinstance(key, ast.Constant) and isinstance(key.value, str)


def names_in(text: str) -> list[str]:
    """Those that something outside the formula has to give a meaning."""

    def free(node: ast.AST, bound: frozenset[str]) -> Iterator[str]:
        if isinstance(node, ast.Lambda):
            bound |= {each.arg for each in node.args.args}
        for index, loop in enumerate(getattr(node, "generators", ())):
            yield from () if index else free(loop.iter, bound)
            bound |= {each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name)}
        if isinstance(node, ast.Name) and node.id not in bound:
            yield node.id
        for child in (*node.args, *node.keywords) if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
            yield from free(child, bound)

    return [name for name in dict.fromkeys(free(parse(text), frozenset())) if name not in _LITERALS]


def field_of(node: ast.AST) -> str | None:
    """The field that `a.b` or `a["b"]` looks up."""
    if isinstance(node, ast.Subscript) and _is_field_name(node.slice):
        return str(ast.literal_eval(node.slice))
    return node.attr if isinstance(node, ast.Attribute) else None


class Formula(Frozen):
    text: str
    steps: dict[str, str] = Field(default_factory=dict)
    """The id of the step that each name stands for."""
    given: JsonObject = Field(default_factory=dict)
    """The names whose values were known when the plan was made, packed."""
    inputs: dict[str, "Formula"] = Field(default_factory=dict)
    """The inputs of a playbook that are formulas themselves."""

    @staticmethod
    def of_fact(step_id: str, fact: str) -> "Formula":
        """Whatever the two are called."""
        return Formula(text=f"step[{fact!r}]", steps={"step": step_id})

    @property
    def sole_fact(self) -> str | None:
        """The fact's name, if `of_fact` made it."""
        fact = field_of(parse(self.text))
        return fact if fact and self == Formula.of_fact(self.steps.get("step", ""), fact) else None

    @property
    def needs(self) -> list[str]:
        return [*self.steps.values(), *(step for each in self.inputs.values() for step in each.needs)]

    @property
    def nodes(self) -> list[ast.AST]:
        return [*ast.walk(parse(self.text)), *(node for each in self.inputs.values() for node in each.nodes)]

    @property
    def figures(self) -> list[int | float]:
        return [n.value for n in self.nodes if isinstance(n, ast.Constant) and isinstance(n.value, int | float)]

    @property
    def uses_the_item(self) -> bool:
        own = ITEM in names_in(self.text) and ITEM not in (*self.steps, *self.given, *self.inputs)
        return own or any(each.uses_the_item for each in self.inputs.values())

    @property
    def computes(self) -> bool:
        """Whether its value is worked out, and not only picked out."""

        def computed(node: ast.AST) -> bool:
            if isinstance(node, ast.Call):
                return getattr(node.func, "id", "") not in SELECTIONS or any(map(computed, node.args))
            if isinstance(node, ast.Name):
                return (node.id in CLOCK and node.id not in self.steps) or (
                    node.id in self.inputs and self.inputs[node.id].computes
                )
            parts = [getattr(node, name, None) for name in ("value", "elt", "body", "orelse")]
            parts += [*getattr(node, "elts", ()), *getattr(node, "values", ())]
            return isinstance(node, ast.BinOp | ast.Compare) or any(
                computed(p) for p in parts if isinstance(p, ast.AST)
            )

        return computed(parse(self.text))

    @property
    def shown(self) -> str:
        """With each step under its id."""
        inputs = {name: each.shown for name, each in self.inputs.items()}
        return rewritten(self.text, lambda node: (self.steps | inputs).get(getattr(node, "id", "")))

    def evaluate(self, results: Callable[[str], Any], names: Mapping[str, Any]) -> "Worked":
        """`results` gives a step's by its id, and `names` holds the current item and the clock."""
        inner = {name: each.evaluate(results, names) for name, each in self.inputs.items()}
        own = {name: unpacked(value) for name, value in self.given.items()} | {n: w.value for n, w in inner.items()}
        evaluator = _Evaluator({**_LITERALS, **names, **own, **{n: results(step) for n, step in self.steps.items()}})
        try:
            _require_usable(value := evaluator.eval(self.text, parse(self.text)))
        except BadFormula as error:
            error.cut = evaluator.cut
            raise
        except (InvalidExpression, ArithmeticError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise BadFormula(f"{self.text[:80]!r} does not fit what it was given") from None
        cut = [*evaluator.cut, *(items for each in inner.values() for items in each.cut)]
        return Worked(value, cut, evaluator.said, self.text)


def _require_usable(value: Any) -> None:
    """A list can hold another many times over, so its size is not bounded by the work that made it."""
    parts = [value]
    for part in parts:
        if isinstance(part, dict | list):
            parts += part.values() if isinstance(part, dict) else part
        if len(parts) > MAX_WORK:
            raise BadFormula("its value is too large")
        if callable(part) or isinstance(part, timedelta):
            raise BadFormula("its value is a function or a length of time; add that to a date")
        if isinstance(part, int | Decimal) and not isinstance(part, Found):
            number = Decimal(part)
            if not (number.is_finite() and -2 * MAX_DIGITS < number.adjusted() < MAX_DIGITS):
                raise BadFormula("a number in its value is too large or too small")


def clock(now: datetime) -> dict[str, object]:
    return {"today": now.date(), "now": now}


@dataclass(frozen=True)
class Worked:
    value: Any
    cut: list[tuple[str, Items]]
    """The lists that it needed whole, and that were not, with their names."""
    _said: Mapping[ast.AST, str | None] = field(repr=False)
    _text: str

    @property
    def working(self) -> str:
        """The formula with its facts filled in, such as `limit 2,000 + 500`."""
        return rewritten(self._text, self._said.get)


def rewritten(text: str, words_for: Callable[[ast.AST], str | None]) -> str:
    def rewrite(node: Any) -> Any:
        if isinstance(node, list):
            return [rewrite(each) for each in node]
        if not isinstance(node, ast.AST):
            return node
        if (words := words_for(node)) is not None:
            return ast.Name(words)
        if isinstance(node, ast.Subscript) and (name := field_of(node)):
            return ast.Attribute(rewrite(node.value), name)
        return type(node)(**{name: rewrite(value) for name, value in ast.iter_fields(node)})

    return ast.unparse(rewrite(parse(text)))


class _Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(OPERATORS, dict(FUNCTIONS), names)
        self.nodes |= {ast.Lambda: self._eval_lambda, ast.Tuple: self._eval_list}
        self.cut: list[tuple[str, Items]] = []
        self.said: dict[ast.AST, str | None] = {}
        self._work = 0
        self._gone_through: set[ast.AST] = set()

    def _eval(self, node: ast.AST, *, whole: bool = True) -> Any:
        self._work += 1
        if self._work > MAX_WORK:
            raise BadFormula("it takes too much work")
        self._gone_through.update(loop.iter for loop in getattr(node, "generators", ()))
        value = self.nodes[type(node)](node)
        if node in self._gone_through:
            listed(value)
        name = field_of(node) or getattr(node, "id", None)
        if isinstance(value, Items) and value.is_cut and whole and all(value is not seen for _, seen in self.cut):
            self.cut.append((name or "items", value))
        if name and not isinstance(value, dict | list):
            # What is read once for each item of a list has no one value to show.
            self.said[node] = None if node in self.said else f"{name.replace('_', ' ')} {for_a_person(value)}"
        return value

    def _eval_constant(self, node: ast.Constant) -> Any:
        return Decimal(repr(node.value)) if isinstance(node.value, float) else node.value

    def _eval_name(self, node: ast.Name) -> Any:
        return self.names[node.id]

    def _eval_attribute(self, node: ast.Attribute | ast.Subscript) -> Any:
        holder, name = self._eval(node.value), field_of(node) or ""
        if isinstance(holder, date) and name in ("year", "month", "day"):
            return getattr(holder, name)
        if holder is None or (isinstance(holder, dict) and name not in holder):
            raise Missing(f"there was no {name}")
        if not isinstance(holder, dict):
            raise BadFormula(f"{ast.unparse(node.value)[:80]} is not one record, so it has no {name}")
        return holder[name]

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        if field_of(node):
            return self._eval_attribute(node)
        items, place = self._eval(node.value, whole=False), self._eval(node.slice)
        if not isinstance(items, list):
            raise BadFormula(f"{ast.unparse(node.value)[:80]} is not a list")
        start, end = (place.start or 0, place.stop or -1) if isinstance(place, slice) else (place, place + 1)
        if not (start >= 0 and 0 < end <= len(items)) or getattr(items, "gaps", False):
            self._eval(node.value)  # What lies beyond the first page is needed too.
        if not isinstance(place, slice) and not -len(items) <= place < len(items):
            raise Missing("the list has no such item")
        return items[place]

    def _eval_lambda(self, node: ast.Lambda) -> Callable[[Any], Any]:
        def apply(value: Any) -> Any:
            outer = self.nodes[ast.Name]
            self.nodes[ast.Name] = lambda name: value if name.id == node.args.args[0].arg else outer(name)
            try:
                return self._eval(node.body)
            finally:
                self.nodes[ast.Name] = outer

        return apply
