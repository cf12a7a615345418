"""Whether a reading is what was asked for, or only the nearest thing to it."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from locum.contract.text import words_of
from locum.plan.arguments import leaves
from locum.routing.arguments import WEAK
from locum.routing.candidates import Candidate
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.grammar import lemmas
from locum.routing.english.references import says_what_to_do
from locum.routing.english.stance import is_a_change, is_asked_for
from locum.routing.english.vocabulary import (
    CHANGING,
    PREPOSITIONS,
    REQUESTING,
)
from locum.routing.english.words import OWNS, SUPERLATIVE, is_everyday, keys, stem
from locum.routing.index import Index
from locum.routing.target import Shape, Target
from locum.routing.words import Kind, Word

LIKE_AN_EXAMPLE = 0.45
"""Below this score, a reading stands only if its skill's own words explain one of the request's."""
UNLIKE = 0.3
"""Below this score, it does not stand if it leaves several words unexplained."""
BESIDE_ANOTHER = 0.35
"""Below this score, it does not stand beside another reading with no word of its skill's."""
GUESSED = 0.55
"""Below this score, it does not stand on plain words taken for a name, with no word of its skill's beside them."""
DOUBTFUL = 0.7
"""Below this score, the user is told of words that were passed over."""
ISO_DAY = r"\d{4}-\d\d-\d\d"


class Phrasing(NamedTuple):
    """Of a reading: the places that are not its values, the words there that tell, and those that its skill lacks."""

    places: list[int]
    telling: list[Word]
    odd: list[Word]
    spoken: frozenset[str]


def is_only_near(
    each: Candidate, chosen: Sequence[Candidate], whole: Clause, index: Index, kinds: Collection[str], wording: Phrasing
) -> bool:
    """Whether a reading is no more than the nearest thing to what was asked."""
    target, values, words = index.target(each.target), values_of(whole, each), whole.words
    own, (places, telling, odd, spoken) = target.stems, wording
    picks = any(singles_out(words[p], spoken) for p in places)
    # "Their address" names what is wanted. With a clear value, other odd words may be only a manner of speaking.
    wanted = any(
        words[p] in odd and OWNS.search(words[p - 1].text)
        for p in places
        if p and (p < 2 or words[p - 2].key not in PREPOSITIONS)
    )
    vague = not any(p.shape is Shape.OPTION and p.name in each.calls[0] for p in target.parameters) and not any(
        each.start <= m.start < each.end and m.strength > WEAK and m.start in values for m in whole.mentions
    )
    unlike = bool(odd) and odd == telling and each.score < (DOUBTFUL if wanted else LIKE_AN_EXAMPLE * vague)
    stray = any(m.is_faint and m.start in values for m in whole.mentions) and vague
    # In "make that 600", nothing says that the number stands for a name.
    numbers = {m.text for m in whole.mentions if m.shape is Shape.NUMBER}
    keyed = any(each.calls[0].get(p.name) in numbers for p in target.parameters if p.shape is Shape.TEXT)
    return bool(
        unlike
        or _rests_on_a_guess(each, whole, values, own)
        or (each.score < LIKE_AN_EXAMPLE and any(w.kind is Kind.NOVEL and is_asked_for(w, each.text) for w in odd))
        or (odd and odd == telling and chosen[1:] and each.score < BESIDE_ANOTHER)
        or (len(odd) > 1 and each.score < UNLIKE and any(word.kind is not Kind.COMMON for word in odd))
        or (
            each.writes
            and any(
                a.key == cues.NEW and b.key in target.required
                for a, b in pairwise(words[each.start : each.end])
                if b.key in kinds
            )
        )
        or (each.writes and len(odd) > 1 and each.score < LIKE_AN_EXAMPLE and any(w.key in CHANGING for w in odd))
        or (
            each.writes
            and any(a in odd and a.key in index.amount_names and b.key == cues.TO for a, b in pairwise(words))
        )
        or (each.is_a_remark and any(other.withheld == "beyond" for other in chosen) and not each.writes)
        or (stray and len(odd) > 1 and each.score < LIKE_AN_EXAMPLE)
        or (not (each.writes and values) and is_a_change(words[each.start : each.end], own))
        or (keyed and (each.writes or each.score < DOUBTFUL) and not says_what_to_do(each.text))
        or (each.writes and each.score < GUESSED and _has_no_verb(each, telling, index))
        or (picks and not target.required and each.score < DOUBTFUL)
    )


