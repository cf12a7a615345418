"""One clause, read as a request to one target."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from locum.contract.base import Frozen, JsonObject
from locum.routing.alignment import align, needs_aligning
from locum.routing.arguments import Filled, fill
from locum.routing.clauses import Clause
from locum.routing.doubts import A_REMARK, CODE_UNUSED, MISSING, doubts_of
from locum.routing.english import cues
from locum.routing.english.changes import is_background, prose_span
from locum.routing.english.numbers import is_ambiguous
from locum.routing.english.operators import FURTHER, TIMES
from locum.routing.english.references import speaks_of_someone
from locum.routing.english.stance import Stance, contradicts, stance_of
from locum.routing.english.words import stem
from locum.routing.target import BEYOND, Shape, Target, Value
from locum.routing.words import MAX_CHARACTERS, Kind, Word

ALIGNED = 0.2
"""What a score gains when every word has its place in the examples."""

FULL_NAME = 2.3
"""Only several words with capitals are stronger."""
WRITE = 0.33
"""The least score at which a clause is read as a write."""
WORDLESS = 0.42

Withheld = Literal["forbidden", "supposed", "alluded", "reversed", "unplaced", "unaligned", "unread", "beyond"]

_WITHHELD: dict[Stance, Withheld] = {
    Stance.FORBIDS: "forbidden",
    Stance.SUPPOSES: "supposed",
    Stance.ALLUDES: "alluded",
}


class Likeness(NamedTuple):
    plain: float
    named: float
    """With the clause's names masked."""
    referred: dict[Shape, float]
    """With a code, or a name, in the place of its pronoun."""


class Candidate(Frozen):
    target: str
    score: float
    start: int
    end: int
    text: str
    calls: tuple[JsonObject, ...]
    missing: tuple[str, ...]
    borrowed: dict[str, tuple[Value, ...]]
    recalled: tuple[str, ...] = ()
    """The arguments that an earlier turn has supplied."""
    others: tuple[str, ...] = ()
    """The full names in the message that it makes no use of."""
    beside_a_code: bool = False
    """Whether the message has a code that fits what it lacks."""
    guessed: tuple[str, ...] = ()
    """The arguments that hold an everyday word, which is a name only if nothing better is at hand."""
    writes: bool = False
    refers_back: bool = False
    confidence: float = 0
    """The share of the examples that score no higher, when each is left out."""
    doubts: tuple[str, ...] = ()
    """What lowered its score."""
    withheld: Withheld | None = None
    """Why a clause that is about a write must propose nothing, or one that is beyond every skill must run none."""
    unplaced: tuple[str, ...] = ()
    """Figures and codes in it that fit no argument."""
    unused: tuple[tuple[int, int], ...] = ()
    """Where the values stand that it has no argument for."""

    @property
    def is_a_remark(self) -> bool:
        return A_REMARK in self.doubts

    @property
    def excuse(self) -> str:
        if self.withheld == "unplaced":
            return has_no_place(self.unplaced)
        if self.withheld == "unaligned":
            return "I could not tell which of those words stand for what, so I did nothing. Put it more simply."
        if self.withheld == "unread":
            return f"I have proposed nothing, since I read only {MAX_CHARACTERS:,} characters. Ask in fewer words."
        if self.withheld == "beyond":
            return "I cannot look that up or do that."
        if self.withheld == "alluded":
            return "I have proposed nothing. Please name each thing that is to change."
        if self.withheld == "reversed":
            return "I have proposed nothing, since I have no way to make that change."
        return "I have proposed nothing, since that did not read as an instruction to make a change."


def has_no_place(values: Sequence[str], change: str = "") -> str:
    """`change` is the title of the skill."""
    said = f"I have proposed nothing for that, since I could not place {', '.join(values[:5])} in it."
    return f"{said} What I can do is this: {change}. Ask again without that detail." if change else said


