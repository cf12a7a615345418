"""A plan and its steps. An answer can fill an argument or decide a condition, and can never add a step."""

import json
import operator
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, field_validator

from locum.contract.action import Proviso
from locum.contract.answer import Reply, Verdict
from locum.contract.base import Frozen, JsonObject
from locum.contract.origin import Origin
from locum.contract.turn import StepAnswer
from locum.plan.formula import Formula
from locum.plan.values import comparable, typed

MAX_CALLS = 64
ASSISTANT = "assistant"
"""The `agent` of what the assistant says or works out by itself."""

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "below": operator.lt,
    "above": operator.gt,
    "at_least": operator.ge,
    "at_most": operator.le,
    "not": operator.ne,
}
_ONE_OR_MORE = BeforeValidator(
    lambda given: [given] if isinstance(given, str) else given, json_schema_input_type=str | list[str]
)


class Condition(Frozen):
    """What an answer must be. Each part that is given must hold."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    verdict: Annotated[tuple[Verdict, ...], _ONE_OR_MORE] = ()
    reason: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    facts: dict[str, JsonValue] = Field(default_factory=dict)
    """For each fact a value, or comparisons such as `{below: 100}`."""

    @field_validator("facts")
    @classmethod
    def _compares(cls, facts: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, wanted in facts.items():
            if isinstance(wanted, dict) and not (wanted and set(wanted) <= set(COMPARISONS)):
                raise ValueError(f"compare {name} with a value, or by {', '.join(COMPARISONS)}")
        return facts

    def holds(self, answer: Reply, schema: JsonObject) -> bool:
        declared = schema.get("properties", {})
        return (
            (not self.verdict or answer.verdict in self.verdict)
            and (not self.reason or (answer.reason or (answer.error and answer.error.code)) in self.reason)
            and all(
                name in answer.facts and _meets(answer.facts[name], declared.get(name, {}), wanted)
                for name, wanted in self.facts.items()
            )
        )

    @property
    def words(self) -> str:
        parts = [" or ".join(self.verdict), " or ".join(self.reason)]
        for name, wanted in self.facts.items():
            ways = wanted if isinstance(wanted, dict) else {"": wanted}
            parts += [" ".join(f"{name} is {way.replace('_', ' ')} {value}".split()) for way, value in ways.items()]
        return " and ".join(filter(None, parts)) or "it has answered"


def _meets(fact: Any, schema: JsonObject, wanted: JsonValue) -> bool:
    if not isinstance(wanted, dict):
        return str(fact) == str(wanted) or operator.eq(*comparable(typed(fact, schema), wanted))
    try:
        return all(
            not _meets(fact, schema, value)
            if way == "not"
            else COMPARISONS[way](*comparable(typed(fact, schema), value))
            for way, value in wanted.items()
        )
    except TypeError:  # What is missing is neither above nor below anything.
        return False


class Repeat(Frozen):
    model_config = ConfigDict(extra="forbid")

    until: Condition
    times: int = Field(ge=2, le=10)
    seconds: float = Field(default=1, ge=0, le=60)


Path = tuple[str | int, ...]
"""A place among a call's arguments."""


class Binding(Frozen):
    path: Path
    formula: Formula
    authored: bool = False
    """It stands in a playbook, and a model has written no part of it."""


class Ask(Frozen):
    """Ask a specialist."""

    skill: str
    """As `agent.skill`."""
    arguments: JsonObject = Field(default_factory=dict)
    bindings: tuple[Binding, ...] = ()
    origins: dict[str, Origin] = Field(default_factory=dict)
    text: str = ""
    """The user's words for this step."""
    repeat: Repeat | None = None
    offset: int = 0
    pages: int = 1
    """How many pages of its list the user is shown. A formula gets as many as it needs."""


class Sum(Frozen):
    """Work a value out. With a label, the user is told it."""

    formula: Formula
    label: str = ""


class Pick(Frozen):
    """Have a model that can do nothing else say which items of a list fit some words."""

    among: Formula
    wanted: str
    many: bool = False
    given: Formula | None = None
    """What the words are relative to, as in "a bigger one"."""


class Ruling(Frozen):
    """A playbook's verdict, from those of its steps."""

    of: dict[str, str]
    """Their ids, by their names in the playbook."""


