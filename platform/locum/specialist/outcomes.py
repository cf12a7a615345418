"""The answer that a parked task ends with, once its approval has ended."""

from contextlib import suppress

from pydantic import ValidationError

from locum.contract.answer import Answer, Reply, Verdict
from locum.contract.approval import Approval, Outcome
from locum.contract.base import JsonObject, Problem
from locum.contract.errors import InvalidAnswer
from locum.specialist.bounds import as_reply
from locum.specialist.skill import Skill


def outcome_reply(approval: Approval, skill: Skill | None) -> Reply:
    outcome, message = approval.outcome, approval.summary
    verdicts: dict[str, Verdict] = {"executed": "yes", "unknown": "unknown"}
    failed = outcome is not None and outcome.state == "failed"
    return Reply(
        verdict=None if failed else verdicts.get(approval.state, "no"),
        message=message,
        facts=_declared(outcome, skill) if outcome and skill else {},
        reason=approval.state,
        approval_id=approval.id,
        error=Problem(code=outcome.code or "failed", message=message) if outcome and failed else None,
    )


def _declared(outcome: Outcome, skill: Skill) -> JsonObject:
    """Those of the receipt's facts that the skill declares. The write stands even if they do not fit."""
    with suppress(ValidationError, InvalidAnswer):
        return as_reply(skill, Answer.tell(outcome.message, skill.facts.model_validate(outcome.facts))).facts
    return {}
