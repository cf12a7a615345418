"""A plan that is written down in `locum.yaml`."""

import re
from typing import Literal

from pydantic import Field, JsonValue, field_validator

from locum.contract.base import JsonObject
from locum.contract.skill import SLOT
from locum.estate.fields import Name, Section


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


class Step(Section):
    ask: str
    """The skill, as `agent.skill`."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """A value of `{name}` stands for the playbook's input of that name."""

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
    def skill(self) -> str:
        return self.ask.partition(".")[2]

    @property
    def bindings(self) -> dict[str, str]:
        """The input that each bound argument takes."""
        slots = {name: SLOT.fullmatch(v) for name, v in self.arguments.items() if isinstance(v, str)}
        return {name: slot[1] for name, slot in slots.items() if slot}

    def bind(self, inputs: JsonObject) -> JsonObject:
        return {**self.arguments, **{name: inputs[source] for name, source in self.bindings.items()}}


class Playbook(Section):
    description: str
    examples: tuple[str, ...] = Field(min_length=1)
    inputs: dict[Name, Input] = Field(default_factory=dict)
    steps: dict[Name, Step] = Field(min_length=1)

    @property
    def input_schema(self) -> JsonObject:
        properties = {name: s.model_dump(mode="json", exclude_none=True) for name, s in self.inputs.items()}
        return {"type": "object", "properties": properties, "required": list(properties)}
