"""A request as words, each marked by how familiar it is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from locum.routing.english.dates import DATE
from locum.routing.english.numbers import SPELT_NUMBER, is_number
from locum.routing.english.vocabulary import COMMON_WORDS, FUNCTION_WORDS, SHORTHAND

MAX_CHARACTERS = 2000
"""Of a longer message, only the opening and the ending are read, so that the work on any message is bounded."""
ENDING = 500

# A URL, or words with slashes that have a digit, a dot or a second slash among them. "Either/or" is two words.
_PATH = (
    r"(?<![\w./~:-])(?=[\w.~:-]{0,200}+/)(?:https?://[!-~]{1,500}[\w/]|\./(?!\S)|(?=[\w./~-]{0,200}[A-Za-z]{2})(?![\d.]+/(?:each|unit|day|month|year)\b)"
    r"(?=[.~/]|[\w./-]{0,200}(?:[\d_]|\.\w)|[\w-]+/[\w-]+/)[\w.~-]{0,200}(?:/[\w.~-]{1,200})+(?<!\.))"
)
_TOKEN = re.compile(
    f"{_PATH}|{DATE}|{SPELT_NUMBER}"
    + r"""
      | (?<![\w.,])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w]|,\d)   # 1,200.50
      | (?<![\w.,])\d+(?:\.\d{3})*,\d\d?(?![\w]|[.,]\d)               # 1.200,50
      | (?<![\w)])-[$\u20ac\u00a3]?\d[\d.,]*\b | \d[\d.]*\ ?(?:%|percent\b)   # not amounts: -5, 10%
      | \b\d+(?=[xX]\b) | (?<=\d)[xX]\b | \b[xX](?=\d+\b) | \u00d7     # 10x, x10
      | [A-Z][a-z]+\+(?![\w+])(?:['\u2019]s\b)?   # a name that ends in a plus
      | \w+(?:[-'\u2019.@]\w+|(?<=\b\w)[/&]\w+|(?<=\d)[:/]\d+|(?<=[A-Z])&[A-Z]\b)*
      | [.?!;:,/+&()\n\u2013\u2014-]""",
    re.VERBOSE,
)
_POSSESSIVE = re.compile(r"['\u2019]s$", re.IGNORECASE)
_QUOTATION = re.compile(
    r"""(?<!\w)(?:["\u201c`][^"\u201c\u201d`]+["\u201d`]|['\u2018](?!\d).+?['\u2019](?!\w))|^>.*"""
    r"|^[^\w\n]{0,8}(?i:user|assistant|human|ai):(?s:.*)",  # A transcript, to the end of the message.
    re.M,
)
_QUOTED_NAME = re.compile(
    r"""(?<!\w)["'\u2018\u201c](\w[^\s"\u201d]*?(?: [^\s"\u201d]+?){0,4}?)["'\u2019\u201d](?!\w)"""
)
_DOUBLED = re.compile(r"(.)\1")
_ENDINGS = re.compile(r"(?:ing|ed|es|s|ly|e)$")
_SENTENCE_ENDS = frozenset(".?!:\n")


class Kind(Enum):
    MARK = auto()
    """Punctuation, or a figure that is no plain amount."""
    TIME = auto()
    FUNCTION = auto()
    COMMON = auto()
    DOMAIN = auto()
    """A word of the skills' examples that is not everyday English."""
    TYPO = auto()
    """One slip away from a known word."""
    NOVEL = auto()


@dataclass(frozen=True, eq=False)
class Word:
    text: str
    start: int
    end: int
    key: str
    """Lower case, without apostrophes, and with a typo put right."""
    kind: Kind
    capital: bool
    """Written with a capital where a sentence does not need one."""
    quoted: bool
    money: bool
    """Written after a currency's sign."""

    @property
    def is_a_share(self) -> bool:
        return self.kind is Kind.MARK and self.key.endswith(("%", "percent"))


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """Crude, but the same on both sides of every comparison."""
    root = re.sub(r"ie[sd]$", "y", word)
    for _ in range(2):
        if len(shorter := _ENDINGS.sub("", root)) >= 3:
            root = shorter
    return root[:-1] if len(root) > 3 and root[-1] == root[-2] else root


def keys(text: str) -> list[str]:
    return list(_keys(text) if len(text) <= 200 else _keys_of_a_long_text(text))


@lru_cache(maxsize=65536)
def _keys(text: str) -> tuple[str, ...]:
    return tuple(_key(token) for token in _TOKEN.findall(text) if token[0].isalnum())


_keys_of_a_long_text = lru_cache(maxsize=64)(_keys.__wrapped__)


def folded(text: str) -> str:
    """Without accents."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def without_possessive(text: str) -> str:
    return _POSSESSIVE.sub("", text)


def _key(token: str) -> str:
    return token.casefold().replace("'", "").replace("\u2019", "")


def _is_slip(typed: str, word: str) -> bool:
    """A new letter in a short word mostly makes another word. Dropping, doubling or swapping one does not."""
    if typed[0] != word[0]:
        return False
    if len(typed) > len(word):
        return len(typed) > 7 or _DOUBLED.sub(r"\1", typed) == _DOUBLED.sub(r"\1", word)
    return len(typed) > 5 or Counter(typed) <= Counter(word)


_EVERYDAY = FUNCTION_WORDS | COMMON_WORDS
_COMMON_STEMS = frozenset(stem(word) for word in COMMON_WORDS)


class Vocabulary:
    def __init__(self, sentences: Iterable[str]) -> None:
        words = {part for sentence in sentences for key in keys(sentence) for part in key.split("-")}
        self._stems = {stem(word) for word in words if word.isalpha()}
        known = [*sorted(words), *sorted(FUNCTION_WORDS), *sorted(COMMON_WORDS)]
        self._spellings = [word for word in dict.fromkeys(known) if word.isalpha() and len(word) >= 4]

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
        tokens = list(_TOKEN.finditer(text))
        # In a message that is all capitals, a capital marks nothing.
        shouted = not any(token[0].islower() for token in tokens) and len(tokens) > 3
        names = {offset for found in _QUOTED_NAME.finditer(text) for offset in range(*found.span(1))}
        quotations = {offset for found in _QUOTATION.finditer(text) for offset in range(*found.span())}
        words: list[Word] = []
        for token in tokens:
            opens = not words or words[-1].text in _SENTENCE_ENDS
            key, kind = self._classify(token[0])
            if kind is not Kind.MARK and token.start() in names:
                key, kind = _key(token[0]), Kind.NOVEL
            capital = token[0][0].isupper() and not (
                opens or shouted or key in ("i", "im", "ive", "id", "ill", "ok", "x")
            )
            quoted = token.start() in quotations
            money = text[max(token.start() - 2, 0) : token.start()].rstrip().endswith(("$", "\u20ac", "\u00a3"))
            words.append(Word(token[0], token.start(), token.end(), key, kind, capital, quoted, money))
        return words

    @lru_cache(maxsize=8192)  # noqa: B019 - Examples use the same words many times.
    def _classify(self, token: str) -> tuple[str, Kind]:
        key = _key(token)
        if key in ("x", "\u00d7"):
            return "x", Kind.FUNCTION
        if "/" in token and re.fullmatch(_PATH, token):
            return key, Kind.NOVEL
        if (not token[0].isalnum() and token[0] != "_") or key.endswith(("%", "percent")):
            return key, Kind.MARK
        if re.fullmatch(DATE, token):
            return key, Kind.FUNCTION if key == "today" else Kind.TIME
        if re.fullmatch(SPELT_NUMBER, token) and not is_number(token):
            return key, Kind.MARK
        contracted = re.sub(r"['\u2019](?:s|d|ll|re|ve)$", "", token.casefold())
        if kind := self._known(key) or self._known(contracted):
            return key, kind
        if "-" in key and all(self._known(part) for part in key.split("-")):
            return key, Kind.DOMAIN
        if key in SHORTHAND and not token.isupper():
            return SHORTHAND[key], Kind.FUNCTION
        if key.isalpha() and 4 <= len(key) <= 30:
            slips = 1 if len(key) < 8 else 2
            near = process.extract(key, self._spellings, scorer=OSA.distance, score_cutoff=slips)
            for spelling, _, _ in near:
                if _is_slip(key, spelling):
                    return spelling, Kind.TYPO
            for cut in range(2, len(key) - 2):
                if key[:cut] in FUNCTION_WORDS and key[cut:] in _EVERYDAY and len(key) > 6:
                    return f"{key[:cut]} {key[cut:]}", Kind.TYPO
        return key, Kind.NOVEL

    def _known(self, key: str) -> Kind | None:
        if key in FUNCTION_WORDS:
            return Kind.FUNCTION
        if stem(key) in self._stems:
            return Kind.DOMAIN
        return Kind.COMMON if stem(key) in _COMMON_STEMS else None
