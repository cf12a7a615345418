"""What the chosen readings leave unexplained. With no chat model, none of it may be dropped in silence."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from locum.plan.arguments import leaves
from locum.routing.accounting.nearness import DOUBTFUL, ISO_DAY, Phrasing, is_only_near, singles_out, tells, values_of
from locum.routing.arguments import WEAK
from locum.routing.candidates import Candidate
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.grammar import is_a_participle, is_a_plain_verb, is_an_exclamation
from locum.routing.english.numbers import read_number
from locum.routing.english.replies import agrees, remark_in
from locum.routing.english.sentences import is_a_further_request
from locum.routing.english.stance import is_a_change, is_a_question
from locum.routing.english.vocabulary import (
    NARROWING,
    NEGATIONS,
    QUESTION_WORDS,
)
from locum.routing.english.words import is_everyday, stem
from locum.routing.index import Index
from locum.routing.names import STRAYS
from locum.routing.target import Shape, Target
from locum.routing.words import Kind, Word


@dataclass(frozen=True)
class Reckoning:
    kept: tuple[Candidate, ...]
    declined: tuple[Candidate, ...]
    """Readings that are only the nearest thing to what was asked."""
    undone: tuple[str, ...]
    """Requests and qualifiers that nothing is done about."""
    passed_over: tuple[str, ...]
    """Other words that nothing explains. They may be only remarks."""
    unexplained: tuple[Candidate, ...] = ()
    """Readings that rest on likeness alone, with no word of their skill's."""
    unserved: tuple[str, ...] = ()
    """Requests beside the kept ones that the estate says nobody serves."""


def account(text: str, chosen: Sequence[Candidate], index: Index, kinds: Collection[str]) -> Reckoning:
    """`kinds` are the names of things, which many skills share and so do not tell them apart."""
    reading, unexplained = index.read(text), list[Candidate]()
    whole, clauses, kept, declined = reading.whole, reading.clauses, list[Candidate](), list[Candidate]()
    pieces = [c for c in clauses if not any(c.start <= o.start <= o.end <= c.end for o in clauses if o is not c)]
    undone, passed, explained = list[str](), list[str](), set[int]()
    for each in chosen:
        if each.withheld == "beyond":
            declined.append(each)
            continue
        if _goes_on_from(each, declined, whole):
            continue
        # What is said beside a request for a change is its background.
        if each.is_a_remark and not each.writes and any(other.writes for other in chosen):
            continue
        if any(_only_repeats(each, other, whole) for other in kept):
            explained |= set(range(each.start, each.end))
            continue
        if any(_was_found_by(other, each, index) for other in kept):
            explained |= set(range(each.start, each.end))
            continue
        if any(_is_told_by(index.target(other.target), each, whole) for other in kept):
            continue
        target, values = index.target(each.target), values_of(whole, each)
        own, words = target.stems, whole.words
        places = [place for place in range(each.start, each.end) if place not in values]
        general = {stem(name) for name in kinds if not target.required or name in target.required}
        telling = [words[p] for p in places if tells(words[p]) and stem(words[p].key) not in general]
        spoken = own | target.phrase_stems | target.fact_stems | {stem(name) for name in each.calls[0]}
        odd = [
            word for word in telling if stem(word.key) not in (spoken if target.required else own | target.fact_stems)
        ]
        unexplained += [each] if odd and odd == telling else []
        if is_only_near(each, chosen, whole, index, kinds, Phrasing(places, telling, odd, spoken)):
            declined.append(each)
            continue
        kept.append(each)
        dated = any(re.fullmatch(ISO_DAY, str(value)) for value in each.calls[0].values())
        explained |= {place for place, word in enumerate(words) if dated and word.kind is Kind.TIME}
        explained |= values | {place for place in places if stem(words[place].key) in own and tells(words[place])}
        told = target.fact_stems | {stem(name) for name in each.calls[0]}
        explained |= {place for place, word in enumerate(words) if stem(word.key) in told}
        remarks = {p for c in pieces if _is_a_remark(c, explained) for p in range(c.start, c.end)}
        if not (each.withheld or each.missing):
            undone += _qualifiers(whole, each, target, [place for place in places if place not in remarks])
        strange = (Kind.NOVEL,) if each.writes else (Kind.NOVEL, Kind.DOMAIN)
        # An everyday word matters if another read has a phrase with it.
        elsewhere = index.phrase_stems - target.phrase_stems
        notable = (
            w
            for w in odd
            if w.kind in strange and w.text not in STRAYS.get() and (not is_everyday(w.key) or stem(w.key) in elsewhere)
        )
        passed += [word.text for word in notable if each.score < DOUBTFUL]
    unserved = [each.text for each in declined if kept and each.withheld == "beyond" and not each.is_a_remark]
    given = {str(value) for each in kept for call in each.calls for _, value in leaves(call)}
    for piece in pieces if kept else ():
        places = [place for place in range(piece.start, piece.end) if tells(whole.words[place])]
        odd = [whole.words[place] for place in places if place not in explained]
        if _asks_for_another_change(piece, kept, index):
            undone.append(piece.text)
            continue
        if _is_an_unanswered_question(piece, whole, chosen):
            passed.append(piece.text)
        if piece.only_names and any(each.borrowed for each in kept):
            continue
        if 2 * len(odd) <= len(places) or _holds_a_request(piece, kept, explained):
            continue
        if (
            any(each.writes and all(stem(w.key) in index.target(each.target).stems for w in odd) for each in kept)
            and not piece.mentions
            and any(w.key in cues.POINTING for w in piece.words)
        ):
            continue  # "Can you enter that?" asks again for the change.
        figures = any(word.kind is Kind.TIME or word.text[0].isdigit() for word in odd) and any(
            each.writes for each in kept
        )
        refused = any(each.start <= piece.start < each.end for each in declined)
        lends = any(each.text in given or each.record in given for each in piece.mentions)
        if not lends and (figures or refused or _is_a_request(piece, whole, odd)):
            undone.append(piece.text)
        elif (
            lends
            and not piece.asks
            and NEGATIONS.isdisjoint(word.key for word in piece.words)
            and len(piece.mentions) == 1
        ):
            continue  # It has said what the request is about.
        elif piece.words[0].key in QUESTION_WORDS or not _is_chat(piece, odd, lends=lends):
            passed.append(piece.text)
    # A share that stands by itself, as in "plus 10%", belongs to no piece.
    apart = (w for p, w in enumerate(whole.words) if w.is_a_share and not any(c.start <= p < c.end for c in pieces))
    undone += [word.text for word in apart]
    # Nor does a sentence that holds only values.
    lone = (
        m for m in whole.mentions if m.shape is not Shape.TEXT and not any(c.start <= m.start < c.end for c in pieces)
    )
    used = {read_number(each) or each for each in given}
    undone += [
        m.text for m in lone if kept and m.start not in explained and (read_number(m.text) or m.text) not in used
    ]
    undone, passed = [*_distinct(undone, unserved)], [*_distinct(passed, [*undone, *unserved])]
    return Reckoning(tuple(kept), tuple(declined), tuple(undone), tuple(passed), tuple(unexplained), tuple(unserved))


