"""What a dictionary says of a word. It holds no names, so a word that it lacks is likely to be one."""

from collections.abc import Sequence
from functools import lru_cache

from lemminflect import getAllLemmas

from locum.routing.english.vocabulary import HEDGES


@lru_cache(maxsize=16384)
def lemmas(key: str) -> dict[str, tuple[str, ...]]:
    """Its base forms, by part of speech."""
    return getAllLemmas(key) if key.isalpha() and len(key) < 30 else {}


def forms(key: str) -> list[str]:
    """The regular ones: "lifts", "lifted" and "lifting"."""
    found = (f"{key}s", *(f"{key.removesuffix('e')}{end}" for end in ("ed", "ing") if is_a_plain_verb(key)))
    return [each for each in found if lemmas(each)]


def is_only_a_verb(key: str) -> bool:
    return bool(lemmas(key)) and lemmas(key).keys() <= {"VERB", "AUX", "ADV"}


def is_an_exclamation(said: Sequence[str]) -> bool:
    """As the first of "brilliant, thanks" is."""
    return bool(said[2:]) and said[1] in ",.!" and ("ADJ" in lemmas(said[0]) or is_only_a_verb(said[0]))


def is_a_plain_verb(key: str) -> bool:
    """In the form that gives an order."""
    return key in lemmas(key).get("VERB", ())


def is_an_inflected_verb(key: str) -> bool:
    return "VERB" in lemmas(key) and not is_a_plain_verb(key)


def is_a_participle(key: str) -> bool:
    return key.endswith("ing") and is_an_inflected_verb(key)


def tells_what_is_done(key: str) -> bool:
    return is_an_inflected_verb(key) and "NOUN" not in lemmas(key)


def utmost(key: str) -> str:
    """The larger of some things is the largest."""
    return f"{key[:-2]}est" if key.endswith("er") and key not in lemmas(key).get("ADJ", (key,)) else key


def adds_nothing(key: str, small: frozenset[str]) -> bool:
    """One of the `small` words, or an adverb such as "presently"."""
    return key in small or (key.endswith("ly") and lemmas(key).keys() == {"ADV"} and key not in HEDGES)
