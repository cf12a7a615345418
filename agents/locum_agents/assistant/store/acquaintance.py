"""The records that a thread's answers have named, for as long as a short name may mean one of them."""

from collections.abc import Collection, Iterator, Sequence

from locum.contract.base import JsonObject
from locum.contract.turn import StepAnswer
from locum.routing.names import Known, fitting

MAX_KNOWN = 60
KNOWN_FOR = 12
"""Turns."""
UNSEEN = 3
"""The age of what was only looked up on the way, so that it does not go before what the user has just seen."""
NAME_CHARACTERS = 80


def known_after(
    earlier: Sequence[Known], answers: Sequence[StepAnswer], unshown: Sequence[StepAnswer], kinds: Collection[str]
) -> tuple[Known, ...]:
    """Newest first. A proposal has no facts, so the user's words stand for its records until an answer names them."""
    named = [each for answer in answers for fields in _records(answer.facts) for each in _named(fields, kinds)]
    older = [each.model_copy(update={"age": each.age + 1}) for each in earlier if each.age < KNOWN_FOR]
    older += [
        e.model_copy(update={"age": UNSEEN})
        for each in unshown
        for fields in _records(each.facts)
        for e in _named(fields, kinds)
    ]
    older = [each for each in older if not (each.key == each.name and fitting(each.name, named))]
    proposed = (fields for each in answers if each.approval_id for fields in _records(each.arguments))
    for kind, said in ((kind, fields[kind]) for fields in proposed for kind in kinds if kind in fields):
        words = str(said)[:NAME_CHARACTERS]
        met = [each for each in (*named, *older) if each.kind == kind]
        same = [each for each in met if str(each.key) == words] or fitting(words, met)
        if len(same) == 1:
            named.append(same[0].model_copy(update={"age": 1}))
        elif not same and any(map(str.isalpha, words)):
            named.append(Known(kind=kind, key=words, name=words))
    distinct: dict[tuple[str, str], Known] = {}
    for each in (*named, *older):
        distinct.setdefault((each.kind, str(each.key)), each)
    return tuple(distinct.values())[:MAX_KNOWN]


def _records(fields: JsonObject) -> Iterator[JsonObject]:
    yield fields
    lists = (each for each in fields.values() if isinstance(each, list))
    yield from (item for each in lists for item in each[:MAX_KNOWN] if isinstance(item, dict))


def _named(fields: JsonObject, kinds: Collection[str]) -> Iterator[Known]:
    """A key's name stands beside it as `<kind>_name`, or as `name` if no other key does."""
    keyed = [kind for kind in kinds if type(fields.get(kind)) in (str, int)]
    for kind in keyed:
        name = fields.get(f"{kind}_name", fields.get("name") if len(keyed) == 1 else None)
        if isinstance(name, str) and len(str(fields[kind])) <= NAME_CHARACTERS:
            yield Known(kind=kind, key=fields[kind], name=name[:NAME_CHARACTERS])
