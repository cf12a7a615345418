"""Dates as people type them."""

import re
from contextvars import ContextVar
from datetime import date, datetime, time, timedelta

from dateutil.parser import parse

from locum.routing.english.numbers import read_number

_MONTH = r"(?:(?:jan|febr?)(?:uary)?|march|apr(?:il)?|may|ju(?:ne|ly)|aug(?:ust)?|(?:sept?|nov|dec|octo?)(?:\w*ber)?)"
_DAY, _WEEKDAY = r"\d\d?(?:st|nd|rd|th)?", r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_OF_A_MONTH = rf"(?:{_DAY}[ ](?:of[ ])?{_MONTH}|{_MONTH}[ ]{_DAY})"
_ONE_DAY = (
    rf"(?:day[ ](?:before|after)[ ])?(?:yesterday|tomorrow)|today|(?:last|next)[ ]{_WEEKDAY}|\w+[ ](?:day|week)s?[ ]ago"
    rf"|{_OF_A_MONTH}(?:,?[ ]20\d\d)?"
)
_SPAN = rf"(?:last|next|this|on)[ ](?:{_WEEKDAY}|week|month|quarter|year)|(?:(?<=\bin[ ])|(?<=\bsince[ ])){_MONTH}"
DATE = rf"(?i:\b(?:{_ONE_DAY}|{_SPAN}|\d\d?/\d\d?/\d+)\b)"
"""Words that name a time, whether or not that is one certain day."""
_DAYS = {"yesterday": -1, "before": -1, "last": -1, "tomorrow": 1, "after": 1, "next": 1}

TODAY: ContextVar[date | None] = ContextVar("today", default=None)
"""The day where the user is. Where that is not known, only a date in ISO form is read."""


def read_date(said: str, *, past: bool = False) -> str | None:
    """Of what is `past`, "on Friday" is last Friday, and "3 May" is the last day that was called so."""
    today, words = TODAY.get(), re.sub(rf"^on(?= {_WEEKDAY})", "last" if past else "on", said.lower())
    try:
        day = date.fromisoformat(said).isoformat() if "-" in said else _named(words, today)
        ahead = past and today and day and day > today.isoformat() and re.fullmatch(_OF_A_MONTH, words)
        return _named(f"{words} {today.year - 1}", today) if ahead and today else day
    except (ValueError, OverflowError):
        return None


def is_a_weekday(word: str) -> bool:
    return bool(re.fullmatch(_WEEKDAY, word.lower()))


def _named(said: str, today: date | None) -> str | None:
    if today is None or not re.fullmatch(_ONE_DAY, said):
        return None
    first, *rest = said.split()
    if said.endswith("ago"):
        count = 1 if first in ("a", "one") else read_number(first)
        days = None if count is None else -int(count) * (7 if "week" in said else 1)
    elif first in ("last", "next"):
        sign = _DAYS[first]
        days = sign * (sign * (parse(rest[0]).weekday() - today.weekday()) % 7 or 7)
    elif said.endswith(("day", "tomorrow")):
        days = sum(_DAYS.get(word, 0) for word in said.split())
    else:
        return parse(said, default=datetime.combine(today, time())).date().isoformat()
    return None if days is None else (today + timedelta(days)).isoformat()
