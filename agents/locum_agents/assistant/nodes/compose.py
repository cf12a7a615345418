"""Join the answers. Code sets the status and the verdict, and relays a question unchanged."""

from collections.abc import Sequence
from itertools import zip_longest

from langgraph.runtime import Runtime

from locum.contract.answer import Verdict
from locum.contract.errors import Forbidden
from locum.contract.skill import SLOT
from locum.contract.turn import Status, StepAnswer, TurnResult
from locum.routing.target import Target
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.state import ASSISTANT, Plan, TurnState

_OFFERS = (
    ("I can help with questions such as these:", False, 7),
    ("I can propose changes such as these, for a person to approve:", True, 4),
)
_TURN_WIDE = ("stopped", "plan_changed")
_OPENINGS = {"yes": "Yes.", "no": "No.", "unknown": "I cannot tell."}


async def compose(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, plan, ranking = runtime.context, state["plan"], state["ranking"]
    answers = (*sorted(state["answers"], key=lambda answer: int(answer.step)), *plan.own)
    verdict = _verdict(plan, answers)
    untold = [each for each in reversed(state["parked"]) if not each.told]
    absent = [
        f"{name} has not been reached yet, so its skills are unknown." for name in context.directory.catalogue.missing
    ]
    result = TurnResult(
        thread_id=context.turn.thread_id,
        turn_id=context.turn.id,
        status=_status(answers),
        verdict=verdict,
        message=_message(plan, answers, verdict) if answers else _offers(context),
        answers=answers,
        outcomes=tuple({each.approval_id: each.outcome for each in untold if each.outcome}.values()),
        dry_run=state["request"].dry_run,
        notices=(*ranking.notices, *plan.notices, *absent),
        usage=sum((answer.usage for answer in state["answers"]), ranking.usage),
    )
    return {"result": result}


def _status(answers: Sequence[StepAnswer]) -> Status:
    errors = [answer.error.code for answer in answers if answer.error]
    if not answers:
        return "out_of_scope"
    if any(answer.needs_the_user for answer in answers):
        return "needs_the_user"
    if len(errors) < len(answers):
        return "partial" if errors else "answered"
    return "forbidden" if set(errors) == {Forbidden.code} else "failed"


def _verdict(plan: Plan, answers: Sequence[StepAnswer]) -> Verdict | None:
    if plan.playbook is None:
        return answers[0].verdict if len(answers) == 1 else None
    if any(answer.verdict == "no" for answer in answers):
        return "no"
    unsettled = any(answer.error or answer.needs_the_user or answer.verdict == "unknown" for answer in answers)
    return "unknown" if unsettled else "yes"


def _message(plan: Plan, answers: Sequence[StepAnswer], verdict: Verdict | None) -> str:
    settled = [answer for answer in answers if not answer.needs_the_user]
    said = list(dict.fromkeys(_said(answer) for answer in sorted(settled, key=lambda each: bool(each.error))))
    if plan.playbook and verdict and said:
        said = [" ".join([_OPENINGS[verdict], *said])]
    joint = "\n\n" if any("\n" in each for each in said) else "\n"
    asked = [answer.message for answer in answers if answer.needs_the_user]
    return "\n\n".join([*([joint.join(said)] if said else []), *asked])


def _said(answer: StepAnswer) -> str:
    """A failure always names who failed."""
    own = answer.agent == ASSISTANT or answer.approval_id or (answer.error and answer.error.code in _TURN_WIDE)
    if (
        answer.error
        and not own
        and not answer.message.startswith((f"{answer.agent} ", f"You may not use {answer.agent}."))
    ):
        return f"{answer.agent} could not answer: {answer.message}"
    return answer.message


def _offers(context: TurnContext) -> str:
    offers = list(context.directory.offers(context.scopes))
    lines = []
    for heading, writes, most in _OFFERS:
        if examples := _examples([target for target in offers if target.writes == writes])[:most]:
            lines += [heading, *(f"- {example}" for example in examples)]
    return "\n".join(lines) or "I pass questions to specialists, and your roles do not let you ask any of them."


def _examples(targets: Sequence[Target]) -> list[str]:
    """One from each agent before a second from any."""
    by_agent: dict[str, list[str]] = {}
    for target in targets:
        by_agent.setdefault(target.key.partition(".")[0], []).append(SLOT.sub(r"<\1>", target.examples[0]))
    return [example for each_agents in zip_longest(*by_agent.values()) for example in each_agents if example]
