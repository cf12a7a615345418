"""A turn's status, verdict and words, by rule and by template."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from locum.contract.answer import Verdict
from locum.contract.errors import Forbidden
from locum.contract.skill import SLOT
from locum.contract.tables import untold_rows
from locum.contract.turn import Status, StepAnswer
from locum.plan.model import ASSISTANT, Ask, Pick, Plan, Step, is_open, own_answer
from locum.plan.results import CONDITION_NOT_MET, POSITIONS, joint_verdict
from locum.plan.schedule import Schedule
from locum.routing.english.references import asks_for_all
from locum.routing.target import Target
from locum_agents.assistant.store.memory import LEFT_UNDONE, REMARK

ONE_MORE = "After this, I have another question."
_OFFERS = (
    ("I can help with questions such as these:", False, 4),
    ("I can propose changes such as these, for a person to approve:", True, 2),
)
_TURN_WIDE = ("stopped", "plan_changed")


def in_sequence(plan: Plan, answers: Sequence[StepAnswer]) -> list[StepAnswer]:
    """As the steps were written. What the assistant says by itself comes last."""
    earlier, own = ([each for each in plan.own if (each.agent == ASSISTANT) is last] for last in (False, True))
    return [*sorted([*earlier, *answers], key=lambda each: plan.place_of(each.step)), *own]


def shown(plan: Plan, answers: Sequence[StepAnswer], schedule: Schedule) -> list[StepAnswer]:
    """The answers whose words the user is told, and what they do not cover."""
    skips = Counter(step.id for each in answers if each.skipped and (step := plan.step_of(each.step)))
    found, reasons = [], schedule.reasons - _filters(plan, schedule, skips)
    for answer in answers:
        step = None if answer in plan.own else plan.step_of(answer.step)
        if step is None or answer.error or answer.approval_id or is_open(answer):
            found.append(answer)
        elif answer.skipped:
            outcome = schedule.outcome_of(step)
            found += _about_a_skip(step, answer, some=isinstance(outcome, list) and skips[step.id] < len(outcome))
        elif isinstance(step.work, Pick):
            found += [] if answer.facts.get(POSITIONS) else [answer]
        elif "+" in answer.step:
            found += [answer] if isinstance(step.work, Ask) and _page_of(answer, answers) < step.work.pages else []
        elif answer.verdict == "unknown" or any(
            not each.quiet or each.id in reasons for each in (step, *schedule.sharers.get(answer.step, ()))
        ):
            found.append(_in_full(answer, step))
    # What a loop has left out is said after the answers that show why.
    found.sort(key=lambda each: each.skipped and "." in each.step and each.reason == CONDITION_NOT_MET)
    found = found or [each for each in answers if not each.skipped and "+" not in each.step] or list(answers[:1])
    return [*found, *(own_answer("", {}, each, reason=LEFT_UNDONE) for each in schedule.caveats)]


def _filters(plan: Plan, schedule: Schedule, skips: Mapping[str, int]) -> set[str]:
    """The steps that only narrow a list which the user has asked to see. What they rule out is not wanted."""
    narrowed = (step for step in plan.steps if step.each and not (plan.by_model or schedule.writes(step)))
    return {
        needed
        for step in narrowed
        if isinstance(outcome := schedule.outcome_of(step), list) and skips.get(step.id, 0) < len(outcome)
        for test in step.tests
        for needed in test.needs
    }


def _in_full(answer: StepAnswer, step: Step) -> StepAnswer:
    """A message may name only a few items of its list. Whoever asks for the list gets it all."""
    table = untold_rows(answer) if answer.label == "" or not step.playbook else None
    if not (table and isinstance(step.work, Ask) and asks_for_all(step.work.text, [table.name, *table.columns])):
        return answer
    rows = "".join(f"\n- {', '.join(row)}" for row in table.rows)
    heading = f"The {table.name} ({', '.join(table.columns)}):".replace("_", " ")
    return answer.model_copy(update={"message": f"{answer.message}\n{heading}{rows}"})


def _about_a_skip(step: Step, answer: StepAnswer, *, some: bool) -> list[StepAnswer]:
    """A playbook's own steps speak for themselves, and a condition in a loop is only a filter."""
    unmet = answer.reason == CONDITION_NOT_MET
    if (step.playbook and isinstance(step.work, Ask)) or (unmet and (some or (step.quiet and not step.otherwise))):
        return []
    if unmet and not isinstance(step.work, Ask) and not (step.otherwise or step.playbook):
        return []
    return [answer.model_copy(update={"message": f"For some of them: {answer.message}"}) if some else answer]


