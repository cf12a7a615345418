"""A plan that is written down in `locum.yaml`."""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, JsonValue, field_validator

from locum.contract.answer import Reply, Verdict
from locum.contract.base import JsonObject
from locum.estate.fields import ONE_OR_MORE, Name, Section

_BINDING = re.compile(r"\{(?:([\w-]+)\.)?([\w-]+)\}")


class Input(Section):
    """The JSON Schema of one input."""

    type: Literal["string", "integer", "number"] = "string"
    description: str | None = None
    pattern: str | None = None
    enum: tuple[str, ...] | None = None
    minimum: float | None = None
    maximum: float | None = None
    examples: tuple[str, ...] | None = None

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression ({error})") from error
        return pattern


class Condition(Section):
    """What an answer must be. Each part that is given must hold."""

    verdict: Annotated[tuple[Verdict, ...], ONE_OR_MORE] = ()
    reason: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    facts: dict[str, JsonValue] = Field(default_factory=dict)

    def holds(self, answer: Reply) -> bool:
        return (
            (not self.verdict or answer.verdict in self.verdict)
            and (not self.reason or (answer.reason or (answer.error and answer.error.code)) in self.reason)
            and all(
                name in answer.facts and str(answer.facts[name]) == str(value) for name, value in self.facts.items()
            )
        )


class Repeat(Section):
    until: Condition
    times: int = Field(ge=2, le=10)
    seconds: float = Field(default=1, ge=0, le=60)


class Source(NamedTuple):
    step: str | None
    """None for an input of the playbook."""
    name: str


class Step(Section):
    ask: str
    """The skill, as `agent.skill`."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """A value of `{name}` stands for the playbook's input, and `{step.name}` for a fact of that step's answer."""
    after: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    when: dict[Name, Condition] = Field(default_factory=dict)
    repeat: Repeat | None = None

    @field_validator("ask")
    @classmethod
    def _names_a_skill(cls, ask: str) -> str:
        if not re.fullmatch(r"[\w-]+\.\w+", ask):
            raise ValueError("write it as agent.skill")
        return ask

    @property
    def agent(self) -> str:
        return self.ask.partition(".")[0]

    @property
    def bindings(self) -> dict[str, Source]:
        found = {name: _BINDING.fullmatch(value) for name, value in self.arguments.items() if isinstance(value, str)}
        return {name: Source(each[1], each[2]) for name, each in found.items() if each}

    @property
    def waits_for(self) -> tuple[str, ...]:
        """A step that it takes a fact from, or has a condition on, need not be named under `after` too."""
        bound = (source.step for source in self.bindings.values() if source.step)
        return tuple(dict.fromkeys([*self.after, *self.when, *bound]))

    def bind(self, inputs: JsonObject) -> JsonObject:
        """The arguments that are known before any step has run."""
        bindings = self.bindings
        fixed = {name: value for name, value in self.arguments.items() if name not in bindings}
        return fixed | {name: inputs[source.name] for name, source in bindings.items() if not source.step}


class Playbook(Section):
    description: str
    examples: tuple[str, ...] = Field(min_length=1)
    inputs: dict[Name, Input] = Field(default_factory=dict)
    steps: dict[Name, Step] = Field(min_length=1, max_length=16)

    @property
    def input_schema(self) -> JsonObject:
        properties = {name: s.model_dump(mode="json", exclude_none=True) for name, s in self.inputs.items()}
        return {"type": "object", "properties": properties, "required": list(properties)}
