"""Numbers as people type them."""

import re
from decimal import Decimal

_SPELT = dict(
    zip(
        "two three four five six seven eight nine ten eleven twelve dozen fifteen twenty thirty forty fifty".split(),  # noqa: SIM905
        (2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 12, 15, 20, 30, 40, 50),
        strict=True,
    )
)
_POINT = re.compile(r"(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?", re.ASCII)
_COMMA = re.compile(r"(?:\d+|\d{1,3}(?:\.\d{3})+),\d\d?", re.ASCII)
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}", re.ASCII)


def read_number(word: str) -> Decimal | None:
    if (spelt := _SPELT.get(word.casefold())) is not None:
        return Decimal(spelt)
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
