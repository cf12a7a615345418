"""Fill several arguments of free text by laying a request over a skill's examples.

With one such argument, the words that nothing else explains are its value. With several, only their place says which
is which. So every word has to be a word of the examples or part of a value, and one way of cutting the request up has
to be clearly the cheapest. A schema's `examples` are values that an argument is known to take.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from locum.contract.base import JsonObject
from locum.contract.skill import SLOT
from locum.routing.english.numbers import is_number
from locum.routing.english.vocabulary import COURTESIES, NEUTRAL_WORDS
from locum.routing.english.words import Kind, Word, keys
from locum.routing.target import Parameter, Shape, Target

MAX_WORDS = 40
MAX_VALUE_WORDS = 10
BEAM = 60

# What a way of cutting costs.
NEW_NEIGHBOUR = 1.0
NEW_NEIGHBOUR_OF_A_GUESS = 2.0
NEW_WORD = 1.0
NEW_NAME = 1.5
NEW_TERM = 3.0
"""For an argument whose known values are a few common words, and not names."""
SMALL_WORD = 0.75
ODD_WORD = 3.0
"""In a new value: a word of the examples, or of another argument's values."""
MARGIN = 1.0
MOST = 7.0
"""For the whole request."""

_EDGE = ""


@dataclass(frozen=True)
class _Way:
    cost: float
    last: str
    guessed: bool
    spans: tuple[tuple[str, int, int], ...]


class _Examples:
    def __init__(self, examples: tuple[str, ...]) -> None:
        sentences = [
            [w for place, part in enumerate(SLOT.split(each)) for w in ([f"{{{part}}}"] if place % 2 else keys(part))]
            for each in examples
        ]
        plain = ([_EDGE, *(word for word in each if word not in COURTESIES), _EDGE] for each in sentences)
        self.neighbours = {pair for each in plain for pair in pairwise(each)}
        self.words = {word for each in sentences for word in each}


_learnt = lru_cache(maxsize=1024)(_Examples)


def needs_aligning(target: Target) -> bool:
    return sum(each.shape is Shape.TEXT for each in target.parameters) > 2


def align(target: Target, text: str, said: Sequence[Word]) -> JsonObject | None:
    """The arguments, or None if they are in doubt."""
    words, learnt = (
        [word for word in said if word.kind is not Kind.MARK or word.text[0].isalnum()],
        _learnt(target.examples),
    )
    if len(words) > MAX_WORDS:
        return None
    known = {p.name: {tuple(keys(str(each))) for each in p.schema.get("examples", ())} for p in target.parameters}
    terms = {key for values in known.values() for value in values for key in value if len(value) < 3}
    ways: list[list[_Way]] = [[_Way(0, _EDGE, False, ())], *([] for _ in words)]

    def step(way: _Way, symbol: str, *, guessed: bool) -> float:
        new = NEW_NEIGHBOUR_OF_A_GUESS if guessed or way.guessed else NEW_NEIGHBOUR
        return way.cost + new * ((way.last, symbol) not in learnt.neighbours)

    for start, word in enumerate(words):
        key = keys(word.text)[0] if keys(word.text) else word.key
        values = list(_values(target, words, start, known, learnt.words | terms))
        for way in sorted(ways[start], key=lambda each: each.cost)[:BEAM]:
            if key in COURTESIES and not word.capital:
                ways[start + 1].append(way)
            elif key in learnt.words or key in NEUTRAL_WORDS:
                cost = step(way, key, guessed=False) + NEW_WORD * (key not in learnt.words or word.capital)
                ways[start + 1].append(_Way(cost, key, False, way.spans))
            for name, end, cost in (each for each in values if all(each[0] != span[0] for span in way.spans)):
                total = cost + step(way, f"{{{name}}}", guessed=cost > 0)
                ways[end].append(_Way(total, f"{{{name}}}", cost > 0, (*way.spans, (name, start, end))))
    ended = sorted((step(way, _EDGE, guessed=False), way.spans) for way in ways[-1])
    if (
        not ended
        or ended[0][0] > MOST
        or any(cost < ended[0][0] + MARGIN and spans != ended[0][1] for cost, spans in ended)
    ):
        return None
    by_name = {each.name: each for each in target.parameters}
    return {name: by_name[name].read(text[words[start].start : words[end - 1].end]) for name, start, end in ended[0][1]}


def _values(
    target: Target, words: Sequence[Word], start: int, known: dict[str, set[tuple[str, ...]]], taken: set[str]
) -> Iterator[tuple[str, int, float]]:
    """Each argument that could start here, with its end and its cost."""
    for end in range(start + 1, min(start + MAX_VALUE_WORDS, len(words)) + 1):
        span = words[start:end]
        said = tuple(key for word in span for key in keys(word.text))
        for parameter in target.parameters:
            if parameter.shape is not Shape.TEXT:
                fits = (
                    parameter.shape is not Shape.OTHER and parameter.parse(" ".join(w.text for w in span)) is not None
                )
                yield from [(parameter.name, end, 0.0)] if fits else ()
            elif said in known[parameter.name]:
                yield parameter.name, end, 0.0
            elif (cost := _new(parameter, span, taken)) is not None:
                yield parameter.name, end, cost + ODD_WORD * any(said in each for each in known.values())


def _new(parameter: Parameter, span: Sequence[Word], taken: set[str]) -> float | None:
    """What it costs to take words for a value that has not been seen."""
    seen = [str(each) for each in parameter.schema.get("examples", ())]
    figure = len(span) == 1 and (is_number(span[0].text) or span[0].key == "one")
    if seen and all(is_number(each) or each == "one" for each in seen):
        return 0.0 if figure else None
    names = not seen or 2 * sum(not each.islower() for each in seen) > len(seen)
    plain = [word for word in span if not word.capital]
    small = [word for word in plain if word.kind is Kind.FUNCTION and word not in (span[0], span[-1])]
    odd = [
        word
        for word in plain
        if word not in small and (word.key in taken or word.kind is Kind.FUNCTION or is_number(word.text))
    ]
    # A name that is written with capitals has them on all but its small words.
    mixed = len(plain) < len(span) and len(plain) > len(small)
    return (
        (NEW_NAME if names else NEW_TERM + len(span) - 1)
        + ODD_WORD * (len(odd) + mixed)
        + sum(SMALL_WORD * (1 + (word.key in taken)) for word in small)
    )
