"""A skill or a playbook that a request can be routed to, and how its arguments look in a sentence."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from locum.contract.base import JsonObject
from locum.contract.skill import PHRASE_SLOT, SLOT, SkillSchema
from locum.plan.arguments import PICKS
from locum.routing.english import cues
from locum.routing.english.dates import TODAY, read_date
from locum.routing.english.numbers import is_ambiguous, read_number
from locum.routing.english.vocabulary import FUNCTION_WORDS
from locum.routing.english.words import keys, stem

BEYOND = "*"
"""The key under which the requests that nobody serves are learnt. No candidate is for it."""
Value = str | int | float

MAX_WORD = 64
MAX_NAME = 200


class Shape(Enum):
    CODE = auto()
    """Recognisable by itself: a pattern, a date, or an integer with a floor."""
    NUMBER = auto()
    OPTION = auto()
    TEXT = auto()
    """The user's own words, such as a name."""
    PROSE = auto()
    """Text that may be longer than any name, such as a reason. It follows the request."""
    ITEMS = auto()
    """A list of things, each with its count."""
    LIST = auto()
    """A list of plain values. Its one field stands for each."""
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
    fields: tuple["Parameter", ...] = ()
    """The fields of a list's items."""

    def __hash__(self) -> int:
        return hash((self.name, self.before))

    @property
    def thing(self) -> "Parameter":
        return next(each for each in self.fields if each.shape in (Shape.TEXT, Shape.CODE))

    @property
    def count(self) -> "Parameter":
        return next(each for each in self.fields if each.shape is Shape.NUMBER)

    @property
    def searches(self) -> bool:
        """Its words stand for whatever they fit, and not for one record."""
        return self.shape is Shape.TEXT and self.schema.get(PICKS) is False

    @property
    def needs_a_cue(self) -> bool:
        """An optional code that may have letters is a plain number only after a word that its examples put there."""
        return not self.required and "[A-Z]" in self.schema.get("pattern", "")

    def takes_currency(self, currency: str | None) -> bool:
        """A schema names the currency of an amount in `x-currency`."""
        return currency is None or self.schema.get("x-currency", currency) == currency

    def read(self, said: str) -> Value | None:
        """The value that a mention gives it: a name as it was typed, and anything else parsed."""
        return said if self.shape is Shape.TEXT else self.parse(said)

    def parse(self, word: str) -> Value | None:
        """The value that one word stands for, if it fits."""
        if len(word) > MAX_WORD:
            return None
        return self._parsed(word, TODAY.get())

    @lru_cache(maxsize=8192)  # noqa: B019 - Each word is tried for each clause and each likely skill.
    def _parsed(self, word: str, _today: date | None) -> Value | None:
        if self.schema.get("format") == "date":
            return read_date(word, past=bool(self.schema.get("x-past")))
        if self.shape is Shape.OPTION:
            return next((each for each in self.schema["enum"] if str(each).casefold() == word.casefold()), None)
        if self.schema.get("type") in ("integer", "number"):
            return self._number(word)
        if self.schema.get("format") == "time":
            return _time(word)
        # A code is often typed in the wrong case. A plain word in the wrong case is just a word.
        spellings = (word, word.upper(), word.lower()) if any(map(str.isdigit, word)) else (word,)
        # A sign that starts every such code is no part of a word, and people leave it out.
        sign = (
            found[1] if (found := re.match(r"\^\\?([#@])(?![?*])", pattern := self.schema.get("pattern", ""))) else ""
        )
        return next((sign + each for each in spellings if re.search(pattern, sign + each)), None)

    def _number(self, word: str) -> Value | None:
        number, schema = read_number(word), self.schema
        if number is None or (schema.get("exact") and is_ambiguous(word)):
            return None
        if not schema.get("minimum", number) <= number <= schema.get("maximum", number):
            return None
        if not schema.get("exclusiveMinimum", number - 1) < number < schema.get("exclusiveMaximum", number + 1):
            return None
        if schema["type"] == "integer":
            return int(number) if number == int(number) and not is_ambiguous(word) else None
        return f"{number:f}" if schema.get("exact") else float(number)


def parameters_of(schema: JsonObject, examples: Iterable[str]) -> tuple[Parameter, ...]:
    before: dict[str, set[str]] = {}
    after: dict[str, set[str]] = {}
    for example in examples:
        pieces = SLOT.split(example)
        for index in range(1, len(pieces), 2):
            before.setdefault(pieces[index], set()).update(keys(pieces[index - 1])[-1:])
            after.setdefault(pieces[index], set()).update(keys(pieces[index + 1])[:1])
    return tuple(
        replace(each, before=frozenset(before.get(each.name, ())), after=frozenset(after.get(each.name, ())))
        for each in _properties(schema, schema)
    )


def _properties(schema: JsonObject, root: JsonObject) -> Iterator[Parameter]:
    for name, declared in schema.get("properties", {}).items():
        each = _resolved(declared, root)
        fields = tuple(_properties(_resolved(each.get("items"), root), root)) if schema is root else ()
        shapes = {field.shape for field in fields}
        shape = Shape.ITEMS if Shape.NUMBER in shapes and shapes & {Shape.TEXT, Shape.CODE} else _shape(each)
        if schema is root and _shape(item := _resolved(each.get("items"), root)) is not Shape.OTHER:
            shape, fields = Shape.LIST, (Parameter(name, True, _shape(item), item, frozenset(), frozenset()),)
        elif schema is root and "properties" in each:
            fields = tuple(_properties(each, root))
        yield Parameter(name, name in schema.get("required", ()), shape, each, frozenset(), frozenset(), fields)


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
        if "pattern" in schema or schema.get("format") in ("date", "time"):
            return Shape.CODE
        return Shape.PROSE if schema.get("maxLength", 0) > MAX_NAME else Shape.TEXT
    return Shape.OTHER


