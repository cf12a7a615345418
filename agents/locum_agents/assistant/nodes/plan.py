"""Turn the message into typed steps: a reply to an open question, or new requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

from langgraph.runtime import Runtime

from locum.contract.base import JsonObject
from locum.contract.errors import NotFound
from locum.contract.turn import StepAnswer
from locum.routing.choose import choose
from locum.routing.parameters import question_for
from locum.routing.replies import DROPPED, declines, value_in
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.questions import question_answered
from locum_agents.assistant.state import ASSISTANT, OpenQuestion, Plan, Step, TurnState

MAX_STEPS = 16


@dataclass(frozen=True)
class Request:
    target: str
    arguments: JsonObject
    text: str


async def plan(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    message, directory = state["message"], runtime.context.directory
    chosen = choose(state["ranking"].candidates)
    if question := question_answered(message, state["reply_to"], state["questions"], chosen, directory):
        planned = _continue(question, message, directory)
        return {"plan": planned.model_copy(update={"replies_to": question.task_id})}
    whole = len(chosen) == 1
    requests = [
        Request(each.target, arguments, message if whole else each.text) for each in chosen for arguments in each.calls
    ]
    return {"plan": _expand(requests, directory)}


def _continue(question: OpenQuestion, message: str, directory: Directory) -> Plan:
    if question.agent != ASSISTANT:
        step = Step(id="1", text=message, **question.model_dump(include={"agent", "skill", "arguments", "task_id"}))
        return Plan(steps=(step,))
    if question.skill not in directory.playbooks:
        raise NotFound("The playbook that asked that question is gone; please ask again.")
    request = Request(question.skill, question.arguments, message)
    if declines(message):
        return Plan(own=(_own_answer(request, DROPPED, asks=False),))
    wanted = next((p for p in directory.targets[request.target].parameters if p.name not in request.arguments), None)
    if wanted and (value := value_in(message, wanted)) is not None:
        request = Request(request.target, request.arguments | {wanted.name: value}, message)
    return _expand([request], directory)


def _expand(requests: Sequence[Request], directory: Directory) -> Plan:
    """A playbook becomes its steps. A call that two requests share is made once."""
    calls: dict[str, Request] = {}
    own, playbooks, covered = [], [], set()
    for request in requests:
        if (playbook := directory.playbooks.get(request.target)) is None:
            calls.setdefault(_identity(request), request)
        elif missing := [name for name in playbook.inputs if name not in request.arguments]:
            own.append(_own_answer(request, question_for(missing[0], playbook.input_schema), asks=True))
        else:
            playbooks.append(request)
            for step in playbook.steps.values():
                call = Request(step.ask, step.bind(request.arguments), request.text)
                calls.setdefault(_identity(call), call)
                covered.add(_identity(call))

    steps = []
    for number, call in enumerate(list(calls.values())[:MAX_STEPS], start=1):
        agent, _, skill = call.target.partition(".")
        steps.append(Step(id=str(number), agent=agent, skill=skill, arguments=call.arguments, text=call.text))
    cut = len(calls) > MAX_STEPS
    alone = len({_identity(each) for each in playbooks}) == 1 and covered == set(calls) and not own and not cut
    return Plan(
        steps=tuple(steps),
        playbook=playbooks[0].target if alone else None,
        own=tuple(own),
        notices=(f"A turn takes at most {MAX_STEPS} steps, so the rest of the message was left.",) if cut else (),
    )


def _identity(request: Request) -> str:
    return repr((request.target, sorted(request.arguments.items())))


def _own_answer(request: Request, message: str, *, asks: bool) -> StepAnswer:
    return StepAnswer(
        step="0",
        agent=ASSISTANT,
        skill=request.target,
        arguments=request.arguments,
        message=message,
        needs_the_user=asks,
        task_id=uuid4().hex if asks else None,
        started_ms=0,
        ended_ms=0,
    )
