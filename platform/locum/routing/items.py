"""Read a list of counted things: "10 of this, and that x 5"."""

from collections.abc import Sequence
from dataclasses import dataclass

from locum.contract.base import JsonObject
from locum.routing.clauses import Clause
from locum.routing.english import MEASURES
from locum.routing.mentions import Mention
from locum.routing.parameters import Parameter, Shape


@dataclass(frozen=True)
class Item:
    thing: Mention
    count: Mention | None
    value: JsonObject


def items_in(clause: Clause, parameter: Parameter) -> list[JsonObject]:
    return [item.value for item in find_items(clause, clause.mentions, parameter)]


def find_items(clause: Clause, mentions: Sequence[Mention], parameter: Parameter) -> list[Item]:
    """Each thing among `mentions`, with the count that stands beside it if there is one."""
    thing_field, count_field = parameter.thing, parameter.count

    def between(left: Mention, right: Mention) -> set[str]:
        return {word.key for word in clause.words[left.end - clause.start : right.start - clause.start]}

    def is_thing(each: Mention) -> bool:
        if thing_field.shape is Shape.TEXT:
            return each.shape is Shape.TEXT
        return each.shape is Shape.CODE and thing_field.parse(each.text) is not None

    counts = [each for each in mentions if not is_thing(each) and count_field.parse(each.text) is not None]
    items = []
    for thing in filter(is_thing, mentions):
        before = [each for each in counts if each.end <= thing.start and between(each, thing) <= MEASURES][-1:]
        after = [each for each in counts if each.start >= thing.end and between(thing, each) <= MEASURES | {"(", ":"}]
        # A number after a name belongs to the next thing, if one follows it at once.
        unclaimed = [
            each
            for each in after[:1]
            if between(thing, each) & {"x", "qty", "quantity", "("}
            or not any(is_thing(m) and m.start >= each.end and between(each, m) <= MEASURES for m in mentions)
        ]
        count = next(iter(before or unclaimed), None)
        value: JsonObject = {thing_field.name: thing_field.read(thing.text)}
        if count:
            counts.remove(count)
            value[count_field.name] = count_field.parse(count.text)
        elif thing.before == "one":
            value[count_field.name] = 1
        items.append(Item(thing, count, value))
    return items
