"""Whether a reading accounts for every word of a message. Only then may it stand without a chat model's opinion.

The same words in another order can ask for something else: "take 10 off" is not "take it to 10". So for a write, every
three words in a row must stand just so in one of the skill's examples, with each value in its own argument's place.
For a read, the examples must use each word, and the words that can turn its sense must have the same neighbours.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from locum.contract.skill import SLOT
from locum.plan.arguments import leaves
from locum.routing.candidates import Candidate
from locum.routing.clauses import Clause
from locum.routing.english.numbers import read_number
from locum.routing.english.vocabulary import (
    BACK_REFERENCES,
    BETWEEN_REQUESTS,
    COURTESIES,
    FUNCTION_WORDS,
    JOINERS,
    LEAD_INS,
    MEASURES,
    NAME_LINKS,
    NEUTRAL_WORDS,
    QUALIFIERS,
    SMALL_TALK,
    SUBJECTS,
)
from locum.routing.english.words import keys, stem, without_possessive
from locum.routing.index import Index
from locum.routing.mentions import Mention
from locum.routing.target import Shape, Target
from locum.routing.words import Kind

MAX_LOWER_CASE_NAME = 3
_VALUE = "{}"
_SMALL_TALK = frozenset(tuple(keys(sentence)) for sentence in SMALL_TALK)

Sentence = tuple[str, ...]


def is_small_talk(message: str) -> bool:
    return tuple(keys(message)) in _SMALL_TALK


def accounts_for(message: str, chosen: Sequence[Candidate], index: Index) -> bool:
    whole = index.whole(message)
    # A read beside a write may be meant as its condition.
    if whole.is_cut or len({each.writes for each in chosen}) > 1:
        return False
    spare = COURTESIES | (BETWEEN_REQUESTS if any(each.writes for each in chosen) else NEUTRAL_WORDS)
    for place, word in enumerate(whole.words):
        if word.kind is Kind.MARK:
            if any(map(str.isalnum, word.text)):
                return False
        elif word.key not in spare and not any(each.start <= place < each.end for each in chosen):
            return False
    return all(_is_worded_as_an_example(whole, each, index.target(each.target)) for each in chosen)


def _is_worded_as_an_example(whole: Clause, reading: Candidate, target: Target) -> bool:
    values = dict(_arguments(whole, reading, target))
    referred = next(iter([*reading.borrowed, *reading.recalled]), None)
    said = [
        f"{{{values[place]}}}" if place in values else word.key
        for place, word in enumerate(whole.words[reading.start : reading.end], start=reading.start)
        if place in values or word.kind is not Kind.MARK
    ]
    named = [f"{{{referred}}}" if referred and word in BACK_REFERENCES else word for word in said]
    fits = _fits_a_write if reading.writes else _fits_a_read
    return any(fits(_plain(words), _examples(target.examples)) for words in (said, named))


def _fits_a_write(words: Sentence, examples: Sequence[Sentence]) -> bool:
    return _runs(words, 3) <= {run for example in examples for run in _runs(example, 3)}


def _fits_a_read(words: Sentence, examples: Sequence[Sentence]) -> bool:
    pairs = {pair for example in examples for pair in _runs(tuple(map(_root, example)), 2)}
    roots, used = ("", *map(_root, words), ""), {root for pair in pairs for root in pair}
    for word, before, root, after in zip(words, roots, roots[1:], roots[2:], strict=False):
        if word in SUBJECTS:  # "We pay" is not "they pay".
            known = (root, after) in pairs or after in NEUTRAL_WORDS
        elif word in QUALIFIERS:
            known = (before, root) in pairs or (root, after) in pairs
        elif word in NEUTRAL_WORDS or root == _VALUE:
            known = True
        else:  # What follows a value says what that value does, or which of its things are meant.
            known = (before, root) in pairs if before == _VALUE else root in used
        if not known:
            return False
    return True


def _root(word: str) -> str:
    return _VALUE if word.startswith("{") else stem(word)


def _runs(words: Sentence, length: int) -> set[Sentence]:
    framed = ("", *words, "")
    return {framed[start : start + length] for start in range(max(len(framed) - length + 1, 1))}


@lru_cache(maxsize=4096)
def _examples(examples: tuple[str, ...]) -> list[Sentence]:
    def words(example: str) -> list[str]:
        parts = enumerate(SLOT.split(example))
        return [word for place, part in parts for word in ([f"{{{part}}}"] if place % 2 else keys(part))]

    return [_plain(words(example)) for example in examples]


def _plain(words: Sequence[str]) -> Sentence:
    """Without courtesies, or what only labels or joins values. A value is its argument's name in braces."""
    rest = LEAD_INS.sub("", "".join(f"{word} " for word in words if word not in COURTESIES)).split()
    kept: list[str] = []
    for word, following in zip(rest, [*rest[1:], ""], strict=False):
        label = bool(kept) and following == f"{{{word}}}"
        joins = word in MEASURES | BETWEEN_REQUESTS and kept[-1:] == [following] and following.startswith("{")
        at_an_end = word in BETWEEN_REQUESTS and not (kept and following)
        if not (label or joins or at_an_end or (word.startswith("{") and kept[-1:] == [word])):
            kept.append(word)
    return tuple(kept)


def _arguments(whole: Clause, reading: Candidate, target: Target) -> Iterator[tuple[int, str]]:
    """The places of the words that became its arguments, each with the argument's name."""
    values = [(str(path[0]), str(value)) for call in reading.calls for path, value in leaves(call)]
    for mention in whole.mentions:
        number, is_a_value = read_number(mention.text), _is_a_value(mention, whole, writes=reading.writes)
        for name, value in values:
            same_text = is_a_value and mention.text.casefold() == value.casefold()
            if same_text or (number is not None and read_number(value) == number):
                yield from ((place, name) for place in range(mention.start, mention.end))
    said = [word.key for word in whole.words]
    for parameter in (each for each in target.parameters if each.shape in (Shape.OPTION, Shape.PROSE)):
        for phrase in (keys(value.replace("_", " ")) for name, value in values if name == parameter.name):
            # Free text runs to the end of its sentence, and may have swallowed a condition or a second request.
            if parameter.shape is Shape.OPTION or ((QUALIFIERS - BACK_REFERENCES) | JOINERS).isdisjoint(phrase):
                starts = (start for start in range(len(said)) if said[start : start + len(phrase)] == phrase)
                yield from ((place, parameter.name) for start in starts for place in range(start, start + len(phrase)))


def _is_a_value(mention: Mention, whole: Clause, *, writes: bool) -> bool:
    """Any run of unknown words reads as a name, and may have swallowed a word that was meant as more than that."""
    words = [word for word in whole.words[mention.start : mention.end] if word.kind is not Kind.MARK]
    if mention.shape is not Shape.TEXT or (len(words) == 1 and words[0].kind is Kind.NOVEL):
        return True
    if any(without_possessive(word.text) != word.text for word in words[:-1]):
        return False
    own = [word for word in words if word.key not in NAME_LINKS or word is words[0]]
    if all(word.quoted or not (word.text.islower() or word.key in FUNCTION_WORDS) for word in own):
        return True
    enclosed = mention.before.isalpha() and mention.after.isalpha()
    odd = all(word.kind is Kind.NOVEL and word.text.islower() for word in own)
    return odd and enclosed and len(words) <= MAX_LOWER_CASE_NAME and not writes
