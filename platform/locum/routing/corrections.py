"""Apply "make that 20" to the arguments of a proposal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz import fuzz

from locum.contract.base import JsonObject
from locum.routing.arguments import WEAK
from locum.routing.clauses import Clause, pieces_of
from locum.routing.english import cues
from locum.routing.english.changes import sounds_like_a_correction
from locum.routing.english.numbers import is_number, read_number
from locum.routing.english.stance import is_a_question
from locum.routing.english.vocabulary import CORRECTING, LESS, MORE_OF
from locum.routing.english.words import is_everyday, keys, stem
from locum.routing.items import find_items
from locum.routing.mentions import Mention
from locum.routing.target import Parameter, Shape, Target, subject_of, with_value
from locum.routing.words import Kind

MAX_READINGS = 4
"""With more ways to read a correction, a list of them would help nobody."""
MAX_VALUES = 4
MAX_WAYS = 100


@dataclass(frozen=True)
class Correction:
    arguments: JsonObject
    label: str


@dataclass(frozen=True)
class _Slot:
    path: str
    parameter: Parameter
    value: object

    @property
    def item(self) -> str:
        return self.path.rpartition(".")[0]


def points_at(clause: Clause, parameters: Sequence[Parameter], arguments: JsonObject) -> bool:
    """Whether the words name one of these arguments' values."""
    slots = list(_slots(parameters, arguments))
    return any(_is(each, slot.value) for each in _values(clause, slots) for slot in slots)


def unusable_in(clause: Clause, target: Target) -> list[str]:
    """The shares and the sums of money, for a change that only counts things."""
    numbers = [field for each in target.parameters for field in (each, *each.fields) if field.shape is Shape.NUMBER]
    if not target.takes_items or any(each.schema["type"] != "integer" for each in numbers):
        return []
    return [*(word.text for word in clause.words if word.is_a_share), *(m.text for m in clause.mentions if m.currency)]


def is_near(clause: Clause, target: Target, arguments: JsonObject) -> bool:
    """Whether its one figure is so close to an amount of theirs that it is meant in its place."""
    said = [read_number(each.text) for each in clause.mentions if each.shape is not Shape.TEXT]
    amounts = (slot.value for slot in _slots(target.parameters, arguments) if slot.parameter.shape is Shape.NUMBER)
    held = filter(None, (read_number(str(value)) for value in amounts))
    bound = any(each.before in cues.BEFORE_A_BOUND for each in clause.mentions)
    return (
        len(said) == 1
        and not bound
        and any(said[0] and said[0] != each and each / 2 <= said[0] <= each * 2 for each in held)
    )


def asks_for_something_else(clause: Clause, target: Target, arguments: JsonObject | None = None) -> bool:
    """Whether a value stands beside a word that belongs to other skills, or in a question. It then corrects nothing."""
    names = (field.name.replace("_", " ") for each in target.parameters for field in (each, *each.fields))
    own = {stem(key) for text in (*target.examples, *names, *CORRECTING) for key in keys(text)}
    values = {place for each in clause.mentions if not each.ordinary for place in range(each.start, each.end)}
    corrects, words = sounds_like_a_correction(clause.text) or is_near(clause, target, arguments or {}), clause.words
    for start, end in pieces_of(words, values):
        rest = [
            words[place] for place in range(start, end) if place not in values and stem(words[place].key) not in own
        ]
        if corrects:
            foreign = any(word.kind in (Kind.DOMAIN, Kind.TYPO) and not is_everyday(word.key) for word in rest)
        else:
            foreign = any(word.kind not in (Kind.MARK, Kind.FUNCTION, Kind.TIME) for word in rest)
        if not values.isdisjoint(range(start, end)) and (foreign or is_a_question(words[start:end])):
            return True
    return False


