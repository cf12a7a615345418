"""Something that a request can be routed to: a skill, or a playbook."""

from collections.abc import Sequence
from dataclasses import dataclass

from locum.contract.base import JsonObject
from locum.contract.skill import SkillSchema
from locum.routing.parameters import Parameter, Shape, parameters_of


@dataclass(frozen=True)
class Target:
    key: str
    description: str
    examples: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    writes: bool = False

    @staticmethod
    def of(
        key: str, description: str, examples: Sequence[str], schema: JsonObject, *, writes: bool = False
    ) -> "Target":
        return Target(key, description, tuple(examples) or (description,), parameters_of(schema, examples), writes)

    @staticmethod
    def of_skill(key: str, skill: SkillSchema) -> "Target":
        return Target.of(key, skill.description, skill.examples, skill.arguments, writes=skill.writes)

    @property
    def required(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.required]

    @property
    def takes_text(self) -> bool:
        return any(parameter.shape in (Shape.TEXT, Shape.ITEMS) for parameter in self.parameters)
