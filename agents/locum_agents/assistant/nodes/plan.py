"""Turn the message into typed steps: a reply to a question, a word on a proposal, or new requests."""

from collections.abc import Iterator, Sequence

from langgraph.runtime import Runtime

from locum.contract.base import Problem
from locum.contract.errors import NotFound
from locum.contract.turn import StepAnswer
from locum.routing.candidates import Candidate
from locum.routing.choose import choose
from locum.routing.replies import DROPPED, declines, value_in
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.expansion import Request, expand
from locum_agents.assistant.follow_ups import follow_up
from locum_agents.assistant.outcomes import awaits_approval
from locum_agents.assistant.questions import question_answered
from locum_agents.assistant.state import ASSISTANT, Parked, Plan, Step, TurnState, own_answer


async def plan(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    context = runtime.context
    if halted := context.halt.reason:
        problem = Problem(code=halted.code, message=halted.message)
        return {"plan": Plan(own=(own_answer("", {}, halted.message, error=problem),))}
    planned = _resumed(state["parked"]) if state["request"].resume else _planned(state, context.directory)
    used = [*planned.basis, *(f"{step.agent}.{step.skill}" for step in planned.steps)]
    return {"plan": planned.model_copy(update={"basis": {key: context.directory.fingerprint(key) for key in used}})}


def _planned(state: TurnState, directory: Directory) -> Plan:
    message, reply_to, parked = state["request"].message, state["request"].reply_to, state["parked"]
    chosen = choose(state["ranking"].candidates)
    questions = [each for each in parked if not each.approval_id]
    if question := question_answered(message, reply_to, questions, chosen, directory):
        return _continued(question, message, directory).model_copy(update={"replies_to": question.task_id})
    if followed := follow_up(message, reply_to, parked, chosen, directory):
        return followed
    whole = len(chosen) == 1
    meant = [each for each in chosen if not each.withheld]
    requests = [Request(each.target, given, message if whole else each.text) for each in meant for given in each.calls]
    planned = expand(requests, directory)
    excuses = dict.fromkeys(each.excuse for each in chosen if each.withheld)
    own = (*planned.own, *(own_answer("", {}, excuse, reason="not_an_instruction") for excuse in excuses))
    return planned.model_copy(
        update={"own": own, "notices": (*planned.notices, *_cautions(message, chosen, parked, directory))}
    )


def _cautions(
    message: str, chosen: Sequence[Candidate], parked: Sequence[Parked], directory: Directory
) -> Iterator[str]:
    """Beside a write, the user must not assume that more was done, or less is waiting, than is so."""
    writes = {each.target for each in chosen if directory.targets[each.target].writes and not each.withheld}
    if not writes:
        return
    used = {str(value) for each in chosen for options in each.borrowed.values() for value in options}
    figures = (m for m in directory.router.index.whole(message).mentions if any(map(str.isdigit, m.text)))
    if left := [m.text for m in figures if m.text not in used and not any(c.start <= m.start < c.end for c in chosen)]:
        yield f"Nothing was done about this part of the message: {', '.join(left[:10])}."
    asked = [(each.target, call) for each in chosen for call in each.calls]
    for each in parked:
        if awaits_approval(each) and each.key in writes and (each.key, each.arguments) not in asked:
            yield f"An earlier proposal to run {each.skill} is still pending as well: {each.approval_id}."


def _continued(question: Parked, message: str, directory: Directory) -> Plan:
    if question.agent != ASSISTANT:
        kept = question.model_dump(include={"agent", "skill", "arguments", "task_id"})
        return Plan(steps=(Step(id="1", text=message, typed=False, **kept),))
    if question.skill not in directory.playbooks:
        raise NotFound("The playbook that asked that question is gone; please ask again.")
    if declines(message):
        return Plan(own=(own_answer(question.skill, question.arguments, DROPPED, reason="declined"),))
    wanted = next((p for p in directory.targets[question.skill].parameters if p.name == question.asks_for), None)
    given = {wanted.name: value} if wanted and (value := value_in(message, wanted)) is not None else {}
    return expand([Request(question.skill, question.arguments | given, message)], directory)


def _resumed(parked: Sequence[Parked]) -> Plan:
    """Where things stand: new outcomes, and whatever still waits."""
    news = [each for each in reversed(parked) if each.outcome is None or not each.told]
    said = {each.approval_id or each.task_id: each.outcome or _standing(each) for each in news}
    return Plan(own=tuple(said.values()) or (own_answer("", {}, "Nothing in this thread is waiting."),))


def _standing(parked: Parked) -> StepAnswer:
    """A proposal is not offered again unless it is known to wait: it may have been carried out."""
    if not parked.unreached:
        return StepAnswer(**dict(parked))
    message = f"{parked.agent} could not be reached, so I cannot say what has become of approval {parked.approval_id}."
    unknown = {"message": message, "needs_the_user": False, "error": Problem(code="unavailable", message=message)}
    return StepAnswer(**dict(parked) | unknown)
