"""A skill, what its declaration must satisfy, and how an answer is held to that before it leaves."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from locum.contract.answer import MAX_ANSWER_BYTES, MAX_LIST_ITEMS, Answer, Reply
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import InvalidAnswer, InvalidEstate
from locum.contract.schemas import arguments_model, summary
from locum.contract.skill import SLOT, SkillSchema
from locum.plan.yields import faults_in
from locum.tools.local import OwnTool

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


SkillFunction = Callable[..., Awaitable[Answer[Any]]]

HAND_BACK, WITHDRAW = "hand_back", "withdraw_proposal"
"""The tools that a skill gains by holding the conversation."""

_SCALARS = ("string", "integer", "number", "boolean", "null")
FILING_BYTES = 256
"""Room for what filing adds to an answer."""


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
    says: str | None = None
    """How a write is put to its approver, with `{argument}` where a value stands."""
    tool: OwnTool | None = None

    @classmethod
    def of(
        cls,
        tool: "BaseTool",
        *,
        writes: bool = False,
        resolves: bool = False,
        computed: Sequence[str] = (),
        says: str | None = None,
    ) -> Self:
        """One of the agent's own LangChain tools. One that `writes` runs only once a person has approved the call."""
        from langchain_core.tools import BaseTool

        if not isinstance(tool, BaseTool):
            raise InvalidEstate("ToolUse.of takes a LangChain tool; put `@tool` above the function.")
        own = OwnTool(tool, writes)
        if own.injected:
            raise InvalidEstate(
                f"{tool.name} takes {min(own.injected)} from its graph, and a gated tool gets only the model's "
                f'arguments. If it changes nothing, list it as ToolUse("{tool.name}", local=True).'
            )
        if unknown := {*SLOT.findall(says or ""), *computed} - set(own.schema.get("properties", ())):
            raise InvalidEstate(f"ToolUse.of({tool.name}) names {min(unknown)}, which is not one of its arguments.")
        return cls(tool.name, resolves=resolves, computed=computed, says=says, tool=own)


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
    holds: bool,
    verdicts: Mapping[str, str],
    phrases: Mapping[str, Sequence[str]],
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
            holds=holds,
            examples=tuple(examples),
            arguments=arguments.model_json_schema(),
            facts=deepcopy(_facts_schema(facts)),
            verdicts=dict(verdicts),
            phrases=dict(phrases),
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
    if fault := next(faults_in(schema.phrases, schema.arguments, schema.facts, writes=writes), None):
        raise InvalidEstate(f"The phrases of {name} cannot be used: {fault}.")
    return Skill(schema, arguments, facts, function, _uses(schema, tools))


def _uses(skill: SkillSchema, tools: Sequence[str | ToolUse]) -> tuple[ToolUse, ...]:
    uses = tuple(ToolUse(tool) if isinstance(tool, str) else tool for tool in tools)
    if not all(isinstance(use, ToolUse) for use in uses):
        raise InvalidEstate(f"The tools of {skill.name} are names or ToolUse; list a tool object as ToolUse.of(tool).")
    for use in uses:
        if use.tool and use.tool.writes and not skill.writes:
            raise InvalidEstate(f"{skill.name} lists the write {use.name}, so it needs writes=True.")
        if use.tool and sum(other.name == use.name for other in uses) > 1:
            raise InvalidEstate(f"{skill.name} lists the tool {use.name} twice.")
    return uses


@lru_cache(maxsize=1024)
def _facts_schema(facts: type[BaseModel]) -> JsonObject:
    return facts.model_json_schema(mode="serialization", by_alias=False, schema_generator=_FactsSchema)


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


def as_reply(skill: Skill, answer: Answer[Any], offset: int = 0) -> Reply:
    name = skill.schema.name
    if not isinstance(answer, Answer):
        raise InvalidAnswer(f"The skill {name} did not return an Answer.")
    # A subclass could carry more fields than were declared.
    if answer.facts is not None and type(answer.facts) is not skill.facts:
        raise InvalidAnswer(f"The skill {name} returned facts that it did not declare.")
    if answer.question and answer.question.argument.partition(".")[0] not in skill.arguments.model_fields:
        raise InvalidAnswer(f"The skill {name} asked for {answer.question.argument}, which is not an argument.")
    if answer.draft and not skill.schema.writes:
        raise InvalidAnswer(f"The skill {name} proposed an action, and is not declared with writes=True.")
    facts = answer.facts.model_dump(mode="json", by_alias=False) if answer.facts else {}
    for field, value in facts.items():
        if isinstance(value, list) and len(value) > MAX_LIST_ITEMS:
            message = f"The fact {field} of {name} has more than {MAX_LIST_ITEMS} items."
            raise InvalidAnswer(message, code="answer_too_large")
    if answer.page and not isinstance(facts.get(answer.page.fact), list):
        raise InvalidAnswer(f"The skill {name} paged {answer.page.fact}, which is not a list among its facts.")
    reply = Reply(
        page=answer.page and answer.page.model_copy(update={"offset": offset}),
        verdict=answer.verdict,
        message=answer.message,
        facts=facts,
        reason=answer.reason,
        needs_the_user=answer.question is not None,
        choices=answer.question.choices if answer.question else (),
        asks_for=answer.question.argument if answer.question else None,
    )
    warned = sum(
        len(each.encode()) + 1 for draft in (answer.draft, *answer.further) if draft for each in draft.warnings
    )
    if reply.size + warned + (FILING_BYTES if answer.draft else 0) > MAX_ANSWER_BYTES:
        raise InvalidAnswer(f"The answer of {name} is over {MAX_ANSWER_BYTES:,} bytes.", code="answer_too_large")
    return reply
