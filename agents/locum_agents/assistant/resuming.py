"""Go on with what a thread has left waiting."""

from collections.abc import Sequence

from locum.contract.base import Problem
from locum.contract.errors import NotFound, TokenExpired
from locum.contract.turn import StepAnswer
from locum.routing.replies import DROPPED, declines, pick, value_in
from locum.routing.words import keys
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.expansion import expand
from locum_agents.assistant.matching import READINGS
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.plans import Plan, Request, Step
from locum_agents.assistant.progress import is_open
from locum_agents.assistant.state import ASSISTANT, Parked, own_answer

_GO_ON = ("resume", "continue", "go on", "carry on", "is it done", "is it done yet", "is it ready", "any news")


def asks_to_resume(message: str) -> bool:
    return " ".join(key for key in keys(message) if key != "please") in _GO_ON


def is_at_work(parked: Parked) -> bool:
    """A long task that was left running, or that waits only for a fresh token."""
    return parked.outcome is None and (parked.running or parked.reason == TokenExpired.code)


def resumed(parked: Sequence[Parked], memory: Memory, directory: Directory) -> Plan:
    """A playbook that can go on does. Otherwise: long tasks are collected, and the rest says where it stands."""
    by_task = {each.task_id: each for each in parked}
    for plan in memory.suspended:
        waited = [by_task[each.task_id] for each in plan.done if is_open(each) and each.task_id in by_task]
        if moved := [each for each in waited if each.outcome or is_at_work(each)]:
            going = _going_on(plan, {each.step: _next(each) for each in moved})
            # Code says what came of a write, whatever the graph that goes on will say of it.
            ended = tuple(each.outcome for each in moved if each.outcome and each.goes_on)
            return going.model_copy(update={"own": (*ended, *going.own)})
    lost = [each for each in parked if each.outcome is None and directory.has_lost(each.agent)]
    working = [each for each in parked if is_at_work(each) and each not in lost]
    news = [each for each in reversed(parked) if (each.outcome is None or not each.told) and each not in working]
    said = {each.approval_id or each.task_id: each.outcome or _standing(each, lost=each in lost) for each in news}
    steps = tuple(_step(each, str(number), "", collects=True) for number, each in enumerate(working, start=1))
    nothing = () if steps or said else (own_answer("", {}, "Nothing in this thread is waiting."),)
    return Plan(steps=steps, own=(*said.values(), *nothing), closes=tuple(each.task_id for each in (*working, *lost)))


def _next(parked: Parked) -> StepAnswer | Step:
    if parked.outcome and parked.goes_on:
        return _step(parked, parked.step, "").model_copy(update={"task_id": None, "refers_to": parked.task_id})
    return parked.outcome or _step(parked, parked.step, "", collects=True)


def cancelled(working: Sequence[Parked]) -> Plan:
    steps = tuple(_step(each, str(number), "", cancels=True) for number, each in enumerate(working, start=1))
    return Plan(steps=steps, closes=tuple(each.task_id for each in working))


def replied(question: Parked, message: str, memory: Memory, directory: Directory) -> Plan:
    if question.agent == ASSISTANT:
        return _own_question(question, message, directory).model_copy(update={"closes": (question.task_id,)})
    for plan in memory.suspended:
        if any(each.task_id == question.task_id for each in plan.done):
            return _going_on(plan, {question.step: _step(question, question.step, message)})
    return Plan(steps=(_step(question, "1", message),), closes=(question.task_id,))


def _own_question(question: Parked, message: str, directory: Directory) -> Plan:
    if declines(message):
        return Plan(own=(own_answer(question.skill, {}, DROPPED, reason="declined"),))
    if question.skill:
        requests = [Request(target=question.skill, arguments=question.arguments, text=message)]
    elif chosen := pick(message, question.choices):
        requests = [Request.model_validate(each) for each in question.arguments[READINGS][int(chosen.value) - 1]]
    else:
        return Plan(own=(StepAnswer(**dict(question)),))
    if gone := [each.target for each in requests if each.target not in directory.targets]:
        raise NotFound(f"{gone[0]} is no longer offered; please ask again.")
    wanted = next((p for p in directory.targets[requests[0].target].parameters if p.name == question.asks_for), None)
    if wanted and (value := value_in(message, wanted)) is not None:
        requests = [requests[0].model_copy(update={"arguments": question.arguments | {wanted.name: value}})]
    return expand(requests, directory)


def _going_on(plan: Plan, moved: dict[str, StepAnswer | Step]) -> Plan:
    """The same plan, with each step that waited replaced by its outcome, or by the step that takes it up."""
    again = {name: each for name, each in moved.items() if isinstance(each, Step)}
    done = [moved.get(each.step, each) for each in plan.done if each.step not in again]
    steps = tuple(again[s.id].model_copy(update={"of_playbook": True}) if s.id in again else s for s in plan.steps)
    fresh = tuple(each for each in moved.values() if isinstance(each, StepAnswer))
    closes = tuple(each.task_id for each in again.values() if each.task_id)
    plan = plan.model_copy(update={"basis": {name: each for name, each in plan.basis.items() if "." not in name}})
    return plan.model_copy(
        update={"steps": steps, "done": tuple(done), "own": fresh, "closes": closes, "requests": (), "notices": ()}
    )


def _step(parked: Parked, number: str, text: str, *, collects: bool = False, cancels: bool = False) -> Step:
    kept = parked.model_dump(include={"agent", "skill", "arguments", "task_id"})
    return Step(id=number, text=text, typed=False, collects=collects, cancels=cancels, **kept)


def _standing(parked: Parked, *, lost: bool) -> StepAnswer:
    """A proposal is not offered again unless it is known to wait: it may have been carried out."""
    if not (parked.unreached or lost):
        return StepAnswer(**dict(parked))
    why = "is disabled, or has been removed" if lost else "could not be reached"
    then = (
        f"I cannot say what has become of approval {parked.approval_id}. Your list of approvals shows it."
        if parked.approval_id
        else "that request has ended."
    )
    problem = Problem(code="task_closed" if lost else "unavailable", message=f"{parked.agent} {why}, so {then}")
    unknown = {"message": problem.message, "needs_the_user": False, "running": False, "error": problem}
    return StepAnswer(**dict(parked) | unknown)
