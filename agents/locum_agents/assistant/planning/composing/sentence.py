"""A part of a message once its phrases have been taken out, and what a reading of it makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from locum.plan.model import Path
from locum.routing.accounting.leftovers import Reckoning
from locum.routing.candidates import Candidate
from locum.routing.clauses import Clause, background_of, pieces_of
from locum.routing.english import cues
from locum.routing.english.references import asks_something
from locum.routing.english.vocabulary import QUANTIFIERS
from locum.routing.english.words import keys
from locum.routing.phrases.phrase import Thing
from locum.routing.target import Shape, Target
from locum.routing.words import Kind
from locum_agents.assistant.planning.composing.lookups import Use


@dataclass(frozen=True)
class Sentence:
    """Words in which each phrase has become "it"."""

    whole: Clause
    at: dict[int, Thing] = field(default_factory=dict)
    """What each such "it" stands for, by its offset."""
    filters: dict[int, list[Use]] = field(default_factory=dict)
    implied: bool = False
    """Whether a phrase took its argument from outside itself."""
    like: str = ""
    """The name of what a new value is to be the same as."""

    @property
    def text(self) -> str:
        return self.whole.text

    @property
    def names(self) -> list[str]:
        """The values that its phrases are about."""
        return [str(value) for each in self.at.values() if each.of for value in each.of.values]

    @property
    def bounds(self) -> list[int]:
        """The places of figures such as the 5 of "under 5"."""
        return [m.start for m in self.whole.mentions if m.shape is Shape.NUMBER and m.before in cues.BEFORE_A_BOUND]

    @property
    def has_a_bound(self) -> bool:
        """Whether a list in it is followed by one of those."""
        lists = [
            place for place, word in enumerate(self.whole.words) if word.start in self.at and self.at[word.start].plural
        ]
        return any(0 < figure - place < 6 for figure in self.bounds for place in lists)

    def offsets_in(self, reading: Candidate) -> list[int]:
        return [word.start for word in self.whole.words[reading.start : reading.end] if word.start in self.at]

    @cached_property
    def background(self) -> set[int]:
        return background_of(self.whole)

    def is_background(self, offset: int) -> bool:
        return any(self.whole.words[place].start == offset for place in self.background)

    def asks_in(self, reading: Candidate) -> bool:
        """ "Show me it" asks for the thing, and nothing about it. Background may report a change, and asks nothing."""
        # In "take it and check each", the first piece only brings the thing up.
        first = next(pieces_of(self.whole.words[reading.start : reading.end], ()), (0, 0))[1] + reading.start
        opening = self.whole.words[reading.start : first]
        if first < reading.end and any(word.start in self.at for word in opening) and not asks_something(opening):
            return False
        sums = [each.phrase.gives.numeric for each in (self.at[at] for at in self.offsets_in(reading)) if each.phrase]
        if not reading.writes and (reading.start in self.background or any(sums)):
            return False
        # "How many of each Dickens have we?" has only small words, and asks about each.
        things = (self.at[at] for at in self.offsets_in(reading))
        named = any(t.phrase and not t.phrase.needed and not QUANTIFIERS.isdisjoint(keys(t.said)) for t in things)
        return named or not self.offsets_in(reading) or asks_something(self.whole.words[reading.start : reading.end])

    def takes_a_code_for_an_amount(self, reading: Candidate, target: Target) -> bool:
        """A number that a phrase is about names a record."""
        amounts = (reading.calls[0].get(each.name) for each in target.parameters if each.shape is Shape.NUMBER)
        return any(str(each) in self.names for each in amounts)

    def is_asked_about(self, offset: int) -> bool:
        cuts = [w.start for w in self.whole.words if w.kind is Kind.MARK or w.key in cues.BETWEEN_STEPS]
        start, end = max((c for c in cuts if c < offset), default=-1), min((c for c in cuts if c > offset), default=1e9)
        one = not self.at[offset].plural or self.at[offset].one
        return not self.is_background(offset) and asks_something(
            [w for w in self.whole.words if start < w.start < end and not (one and w.key in cues.VAGUE)]
        )

    def restored(self, account: Reckoning, used: Sequence[str]) -> Reckoning:
        """Without the words that a value was worked out from, and with the user's own in the place of "it"."""

        def own(part: str) -> str:
            start = self.text.find(part)
            for offset in sorted((each for each in self.at if start <= each < start + len(part)), reverse=True):
                part = part[: offset - start] + self.at[offset].said + part[offset - start + 2 :]
            return part

        def left(parts: Sequence[str]) -> tuple[str, ...]:
            return tuple(own(part) for part in parts if not any(part in each or part.endswith(each) for each in used))

        return replace(
            account, undone=left(account.undone), passed_over=left(account.passed_over), unserved=left(account.unserved)
        )


@dataclass
class Uses:
    by_path: dict[Path, Use] = field(default_factory=dict)
    spoken: list[int] = field(default_factory=list)
    """The offsets of the phrases that stand in the reading itself, and fill an argument."""
    words: list[str] = field(default_factory=list)
    """Those that an amount is worked out from."""
