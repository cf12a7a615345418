"""A phrase that a read declares, and the thing that it stands for in a message.

A phrase is a set of words in any sequence, with only small words between them. `a|b` is either, `a?` may be left out,
`{name}` is where the read's argument stands, and `{name=value}` gives that argument a value of its own.
After `{name}'s`, the name has to be a possessive.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from locum.contract.skill import PHRASE_SLOT
from locum.plan.formula import names_in
from locum.plan.yields import Yield, kind_of
from locum.routing.english.grammar import utmost
from locum.routing.english.vocabulary import (
    FUNCTION_WORDS,
)
from locum.routing.english.words import keys, stem
from locum.routing.target import Parameter, Shape, Target, Value
from locum.routing.words import Word


@dataclass(frozen=True, eq=False)
class Phrase:
    target: str
    gives: Yield
    slot: Parameter | None
    fixed: Value | None
    needed: tuple[frozenset[str], ...]
    spare: tuple[frozenset[str], ...]
    owned: bool = False
    """Its slot is followed by `'s`: it is said of one thing, after a possessive."""
    compounds: frozenset[str] = frozenset()
    """The words that follow its last in the read's examples, and make it mean something else."""

    bare: bool = False
    """Whether its list is at hand, so that one word is enough."""

    @staticmethod
    def of(target: Target, gives: Yield, saying: str) -> "Phrase":
        found, owned = PHRASE_SLOT.search(saying), "}'s" in saying
        words = PHRASE_SLOT.sub(" ", saying.replace("}'s", "}")).casefold().split()
        pairs = (pair for example in target.examples * owned for pair in pairwise(keys(example)))
        compounds = frozenset(second for first, second in pairs if [first] == words[-1:]) - FUNCTION_WORDS
        slot = next((each for each in target.parameters if found and each.name == found[1]), None)
        needed, spare = (
            tuple(frozenset(word.rstrip("?").split("|")) for word in words if word.endswith("?") is optional)
            for optional in (False, True)
        )
        return Phrase(
            target.key,
            gives,
            slot,
            slot.read(found[2]) if slot and found and found[2] else None,
            needed,
            spare,
            owned,
            compounds,
        )

    @cached_property
    def stems(self) -> list[set[str]]:
        return [set(map(stem, group)) for group in self.needed]

    def may_start_with(self, word: Word) -> bool:
        return not self._words.isdisjoint((stem(word.key), utmost(word.key))) or bool(
            self.slot and self.slot.shape is Shape.OPTION
        )

    @cached_property
    def _words(self) -> set[str]:
        return {stem(word) for group in (*self.needed, *self.spare) for word in group}

    @property
    def picks(self) -> bool:
        """Whether it stands for less than its read tells: some of a list, or one item."""
        whole_list = self.gives.plural and not self.gives.selects and ":" not in self.gives.formula
        return not (whole_list or self.gives.is_a_fact)

    @property
    def is_a_verdict(self) -> bool:
        return names_in(self.gives.formula) == ["verdict"]

    @cached_property
    def takes(self) -> str:
        return kind_of(self.slot.name, self.slot.schema) if self.slot else ""


@dataclass(frozen=True)
class Thing:
    """What some words stand for: values that are known, or what a read will yield."""

    kind: str
    values: tuple[Value, ...] = ()
    phrase: Phrase | None = None
    of: "Thing | None" = None
    """What that read is asked about."""
    said: str = field(default="", compare=False)
    one: bool = False
    """The read yields a list, of which the user speaks as of one thing."""

    @property
    def plural(self) -> bool:
        return (
            len(self.values) > 1 or bool(self.phrase and self.phrase.gives.plural) or bool(self.of and self.of.plural)
        )

    def draws_on(self, other: "Thing") -> bool:
        alike = self.phrase and other.phrase and (self.phrase.gives, self.of) == (other.phrase.gives, other.of)
        return self == other or bool(alike) or bool(self.of and self.of.draws_on(other))


@dataclass(frozen=True)
class Spotted:
    thing: Thing
    start: int
    end: int
    hits: int
    remoteness: int
    """0 if its slot is filled in the phrase itself, and otherwise how far back the thing was."""

    @property
    def is_one_of_all(self) -> bool:
        phrase = self.thing.phrase
        return bool(self.thing.one and phrase and phrase.slot and phrase.slot.shape is Shape.OPTION)

    def narrows_to(self, other: "Spotted") -> bool:
        return (other.start, other.end, other.remoteness) == (self.start, self.end, 1) and other.thing.one

    @property
    def by_a_name(self) -> bool:
        """Any words can be read as a name, so another reading of them goes first."""
        return bool(self.thing.phrase and self.thing.phrase.slot and self.thing.phrase.slot.shape is Shape.TEXT)
