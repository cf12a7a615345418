"""Whether a reading accounts for every word of a message. Only then may it stand without a chat model's opinion."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from locum.contract.skill import SLOT
from locum.plan.arguments import leaves
from locum.routing.candidates import Candidate
from locum.routing.clauses import Clause
from locum.routing.english import BACK_REFERENCES, JOINERS, NAME_LINKS, NEUTRAL_WORDS, QUALIFIERS, SMALL_TALK
from locum.routing.index import Index
from locum.routing.mentions import Mention
from locum.routing.numbers import read_number
from locum.routing.parameters import Shape
from locum.routing.target import Target
from locum.routing.words import Kind, keys, stem

_VALUE = "0"
"""What stands for any argument, where words are compared with an example's."""
_SMALL_TALK = frozenset(tuple(keys(sentence)) for sentence in SMALL_TALK)


def is_small_talk(message: str) -> bool:
    return tuple(keys(message)) in _SMALL_TALK


def unexplained(message: str, chosen: Sequence[Candidate], index: Index) -> Iterator[str]:
    """Each word that is no argument, and that the examples of its clause's skill do not use as it stands."""
    whole = index.whole(message)
    taken = {place for each in chosen for place in _arguments(whole, each, index.target(each.target))}
    words = [(place, word) for place, word in enumerate(whole.words) if word.kind is not Kind.MARK]
    said = [_VALUE if place in taken else stem(word.key) for place, word in words]
    for at, (place, word) in enumerate(words):
        reading = next((each for each in chosen if each.start <= place < each.end), None)
        stems, pairs = _wording(index.target(reading.target).examples) if reading else (frozenset(), frozenset())
        if word.key in BACK_REFERENCES and reading and (reading.borrowed or reading.recalled):
            known = True
        elif word.key in QUALIFIERS:
            known = not pairs.isdisjoint(pairwise(said[max(at - 1, 0) : at + 2]))
        else:
            known = word.key in NEUTRAL_WORDS or said[at] in stems - {_VALUE}
        if not (known or place in taken):
            yield word.text
    yield from (word.text for word in whole.words if word.kind is Kind.MARK and any(map(str.isalnum, word.text)))


def _arguments(whole: Clause, reading: Candidate, target: Target) -> Iterator[int]:
    """The places of the words that became its arguments."""
    values = [value for call in reading.calls for _, value in leaves(call)]
    texts = {str(value).casefold() for value in values}
    for mention in whole.mentions:
        number = read_number(mention.text)
        same_number = number is not None and any(read_number(str(value)) == number for value in values)
        if same_number or (mention.text.casefold() in texts and _is_a_value(mention, whole)):
            yield from range(mention.start, mention.end)
    said = [word.key for word in whole.words]
    for parameter in (each for each in target.parameters if each.shape in (Shape.OPTION, Shape.PROSE)):
        for phrase in (
            keys(str(call[parameter.name]).replace("_", " ")) for call in reading.calls if parameter.name in call
        ):
            # Free text runs to the end of its sentence, and may have swallowed a condition or a second request.
            if parameter.shape is Shape.OPTION or (QUALIFIERS | JOINERS).isdisjoint(phrase):
                starts = (start for start in range(len(said)) if said[start : start + len(phrase)] == phrase)
                yield from (place for start in starts for place in range(start, start + len(phrase)))


def _is_a_value(mention: Mention, whole: Clause) -> bool:
    """Any run of unknown words reads as a name. It is taken for one if it is written as one, or is one odd word."""
    words = [word for word in whole.words[mention.start : mention.end] if word.kind is not Kind.MARK]
    if mention.shape is not Shape.TEXT or (len(words) == 1 and words[0].kind is Kind.NOVEL):
        return True
    written = [word.quoted or not word.text.islower() for word in words]
    return written[0] and all(
        plainly or word.key in NAME_LINKS or word.kind is Kind.NOVEL
        for plainly, word in zip(written, words, strict=True)
    )


@lru_cache(maxsize=4096)
def _wording(examples: tuple[str, ...]) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    sentences = [[stem(key) for key in keys(SLOT.sub(_VALUE, example))] for example in examples]
    pairs = frozenset(pair for sentence in sentences for pair in pairwise(sentence))
    return frozenset(word for sentence in sentences for word in sentence), pairs