def corrections(clause: Clause, target: Target, arguments: JsonObject) -> list[Correction]:
    """Every way to read the words as a change. With more than one, the person has to choose."""
    if (
        clause.is_cut
        or any(word.is_a_share for word in clause.words)
        or asks_for_something_else(clause, target, arguments)
    ):
        return []
    parameters = target.parameters
    said, slots = {word.key for word in clause.words}, list(_slots(parameters, arguments))
    values = list({read_number(each.text) or each: each for each in _values(clause, slots)}.values())
    pointers = {each: found for each in values if (found := [s for s in slots if _is(each, s.value)])}
    pointed = [slot for found in pointers.values() for slot in found]
    listed = next((each for each in parameters if each.shape is Shape.ITEMS), None)
    if listed and (items := _edited(clause, listed, arguments.get(listed.name, []))) is not None:
        return [Correction(arguments | {listed.name: items}, clause.text)] if items else []

    # One name takes the place of another that is named too only if the words say so.
    names = {each in pointers for each in values if each.shape is Shape.TEXT}
    if (len(names) == 2 or (False in names and said & cues.REMOVING)) and said.isdisjoint(cues.REPLACING):
        return []
    new = [each for each in values if (each not in pointers or len(values) == 1) and not _is_set_aside(each, clause)]
    new = new[:MAX_VALUES]
    options = [
        (each, found) for each in new if (found := _meant(each, slots, pointed if each not in pointers else [], said))
    ]
    readings = []
    chosen_ways: list[tuple[_Slot, ...]] = [()] if options else []
    for _, found in options:
        chosen_ways = [(*way, slot) for way in chosen_ways[:MAX_WAYS] for slot in found]
    for chosen in chosen_ways:
        paths = [slot.path for slot in chosen]
        places = [slots.index(slot) for slot in chosen if slot.parameter.shape is Shape.NUMBER]
        if len(set(paths)) < len(paths) or places != sorted(places):
            continue
        changed, labels = arguments, []
        for (mention, _), slot in zip(options, chosen, strict=True):
            changed = with_value(changed, slot.path, value := _new_value(mention, slot, _beside(mention, clause)))
            labels.append(f"{slot.parameter.name} {value} {_in_place_of(slot, arguments)}".strip())
        if changed != arguments and all(
            _new_value(m, s, _beside(m, clause)) is not None for (m, _), s in zip(options, chosen, strict=True)
        ):
            readings.append(Correction(changed, ", ".join(labels)))
    return readings if len(readings) <= MAX_READINGS else []


def _is_set_aside(value: Mention, clause: Clause) -> bool:
    """As 5 is in "7 instead of 5"."""
    before = " ".join(word.key for word in clause.words[: value.start - clause.start][-2:])
    return before in cues.SETTING_APART or value.before == cues.NOT


def _edited(clause: Clause, listed: Parameter, items: Sequence[JsonObject]) -> list[JsonObject] | None:
    """A list after each piece has added an item, dropped one or given one a new count. None if any does more."""
    name, count, edited = listed.thing.name, listed.count.name, list(items)
    values = {place for each in clause.mentions for place in range(each.start, each.end)}
    counted = [each for each in find_items(clause, clause.mentions, listed) if each.count]
    if counted[1:] and not cues.SOLELY.isdisjoint(
        word.key for word in clause.words[max(counted[0].thing.start - 4, 0) :]
    ):
        return [each.value for each in counted]
    adds, drops = bool(counted[1:]), False
    for start, end in pieces_of(clause.words, values):
        piece = replace(clause, mentions=tuple(each for each in clause.mentions if start <= each.start < end))
        said = {word.key for word in clause.words[start:end] if not word.capital}
        adds |= not said.isdisjoint(cues.ADDING)
        drops = not said.isdisjoint(cues.REMOVING) or (
            drops and said <= cues.AROUND_VALUES | {*keys(piece.text)} and not counted
        )
        mentions = list(_values(piece, list(_slots([listed], {listed.name: items}))))
        figures = [each for each in mentions if each.shape is Shape.NUMBER and not _is_set_aside(each, clause)]
        things = [each for each in mentions if each.shape is not Shape.NUMBER]
        places = [place for place, item in enumerate(edited) if any(_is(each, item.get(name)) for each in things)]
        new = [each for each in counted if start <= each.thing.start < end and not places]
        if not (figures or places) and (not things or counted):
            continue
        if places and len(places) == len(things) and not figures:
            edited = [item for place, item in enumerate(edited) if not (drops and place in places)]
        elif len(figures) == 1 and (len(places) == len(things) == 1 or (len(edited) == 1 and not things)):
            at = places[0] if places else 0
            value = _new_value(figures[0], _Slot("", listed.count, edited[at].get(count)), said)
            edited[at] = edited[at] | {count: value}
        elif new and adds and len(new) == len(things) == len(figures) and said.isdisjoint(cues.REPLACING - {"change"}):
            edited += [each.value for each in new]
        elif len(figures) == 1 and not things and (old := _counted_as(mentions, figures[0], edited, count)) is not None:
            edited[old] = edited[old] | {count: listed.count.parse(figures[0].text)}
        else:
            return None
    done = edited != items or any(each.shape is Shape.NUMBER for each in clause.mentions)
    return edited if done and all(item.get(count) is not None for item in edited) else None


