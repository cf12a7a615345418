"""Fill a target's arguments from what a clause mentions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from locum.contract.base import JsonObject
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.grammar import is_a_participle, lemmas
from locum.routing.english.numbers import read_number
from locum.routing.english.operators import FURTHER, TIMES
from locum.routing.english.references import is_plural, speaks_of_people
from locum.routing.english.vocabulary import AUXILIARIES, DETERMINERS, MEASURES, PREPOSITIONS
from locum.routing.english.words import keys, stem
from locum.routing.items import Item, find_items
from locum.routing.mentions import ORDINARY, Mention
from locum.routing.target import Parameter, Shape, Target, Value
from locum.routing.words import Kind, Word, letters_of

WEAK = 1.35
"""A name no stronger than this may be just a word that the examples lack."""

_SINGLE = (Shape.CODE, Shape.NUMBER, Shape.TEXT)


@dataclass(frozen=True)
class Filled:
    calls: tuple[JsonObject, ...]
    """The arguments. A clause that lists several values for one parameter makes several calls."""
    missing: tuple[str, ...]
    borrowed: dict[str, tuple[Value, ...]]
    """For each value that came from another part of the message, all that it could have been, nearest first."""
    unused: tuple[Mention, ...]


@dataclass
class _Filling:
    target: Target
    clause: Clause
    whole: Clause
    free: list[Mention]
    values: dict[str, list[Any]] = field(default_factory=dict)
    borrowed: dict[str, tuple[Value, ...]] = field(default_factory=dict)

    def take_items(self, parameter: Parameter, *, counted: bool) -> None:
        """Counted things are taken before the other arguments choose, and clear names without a count after."""
        found = find_items(self.clause, self.free, parameter)
        items = [item for item in found if (len(item.value) > 1 if counted else item.thing.strength > WEAK)]
        # A name in a sentence of its own, such as a signature, is not one more thing on the list.
        stops = [place for place, word in enumerate(self.clause.words, self.clause.start) if word.text in ".!?"]
        if stops and self.values.get(parameter.name):
            counted_at = min(each.start for each in self.clause.mentions if each not in self.free)
            items = [i for i in items if not any((stop < i.thing.start) != (stop < counted_at) for stop in stops)]
        listed = [str(each[parameter.thing.name]) for each in self.values.get(parameter.name, [[]])[0]]
        self.take(item.thing for item in items if item.thing.text in listed and not counted)
        items = [item for item in items if counted or item.thing.text not in listed]
        # In "just the Dune. Order six.", the one figure counts the one thing.
        figures = [m for m in self.free if m.shape is Shape.NUMBER and not m.currency and parameter.count.parse(m.text)]
        if not (counted or listed) and len(items) == len(figures) == 1:
            value = items[0].value | {parameter.count.name: parameter.count.parse(figures[0].text)}
            items = [Item(items[0].thing, figures[0], value)]
        if items:
            self.values.setdefault(parameter.name, [[]])[0] += [item.value for item in items]
        self.take(each for item in items for each in (item.thing, item.count))

    def take(self, mentions: Iterable[Mention | None]) -> None:
        taken = set(mentions)
        self.free = [each for each in self.free if each not in taken]

    def take_singles(self, elsewhere: Sequence[Mention]) -> None:
        """The surest pairing of an argument and a mention goes first."""
        wanting = [each for each in self.target.parameters if each.shape in _SINGLE]
        # Beside "by 5", no other number is the new value.
        if any(each.before == cues.BY and each.shape is not Shape.TEXT for each in self.free) and self.target.writes:
            wanting = [each for each in wanting if each.shape is not Shape.NUMBER or cues.BY in each.before]
            if not any(cues.BY in each.before for each in wanting):
                self.free = [each for each in self.free if each.before != cues.BY]
        # In "the price of it tho", the pronoun says what is meant, and one odd word after it does not.
        pronoun = next(
            (i for i, word in enumerate(self.clause.words, self.clause.start) if word.key in cues.POINTING),
            None,
        )
        asides = {
            each
            for each in self.free
            if pronoun is not None and each.start > pronoun and (each.is_faint or each.shape is Shape.NUMBER)
        }
        asides |= {each for each in self.free if self.clause.is_for_people and each.shape is Shape.NUMBER}
        asides |= {each for each in self.free if pronoun is not None and each.ordinary and each.describes}
        alone = {shape for shape in _SINGLE if sum(each.shape is shape for each in wanting) == 1}
        each_one = any(word.key in cues.DISTRIBUTING for word in self.clause.words)
        figures = [each for each in self.clause.mentions if each.shape is not Shape.TEXT]
        relative = sum(word.is_a_share for word in self.clause.words) + len(figures) == 1 and all(
            each.before == cues.BY or each.after in FURTHER for each in figures
        )
        placed = list(enumerate(self.clause.words, self.clause.start))
        told = max((i for i, word in placed[:-1] if word.text in (".", "!")), default=-1)
        apart = (
            i for (i, a), (_, b) in pairwise(placed) if not cues.SETTING_APART.isdisjoint((a.key, f"{a.key} {b.key}"))
        )
        excluded = min(apart, default=self.clause.end)
        asides |= {each for each in self.free if each.start > excluded or each.before in cues.BEFORE_A_TIME}

        def is_for(parameter: Parameter, mention: Mention) -> bool:
            if mention.shape is Shape.NUMBER and mention.text.isalpha() and mention.before == cues.THE:
                return self.target.writes
            if parameter.shape is Shape.NUMBER and not self.target.required and mention.text.isalpha():
                return mention.before in parameter.before | cues.BEFORE_A_BOUND  # "The other two" sets nothing.
            if parameter.shape is Shape.NUMBER and mention.start < told and self.target.writes:
                return _may_be_meant(parameter, mention, self.clause.words[told - self.clause.start :])
            return not (parameter.shape is Shape.TEXT and mention in asides)

        while pairs := [(p, m) for p in wanting for m in self.free if fits(p, m) and is_for(p, m)]:
            # Words in lower case in an earlier sentence stand behind those of the request itself.
            parameter, own = max(
                pairs, key=lambda p: (p[1].start > told or not (p[1].text.islower() or p[0].searches), _evidence(*p))
            )
            wanting.remove(parameter)
            doubtful = (
                parameter.shape is Shape.TEXT
                and own.strength <= WEAK
                and not (parameter.searches and own.before in cues.BEFORE_A_CLASS)
                and (self.clause.refers_back or (own.ordinary and own.is_faint))
            )
            rivals = [each for each in elsewhere if self.clause.refers_back or not each.text.islower()]
            if not (doubtful and self._borrow(parameter, rivals, own.strength)):
                lists = parameter.shape in alone and (
                    each_one or relative or not self.target.writes or len(self.target.required) < 2
                )
                taken = _listed_with(own, parameter, self.free, self.clause) if lists else [own]
                self.take(taken)
                self.values[parameter.name] = [parameter.read(each.text) for each in taken]
        for parameter in wanting:
            self._borrow(parameter, elsewhere, 0)

    def _borrow(self, parameter: Parameter, elsewhere: Sequence[Mention], to_beat: float) -> bool:
        clause = self.clause
        unmistakable = self.target.writes and "pattern" in parameter.schema
        # Whoever takes a thing that was counted takes its count.
        taken = [each for each in elsewhere if each.counted and [each.text] in self.values.values()]
        amount = parameter.shape is Shape.NUMBER and (clause.refers_to_amount or (taken and clause.refers_loosely))
        if parameter.shape is Shape.NUMBER and not (self.target.writes or parameter.required or amount):
            elsewhere = [each for each in elsewhere if each.before in parameter.before & cues.BEFORE_A_BOUND]
        elif not (parameter.required or unmistakable or amount):
            return False
        others = _nearest(parameter, clause, elsewhere)
        if not parameter.required and others and _is_another_requests(others[0], clause, elsewhere):
            return False
        if not others or others[0].strength <= to_beat:
            return False
        # A write guesses nothing: there is one thing that it can mean, and it names no other object.
        plain = clause.refers_back or all(word.kind in (Kind.DOMAIN, Kind.FUNCTION, Kind.MARK) for word in clause.words)
        if (
            self.target.writes
            and parameter.shape is Shape.NUMBER
            and not _may_be_meant(parameter, others[0], clause.words)
        ):
            return False
        if self.target.writes and parameter.shape is Shape.CODE and cues.THEM in keys(clause.text):
            return False  # "Close them" is not about one code.
        # What a later clause counts is that clause's own.
        if self.target.writes and others[0].counted and others[0].start >= clause.end:
            return False
        if self.target.writes and (len({each.text for each in others}) > 1 or not (plain or clause.mentions)):
            return False
        # "They" are all that were listed or counted together, and so is a subject that is left unsaid.
        unsaid = not clause.refers_loosely
        listed = _listed_with(others[0], parameter, elsewhere, self.whole) if unsaid or is_plural(clause.text) else []
        if listed and others[0].counted and (unsaid or is_plural(clause.text, plainly=True)):
            listed = sorted((each for each in others if each.counted), key=lambda each: each.start)
        if (
            listed[1:]
            and not self.target.writes
            and (parameter.shape is Shape.TEXT or not is_plural(clause.text, plainly=True))
        ):
            self.values[parameter.name] = [parameter.read(each.text) for each in listed]
            return True
        self.borrowed[parameter.name] = tuple(
            value for each in others if (value := parameter.read(each.text)) is not None
        )
        self.values[parameter.name] = [self.borrowed[parameter.name][0]]
        return True


def fill(target: Target, clause: Clause, whole: Clause) -> Filled:
    """The rest of the message can lend a value, for "and who wrote it?"."""
    elsewhere = [each for each in whole.mentions if each.end <= clause.start or each.start >= clause.end]
    elsewhere = [m for m in elsewhere if cues.NOT not in (w.key for w in whole.words[max(m.start - 2, 0) : m.start])]
    if several_calls := _paired_calls(target, clause, whole):
        return several_calls
    filling = _Filling(target, clause, whole, list(clause.mentions))
    lists = [each for each in target.parameters if each.shape is Shape.ITEMS][:1]
    for parameter in lists:
        filling.take_items(parameter, counted=True)
    filling.take_singles(elsewhere)
    for parameter in lists:
        filling.take_items(parameter, counted=False)
    # In "she wants 5 of A. Put that through", the things that were counted before are meant.
    for parameter in (each for each in lists if each.name not in filling.values and cues.THAT in keys(clause.text)):
        earlier = find_items(whole, [each for each in elsewhere if each.end <= clause.start], parameter)
        if counted := [item.value for item in earlier if item.count]:
            filling.values[parameter.name] = [counted]
    values = filling.values | {
        each.name: _options(each, clause, target) for each in target.parameters if each.shape is Shape.OPTION
    }

    days = [word.text for word in clause.words if word.kind is Kind.TIME or word.key == cues.TODAY]
    others = [word.text for word in whole.words if word.kind is Kind.TIME]
    days = days or (others if len(others) == 1 else [])
    for parameter in (each for each in target.parameters if each.schema.get("format") == "date"):
        if days and parameter.name not in values:
            values[parameter.name] = [day for day in [parameter.parse(days.pop(0))] if day]
    for parameter in (each for each in target.parameters if each.shape is Shape.LIST):
        if listed := [each for each in filling.free if fits(parameter.fields[0], each)]:
            values[parameter.name] = [[parameter.fields[0].read(each.text) for each in listed]]
            filling.take(listed)

    first = {each.name: values[each.name][0] for each in target.parameters if values.get(each.name)}
    several = next((name for name, found in values.items() if len(found) > 1), None)
    calls = [first | {several: value} for value in dict.fromkeys(values[several])] if several else [first]
    missing = tuple(name for name in target.required if name not in first)
    # What looks like a code, straight after a name that is used, is the end of that name.
    ends = {each.end for each in {*clause.mentions} - {*filling.free} if each.shape is Shape.TEXT}
    options = {letters_of(str(first.get(each.name))) for each in target.parameters if each.shape is Shape.OPTION}
    unused = (
        each
        for each in filling.free
        if not (each.shape is Shape.CODE and each.start in ends and each.text[0].isalpha())
        and letters_of(each.text) not in options
    )
    return Filled(tuple(calls), missing, filling.borrowed, tuple(unused))


def _paired_calls(target: Target, clause: Clause, whole: Clause) -> Filled | None:
    """For a target that takes a thing and a number, "10 of A and 5 of B" is two calls.

    A change that has no values of its own, as in "A 10, B 5. Book both.", takes the message's.
    """
    wanted = target.parameters if len(target.parameters) == 2 else tuple(p for p in target.parameters if p.required)
    if len(wanted) != 2 or {each.shape for each in wanted} != {Shape.NUMBER, Shape.TEXT}:
        return None
    pair = Parameter("", True, Shape.ITEMS, {}, frozenset(), frozenset(), wanted)
    for said in (
        (clause, whole)
        if target.writes or clause.refers_to_amount or is_plural(clause.text, plainly=True)
        else (clause,)
    ):
        items = [item for item in find_items(said, said.mentions, pair) if item.count]
        taken = {each for item in items for each in (item.thing, item.count)}
        rest = [each for each in said.mentions if each not in taken and not _counts_requests(each, len(items))]
        if len(items) > 1 and all(pair.count.takes_currency(each.currency) for each in said.mentions):
            exact = pair.count.schema.get("type") == "integer" and (said is clause or not target.writes)
            if exact or all(each.ordinary for each in rest):
                return Filled(tuple(item.value for item in items), (), {}, tuple(rest) if said is clause else ())
        if any(not (each.ordinary or (each.text.isalpha() and each.shape is Shape.NUMBER)) for each in said.mentions):
            break
    return None


def _counts_requests(mention: Mention, calls: int) -> bool:
    """As "three" does in "three separate loans, please"."""
    return mention.shape is Shape.NUMBER and mention.text.isalpha() and read_number(mention.text) == calls > 1


def fits(parameter: Parameter, mention: Mention) -> bool:
    if parameter.shape is Shape.TEXT:
        named = mention.shape is Shape.TEXT and mention.may_be_for(parameter)
        # "Which shops" asks for some, and names none.
        named &= not (mention.ordinary and mention.before in cues.CHOOSING - parameter.before)
        return named or (mention.shape is Shape.NUMBER and mention.may_be_a_key)
    if not parameter.takes_currency(mention.currency) or mention.before in cues.ROUNDING:
        return False
    # "It should be six" names no sum of money.
    spelt = mention.text.isalpha() and not mention.currency and mention.before not in PREPOSITIONS
    if "x-currency" in parameter.schema and (mention.counts_things or spelt):
        return False
    if parameter.needs_a_cue and mention.text.isdecimal():
        return mention.before in parameter.before | cues.IDENTIFYING and parameter.parse(mention.text) is not None
    if parameter.shape is Shape.NUMBER:
        cued = mention.before in parameter.before or mention.after in parameter.after or parameter.schema.get("exact")
        # "By 5" is a difference, unless the examples use it for this argument.
        if (mention.shape is Shape.CODE and (mention.labelled or not cued)) or (
            mention.before == cues.BY and cues.BY not in parameter.before
        ):
            return False
    elif mention.shape is not Shape.CODE:
        return False
    return mention.shape is not Shape.TEXT and parameter.parse(mention.text) is not None


def _evidence(parameter: Parameter, mention: Mention) -> float:
    cued = (mention.before in parameter.before) + 0.5 * (mention.after in parameter.after)
    natural = 0.1 * (parameter.shape is mention.shape) + 0.15 * parameter.required + (parameter.shape is Shape.CODE)
    # What could be a code is an amount only if no other number is.
    strength = 0.5 if parameter.shape is Shape.NUMBER and mention.shape is Shape.CODE else mention.strength
    strength -= ORDINARY * mention.ordinary
    return strength + 0.2 * cued + (mention.before == parameter.name) + natural


def _may_be_meant(parameter: Parameter, amount: Mention, request: Sequence[Word]) -> bool:
    """An amount in the background is a change's own only if the request points at it, or it is worded as one."""
    points = any(word.key in cues.POINTING_AT_A_THING for word in request)
    points |= sum(word.kind not in (Kind.FUNCTION, Kind.MARK) for word in request) == 1  # "Please record."
    return points or amount.counted or amount.before in parameter.before or amount.after in parameter.after


