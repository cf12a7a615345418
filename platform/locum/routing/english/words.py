"""How English is cut into words, and the forms that those take."""

import re
from functools import lru_cache

from locum.routing.english.dates import DATE
from locum.routing.english.numbers import SPELT_NUMBER, is_number
from locum.routing.english.vocabulary import COMMON_WORDS, FUNCTION_WORDS, SHORTHAND
from locum.routing.words import Kind, Word

# A URL, or words with slashes that have a digit, a dot or a second slash among them. "Either/or" is two words.
_PATH = (
    r"(?<![\w./~:-])(?=[\w.~:-]{0,200}+/)(?:https?://[!-~]{1,500}[\w/]|\./(?!\S)|(?=[\w./~-]{0,200}[A-Za-z]{2})(?![\d.]+/(?:each|unit|day|month|year)\b)"
    r"(?=[.~/]|[\w./-]{0,200}(?:[\d_]|\.\w)|[\w-]+/[\w-]+/)[\w.~-]{0,200}(?:/[\w.~-]{1,200})+(?<!\.))"
)
TOKEN = re.compile(
    f"{_PATH}|{DATE}|{SPELT_NUMBER}"
    + r"""
      | (?<![\w.,])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w]|,\d)   # 1,200.50
      | (?<![\w.,])\d+(?:\.\d{3})*,\d\d?(?![\w]|[.,]\d)               # 1.200,50
      | (?<![\w)])-[$\u20ac\u00a3]?\d[\d.,]*\b | \d[\d.]*\ ?(?:%|percent\b)   # not amounts: -5, 10%
      | \b\d+(?=[xX]\b) | (?<=\d)[xX]\b | \b[xX](?=\d+\b) | \u00d7     # 10x, x10
      | (?<=[a-z]\ )[Nn]o\.(?=\ ?\d)   # no. 5
      | \b[A-Za-z][a-z]+\+(?![\w+])(?:['\u2019]s\b)?   # a name that ends in a plus
      | \w+(?:[-'\u2019.@]\w+|(?<=\b\w)[/&]\w+|(?<=\d)[:/]\d+|(?<=[A-Z])&[A-Z]\b)*
      | [.?!;:,/+&()\n\u2013\u2014-]""",
    re.VERBOSE,
)
_POSSESSIVE = re.compile(r"['\u2019]s$", re.IGNORECASE)
QUOTATION = re.compile(
    r"""(?<!\w)(?:["\u201c`][^"\u201c\u201d`]+["\u201d`]|['\u2018](?!\d).+?['\u2019](?!\w))|^>.*"""
    r"|^[^\w\n]{0,8}(?i:user|assistant|human|ai):(?s:.*)",  # A transcript, to the end of the message.
    re.M,
)
OWNS = re.compile(r"(?i)^(?:their|its)$|\w{2}(?<!what)(?<!who)(?<!how)(?<!here)(?<!it)['\u2019]s$")
SUPERLATIVE = re.compile(r"\w{3,}(?<!inter)(?<!requ)(?<!sugg)est|best|worst|most|least|top|average|median")
_ENDINGS = re.compile(r"(?:ing|ed|es|s|ly|e)$")


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """Crude, but the same on both sides of every comparison."""
    root = re.sub(r"ie[sd]$", "y", word)
    for _ in range(2):
        if len(shorter := _ENDINGS.sub("", root)) >= 3:
            root = shorter
        elif len(root) == 4 and root.endswith(("es", "ed")):
            root = root[:3]
        elif len(root) == 5 and root.endswith("ing"):
            root = f"{root[:2]}e" if root[0] in "aeiou" else root
    return root[:-1] if len(root) > 3 and root[-1] == root[-2] else root


def keys(text: str) -> list[str]:
    return list(_keys(text) if len(text) <= 200 else _keys_of_a_long_text(text))


@lru_cache(maxsize=65536)
def _keys(text: str) -> tuple[str, ...]:
    return tuple(key_of(token) for token in TOKEN.findall(text) if token[0].isalnum())


_keys_of_a_long_text = lru_cache(maxsize=64)(_keys.__wrapped__)


def without_possessive(text: str) -> str:
    return _POSSESSIVE.sub("", text)


def is_possessive(word: Word) -> bool:
    return word.key in POSSESSIVES or bool(_POSSESSIVE.search(word.text) and word.kind is not Kind.FUNCTION)


def key_of(token: str) -> str:
    return token.casefold().replace("'", "").replace("\u2019", "")


ALWAYS_CAPITAL = ("i", "im", "ive", "id", "ill", "ok", "x")
POSSESSIVES = frozenset({"their", "its", "his", "her"})
SHARES = ("%", "percent")
EVERYDAY = FUNCTION_WORDS | COMMON_WORDS
_COMMON_STEMS = frozenset(stem(word) for word in COMMON_WORDS)
_SHORT_SLIPS = {
    slip: word
    for word in ("over", "have", "and", "for", "of", "can", "the", "when", "why", "what", "how", "who", "you")
    for at in range(1, len(word))
    for slip in (word[: at - 1] + word[at] + word[at - 1] + word[at + 1 :], word[:at] + word[at:].lstrip("aeiou"))
    if 2 <= len(slip) <= 3
}
"""Small words with two letters swapped, or a vowel dropped. They are too short to put right by distance."""


def is_everyday(key: str) -> bool:
    """ "Planes" is no form of "plan", although the two have one stem."""
    other = re.search(r"[^sxhoi]es?$", key) and singular(key) not in COMMON_WORDS
    return key in FUNCTION_WORDS or (stem(key) in _COMMON_STEMS and not other)


def by_its_form(token: str) -> tuple[str, Kind] | None:
    """The key and the kind of a token that is no ordinary word."""
    key = key_of(token)
    if key in ("x", "\u00d7"):
        return "x", Kind.FUNCTION
    if key == "no.":
        return "number", Kind.FUNCTION
    if "/" in token and re.fullmatch(_PATH, token):
        return key, Kind.NOVEL
    if (not token[0].isalnum() and token[0] != "_") or key.endswith(SHARES):
        return key, Kind.MARK
    if re.fullmatch(DATE, token):
        return key, Kind.FUNCTION if key == "today" else Kind.TIME
    if re.fullmatch(SPELT_NUMBER, token) and not is_number(token):
        return key, Kind.MARK
    return None


def without_contraction(token: str) -> str:
    return re.sub(r"['\u2019](?:s|d|ll|re|ve)$", "", token.casefold())


def written_out(token: str) -> str | None:
    """The small word that it is short for, or a slip for."""
    key = key_of(token)
    return None if token.isupper() else SHORTHAND.get(key) or (_SHORT_SLIPS.get(key) if token.islower() else None)


def without_vowels(key: str) -> str:
    return re.sub("[aeiou]", "", key)


def singular(key: str) -> str:
    return key.removesuffix("s")


def plural(key: str) -> str:
    return f"{key}s"