def _counted_as(mentions: Sequence[Mention], new: Mention, items: Sequence[JsonObject], count: str) -> int | None:
    """The one item whose count is the 5 of "7, not 5"."""
    places = [
        p for p, item in enumerate(items) if any(_is(each, item.get(count)) for each in mentions if each is not new)
    ]
    return places[0] if len(places) == 1 else None


def _slots(parameters: Sequence[Parameter], arguments: JsonObject) -> Iterator[_Slot]:
    for each in parameters:
        if each.shape is Shape.ITEMS:
            for place, item in enumerate(arguments.get(each.name, ())):
                yield from (_Slot(f"{each.name}.{place}.{f.name}", f, item.get(f.name)) for f in each.fields)
        elif each.shape in (Shape.CODE, Shape.NUMBER, Shape.TEXT):
            yield _Slot(each.name, each, arguments.get(each.name))


def _values(clause: Clause, slots: Sequence[_Slot]) -> Iterator[Mention]:
    """Here a number that ends a name is a new figure, unless a label says that it is the name."""
    labels = {slot.parameter.name for slot in slots if slot.parameter.shape is Shape.TEXT}

    def known_as(mention: Mention) -> bool:
        """Beside another value, one odd word in lower case is a remark, unless it names what is there."""
        return any(_is(mention, slot.value) for slot in slots) or (
            mention.before in cues.BEFORE_A_NEW_NAME | labels and not (mention.ordinary and mention.is_faint)
        )

    for place, word in enumerate(clause.words):
        if word.kind is Kind.TIME:
            yield Mention(Shape.CODE, word.text, place, place + 1, 2, "", "")
    for each in clause.mentions:
        name, _, number = each.text.rpartition(" ")
        known = not name or any(_is(replace(each, text=name), slot.value) for slot in slots)
        if each.shape is Shape.TEXT and is_number(number) and each.before not in labels and known:
            yield from [replace(each, text=name)] if name else []
            yield replace(each, shape=Shape.NUMBER, text=number)
        elif each.ordinary and not known_as(each) and (each.is_faint or len(clause.mentions) > 1):
            continue
        elif each.strength > WEAK or each.shape is not Shape.TEXT or len(clause.mentions) == 1 or known_as(each):
            yield each


def _is(mention: Mention, value: object) -> bool:
    said, held = mention.text.casefold(), str(value).casefold()
    if mention.record and mention.record == str(value):
        return True
    if any(map(str.isdigit, said)) and " " not in said:
        return said.replace(",", "") == held
    return value is not None and all(any(fuzz.ratio(word, each) >= 85 for each in keys(held)) for word in keys(said))


def _meant(mention: Mention, slots: Sequence[_Slot], pointed: Sequence[_Slot], said: set[str]) -> list[_Slot]:
    """The slots that a new value may be for, narrowed by each sign that the words give."""
    if mention.before == cues.BY and not said & (MORE_OF | LESS):
        return []
    found = [
        slot
        for slot in slots
        if (slot.parameter.shape is Shape.TEXT) == (mention.shape is Shape.TEXT)
        and mention.may_be_for(slot.parameter)
        and slot.parameter.read(mention.text) is not None
    ]
    for sign in (
        lambda slot: slot.parameter.shape is mention.shape,
        lambda slot: slot in pointed,
        lambda slot: slot.item and slot.item in {each.item for each in pointed},
        lambda slot: slot.parameter.name in said,
        lambda slot: slot.value is not None,
        lambda slot: mention.shape is Shape.TEXT and mention.before in slot.parameter.before,
    ):
        found = list(filter(sign, found)) or found
    return found


def _beside(mention: Mention, clause: Clause) -> set[str]:
    """The words of its own piece: the "more" of "be more careful, make it 5" is not about the 5."""
    spans = pieces_of(clause.words, range(mention.start, mention.end))
    return {word.key for start, end in spans if start <= mention.start < end for word in clause.words[start:end]}


def _new_value(mention: Mention, slot: _Slot, said: set[str]) -> object:
    """Words such as "5 more" or "lower it by 5" give a difference from the old value."""
    sign = bool(said & MORE_OF) - bool(said & LESS)
    if slot.parameter.shape is not Shape.NUMBER or not sign or mention.before == cues.TO:
        return slot.parameter.read(mention.text) if slot.parameter.takes_currency(mention.currency) else None
    old, change = read_number(str(slot.value)), read_number(mention.text)
    return None if old is None or change is None else slot.parameter.parse(f"{old + sign * change:f}")


def _in_place_of(slot: _Slot, arguments: JsonObject) -> str:
    if subject := subject_of(slot.path, arguments):
        return f"for {subject}"
    return "" if slot.value is None else f"in place of {slot.value}"