def _is_another_requests(value: Mention, clause: Clause, elsewhere: Sequence[Mention]) -> bool:
    """Whether a name and a figure stand between it and the clause."""
    between = [
        each for each in elsewhere if clause.end <= each.start < value.start or value.end <= each.start < clause.start
    ]
    return {each.shape is Shape.TEXT for each in between if not each.ordinary} == {True, False}


def _is_a_stray_word(mention: Mention, clause: Clause) -> bool:
    """One weak word in lower case can be lent only if it comes before the clause, where a subject would."""
    if mention.shape is Shape.TEXT and mention.before in cues.BEFORE_A_TIME:
        return True
    if mention.ordinary and mention.strength <= 1:
        opens = mention.start < 2 or mention.text[0].isupper()
        return not (opens and (mention.after in AUXILIARIES or "VERB" in lemmas(mention.after)))
    if mention.ordinary and mention.is_faint:
        return speaks_of_people(clause.text)
    weak = (
        mention.shape is Shape.TEXT and mention.strength <= WEAK and mention.text.islower() and mention.text.isalpha()
    )
    return weak and (
        mention.start >= clause.end or is_a_participle(mention.text) or (mention.is_faint and mention.start > 2)
    )


def _nearest(parameter: Parameter, clause: Clause, elsewhere: Sequence[Mention]) -> list[Mention]:
    people = parameter.shape is Shape.TEXT and any(word.key in cues.THEIRS for word in clause.words)

    def is_unlikely(mention: Mention) -> bool:
        """ "They" is not a thing that is counted, or a name that only describes the word after it."""
        a_thing = mention.before == cues.THE and " " not in mention.text
        return people and (a_thing or mention.counted or mention.text[0].isdigit() or mention.describes)

    def remoteness(mention: Mention) -> tuple[bool, bool, bool, int]:
        behind = is_unlikely(mention) or (mention.strength <= WEAK and mention.text.islower())
        return behind, mention.strength <= WEAK, mention.start >= clause.end, abs(mention.start - clause.start)

    plausible = (each for each in elsewhere if not _is_a_stray_word(each, clause) and each.after != TIMES)
    found = [each for each in plausible if fits(parameter, each)]
    found = [each for each in found if parameter.shape is not Shape.TEXT or each.shape is Shape.TEXT or each.start < 2]
    found = [each for each in found if each.shape is parameter.shape] or found
    strong = [each for each in found if each.strength > WEAK]
    # Beside a clear name that is another kind's, a plain word is no name at all.
    if not strong and any(each.other_kinds and not fits(parameter, each) for each in elsewhere):
        found = [each for each in found if not each.ordinary]
    opening = [each for each in found if each.text[0].isupper()] if all(map(is_unlikely, strong)) else []
    return sorted({*strong, *opening} if strong else found, key=remoteness)


