"""All that the planning model is shown. Of a record it holds only inert facts, and never an answer's text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from locum.contract.base import JsonObject
from locum.contract.schemas import plain
from locum.contract.turn import TurnRequest
from locum.plan.arguments import Words, leaves, schema_at
from locum.plan.model import ASSISTANT, Path, Plan
from locum.plan.values import Amount, Code, Key, for_a_planner, is_inert, typed, unpacked
from locum.routing.english.numbers import read_number
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.state import Parked, own_words
from locum_agents.assistant.store.findings import Finding, state_of
from locum_agents.assistant.store.memory import Memory

RULES = files(__package__).joinpath("rules.md").read_text(encoding="utf-8")
WHOLE_CATALOGUE = 32
"""Up to this many skills are all shown, so that no language depends on the encoder."""
MAX_PROVIDERS = 8
MAX_FINDING_CHARACTERS = 12_000


@dataclass(frozen=True)
class Briefing:
    request: TurnRequest
    parked: Sequence[Parked]
    memory: Memory
    shortlist: Sequence[str]
    plan: Plan
    findings: Sequence[Finding]
    """What the plan's steps have come to so far."""
    rounds_left: int
    context: TurnContext

    @property
    def directory(self) -> Directory:
        return self.context.directory

    @cached_property
    def usable(self) -> list[str]:
        focus = self.directory.in_focus(self.request.focus)
        return [key for key in self.directory.targets if focus is None or key in focus]

    @cached_property
    def offered(self) -> list[str]:
        """A shortlist is a start. It gains what the thread is about, and the reads that yield what it needs."""
        if len(self.usable) <= WHOLE_CATALOGUE:
            return self.usable
        recent = [each.skill for exchange in self.memory.recent[-2:] for each in exchange.findings]
        keys = [*self.shortlist, *self.plan.found, *(each.key for each in self.open.values()), *recent]
        keys = [key for key in dict.fromkeys(keys) if key in self.directory.targets]
        providers = [
            key for key in self.directory.providers_of(keys) if self.directory.allows(key, self.context.scopes)
        ]
        usable = set(self.usable)
        return [key for key in (*keys, *providers[:MAX_PROVIDERS]) if key in usable]

    @cached_property
    def open(self) -> dict[str, Parked]:
        """What waits, and what has just ended, by the name that the model knows it by."""
        taken = {*self.plan.closes, *(each.task_id for each in self.plan.follow_ups.values())}
        waits = [
            each
            for each in self.parked
            if each.task_id not in taken and (not each.outcome or each.age == 1 or not each.told)
        ]
        return {f"open{number}": each for number, each in enumerate(waits, start=1)}

    @cached_property
    def given(self) -> dict[str, Any]:
        """The values that a formula can name, besides those of this plan's steps."""
        earlier = {
            f"t{age}_{each.name}": unpacked(each.value)
            for age, exchange in enumerate(reversed(self.memory.recent), start=1)
            for each in exchange.findings
            if each.value is not None
        }
        return earlier | {name: self._arguments(each) for name, each in self.open.items()}

    @cached_property
    def said(self) -> str:
        """The user's own words, with what they have picked, and what they are limited to."""
        messages = [*(each.message for each in self.memory.recent), self.plan.message, self.message]
        spelt = (read_number(word.text) for text in messages[-2:] for word in self.directory.index.whole(text).words)
        own = [*(each.value for each in self.memory.subjects.values() if each.said), *self.context.limited_to.values()]
        return "\n".join(
            dict.fromkeys([*messages, *(f"{each:f}" for each in spelt if each is not None), *map(str, own)])
        )

    @cached_property
    def message(self) -> str:
        return own_words(self.request, self.parked) or self.plan.message

    def quotes(self, text: str) -> bool:
        """Whether the user has written just this. Anything looser would let a record add to it."""
        messages = [each.casefold() for each in (self.message, *(e.message for e in self.memory.recent))]
        if not any(text.casefold() in each for each in messages):
            return False
        whole_words = re.compile(rf"(?<![a-z0-9]){re.escape(text.casefold())}(?![a-z0-9])")
        return any(map(whole_words.search, messages))

    @cached_property
    def words(self) -> Words:
        return Words(self.said)

    @cached_property
    def seen(self) -> list[tuple[str, Any]]:
        """Each key, code and amount of a record that the model has been shown, under the name of its field."""
        values = [*self.given.values(), *(unpacked(each.value) for each in self.findings), self._subjects]
        return [
            (next((part for part in reversed(path) if isinstance(part, str)), ""), leaf)
            for path, leaf in leaves(values)
            if isinstance(leaf, Key | Code | Amount)
        ]

    @property
    def _subjects(self) -> JsonObject:
        return {name: Key(each.value) for name, each in self.memory.subjects.items() if isinstance(each.value, int)}

    def wanted_by(self, question: Parked) -> tuple[Path, JsonObject] | None:
        """The argument that a question is about. Its name is the agent's word, so it counts only if it is declared."""
        signature, parts = self.directory.signatures.get(question.key), (question.asks_for or "").split(".")
        path = tuple(int(part) if part.isascii() and part.isdecimal() and len(part) < 4 else part for part in parts)
        schema = schema_at(signature.arguments, path) if signature else {}
        return (path, schema) if set(schema) - {"x-picks"} else None

    def system(self) -> str:
        lines = [RULES, "# Skills", *map(self._skill, self.offered)]
        if (hidden := len(self.usable) - len(self.offered)) > 0:
            lines.append(f"There are {hidden:,} more. Before you say that no skill fits, `search` for one.")
        return "\n".join(lines)

    def user(self) -> str:
        now = self.context.now()
        lines = [f"Today is {now:%A, %Y-%m-%d}, in the time zone {self.context.timezone}."]
        if self.context.limited_to:
            lines.append(f"The user sees only their own records: {_json(dict(self.context.limited_to))}")
        lines += self._thread()
        if self.open:
            lines += ["", "# Open", *(f"{name}: {_json(self._open(each))}" for name, each in self.open.items())]
        if self.memory.unfinished:
            lines.append(f"`more` would show the rest of: {', '.join(each.skill for each in self.memory.unfinished)}")
        lines += ["", "# The message", _json(self.message)]
        if self.plan.steps or self.plan.found:
            lines += [
                "",
                "# Your steps so far, which have run",
                *(self._finding(each.name, each) for each in self.findings),
            ]
            lines += [f"They serve the earlier message {_json(self.plan.message)}"] * (
                self.plan.message != self.message
            )
            lines.append("Give only the steps that are still needed, if any.")
        if not self.rounds_left:
            lines.append("This is your last round: you cannot look again or search.")
        return "\n".join(lines)

    def _thread(self) -> Iterator[str]:
        if self.memory.recent:
            yield "\n# The thread so far"
        if self.memory.earlier:
            yield f"Summary of older turns, as the times that each skill was asked: {_json(self.memory.earlier)}"
        for age, exchange in zip(range(len(self.memory.recent), 0, -1), self.memory.recent, strict=True):
            yield f"User: {_json(exchange.message) if exchange.message else '(goes on)'}"
            yield from (f"  {self._finding(f't{age}_{each.name}', each)}" for each in exchange.findings)
            if not exchange.findings and exchange.requests:
                yield f"  Asked: {', '.join(each.target for each in exchange.requests)}"
            if exchange.said:
                yield f"  You: {_json(exchange.said)}"
        if self.memory.recent and not self.memory.recent[-1].findings and self._subjects:
            yield f"Last mentioned: {_json(self._subjects)}"
        if self.memory.language:
            yield f"The thread's language is {self.memory.language}."

    def _finding(self, name: str, finding: Finding) -> str:
        given = _json(for_a_planner(unpacked(finding.arguments), self.quotes)) if finding.arguments else ""
        notes = ", ".join(filter(None, [finding.state, "not shown to the user" * finding.quiet]))
        value = "" if finding.value is None else f" = {_json(for_a_planner(unpacked(finding.value)))}"
        value = value if len(value) <= MAX_FINDING_CHARACTERS else " = <too long to show>"
        return f"{name}: {finding.skill}({given}){notes and f' [{notes}]'}{value}"

    def _arguments(self, parked: Parked) -> Any:
        signature = self.directory.signatures.get(parked.key)
        return typed(parked.arguments, signature.arguments) if signature else {}

    def _open(self, parked: Parked) -> JsonObject:
        kind = "proposal" if parked.approval_id else "question" if parked.is_a_question else "long task"
        known = parked.key in self.directory.signatures
        about: JsonObject = {"kind": kind, "skill": parked.key if known else ASSISTANT, "turns_ago": parked.age}
        about["arguments"] = for_a_planner(self._arguments(parked), self.quotes)
        if wanted := self.wanted_by(parked):
            about["asks_for"] = ".".join(map(str, wanted[0]))
        if parked.choices:
            values = [typed(each.value, wanted[1]) for each in parked.choices] if wanted else []
            about["choices"] = for_a_planner(values) or len(parked.choices)
        if parked.outcome:
            about["ended"] = state_of(parked.outcome)
        if any(each.task_id == parked.task_id for plan in self.memory.suspended for each in plan.done):
            about["later_steps_wait_for_it"] = True
        return about | ({"the_message_is_about_this": True} if parked.task_id == self.request.reply_to else {})

    def _skill(self, key: str) -> str:
        signature, target = self.directory.signatures[key], self.directory.targets[key]
        arguments = _fields(signature.arguments, as_facts=False)
        notes = ["write"] * signature.writes + ["takes the user's words"] * self.directory.is_foreign(key)
        notes += ["the user may not use it"] * (not self.directory.allows(key, self.context.scopes))
        if playbook := self.directory.playbooks.get(key):
            facts = ", ".join(f"{name}: the facts of {step.ask}" for name, step in playbook.steps.items())
        else:
            facts = _fields(signature.facts, as_facts=True)
        lines = [f"- {key}({arguments}){''.join(f' [{note}]' for note in notes)}: {signature.description[:1000]}"]
        lines += [f"  Such as: {'; '.join(target.examples[:2])[:300]}"]
        return "\n".join([*lines, *([f"  Facts: {facts}"] if facts else [])])


