"""A list of steps with `dependsOn`, as a playbook."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from locum.cli.importing.sources import skill_name
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.schemas import inlined, plain
from locum.contract.skill import SkillSchema
from locum.contract.text import as_label
from locum.estate.config.playbook import Input
from locum.estate.document import suggestion

_SKILL_KEYS = ("ask", "skill", "action", "tool", "task", "uses")
_ARGUMENT_KEYS = ("arguments", "args", "input", "inputs", "params", "parameters", "with")
_AFTER_KEYS = ("dependsOn", "depends_on", "needs", "after")
_NOTES = ("id", "name", "agent", "description", "title", "label")
_CONDITION_KEYS = ("if", "condition", "unless", "skipIf", "runIf", "forEach", "for_each", "loop")
_OWN_KEYS = ("when", "each", "only_if", "repeat")
"""A playbook's own, which are kept as they are."""
_REFERENCE = re.compile(r"\$?\{\{\s*([\w.-]+)\s*\}\}|\$\{([\w.-]+)\}|\{([\w.-]+)\}")
_INPUTS = ("inputs", "input", "params", "parameters", "workflow", "trigger")


@dataclass
class Workflow:
    given: Any
    skills: Mapping[str, SkillSchema]
    """Those that are known here, by `agent.skill`."""
    to_check: list[str] = field(default_factory=list)
    _inputs: JsonObject = field(default_factory=dict)
    _ids: dict[str, str] = field(default_factory=dict)

    def playbook(self, name: str) -> JsonObject:
        head = self.given if isinstance(self.given, dict) else {"steps": self.given}
        listed = head.get("steps")
        if isinstance(listed, dict) and all(isinstance(each, dict) for each in listed.values()):
            listed = [each | {"id": key} for key, each in listed.items()]
        if not (isinstance(listed, list) and listed and all(isinstance(each, dict) for each in listed)):
            raise InvalidInput("A workflow is a list of steps, or has one under `steps`.")
        ids = [str(each.get("id", each.get("name", place))) for place, each in enumerate(listed, start=1)]
        self._ids = {each: skill_name(f"step {each}" if each.isdigit() else each) for each in ids}
        if len(set(self._ids.values())) < len(ids):
            raise InvalidInput("Two steps of the workflow have the same id.")
        steps = {self._ids[key]: self._step(key, each) for key, each in zip(ids, listed, strict=True)}
        for key, step in steps.items():
            self._guard(key, step, steps)
        words, slots = (
            as_label(name).lower(),
            " and ".join(f"{as_label(each).lower()} {{{each}}}" for each in self._inputs),
        )
        openings = [words, f"run the {words}", f"start the {words} workflow"]
        return {
            "description": str(head.get("description") or f"{as_label(name)}."),
            "examples": [f"{each} for {slots}" if slots else each for each in openings],
            **({"inputs": self._inputs} if self._inputs else {}),
            "steps": steps,
        }

    def _step(self, key: str, given: JsonObject) -> JsonObject:
        if condition := next(
            (
                each
                for each in (*_CONDITION_KEYS, "when")
                if each in given and not (each == "when" and isinstance(given[each], dict))
            ),
            None,
        ):
            raise InvalidInput(
                f"The step {key} has `{condition}`, which is in another program's language, so nothing was written. "
                "Write it as a playbook's `when`, `only_if` or `each`."
            )
        ask, arguments = self._skill(key, given), _first(given, _ARGUMENT_KEYS) or {}
        after = _first(given, _AFTER_KEYS) or []
        after = [str(each) for each in (after if isinstance(after, list) else [after])]
        if unknown := [each for each in after if each not in self._ids]:
            raise InvalidInput(
                f"The step {key} depends on {unknown[0]}, which is no step{suggestion(unknown[0], self._ids) or '.'}"
            )
        if not isinstance(arguments, dict):
            raise InvalidInput(f"The arguments of the step {key} must be a mapping of names to values.")
        schema = inlined(self.skills[ask].arguments) if ask in self.skills else {}
        arguments = {name: f"{{{name}}}" for name in schema.get("required", ())} | arguments
        bound = {
            name: self._bound(key, value, plain(schema.get("properties", {}).get(name)))
            for name, value in arguments.items()
        }
        if left := [
            each for each in given if each not in (*_SKILL_KEYS, *_ARGUMENT_KEYS, *_AFTER_KEYS, *_NOTES, *_OWN_KEYS)
        ]:
            self.to_check.append(f"The step {key} has {', '.join(left)}, which a playbook does not use.")
        step = {"ask": ask, "arguments": bound, "after": [self._ids[each] for each in after]}
        return {name: value for name, value in step.items() if value} | {
            name: given[name] for name in _OWN_KEYS if name in given
        }

    def _skill(self, key: str, given: JsonObject) -> str:
        agent, named = str(given.get("agent", "")), str(_first(given, _SKILL_KEYS) or "")
        if "." in named or (agent and named and not any(each.startswith(f"{agent}.") for each in self.skills)):
            return named if "." in named else f"{agent}.{named}"
        of_the_agent = [each for each in self.skills if not agent or each.startswith(f"{agent}.")]
        found = [each for each in of_the_agent if each.partition(".")[2] == skill_name(named or key)]
        if len(found := found or ([] if named or not agent else of_the_agent)) != 1:
            close = suggestion(f"{agent}.{named or key}", found or of_the_agent)
            raise InvalidInput(
                f"It is not clear which skill the step {key} asks. Give it `skill: agent.skill`{close or '.'}"
            )
        return found[0]

    def _bound(self, key: str, value: Any, schema: JsonObject) -> Any:
        if isinstance(value, dict):
            return {
                name: self._bound(key, each, plain(schema.get("properties", {}).get(name)))
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self._bound(key, each, plain(schema.get("items"))) for each in value]
        if not (isinstance(value, str) and re.search(r"\{\{|\$\{|^\{[\w.-]+\}$", value)):
            return value
        found = _REFERENCE.fullmatch(value.strip())
        path = (found[1] or found[2] or found[3]).removeprefix("steps.").split(".") if found else []
        if (
            path[1:]
            and path[0] in self._ids
            and (facts := [each for each in path[1:-1] if each not in ("output", "outputs", "result")] + path[-1:])
        ):
            return f"{{{self._ids[path[0]]}.{'.'.join(facts)}}}"
        if not path or not all(each in _INPUTS for each in path[:-1]):
            raise InvalidInput(
                f"In the step {key}, {value[:80]} is neither one input nor one fact of a step, so nothing was written."
            )
        kept = {name: schema[name] for name in Input.model_fields if name in schema}
        self._inputs.setdefault(
            name := skill_name(path[-1]), kept if kept.get("type") in ("string", "integer", "number") else {}
        )
        return f"{{{name}}}"

    def _guard(self, key: str, step: JsonObject, steps: JsonObject) -> None:
        """A write must not walk past a "no". An earlier step that gives no verdict does not stop it."""
        if step["ask"] in self.skills and not self.skills[step["ask"]].writes:
            return
        if (earlier := list(dict.fromkeys(_behind(step, steps)))) and not ("when" in step or "only_if" in step):
            step["only_if"] = " and ".join(
                f"{each}.verdict != 'no' and {each}.verdict != 'unknown'" for each in earlier
            )
            self.to_check.append(
                f'{key} is left out if {" or ".join(earlier)} says "no" or cannot tell; see its only_if.'
            )


def _behind(step: JsonObject, steps: JsonObject) -> Iterator[str]:
    found = [*step.get("after", ()), *re.findall(r"\{(\w+)\.", str(step.get("arguments")))]
    for each in found:
        if each in steps:
            yield each
            found += [more for more in steps[each].get("after", ()) if more not in found]


def _first(given: JsonObject, keys: tuple[str, ...]) -> Any:
    return next((given[key] for key in keys if key in given), None)
