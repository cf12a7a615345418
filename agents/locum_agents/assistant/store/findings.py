"""What each step of a plan came to, as a model that plans is told it."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from locum.contract.base import Frozen
from locum.contract.turn import StepAnswer
from locum.plan.checker import Signature
from locum.plan.model import Ask, Pick, Plan, Ruling, Step
from locum.plan.results import Result
from locum.plan.schedule import Schedule
from locum.plan.values import packed, typed

_KNOWN_ENDS = frozenset(
    {
        "executed",
        "rejected",
        "withdrawn",
        "expired",
        "not_found",
        "forbidden",
        "invalid_input",
        "deadline",
        "unavailable",
    }
)
"""An agent can put anything in a `reason` or in an error's code, so a planner is told only these."""


class Finding(Frozen):
    """What one step came to, for a model that plans."""

    name: str
    skill: str
    arguments: Any = None
    value: Any = None
    """Packed, as are the arguments, so that it is still known which facts are inert."""
    state: str = ""
    quiet: bool = False


def findings_of(plan: Plan, schedule: Schedule, signatures: Mapping[str, Signature]) -> list[Finding]:
    ruled = {each for step in plan.steps if isinstance(step.work, Ruling) for each in step.work.of.values()}
    found: dict[str, Finding] = {}
    for step in (each for each in plan.steps if each.id not in ruled):
        outcome, name = schedule.outcome_of(step), step.name.replace("-", "_") or step.names[1]
        results = outcome if isinstance(outcome, list) else [outcome]
        states = Counter(_state(each) for each in results)
        if (signatures.get(_what(step)) or Signature("", {}, {})).writes and states[""]:
            states["refused by the skill"] = states.pop("")
        state = ", ".join(f"{count} {word}" if step.each else word for word, count in states.items() if word)
        answer = outcome.answer if isinstance(outcome, Result) and isinstance(step.work, Ask) else None
        signature = signatures.get(skill := _what(step))
        has_value = isinstance(outcome, list) or (outcome is not None and outcome.worked and not state)
        if name in found and not plan.by_model:
            name = f"{name}{step.id}"
        found[name] = Finding(
            name=name,
            skill=skill,
            arguments=packed(typed(answer.arguments, signature.arguments)) if answer and signature else None,
            value=packed(schedule.value_of(step.id)) if has_value or "executed" in states else None,
            state=state,
            quiet=step.quiet,
        )
    return list(found.values())


def _what(step: Step) -> str:
    if isinstance(step.work, Ask):
        return step.work.skill
    return (
        f"choose {json.dumps(step.work.wanted, ensure_ascii=False)}"
        if isinstance(step.work, Pick)
        else step.playbook or "value"
    )


def _state(result: Result | None) -> str:
    if result is None:
        return "waits"
    return state_of(result.answer) if result.answer else "" if result.worked else "not run"


def state_of(answer: StepAnswer) -> str:
    """How a step stands, in words that are the assistant's own. Empty for an ordinary answer."""
    if answer.skipped or answer.running:
        return "not run" if answer.skipped else "running"
    if answer.needs_the_user or answer.proposal:
        return "proposed" if answer.approval_id or answer.proposal else "asked the user"
    if (end := answer.error.code if answer.error else answer.reason) in _KNOWN_ENDS:
        return str(end)
    return "failed" if answer.error else "could not tell" if answer.verdict == "unknown" else ""