def read_as(target: Target, clause: Clause, whole: Clause, likeness: Likeness) -> Candidate | None:
    filled, end, stop = fill(target, clause, whole), clause.end, clause.end
    if needs_aligning(target):
        # A value may hold a comma or an "and", so only whole sentences are laid over the examples.
        around = (*whole.words[max(clause.start - 1, 0) : clause.start], *whole.words[clause.end : clause.end + 1])
        aligned = align(target, whole.text, clause.words) if all(word.text in ".?!" for word in around) else None
        likeness = likeness._replace(named=max(likeness.plain, likeness.named) + ALIGNED * bool(aligned))
        lacks = tuple(name for name in target.required if aligned and name not in aligned)
        filled = Filled((aligned or {},), lacks, {}, ())
    filled = replace(filled, unused=()) if target.keywords else filled
    named = clause.name not in filled.unused or any(m.counted and m not in filled.unused for m in clause.mentions)
    masks_name = target.takes_text and named and not _is_its_number(target, clause, filled)
    # Beside the code that it needs, a name only says whose that is.
    if described := bool(target.required and not (target.takes_text or filled.missing or filled.borrowed)):
        likeness = likeness._replace(plain=max(likeness.plain, likeness.named))
    prose = next((each for each in target.parameters if each.shape is Shape.PROSE), None)
    if prose and (span := prose_span(clause, filled.unused, whole)):
        said = whole.text[whole.words[span.start].start : whole.words[span.stop - 1].end]
        end, stop = max(end, span.stop), min(stop, span.start)
        filled = replace(
            filled,
            calls=tuple(call | {prose.name: said} for call in filled.calls),
            missing=tuple(name for name in filled.missing if name != prose.name),
            unused=tuple(each for each in filled.unused if each.start < span.start),
        )
    doubts = doubts_of(target, clause, filled, whole, described=described)
    lacking = [each for each in target.parameters if each.name in (*filled.missing, *filled.borrowed)]
    lent = [p for p in target.parameters if filled.calls[1:] and p.shape is Shape.CODE and not clause.mentions]
    meant = [each.thing.shape if each.shape is Shape.ITEMS else each.shape for each in (*lacking, *lent)]
    alike = [likeness.named if masks_name else likeness.plain, *(likeness.referred.get(each, 0) for each in meant)]
    alike += likeness.referred.values() if target.key == BEYOND else ()
    score = max(alike) - sum(doubts.values())
    # What it lacks may yet be recalled or looked up, and a code that it leaves unused may say where.
    if score + (MISSING + doubts.get(CODE_UNUSED, 0) * target.writes) * bool(filled.missing) <= WRITE * target.writes:
        return None
    # Likeness alone is too little for a change, unless it is close.
    if target.writes and score < WORDLESS and not _has_its_word(target, clause):
        return None
    stance = stance_of(whole.words, clause.start, stop) if target.writes else Stance.INSTRUCTS
    if stance is Stance.ASKS or (target.writes and is_background(clause, whole, end, stop)):
        return None
    unplaced = tuple(_unplaced(target, clause, filled, whole.words[clause.start : stop])) if target.writes else ()
    withheld = _WITHHELD.get(stance) or ("unaligned" if needs_aligning(target) and aligned is None else None)
    if target.writes and whole.is_cut:
        withheld = "unread"
    if target.writes and not withheld:
        withheld = (
            "reversed"
            if contradicts(whole.words[clause.start : stop], target.examples)
            else "unplaced"
            if unplaced
            else None
        )
    ordinary = {each.text for each in whole.mentions if each.ordinary and not each.counted}
    # Where nothing has a capital, several odd words together are as likely a name as any.
    ordinary -= {each for each in ordinary if " " in each and whole.text.islower()}
    ordinary -= {each.text for each in clause.mentions if each.before == cues.THE}
    ordinary |= set(_unlikely_referents(clause, whole))
    names = (each for each in whole.mentions if each.shape is Shape.TEXT and each.strength > FULL_NAME)
    others = tuple(each.text for each in names if each.text not in str(filled.calls))
    return Candidate(
        target=target.key,
        score=round(score, 3),
        start=clause.start,
        end=end,
        text=clause.text,
        calls=filled.calls,
        missing=filled.missing,
        borrowed=filled.borrowed,
        guessed=tuple(name for name, value in filled.calls[0].items() if str(value) in ordinary),
        others=others,
        beside_a_code=any(
            p.shape is m.shape is Shape.CODE and p.parse(m.text) is not None and m.before != cues.NOT
            for p in lacking
            for m in whole.mentions
            if m.text not in str(filled.calls)
        ),
        writes=target.writes,
        refers_back=clause.refers_loosely or (target.takes_items and speaks_of_someone(whole.text) and not others),
        doubts=tuple(doubts),
        withheld=withheld,
        unplaced=unplaced,
        unused=tuple((each.start, each.end) for each in filled.unused),
    )


