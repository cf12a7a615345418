"""Words that work on a value: conditions, comparisons and differences. In a formula here, `{}` is that value."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from locum.routing.clauses import Clause
from locum.routing.english.grammar import lemmas
from locum.routing.english.numbers import is_ambiguous, read_number
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    DIRECTIONS,
    ELLIPTIC,
    JOINERS,
    LESS,
    MORE_OF,
    NEGATIONS,
    PREPOSITIONS,
    SUBORDINATORS,
)
from locum.routing.target import Shape
from locum.routing.words import Word

_IF = re.compile(
    r"(?i)(?<!check )(?<!see )(?<!know )(?<!me )(?<!out )(?<!ask )(?<!what )(?<!even )(?<!confirm )"
    r"(?<!asks )(?<!asked )(?<!wondering )(?<!asking )(?<!checking )(?<!sorry )(?<!apologies )"
    r"(?<!wonder )\b(?:but )?(?:only )?(?:if(?! you\b| possible| that.?s (?:ok|all ?right))"
    r"|(unless|(?<=but )not if|except (?:if|where|when))"
    r"|provid(?:ed|ing)(?: that)?|a?so? long as|assuming|in the event that|^should(?= [^?]*,[^?]*$)(?! i | we ))\b"
)
_ELSE = re.compile(r"(?i)[\s,;.]*\b(?:otherwise|or else|if not|failing that)\b[\s,]*")
_SO = re.compile(r"(?i)(?:so|yes|not)\b")
_ASKS = re.compile(
    rf"(?i)\s+(?!(?:{'|'.join(sorted(PREPOSITIONS | SUBORDINATORS | JOINERS - {'+'}))}|or|than|late|early)\b|\d)"
)
"""What follows a condition is a request, and not more of the condition."""
_GOVERNED = re.compile(r"(?i),? (?!and\b|otherwise|or\b|if not|please\W*$|thanks)\w")
_OPENS_A_QUESTION = re.compile(
    r"(?i)(?<=[.?!])\s|\b(?:(?:if|whether|check|see|confirm|make sure|says?|claims?)(?: that)? )+"
)
_NEXT_IF = re.compile(r"(?i)(?:[;.]|,(?= but| and)) (?:but |and )?(?=if (?!not\b)|unless )")
_ENDS = re.compile(r"(?i)[,;:?!]\s|\.\s|\sthen\s|\s-\s|$")
_COMPARES = {
    ">=": "at least|no (?:less|fewer) than|on or after",
    "<=": "at most|no more than|on or before",
    "<": "under|below|before|(?:less|fewer|lower|cheaper|smaller|earlier) than",
    ">": "over|above|after|past|exceeds?|(?:more|greater|higher|bigger|larger|later) than",
    "max": "the (?:most|highest|largest|biggest)",
    "min": "the (?:least|lowest|fewest|smallest)",
}
_SHARES = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_TIMES = {"double": "2", "twice": "2", "triple": "3", "treble": "3", "quadruple": "4", "halve": "0.5"}
TIMES = "times"
FURTHER = DIRECTIONS | {"over", "under"}
_UNITS = ("dollars", "units", "on")

ENOUGH = re.compile(
    r"(?i)\b(?:enough|sufficient|afford|covers?|fits?|keeps?|stays?|room|for (?:it|that|this)"
    r"|(?:have|got)(?= th)|(?:takes?|puts?|push(?:es)?)(?= \w+ over))\b"
)
"""A condition with one of these is about what the change itself would take."""
TOO_LITTLE = re.compile(r"(?i)\b(?:takes?|puts?|push(?:es)?) \w+ over\b")
TOTAL = re.compile(r"(?i)\b(?:in total|in all|altogether|all together|between them|combined|total(?:led)?|add up)\b")
THAT_AMOUNT = re.compile(r"(?i)\b(?:of (?:that|it|this)|that (?:amount|much|many)|it (?:all|off))\b")
THE_ONES = re.compile(
    r"(?i)\b(?:the ones|(?:(?:any|all|each) )?(?:(?:of )?(?:those|these)|of them)|(?<=which )ones|any(?= that))\b"
)
TO_A_LEVEL = re.compile(
    r"(?i)\b(?:the (?:difference|shortfall)|what(?:ever)?.?s needed|whatever (?:it takes|we need)"
    r"|(?:so|until)(?: that)? (?:we have|there are|we.re at))\b"
)
RELATIVE = re.compile(r"(?i),? (?:that|which|who|whose|where|with|belong(?:s|ing)? to)\b(?:.s\b)?")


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
    # After a dash or a comma it opens a request of its own, unless nothing follows that it could govern.
    if re.search(r"[,:\u2013\u2014-]\s*$", before) and not re.match(r"(?i)but|only", found[0]):
        leads = bool(_SO.match(rest) or _GOVERNED.match(rest, end)) or not is_condition(rest[:end])
    if leads and (short := _SO.match(rest)):
        end = short.end()
    elif leads and not is_condition(rest[:end]):
        cuts = [each.start() for each in re.finditer(r"\s", rest[:end])][:20]
        end = next((cut for cut in reversed(cuts) if _ASKS.match(rest, cut) and is_condition(rest[:cut])), end)
    later = _NEXT_IF.search(rest, end + 1) if leads else None
    rest, further = (rest[: later.start()], rest[later.end() :]) if later else (rest, "")
    then, otherwise = [*_ELSE.split(re.sub(r"(?i)^\W*(?:then\b)?\s*", "", rest[end:]), maxsplit=1), ""][:2]
    first = len(before) if leads else max((each.end() for each in re.finditer(r"[.?!;]\s", before)), default=0)
    yield from parts_of(re.sub(r"(?i)\W*\b(?:and|then|so)\W*$", "", before[:first]), is_condition)
    yield Part(then if leads else before[first:].rstrip(" ,"), rest[:end].rstrip(".?! "), unless)
    yield from parts_of("" if leads else then, is_condition)
    yield from [Part(otherwise, rest[:end], not unless)] if re.search(r"\w", otherwise) else []
    yield from parts_of(further, is_condition)


def last_question(text: str) -> tuple[str, str]:
    """What comes before it, and the question or the claim, without an opening such as "check whether"."""
    text = text.strip(" .?!,;")
    end, start = max((found.span() for found in _OPENS_A_QUESTION.finditer(text)), default=(0, 0))
    return text[:end], text[start:].strip()


def is_elliptic(condition: Clause) -> bool:
    return all(word.key in ELLIPTIC for word in condition.words)


def says_which_way(condition: Clause) -> bool:
    """ "If it has" does, and "if so" does not."""
    return bool(condition.words) and condition.words[-1].key in AUXILIARIES | {"not"} and len(condition.words) > 1


def has_a_condition(text: str) -> bool:
    return bool(_IF.search(text))


def is_idle(text: str) -> bool:
    return bool(
        re.fullmatch(r"(?i)\W*(?:just )?(?:do nothing|don.?t do anything|leave \w+(?: alone| as it is)?)\W*", text)
    )


def is_negated(clause: Clause) -> bool:
    return sum(word.key in NEGATIONS and not word.capital for word in clause.words) % 2 == 1


def alternatives(text: str) -> list[list[str]]:
    """A condition as its alternatives, each of which is the tests that must all hold."""
    return [re.split(r" (?:and|but) ", each) for each in re.sub(r"\beither ", "", text).split(" or ")]


class Comparison(NamedTuple):
    left: str
    sign: str
    """An operator, or `max` or `min`."""
    right: str


def comparisons(text: str) -> Iterator[Comparison]:
    text = re.sub(r"(\S+) or more\b", r"at least \1", re.sub(r"(\S+) or (?:less|fewer)\b", r"at most \1", text))
    for sign, words in _COMPARES.items():
        if found := re.search(rf"(?i)\b(?:{words})\b", text):
            yield Comparison(text[: found.start()], sign, text[found.end() :])


def direction(words: Sequence[Word]) -> str:
    """`+` or `-`, if the words say which."""
    said = {each for word in words if not word.capital for each in (word.key, *lemmas(word.key).get("VERB", ()))}
    return {1: "+", -1: "-"}.get(bool(MORE_OF & said) - bool(LESS & said), "")


class Change(NamedTuple):
    formula: str
    word: Word
    """The one that says by how much."""
    leads: bool
    """Whether what it starts from may follow it, as in "half of" and "5 above"."""
    scales: bool = False
    """Whether it is a multiple of that, and no step up or down from it."""


def difference(words: Sequence[Word], figures: Collection[str]) -> Change | None:
    """How they change an amount. `figures` are the numbers that may say by how much."""
    said, sign = ["", "", *(word.key if not word.capital else "" for word in words), ""], direction(words)
    for place, word in enumerate(words, start=2):
        before, after = said[place - 1], [key for key in said[place + 1 : place + 4] if key not in _UNITS][:2]
        share, number = _share(word) if not word.capital else "", read_number(word.text)
        counts = word.text in figures and not is_ambiguous(word.text) and number is not None
        further = bool(after) and after[0] in FURTHER | {"top"}
        way = ("-" if after[0] in LESS | {"under"} else "+") if further else sign
        if said[place] in _TIMES or (counts and after[:1] == [TIMES]):
            return Change(f"{{}} * {_TIMES.get(word.key) or number}", word, leads=True, scales=True)
        if share and not further and (after[:1] == ["of"] or not (sign and before != "to")):
            return Change(f"{{}} * {share}", word, leads=True, scales=True)
        if share and way and ("by" in said[place - 2 : place] or further or word.is_a_share):
            return Change(f"{{}} * (1 {way} {share})", word, further)
        if share:
            return Change(f"{{}} * {share}", word, leads=True, scales=True)
        if counts and before == "to" and not further:
            return None
        if counts and way and before != "from" and (further or before in DIRECTIONS | {"by"}):
            return Change(f"{{}} {way} {number:f}", word, further)
    return None


def with_another_difference(earlier: Clause, said: Clause, result: Decimal | None) -> str | None:
    """The earlier request with the one figure that is now said, if that is more like its difference than its result."""
    change = difference(earlier.words, [each.text for each in earlier.mentions if each.shape is not Shape.TEXT])
    figures = [word for word in said.words if word.is_a_share or read_number(word.text)]
    plain = not direction(said.words) and all(
        each.shape is not Shape.TEXT and each.before != "to" for each in said.mentions
    )
    if not (change and result and plain and len(figures) == 1 and figures[0].is_a_share == change.word.is_a_share):
        return None
    old, new = read_number(change.word.text), read_number(figures[0].text)
    if not figures[0].is_a_share and not (old and new and new * new < old * result / 2 and old < result):
        return None
    return earlier.text[: change.word.start] + figures[0].text + earlier.text[change.word.end :]


def pronoun_for_an_amount(said: Clause) -> Word | None:
    """The "it" of "raise it by 5"."""
    sets = any(each.before in ("to", "it") for each in said.mentions)
    changes = sets or difference(said.words, [each.text for each in said.mentions])
    if (
        not changes
        or THAT_AMOUNT.search(said.text)
        or any(m.shape is Shape.TEXT and m.strength > 1 for m in said.mentions)
    ):
        return None
    verbs = DIRECTIONS | {*_TIMES, "make", "set", "put", "change", "bring", "take", "move", "to", "by"}
    return next((b for a, b in pairwise(said.words) if b.key in ("it", "that", "theirs") and a.key in verbs), None)


def _share(word: Word) -> str:
    """As a formula: of "10%", "half" or "two thirds"."""
    if word.is_a_share:
        return f"{share / 100:f}" if (share := read_number(re.sub(r" ?(?:%|percent)", "", word.key))) else ""
    count, _, part = word.key.replace("-", " ").rpartition(" ")
    times = 1 if count in ("", "one") else read_number(count)
    return f"{times} / {_SHARES[part.removesuffix('s')]}" if times and part.removesuffix("s") in _SHARES else ""


def likened(text: str) -> tuple[str, str] | None:
    """Of "make A's the same as B's" or "5 above B's": the request up to its value, and whose value it starts from."""
    whose = r"(?:that of |what )?(.+?)(?:['\u2019]s| has)?\W*"
    if found := re.fullmatch(rf"(?i)(?:please )?(?:give|make) (.+?) the same ([a-z ]+?) as {whose}", text):
        return f"set the {found[2]} of {found[1]} to", found[3]
    if found := re.fullmatch(rf"(?i)(.+? to (?:half|double|twice|\w+ times|\S+% of)) (?:the \w+ of )?{whose}", text):
        return found[1], found[2]
    if found := re.fullmatch(rf"(?i)(?:please )?match (.+?) (?:to|with) {whose}", text):
        return f"set {found[1]} to", found[2]
    if found := re.fullmatch(rf"(?i)([^,]+?) (?:to )?(?:the same as|match|equal to) {whose}", text):
        return f"{found[1]} to", found[2]
    found = re.fullmatch(
        rf"(?i)(.+?) (?:to |at )?((?:\S+ dollars|\S*\d\S*) (?:above|below|\w+(?= than)))(?: than)? {whose}",
        text,
    )
    return (f"{found[1]} to {found[2]}", found[3]) if found else None
