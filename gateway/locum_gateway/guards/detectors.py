"""Find what a guard looks for. Every repeat is bounded or possessive, so that time grows with the text alone."""

import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import re2

from locum.estate.config.gateway import PatternGuard

Span = tuple[int, int]

_WORD_CHARACTERS = string.ascii_letters + string.digits + "._%+-@/=~"
_TAIL = 64

# A value may follow an escape in JSON, such as \n.
_STARTS = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_SECRET_SIGN = re.compile(r"eyJ|[sr]k[-_]|A[KS]IA|gh[pousr]_|github_pat|glpat|xox|AIza|hf_|earer |-----BEGIN")
_SECRET = re.compile(
    _STARTS + r"(?:eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+|sk-[\w-]{20,}+|[sr]k_(?:live|test)_\w{16,}+|A[KS]IA[A-Z0-9]{16}\b"
    r"|gh[pousr]_\w{30,}+|github_pat_\w{30,}+|glpat-[\w-]{20,}+|xox[abprs]-[\w-]{10,}+|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}+)"
    r"|(?<=[Bb]earer )[\w~+/=-][\w.~+/=-]{19,}+"
    # No group is repeated possessively: early releases of Python 3.11 then end the match in the wrong place.
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----(?:(?!-----END).){0,8000}(?:-----END [A-Z ]{0,40}-----)?",
    re.ASCII | re.DOTALL,
)
_KEY_HEADING = re.compile(r"-----(?:BEGIN|END)[A-Z -]{0,48}\Z")

_EMAIL = re.compile(
    r"(?:(?<=\\[nrt])|(?<![\w.%+\\-]))[\w.%+-]{1,64}+@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}){0,8}\.[A-Za-z]{2,24}\b",
    re.ASCII,
)

# Only the groupings that cards are printed in, so that a list of shorter numbers is not one.
_CARD = re.compile(
    r"(?<![\d$€£])(?<!\d[.,])(?=([2-6]\d{12,18}|[2-6]\d{3}([ -])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))"
    r"(?!\d|[.,]\d\d\b))",
    re.ASCII,
)
_CARD_SIGN = re.compile(r"\d{4}[ -]?\d{4}", re.ASCII)
_CARD_NETWORKS = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12,17}|(?:35|6[0245])\d{14,17}"
)
_CARD_TAIL = re.compile(r"\d[\d .,-]{0,26}\Z", re.ASCII)

_IBAN = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))([A-Za-z]{2})\d\d(?= ?[A-Za-z0-9]{4})", re.ASCII)
_IBAN_TAIL = re.compile(r"[A-Za-z]{2}\d\d[A-Za-z0-9 ]{0,40}\Z", re.ASCII)
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO",
        16: "BE",
        18: "DK FI FO GL NL",
        19: "MK SI",
        20: "AT BA EE KZ LT LU XK",
        21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA",
        23: "AE GI IL IQ TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG",
        25: "LY PT ST",
        26: "IS TR",
        27: "FR GR IT MC MR SM",
        28: "AL AZ BY CY DO GT HU LB PL SV",
        29: "BR EG PS QA UA",
        30: "JO KW MU",
        31: "MT SC",
        32: "LC",
        33: "RU",
    }.items()
    for country in countries.split()
}


@dataclass(frozen=True)
class Detector:
    find: Callable[[str], Iterator[Span]]
    undecided: Callable[[str], int]
    """Where the end of a text starts that could still grow into a match."""


def _secrets(text: str) -> Iterator[Span]:
    return (found.span() for found in _SECRET.finditer(text)) if _SECRET_SIGN.search(text) else iter(())


def _emails(text: str) -> Iterator[Span]:
    return (found.span() for found in _EMAIL.finditer(text)) if "@" in text else iter(())


def _cards(text: str) -> Iterator[Span]:
    for found in _CARD.finditer(text) if _CARD_SIGN.search(text) else ():
        digits = re.sub(r"\D", "", found[1])
        doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
        if _CARD_NETWORKS.fullmatch(digits) and sum(each // 10 + each % 10 for each in doubled) % 10 == 0:
            yield found.span(1)


def _ibans(text: str) -> Iterator[Span]:
    for found in _IBAN.finditer(text):
        if length := _IBAN_LENGTHS.get(found[1].upper()):
            rest = re.compile(rf"(?: ?[A-Za-z0-9]){{{length - 4}}}(?![A-Za-z0-9])").match(text, found.end())
            moved = (rest[0] + found[0]).replace(" ", "") if rest else "0"
            if rest and int("".join(str(int(character, 36)) for character in moved)) % 97 == 1:
                yield found.start(), rest.end()


def _last_word(text: str) -> int:
    return len(text.rstrip(_WORD_CHARACTERS))


def _last_word_or(tail: re.Pattern[str]) -> Callable[[str], int]:
    def undecided(text: str) -> int:
        found = tail.search(text, max(len(text) - _TAIL, 0))
        return min(found.start(), _last_word(text)) if found else _last_word(text)

    return undecided


BUILT_IN = {
    "secrets": Detector(_secrets, _last_word_or(_KEY_HEADING)),
    "cards": Detector(_cards, _last_word_or(_CARD_TAIL)),
    "ibans": Detector(_ibans, _last_word_or(_IBAN_TAIL)),
    "emails": Detector(_emails, _last_word),
}


def pattern_detector(guard: PatternGuard) -> Detector:
    """RE2 does not backtrack, so an operator's pattern cannot stall the gateway."""
    pattern = re2.compile(guard.pattern)

    def find(text: str) -> Iterator[Span]:
        encodable = text if text.isascii() else text.encode(errors="replace").decode()
        return (found.span() for found in pattern.finditer(encodable) if found.end() > found.start())

    return Detector(find, lambda text: max(len(text) - guard.max_length, 0))
