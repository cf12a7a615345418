"""Dates as people type them."""

import re
from contextvars import ContextVar
from datetime import date, datetime, time, timedelta

from dateutil.parser import parse

from locum.routing.english.numbers import read_number

_MONTH = r"(?:(?:jan|febr?)(?:uary)?|march|apr(?:il)?|may|ju(?:ne|ly)|aug(?:ust)?|(?:sept?|nov|dec|octo?)(?:\w*ber)?)"
_DAY, _WEEKDAY = r"\d\d?(?:st|nd|rd|th)?", r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_ONE_DAY = (
    rf"(?:day[ ](?:before|after)[ ])?(?:yesterday|tomorrow)|today|(?:last|next)[ ]{_WEEKDAY}|\w+[ ](?:day|week)s?[ ]ago"
    rf"|(?:{_DAY}[ ](?:of[ ])?{_MONTH}|{_MONTH}[ ]{_DAY})(?:,?[ ]20\d\d)?"
)
_SPAN = rf"(?:last|next|this|on)[ ](?:{_WEEKDAY}|week|month|quarter|year)|(?:(?<=\bin[ ])|(?<=\bsince[ ])){_MONTH}"
DATE = rf"(?i:\b(?:{_ONE_DAY}|{_SPAN}|\d\d?/\d\d?/\d+)\b)"
"""Words that name a time, whether or not that is one certain day."""
_DAYS = {"yesterday": -1, "before": -1, "last": -1, "tomorrow": 1, "after": 1, "next": 1}

TODAY: ContextVar[date | None] = ContextVar("today", default=None)
"""The day where the user is. Where that is not known, only a date in ISO form is read."""


def read_date(said: str) -> str | None:
    try:
        return date.fromisoformat(said).isoformat() if "-" in said else _named(said.lower(), TODAY.get())
    except (ValueError, OverflowError):
        return None


def is_a_weekday(word: str) -> bool:
    return bool(re.fullmatch(_WEEKDAY, word.lower()))


def day_meant(said: str, sentence: str) -> str:
    """Of what has happened, "on Friday" is last Friday."""
    past = re.search(r"(?i)\b(?:\w{3,}ed|paid|sent|came|made|got|was|were)\b", sentence)
    return re.sub(rf"(?i)^on(?= {_WEEKDAY})", "last", said) if past else said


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
