"""Join the answers. Code sets the status and the verdict, names what failed, and relays a parked message unchanged."""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from locum.contract.answer import Verdict
from locum.contract.errors import LocumError
from locum.contract.events import Delta, Retracted, Thinking
from locum.contract.turn import StepAnswer, TurnResult
from locum.contract.usage import Usage
from locum_agents.assistant import wording
from locum_agents.assistant.composer import MAX_TOKENS, Unfaithful, compose_with
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.memory import remember
from locum_agents.assistant.progress import by_step, is_open, unanswered
from locum_agents.assistant.state import ASSISTANT, TurnState


async def compose(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context, request, plan, ranking = runtime.context, state["request"], state["plan"], state["ranking"]
    answers = tuple(sorted([*plan.own, *state["answers"]], key=lambda each: (each.agent == ASSISTANT, int(each.step))))
    verdict, before = wording.verdict_of(plan, answers), context.credentials.usage
    message, notices = await _message(state, answers, verdict, context)
    every = by_step(plan, state["answers"])
    waiting = [*(s for s in plan.steps if s.id in every and every[s.id].goes_on), *unanswered(plan, every)]
    waits = bool(waiting) and not request.dry_run
    absent = [
        f"{name} has not been reached yet, so its skills are unknown." for name in context.directory.catalogue.missing
    ]
    untold = [each for each in reversed(state["parked"]) if not each.told]
    spent = [ranking.usage, state.get("usage", Usage()), *(each.usage for each in state["answers"])]
    result = TurnResult(
        thread_id=context.turn.thread_id,
        turn_id=context.turn.id,
        status=wording.status_of(answers),
        verdict=verdict,
        message=message,
        answers=answers,
        outcomes=tuple({each.approval_id or each.task_id: each.outcome for each in untold if each.outcome}.values()),
        waiting_steps=tuple(step.key for step in waiting),
        dry_run=request.dry_run,
        notices=(*ranking.notices, *plan.notices, *notices, *absent),
        took_ms=context.elapsed_ms(),
        usage=sum(spent, context.credentials.usage - before),
    )
    suspended = plan.model_copy(update={"done": tuple(every.values()), "own": ()}) if waits else None
    names = context.directory.argument_names
    return {"result": result, "memory": remember(state["memory"], request.message, plan, answers, names, suspended)}


async def _message(
    state: TurnState, answers: Sequence[StepAnswer], verdict: Verdict | None, context: TurnContext
) -> tuple[str, list[str]]:
    plan, setting = state["plan"], context.models.compose
    if not answers:
        focus = state["request"].focus
        return wording.offering(list(context.directory.offers(context.scopes, focus)), focus), []
    template = wording.by_template(plan, answers, verdict)
    heard = [each for each in answers if not each.error and not each.skipped]
    # What is about a write, or waits for the person, is never put in a model's words.
    verbatim = any(is_open(each) or each.approval_id or each.agent == ASSISTANT for each in answers)
    if (
        verbatim
        or len(heard) < 2
        or context.halt.reason
        or not (setting == "model" or (setting == "auto" and plan.by_model))
    ):
        return template, []

    opening = "".join(f"{each} " for each in wording.opening(plan, answers, verdict))
    failures = "".join(f"\n{wording.said_by(each)}" for each in answers if each.error)
    pending = [opening]

    def emit(text: str) -> None:
        context.emit(Delta(text=(pending.pop() if pending else "") + text))

    context.emit(Thinking(about="reply"))
    try:
        text = await context.with_model(
            lambda model: compose_with(model, state["request"].message, heard, verdict, emit), MAX_TOKENS
        )
    except LocumError as error:
        context.emit(Retracted())
        why = (
            f"The chat model's reply was set aside, since {error.message}."
            if isinstance(error, Unfaithful)
            else error.message
        )
        return template, [f"The answers were joined by template. {why}"]
    if failures:
        emit(failures)
    return opening + text + failures, []