def _unlikely_referents(clause: Clause, whole: Clause) -> Iterator[str]:
    """What a pronoun means only if the thread has nothing for it: a value in a later request."""
    ends = (
        place
        for place in range(clause.end, len(whole.words))
        if whole.words[place].key in {*".?!", *cues.BETWEEN_STEPS}
    )
    later, own = next(ends, len(whole.words)), {each.text for each in clause.mentions}
    for each in (each for each in whole.mentions if clause.refers_back and each.text not in own):
        yield from [each.text] if each.start > later else []


def _unplaced(target: Target, clause: Clause, filled: Filled, words: Sequence[Word]) -> Iterator[str]:
    """What a change would drop in silence, or would take for the new value when it is a difference."""
    numbers = [each for each in target.parameters if each.shape is Shape.NUMBER]
    lacks_a_number = any(each.name in filled.missing for each in numbers)
    for each in filled.unused:
        old = each.before in cues.BEFORE_AN_OLD_VALUE | {cues.BY}
        # As a name does, a record's key only says whose it is. The user is told that it was not used.
        whose = each.argument or (each.before == "(" and not (lacks_a_number or target.takes_items))
        whose = whose or (
            each.shape is Shape.TEXT and each.text.rpartition(" ")[2].isdecimal() and not target.takes_text
        )
        a_word = each.shape is Shape.TEXT and " " not in each.text and "_" not in each.text and each.text[0].isalpha()
        if (
            each.shape is Shape.TEXT and cues.THAN in (word.key for word in words[: each.start - clause.start][-2:])
        ) or (
            (
                any(map(str.isdigit, each.text))
                or (each.shape is Shape.NUMBER and each.after == cues.OF and target.takes_items)
            )
            and not (old or a_word or whose or (lacks_a_number and is_ambiguous(each.text)))
        ):
            yield each.text
    turning = FURTHER - {word for each in numbers for word in each.after}
    for each in clause.mentions if any(each.schema["type"] != "integer" for each in numbers) else ():
        after = [word.key for word in words[each.end - clause.start :][:3]]
        turns = turning.intersection(after[: 1 + bool(each.currency)]) and not {
            p.name for p in target.parameters if p.shape is Shape.CODE
        } & {*after}
        yield from [each.text] if each.shape is not Shape.TEXT and turns else ()
    yield from (each.text for each in clause.mentions if each.after == TIMES and each.shape is not Shape.TEXT)
    yield from (w.text for w in words if w.kind is Kind.MARK and any(map(str.isalnum, w.text)) and not lacks_a_number)
    days, room = dict.fromkeys(word.text for word in words if word.kind is Kind.TIME), len(target.parameters)
    dated = [each for each in target.parameters if each.schema.get("format") == "date"]
    for day in days:
        placed = any(str(each) in str(filled.calls) for each in (day, *filter(None, (p.parse(day) for p in dated))))
        yield from [day] if len(days) > room or not placed else ()


def _has_its_word(target: Target, clause: Clause) -> bool:
    return any(word.kind in (Kind.DOMAIN, Kind.TYPO) and stem(word.key) in target.stems for word in clause.words)


def _is_its_number(target: Target, clause: Clause, filled: Filled) -> bool:
    """A bare number could stand for a name, and here it stands for an amount."""
    named = any(
        each.shape is Shape.TEXT and each.name in filled.calls[0] and each.name not in filled.borrowed
        for each in target.parameters
    )
    return bool(clause.name and clause.name.shape is Shape.NUMBER and not named)