class Step(Frozen):
    id: str
    """A number. A call for one item of a list adds its place, as in `2.1`, and one for a later page `+20`."""
    work: Ask | Sum | Pick | Ruling
    name: str = ""
    each: Formula | None = None
    """Steps with the same one share its loop: to each other, they stand for their answers for the same item."""
    after: tuple[str, ...] = ()
    when: dict[str, Condition] = Field(default_factory=dict)
    tests: tuple[Formula, ...] = ()
    otherwise: str = ""
    """What the user is told if its condition does not hold."""
    playbook: str | None = None
    fresh: bool = False
    """Its call is made even if the plan has made the same one."""
    quiet: bool = False
    """It only feeds other steps, so its answer is shown only if it is why one of them did not run."""

    @property
    def formulas(self) -> Iterator[Formula]:
        yield from filter(None, (self.each, *self.tests))
        match self.work:
            case Ask(bindings=bindings):
                yield from (each.formula for each in bindings)
            case Sum(formula=formula):
                yield formula
            case Pick(among=among, given=given):
                yield from filter(None, (among, given))

    @property
    def needs(self) -> tuple[str, ...]:
        ruled = self.work.of.values() if isinstance(self.work, Ruling) else ()
        return tuple(dict.fromkeys([*self.after, *self.when, *(n for f in self.formulas for n in f.needs), *ruled]))

    @property
    def names(self) -> tuple[str, str]:
        """The agent and the skill that its answers carry."""
        if isinstance(self.work, Ask):
            agent, _, skill = self.work.skill.partition(".")
            return agent, skill
        return ASSISTANT, self.playbook or type(self.work).__name__.lower()


class FollowUp(Frozen):
    """What a call does with a task of an earlier turn. The user's words have been read, and are not read again."""

    kind: Literal["reply", "drop", "amend", "withdraw", "collect", "go_on", "stop", "converse", "again"]
    """`collect` waits for a long task. `go_on` shows a proposal again, or goes on from its end."""
    task_id: str
    text: str = ""
    value: JsonValue = None
    proviso: Proviso | None = None
    """A correction keeps the conditions of what it corrects."""
    origins: dict[str, Origin] = Field(default_factory=dict)


class Errand(Frozen):
    """A skill or a playbook that the user has asked for, with values that need no working out."""

    target: str
    arguments: JsonObject
    text: str

    @property
    def identity(self) -> str:
        return json.dumps([self.target, self.arguments], sort_keys=True)


class Plan(Frozen):
    id: str = Field(default_factory=lambda: uuid4().hex)
    steps: tuple[Step, ...] = ()
    follow_ups: dict[str, FollowUp] = Field(default_factory=dict)
    """By the id of a call."""
    done: tuple[StepAnswer, ...] = ()
    """The answers that its calls gave in earlier turns."""
    playbook: str | None = None
    """Set when the steps are one playbook's and nothing else, so that they share a verdict."""
    basis: dict[str, str] = Field(default_factory=dict)
    """A fingerprint of each skill and playbook that it was made from."""
    made_at: datetime | None = None
    """In the user's time zone. It is the `now` of every formula, however late that is worked out."""

    by_model: bool = False
    message: str = ""
    said: str = ""
    """All that the user had said when a model planned. A value that picks a record is in it, or in a record."""
    language: str | None = None
    looks_again: bool = False
    """Whether the model plans again once these steps have answered."""
    found: tuple[str, ...] = ()
    """The skills that its searches have found."""

    requests: tuple[Errand, ...] = ()
    own: tuple[StepAnswer, ...] = ()
    """What the assistant says without consulting anyone."""
    closes: tuple[str, ...] = ()
    """The parked tasks that it takes up."""
    notices: tuple[str, ...] = ()

    @property
    def next_id(self) -> str:
        return str(1 + sum(step.id.isdecimal() for step in self.steps))

    def changed(self, **changes: object) -> Self:
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    def noting(self, *notices: str) -> Self:
        return self.changed(notices=(*self.notices, *notices))

    def saying(self, *answers: StepAnswer) -> Self:
        return self.changed(own=(*self.own, *answers))

    def adding(self, *steps: Step) -> Self:
        return self.changed(steps=(*self.steps, *steps))

    @cached_property
    def by_id(self) -> dict[str, Step]:
        return {step.id: step for step in self.steps}

    def in_sequence(self) -> list[Step]:
        """Each after all that it needs. Raises `CycleError` if there is no such sequence."""
        ids = TopologicalSorter({step.id: step.needs for step in self.steps}).static_order()
        return [self.by_id[each] for each in ids]

    def step_of(self, call_id: str) -> Step | None:
        return self.by_id.get(re.split(r"[.+]", call_id)[0])

    def place_of(self, call_id: str) -> tuple[int, ...]:
        """What sorts calls as the steps were written, with those for one item of a loop together."""
        if (step := self.step_of(call_id)) is None:
            return (-1,)
        ids, rest = list(self.by_id), re.fullmatch(r"[^.+]*(?:\.(\d+))?(?:\+(\d+))?", call_id)
        first = next(each for each in self.steps if each is step or (step.each and each.each == step.each))
        item, page = (int(each or 0) for each in rest.groups()) if rest else (0, 0)
        return ids.index(first.id), item, ids.index(step.id), page


def own_answer(skill: str, arguments: JsonObject, message: str, **more: object) -> StepAnswer:
    fields = {"step": "0", "agent": ASSISTANT, "skill": skill, "arguments": arguments, "message": message}
    return StepAnswer.model_validate(fields | {"started_ms": 0, "ended_ms": 0} | more)


def is_open(answer: StepAnswer) -> bool:
    """Whether more is to come of it: from a person, or from a specialist that is still at work."""
    return answer.needs_the_user or answer.running or answer.proposal is not None