def _page_of(answer: StepAnswer, answers: Sequence[StepAnswer]) -> int:
    return [each.step for each in answers if each.step.startswith(answer.step.partition("+")[0] + "+")].index(
        answer.step
    ) + 1


def status_of(answers: Sequence[StepAnswer], told: Sequence[StepAnswer]) -> Status:
    if any(answer.needs_the_user for answer in answers):
        return "needs_the_user"
    asked = [each for each in answers if not (each.agent == ASSISTANT and each.reason in (LEFT_UNDONE, REMARK))]
    if not asked:
        return "out_of_scope"
    errors = [answer.error.code for answer in asked if answer.error]
    if errors and len(errors) == sum(not each.skipped for each in asked):
        return "forbidden" if set(errors) == {Forbidden.code} else "failed"
    left = any(each.reason == LEFT_UNDONE or (each.skipped and each.reason != CONDITION_NOT_MET) for each in told)
    return "partial" if errors or left or any(answer.running for answer in answers) else "answered"


def verdict_of(plan: Plan, answers: Sequence[StepAnswer], schedule: Schedule) -> Verdict | None:
    """A playbook has one, and so has a plan that leads up to one answer. Unrelated answers have none."""
    if plan.playbook:
        every = {each.step: each for each in (*plan.done, *answers) if each.agent != ASSISTANT}
        return joint_verdict([*every.values(), *(None for _ in schedule.waiting)])
    if len(answers) == 1:
        return answers[0].verdict
    needed = {each for step in plan.steps for each in step.needs}
    last = [step.id for step in plan.steps if step.id not in needed]
    return next((each.verdict for each in answers if [each.step] == last and not each.skipped and not plan.own), None)


def by_template(plan: Plan, answers: Sequence[StepAnswer], opening: Sequence[str] = ()) -> str:
    settled = [answer for answer in answers if not answer.needs_the_user]
    # Failures come last. The reason for a playbook's "no" comes first, unless its steps follow from each other.
    at_once = plan.playbook and not any(step.needs for step in plan.steps)
    settled.sort(key=lambda each: (bool(each.error), not (at_once and each.verdict == "no")))
    said = list(dict.fromkeys(map(said_by, settled)))
    said = [" ".join([*opening, *said])] if plan.playbook and said else [*opening, *said]
    joint = "\n\n" if any("\n" in each for each in said) else "\n"
    asked = [answer.message for answer in in_turn(answers) if answer.needs_the_user]
    asked = list(dict.fromkeys(asked)) + [ONE_MORE] * (len(in_turn(answers)) < len(answers))
    return "\n\n".join([*([joint.join(said)] if said else []), *asked])


def in_turn(answers: Sequence[StepAnswer]) -> list[StepAnswer]:
    """Without the questions that wait their turn: of two numbered lists, "1" could mean either."""
    first = next((each.choices for each in answers if each.needs_the_user and each.choices), None)
    return [each for each in answers if not (each.needs_the_user and each.choices) or each.choices == first]


def said_by(answer: StepAnswer) -> str:
    """A failure always names who failed."""
    own = answer.agent == ASSISTANT or answer.approval_id or (answer.error and answer.error.code in _TURN_WIDE)
    named = answer.message.startswith((f"{answer.agent} ", f"Your roles do not let you ask {answer.agent} "))
    return (
        f"{answer.agent} could not answer: {answer.message}" if answer.error and not (own or named) else answer.message
    )


def offering(targets: Sequence[Target], focus: str | None) -> str:
    lines = []
    for heading, writes, most in _OFFERS:
        if examples := _examples([target for target in targets if target.writes == writes])[:most]:
            lines += [heading, *(f"- {example}" for example in examples)]
    narrowed = f"The focus is on {focus}, so no other specialist was asked.\n" if focus else ""
    nothing = f"I pass questions to specialists, and your roles do not let you ask {focus or 'any of them'}."
    return narrowed + ("\n".join(lines) or nothing)


def _examples(targets: Sequence[Target]) -> list[str]:
    """One from each agent before a second from any."""
    by_agent: dict[str, list[str]] = {}
    for target in targets:
        by_agent.setdefault(target.key.partition(".")[0], []).append(SLOT.sub(r"<\1>", target.examples[0]))
    return [example for each_agents in zip_longest(*by_agent.values()) for example in each_agents if example]
