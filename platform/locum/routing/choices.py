"""Which of a question's choices, or of a list's items, some words name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz import fuzz

from locum.contract.answer import Choice
from locum.routing.english import cues
from locum.routing.english.dates import read_date
from locum.routing.english.replies import FILLERS, picking_words, place_in_list, takes_what_is_offered
from locum.routing.english.vocabulary import FUNCTION_WORDS, NEGATIONS, QUANTIFIERS
from locum.routing.english.words import keys, singular
from locum.routing.words import folded

_BETWEEN = re.compile(r",|&|\band\b")
_PIECES = re.compile(r"[,.;!]\s| - ")
_SMALL = frozenset(map(singular, FUNCTION_WORDS))


def pick(reply: str, choices: Sequence[Choice], *, by_label_only: bool = False) -> Choice | None:
    """The one choice that a reply names: by its place in the list, its value, or words of its label."""
    everything = keys(folded(reply))
    if (named := named_choice(reply, choices)) and not (by_label_only and set(everything) <= FILLERS):
        return named
    said = picking_words(reply)
    if len(choices) == 1 and set(said) <= cues.POINTING and takes_what_is_offered(reply):
        return None if by_label_only else choices[0]
    if not said or not choices:
        return None
    if len(said) == 1 and (place := place_in_list(said[0], len(choices))) is not None:
        return None if by_label_only else choices[place]
    if by_value := [choice for choice in choices if keys(folded(str(choice.value))) == said]:
        return by_value[0]
    labels = [[part for key in keys(folded(choice.label)) for part in (key, *key.split("-"))] for choice in choices]
    for least in (100, 80):
        fitting = [
            choice
            for choice, label in zip(choices, labels, strict=True)
            if all(word in FUNCTION_WORDS or _among(word, label, least) for word in said)
        ]
        if len(fitting) == 1 and not set(said) <= FUNCTION_WORDS:
            return fitting[0]
    return None


def opening_pick(reply: str, choices: Sequence[Choice]) -> tuple[Choice, str] | None:
    """The choice that a reply opens with, and the words after it, unless those name another."""
    first, *rest = _PIECES.split(reply.strip())
    chosen, others = pick(first, choices), (pick(each, choices, by_label_only=True) for each in rest)
    turned = not (NEGATIONS | cues.REPLACING).isdisjoint(keys(" ".join(rest)))
    if chosen is None or turned or any(each not in (None, chosen) for each in others):
        return None
    return chosen, reply.strip()[len(first) :].strip(" ,.;!-")


def picks(reply: str, choices: Sequence[Choice]) -> list[Choice]:
    """The choices of a reply that names several: "1 and 3", "both". Empty for any other reply."""
    if set(keys(reply)) - FILLERS - {cues.OF, "them"} in ({each} for each in QUANTIFIERS - {"any"}):
        return list(choices)
    found = [pick(part, choices) for part in _BETWEEN.split(reply) if keys(part)] if choices else []
    distinct = list({str(each.value): each for each in found if each}.values())
    return distinct if len(distinct) == len(found) > 1 and not pick(reply, choices) else []


def has_the_words(words: str, name: str) -> bool:
    said = _bare(words) - _SMALL or (_bare(words) if words.istitle() else None)
    return said is not None and bool(said) and said <= _bare(name)


@lru_cache(maxsize=4096)
def _bare(text: str) -> frozenset[str]:
    return frozenset(singular(re.sub(r"\+$|\.00$|\.com$", "", key)) for key in keys(folded(text)))


def item_named(words: str, items: Sequence[str]) -> int | None:
    """The place of the one item that has all these words, or the day that they name."""
    fits = [place for place, each in enumerate(items) if has_the_words(words, each)]
    fits = fits or [place for place, each in enumerate(items) if (read_date(words.strip()) or "?" * 9)[4:] in each]
    return fits[0] if len(fits) == 1 else None


def named_choice(reply: str, choices: Sequence[Choice]) -> Choice | None:
    """The one choice whose whole label is the reply, whatever those words would mean otherwise."""
    named = [choice for choice in choices if keys(folded(choice.label)) == keys(folded(reply)) != []]
    return named[0] if len(named) == 1 else None


def only_picks(reply: str, choices: Sequence[Choice]) -> bool:
    """Whether a reply is a choice's label, value or place, and nothing else."""
    said = [word for word in keys(reply) if word not in FILLERS - NEGATIONS]
    by_place = len(said) == 1 and place_in_list(said[0], len(choices)) is not None
    return by_place or bool(named_choice(reply, choices)) or any(keys(str(each.value)) == said for each in choices)


def _among(word: str, label: Sequence[str], least: int) -> bool:
    return any(fuzz.ratio(word, each) >= (least if word.isalpha() else 100) for each in label)
