"""Find a record by its name, as people type names."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

from rapidfuzz import process
from rapidfuzz.distance import OSA

Key = TypeVar("Key", bound=Hashable)

MAX_WORDS = 12
MINOR_WORDS = frozenset(
    {"a", "an", "and", "the", "of", "s"}
    | {"ab", "ag", "bv", "cie", "co", "company", "corp", "gmbh", "inc", "limited", "llc", "ltd", "plc", "sa"}
)
"""Words that people add to a name or leave out of it at will."""

_WORD = re.compile(r"[^\W_]+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "&": " and "})
_TIE = 0.05
_MAX_SLIPS = 2
_MANY = 500
"""From this many names on, their index is kept for the next call with the same ones."""


@dataclass(frozen=True)
class NameMatch(Generic[Key]):
    keys: tuple[Key, ...]
    """The names that fit best, closest first. Empty if none is near."""
    sure: bool
    """True when one name fits well enough to go on without asking."""


@dataclass(frozen=True)
class _Fit:
    score: float
    explained: frozenset[int]
    """The typed words that the name accounts for."""
    covered: float
    """The share of the name that was typed."""


class _Index:
    """Names by their words. Each is known by its place among the others."""

    def __init__(self, names: tuple[str, ...], minor: frozenset[str]) -> None:
        self.major = [_major(_words(name), minor) for name in names]
        self.exactly: dict[tuple[str, ...], list[int]] = {}
        self._joined = ["".join(words) for words in self.major]
        self._having: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self.exactly.setdefault(_words(name), []).append(place)
            for word in self.major[place]:
                self._having.setdefault(word, []).append(place)
        self._vocabulary = list(self._having)

    def near(self, typed: tuple[str, ...]) -> list[int]:
        """Every name that could fit: it has a word like a typed one, or words that join up to hold one."""
        found: set[int] = set()
        for each in typed:
            found.update([place for place, joined in enumerate(self._joined) if each in joined])
            close = process.extract(each, self._vocabulary, scorer=OSA.distance, score_cutoff=_MAX_SLIPS, limit=None)
            found.update(place for word, _, _ in close if _likeness(each, word) for place in self._having[word])
        return sorted(found)


_kept_index = lru_cache(maxsize=4)(_Index)


def match_name(
    typed: str, names: Mapping[Key, str], *, context: str = "", minor: Collection[str] = MINOR_WORDS
) -> NameMatch[Key]:
    """Match despite case, accents, punctuation, a missing "Inc." or a typo.

    `context` is the sentence that `typed` came from. It only decides between names that fit equally well.
    """
    everything = _words(typed)[:MAX_WORDS]
    keys, index = list(names), (_Index if len(names) < _MANY else _kept_index)(tuple(names.values()), frozenset(minor))
    if len(exact := index.exactly.get(everything, [])) == 1:
        return NameMatch((keys[exact[0]],), sure=True)
    wanted = _major(everything, minor)
    known = {keys[place]: index.major[place] for place in index.near(wanted)}
    fits = {key: fit for key, name in known.items() if (fit := _fit(wanted, name)).score}
    if not fits:
        return NameMatch((), sure=False)

    top = max(fit.score for fit in fits.values())
    best = sorted((key for key in fits if fits[key].score >= top - _TIE), key=lambda key: -fits[key].covered)
    if _is_one_of_two(everything, wanted, fits[best[0]], _words(names[best[0]])):
        return NameMatch(tuple(best), sure=False)
    if len(whole := [key for key in best if fits[key].covered == 1]) == 1:
        return NameMatch((whole[0],), sure=_enough(wanted, fits[whole[0]]))
    # The sentence may speak of another name too. Where the words stand twice, the longer name may be that one.
    around = [word for part in context[:2000].split(",") for word in (*_words(part), ",")][:200]
    if len(best) > 1 and sum(tuple(around[at : at + len(everything)]) == everything for at in range(len(around))) < 2:

        def sentence(key: Key) -> tuple[str, ...]:
            """Only a name's own small words may stand within it, so "Mini and Gifts" is two names."""
            return _major(tuple(around), [word for word in _words(names[key]) if word in minor])

        if len(named := [key for key in best if _stands_in(known[key], sentence(key), wanted)]) == 1:
            return NameMatch((named[0],), sure=True)
    if len(fits[best[0]].explained) * 3 < len(wanted):
        return NameMatch((), sure=False)
    return NameMatch(tuple(best), sure=len(best) == 1 and _enough(wanted, fits[best[0]]))