def _has_no_verb(change: Candidate, telling: Sequence[Word], index: Index) -> bool:
    """As "4711 for the fine" has none: it opens with a code, and a look-up of such a code has all its words."""
    required = index.target(change.target).required
    reads = [each for each in index.targets if not each.writes and each.required == required]
    return change.text[0].isdigit() and any(all(stem(word.key) in each.stems for word in telling) for each in reads)


def _rests_on_a_guess(reading: Candidate, whole: Clause, values: Collection[int], own: Collection[str]) -> bool:
    """As "why do cats purr" does: plain words were taken for a name, and little else speaks for the skill."""
    names = [each for each in whole.mentions if each.start in values]
    words = [whole.words[place] for place in range(reading.start, reading.end) if place not in values]
    opening = [whole.words[each.start] for each in names if each.shape is Shape.TEXT]
    plain = len(names) == len(opening) == 1 and opening[0].text.islower() and bool(lemmas(opening[0].key))
    plain = plain and not (names[0].before == cues.THE and " " not in names[0].text)
    worded = any(tells(word) and stem(word.key) in own and not is_everyday(word.key) for word in words)
    return plain and reading.score < (UNLIKE if worded else GUESSED)


def is_ruled_out(rival: Candidate, reading: Candidate, index: Index) -> bool:
    """It has no use for several of the values, or the request opens with a word of only the other's name."""
    if len(rival.unused) > len(reading.unused) + 1:
        return True
    first = next((stem(word.key) for word in index.whole(reading.text).words if tells(word)), "")
    return first in map(stem, re.split(r"[._]", reading.target)) and not any(
        [first] == [*map(stem, keys(each)[:1])] for each in index.target(rival.target).examples
    )


def is_worded_as(said: Clause, target: Target, *, wholly: bool = False) -> bool:
    """Whether the skill's examples have its words. `wholly` asks for the everyday ones too, but not for its values."""
    values = {place for each in said.mentions for place in range(each.start, each.end)} if wholly else set()
    words = (word for place, word in enumerate(said.words) if tells(word) and place not in values)
    wanted = (word for word in words if wholly or word.key in CHANGING or not is_everyday(word.key))
    return all(stem(word.key) in target.stems for word in wanted)


def singles_out(word: Word, known: Collection[str]) -> bool:
    """A superlative, unless the skill speaks of that very quality."""
    forms = {word.key, *lemmas(word.key).get("ADJ", ())}
    return bool(SUPERLATIVE.fullmatch(word.key)) and forms.isdisjoint(known)


def tells(word: Word) -> bool:
    return word.kind not in (Kind.MARK, Kind.FUNCTION) and word.key not in REQUESTING


def values_of(whole: Clause, reading: Candidate) -> set[int]:
    """The places of the words that became its arguments."""
    unused = {place for start, end in reading.unused for place in range(start, end)}
    found = {place for each in whole.mentions for place in range(each.start, each.end)} - unused
    said = {
        key
        for call in reading.calls
        for _, value in leaves(call)
        for key in (*keys(str(value).replace("_", " ")), *words_of(str(value)))
    }
    dated = any(re.fullmatch(ISO_DAY, each) for each in said)
    for place, word in enumerate(whole.words):
        found |= (
            {place} if set(keys(word.text.replace("-", " "))) <= said or (dated and word.kind is Kind.TIME) else set()
        )
    return found & set(range(reading.start, reading.end))
