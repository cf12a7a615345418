"""What the planning model replies, as it is written and before any of it is believed."""

from typing import Annotated, Any, Literal

from langchain_core.messages import AIMessage
from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from locum.contract.base import Frozen, JsonObject
from locum.plan.model import MAX_CALLS
from locum_agents.assistant.models import json_in

TOOL = "plan"
_NO_SKILL = "none_of_these"

Sentence = Annotated[str, Field(max_length=1500)]
Expression = Annotated[
    str, BeforeValidator(lambda given: str(given) if isinstance(given, bool | int | list) else given)
]


class _Part(Frozen):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        """Some models fill in every field."""
        return (
            {name: each for name, each in given.items() if each not in (None, "")} if isinstance(given, dict) else given
        )


class DraftStep(_Part):
    id: str = Field(default="", max_length=60)
    skill: str = Field(default="", max_length=200)
    arguments: JsonObject = Field(default_factory=dict)
    value: Expression = ""
    label: Sentence = ""
    choose: Expression = ""
    wanted: Sentence = ""
    many: bool = False
    given: Expression = ""
    each: Expression = ""
    when: Expression = ""
    otherwise: Sentence = ""
    after: Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = ()
    quiet: bool = False
    all_pages: bool = False
    replaces: str = ""

    @model_validator(mode="after")
    def _does_one_thing(self) -> "DraftStep":
        if bool(self.skill) + bool(self.value) + bool(self.choose) != 1 or bool(self.choose) != bool(self.wanted):
            raise ValueError("a step has one of: skill, value, or choose with wanted")
        return self


class DraftOperation(_Part):
    do: Literal["reply", "withdraw", "collect", "more"]
    name: str = ""
    value: JsonValue = None
    choice: int | None = None


class Undone(_Part):
    words: Sentence = ""
    why: Sentence


class DraftPlan(_Part):
    language: str | None = Field(default=None, pattern=r"^[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}$")
    steps: tuple[DraftStep, ...] = Field(default=(), max_length=2 * MAX_CALLS)
    open: tuple[DraftOperation, ...] = Field(default=(), max_length=MAX_CALLS)
    undone: tuple[Undone, ...] = Field(default=(), max_length=16)
    ask: Sentence = ""
    say: Sentence = ""
    look_again: bool = False
    search: Sentence = ""


def draft_schema() -> JsonObject:
    """In the plainest terms, since providers accept different parts of JSON Schema."""

    def described(model: type[_Part], **kinds: JsonObject) -> JsonObject:
        plain = {name: "boolean" if each.annotation is bool else "string" for name, each in model.model_fields.items()}
        return {"type": "object", "properties": {name: {"type": kind} for name, kind in plain.items()} | kinds}

    def listed(item: JsonObject, *required: str) -> JsonObject:
        return {"type": "array", "items": item | ({"required": list(required)} if required else {})}

    anything = {"type": "object", "additionalProperties": True}
    step = described(DraftStep, arguments=anything, after=listed({"type": "string"}))
    do = {"type": "string", "enum": ["reply", "withdraw", "collect", "more"]}
    operation = described(DraftOperation, do=do, value={}, choice={"type": "integer"})
    lists = {"steps": listed(step, "id"), "open": listed(operation, "do"), "undone": listed(described(Undone), "why")}
    return described(DraftPlan, **lists) | {"required": ["language"]}


def written_in(reply: AIMessage) -> Any:
    """The draft as JSON, or None if the reply is no plan at all. A skill that is called as a tool is one step."""
    calls = [(call["name"] or "", call["args"]) for call in (*reply.tool_calls, *reply.invalid_tool_calls)]
    if not calls:
        return json_in(reply.text)
    if len(calls) == 1 and calls[0][0] == TOOL:
        return calls[0][1]
    return {"steps": [{"skill": name, "arguments": given} for name, given in calls if name != _NO_SKILL]}
