"""What a thread has in mind: its things, nearest first, their counts, and what a short name stands for."""

from collections.abc import Iterator

from locum.contract.base import JsonObject
from locum.plan.yields import kind_of
from locum.routing.choices import has_the_words, item_named
from locum.routing.english.references import (
    is_plural,
    speaks_of_two,
)
from locum.routing.english.vocabulary import QUANTIFIERS
from locum.routing.english.words import keys
from locum.routing.items import items_in
from locum.routing.names import fitting
from locum.routing.phrases.phrase import Thing
from locum.routing.target import Value
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.store.memory import Memory

IN_MIND = 4
"""For how many turns a phrase can be about a thing without naming it."""
OPENING = 400
"""How many characters of a message are searched for whom or what it is about."""


def from_the_list(call: JsonObject, memory: Memory, *, counted: bool = False) -> JsonObject:
    """A short name that fits one item of the last list, or one record that the thread has met, means that."""
    names = memory.listed_as if memory.listed and not memory.unfinished else ()
    places = {name: item_named(value, names) for name, value in call.items() if isinstance(value, str)}
    items = {name: memory.listed[place] for name, place in places.items() if place is not None}
    lists = {name: value for name, value in call.items() if isinstance(value, list)}
    inner = {
        name: [from_the_list(each, memory, counted=True) if isinstance(each, dict) else each for each in of]
        for name, of in lists.items()
    }
    counted |= any(type(each) is int for each in call.values())
    texts = {name: value for name, value in call.items() if isinstance(value, str)}
    earlier = {name: as_earlier(name, value, memory, counted=counted) for name, value in texts.items()}
    return call | earlier | inner | {name: str(item[name]) for name, item in items.items() if name in item}


def as_earlier(kind: str, name: str, memory: Memory, *, counted: bool) -> str:
    """ "The Dune" is the "1965 Dune" of a moment ago. "The Dunes" may be several, unless they are `counted`."""
    found = fitting(name, [each for each in memory.known if each.kind == kind])
    if len(found) != 1 or (name.endswith("s") and not counted):
        return name
    return name if has_the_words(found[0].name, name) else str(found[0].key)


def things_in_mind(memory: Memory, words: str, directory: Directory) -> list[Thing]:
    """What the thread is about, nearest first. A list counts only where the words can mean several things."""
    kinds = {p.name: kind_of(p.name, p.schema) for target in directory.targets.values() for p in target.parameters}
    lister = directory.targets.get(memory.listed_by)
    asked = lister.required if lister else []
    near = sorted(
        memory.subjects.items(),
        key=lambda pair: (
            pair[1].age,
            pair[0] not in asked,
            not pair[1].said,
            pair[0] not in directory.named_kinds,
            pair[0],
        ),
    )
    found = [(each.age, Thing(kinds.get(name, name), (each.value,))) for name, each in near if each.age <= IN_MIND]
    just_listed = memory.listed and memory.listed_age == 1
    if is_plural(words) and not just_listed and all(each.age for each in memory.subjects.values()):
        found = [*((0, Thing(kinds.get(name, name), of)) for name, of in _asked_together(memory, words)), *found]
    if memory.listed and memory.listed_age <= IN_MIND and is_plural(words):
        newer = 0 if QUANTIFIERS.intersection(keys(words)) and memory.listed_age <= 2 else memory.listed_age
        # One of its items stands behind the list, unless it has been spoken of since.
        found = [
            (age if age < newer or thing.kind not in memory.listed[0] or thing.plural else IN_MIND + 1, thing)
            for age, thing in found
        ]
        for name in memory.listed[0]:
            values = tuple(dict.fromkeys(item[name] for item in memory.listed if name in item))
            found.append((memory.listed_age, Thing(kinds.get(name, name), values)))
    if memory.listed and memory.listed_age <= IN_MIND:
        found += [
            (memory.listed_age, Thing(kinds.get(name, name), (value,))) for name, value in memory.listed_for.items()
        ]
    return [thing for _, thing in sorted(found, key=lambda pair: pair[0])]


def _asked_together(memory: Memory, words: str) -> Iterator[tuple[str, tuple[Value, ...]]]:
    """The values that one argument had in the last turn, or for "both" in the last few, if there are several."""
    two = speaks_of_two(words)
    requests = [each for turn in memory.recent[-IN_MIND if two else -1 :] for each in turn.requests]
    asked = [each.arguments for each in requests]
    asked = [item for each in asked[-1:] for of in each.values() if isinstance(of, list) for item in of] or asked
    for name in asked[-1] if asked and isinstance(asked[-1], dict) else ():
        given = (each.get(name) for each in asked)
        values = tuple(dict.fromkeys(value for value in given if isinstance(value, str | int)))
        yield from [(name, values[-2:] if two else values)] if len(values) > 1 else []


def counts_in_mind(memory: Memory, directory: Directory) -> list[JsonObject]:
    """The counted things that a recent message listed, or else the arguments of the last two turns' reads."""
    for turn in reversed(memory.recent[-IN_MIND:]):
        if any(each.target in directory.targets and directory.targets[each.target].writes for each in turn.requests):
            break
        said = directory.index.whole(turn.message[:OPENING])
        items = [item for each in directory.item_lists[:1] for item in items_in(said, each) if len(item) > 1]
        if items[1:] and len(turn.message) <= OPENING:
            return [from_the_list(each, memory) for each in items]
        if items or any(name in each.arguments for each in turn.requests for name in directory.counted_kinds):
            break
    turns = [[each for each in turn.requests if each.target in directory.targets] for turn in memory.recent[-2:]]
    if any(directory.targets[each.target].writes for asked in turns for each in asked):
        return []
    subjects = {name: each.value for name, each in memory.subjects.items()}
    same = [
        [each.arguments for each in asked]
        for asked in reversed(turns)
        if any(all(subjects.get(name, value) == value for name, value in each.arguments.items()) for each in asked)
    ]
    return next((asked for asked in same if any(len(each) > 1 for each in asked)), [])
