"""The records that a thread has met, by which a short name is told from a plain word, and from another kind's."""

import re
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from locum.contract.base import Frozen
from locum.routing.choices import has_the_words
from locum.routing.english import cues
from locum.routing.english.grammar import lemmas
from locum.routing.english.words import keys, without_possessive
from locum.routing.mentions import YEAR, Mention, MentionReader
from locum.routing.target import Shape
from locum.routing.words import Kind, Word

_PLAIN_KEY = re.compile(r"[A-Za-z_]{0,4}\d[\d_]{0,20}")
RECOGNISED = 2.0
"""The least strength of a name that the thread has met."""


class Known(Frozen):
    kind: str
    key: str | int
    name: str
    age: int = 1

    @property
    def has_a_plain_key(self) -> bool:
        """Only such a key may be written into a message or a formula, where a record's text could steer."""
        return bool(_PLAIN_KEY.fullmatch(str(self.key)))


KNOWN: ContextVar[tuple[Known, ...]] = ContextVar("known", default=())
"""Those of the thread whose message is being read."""
STRAYS: ContextVar[tuple[str, ...]] = ContextVar("strays", default=())
"""Words of that message by which a specialist has found no record."""


def fitting(words: str, known: Sequence[Known]) -> list[Known]:
    """Of the records that have all these words in their name, those that were met last."""
    found = [each for each in known if words == each.key or has_the_words(words, each.name)]
    newest = {each.kind: min(other.age for other in found if other.kind == each.kind) for each in found}
    return [each for each in found if each.age == newest[each.kind]]


@dataclass(frozen=True)
class Recogniser:
    """Reads mentions in the light of the records that are known."""

    reader: MentionReader
    known: tuple[Known, ...]
    strays: tuple[str, ...] = ()

    def __call__(self, text: str, words: Sequence[Word], start: int, end: int) -> list[Mention]:
        found = self._read(text, tuple(words), start, end) if self.known else self.reader.read(text, words, start, end)
        return [each for each in found if each.text not in self.strays]

    @lru_cache(maxsize=256)  # noqa: B019 - A turn reads its message several times.
    def _read(self, text: str, words: Sequence[Word], start: int, end: int) -> list[Mention]:
        return [part for each in self.reader.read(text, words, start, end) for part in self._parts(each, text, words)]

    def _parts(self, name: Mention, text: str, words: Sequence[Word]) -> Iterator[Mention]:
        """What reads as one name may be two, or one beside a count or after a plain word."""
        if name.shape is not Shape.TEXT or name.argument:
            yield name
            return
        if found := fitting(name.text, self.known):
            yield self._recognised(name, found)
            return

        def cut(first: int, last: int) -> Mention:
            said = without_possessive(text[words[first].start : words[last - 1].end])
            before = words[first - 1].key if first > name.start else name.before
            after = words[last].key if last < name.end else name.after
            return replace(name, text=said, start=first, end=last, before=before, after=after)

        own = [place for place in range(name.start, name.end) if words[place].kind not in (Kind.FUNCTION, Kind.MARK)]
        if own[1:] and words[own[0]].text.isdecimal() and words[name.end - 1].text.endswith("s"):
            thing = replace(cut(own[1], name.end), counted=True)
            if (found := fitting(thing.text, self.known)) and not YEAR.fullmatch(words[own[0]].text):
                yield from (replace(cut(own[0], own[0] + 1), shape=Shape.NUMBER), self._recognised(thing, found))
                return
        if own[1:] and words[own[-1]].text.isdecimal() and name.end == own[-1] + 1:
            thing = cut(name.start, own[-2] + 1)
            if (
                name.before == cues.THE
                and (found := fitting(thing.text, self.known))
                and cues.MAKE in (w.key for w in words[: name.start])
            ):
                yield from (self._recognised(thing, found), replace(cut(own[-1], name.end), shape=Shape.NUMBER))
                return
        if own[1:] and _is_one_plain_word(cut(own[0], own[0] + 1)) and words[own[1]].capital:
            thing = cut(own[1], name.end)
            if found := fitting(thing.text, self.known):
                yield replace(self._recognised(thing, found), start=name.start)
                return
        for last, first in pairwise(own):
            if not cues.BETWEEN_NAMES.isdisjoint(word.key for word in words[last:first]):
                left, right = cut(name.start, last + 1), replace(cut(first, name.end), counted=False)
                if any(fitting(each.text, self.known) and not _is_one_plain_word(each) for each in (left, right)):
                    yield from (part for each in (left, right) for part in self._parts(each, text, words))
                    return
        yield name

    def _recognised(self, name: Mention, found: Sequence[Known]) -> Mention:
        """A plain word is part of some name by chance, unless it opens that name or stands where a name would."""
        opens = any(keys(each.name)[:1] == keys(name.text) for each in found)
        if name.ordinary and _is_one_plain_word(name) and not (opens or name.counted or name.before == cues.THE):
            return name
        kinds = {each.kind for each in found}
        kind, record = min(kinds) if len(kinds) == 1 else "", str(found[0].key) if len(found) == 1 else ""
        sure = replace(name, strength=max(name.strength, RECOGNISED), ordinary=False, record=record)
        return self.reader.of_a_kind(sure, kind)


def _is_one_plain_word(name: Mention) -> bool:
    return name.text.islower() and bool(lemmas(name.text))
