"""What speaks against reading a clause as a request to a target, and what each such thing costs its score."""

from itertools import chain

from locum.routing.arguments import WEAK, Filled
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.sentences import asks_again
from locum.routing.english.stance import forbids
from locum.routing.target import Shape, Target
from locum.routing.words import Kind

MISSING = 0.3
BORROWED = 0.03
UNUSED_CODE = 0.3
UNUSED_FIGURE = 0.12
UNUSED_NAME = 0.08
UNUSED_PARTY = 0.2
REMARK = 0.25
PART = 0.3
NO_REQUEST = 0.6
GUESSED_NAME = 0.2
PASSED_OVER = 0.4

CODE_UNUSED = "leaves a code unused"
A_REMARK = "is a remark, and not a request"


def doubts_of(target: Target, clause: Clause, filled: Filled, whole: Clause, *, described: bool) -> dict[str, float]:
    """If it is `described`, it has the code that it needs, and a name only says whose that is."""
    part = any(word.kind is not Kind.MARK for word in chain(whole.words[: clause.start], whole.words[clause.end :]))
    guessed = any(each.ordinary and each.is_faint and each not in filled.unused for each in clause.mentions)
    name = max((each.strength for each in filled.unused if each.shape is Shape.TEXT), default=0)
    doubts = {
        f"lacks {', '.join(filled.missing)}": MISSING * bool(filled.missing),
        f"takes {', '.join(filled.borrowed)} from elsewhere in the message": BORROWED * bool(filled.borrowed),
        CODE_UNUSED: UNUSED_CODE * any(each.shape is Shape.CODE for each in filled.unused),
        "leaves a name unused": UNUSED_NAME * min(name, 1 if described else 3),
        "takes an everyday word for a name": (GUESSED_NAME if part else BORROWED) * guessed,
        "passes over a clear value": PASSED_OVER * _passes_over(target, clause, filled, whole),
        "has no place for whom it is": UNUSED_PARTY * _is_for_someone_else(target, clause),
        **_of_its_figures(target, clause, filled),
        **(_of_a_part(target, clause, filled, whole) if part else {}),
    }
    return {why: loss for why, loss in doubts.items() if loss}


def _is_for_someone_else(target: Target, clause: Clause) -> bool:
    """A change that takes one thing and its count has no place for the "them" of "5 for them"."""
    wanted = [each.schema.get("type") for each in target.parameters if each.required]
    counts = any(each.shape is Shape.NUMBER for each in clause.mentions)
    theirs = clause.is_for_people or clause.words[0].key in cues.SOMEONE
    return target.writes and counts and theirs and sorted(map(str, wanted)) == ["integer", "string"]


def _of_its_figures(target: Target, clause: Clause, filled: Filled) -> dict[str, float]:
    numbers = [each for each in target.parameters if each.shape is Shape.NUMBER]
    spare = any(each.shape is Shape.NUMBER and not (each.may_be_a_key or each.is_a_year) for each in filled.unused)
    paid = any(each.currency and each not in filled.unused for each in clause.mentions)
    counts = numbers and all(each.schema["type"] == "integer" and "x-currency" not in each.schema for each in numbers)
    amounts = {str(filled.calls[0].get(each.name)) for each in numbers}
    cued = {word for each in numbers for word in each.before}
    coded = any(m.shape is Shape.CODE and m.text in amounts and m.before not in cued for m in clause.mentions)
    return {
        "leaves a figure unused": UNUSED_FIGURE * (spare and bool(target.parameters)),
        "takes money for a count": UNUSED_FIGURE * (paid and bool(counts)),
        "takes what may be a code for an amount": UNUSED_FIGURE * coded,
    }


def _of_a_part(target: Target, clause: Clause, filled: Filled, whole: Clause) -> dict[str, float]:
    """A few words always look like something. With no argument to show for them, they may be only an aside."""
    empty = all(w.kind in (Kind.FUNCTION, Kind.MARK) and w.key not in cues.POINTING | {cues.EACH} for w in clause.words)
    around = [word.text for word in whole.words[max(clause.start - 1, 0) : clause.end + 1]]
    lone, names = (
        len(clause.words) == 1,
        [filled.calls[0].get(p.name) for p in target.parameters if p.shape is Shape.TEXT],
    )
    keyed = any(each.shape is Shape.NUMBER and each.text in names and len(each.text) < 3 for each in clause.mentions)
    return {
        "only asks again": NO_REQUEST * asks_again([word.key for word in clause.words]),
        "forbids something": NO_REQUEST * (not target.writes and forbids(clause.words)),
        "searches for another kind's name": NO_REQUEST
        * (target.searches and any(m.other_kinds & {*target.required} for m in whole.mentions if m.text in names)),
        "only names a record": NO_REQUEST * clause.only_names,
        "takes a bare number for a name": GUESSED_NAME * keyed,
        "is only a label": NO_REQUEST * (lone and clause.start > 0 and around[-1] == ":"),
        "is one word set off by a comma": PART * (lone and not target.required and "," in around),
        "has only small words": PART * (empty and bool(filled.borrowed or filled.missing)),
        "is a small part of the message": PART * (not target.required) / len(clause.words) ** 0.5,
        A_REMARK: REMARK * (not clause.asks),
    }


def _passes_over(target: Target, clause: Clause, filled: Filled, whole: Clause) -> bool:
    """In "4711: any renewals?", the value that opens the message is what it is about, and no doubtful word is."""
    first = whole.mentions[0] if whole.mentions else None
    if not first or first.start or first.strength <= WEAK or not first.end <= clause.start <= first.end + 1:
        return False
    named = {call.get(p.name) for call in filled.calls for p in target.parameters if p.shape is Shape.TEXT}
    return any(m.text in named and m.strength <= WEAK and not m.text[0].isupper() for m in clause.mentions)
