"""Numbers and dates as spreadsheets spell them. A file's clear cells settle how its unclear ones are read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from dateutil import parser

MAX_INTEGER = 999_999_999

_TIME = re.compile(r"[T ]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?$", re.I)
_DECORATION = re.compile(r"US\$|\$|USD")
_SPACING = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3}(?!\d))")
_EXPONENT = re.compile(r"[0-9](?:[.,][0-9]+)?E[+-]?[0-9]{1,2}", re.I)
# The parser fills in what a text lacks from a default, so a part that was written is the same with both of these.
_DEFAULTS = datetime(2000, 1, 1, 0), datetime(2004, 3, 20, 1)  # noqa: DTZ001


class _Spellings(parser.parserinfo):
    def month(self, name: str) -> int | None:
        """A month's name may be cut anywhere after its third letter."""
        number = super().month(name[:3])
        return number if number and self.MONTHS[number - 1][-1].lower().startswith(name.lower()) else None

    def jump(self, name: str) -> bool:
        """Any separator or short word may stand between the parts, as in 31_Mar_2024."""
        return super().jump(name) or (len(name) < 3 and not name.isdigit())

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """The parser's own century moves with today's date, and a file must always mean the same."""
        return year if century_specified or year > 99 else year + (2000 if year < 70 else 1900)


_SPELLINGS = _Spellings()


def decimal_mark(amounts: Iterable[str]) -> str | None:
    """The mark that a file puts before cents, if it shows one and only one."""
    marks = {found[1] for amount in amounts if (found := re.search(r"([.,])\d{1,2}\D*$", amount))}
    return marks.pop() if len(marks) == 1 else None


def day_first(dates: Iterable[str]) -> bool | None:
    """Whether a file writes the day before the month, if its dates show it."""
    votes: set[bool] = set()
    for text in dates:
        if len(readings := _readings(text)) == 1:
            votes.update(readings)
        if re.match(r"\d\d?\.\d\d?\.", text):
            votes.add(True)
    return votes.pop() if len(votes) == 1 else None


def read_integer(text: str) -> int:
    digits = _SPACING.sub("", text)
    if (number := _exponential(digits)) is not None and number == int(number):
        digits = str(int(number))
    if re.fullmatch(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+)", digits):
        digits = re.sub(r"[.,]", "", digits)
    if not (whole := re.fullmatch(r"\+?([0-9]{1,12})(?:[.,]0{1,2})?", digits)) or int(whole[1]) > MAX_INTEGER:
        raise ValueError(f"is not a whole number from 0 to {MAX_INTEGER:,}")
    return int(whole[1])


def read_money(text: str, mark: str | None) -> Decimal:
    bare = _SPACING.sub("", _DECORATION.sub("", text).strip())
    if (number := _exponential(bare)) is not None:
        bare, mark = f"{number:f}", "."
    if mark is None and re.fullmatch(r"\d{1,3}[.,]\d{3}", bare):
        raise ValueError("could be thousands or a fraction; write it with two decimals")
    mark = mark or decimal_mark([bare]) or "."
    group = "," if mark == "." else "."
    pattern = rf"([0-9]{{1,9}}|[1-9][0-9]{{0,2}}(?:\{group}[0-9]{{3}}){{1,2}})(?:\{mark}([0-9]{{1,2}})0*)?"
    if not (found := re.fullmatch(pattern, bare)):
        raise ValueError(f"is not an amount in dollars and cents, such as 1200{mark}50")
    return Decimal(f"{found[1].replace(group, '')}.{found[2] or ''}").quantize(Decimal("0.01"))


def read_date(text: str, days_first: bool | None) -> date:
    readings = _readings(text)
    if days_first is None and readings.get(True) != readings.get(False):
        raise ValueError("could have the day or the month first; write dates as year-month-day")
    if (day := readings.get(bool(days_first))) is None:
        raise ValueError("is not a date, such as 2024-03-31")
    return day


def _exponential(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _EXPONENT.fullmatch(text) else None


@lru_cache(maxsize=4096)
def _readings(text: str) -> dict[bool, date]:
    """What the text means in a file that puts the day first (True), and in one that does not (False)."""
    bare = _TIME.sub("", text).strip().replace(",", " ")
    named = any(map(_SPELLINGS.month, re.findall(r"[a-z]+", bare.lower())))
    numbers = re.findall(r"\d{1,4}", bare)
    has_year = numbers and (4 in map(len, numbers) or len(numbers[-1]) == 2)
    if not has_year or not (named or re.fullmatch(r"[\d/.-]+", bare)):
        return {}
    year_first, readings = len(numbers[0]) == 4, {}
    for days_first in (True, False):
        with suppress(ValueError, ArithmeticError):
            day, again = (
                parser.parse(bare, _SPELLINGS, dayfirst=days_first and not year_first, default=default, ignoretz=True)
                for default in _DEFAULTS
            )
            # The parser makes anything fit: 32/01/24 as a day in 2032, and the year of "Mar 5-7 2024" as a time.
            leading = day.year if year_first else day.day if days_first or named else day.month
            if day.date() == again.date() and day.hour != again.hour and leading == int(numbers[0]):
                readings[days_first] = day.date()
    return readings
