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
from locum.routing.english import cues
from locum.routing.english.numbers import is_number
from locum.routing.english.vocabulary import COURTESIES, NEUTRAL_WORDS
from locum.routing.english.words import keys
from locum.routing.target import Parameter, Shape, Target
from locum.routing.words import Kind, Word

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


class _Argument:
    def __init__(self, parameter: Parameter) -> None:
        seen = [str(each) for each in parameter.schema.get("examples", ())]
        self.parameter, self.known = parameter, {tuple(keys(each)) for each in seen}
        self.counts = bool(seen) and all(map(_is_a_figure, seen))
        self.names = not seen or 2 * sum(not each.islower() for each in seen) > len(seen)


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
    arguments = [_Argument(each) for each in target.parameters]
    taken = learnt.words | {key for each in arguments for value in each.known for key in value if len(value) < 3}
    ways: list[list[_Way]] = [[_Way(0, _EDGE, False, ())], *([] for _ in words)]

    def step(way: _Way, symbol: str, *, guessed: bool) -> float:
        new = NEW_NEIGHBOUR_OF_A_GUESS if guessed or way.guessed else NEW_NEIGHBOUR
        return way.cost + new * ((way.last, symbol) not in learnt.neighbours)

    for start, word in enumerate(words):
        key = keys(word.text)[0] if keys(word.text) else word.key
        open_ways = sorted((each for each in ways[start] if each.cost <= MOST + MARGIN), key=lambda each: each.cost)
        values = list(_values(arguments, words, start, taken)) if open_ways else []
        for way in open_ways[:BEAM]:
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
    arguments: Sequence[_Argument], words: Sequence[Word], start: int, taken: set[str]
) -> Iterator[tuple[str, int, float]]:
    """Each argument that could start here, with its end and its cost."""
    said: tuple[str, ...] = ()
    for end in range(start + 1, min(start + MAX_VALUE_WORDS, len(words)) + 1):
        span, said = words[start:end], (*said, *keys(words[end - 1].text))
        figure = len(span) == 1 and _is_a_figure(span[0].text)
        oddness = _oddness(span, taken) + ODD_WORD * any(said in each.known for each in arguments)
        for each in arguments:
            if each.parameter.shape is not Shape.TEXT:
                fits = each.parameter.shape is not Shape.OTHER and each.parameter.parse(" ".join(w.text for w in span))
                cost = None if fits is None or fits is False else 0.0
            elif said in each.known or each.counts:
                cost = 0.0 if said in each.known or figure else None
            else:
                cost = oddness + (NEW_NAME if each.names else NEW_TERM + len(span) - 1)
            if cost is not None and cost <= MOST + MARGIN:
                yield each.parameter.name, end, cost


def _is_a_figure(text: str) -> bool:
    return is_number(text) or text.lower() == cues.ONE


def _oddness(span: Sequence[Word], taken: set[str]) -> float:
    """What speaks against taking these words for a value that has not been seen."""
    plain = [word for word in span if not word.capital]
    small = [word for word in plain if word.kind is Kind.FUNCTION and word is not span[0] and word is not span[-1]]
    odd = [w for w in plain if w not in small and (w.key in taken or w.kind is Kind.FUNCTION or is_number(w.text))]
    # A name that is written with capitals has them on all but its small words.
    mixed = len(small) < len(plain) < len(span)
    return ODD_WORD * (len(odd) + mixed) + sum(SMALL_WORD * (1 + (word.key in taken)) for word in small)
