"""A word of a request, marked by how familiar it is."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

MAX_CHARACTERS = 2000
"""Of a longer message, only the opening and the ending are read, so that the work on any message is bounded."""
ENDING = 500


class Kind(Enum):
    MARK = auto()
    """Punctuation, or a figure that is no plain amount."""
    TIME = auto()
    FUNCTION = auto()
    COMMON = auto()
    DOMAIN = auto()
    """A word of the skills' examples that is not everyday English."""
    TYPO = auto()
    """One slip away from a known word."""
    NOVEL = auto()


@dataclass(frozen=True, eq=False)
class Word:
    text: str
    start: int
    end: int
    key: str
    """Lower case, without apostrophes, and with a typo put right."""
    kind: Kind
    capital: bool
    """Written with a capital where a sentence does not need one."""
    quoted: bool
    money: bool
    """Written after a currency's sign."""
    is_a_share: bool = False
    """A percentage."""

    @property
    def mended(self) -> str:
        return self.key if self.kind is Kind.TYPO else self.text


def folded(text: str) -> str:
    """Without accents."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def letters_of(text: str) -> str:
    """What spellings of one thing share: "Travel-Log" and "travelog" differ in none of it."""
    return re.sub(r"([a-z])\1(?=[a-z]{2})", r"\1", re.sub(r"[ _-]", "", text.casefold()))