def _time(word: str) -> str | None:
    try:
        return time.fromisoformat(word.zfill(5)).isoformat() if ":" in word else None
    except ValueError:
        return None


@dataclass(frozen=True)
class Target:
    key: str
    description: str
    examples: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    writes: bool = False
    phrases: tuple[str, ...] = ()
    """Their words are not taken for names."""
    keywords: tuple[str, ...] = ()
    """Of a foreign skill: its name, description and tags. One of their words that no other agent uses speaks for it."""
    facts: tuple[str, ...] = ()
    """The names of what its answer holds. A request may ask for any of them."""

    @staticmethod
    def of(
        key: str, description: str, examples: Sequence[str], schema: JsonObject, *, writes: bool = False
    ) -> "Target":
        return Target(key, description, tuple(examples) or (description,), parameters_of(schema, examples), writes)

    @staticmethod
    def of_skill(key: str, skill: SkillSchema) -> "Target":
        return Target.of(key, skill.description, skill.examples, skill.arguments, writes=skill.writes)

    @staticmethod
    def beyond(examples: Sequence[str], others: Sequence["Target"]) -> "Target":
        """A slot in its examples has the shape of the others' argument of that name."""
        known = {each.name: each for target in reversed(others) for each in target.parameters}
        slots = dict.fromkeys(name for each in examples for name in SLOT.findall(each) if name in known)
        return Target(BEYOND, "", tuple(examples), tuple(replace(known[name], required=False) for name in slots))

    @cached_property
    def stems(self) -> frozenset[str]:
        """Of the words in its examples and its description."""
        return _stems(*self.examples, self.description)

    @cached_property
    def wording(self) -> frozenset[str]:
        texts = (part for each in (*self.examples, self.description) for part in SLOT.split(each)[::2])
        return frozenset(each for text in texts for each in wording_of(keys(text)))

    @cached_property
    def phrase_stems(self) -> frozenset[str]:
        return _stems(*self.phrases)

    @cached_property
    def fact_stems(self) -> frozenset[str]:
        return _stems(*(each.replace("_", " ") for each in self.facts if not self.writes))

    @cached_property
    def list_nouns(self) -> frozenset[str]:
        """The stems that stand for its whole list, as "loans" does in `{state} loans`."""
        return _stems(*(each for each in self.phrases if re.fullmatch(r"\{\w+\} \S+", each)))

    @cached_property
    def option_words(self) -> dict[str, tuple[str, str]]:
        """The stems that stand for an option by themselves, as "late" does in `{state=Overdue} late loans`."""
        found: dict[str, tuple[str, str]] = {}
        for saying, slot in ((each, PHRASE_SLOT.search(each)) for each in self.phrases):
            needed = (word.split("|") for word in PHRASE_SLOT.sub("", saying).split() if not word.endswith("?"))
            own = [set(map(stem, group)) for group in needed if self.list_nouns.isdisjoint(map(stem, group))]
            own = [each for each in own if not each <= FUNCTION_WORDS]
            if slot and slot[2] and len(own) == 1:
                found |= dict.fromkeys(own[0], (slot[1], slot[2]))
        return found

    @property
    def required(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.required]

    @property
    def takes_items(self) -> bool:
        return any(parameter.shape is Shape.ITEMS for parameter in self.parameters)

    @property
    def searches(self) -> bool:
        return any(each.searches for each in self.parameters)

    @property
    def takes_text(self) -> bool:
        return any(parameter.shape in (Shape.TEXT, Shape.ITEMS) for parameter in self.parameters)


def wording_of(said: Sequence[str]) -> set[str]:
    """The words that tell, each alone and after "we" or "our", which say whose side it is seen from."""
    telling = {stem(key) for key in said if key not in FUNCTION_WORDS}
    return telling | {
        f"{one} {stem(other)}" for one, other in pairwise(said) if one in cues.OURS and stem(other) in telling
    }


def _stems(*texts: str) -> frozenset[str]:
    words = [key for each in texts for key in keys(SLOT.sub(" ", each))]
    return frozenset([*words, *map(stem, words)])


def parameter_at(parameters: Sequence[Parameter], path: str) -> Parameter | None:
    name, *rest = path.split(".")
    found = next((each for each in parameters if each.name == name), None)
    return parameter_at(found.fields, rest[-1]) if found and rest else found


def with_value(arguments: JsonObject, path: str, value: object) -> JsonObject:
    changed = copy.deepcopy(arguments)
    _holder(changed, path)[path.rpartition(".")[2]] = value
    return changed


def subject_of(path: str, arguments: JsonObject) -> str:
    """For a field of an item, the item's name."""
    if "." not in path:
        return ""
    field = path.rpartition(".")[2]
    return next(
        (value for name, value in _holder(arguments, path).items() if name != field and isinstance(value, str)), ""
    )


def question_for(path: str, parameters: Sequence[Parameter], arguments: JsonObject) -> str:
    """How to ask a person for an argument."""
    name, found = path.rpartition(".")[2].replace("_", " "), parameter_at(parameters, path)
    schema = found.schema if found else {}
    options = ", ".join(map(str, schema.get("enum", ())))
    hint = schema.get("description") or (options and f"One of: {options}.")
    which = "What" if found and found.shape in (Shape.NUMBER, Shape.PROSE) else "Which"
    subject = subject_of(path, arguments)
    return f"{which} {name}{subject and f' for {subject}'}? {hint}".strip()


def _holder(arguments: JsonObject, path: str) -> JsonObject:
    holder: Any = arguments
    for part in path.split(".")[:-1]:
        holder = holder[int(part) if isinstance(holder, list) else part]
    return holder  # type: ignore[no-any-return]