def _fields(schema: JsonObject, *, as_facts: bool) -> str:
    def field(name: str, declared: JsonObject) -> str:
        optional = "?" if not as_facts and name not in schema.get("required", ()) else ""
        hint = str(plain(declared).get("description", ""))[:300]
        default = plain(declared).get("default")
        optional += "?" if as_facts and {"type": "null"} in declared.get("anyOf", ()) else ""
        usual = "" if as_facts or default is None else f" = {_json(default)}"
        return f"{name}{optional}: {_type(declared, as_facts=as_facts)}{usual}{hint and f' /* {hint} */'}"

    return ", ".join(field(name, each) for name, each in schema.get("properties", {}).items())


def _type(declared: JsonObject, *, as_facts: bool) -> str:
    schema = plain(declared)
    if schema.get("type") == "array":
        return f"[{_type(schema.get('items', {}), as_facts=as_facts)}]"
    if "properties" in schema:
        return f"{{{_fields(schema, as_facts=as_facts)}}}"
    if "enum" in schema:
        return "|".join(map(_json, schema["enum"]))
    if schema.get("format") == "decimal":
        return f"number {schema.get('x-currency', '')}".strip()
    if "pattern" in schema and not as_facts:
        return f"string /{schema['pattern']}/"
    if schema.get("type") == "string" and "format" not in schema:
        return "string" if not as_facts else "code" if is_inert(schema) else "text"
    return str(schema.get("format") or schema.get("type") or "any")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
