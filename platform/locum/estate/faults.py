"""What is wrong in an estate's file, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

Place = tuple[str | int, ...]


class Fault(NamedTuple):
    place: Place
    what: str


def suggestion(given: str, known: Iterable[str]) -> str:
    close = get_close_matches(given, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""
