"""Turn the message into typed steps: a reply to a question, a word on a proposal, or new requests."""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from locum.contract.base import Problem
from locum.contract.errors import NotFound
from locum.contract.turn import StepAnswer
from locum.routing.choose import choose
from locum.routing.replies import DROPPED, declines, value_in
from locum.routing.stance import NOT_AN_INSTRUCTION
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.expansion import Request, expand
from locum_agents.assistant.follow_ups import follow_up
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
    withheld = [own_answer("", {}, NOT_AN_INSTRUCTION, reason="not_an_instruction")] if meant != chosen else []
    return planned.model_copy(update={"own": (*planned.own, *withheld)})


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
    said = {each.approval_id or each.task_id: each.outcome or StepAnswer(**dict(each)) for each in news}
    return Plan(own=tuple(said.values()) or (own_answer("", {}, "Nothing in this thread is waiting."),))