def _goes_on_from(reading: Candidate, declined: Sequence[Candidate], whole: Clause) -> bool:
    """In "when did they pay, and how much?", the second piece is more of the first, and has no meaning of its own."""
    follows = any(each.withheld == "beyond" and 0 <= reading.start - each.end <= 2 for each in declined)
    return follows and not any(tells(w) or w.key in cues.POINTING for w in whole.words[reading.start : reading.end])


def _is_chat(piece: Clause, odd: Sequence[Word], *, lends: bool) -> bool:
    """Everyday words that give no order, as in "last thing" or "now Ada"."""
    if (
        agrees(piece.text)
        or (len(piece.words) == 1 and is_an_exclamation([piece.words[0].key, ",", ""]))
        or (remark_in(piece.text) == "correction" and lends)
    ):
        return True
    named = {
        word
        for each in piece.mentions
        if lends
        for word in piece.words[each.start - piece.start : each.end - piece.start]
    }
    if len(piece.words) < 3 and piece.words[0].key in cues.IN_PASSING and all(is_everyday(w.key) for w in odd):
        return True
    plain = not is_a_plain_verb(piece.words[0].key) and NEGATIONS.isdisjoint(word.key for word in piece.words)
    rest = (word for word in odd if word not in named)
    return all(not word.capital and (word.kind is Kind.COMMON or (plain and is_everyday(word.key))) for word in rest)


def _is_an_unanswered_question(piece: Clause, whole: Clause, chosen: Sequence[Candidate]) -> bool:
    """It is one even if its names have been lent to another request."""
    covered = any(each.start < piece.end and piece.start < each.end for each in chosen)
    queried = [word.text for word in whole.words[piece.end : piece.end + 1]] == ["?"]
    return queried and not covered and bool(piece.mentions) and not piece.only_names and is_a_question(piece.words)


def _asks_for_another_change(piece: Clause, kept: Sequence[Candidate], index: Index) -> bool:
    """It opens with a verb for a change, which none of the chosen skills has a word for."""
    known = {word for each in kept for word in index.target(each.target).stems}
    given = (str(value) for each in kept for call in each.calls for _, value in leaves(call))
    own = any(each.writes and each.start <= piece.start < each.end for each in kept) and piece.mentions
    repeats = own or (any(each.writes for each in kept) and sum(map(tells, piece.words)) < 2)
    return is_a_change(piece.words, known) and not repeats and not any(piece.text in each for each in given)


def _only_repeats(reading: Candidate, earlier: Candidate, whole: Clause) -> bool:
    """In "Ada has paid 5. Can you enter it?", the second sentence asks for the same change."""
    own = any(reading.start <= each.start < reading.end and not each.ordinary for each in whole.mentions)
    return (
        (reading.writes or all(earlier.calls[0].get(name) == value for name, value in reading.calls[0].items()))
        and reading.target == earlier.target
        and not (own or reading.withheld or earlier.withheld or earlier.missing)
    )


