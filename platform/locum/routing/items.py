"""The counted things that a clause lists, as in "10 of A and B x 5"."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from locum.contract.base import JsonObject
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.vocabulary import MEASURES
from locum.routing.mentions import Mention
from locum.routing.target import Parameter, Shape


@dataclass(frozen=True)
class Item:
    thing: Mention
    count: Mention | None
    value: JsonObject


def items_in(clause: Clause, parameter: Parameter) -> list[JsonObject]:
    return [] if clause.is_cut else [item.value for item in find_items(clause, clause.mentions, parameter)]


def find_items(clause: Clause, mentions: Sequence[Mention], parameter: Parameter) -> list[Item]:
    """Each thing among `mentions`, with the count that stands beside it if there is one."""
    thing_field, count_field = parameter.thing, parameter.count

    def is_thing(each: Mention) -> bool:
        if thing_field.shape is Shape.TEXT:
            return each.shape is Shape.TEXT and each.may_be_for(thing_field)
        return each.shape is Shape.CODE and thing_field.parse(each.text) is not None

    def beside(left: Mention, right: Mention, also: Collection[str] = ()) -> bool:
        return all(key in MEASURES or key in also for key in clause.between(left, right))

    things, items = set(filter(is_thing, mentions)), []
    counts = {each for each in mentions if each not in things and count_field.parse(each.text) is not None}
    for before, thing, after, following in zip(
        [None, *mentions], mentions, [*mentions[1:], None], [*mentions[2:], None, None], strict=False
    ):
        if thing not in things:
            continue
        count = before if before in counts and beside(before, thing) else None
        if not count and after in counts and beside(thing, after, "(:,"):
            # A number after a name belongs to the next thing, if one follows it at once.
            marked = not cues.BEFORE_A_COUNT.isdisjoint(clause.between(thing, after))
            count = after if marked or not (following in things and beside(after, following)) else None
        value: JsonObject = {thing_field.name: thing_field.read(thing.text)}
        if count:
            counts.remove(count)
            value[count_field.name] = count_field.parse(count.text)
        elif thing.before == cues.ONE:
            value[count_field.name] = 1
        items.append(Item(thing, count, value))
    return items
