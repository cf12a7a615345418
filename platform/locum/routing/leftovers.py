"""What the chosen readings leave unexplained. With no chat model, none of it may be dropped in silence."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from locum.contract.skill import SLOT
from locum.plan.arguments import leaves
from locum.routing.english.arguments import WEAK
from locum.routing.english.candidates import Candidate
from locum.routing.english.clauses import Clause
from locum.routing.english.vocabulary import AUXILIARIES, JOINERS, NARROWING, NEGATIONS, QUESTION_WORDS, REQUESTING
from locum.routing.english.words import Kind, Word, keys, stem
from locum.routing.index import Index
from locum.routing.target import Shape, Target

LIKE_AN_EXAMPLE = 0.5
"""Below this score, a reading stands only if its skill's own words explain one of the request's."""
DOUBTFUL = 0.7
"""Below this score, the user is told of words that were passed over."""

_SUPERLATIVE = re.compile(r"\w{3,}(?<!inter)(?<!requ)(?<!sugg)est|best|worst|most|least|top|average|median")


@dataclass(frozen=True)
class Account:
    kept: tuple[Candidate, ...]
    declined: tuple[Candidate, ...]
    """Readings that are only the nearest thing to what was asked."""
    undone: tuple[str, ...]
    """Requests and qualifiers that nothing is done about."""
    passed_over: tuple[str, ...]
    """Other words that nothing explains. They may be only remarks."""


def account(text: str, chosen: Sequence[Candidate], index: Index, kinds: Collection[str]) -> Account:
    """`kinds` are the names of things, which many skills share and so do not tell them apart."""
    reading, general = index.read(text), {stem(each) for each in kinds}
    whole, kept, declined, undone, passed = reading.whole, [], [], list[str](), list[str]()
    pieces = [
        c for c in reading.clauses if not any(c.start <= o.start <= o.end <= c.end for o in reading.clauses if o != c)
    ]
    explained: set[int] = set()
    for each in chosen:
        target, values = index.target(each.target), _values(whole, each)
        own = _stems(target.examples, target.description)
        places = [place for place in range(each.start, each.end) if place not in values]
        telling = [whole.words[p] for p in places if _tells(whole.words[p]) and stem(whole.words[p].key) not in general]
        odd = [word for word in telling if stem(word.key) not in own]
        picks = any(_SUPERLATIVE.fullmatch(w.key) and w.key not in own for w in (whole.words[p] for p in places))
        if (picks and not target.required) or (odd and odd == telling and each.score < LIKE_AN_EXAMPLE):
            declined.append(each)
            continue
        kept.append(each)
        explained |= values | {place for place in places if stem(whole.words[place].key) in own}
        undone += _qualifiers(whole, each, target, places) if not each.withheld else ()
        passed += [word.text for word in odd if word.kind is not Kind.COMMON and each.score < DOUBTFUL]
    given = {str(value) for each in kept for call in each.calls for _, value in leaves(call)}
    shares = (word for place, word in enumerate(whole.words) if word.is_a_share and place not in explained)
    undone += [word.text for word in shares if not any(each.withheld for each in kept)]
    for piece in pieces if kept else ():
        places = [place for place in range(piece.start, piece.end) if _tells(whole.words[place])]
        figures = any(any(map(str.isdigit, whole.words[place].text)) for place in places)
        if 2 * len(explained.intersection(places)) >= len(places) or _holds_a_request(piece, kept, explained):
            continue
        follows = piece.start > 0 and whole.words[piece.start - 1].key in JOINERS - {"but", "so"}
        pointed = follows or piece.words[0].key in QUESTION_WORDS | (AUXILIARIES - NEGATIONS)
        asks = piece.asks and pointed
        lends = any(each.text in given for each in piece.mentions)
        if not lends and (
            asks
            or any(each.start <= piece.start < each.end for each in declined)
            or (figures and any(e.writes for e in kept))
        ):
            undone.append(piece.text)
        elif any(whole.words[place].kind is not Kind.COMMON for place in places):
            passed.append(piece.text)
    return Account(tuple(kept), tuple(declined), _distinct(undone, []), _distinct(passed, undone))


def _holds_a_request(piece: Clause, kept: Sequence[Candidate], explained: set[int]) -> bool:
    inside = [each for each in kept if each.start <= piece.start < each.end]
    alone = any((each.start, each.end) == (piece.start, piece.end) for each in inside)
    return alone or any(m.start in explained for m in piece.mentions if inside)


def _distinct(parts: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
    every = [*parts, *named]
    return tuple(p for p in dict.fromkeys(parts) if p not in named and not any(p in o and p != o for o in every))


def _tells(word: Word) -> bool:
    return word.kind not in (Kind.MARK, Kind.FUNCTION) and word.key not in REQUESTING


@lru_cache(maxsize=4096)
def _stems(examples: tuple[str, ...], description: str) -> frozenset[str]:
    words = [key for each in (*examples, description) for key in keys(SLOT.sub(" ", each))]
    return frozenset([*words, *map(stem, words)])


def _values(whole: Clause, reading: Candidate) -> set[int]:
    """The places of the words that became its arguments."""
    unused = {place for start, end in reading.unused for place in range(start, end)}
    found = {place for each in whole.mentions for place in range(each.start, each.end)} - unused
    said = {key for call in reading.calls for _, value in leaves(call) for key in keys(str(value).replace("_", " "))}
    dated = any(re.fullmatch(r"\d{4}-\d\d-\d\d", each) for each in said)
    for place, word in enumerate(whole.words):
        found |= {place} if set(word.key.split("-")) <= said or (dated and word.kind is Kind.TIME) else set()
    return found & set(range(reading.start, reading.end))


def _qualifiers(whole: Clause, reading: Candidate, target: Target, places: Sequence[int]) -> Iterator[str]:
    """Words that narrow or turn what is asked, with those around them."""
    words, own = whole.words, _stems(target.examples, target.description)

    def said(start: int, end: int) -> str:
        lead = start - 1 if start - 1 in places and words[start - 1].kind is Kind.FUNCTION else start
        return whole.text[words[lead].start : words[end - 1].end]

    for each in (m for m in whole.mentions if (m.start, m.end) in reading.unused):
        old = reading.writes and each.before in ("from", "was", "not")
        named = each.shape is Shape.TEXT and each.strength > WEAK and words[each.start].capital
        if not old and (named or any(map(str.isdigit, each.text))):
            yield said(each.start, each.end)
    # A question about one thing is answered whichever way round it is put. A list is not.
    lists = not reading.writes and not any(
        each.required and each.shape is not Shape.OPTION for each in target.parameters
    )
    for place in places:
        word = words[place]
        end = next((i for i in range(place, reading.end) if words[i].kind is Kind.MARK), reading.end)
        if word.kind is Kind.TIME and not reading.writes and not set(word.key.split()) <= own:
            yield said(place, place + 1)
        elif (lists and word.key in NEGATIONS) or (
            (word.key in NARROWING or _SUPERLATIVE.fullmatch(word.key)) and word.key not in own
        ):
            yield whole.text[word.start : words[max(min(end, place + 6), place + 1) - 1].end]
