"""Numbers as people type them."""

import re
from decimal import Decimal
from functools import lru_cache

_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNITS = dict(zip(f"{_SMALL} {_TENS}".split(), [*range(1, 20), *range(20, 100, 10)], strict=True))
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "grand": 1000, "million": 1_000_000}

_WORD = rf"(?:{'|'.join([*_UNITS, *_SCALES])})\b"
_DIGITS_BEFORE_SCALE = rf"\d[\d.]*(?=[ ](?:{'|'.join(_SCALES)})\b)"
SPELT_NUMBER = rf"(?i:\b(?:half[ ]a[ ]dozen\b|(?:{_WORD}|{_DIGITS_BEFORE_SCALE})(?:(?:[ -]|(?<=d)[ ]and[ ]){_WORD})+))"
"""A number in several words, which is read as one."""

_CURRENCIES = {
    code: re.compile(rf"{sign}|(?<![a-z])(?:{code}|{words})\b", re.IGNORECASE)
    for code, sign, words in (
        ("EUR", "\u20ac", "euros?"),
        ("GBP", "\u00a3", "pounds?|quid"),
        ("JPY", "\u00a5", "yen"),
        ("USD", r"\$", "dollars?|bucks"),
    )
}
_POINT = re.compile(r"(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?", re.ASCII)
_COMMA = re.compile(r"(?:\d+|\d{1,3}(?:\.\d{3})+),\d\d?", re.ASCII)
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}", re.ASCII)


@lru_cache(maxsize=1024)  # Each of a message's words is tried against many parameters.
def read_number(word: str) -> Decimal | None:
    if (spelt := _spelt(word.casefold())) is not None:
        return spelt
    digits, scale = (word[:-1], 1000) if word[-1:] in ("k", "K") else (word, 1)
    if len(digits) > 40:
        return None
    if _POINT.fullmatch(digits):
        return Decimal(digits.replace(",", "")) * scale
    return Decimal(digits.replace(".", "").replace(",", ".")) * scale if _COMMA.fullmatch(digits) else None


def is_number(word: str) -> bool:
    return read_number(word) is not None


def is_ambiguous(word: str) -> bool:
    """1.200 is twelve hundred in some countries."""
    return bool(_THOUSANDS_OR_FRACTION.fullmatch(word))


def ambiguity_in(text: str) -> str:
    """A sentence that names it, with a space after; or nothing."""
    for word in filter(is_ambiguous, re.findall(r"\d[\d.,]*\d", text)):
        return f"{word} could mean {word.replace('.', '')} or {Decimal(word).normalize():f}. "
    return ""


def _spelt(words: str) -> Decimal | None:
    """On its own, "one" is mostly not a number, and neither is "grand"."""
    if words in ("one", "grand") or len(words) > 80 or words[-1:].isdigit():
        return None
    if words == "half a dozen":
        return Decimal(6)
    total = group = Decimal(0)
    for word in re.split(r" and |[ -]", words):
        if word in _UNITS or _POINT.fullmatch(word):
            group += _UNITS.get(word) or Decimal(word.replace(",", ""))
        elif word not in _SCALES:
            return None
        elif _SCALES[word] < 1000:
            group = (group or 1) * Decimal(_SCALES[word])
        else:
            total, group = total + (group or 1) * _SCALES[word], Decimal(0)
    return total + group


def currency_in(text: str) -> str | None:
    """The currency that is named beside an amount."""
    return next((code for code, sign in _CURRENCIES.items() if sign.search(text)), None)