@lru_cache(maxsize=65536)
def _words(text: str) -> tuple[str, ...]:
    split = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN_LETTERS))
    return tuple(_WORD.findall("".join(letter for letter in split if not unicodedata.combining(letter))))


def _major(words: tuple[str, ...], minor: Collection[str]) -> tuple[str, ...]:
    return tuple(word for word in words if word not in minor) or words


@lru_cache(maxsize=65536)
def _likeness(typed: str, word: str) -> float:
    if typed == word or typed in (f"{word}s", f"{word}es"):
        return 1
    if f"{typed}s" == word:
        return 0.95
    if typed[0].isdigit() or word[0].isdigit():
        short_year = typed.isdigit() and len(typed) == 2 and len(word) == 4 and word.endswith(typed)
        return 0.9 if short_year or word.rstrip("abcdefghijklmnopqrstuvwxyz") == typed else 0
    allowed = 0 if min(len(typed), len(word)) < 4 else 1 if max(len(typed), len(word)) < 8 else _MAX_SLIPS
    if (slips := OSA.distance(typed, word, score_cutoff=allowed)) <= allowed:
        return 0.9 - 0.1 * slips
    return 0.7 if len(typed) >= 4 and word.startswith(typed) else 0


def _fit(typed: tuple[str, ...], name: tuple[str, ...]) -> _Fit:
    """Pair runs of typed words with runs of the name's, so that `rx7` finds `RX-7` and `go go` finds `GoGo`."""
    pairs = [
        (likeness, range(i, i + 1), range(j, j + 1))
        for i, each in enumerate(typed)
        for j, word in enumerate(name)
        if (likeness := _likeness(each, word))
    ]
    runs = _runs(name)
    pairs += [(1.0, run, runs[joined]) for joined, run in _runs(typed).items() if joined in runs]
    explained: set[int] = set()
    used: set[int] = set()
    score = 0.0
    for likeness, left, right in sorted(pairs, key=lambda pair: (-pair[0], -len(pair[1]) - len(pair[2]))):
        if explained.isdisjoint(left) and used.isdisjoint(right):
            explained.update(left)
            used.update(right)
            score += likeness * len(left)
    return _Fit(score, frozenset(explained), len(used) / len(name) if name else 0)


@lru_cache(maxsize=65536)
def _runs(words: tuple[str, ...]) -> dict[str, range]:
    spans = (range(start, end) for start in range(len(words)) for end in range(start + 1, len(words) + 1))
    return {"".join(words[span.start : span.stop]): span for span in spans if len(span) <= 5}


def _enough(typed: tuple[str, ...], fit: _Fit) -> bool:
    """A word that the name does not have may mean another name. A stray number nearly always does."""
    stray = [word for index, word in enumerate(typed) if index not in fit.explained]
    if not stray:
        return True
    if fit.covered == 1:
        return len(stray) <= len(fit.explained)
    return len(fit.explained) >= 2 * len(stray) and not any(word.isdigit() for word in stray)


def _is_one_of_two(typed: tuple[str, ...], major: tuple[str, ...], fit: _Fit, name: tuple[str, ...]) -> bool:
    """An "and" that the name lacks, with nothing of the name on one side of it, may join it to another."""
    if "and" not in typed or "and" in name:
        return False
    left = sum(word in major for word in typed[: typed.index("and")])
    sides = (range(left), range(left, len(major)))
    return all(sides) and any(fit.explained.isdisjoint(side) for side in sides)


def _stands_in(name: tuple[str, ...], sentence: tuple[str, ...], typed: tuple[str, ...]) -> bool:
    """Whether the sentence spells out the name's start, or its end, for longer than what was typed."""
    length = len(typed) + 1
    ends = {name[:length], name[-length:]} if len(name) >= length else set()
    return any(
        all(_likeness(said, word) for said, word in zip(sentence[start : start + length], end, strict=True))
        for end in ends
        for start in range(len(sentence) - length + 1)
    )
