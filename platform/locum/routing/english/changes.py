"""What English says around a request for a change: its reason, its background, and that it corrects another."""

import re
from collections.abc import Collection

from locum.routing.clauses import Clause
from locum.routing.english.sentences import note_in
from locum.routing.english.stance import asks_after
from locum.routing.english.vocabulary import AUXILIARIES, DETERMINERS, JOINERS, QUESTION_WORDS, SUBJECTS
from locum.routing.english.words import keys, without_contraction
from locum.routing.mentions import Mention
from locum.routing.target import Shape

_BEFORE_PROSE = frozenset({":", "-", "\u2013", "\u2014", ",", "because", "reason", "saying"})
_CORRECTS = re.compile(
    r"^(?:(?:and|now|hang on|hold on|no|nope|oh|oops|wait|sorry|ok|hmm|please|(?:can|could) (?:you|we)|lets) )*"
    r"(?:make|change|(?:set|put|bump|call|raise|lower|reduce|increase) (?:that|it|this)|(?:also )?add|remove|drop"
    r"|take .* (?:off|out))\b"
    r"|^(?:no|oops|wait|sorry|hang on|hold on) |\b(?:instead|i meant?|should (?:be|have been)|correction|rather"
    r"|actually|second thoughts?|my (?:mistake|bad)|typo|wrong|mis(?:read|heard|typed)|(?:forgot|omitted) to)\b"
    r"|\bchanged \w+ mind\b|\bmake (?:it|that) \d|\d.* not (?:\d|\w+day\b)|\bredo\b"
)
_REPLACES = re.compile(r"^(?:no|nope|oops|sorry|wait) |\b(?:instead|i meant?|actually|correction|rather|redo)\b")


def sounds_like_a_correction(text: str) -> bool:
    return any(_CORRECTS.search(" ".join(keys(each))) for each in re.split(r"[.!?] ", text))


def replaces_the_last(text: str) -> bool:
    """Whether a whole new request is meant in place of the one before."""
    said = keys(text)
    return bool(_REPLACES.search(" ".join(said))) and {"also", "too", "well", "another"}.isdisjoint(said)


def adds_to_the_last(text: str) -> bool:
    said = set(keys(text))
    return bool(said & {"also", "too", "well", "same", "add"}) and not said & {"new", "separate", "another"}


def asks_for_another(text: str) -> bool:
    more = re.search(r"(?i)^\W*and\b|\b(?:also|too|as well|another|separate|new|second|more|same)\b", text)
    return bool(more) and not re.search(r"(?i)\binstead\b|\bnot \d", text)


def is_background(clause: Clause, whole: Clause, end: int, stop: int) -> bool:
    """ "Ada wants two. Have we any?" gives the background of a question, and no instruction."""
    named = any(each.start == clause.start for each in clause.mentions)
    first = next((word.text for word in clause.words if word.key.isalpha() and word.key not in ("ok", "so", "and")), "")
    if not (named or without_contraction(first) in ("the", "they", "he", "she")):
        return False
    ends = [end, *(place for place in range(clause.start, stop) if whole.words[place].text in ".!,")]
    queried = [word.text for word in whole.words[clause.end : clause.end + 1]] == ["?"] and "you" not in clause.text
    said = {word.key for word in clause.words}
    describes = clause.words[0].key == "the" and "one" in said and said.isdisjoint(AUXILIARIES | {"to", "it"})
    return queried or describes or any(asks_after(whole.words, each) for each in ends)


def prose_span(clause: Clause, unused: Collection[Mention], whole: Clause) -> range | None:
    """The rest of the sentence, where a colon or "because" follows the request's values."""
    words, used = whole.words, [each.end for each in {*clause.mentions} - {*unused}]
    after = range(max(used, default=clause.end), min(clause.end + 1, len(words)))
    note = note_in([word.key for word in words])
    leads = (i for i in after if words[i].key in _BEFORE_PROSE or words[i].quoted)
    if (start := note.stop if note and clause.start < note.start <= clause.end + 1 else next(leads, None)) is None:
        return None
    loosely = start < len(words) and words[start].key == ","
    while start < len(words) and words[start].key in _BEFORE_PROSE:
        loosely, start = loosely and words[start].key == ",", start + 1
    stop = next((i for i in range(start, len(words)) if words[i].text in ".?!;\n"), len(words))
    # It ends where a joining word leads to another code, as in "because it is late and close 4711".
    code = next(
        (each.start for each in whole.mentions if each.shape is Shape.CODE and start < each.start < stop), start
    )
    stop = next((i for i in range(code - 1, start, -1) if words[i].key in JOINERS), stop)
    while stop > start and words[stop - 1].key in JOINERS | {","}:
        stop -= 1
    if start >= stop or (stop < len(words) and words[stop].text == "?" and loosely):
        return None
    # After a mere comma, only a statement is a reason. Anything else may be the next request.
    said = [word.key for word in words[start:stop]]
    states = not AUXILIARIES.isdisjoint(said[1:4]) and said[0] not in QUESTION_WORDS | AUXILIARIES | JOINERS - {
        "but",
        "so",
    }
    states = states or (said[0] in DETERMINERS | SUBJECTS | {"it", "its"} and not QUESTION_WORDS & set(said))
    return range(start, stop) if states or not loosely else None
