"""Plan with one call to a chat model. It sees the shortlist and the user's words, and never an answer's text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from locum.contract.base import JsonObject
from locum.contract.errors import LocumError
from locum.contract.schemas import inlined
from locum.llm.failures import ModelRefused, model_errors
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.plans import Request
from locum_agents.assistant.vetting import Vetter

Style = Literal["tools", "json_schema"]

DECLINE = "none_of_these"
MAX_TOKENS = 1000

_RULES = (
    "You route a user's message to skills. Choose every skill that the message asks for, once for each thing that it "
    "names, and no other. Take each argument from the user's words, and leave out one that they did not give. "
    "Choose a skill that makes a change only if the user tells you to make it."
)
_HOW = {
    "tools": f"Call the skills as tools, all at once. If none fits, call {DECLINE}.",
    "json_schema": 'Reply with JSON alone: {"steps": [{"skill": NAME, "arguments": {...}}]}, empty if none fits.',
}


@dataclass
class Planner:
    style: Style
    adapts: bool
    """Whether to change to JSON for good, once that has worked where tools did not."""

    async def plan(self, model: BaseChatModel, words: str, memory: Memory, vetter: Vetter) -> list[Request] | None:
        """None if the model could not make a valid plan in two tries."""
        style, earlier = self.style, list[BaseMessage]()
        for last_try in (False, True):
            try:
                reply = await _ask(model, style, _prompt(style, words, memory, vetter), earlier, vetter)
                calls = _calls(reply, style)
            except ModelRefused:
                if last_try or not (self.adapts and style == "tools"):
                    raise
                calls = None
            if calls is None and self.adapts and style == "tools":
                style = "json_schema"
                continue
            requests, faults = (
                vetter.vet(calls, last_try=last_try) if calls is not None else ([], ["That was not a plan."])
            )
            if not faults:
                self.style = style
                return requests
            said = json.dumps([{"skill": name, "arguments": given} for name, given in calls or ()])[:2000]
            earlier = [
                AIMessage(said),
                HumanMessage(f"{' '.join(faults)[:1500]} Give the whole plan again. {_HOW[style]}"),
            ]
        return None


def _prompt(style: Style, words: str, memory: Memory, vetter: Vetter) -> list[BaseMessage]:
    parts = [_RULES, _HOW[style]]
    if style == "json_schema":
        parts += ["The skills:", *(_described(name, key, vetter.directory) for name, key in vetter.names.items())]
    if memory.earlier:
        parts.append(f"Summary of older turns, as the times that each skill was asked: {json.dumps(memory.earlier)}")
    for each in memory.recent:
        asked = [{"skill": vetter.name_of(r.target), "arguments": r.arguments} for r in each.requests]
        exchange = json.dumps({"message": each.message, "steps": asked}, ensure_ascii=False)
        parts.append(f"Earlier message, already answered: {exchange}")
    if memory.subjects:
        subjects = {name: each.value for name, each in sorted(memory.subjects.items(), key=lambda item: item[1].age)}
        parts.append(f'Words such as "it" and "them" refer to: {json.dumps(subjects, ensure_ascii=False)}')
    return [SystemMessage("\n".join(parts)), HumanMessage(words)]


def _described(name: str, key: str, directory: Directory) -> str:
    target = directory.targets[key]
    return f"- {name}({', '.join(each.name for each in target.parameters)}): {_description(key, directory)}"


def _description(key: str, directory: Directory) -> str:
    target = directory.targets[key]
    return f"{target.description} Such as: {'; '.join(target.examples[:2])}"[:1000]


async def _ask(
    model: BaseChatModel, style: Style, prompt: list[BaseMessage], earlier: Sequence[BaseMessage], vetter: Vetter
) -> AIMessage:
    schemas = {name: inlined(vetter.directory.arguments_of(key)) for name, key in vetter.names.items()}
    options: JsonObject
    if style == "tools":
        tools = [
            {"name": n, "description": _description(vetter.names[n], vetter.directory), "parameters": s}
            for n, s in schemas.items()
        ]
        tools.append(
            {"name": DECLINE, "description": "No skill fits.", "parameters": {"type": "object", "properties": {}}}
        )
        options = {"tools": [{"type": "function", "function": each} for each in tools], "tool_choice": "required"}
    else:
        steps = {
            "type": "array",
            "maxItems": 16,
            "items": {"anyOf": [_object(skill={"enum": [n]}, arguments=s) for n, s in schemas.items()]},
        }
        shape = {"type": "json_schema", "json_schema": {"name": "plan", "schema": _object(steps=steps)}}
        options = {"extra_body": {"response_format": shape}}
    with model_errors():
        try:
            return await model.ainvoke([*prompt, *earlier], **options)
        except (ValueError, TypeError, KeyError, IndexError, AttributeError):
            raise LocumError("The chat model's reply cannot be read.", code="model_unavailable") from None


def _object(**properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _calls(reply: AIMessage, style: Style) -> list[tuple[str, Any]] | None:
    """Each skill's name with its arguments, which are text if they are not JSON. None if it is no plan at all."""
    if style == "tools":
        made = [(call["name"] or "", call["args"]) for call in (*reply.tool_calls, *reply.invalid_tool_calls)]
        return [each for each in made if each[0] != DECLINE] if made else None
    try:
        steps = json.loads(re.sub(r"^\s*```(?:json)?|```\s*$", "", reply.text))["steps"]
        return [(str(step["skill"]), step.get("arguments", {})) for step in steps]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
