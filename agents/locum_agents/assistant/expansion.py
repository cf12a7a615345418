"""From requests to steps. A playbook becomes its steps, and a call that two requests share is made once."""

from collections.abc import Sequence
from uuid import uuid4

from locum.estate.playbook import Playbook
from locum.routing.paths import question_for
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.plans import Plan, Request, Step
from locum_agents.assistant.state import own_answer

MAX_STEPS = 16


def expand(requests: Sequence[Request], directory: Directory) -> Plan:
    steps: dict[str, Step] = {}
    own, playbooks, cut = [], list[str](), False
    distinct = list({each.identity: each for each in reversed(_one_each(requests, directory))}.values())[::-1]
    for request in distinct:
        playbook = directory.playbooks.get(request.target)
        if playbook and (missing := [name for name in playbook.inputs if name not in request.arguments]):
            question = question_for(missing[0], directory.targets[request.target].parameters, request.arguments)
            asks = {"needs_the_user": True, "asks_for": missing[0], "task_id": uuid4().hex}
            own.append(own_answer(request.target, request.arguments, question, **asks))
            continue
        more = _with_playbook(steps, playbook, request) if playbook else _with_call(steps, request)
        if len(more) > MAX_STEPS:
            cut = True
        else:
            steps, playbooks = more, [*playbooks, *([request.target] if playbook else [])]
    alone = len(playbooks) == 1 and all(step.of_playbook for step in steps.values()) and not own and not cut
    return Plan(
        requests=tuple(distinct[:MAX_STEPS]),
        steps=tuple(steps.values()),
        playbook=playbooks[0] if alone else None,
        own=tuple(own),
        basis={name: directory.fingerprint(name) for name in playbooks},
        notices=(f"A turn takes at most {MAX_STEPS} steps, so the rest of the message was left.",) if cut else (),
    )


def _one_each(requests: Sequence[Request], directory: Directory) -> list[Request]:
    """A foreign agent reads the words itself, so it gets all that are meant for it in one message."""
    first: dict[str, Request] = {}
    joined = []
    for each in requests:
        if directory.is_foreign(each.target):
            agent = each.target.partition(".")[0]
            texts = dict.fromkeys(r.text for r in requests if r.target.startswith(f"{agent}."))
            each = first.setdefault(agent, each.model_copy(update={"text": "\n".join(texts)}))
        joined.append(each)
    return joined


def _with_call(steps: dict[str, Step], call: Request) -> dict[str, Step]:
    agent, _, skill = call.target.partition(".")
    step = Step(id=str(len(steps) + 1), agent=agent, skill=skill, arguments=call.arguments, text=call.text)
    return steps if call.identity in steps else steps | {call.identity: step}


def _with_playbook(steps: dict[str, Step], playbook: Playbook, request: Request) -> dict[str, Step]:
    keys = {}
    for name, each in playbook.steps.items():
        call = Request(target=each.ask, arguments=each.bind(request.arguments), text=request.text)
        keys[name] = f"{request.identity} {name}" if each.waits_for or each.repeat else call.identity
        added = _with_call({}, call)[call.identity].model_copy(update={"id": str(len(steps) + 1)})
        steps = steps if keys[name] in steps else steps | {keys[name]: added}
    ids = {name: steps[key].id for name, key in keys.items()}
    for name, each in playbook.steps.items():
        links = {
            "of_playbook": True,
            "after": tuple(ids[earlier] for earlier in each.waits_for),
            "when": {ids[earlier]: condition for earlier, condition in each.when.items()},
            "bindings": {argument: (ids[s.step], s.name) for argument, s in each.bindings.items() if s.step},
            "repeat": each.repeat,
        }
        steps = steps | {keys[name]: steps[keys[name]].model_copy(update=links)}
    return steps
