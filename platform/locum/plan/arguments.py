"""What may stand in a call's arguments, and where it came from.

A model may put a value in the form that a schema wants. It may never make up one that picks a record: such a value
is in the user's words, or was found in a record.
"""

import ast
import copy
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from typing import Any, Literal, get_args

from locum.contract.base import JsonObject
from locum.contract.origin import Origin, Source
from locum.contract.schemas import plain
from locum.plan.formula import Formula
from locum.plan.functions import READ
from locum.plan.model import Path
from locum.plan.values import as_json, as_number, is_numeric

PICKS = "x-picks"
"""In an argument's schema: the kind of record that it picks, or false if it picks none."""
MAX_NAME = 200

Role = Literal["key", "count", "amount", "free"]
"""A `count` is a whole number that may pick a record for all that its schema says. An `amount` picks none."""

_NUMBER = re.compile(r"\d+(?:[.,'\u00a0\u202f ]\d{3}(?!\d))*(?:[.,]\d+)?")


def role_of(schema: JsonObject, *, writes: bool) -> Role:
    """What a schema leaves open is taken to pick a record in a write, and none in a read."""
    picks, kind = schema.get(PICKS), schema.get("type")
    if "enum" in schema or "const" in schema or kind == "boolean":
        return "free"
    if picks is None and (kind == "number" or schema.get("format") in ("decimal", "date", "time", "date-time")):
        picks = False
    if picks is False:
        return "amount" if writes and is_numeric(schema) else "free"
    if picks or "pattern" in schema or (kind == "integer" and schema.get("minimum", 0) >= 100):
        return "key"
    if not writes or schema.get("maxLength", 0) > MAX_NAME:
        return "free"
    return "count" if kind == "integer" else "key"


def schema_at(schema: JsonObject, path: Path) -> JsonObject:
    schema = plain(schema)
    for part in path:
        inner = schema.get("items") if isinstance(part, int) else schema.get("properties", {}).get(part)
        schema = ({PICKS: schema[PICKS]} if PICKS in schema else {}) | plain(inner)
    return schema


def name_at(path: Path) -> str:
    return next((part for part in reversed(path) if isinstance(part, str)), "")


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, part))
    elif value is not None:
        yield path, value


def with_value(arguments: JsonObject, path: Path, value: object) -> JsonObject:
    changed = holder = copy.deepcopy(arguments)
    for part in path[:-1]:
        holder = holder[part]  # type: ignore[index]
    holder[path[-1]] = value  # type: ignore[index]
    return changed


def fitted(value: Any, schema: JsonObject, *, computed: bool) -> Any:
    """As JSON of the type that the schema wants. A sum of money is rounded to its cents."""
    schema = plain(schema)
    if isinstance(value, dict):
        declared = schema.get("properties", {})
        kept = {name: item for name, item in value.items() if name in declared or not declared}
        return {name: fitted(item, declared.get(name, {}), computed=computed) for name, item in kept.items()}
    if isinstance(value, list):
        return [fitted(item, schema.get("items", {}), computed=computed) for item in value]
    if type(value) is Decimal and computed and "x-currency" in schema:
        value = value.quantize(Decimal("0.01"), ROUND_HALF_UP)
    if isinstance(value, Decimal) and schema.get("type") in ("integer", "number") and schema.get("format") != "decimal":
        return int(value) if value == int(value) else float(value)
    return as_json(value)


class Words:
    """What the user has said. It reads no language: it only tells whether a value stands in it."""

    def __init__(self, text: str) -> None:
        self._text = _folded(text)

    def hold(self, value: object) -> bool:
        if not isinstance(value, str):
            return not isinstance(value, bool) and as_number(value) in self._numbers
        if re.fullmatch(r"[1-9]\d*(?:\.\d+)?|0\.\d+", value, re.ASCII) and as_number(value) in self._numbers:
            return True
        # Case, accents and punctuation may differ, and a word may have an ending. A figure is never part of another.
        pieces = re.findall(r"\d+|[^\W\d_]+", _folded(value))
        if not pieces or sum(map(len, pieces)) > len(self._text):
            return False
        before = r"(?<![\d])(?<!\d[.,])" if pieces[0].isdigit() else r"(?<![a-z])"
        after = r"(?![.,]?\d)" if pieces[-1].isdigit() else r"(?![a-z]{3})"
        return bool(re.search(before + r"[\W_]{0,3}".join(map(re.escape, pieces)) + after, self._text))

    def share_a_number(self, text: str) -> bool:
        return not self._numbers.isdisjoint(Words(text)._numbers)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        """Each way in which a figure can be read: 1.200 is twelve hundred in some countries."""
        found = set()
        for figure in _NUMBER.findall(self._text):
            for each in {figure, *figure.split(" ")}:
                digits = re.sub(r"[^\d.,]", "", each)
                for group, point in (",.", ".,"):
                    if re.fullmatch(rf"(?:\d{{1,3}}(?:[{group}]\d{{3}})+|\d+)(?:[{point}]\d+)?", digits):
                        found.add(Decimal(digits.replace(group, "").replace(point, ".")))
        return found | {-each for each in found if re.search(rf"-\W?{str(each)[0]}", self._text)}


def _folded(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each))


def readings_in(formula: Formula) -> list[str]:
    """The words that `read(value, words)` claims to put into another form."""
    calls = (node for node in formula.nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == READ)
    return [str(getattr(call.args[-1], "value", "")) if call.args else "" for call in calls]


def furthest(origins: Iterable[Origin]) -> Origin:
    """One origin for an argument that has several parts."""
    ordered = sorted(origins, key=lambda each: -get_args(Source).index(each.source))
    details = dict.fromkeys(each.detail for each in ordered if each.detail)
    return Origin.of(ordered[0].source, "; ".join(details))
