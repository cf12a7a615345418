"""A verdict in words that fit the question. The `verdict` field itself always means what the skill says it does."""

from collections.abc import Iterator, Sequence

from locum.contract.answer import Verdict
from locum.contract.turn import StepAnswer
from locum.plan.model import Ask, Plan, Step, is_open
from locum.plan.results import joint_verdict
from locum.routing.english.stance import asks_openly, asks_plainly
from locum_agents.assistant.catalogue import Directory

OPENINGS = {"yes": "Yes.", "no": "No.", "unknown": "I cannot tell."}


def labelled(answer: StepAnswer, step: Step, directory: Directory) -> StepAnswer:
    skill = directory.skills.get(f"{answer.agent}.{answer.skill}")
    if skill is None or answer.verdict is None or not isinstance(step.work, Ask):
        return answer
    label = skill.verdicts.get(answer.reason or "") or skill.verdicts.get(answer.verdict)
    unasked = asks_openly(step.work.text) and not (skill.writes or step.playbook or step.each or step.quiet)
    return answer.model_copy(update={"label": "" if unasked and answer.verdict != "unknown" else label})


def label_of(plan: Plan, answers: Sequence[StepAnswer], verdict: Verdict | None, directory: Directory) -> str | None:
    if name := _playbook_of(plan):
        return directory.playbooks[name].verdicts.get(verdict) if verdict and name in directory.playbooks else None
    return next((each.label for each in reversed(answers) if verdict and each.verdict == verdict), None)


def unmade(plan: Plan, answers: Sequence[StepAnswer], verdict: Verdict | None, directory: Directory) -> str:
    """A playbook that has proposed none of its writes must not open with a yes."""
    writes = [
        each for each in answers if (known := directory.signatures.get(f"{each.agent}.{each.skill}")) and known.writes
    ]
    if plan.language or not (plan.playbook and verdict == "yes" and writes) or not all(each.skipped for each in writes):
        return ""
    return "No change was proposed, since the condition for it does not hold."


def opening(plan: Plan, answers: Sequence[StepAnswer], verdict: Verdict | None, directory: Directory) -> str:
    """What a playbook's reply starts with. A verdict that only waits for the person is not announced."""
    waits = verdict == "unknown" and any(map(is_open, answers))
    if plan.language or not plan.playbook or not verdict or waits:
        return ""
    playbook = directory.playbooks.get(plan.playbook)
    label = playbook.verdicts.get(verdict) if playbook else None
    about = f"{playbook.description} {playbook.verdicts.get('yes', '')}" if playbook and label else None
    return OPENINGS[verdict] if asks_plainly(plan.message, about) else f"{label}." if label else ""


def tallies(plan: Plan, answers: Sequence[StepAnswer], directory: Directory) -> Iterator[str]:
    """For a question that was put of each item of a list, how many got each verdict."""
    by_item: dict[str, dict[str, list[StepAnswer]]] = {}
    for answer in answers:
        step = plan.step_of(answer.step)
        if step and step.each and not step.quiet and isinstance(step.work, Ask) and "+" not in answer.step:
            items = by_item.setdefault(step.playbook or step.work.skill, {})
            items.setdefault(answer.step.partition(".")[2], []).append(answer)
    for key, items in by_item.items():
        if (asked := directory.playbooks.get(key) or directory.skills.get(key)) and not plan.language:
            groups: dict[str, list[str]] = {}
            for each in (each for each in items.values() if not all(answer.skipped for answer in each)):
                own = (each[0].arguments.get(name, "") for name in directory.targets[key].required or each[0].arguments)
                groups.setdefault(joint_verdict(each), []).append(str(next(own, "")))
            total = sum(map(len, groups.values()))
            names: dict[str, str] = {"unknown": "Not known"} | {str(k): v for k, v in asked.verdicts.items()}
            if total > 1 and asked.verdicts and set(groups) <= set(names):
                yield " ".join(f"{names[k]}: {len(of)} of {total} ({', '.join(of)})." for k, of in groups.items())


def _playbook_of(plan: Plan) -> str | None:
    return plan.playbook or next((step.playbook for step in plan.steps[-1:]), None)