def _was_found_by(search: Candidate, reading: Candidate, index: Index) -> bool:
    """In "which Dunes have we, and how long are they?", the search tells of each all that the other read would."""
    own, other = index.target(reading.target), index.target(search.target)
    return (
        other.searches
        and bool(own.facts)
        and {*own.facts} <= {*other.facts}
        and not own.writes
        and reading.calls == search.calls
    )


def _is_told_by(target: Target, reading: Candidate, whole: Clause) -> bool:
    """In "her loans, with their dates", the second piece asks for no more than the first one's answer holds."""
    words = whole.words[reading.start : reading.end]
    own = any(reading.start <= each.start < reading.end and not each.is_faint for each in whole.mentions)
    telling = [word for word in words if tells(word) and not is_a_participle(word.key)]
    fragment = not (own or is_a_question(words) or (reading.writes and is_a_plain_verb(words[0].key) and words[1:]))
    # With nothing to be about, it is not a request of its own if the first one's examples have its words.
    known = target.fact_stems | (target.stems if reading.missing and len(words) < 3 else set())
    return fragment and bool(telling) and all(stem(word.key) in known for word in telling)


def _is_a_remark(piece: Clause, explained: set[int]) -> bool:
    return not piece.asks or explained.isdisjoint(range(piece.start, piece.end))


def _is_a_request(piece: Clause, whole: Clause, odd: Sequence[Word]) -> bool:
    before, queried = (
        whole.words[piece.start - 1].key if piece.start else "",
        "?" in whole.text[piece.words[-1].end :][:2],
    )
    return piece.asks and is_a_further_request(
        [word.key for word in piece.words], before, queried=queried, odd=len(odd)
    )


def _holds_a_request(piece: Clause, kept: Sequence[Candidate], explained: set[int]) -> bool:
    inside = [each for each in kept if each.start <= piece.start < each.end]
    alone = any((each.start, each.end) == (piece.start, piece.end) for each in inside)
    return alone or any(m.start in explained for m in piece.mentions if inside)


def _distinct(parts: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
    every = [*parts, *named]
    return tuple(p for p in dict.fromkeys(parts) if p not in named and not any(p in o and p != o for o in every))


def _qualifiers(whole: Clause, reading: Candidate, target: Target, places: Sequence[int]) -> Iterator[str]:
    """Words that narrow or turn what is asked, with those around them."""
    words, own = whole.words, target.stems

    spoken = own if target.required else own | target.phrase_stems

    named_itself = not reading.writes and any(
        m.strength > WEAK and m.shape is Shape.TEXT and m.start not in places
        for m in whole.mentions
        if reading.start <= m.start < reading.end
    )
    # A question about one record is answered whichever way round it is put. One that gives a list is not.
    lists = not reading.writes and not any(each.required and each.shape is Shape.CODE for each in target.parameters)
    unbound = lists and not any(each.required and each.shape is not Shape.OPTION for each in target.parameters)

    def said(start: int, end: int) -> str:
        lead = start - 1 if start - 1 in places and words[start - 1].kind is Kind.FUNCTION else start
        return whole.text[words[lead].start : words[end - 1].end]

    for each in (m for m in whole.mentions if (m.start, m.end) in reading.unused and m.start in places):
        old = reading.writes and each.before in cues.BEFORE_AN_OLD_VALUE
        named = each.shape is Shape.TEXT and each.strength > WEAK and words[each.start].capital and unbound
        if not old and (named or any(map(str.isdigit, each.text))):
            yield said(each.start, each.end)
    for place in places:
        word = words[place]
        end = next((i for i in range(place, reading.end) if words[i].kind is Kind.MARK), reading.end)
        if word.is_a_share:
            yield word.text
        elif (
            word.key in cues.WITHIN
            and named_itself
            and any(each.key == cues.IT for each in words[place + 1 : place + 2])
        ):
            yield whole.text[word.start : words[place + 1].end]
        elif (
            word.key == cues.THAN
            and named_itself
            and any(m.shape is Shape.TEXT for m in whole.mentions if 0 < m.start - place < 3)
        ):
            yield whole.text[word.start : words[end - 1].end]
        elif (unbound and word.key in cues.AT_HAND) or (
            not reading.writes
            and word.key in cues.GIVEN
            and " ".join(w.key for w in words[place + 1 : end]) in cues.JUST_NOW
        ):
            yield whole.text[word.start : words[min(end, place + 2) - 1].end]
        elif word.kind is Kind.TIME and lists and not set(word.key.split()) <= own:
            yield said(place, place + 1)
        elif (unbound and word.key in NEGATIONS) or (
            (lists and word.key in NARROWING and word.key not in spoken) or singles_out(word, spoken)
        ):
            yield whole.text[word.start : words[max(min(end, place + 6), place + 1) - 1].end]
