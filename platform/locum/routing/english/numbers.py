"""Numbers as people type them."""

import re
from decimal import Decimal
from functools import lru_cache

from text_to_num import text2num

_SCALES = {"dozen": 12, "grand": 1000, "lakh": 100_000}
"""Those that the library lacks."""
_SCALE = rf"(?:hundred|thousand|[mb]illion|{'|'.join(_SCALES)})\b"
_SMALL = r"(?:one|two|three|five|ten|eleven|twelve|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)t(?:y|een)"
_SMALL += r"|four|six|seven|eight|nine)\b"
_PART = r"(?:half|quarters?|thirds?|point|cents?|pence|crores?|mil|mn?|bn)\b"
_JOINT = r"(?:[ -]|(?<=d)[ ]and[ ]|[ ]and[ ]a[ ](?=half|quarter|third))"
SPELT_NUMBER = (
    r"(?i:\b\d[\d.,]{0,40}(?:[ ]\w+)?[ ]and[ ]\w+(?:[ -]\w+)?[ ](?:cents?|pence)\b)|"
    rf"(?i:\b(?:(?:half|quarter|third)(?:[ ]of)?(?:[ ]a)?(?=[ ]{_SCALE})|{_SMALL}|{_SCALE}"
    rf"|(?!(?:19|20)\d\d[ ]grand)\d[\d.,]{{0,40}}(?=[ ](?:{_SCALE}|and[ ]a[ ]half|cents?\b|pence|crore|mil\b|bn\b)))"
    rf"(?:{_JOINT}(?:{_SMALL}|{_SCALE}|{_PART}))+)"
)
"""Words that make one number. It is read wholly or not at all, and never in part."""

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
    if words in ("one", "ones", "grand") or len(words) > 80 or words[-1:].isdigit():
        return None
    count, _, scale = words.rpartition(" ")
    try:
        if scale in _SCALES or (re.fullmatch(_SCALE, scale) and re.match(r"\d|half\b", count)):
            times = (
                Decimal("0.5")
                if count in ("half", "half a")
                else read_number(count if count not in ("", "one") else "1")
            )
            return times and times * (_SCALES.get(scale) or int(text2num(f"one {scale}", "en")))
        return Decimal(text2num(f"one {words}" if re.match(_SCALE, words) else words, "en"))
    except ValueError:
        return None


def currency_in(text: str) -> str | None:
    """The currency that is named beside an amount."""
    return next((code for code, sign in _CURRENCIES.items() if sign.search(text)), None)
