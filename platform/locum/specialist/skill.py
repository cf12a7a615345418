"""A skill, and what its declaration must satisfy."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from locum.contract.answer import Answer
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import InvalidEstate
from locum.contract.signature import arguments_model, summary
from locum.contract.skill import SLOT, SkillSchema

SkillFunction = Callable[..., Awaitable[Answer[Any]]]

_SCALARS = ("string", "integer", "number", "boolean", "null")


class _FactsSchema(GenerateJsonSchema):
    """A decimal travels as a string, and a plan must know that it is a number all the same."""

    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        return super().decimal_schema(schema) | {"format": "decimal"}


class NoFacts(BaseModel):
    pass


@dataclass(frozen=True)
class ToolUse:
    """A tool that a skill's model may call."""

    name: str
    _: KW_ONLY
    resolves: bool = False
    """A read that looks up what the user named, so that its fields can be a proposal's target."""
    computed: Sequence[str] = ()
    """The arguments of a write that the model may word itself, since they pick no record."""
    local: bool = False
    """It runs in this process, as a framework's built-in tools do. It passes no gate, so it must change nothing."""


@dataclass(frozen=True)
class Skill:
    schema: SkillSchema
    arguments: type[BaseModel]
    facts: type[BaseModel]
    function: SkillFunction
    tools: tuple[ToolUse, ...] = ()

    @property
    def local_tools(self) -> frozenset[str]:
        return frozenset(each.name for each in self.tools if each.local)


def declare(
    function: SkillFunction,
    scope: str,
    examples: Sequence[str],
    tools: Sequence[str | ToolUse],
    writes: bool,
    long_running: bool,
) -> Skill:
    name = function.__name__
    if isinstance(tools, str):
        raise InvalidEstate(f"The tools of {name} must be a list.")
    if not inspect.iscoroutinefunction(function):
        raise InvalidEstate(f"The skill {name} must be an `async def`.")
    if not summary(function):
        raise InvalidEstate(f"The skill {name} needs a docstring that says what it decides.")
    if isinstance(examples, str) or not examples:
        raise InvalidEstate(f"The skill {name} needs a list of examples: requests are routed by them.")
    arguments, facts = arguments_model(function), _facts_model(function)
    for slot in (slot for example in examples for slot in SLOT.findall(example)):
        if slot not in arguments.model_fields:
            raise InvalidEstate(f"An example of {name} has the slot {{{slot}}}, which is not an argument.")
    try:
        schema = SkillSchema(
            name=name,
            description=summary(function),
            scope=scope,
            writes=writes,
            long_running=long_running,
            examples=tuple(examples),
            arguments=arguments.model_json_schema(),
            facts=facts.model_json_schema(mode="serialization", by_alias=False, schema_generator=_FactsSchema),
        )
    except ValidationError as error:
        raise InvalidEstate(f"The skill {name} cannot be declared: {first_fault(error)}.") from None
    for kind, declared in (("argument", schema.arguments), ("fact", schema.facts)):
        if declared.get("additionalProperties"):
            raise InvalidEstate(f"The facts of {name} allow extra fields; declare each one.")
        for field, value in declared["properties"].items():
            if not _is_narrow(value, declared, may_be=("array", "object") if kind == "argument" else ("array",)):
                raise InvalidEstate(
                    f"The {kind} {field} of {name} must be a scalar, {'a flat model, ' * (kind == 'argument')}"
                    "or a list of scalars or of flat models: skills return decisions, not data."
                )
    return Skill(schema, arguments, facts, function, tuple(ToolUse(t) if isinstance(t, str) else t for t in tools))


def _facts_model(function: SkillFunction) -> type[BaseModel]:
    returned = get_type_hints(function).get("return")
    if not (isinstance(returned, type) and issubclass(returned, Answer)):
        raise InvalidEstate(f"The skill {function.__name__} must be annotated `-> Answer` or `-> Answer[Facts]`.")
    facts = next(iter(returned.__pydantic_generic_metadata__["args"]), NoFacts)
    if not (isinstance(facts, type) and issubclass(facts, BaseModel)):
        raise InvalidEstate(f"The facts of {function.__name__} must be one pydantic model.")
    return facts


def _is_narrow(schema: JsonObject, root: JsonObject, *, may_be: tuple[str, ...] = ("array",)) -> bool:
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return all(_is_narrow(each, root, may_be=may_be) for each in schema["anyOf"])
    kind = schema.get("type")
    if kind == "array" and kind in may_be:
        return "items" in schema and _is_narrow(schema["items"], root, may_be=("object",))
    if kind == "object" and kind in may_be and "properties" in schema and not schema.get("additionalProperties"):
        return all(_is_narrow(each, root, may_be=()) for each in schema["properties"].values())
    return kind in _SCALARS or "enum" in schema
