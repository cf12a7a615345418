"""Dates as people type them."""

import re
from contextvars import ContextVar
from datetime import date, datetime, time
from functools import lru_cache

_MONTH = r"(?:(?:jan|febr?)(?:uary)?|march|apr(?:il)?|may|ju(?:ne|ly)|aug(?:ust)?|(?:sept?|nov|dec|octo?)(?:\w*ber)?)"
_DAY, _WEEKDAY = r"\d\d?(?:st|nd|rd|th)?", r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_ONE_DAY = (
    rf"(?:day[ ](?:before|after)[ ])?(?:yesterday|tomorrow)|today|(?:last|next)[ ]{_WEEKDAY}|\w+[ ](?:day|week)s?[ ]ago"
    rf"|(?:{_DAY}[ ](?:of[ ])?{_MONTH}|{_MONTH}[ ]{_DAY})(?:,?[ ]20\d\d)?"
)
DATE = rf"(?i:\b(?:{_ONE_DAY}|(?:last|next|this|on)[ ](?:{_WEEKDAY}|week|month|quarter|year)|\d\d?/\d\d?/\d+)\b)"
"""Words that name a time, whether or not that is one certain day."""

TODAY: ContextVar[date | None] = ContextVar("today", default=None)
"""The day where the user is. Where that is not known, only a date in ISO form is read."""


def read_date(said: str) -> str | None:
    try:
        return date.fromisoformat(said).isoformat() if "-" in said else _named(said.lower(), TODAY.get())
    except ValueError:
        return None


@lru_cache(maxsize=256)
def _named(said: str, today: date | None) -> str | None:
    if today is None or not re.fullmatch(_ONE_DAY, said):
        return None
    from dateparser import parse

    found = parse(said, languages=["en"], settings={"RELATIVE_BASE": datetime.combine(today, time())})
    return found.date().isoformat() if found else None
