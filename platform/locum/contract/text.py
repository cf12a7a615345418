"""Text for people to read, in a terminal or on a page."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from textwrap import shorten

# Control characters other than tab and newline, and the marks that reorder or hide text.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)
# Not \w: a script without spaces would make one word of a figure and its sentence.
_FIGURE = re.compile(
    r"(?:https?://|www\.)[!-~]+|(?<![\w.+-])[\w.+-]++@[\w.-]+|(?<!\w)[A-Za-z_]*+\d\w*+(?:[.,]\d+)*", re.ASCII
)
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?:[\u00a0\u202f]\d{3})+")


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n").replace("\t", "\\t")


def cut_to(text: str, characters: int) -> str:
    """Between words, so that no part of a secret is left where the whole would have been masked."""
    return shorten(text, characters, placeholder="\u2026", break_on_hyphens=False)


def time_left(until: datetime) -> str:
    minutes = max(int((until - datetime.now(UTC)).total_seconds()) // 60, 0)
    return (
        f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min" if minutes else "under a minute"
    )


def as_label(name: str) -> str:
    """`due_date` or `dueDate` as `Due date`."""
    return " ".join(words_of(name)).capitalize() or name


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def with_article(noun: str) -> str:
    return f"{'an' if noun.startswith(tuple('aeio')) else 'a'} {noun}"


def figures_in(text: str) -> Iterator[str]:
    """Each number in one spelling, and each identifier or address."""
    for found in _FIGURE.findall(_SPACED.sub(lambda spaced: re.sub(r"\D", "", spaced[0]), text)):
        figure = found.rstrip(".,;:)\"'").casefold()
        if re.fullmatch(r"\d{1,3}(?:\.\d{3})*,\d\d?|\d+,\d\d?|\d{1,3}(?:\.\d{3}){2,}", figure, re.ASCII):
            figure = figure.replace(".", "").replace(",", ".")
        plain = figure.replace(",", "")
        yield f"{Decimal(plain).normalize():f}" if re.fullmatch(r"\d{1,25}(?:\.\d{1,9})?", plain, re.ASCII) else figure
