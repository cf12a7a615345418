"""Read a request into words, and tell those of the examples and of everyday speech from slips and from new ones."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from locum.routing.english.grammar import forms, lemmas
from locum.routing.english.vocabulary import COMMON_WORDS, FUNCTION_WORDS
from locum.routing.english.words import (
    ALWAYS_CAPITAL,
    EVERYDAY,
    QUOTATION,
    SHARES,
    TOKEN,
    by_its_form,
    is_everyday,
    key_of,
    keys,
    stem,
    without_contraction,
    without_vowels,
    written_out,
)
from locum.routing.words import ENDING, MAX_CHARACTERS, Kind, Word

_QUOTED_NAME = re.compile(
    r"""(?<!\w)["'\u2018\u201c](\w[^\s"\u201d]*?(?: [^\s"\u201d]+?){0,4}?)["'\u2019\u201d](?!\w)"""
)
FREQUENT = 5
"""A word that the examples use this often is likely to be typed, and so to be mistyped."""
_DOUBLED = re.compile(r"(.)\1")
_SENTENCE_ENDS = frozenset(".?!:\n")


class Vocabulary:
    def __init__(self, sentences: Iterable[str]) -> None:
        uses = Counter(part for sentence in sentences for key in keys(sentence) for part in key.split("-"))
        words = sorted(word for word in uses if word.isalpha())
        self._stems = set(map(stem, words))
        self._frequent = {word for word in words if uses[word] >= FREQUENT and word not in FUNCTION_WORDS}
        known = [
            *words,
            *sorted(FUNCTION_WORDS),
            *sorted(COMMON_WORDS),
            *(each for word in (*words, *sorted(COMMON_WORDS)) for each in forms(word)),
        ]
        self._spellings = [
            word for word in dict.fromkeys(known) if word.isalpha() and (len(word) > 3 or word in self._frequent)
        ]
        self._spelt = frozenset(self._spellings)
        self._shortened = {rest: word for word in words if len(word) == 4 and len(rest := without_vowels(word)) == 3}

    def read(self, text: str) -> list[Word]:
        return list(self._bounded(text))

    @lru_cache(maxsize=32)  # noqa: B019 - A turn reads its message several times.
    def _bounded(self, text: str) -> list[Word]:
        if len(text) <= MAX_CHARACTERS:
            return self._words(text)
        # A word at either cut may be only part of one. What lies between them ends a sentence.
        rest = len(text) - ENDING
        opening, ending = self._words(text[: MAX_CHARACTERS - ENDING])[:-1], self._words(text[rest:])[1:]
        gap = Word("\n", rest, rest, "\n", Kind.MARK, capital=False, quoted=False, money=False)
        return [*opening, gap, *(replace(word, start=word.start + rest, end=word.end + rest) for word in ending)]

    def _words(self, text: str) -> list[Word]:
        tokens = list(TOKEN.finditer(text))
        # In a message that is all capitals, a capital marks nothing.
        shouted = not any(token[0].islower() for token in tokens) and len(tokens) > 3
        quoted_names = (each for each in _QUOTED_NAME.finditer(text) if not self._is_a_request(each[1]))
        names = {offset for found in quoted_names for offset in range(*found.span(1))}
        quotations = {offset for found in QUOTATION.finditer(text) for offset in range(*found.span())}
        words: list[Word] = []
        for token in tokens:
            opens = not words or words[-1].text in _SENTENCE_ENDS
            key, kind = self._classify(token[0])
            if kind is not Kind.MARK and token.start() in names:
                key, kind = key_of(token[0]), Kind.NOVEL
            capital = token[0][0].isupper() and not (opens or shouted or key in ALWAYS_CAPITAL)
            quoted = token.start() in quotations
            money = text[max(token.start() - 2, 0) : token.start()].rstrip().endswith(("$", "\u20ac", "\u00a3"))
            words.append(
                Word(
                    token[0],
                    token.start(),
                    token.end(),
                    key,
                    kind,
                    capital,
                    quoted,
                    money,
                    kind is Kind.MARK and key.endswith(SHARES),
                )
            )
        return words

    def _is_a_request(self, quoted: str) -> bool:
        """A few words in quotes are a name, unless they are the examples' own words before a number."""
        *said, last = keys(quoted) or [""]
        return (
            bool(said) and last.isdecimal() and all(self._known(each) in (Kind.DOMAIN, Kind.FUNCTION) for each in said)
        )

    @lru_cache(maxsize=8192)  # noqa: B019 - Examples use the same words many times.
    def _classify(self, token: str) -> tuple[str, Kind]:
        key = key_of(token)
        if found := by_its_form(token):
            return found
        if len(key) > 3 and f"{key}e" in self._spelt and key not in self._spelt and not lemmas(key):
            return f"{key}e", Kind.TYPO  # Its stem is known, and it is a slip all the same.
        if kind := self._known(key) or self._known(without_contraction(token)):
            return key, kind
        if "-" in key and all(self._known(part) for part in key.split("-")):
            return key, Kind.DOMAIN
        if meant := written_out(token):
            return meant, Kind.FUNCTION
        bases = (base for part, found in lemmas(key).items() for base in found if part != "NOUN")
        if kind := next(filter(None, map(self._known, bases)), None):
            return key, kind
        meant = self._meant(key, in_lower_case=token.islower()) if key.isalpha() and len(key) <= 30 else None
        return (meant, Kind.TYPO) if meant else (key, Kind.NOVEL)

    def _meant(self, key: str, *, in_lower_case: bool) -> str | None:
        """The word that it is a slip for. A real word is a slip only for one that the examples often use."""
        if in_lower_case and key in self._shortened:
            return self._shortened[key]
        near = process.extract(key, self._spellings, scorer=OSA.distance, score_cutoff=1 if len(key) < 8 else 2)
        # Of two that are as near, the one with the same ending keeps a plural a plural.
        for spelling, slips, _ in sorted(near, key=lambda each: (each[1], each[0].endswith("s") != key.endswith("s"))):
            likely = in_lower_case and slips == 1 and spelling in self._frequent and spelling[0] == key[0]
            if lemmas(key):
                if likely and len(key) > 3 and Counter(key) <= Counter(spelling):
                    return spelling
            elif (len(key) > 3 and _is_slip(key, spelling)) or (
                likely and (len(key) > 4 or sorted(key) == sorted(spelling))
            ):
                return spelling
        halves = ((key[:cut], key[cut:]) for cut in range(2, len(key) - 2) if len(key) > 6 and not lemmas(key))
        return next((f"{first} {rest}" for first, rest in halves if first in FUNCTION_WORDS and rest in EVERYDAY), None)

    def _known(self, key: str) -> Kind | None:
        if key in FUNCTION_WORDS:
            return Kind.FUNCTION
        if stem(key) in self._stems:
            return Kind.DOMAIN
        return Kind.COMMON if is_everyday(key) else None


def _is_slip(typed: str, word: str) -> bool:
    """A new letter in a short word mostly makes another word. Dropping, doubling or swapping one does not."""
    if typed[0] != word[0]:
        return False
    if len(typed) > len(word):
        return len(typed) > 7 or _DOUBLED.sub(r"\1", typed) == _DOUBLED.sub(r"\1", word)
    return len(typed) > 5 or Counter(typed) <= Counter(word)
