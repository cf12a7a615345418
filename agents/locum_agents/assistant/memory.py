"""What a thread remembers between turns. It has a fixed size, so a long thread costs no more than a short one.

It holds the user's own words and short fields of facts. It never holds an answer's text, which may have been planted.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from pydantic import Field

from locum.contract.base import Frozen, JsonObject
from locum.contract.turn import StepAnswer
from locum_agents.assistant.plans import Plan, Request

RECENT_TURNS = 4
MESSAGE_CHARACTERS = 500
VALUE_CHARACTERS = 80
FORGOTTEN_AFTER = 6
MAX_SUMMARISED = 12
MAX_SUSPENDED = 4


class Subject(Frozen):
    value: str | int
    said: bool
    """True if the user gave it. Only then can it be a write's target."""
    age: int = 1


class Exchange(Frozen):
    message: str
    requests: tuple[Request, ...]


class Memory(Frozen):
    subjects: dict[str, Subject] = Field(default_factory=dict)
    """What "it" and "them" may mean, by the name of the argument."""
    listed: tuple[dict[str, str | int], ...] = ()
    """The last list that was shown, for "the second one"."""
    listed_by: str = ""
    listed_age: int = 0
    recent: tuple[Exchange, ...] = ()
    earlier: dict[str, int] = Field(default_factory=dict)
    """The summary of older turns: how often each skill was asked."""
    suspended: tuple[Plan, ...] = ()
    """Playbooks whose later steps wait for a person."""


def remember(
    memory: Memory,
    message: str,
    plan: Plan,
    answers: Sequence[StepAnswer],
    arguments: Collection[str],
    waiting: Plan | None,
) -> Memory:
    """`arguments` are the names that skills take."""
    subjects = {name: each.model_copy(update={"age": each.age + 1}) for name, each in memory.subjects.items()}
    useful = [each for each in answers if not each.error and each.reason != "not_found" and not each.choices]
    learnt = [_keys(each.facts | each.arguments, arguments) for each in useful]
    given = [_keys(each.arguments, arguments) for each in plan.requests] if useful else []
    if not useful and (plan.requests or any(map(str.isdigit, message))):
        subjects = {}  # The user has named something since, which could not be placed. "It" may mean that.
    if any(learnt):
        subjects = {name: each for name, each in subjects.items() if each.said}
    for found, said in ((learnt, False), (given, True)):
        for name in {name for each in found for name in each}:
            values = {each[name] for each in found if name in each}
            subjects.pop(name, None)  # With two in one turn, "it" is neither.
            subjects |= {name: Subject(value=values.pop(), said=said)} if len(values) == 1 else {}

    lists = [(f"{each.agent}.{each.skill}", items) for each in useful if (items := _shown(each, arguments))]
    kept = (memory.listed_by, memory.listed if memory.listed_age < FORGOTTEN_AFTER and not lists else ())
    listed_by, listed = lists[0] if len(lists) == 1 else kept

    exchange = Exchange(
        message=message[:MESSAGE_CHARACTERS], requests=tuple(_brief(each) for each in plan.requests[:4])
    )
    recent = (*memory.recent, exchange)
    earlier = Counter(memory.earlier) + Counter(r.target for each in recent[:-RECENT_TURNS] for r in each.requests)
    others = [each for each in memory.suspended if each.id != plan.id]
    return Memory(
        subjects={name: each for name, each in subjects.items() if each.age <= FORGOTTEN_AFTER},
        listed=listed,
        listed_by=listed_by,
        listed_age=1 if lists else memory.listed_age + 1,
        recent=recent[-RECENT_TURNS:],
        earlier=dict(earlier.most_common(MAX_SUMMARISED)),
        suspended=tuple([*others, *([waiting] if waiting else [])][-MAX_SUSPENDED:]),
    )


def _keys(fields: JsonObject, arguments: Collection[str]) -> dict[str, str | int]:
    short = {
        name: value
        for name, value in fields.items()
        if type(value) in (str, int) and len(str(value)) <= VALUE_CHARACTERS
    }
    return {name: value for name, value in short.items() if name in arguments}


def _shown(answer: StepAnswer, arguments: Collection[str]) -> tuple[dict[str, str | int], ...]:
    """A list among the facts, if the message shows its items in the same sequence."""
    for items in (value for value in answer.facts.values() if isinstance(value, list)):
        keyed = tuple(_keys(item, arguments) for item in items if isinstance(item, dict))
        places = [max((answer.message.find(str(value)) for value in each.values()), default=-1) for each in keyed]
        if keyed and min(places) >= 0 and places == sorted(places):
            return keyed
    return ()


def _brief(request: Request) -> Request:
    fits = len(str(request.arguments)) <= MESSAGE_CHARACTERS
    return Request(target=request.target, arguments=request.arguments if fits else {}, text="")
