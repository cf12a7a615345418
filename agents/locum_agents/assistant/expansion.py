"""From requests to steps. A playbook becomes its steps, and a call that two requests share is made once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

from locum.contract.base import JsonObject
from locum.routing.paths import question_for
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.state import Plan, Step, own_answer

MAX_STEPS = 16


@dataclass(frozen=True)
class Request:
    target: str
    arguments: JsonObject
    text: str

    @property
    def identity(self) -> str:
        return json.dumps([self.target, self.arguments], sort_keys=True)


def expand(requests: Sequence[Request], directory: Directory) -> Plan:
    calls: dict[str, Request] = {}
    own, playbooks, covered = [], [], set()
    for request in requests:
        if (playbook := directory.playbooks.get(request.target)) is None:
            calls.setdefault(request.identity, request)
        elif missing := [name for name in playbook.inputs if name not in request.arguments]:
            question = question_for(missing[0], directory.targets[request.target].parameters, request.arguments)
            asks = {"needs_the_user": True, "asks_for": missing[0], "task_id": uuid4().hex}
            own.append(own_answer(request.target, request.arguments, question, **asks))
        else:
            playbooks.append(request)
            for step in playbook.steps.values():
                call = Request(step.ask, step.bind(request.arguments), request.text)
                calls.setdefault(call.identity, call)
                covered.add(call.identity)

    steps = []
    for number, call in enumerate(list(calls.values())[:MAX_STEPS], start=1):
        agent, _, skill = call.target.partition(".")
        steps.append(Step(id=str(number), agent=agent, skill=skill, arguments=call.arguments, text=call.text))
    cut = len(calls) > MAX_STEPS
    alone = len({each.identity for each in playbooks}) == 1 and covered == set(calls) and not own and not cut
    return Plan(
        steps=tuple(steps),
        playbook=playbooks[0].target if alone else None,
        own=tuple(own),
        basis={each.target: directory.fingerprint(each.target) for each in playbooks},
        notices=(f"A turn takes at most {MAX_STEPS} steps, so the rest of the message was left.",) if cut else (),
    )
