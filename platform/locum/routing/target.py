"""Something that a request can be routed to: a skill, or a playbook."""

from collections.abc import Sequence
from dataclasses import dataclass

from locum.contract.base import JsonObject
from locum.routing.parameters import Parameter, Shape, parameters_of


@dataclass(frozen=True)
class Target:
    key: str
    examples: tuple[str, ...]
    parameters: tuple[Parameter, ...]

    @staticmethod
    def of(key: str, description: str, examples: Sequence[str], schema: JsonObject) -> "Target":
        return Target(key, tuple(examples) or (description,), parameters_of(schema, examples))

    @property
    def takes_text(self) -> bool:
        return any(parameter.shape is Shape.TEXT for parameter in self.parameters)
