"""What can be done about what a thread has left open. A rule or a model has read the user's words, and chooses here."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from locum.contract.base import JsonObject, Problem
from locum.contract.errors import NotFound
from locum.contract.origin import Origin
from locum.contract.turn import StepAnswer, TurnRequest
from locum.plan.model import ASSISTANT, Ask, Errand, FollowUp, Plan, Step, is_open, own_answer
from locum.plan.proviso import asked_of, plan_of
from locum.plan.results import DECLINED, POSITIONS
from locum.routing.candidates import Candidate
from locum.routing.english.replies import DROPPED
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.errands import READINGS, with_errands
from locum_agents.assistant.state import HELD_STEP, Parked
from locum_agents.assistant.store.memory import Holder, Memory

NEVER_MIND = "never mind"
"""The words that go with a withdrawal, for a specialist that knows no operations."""
AMENDS = "amends"
TYPED_YES = "Nothing that is typed here approves a change. Decide on the approval itself."
ANOTHER_RECORD = (
    "That proposal has a condition about what you want to change, so it stands as it is. "
    'Say "never mind", and ask again with the condition.'
)
FURTHER_PAGES = 3


class FollowUps:
    """Each method gives the plan with one more thing done."""

    def __init__(self, parked: Sequence[Parked], memory: Memory, directory: Directory) -> None:
        self._parked, self._memory, self._directory = parked, memory, directory

    def reply(self, plan: Plan, question: Parked, text: str, value: JsonValue, origin: Origin | None = None) -> Plan:
        """Without a value, the words themselves are the reply."""
        if question.agent != ASSISTANT:
            origins = {question.asks_for.partition(".")[0]: origin} if origin and question.asks_for else {}
            follow_up = FollowUp(kind="reply", task_id=question.task_id, text=text, value=value, origins=origins)
            return self._taken_up(plan, question, follow_up)
        if value is None:
            return plan.saying(StepAnswer(**dict(question)))
        if self.suspended_on(question):
            picked = own_answer(question.skill, {}, "", facts={POSITIONS: [value]})
            return self._settled(plan, question, picked)
        plan = plan.changed(closes=(*plan.closes, question.task_id))
        if question.asks_for:
            errands = [
                Errand(target=question.skill, arguments=question.arguments | {question.asks_for: value}, text=text)
            ]
        elif READINGS not in question.arguments:
            return plan.saying(own_answer("", {}, "What that choice was for is no longer waiting; please ask again."))
        else:
            errands = [Errand.model_validate(each) for each in question.arguments[READINGS][int(str(value)) - 1]]
        if gone := [each.target for each in errands if each.target not in self._directory.targets]:
            raise NotFound(f"{gone[0]} is no longer offered; please ask again.")
        if amended := next((each for each in self._parked if each.task_id == question.arguments.get(AMENDS)), None):
            return self.amend(plan, amended, errands[0].arguments, errands[0].text)
        return with_errands(plan, errands, self._directory)

    def withdraw(self, plan: Plan, parked: Parked) -> Plan:
        """End a question, a proposal or a long task."""
        if parked.approval_id:
            return _alone(plan, parked, FollowUp(kind="withdraw", task_id=parked.task_id, text=NEVER_MIND))
        # A plan that waits for other things too goes on without this one.
        within = self._within(plan, parked)
        goes_on = within and any(is_open(each) and each.task_id != parked.task_id for each in within.done)
        if parked.agent == ASSISTANT:
            dropped = own_answer(parked.skill, {}, DROPPED, reason=DECLINED)
            plan = self._settled(plan, parked, dropped) if goes_on else plan
            return plan.changed(closes=(*plan.closes, parked.task_id)).saying(dropped)
        follow_up = FollowUp(kind="stop" if parked.is_at_work else "drop", task_id=parked.task_id, text=NEVER_MIND)
        if goes_on:
            return self._taken_up(plan, parked, follow_up)
        return _alone(plan, parked, follow_up).changed(closes=(*plan.closes, parked.task_id))

    def amend(self, plan: Plan, proposal: Parked, arguments: JsonObject, text: str) -> Plan:
        kept = {
            name: each for name, each in proposal.origins.items() if arguments.get(name) == proposal.arguments.get(name)
        }
        origins = {name: kept.get(name, Origin.of("user")) for name in arguments}
        amended = proposal.model_copy(update={"arguments": arguments, "origins": origins})
        follow_up = FollowUp(kind="amend", task_id=proposal.task_id, text=text)
        steps = proposal.proviso and asked_of(proposal.proviso, proposal.arguments, arguments)
        if proposal.proviso is None or steps == list(plan_of(proposal.proviso).steps):
            return _alone(plan, amended, follow_up)
        if not steps or plan.steps:
            return plan.saying(own_answer("", {}, ANOTHER_RECORD))
        # Its condition was about the record that has been corrected, so it is asked about the new one.
        work = Ask(skill=proposal.key, arguments=arguments, origins=origins, text=text)
        gate = steps[-1].model_copy(update={"work": work, "name": proposal.skill})
        return plan.adding(*steps[:-1], gate).changed(follow_ups=plan.follow_ups | {gate.id: follow_up})

    def show(self, plan: Plan, proposal: Parked, text: str) -> Plan:
        """Agreeing approves nothing."""
        shown = _alone(plan, proposal, FollowUp(kind="go_on", task_id=proposal.task_id, text=text))
        return shown if TYPED_YES in plan.notices else shown.noting(TYPED_YES)

    def more(self, plan: Plan) -> Plan:
        """The next pages of the lists that were last shown."""
        for ask in self._memory.unfinished:
            work = ask.model_copy(update={"pages": FURTHER_PAGES})
            plan = plan.adding(Step(id=plan.next_id, name=ask.skill.partition(".")[2], work=work))
        return plan

    def converse(self, plan: Plan, held: Holder, text: str) -> Plan:
        asked = next((each for each in self._parked if each.task_id == held.task_id and each.is_a_question), None)
        follow_up = FollowUp(kind="reply" if asked else "converse", task_id=held.task_id, text=text)
        step = Step(id=HELD_STEP, work=Ask(skill=held.skill, arguments=held.arguments, text=text))
        closes = (*plan.closes, *([held.task_id] if asked else []))
        return plan.adding(step).changed(follow_ups={HELD_STEP: follow_up}, closes=closes)

    def can_go_on(self) -> bool:
        return any((each.outcome or each.is_at_work) and self.suspended_on(each) for each in self._parked)

    def resume(self, plan: Plan, among: Sequence[Parked]) -> Plan:
        """A plan that can go on does. Otherwise long tasks are collected, and the rest says where it stands."""
        for suspended in self._memory.suspended:
            moved = [
                each for each in among if (each.outcome or each.is_at_work) and self.suspended_on(each) is suspended
            ]
            for each in moved:
                if each.outcome:
                    # Code says what came of a write, whatever a graph that goes on will say of it.
                    plan = self._settled(plan, each, each.outcome).saying(each.outcome)
                if not each.outcome or each.goes_on:
                    kind = "go_on" if each.outcome else "collect"
                    plan = self._taken_up(plan, each, FollowUp.model_validate({"kind": kind, "task_id": each.task_id}))
            if moved:
                return plan
        lost = [each for each in among if each.outcome is None and self._directory.has_lost(each.agent)]
        working = [each for each in among if each.is_at_work and each not in lost]
        news = [each for each in reversed(among) if (each.outcome is None or not each.told) and each not in working]
        said = {each.approval_id or each.task_id: each.outcome or _standing(each, lost=each in lost) for each in news}
        for each in working:
            plan = _alone(plan, each, FollowUp(kind="collect", task_id=each.task_id))
        nothing = () if working or said else (own_answer("", {}, "Nothing in this thread is waiting."),)
        closes = (*plan.closes, *(each.task_id for each in (*working, *lost)))
        return plan.saying(*said.values(), *nothing).changed(closes=closes)

    def suspended_on(self, parked: Parked) -> Plan | None:
        waits = (p for p in self._memory.suspended if any(is_open(a) and a.task_id == parked.task_id for a in p.done))
        return next(waits, None)

    def _within(self, plan: Plan, parked: Parked) -> Plan | None:
        """The suspended plan that waits for it, in the place of one that has no steps yet."""
        if (suspended := self.suspended_on(parked)) is None or (plan.steps and plan.id != suspended.id):
            return None
        if plan.id == suspended.id:
            return plan
        # A skill may have changed meanwhile, and its specialist judges the call. A changed playbook stops the plan.
        basis = {name: each for name, each in suspended.basis.items() if "." not in name}
        kept = {name: getattr(plan, name) for name in ("own", "closes", "notices")}
        return suspended.changed(basis=basis, requests=(), **kept)

    def _settled(self, plan: Plan, parked: Parked, answer: StepAnswer) -> Plan:
        if (within := self._within(plan, parked)) is None:
            return plan if parked.outcome else plan.saying(StepAnswer(**dict(parked)))
        done = (
            answer.model_copy(update={"step": a.step, "task_id": a.task_id}) if a.task_id == parked.task_id else a
            for a in within.done
        )
        closes = (*within.closes, *([] if parked.approval_id else [parked.task_id]))
        return within.changed(done=tuple(done), closes=closes)

    def _taken_up(self, plan: Plan, parked: Parked, follow_up: FollowUp) -> Plan:
        if (within := self._within(plan, parked)) is None:
            plan = _alone(plan, parked, follow_up)
        else:
            call_id = next(each.step for each in within.done if each.task_id == parked.task_id)
            done = tuple(each for each in within.done if each.step != call_id)
            plan = within.changed(done=done, follow_ups=within.follow_ups | {call_id: follow_up})
        return plan if parked.approval_id else plan.changed(closes=(*plan.closes, parked.task_id))


@dataclass(frozen=True)
class Situation:
    """A message, its readings, and what its thread has left open."""

    request: TurnRequest
    parked: Sequence[Parked]
    """The latest turn's first, in the order in which they were said."""
    memory: Memory
    readings: Sequence[Candidate]
    directory: Directory

    @property
    def _do(self) -> FollowUps:
        return FollowUps(self.parked, self.memory, self.directory)


def _alone(plan: Plan, parked: Parked, follow_up: FollowUp) -> Plan:
    ask = Ask(skill=parked.key, arguments=parked.arguments, origins=parked.origins, text=follow_up.text)
    step = Step(id=plan.next_id, name=parked.skill, work=ask, fresh=True)
    return plan.adding(step).changed(
        follow_ups=plan.follow_ups | {step.id: follow_up.model_copy(update={"proviso": parked.proviso})}
    )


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
