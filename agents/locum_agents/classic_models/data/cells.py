"""Numbers and dates as spreadsheets spell them. A file's clear cells settle how its unclear ones are read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal

MAX_INTEGER = 999_999_999

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_TIME = re.compile(r"[T ]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?$", re.I)
_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)")
_DECORATION = re.compile(r"US\$|\$|USD")
_SPACING = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3}(?!\d))")


def decimal_mark(amounts: Iterable[str]) -> str | None:
    """The mark that a file puts before cents, if it shows one and only one."""
    marks = {found[1] for amount in amounts if (found := re.search(r"([.,])\d{1,2}\D*$", amount))}
    return marks.pop() if len(marks) == 1 else None


def day_first(dates: Iterable[str]) -> bool | None:
    """Whether a file writes the day before the month, if its dates show it."""
    found = [each for text in dates if (each := _NUMERIC_DATE.fullmatch(_TIME.sub("", text)))]
    votes = {True for each in found if int(each[1]) > 12 or each[2] == "."} | {
        False for each in found if int(each[3]) > 12
    }
    return votes.pop() if len(votes) == 1 else None


def read_integer(text: str) -> int:
    digits = _SPACING.sub("", text)
    if re.fullmatch(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+)", digits):
        digits = re.sub(r"[.,]", "", digits)
    if not (whole := re.fullmatch(r"\+?([0-9]{1,12})(?:[.,]0{1,2})?", digits)) or int(whole[1]) > MAX_INTEGER:
        raise ValueError(f"is not a whole number from 0 to {MAX_INTEGER:,}")
    return int(whole[1])


def read_money(text: str, mark: str | None) -> Decimal:
    bare = _SPACING.sub("", _DECORATION.sub("", text).strip())
    if mark is None and re.fullmatch(r"\d{1,3}[.,]\d{3}", bare):
        raise ValueError("could be thousands or a fraction; write it with two decimals")
    mark = mark or decimal_mark([bare]) or "."
    group = "," if mark == "." else "."
    pattern = rf"([0-9]{{1,9}}|[1-9][0-9]{{0,2}}(?:\{group}[0-9]{{3}}){{1,2}})(?:\{mark}([0-9]{{1,2}})0*)?"
    if not (found := re.fullmatch(pattern, bare)):
        raise ValueError(f"is not an amount in dollars and cents, such as 1200{mark}50")
    return Decimal(f"{found[1].replace(group, '')}.{found[2] or ''}").quantize(Decimal("0.01"))


def read_date(text: str, days_first: bool | None) -> date:
    bare = _TIME.sub("", text).strip()
    parts: tuple[str, str, str] | None = None
    if found := re.fullmatch(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})", bare) or re.fullmatch(
        r"(\d{4})(\d\d)(\d\d)", bare
    ):
        parts = found[1], found[2], found[3]
    elif found := _NUMERIC_DATE.fullmatch(bare):
        if days_first is None and int(found[1]) != int(found[3]):
            raise ValueError("could have the day or the month first; write dates as year-month-day")
        parts = (found[4], found[3], found[1]) if days_first else (found[4], found[1], found[3])
    elif len(words := re.findall(r"[a-z]{3,}|\d+", bare.lower())) == 3 and (month := _month(words)):
        first, second = (word for word in words if word.isdigit())
        parts = (first, month, second) if len(first) == 4 else (second, month, first)
    if parts:
        year, month_number, day = map(int, parts)
        with suppress(ValueError, OverflowError):
            return date(year if len(parts[0]) > 2 else year + (2000 if year < 70 else 1900), month_number, day)
    raise ValueError("is not a date, such as 2024-03-31")


def _month(words: list[str]) -> str | None:
    named = [word for word in words if not word.isdigit()]
    numbers = [str(number) for number, month in enumerate(_MONTHS, 1) if len(named) == 1 and month.startswith(named[0])]
    return numbers[0] if numbers else None
