"""A turn's status, verdict and words, by rule and by template."""

from collections.abc import Sequence
from itertools import zip_longest

from locum.contract.answer import Verdict
from locum.contract.errors import Forbidden
from locum.contract.skill import SLOT
from locum.contract.turn import Status, StepAnswer
from locum.routing.target import Target
from locum_agents.assistant.plans import Plan
from locum_agents.assistant.progress import by_step, is_open, unanswered
from locum_agents.assistant.state import ASSISTANT

OPENINGS = {"yes": "Yes.", "no": "No.", "unknown": "I cannot tell."}

_OFFERS = (
    ("I can help with questions such as these:", False, 7),
    ("I can propose changes such as these, for a person to approve:", True, 4),
)
_TURN_WIDE = ("stopped", "plan_changed")


def status_of(answers: Sequence[StepAnswer]) -> Status:
    asked = [answer for answer in answers if not answer.skipped]
    errors = [answer.error.code for answer in asked if answer.error]
    if not answers:
        return "out_of_scope"
    if any(answer.needs_the_user for answer in answers):
        return "needs_the_user"
    if not errors or len(errors) < len(asked):
        return "partial" if errors or any(answer.running for answer in answers) else "answered"
    return "forbidden" if set(errors) == {Forbidden.code} else "failed"


def verdict_of(plan: Plan, answers: Sequence[StepAnswer]) -> Verdict | None:
    if plan.playbook is None:
        return answers[0].verdict if len(answers) == 1 else None
    every = by_step(plan, answers)
    if any(answer.verdict == "no" for answer in every.values()):
        return "no"
    unsettled = any(answer.error or is_open(answer) or answer.verdict == "unknown" for answer in every.values())
    return "unknown" if unsettled or unanswered(plan, every) else "yes"


def opening(plan: Plan, answers: Sequence[StepAnswer], verdict: Verdict | None) -> list[str]:
    """A verdict that only waits for the person is not announced."""
    waits = verdict == "unknown" and any(map(is_open, answers))
    return [OPENINGS[verdict]] if plan.playbook and verdict and not waits else []


def by_template(plan: Plan, answers: Sequence[StepAnswer], verdict: Verdict | None) -> str:
    settled = [answer for answer in answers if not answer.needs_the_user and not answer.skipped]
    # Failures come last. The reason for a playbook's "no" comes first, unless its steps follow from each other.
    at_once = plan.playbook and not any(step.after for step in plan.steps)
    settled.sort(key=lambda each: (bool(each.error), not (at_once and each.verdict == "no")))
    said = list(dict.fromkeys(map(said_by, settled)))
    if plan.playbook and said:
        said = [" ".join([*opening(plan, answers, verdict), *said])]
    joint = "\n\n" if any("\n" in each for each in said) else "\n"
    asked = [answer.message for answer in answers if answer.needs_the_user]
    return "\n\n".join([*([joint.join(said)] if said else []), *asked]) or answers[0].message


def said_by(answer: StepAnswer) -> str:
    """A failure always names who failed."""
    own = answer.agent == ASSISTANT or answer.approval_id or (answer.error and answer.error.code in _TURN_WIDE)
    named = answer.message.startswith((f"{answer.agent} ", f"You may not use {answer.agent}."))
    return (
        f"{answer.agent} could not answer: {answer.message}" if answer.error and not (own or named) else answer.message
    )


def offering(targets: Sequence[Target], focus: str | None) -> str:
    lines = []
    for heading, writes, most in _OFFERS:
        if examples := _examples([target for target in targets if target.writes == writes])[:most]:
            lines += [heading, *(f"- {example}" for example in examples)]
    narrowed = f"The focus is on {focus}, so no other specialist was asked.\n" if focus else ""
    nothing = f"I pass questions to specialists, and your roles do not let you ask {focus or 'any of them'}."
    return narrowed + ("\n".join(lines) or nothing)


def _examples(targets: Sequence[Target]) -> list[str]:
    """One from each agent before a second from any."""
    by_agent: dict[str, list[str]] = {}
    for target in targets:
        by_agent.setdefault(target.key.partition(".")[0], []).append(SLOT.sub(r"<\1>", target.examples[0]))
    return [example for each_agents in zip_longest(*by_agent.values()) for example in each_agents if example]