def _listed_with(chosen: Mention, parameter: Parameter, mentions: Sequence[Mention], clause: Clause) -> list[Mention]:
    """`chosen`, and the values that are listed beside it."""
    alike = [each for each in mentions if each.shape is chosen.shape and fits(parameter, each)]
    alike = [each for each in alike if chosen.is_faint or not each.is_faint]
    groups = [[alike[0]]]
    for each in alike[1:]:
        between = clause.words[groups[-1][-1].end - clause.start : each.start - clause.start]
        joined = [word for word in between if word.key in cues.IN_A_LIST or word.text in ",/"]
        fillers = DETERMINERS | {parameter.name} | ({*cues.WITHIN, groups[-1][0].before} if joined else set())
        fillers |= {*MEASURES, *(w.key for w in between if w.text.isdecimal())} if each.counted and joined else set()
        only = all(word in joined or word.key in fillers or word.kind is Kind.MARK for word in between)
        names = (
            parameter.shape is Shape.TEXT
            and (joined or not between)
            and min(each.strength, groups[-1][-1].strength) > 1
        )
        if only and (names or parameter.shape is Shape.CODE):
            groups[-1].append(each)
        else:
            groups.append([each])
    return next(group for group in groups if chosen in group)


def _options(parameter: Parameter, clause: Clause, target: Target) -> list[Value]:
    """One that is negated is not asked for. A look-up can be for several that are listed together."""
    said = [word.key if word.key in cues.EXCLUDING else word.mended.replace("_", " ") for word in clause.words]
    spelt = {letters_of(str(each)): each for each in reversed(parameter.schema["enum"])}
    starts = [i for i in range(len(said)) if cues.EXCLUDING.isdisjoint(said[max(i - 2, 0) : i])]
    spans = (range(i, i + size) for size in (3, 2, 1) for i in starts if i + size <= len(said))
    found = [
        (span, spelt[key]) for span in spans if (key := letters_of("".join(said[span.start : span.stop]))) in spelt
    ]
    listing = any(stem(each) in target.list_nouns and each.endswith("s") for each in said)
    if listing and not (found and cues.IN_A_LIST.isdisjoint(said)):
        other_words = {
            word: parameter.read(value) for word, (name, value) in target.option_words.items() if name == parameter.name
        }
        found += [(range(i, i + 1), value) for i in starts if (value := other_words.get(stem(said[i]))) is not None]
    listed = found[:1]
    for span, value in found[1:] if not target.writes else ():
        gaps = (clause.words[min(span.stop, own.stop) : max(span.start, own.start)] for own, _ in listed)
        if any(gap and all(word.key in cues.IN_A_LIST | cues.WITHIN | {",", "/"} for word in gap) for gap in gaps):
            listed.append((span, value))
    return [value for _, value in sorted(listed, key=lambda each: each[0].start)]
