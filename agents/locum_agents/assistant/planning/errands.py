"""From what is asked for to steps, or to a word on what is not done. A playbook becomes its steps."""

from collections import Counter
from collections.abc import Sequence
from textwrap import shorten
from uuid import uuid4

from locum.contract.answer import Choice
from locum.contract.base import JsonObject
from locum.contract.origin import Origin
from locum.contract.turn import StepAnswer
from locum.plan.model import Ask, Errand, Plan, Ruling, Step, own_answer
from locum.plan.results import proposed_once
from locum.routing.target import question_for
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.store.memory import LEFT_UNDONE

READINGS = "readings"
"""Among the arguments of the assistant's own question: for each choice, the errands that it stands for."""


def as_said(arguments: JsonObject) -> dict[str, Origin]:
    return dict.fromkeys(arguments, Origin.of("user"))


def with_errands(plan: Plan, errands: Sequence[Errand], directory: Directory) -> Plan:
    distinct = list({each.identity: each for each in reversed(_one_each(errands, directory))}.values())[::-1]
    repeated = Counter(each.identity for each in errands if directory.targets[each.target].writes)
    for each in distinct:
        if repeated[each.identity] > 1:
            plan = plan.noting(proposed_once(directory.signatures[each.target]))
        ask = Ask(skill=each.target, arguments=each.arguments, origins=as_said(each.arguments), text=each.text)
        plan = with_step(plan, Step(id=plan.next_id, name=each.target.rpartition(".")[2], work=ask), directory)
    return as_errands(plan, distinct, directory)


def as_errands(plan: Plan, errands: Sequence[Errand], directory: Directory) -> Plan:
    """Note what a plan was made from, so that "and 4711?" can ask it again. One playbook has a verdict."""
    playbooks = [each.target for each in errands if each.target in directory.playbooks]
    own = {
        (step.work.skill, str(step.work.arguments))
        for step in plan.steps
        if step.playbook and isinstance(step.work, Ask)
    }
    covered = all((each.target, str(each.arguments)) in own for each in errands if each.target not in playbooks)
    alone = len(playbooks) == 1 and covered and not plan.own and not plan.done
    return plan.changed(requests=(*plan.requests, *errands), playbook=playbooks[0] if alone else plan.playbook)


def with_step(plan: Plan, step: Step, directory: Directory, *, ruled: bool = False) -> Plan:
    """With `ruled`, a playbook's steps are followed by one for its verdict, which later steps can use."""
    if not isinstance(ask := step.work, Ask) or (playbook := directory.playbooks.get(ask.skill)) is None:
        return plan.adding(step)
    if missing := [name for name in playbook.inputs if name not in ask.arguments]:
        question = question_for(missing[0], directory.targets[ask.skill].parameters, ask.arguments)
        known = {name: value for name, value in ask.arguments.items() if value is not None}
        asks = {"needs_the_user": True, "asks_for": missing[0], "task_id": uuid4().hex}
        return plan.saying(own_answer(ask.skill, known, question, **asks))
    steps = playbook.unfolded(step)
    if ruled:
        work = Ruling(of={each.name: each.id for each in steps})
        steps.append(step.model_copy(update={"id": f"{step.id}v", "work": work, "playbook": ask.skill, "tests": ()}))
    return plan.adding(*steps).changed(basis=plan.basis | {ask.skill: directory.fingerprint(ask.skill)})


def _one_each(errands: Sequence[Errand], directory: Directory) -> list[Errand]:
    """A foreign agent reads the words itself, so it gets all that are meant for it in one message."""
    first: dict[str, Errand] = {}
    joined = []
    for errand in errands:
        if directory.is_foreign(errand.target):
            agent = errand.target.partition(".")[0]
            texts = dict.fromkeys(each.text for each in errands if each.target.startswith(f"{agent}."))
            errand = first.setdefault(agent, errand.model_copy(update={"text": "\n".join(texts)}))
        joined.append(errand)
    return joined


def which_of(readings: Sequence[tuple[str, Sequence[Errand]]], **arguments: object) -> StepAnswer:
    """Ask the user which of some labelled readings they mean."""
    choices = [Choice(label=label, value=place) for place, (label, _) in enumerate(readings, start=1)]
    meant = [[each.model_dump() | {"text": each.text[:500]} for each in errands] for _, errands in readings]
    lines = "\n".join(f"{each.value}. {each.label}" for each in choices)
    question = f"Which do you mean?\n{lines}" if len(choices) > 1 else f"Do you mean this?\n{lines}"
    asks = {"needs_the_user": True, "choices": choices, "task_id": uuid4().hex}
    return own_answer("", {READINGS: meant, **arguments}, question, **asks)


def not_taken_into_account(plan: Plan, parts: Sequence[str]) -> Plan:
    message = f"I have not taken this into account: {quoted(parts)}. If it matters, ask for it on its own."
    return plan.saying(own_answer("", {}, message, reason=LEFT_UNDONE))


def left_undone(parts: Sequence[str]) -> str:
    return f"Nothing was done about this part of the message: {', '.join(parts[:10])}."


def quoted(parts: Sequence[str]) -> str:
    return ", ".join(f"\u201c{shorten(each, 80, placeholder='…') or each[:80]}\u201d" for each in parts[:5])
