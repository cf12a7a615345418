"""The ways in which a message could hold several requests."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from locum.routing.english import cues
from locum.routing.english.sentences import (
    CODE_MASK,
    CUTS,
    NAME_MASK,
    NUMBER_MASK,
    PRONOUN,
    SHARE_MASK,
    is_a_purpose,
    is_asking,
    note_in,
    only_tells,
    reports_a_question,
    speaks_of_an_amount,
    with_one_name,
    with_plain_counts,
)
from locum.routing.english.stance import is_a_question
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    BACK_REFERENCES,
    JOINING_PHRASES,
)
from locum.routing.english.words import is_everyday
from locum.routing.mentions import ORDINARY, Mention
from locum.routing.target import Shape
from locum.routing.words import MAX_CHARACTERS, Kind, Word

MAX_PIECES = 24
MAX_JOINED = 3

CLEAR_NAME = 1.9


@dataclass(frozen=True)
class Clause:
    """One or more neighbouring pieces of the message, read as a single request."""

    start: int
    end: int
    text: str
    words: tuple[Word, ...]
    mentions: tuple[Mention, ...]
    asks: bool
    """False for a remark, such as "they rang this morning"."""

    @property
    def is_cut(self) -> bool:
        """Whether some of it has not been read."""
        return len(self.text) > MAX_CHARACTERS

    @cached_property
    def name(self) -> Mention | None:
        """The likeliest name. With none, a bare number may stand for one."""
        for shape in (Shape.TEXT, Shape.NUMBER):
            if found := [each for each in self.mentions if each.shape is shape]:
                return max(found, key=lambda each: (each.strength - ORDINARY * each.ordinary, each.start))
        return None

    @property
    def bare(self) -> bool:
        """Whether it holds values and nothing else, as a reply to a question does."""
        values = {place for each in self.mentions for place in range(each.start, each.end)}
        asks_how_many = all(m.shape is not Shape.NUMBER for m in self.mentions) and any(
            w.key in cues.HOW_MANY for w in self.words
        )
        return _is_bare(self.words, self.start, values) and not asks_how_many

    @property
    def only_names(self) -> bool:
        """As "loan 4711" and "what about Ada" do, which in a longer message say what the rest is about."""
        values = {place for each in self.mentions for place in range(each.start - each.labelled, each.end)}
        return bool(values) and all(
            w.key in cues.TURNING for p, w in enumerate(self.words, self.start) if p not in values
        )

    @cached_property
    def refers_back(self) -> bool:
        return any(word.key in BACK_REFERENCES for word in self.words)

    @property
    def refers_loosely(self) -> bool:
        return self.refers_back or any(word.key in cues.POINTING_LOOSELY for word in self.words)

    @property
    def is_for_people(self) -> bool:
        """Whether it says "for them"."""
        return any(a.key in cues.BEFORE_A_PARTY and b.key in cues.PEOPLE for a, b in pairwise(self.words))

    @property
    def labels(self) -> set[str]:
        """The words that say what kind of thing a code is."""
        return {each.before for each in self.mentions if each.labelled}

    @property
    def refers_to_amount(self) -> bool:
        return speaks_of_an_amount([word.key for word in self.words])

    def between(self, left: Mention, right: Mention) -> list[str]:
        return [word.key for word in self.words[left.end - self.start : right.start - self.start]]

    def masked(self, *, name: bool) -> str:
        """The clause with its values replaced, so that it compares with examples whatever they are."""
        return self._views[name]

    @cached_property
    def _views(self) -> tuple[str, str]:
        return self._masked(name=False), self._masked(name=True)

    @property
    def _aside(self) -> int:
        """Where words such as "for the spring fair" start, which follow its values and do not say what is asked."""
        said = [word.key for word in self.words]
        if note := note_in(said):
            return note.start
        ends = [m.end - self.start for m in self.mentions if m.strength > CLEAR_NAME or m.shape is not Shape.TEXT]
        named = any(each.strength > CLEAR_NAME for each in self.mentions)
        ends += [place + 1 for place, key in enumerate(said) if key in BACK_REFERENCES and not named]
        for place in range(max(ends), len(said)) if named or self.refers_back else ():
            tail = self.words[place:]
            if tail[0].kind is Kind.TIME and place > 3 and all(is_everyday(word.key) for word in tail[1:]):
                return place
            plain = all(word.kind not in (Kind.DOMAIN, Kind.TYPO) or is_everyday(word.key) for word in tail)
            foreign = (named and place == max(ends)) or (place > 3 and any(w.kind is Kind.NOVEL for w in tail))
            if plain and foreign and tail[2:] and (said[place] in cues.BEFORE_AN_ASIDE or is_a_purpose(said[place:])):
                return place
        return len(said)

    def _price_of_an_item(self, price: Mention) -> range | None:
        """The places of "at $5 each", which does not say what is asked for."""
        said, place = [word.key for word in self.words], price.start - self.start
        start = next((at for at in range(place - 1, max(place - 6, 0), -1) if said[at] == cues.AT), None)
        return range(start, place + 1 + (price.after in cues.DISTRIBUTING)) if start else None

    def _masked(self, *, name: bool) -> str:
        masks = {Shape.CODE: CODE_MASK, Shape.NUMBER: NUMBER_MASK}
        mended = (Kind.TYPO, Kind.FUNCTION)
        spoken = [w.key if w.kind in mended and w.text.isalpha() else w.text.lower() for w in self.words]
        spoken = [SHARE_MASK if word.is_a_share else each for each, word in zip(spoken, self.words, strict=True)]
        for each in self.mentions:
            clear = each.counted or each.strength > (CLEAR_NAME if each.ordinary else 1)
            named = each == self.name or (each.shape is Shape.TEXT and clear)
            if each.is_a_year:  # It narrows a request, and does not say which it is.
                spoken[max(each.start - 1 - self.start, 0) : each.end - self.start] = ["", ""]
            elif mask := NAME_MASK if name and named else masks.get(each.shape):
                spoken[each.start - self.start : each.end - self.start] = [mask] + [""] * (each.end - each.start - 1)
        for before, each in pairwise(self.mentions):  # A code in letters, straight after a name, is the end of it.
            if name and before.shape is Shape.TEXT and each.start == before.end and each.text[0].isalpha():
                spoken[each.start - self.start : each.end - self.start] = [""] * (each.end - each.start)
        for each in self.mentions if any(each.counted for each in self.mentions) else ():
            if each.currency and (at := self._price_of_an_item(each)):
                spoken[at.start : at.stop] = [""] * len(at)
        spoken[self._aside :] = [""] * len(spoken[self._aside :])
        said = " ".join(
            each
            for each, word in zip(spoken, self.words, strict=True)
            if each and (word.kind is not Kind.MARK or word.is_a_share)
        )
        return with_one_name(with_plain_counts(said))

    def referred(self) -> dict[Shape, str]:
        """How it would read with a value in the place of its pronoun."""
        masks, said = (
            {Shape.CODE: CODE_MASK, Shape.TEXT: NAME_MASK},
            self.masked(name=bool(self.name and self.name.strength > 1.5)),
        )
        if self.start and len(self.words) == 2 and self.words[0].key in cues.WITHIN:  # "Is it new, and in print?"
            said = f"{cues.IS} {cues.IT} {said}"
        return {
            shape: with_plain_counts(PRONOUN.sub(mask, said)) for shape, mask in masks.items() if PRONOUN.search(said)
        }


@lru_cache(maxsize=32)
def clauses_of(
    text: str, words: tuple[Word, ...], read: Callable[[str, Sequence[Word], int, int], list[Mention]]
) -> tuple[Clause, ...]:
    """Each piece, each run of a few pieces, and the whole."""
    mentions = read(text, words, 0, len(words))
    at = {index: each for each in mentions for index in range(each.start, each.end)}
    pieces: list[tuple[int, int]] = []
    for start, end in pieces_of(words, at):
        # Values on their own go on the list that came before them.
        listed = pieces and not any(word.text in ".?!" for word in words[pieces[-1][1] : start])
        # In "for Ada and for Bob", the second preposition only repeats the first.
        first = start + bool(listed and (last := at.get(pieces[-1][1] - 1)) and last.before == words[start].key)
        goes_on = listed and (_is_bare(words[first:end], first, at) or _counts_on(pieces[-1][1], start, words, at))
        goes_on = goes_on or (listed and _shares_a_difference(pieces[-1][1], words[start:end], start, at))
        # In "can 4711 and 4712 be renewed?", the first piece has no verb of its own.
        stub = listed and pieces[-1][1] - pieces[-1][0] == 2 and words[pieces[-1][0]].key in AUXILIARIES
        goes_on = goes_on or (stub and start in at and pieces[-1][1] - 1 in at)
        pieces.append((pieces.pop()[0] if goes_on else start, end))
    # A long message is read in larger pieces, so that the work stays bounded and nothing is dropped.
    size = -(-len(pieces) // MAX_PIECES) or 1
    pieces = [(pieces[i][0], pieces[i : i + size][-1][1]) for i in range(0, len(pieces), size)]
    spans = {(first[0], last[1]) for i, first in enumerate(pieces) for last in pieces[i : i + MAX_JOINED]}
    spans |= {(pieces[0][0], pieces[-1][1])} if pieces else set()
    # A whole question and what follows it are never one request.
    asked = [
        end for start, end in pieces if end < len(words) and words[end].text == "?" and is_a_question(words[start:end])
    ]
    spans = {(start, end) for start, end in spans if not any(start < each < end for each in asked)}
    told = background_of(Clause(0, len(words), text, words, tuple(mentions), asks=True))
    said = [word.key for word in words]
    told |= {start for start, end in pieces if end + 1 < len(said) and reports_a_question(said, end)}
    asking = [start for start, end in pieces if is_asking(words, start, end) and start not in told]
    return tuple(
        Clause(
            start,
            end,
            text[words[start].start : words[end - 1].end],
            tuple(words[start:end]),
            tuple(read(text, words, start, end)),
            any(start <= each < end for each in asking),
        )
        for start, end in sorted(spans)
    )


def background_of(whole: Clause) -> set[int]:
    """The places of the words in sentences that only tell something, if another sentence asks."""
    words, named = whole.words, {place for each in whole.mentions for place in range(each.start, each.end)}
    ends = [p + 1 for p, word in enumerate(words) if word.text in ".?!\n" and p not in named]
    sentences = [range(start, end) for start, end in pairwise([0, *ends, len(words)]) if start < end]

    def is_told(sentence: range) -> bool:
        subject = sentence[: 1 + (words[sentence.start].key in whole.labels)]
        return only_tells([words[place].key for place in sentence], named=not named.isdisjoint(subject))

    told = [each for each in sentences if is_told(each)]
    return {place for each in told for place in each} if len(told) < len(sentences) else set()


def _is_bare(words: Sequence[Word], start: int, values: Container[int]) -> bool:
    rest = (word for index, word in enumerate(words, start) if index not in values)
    return all(word.kind is Kind.MARK or word.key in cues.AROUND_VALUES for word in rest)


def _counts_on(end: int, start: int, words: Sequence[Word], at: Mapping[int, Mention]) -> bool:
    """Whether the last name of one piece is a counted thing, and the next piece starts with a count."""
    first = start + (words[start].key in cues.BEFORE_ANOTHER_COUNT)
    near = (at[place] for place in range(end - 1, max(end - 9, -1), -1) if place in at)
    last = next((each for each in near if each.shape is Shape.TEXT and not (each.ordinary and each.end < end)), None)
    priced = end - 1 in at or any(each.currency for place, each in at.items() if last and last.end <= place < end)
    return bool(last and last.counted and priced) and first in at and at[first].shape is Shape.NUMBER


def _shares_a_difference(end: int, piece: Sequence[Word], start: int, at: Mapping[int, Mention]) -> bool:
    """As the second piece of "put A and the B up by 5%" does: it has a name, a difference and no verb."""
    name = at.get(start + (piece[0].key == cues.THE))
    if not (name and end - 1 in at and at[end - 1].shape is name.shape is Shape.TEXT):
        return False
    return cues.BY in [word.key for word in piece[name.end - start :][:2]]


def pieces_of(words: Sequence[Word], in_names: Container[int]) -> Iterator[tuple[int, int]]:
    """Cut at punctuation and at words such as "and", but not inside a name."""
    said = tuple(word.key for word in words)
    cuts = {i for i, key in enumerate(said) if key in CUTS and i not in in_names}
    cuts |= {i for i in range(len(said) - 1) if reports_a_question(said, i)}
    for phrase in JOINING_PHRASES:
        cuts |= {i + n for i in range(len(said)) if said[i : i + len(phrase)] == phrase for n in range(len(phrase))}
    start = 0
    for end in [*sorted(cuts), len(words)]:
        if any(word.kind is not Kind.MARK for word in words[start:end]):
            yield start, end
        start = end + 1
