"""What a JSON Schema says about how an argument looks in a sentence."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum, auto

from locum.contract.base import JsonObject
from locum.contract.skill import SLOT
from locum.routing.words import keys

Value = str | int | float

MAX_WORD = 64
_NUMBER = re.compile(r"(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?", re.ASCII)


class Shape(Enum):
    CODE = auto()
    """Recognisable by itself: a pattern, a date, or an integer with a floor."""
    NUMBER = auto()
    OPTION = auto()
    TEXT = auto()
    """The user's own words, such as a name."""
    OTHER = auto()
    """Not read off a sentence."""


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    shape: Shape
    schema: JsonObject
    before: frozenset[str]
    """Words that come just before it in the examples."""
    after: frozenset[str]

    def parse(self, word: str) -> Value | None:
        """The value that one word stands for, if it fits."""
        if len(word) > MAX_WORD:
            return None
        if self.shape is Shape.OPTION:
            return next((each for each in self.schema["enum"] if str(each).casefold() == word.casefold()), None)
        if self.schema.get("type") in ("integer", "number"):
            return self._number(word)
        if self.schema.get("format") == "date":
            return _date(word)
        # A code is often typed in the wrong case. A plain word in the wrong case is just a word.
        spellings = (word, word.upper(), word.lower()) if any(map(str.isdigit, word)) else (word,)
        return next((each for each in spellings if re.search(self.schema.get("pattern", ""), each)), None)

    def _number(self, word: str) -> Value | None:
        if not _NUMBER.fullmatch(word):
            return None
        number, schema = Decimal(word.replace(",", "")), self.schema
        if not schema.get("minimum", number) <= number <= schema.get("maximum", number):
            return None
        if not schema.get("exclusiveMinimum", number - 1) < number < schema.get("exclusiveMaximum", number + 1):
            return None
        if schema["type"] == "integer":
            return None if "." in word else int(number)
        return str(number) if schema.get("exact") else float(number)


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


def question_for(name: str, schema: JsonObject) -> str:
    """How to ask a person for an argument."""
    found = _resolved(schema["properties"][name], schema)
    options = ", ".join(map(str, found.get("enum", ())))
    hint = found.get("description") or (options and f"One of: {options}.")
    return f"Which {name.replace('_', ' ')}? {hint}".strip()


def parameters_of(schema: JsonObject, examples: Iterable[str]) -> tuple[Parameter, ...]:
    before: dict[str, set[str]] = {}
    after: dict[str, set[str]] = {}
    for example in examples:
        pieces = SLOT.split(example)
        for index in range(1, len(pieces), 2):
            before.setdefault(pieces[index], set()).update(keys(pieces[index - 1])[-1:])
            after.setdefault(pieces[index], set()).update(keys(pieces[index + 1])[:1])
    required = schema.get("required", ())
    found = {name: _resolved(each, schema) for name, each in schema.get("properties", {}).items()}
    return tuple(
        Parameter(
            name, name in required, _shape(each), each, frozenset(before.get(name, ())), frozenset(after.get(name, ()))
        )
        for name, each in found.items()
    )


def _resolved(schema: object, root: JsonObject) -> JsonObject:
    """The one plain schema behind a reference, an optional value or a decimal."""
    if not isinstance(schema, dict):
        return {}
    variants = [each for each in schema.get("anyOf", ()) if isinstance(each, dict) and each.get("type") != "null"]
    if variants:
        # A decimal is a number or a string of digits. The string keeps every cent.
        exact = {each.get("type") for each in variants} == {"number", "string"}
        text = next((each for each in variants if _shape(each) is Shape.TEXT and not exact), variants[0])
        schema = {**text, **{key: v for key, v in schema.items() if key != "anyOf"}, "exact": exact}
    defined = root.get("$defs", {}).get(str(schema.get("$ref", "")).removeprefix("#/$defs/"))
    return {**defined, **schema} if isinstance(defined, dict) else schema


def _shape(schema: JsonObject) -> Shape:
    kind = schema.get("type")
    if "enum" in schema:
        return Shape.OPTION
    if kind in ("integer", "number"):
        return Shape.CODE if kind == "integer" and schema.get("minimum", 0) >= 100 else Shape.NUMBER
    if kind == "string":
        return Shape.CODE if "pattern" in schema or schema.get("format") == "date" else Shape.TEXT
    return Shape.OTHER


def _date(word: str) -> str | None:
    try:
        return date.fromisoformat(word).isoformat() if "-" in word else None
    except ValueError:
        return None
