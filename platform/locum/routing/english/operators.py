"""Words that work on a value: conditions, comparisons and differences. In a formula here, `{}` is that value."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from locum.routing.english.clauses import Clause
from locum.routing.english.numbers import is_ambiguous, read_number
from locum.routing.english.vocabulary import DIRECTIONS, JOINERS, LESS, MORE_OF, NEGATIONS, PREPOSITIONS, SUBORDINATORS
from locum.routing.english.words import Word

_IF = re.compile(
    r"(?i)(?<!check )(?<!see )(?<!know )(?<!me )(?<!out )(?<!ask )(?<!what )(?<!even )(?<!confirm )"
    r"(?<!wondering )(?<!asking )(?<!checking )"
    r"(?<!wonder )\b(?:but )?(?:only )?(?:if(?! you\b| possible| that.?s (?:ok|all ?right))|(unless)"
    r"|provid(?:ed|ing)(?: that)?|a?so? long as|assuming)\b"
)
_ELSE = re.compile(r"(?i)[\s,;.]*\b(?:otherwise|or else|if not)\b[\s,]*")
_SO = re.compile(r"(?i)(?:so|yes|not)\b")
_ASKS = re.compile(
    rf"(?i)\s+(?!(?:{'|'.join(sorted(PREPOSITIONS | SUBORDINATORS | JOINERS - {'+'}))}|or|than|late|early)\b|\d)"
)
"""What follows a condition is a request, and not more of the condition."""
_ENDS = re.compile(r"(?i)[,;:?!]\s|\.\s|\sthen\s|\s-\s|$")
_COMPARES = {
    "<": "under|below|(?:less|fewer|lower|cheaper) than",
    ">": "over|above|exceeds?|(?:more|greater|higher) than",
    ">=": "at least",
    "<=": "at most",
}
_SHARES = {"half": 2, "third": 3, "quarter": 4}
_TIMES = {"double": "2", "twice": "2", "triple": "3", "halve": "0.5", "half": "0.5"}


class Part(NamedTuple):
    text: str
    condition: str = ""
    negated: bool = False


def parts_of(text: str, is_condition: Callable[[str], bool]) -> Iterator[Part]:
    """A message, cut so that each piece has at most one condition."""
    if (found := _IF.search(text)) is None:
        yield from [Part(text)] if re.search(r"\w", text) else []
        return
    before, rest, unless = text[: found.start()], text[found.end() :].lstrip(), bool(found[1])
    end = next(_ENDS.finditer(rest)).start()
    leads = bool(re.search(r"(?i)(?:^|[.?!;]|\band|\bthen|\bso)\W*$", before))
    if leads and (short := _SO.match(rest)):
        end = short.end()
    elif leads and not is_condition(rest[:end]):
        cuts = [each.start() for each in re.finditer(r"\s", rest[:end])][:20]
        end = next((cut for cut in reversed(cuts) if _ASKS.match(rest, cut) and is_condition(rest[:cut])), end)
    then, otherwise = [*_ELSE.split(re.sub(r"(?i)^\W*(?:then\b)?\s*", "", rest[end:]), maxsplit=1), ""][:2]
    first = len(before) if leads else max((each.end() for each in re.finditer(r"[.?!;]\s", before)), default=0)
    yield from parts_of(re.sub(r"(?i)\W*\b(?:and|then|so)\W*$", "", before[:first]), is_condition)
    yield Part(then if leads else before[first:].rstrip(" ,"), rest[:end].rstrip(".?! "), unless)
    yield from parts_of("" if leads else then, is_condition)
    yield from [Part(otherwise, rest[:end], not unless)] if re.search(r"\w", otherwise) else []


def is_negated(clause: Clause) -> bool:
    return sum(word.key in NEGATIONS and not word.capital for word in clause.words) % 2 == 1


def comparison(text: str) -> tuple[str, str] | None:
    """The test that it makes, and the rest of its words."""
    for sign, words in _COMPARES.items():
        found = re.search(rf"(?i)\b(?:{words}) \$?([\w.,]*\w)(?: dollars| units)?", text)
        if found and (number := read_number(found[1])) is not None and not is_ambiguous(found[1]):
            return f"{{}} {sign} {number:f}", text[: found.start()] + text[found.end() :]
    return None


def difference(words: Sequence[Word], figures: Collection[str]) -> tuple[str, str] | None:
    """How it changes an amount, and the word that says by how much. `figures` may be that word."""
    said = ["", "", *(word.key if not word.capital else "" for word in words)]
    sign = bool(MORE_OF & {*said}) - bool(LESS & {*said})
    if any(before == "to" and each in figures for before, each in pairwise(word.text for word in words)):
        return None
    for place, word in enumerate(words, start=2):
        before, after, number = said[place - 1], said[place + 1 : place + 3], read_number(word.text)
        if "by" in said[place - 2 : place] and said[place] in _SHARES:
            return (f"{{}} * (1 {'+' if sign > 0 else '-'} 1 / {_SHARES[word.key]})", word.text) if sign else None
        if said[place] in _TIMES:
            return f"{{}} * {_TIMES[word.key]}", word.text
        if not sign or before in ("to", "from") or (before == "at" and not DIRECTIONS & {*after}):
            continue
        if word.is_a_share and (share := read_number(re.sub(r" ?(?:%|percent)", "", word.key))):
            return f"{{}} * {1 + sign * share / 100:f}", word.text
        relative = before in DIRECTIONS | {"by"} or DIRECTIONS & {*after}
        if number is not None and word.text in figures and relative and not is_ambiguous(word.text):
            return f"{{}} {'+' if sign > 0 else '-'} {number:f}", word.text
    return None


def likened(text: str) -> tuple[str, str] | None:
    """Of "make A's the same as B's": the request up to its value, and whose value it is to be."""
    whose = r"(?:that of )?(.+?)(?:['\u2019]s)?\W*"
    if found := re.fullmatch(rf"(?i)(?:please )?(?:give|make) (.+?) the same ([a-z ]+?) as {whose}", text):
        return f"set the {found[2]} of {found[1]} to", found[3]
    found = re.fullmatch(rf"(?i)(.+?) (?:to )?(?:the same as|match|equal to) {whose}", text)
    return (f"{found[1]} to", found[2]) if found else None
