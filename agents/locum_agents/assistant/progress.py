"""Which steps of a plan can run, given the answers so far. Pure."""

from collections.abc import Iterable, Mapping

from locum.contract.answer import Reply
from locum.contract.turn import StepAnswer
from locum_agents.assistant.plans import Plan, Step

CONDITION_NOT_MET = "condition_not_met"
DEPENDENCY_FAILED = "dependency_failed"
MISSING_FACTS = "missing_facts"


def is_open(answer: StepAnswer) -> bool:
    """Whether more is to come of it: from a person, or from a specialist that is still at work."""
    return answer.needs_the_user or answer.running or answer.proposal is not None


def by_step(plan: Plan, answers: Iterable[StepAnswer]) -> dict[str, StepAnswer]:
    return {each.step: each for each in (*plan.done, *answers)}


def unanswered(plan: Plan, answers: Mapping[str, StepAnswer]) -> list[Step]:
    return [step for step in plan.steps if step.id not in answers]


def ready(plan: Plan, answers: Mapping[str, StepAnswer]) -> list[Step]:
    return [
        s for s in unanswered(plan, answers) if all(name in answers and not is_open(answers[name]) for name in s.after)
    ]


def skip(step: Step, earlier: Mapping[str, StepAnswer], writes: Mapping[str, bool]) -> Reply | None:
    """Why a step does not run. Without a condition of its own, it needs each earlier step to have worked."""
    for name in step.after:
        answer = earlier[name]
        if answer.skipped:
            return _skipped(step, answer.reason or DEPENDENCY_FAILED, f"{answer.skill} was not")
        if name in step.when:
            if not step.when[name].holds(answer):
                return _skipped(step, CONDITION_NOT_MET, f"the answer of {answer.skill} did not call for it")
        elif answer.error or answer.verdict == "unknown" or (writes[name] and answer.reason != "executed"):
            return _skipped(step, DEPENDENCY_FAILED, f"{answer.skill} did not succeed")
    for name, fact in step.bindings.values():
        if earlier[name].facts.get(fact) is None:
            return _skipped(step, MISSING_FACTS, f"{earlier[name].skill} gave no {fact}")
    return None


def bound(step: Step, earlier: Mapping[str, StepAnswer]) -> Step:
    facts = {argument: earlier[name].facts.get(fact) for argument, (name, fact) in step.bindings.items()}
    return step.model_copy(update={"arguments": step.arguments | {k: v for k, v in facts.items() if v is not None}})


def _skipped(step: Step, reason: str, why: str) -> Reply:
    verdict = "unknown" if reason == MISSING_FACTS else None
    return Reply.model_validate(
        {"message": f"{step.key} was not asked, since {why}.", "reason": reason, "verdict": verdict}
    )
