"""Fill a target's arguments from what a clause mentions."""

from collections.abc import Sequence
from dataclasses import dataclass

from locum.contract.base import JsonObject
from locum.routing.clauses import Clause
from locum.routing.english import DETERMINERS, JOINERS
from locum.routing.mentions import Mention
from locum.routing.parameters import Parameter, Shape, Value
from locum.routing.target import Target
from locum.routing.words import Kind

WEAK = 1.35
"""A name no stronger than this may be just a word that the examples lack."""

_ORDER = (Shape.CODE, Shape.OPTION, Shape.NUMBER, Shape.TEXT)


@dataclass(frozen=True)
class Filled:
    calls: tuple[JsonObject, ...]
    """The arguments. A clause that lists several values for one parameter makes several calls."""
    missing: tuple[str, ...]
    borrowed: dict[str, tuple[Value, ...]]
    """For each value that came from another part of the message, all that it could have been, nearest first."""
    unused: tuple[Mention, ...]


def fill(target: Target, clause: Clause, elsewhere: Sequence[Mention]) -> Filled:
    """`elsewhere` holds the mentions in the rest of the message, for "and who wrote it?"."""
    free = list(clause.mentions)
    values: dict[str, list[Value]] = {}
    borrowed: dict[str, tuple[Value, ...]] = {}
    readable = [parameter for parameter in target.parameters if parameter.shape in _ORDER]
    for parameter in sorted(readable, key=lambda each: (not each.required, _ORDER.index(each.shape))):
        if parameter.shape is Shape.OPTION:
            values[parameter.name] = _options(parameter, clause)
            continue
        own = _best(parameter, free)
        doubtful = own is None or (own.strength <= WEAK and clause.refers_back)
        wanted = parameter.required or (parameter.shape is Shape.NUMBER and clause.refers_to_amount)
        others = _nearest(parameter, clause, elsewhere) if wanted and doubtful else []
        if others and (own is None or others[0].strength > own.strength):
            borrowed[parameter.name] = tuple(_value(parameter, each) for each in others)
            values[parameter.name] = [_value(parameter, others[0])]
        elif own:
            alone = sum(each.shape is parameter.shape for each in readable) == 1
            taken = _listed_with(own, parameter, free, clause) if alone else [own]
            free = [each for each in free if each not in taken]
            values[parameter.name] = [_value(parameter, each) for each in taken]

    first = {name: found[0] for name, found in values.items() if found}
    several = next((name for name, found in values.items() if len(found) > 1), None)
    calls = [first | {several: value} for value in dict.fromkeys(values[several])] if several else [first]
    missing = tuple(each.name for each in target.parameters if each.required and each.name not in first)
    return Filled(tuple(calls), missing, borrowed, tuple(free))


def _fits(parameter: Parameter, mention: Mention) -> bool:
    if parameter.shape is Shape.TEXT:
        return mention.shape in (Shape.TEXT, Shape.NUMBER)
    if parameter.shape is Shape.NUMBER and mention.shape is Shape.CODE and mention.after not in parameter.after:
        return False
    return mention.shape is not Shape.TEXT and parameter.parse(mention.text) is not None


def _value(parameter: Parameter, mention: Mention) -> Value:
    parsed = None if parameter.shape is Shape.TEXT else parameter.parse(mention.text)
    return mention.text if parsed is None else parsed


def _best(parameter: Parameter, mentions: Sequence[Mention]) -> Mention | None:
    def evidence(mention: Mention) -> float:
        cues = (mention.before in parameter.before) + (mention.after in parameter.after)
        return mention.strength + 0.2 * cues + (mention.before == parameter.name)

    return max((each for each in mentions if _fits(parameter, each)), key=evidence, default=None)


def _nearest(parameter: Parameter, clause: Clause, elsewhere: Sequence[Mention]) -> list[Mention]:
    def remoteness(mention: Mention) -> tuple[bool, bool, int]:
        return mention.strength <= WEAK, mention.start >= clause.end, abs(mention.start - clause.start)

    found = sorted((each for each in elsewhere if _fits(parameter, each)), key=remoteness)
    return [each for each in found if each.strength > WEAK] or found


def _listed_with(chosen: Mention, parameter: Parameter, mentions: Sequence[Mention], clause: Clause) -> list[Mention]:
    """`chosen`, and the values that are listed beside it."""
    alike = [each for each in mentions if each.shape is chosen.shape and _fits(parameter, each)]
    if parameter.shape is Shape.CODE:
        return alike
    groups = [[alike[0]]]
    for each in alike[1:]:
        between = clause.words[groups[-1][-1].end - clause.start : each.start - clause.start]
        joined = [word for word in between if word.key in JOINERS or word.text == ","]
        only = all(word in joined or word.key in DETERMINERS or word.kind is Kind.MARK for word in between)
        if joined and only and parameter.shape is Shape.TEXT and min(each.strength, groups[-1][-1].strength) > 1:
            groups[-1].append(each)
        else:
            groups.append([each])
    return next(group for group in groups if chosen in group)


def _options(parameter: Parameter, clause: Clause) -> list[Value]:
    words = [word.text for word in clause.words]
    phrases = [" ".join(words[i : i + size]) for size in (3, 2, 1) for i in range(len(words) - size + 1)]
    found = (parameter.parse(spelling) for phrase in phrases for spelling in (phrase, phrase.replace(" ", "_")))
    return [value for value in found if value is not None][:1]
