"""The lists that a turn has shown, by their items' keys and names."""

from collections.abc import Collection, Sequence
from datetime import date

from locum.contract.base import JsonObject
from locum.contract.turn import StepAnswer
from locum_agents.assistant.store.acquaintance import KNOWN_FOR
from locum_agents.assistant.store.memory import (
    MAX_DISPLACED,
    VALUE_CHARACTERS,
    Listing,
    Memory,
)


def displaced_by(memory: Memory, listed: Sequence[JsonObject]) -> tuple[Listing, ...]:
    """The lists that others have taken the place of, latest first. Each is kept once, and a part is not kept."""

    def holds(whole: Sequence[JsonObject], part: Sequence[JsonObject]) -> bool:
        return {_first(each) for each in part} <= {_first(each) for each in whole}

    found = memory.displaced
    if not any(holds(each, memory.listed) for each in (listed, *(each.listed for each in found))):
        found = (Listing(**{name: getattr(memory, name) for name in Listing.model_fields}), *found)
    lasting = (each for each in found[:MAX_DISPLACED] if each.listed_age < KNOWN_FOR)
    return tuple(each.model_copy(update={"listed_age": each.listed_age + 1}) for each in lasting)


def keys_in(fields: JsonObject, arguments: Collection[str]) -> dict[str, str | int]:
    short = {
        name: value
        for name, value in fields.items()
        if type(value) in (str, int) and len(str(value)) <= VALUE_CHARACTERS
    }
    return {name: value for name, value in short.items() if name in arguments}


def shown_in(answer: StepAnswer, arguments: Collection[str]) -> tuple[dict[str, str | int], ...]:
    """A list among the facts, if the message shows its items in the same sequence."""
    for items in (value for value in answer.facts.values() if isinstance(value, list)):
        keyed = tuple(keys_in(item, arguments) for item in items if isinstance(item, dict))
        places = [max((answer.message.find(str(value)) for value in each.values()), default=-1) for each in keyed]
        if keyed and min(places) >= 0 and places == sorted(places):
            return keyed
    return ()


def _record_of(answer: StepAnswer, arguments: Collection[str]) -> dict[str, str | int]:
    """The keys among its facts, with that of what it was asked about first."""
    keyed = keys_in(answer.facts, arguments)
    return dict(sorted(keyed.items(), key=lambda pair: pair[0] not in answer.arguments))


def one_by_one(
    answers: Sequence[StepAnswer], useful: Sequence[StepAnswer], arguments: Collection[str]
) -> list[tuple[str, dict[str, str | int], tuple[dict[str, str | int], ...]]]:
    """The things that one read has answered for in turn, from a list that was not shown or as the user named them."""
    sources = [each for each in answers if each not in useful and shown_in(each, arguments)]
    first = [each for each in useful if each.skill == useful[0].skill]
    items = tuple(_record_of(each, arguments) for each in first)
    # Several reads may answer for each item of a new list.
    others = len(first) == len(useful) or (
        sources and all(_first(_record_of(each, arguments)) in map(_first, items) for each in useful)
    )
    sources = sources or ([] if any(each.approval_id for each in useful) else [*useful[:1]])
    if len(sources) != 1 or len(first) < 2 or not (others and all(items)):
        return []
    return [
        (
            f"{sources[0].agent}.{sources[0].skill}",
            {} if sources[0] in useful else keys_in(sources[0].arguments, arguments),
            items,
        )
    ]


def names_of(
    answers: Sequence[StepAnswer],
    others: Sequence[StepAnswer],
    listed: Sequence[JsonObject],
    arguments: Collection[str],
) -> tuple[str, ...]:
    lists = (value for each in answers for value in each.facts.values() if isinstance(value, list))
    items = [item for each in lists for item in each if isinstance(item, dict) and keys_in(item, arguments) in listed]
    items = items or [each.facts for each in answers if each.skill == answers[0].skill]
    if len(items) != len(listed):
        return ()
    # An item is also known by what the list that it came from said of it, although that was not shown.
    unseen = (item for each in others for value in each.facts.values() if isinstance(value, list) for item in value)
    sources = {_first(keys_in(item, arguments)): item for item in unseen if isinstance(item, dict)}
    merged = (sources.get(_first(keys_in(item, arguments)), {}) | item for item in items)
    return tuple(" ".join(_in_words(each) for each in item.values() if isinstance(each, str)) for item in merged)


def with_earlier_names(names: Sequence[str], listed: Sequence[JsonObject], memory: Memory) -> tuple[str, ...]:
    earlier = dict(zip(map(_first, memory.listed), memory.listed_as, strict=False))
    both = (f"{name} {earlier.get(_first(item), '')}" for name, item in zip(names, listed, strict=False))
    return tuple(" ".join(dict.fromkeys(each.split())) for each in both)


def _first(keyed: JsonObject) -> tuple[str, object] | None:
    return next(iter(keyed.items()), None)


def _in_words(value: str) -> str:
    """People pick a dated item by its month or its year."""
    try:
        return f"{value} {date.fromisoformat(value):%B %b %Y}"
    except ValueError:
        return value[:VALUE_CHARACTERS]
