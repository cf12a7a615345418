"""What the user asks about their own proposals. It is answered from their threads: the assistant sees no approvals."""

import re
from collections.abc import Sequence

from locum.contract.approval import STALE_CODES
from locum.contract.text import cut_to
from locum.contract.turn import StepAnswer
from locum.plan.model import Ask, FollowUp, Plan, Step, own_answer
from locum.plan.proviso import GATE, plan_of
from locum.routing.english.replies import about_proposals, asks_what_waits
from locum.service.readers import LONG
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.planning.errands import left_undone, quoted
from locum_agents.assistant.state import Parked, TurnState
from locum_agents.assistant.store.parked import PastProposal
from locum_agents.assistant.turn.recall import collect

MAX_ASKED, MAX_LISTED = 64, 10
_MORE = 'More changes of that request did not go ahead. Say "propose again" for the next.'


async def to_proposals(plan: Plan, state: TurnState, context: TurnContext, *, has_a_reading: bool) -> Plan | None:
    """None if the message is about something else. A skill that it clearly asks for comes first."""
    request, held = state["request"], state["memory"].held
    asked = "again" if request.propose_again else None if held and held.active else about_proposals(request.message)
    if asked is None and not (context.models.plans or (held and held.active)) and len(request.message) <= LONG:
        sentences = re.split(r"(?<=[.!?]) ", request.message)
        if len(rest := [each for each in sentences if not asks_what_waits(each)]) < len(sentences):
            asked, plan = "waiting", plan.noting(*[left_undone([quoted(rest)])] * bool(rest))
    if asked is None or (request.reply_to and not request.propose_again):
        return None
    known = await context.threads.proposals(context.turn.owner)
    here = [each for each in known if each.thread_id == context.turn.thread_id]
    if asked == "again":
        return _again(plan, here, request.propose_again, context)
    if has_a_reading and not (asked == "outcome" and here):
        return None
    if asked == "waiting":
        unended = [each for each in known if each.parked.awaits_approval]
        waiting = [each for each in await _fresh(unended[:MAX_ASKED], context) if not each.outcome]
        return plan.saying(own_answer("", {}, _waiting(waiting, len(unended) > MAX_ASKED, context)))
    among = here or known
    latest = [each for each in among if (each.thread_id, each.position) == (among[0].thread_id, among[0].position)]
    if not latest:
        return plan.saying(own_answer("", {}, f"I know of no change that you have asked for. {_inbox(context)}"))
    return plan.saying(*(_standing(each, context) for each in await _fresh(latest[:MAX_ASKED], context)))


async def _fresh(past: Sequence[PastProposal], context: TurnContext) -> list[Parked]:
    proposals = [each.parked for each in past]
    outcomes, unreached = await collect(proposals, context.directory, context.credentials, context.pool)
    for each in (each for each in past if each.parked.task_id in outcomes):
        ended = {each.parked.task_id: outcomes[each.parked.task_id]}
        await context.threads.store_outcomes(context.turn.owner, each.thread_id, ended)
    return [
        each.model_copy(
            update={"outcome": outcomes.get(each.task_id, each.outcome), "unreached": each.task_id in unreached}
        )
        for each in proposals
    ]


def _waiting(proposals: Sequence[Parked], is_cut: bool, context: TurnContext) -> str:
    lines = [f"- {_brief(each)} {_link(each, context)}" for each in proposals[:MAX_LISTED]]
    lines += ["- There may be older ones."] if is_cut or len(proposals) > MAX_LISTED else []
    own = "These requests of yours have not ended yet:" if lines else "No request of yours is waiting."
    return "\n".join([own, *lines, f"I cannot see what other people have asked you to approve. {_inbox(context)}"])


def _standing(proposal: Parked, context: TurnContext) -> StepAnswer:
    if outcome := proposal.outcome:
        said = (
            f"It was approved and carried out. {outcome.message}" if outcome.reason == "executed" else outcome.message
        )
        return own_answer("", {}, said + ' Say "propose again" to ask anew.' * _is_stale(proposal))
    how = f"{proposal.agent} cannot be reached, so I cannot tell" if proposal.unreached else "It has no outcome yet"
    return own_answer("", {}, f"{how}: {_brief(proposal)} See where it stands: {_link(proposal, context)}")


def _again(plan: Plan, proposals: Sequence[PastProposal], approval_id: str | None, context: TurnContext) -> Plan | None:
    """With all else of its turn that has gone stale. Their conditions are asked first, as they were the first time."""

    def latest(past: PastProposal) -> PastProposal:
        asked = (past.parked.key, past.parked.arguments)
        return next(each for each in proposals if (each.parked.key, each.parked.arguments) == asked)

    ended = [
        each
        for each in proposals
        if each is latest(each) and each.parked.outcome and each.parked.outcome.reason != "executed"
    ]
    stale = [each for each in ended if _is_stale(each.parked)]
    named = [latest(each) for each in proposals if each.parked.approval_id == approval_id]
    if (found := next(iter(named if approval_id else stale or ended), None)) is None:
        return plan.saying(own_answer("", {}, "This thread has no such proposal. Please say what you want changed."))
    if approval_id not in (None, found.parked.approval_id) and found not in ended:
        return plan.saying(
            own_answer("", {}, "That has been proposed again already."), _standing(found.parked, context)
        )
    beside = [each.parked for each in proposals if each is found or (each in stale and each.position == found.position)]
    for place, proposal in enumerate(sorted(beside, key=lambda each: [int(n) for n in re.findall(r"\d+", each.step)])):
        work = Ask(skill=proposal.key, arguments=proposal.arguments, origins=proposal.origins, text=plan.message)
        *reads, gate = plan_of(proposal.proviso).steps if proposal.proviso else [Step(id=GATE, work=work)]
        if any(plan.by_id.get(step.id, step) != step for step in reads):
            plan = plan.noting(*([] if _MORE in plan.notices else [_MORE]))
            continue
        gate = gate.model_copy(update={"id": str(int(GATE) + place), "work": work, "name": proposal.skill})
        plan = plan.adding(*(step for step in reads if step.id not in plan.by_id), gate)
        if not context.directory.reads_words(proposal.key):
            plan = plan.changed(
                follow_ups=plan.follow_ups | {gate.id: FollowUp(kind="again", task_id=proposal.task_id)}
            )
    return plan


def _is_stale(proposal: Parked) -> bool:
    outcome = proposal.outcome
    return bool(
        outcome
        and (outcome.stale or outcome.reason == "expired" or (outcome.error and outcome.error.code in STALE_CODES))
    )


def _brief(proposal: Parked) -> str:
    return cut_to(proposal.message, 160)


def _link(proposal: Parked, context: TurnContext) -> str:
    if context.console:
        return f"{context.console}/approvals/{proposal.approval_id}"
    return f"`locum approvals show {proposal.approval_id}`"


def _inbox(context: TurnContext) -> str:
    return (
        f"Your Inbox has it all: {context.console}/approvals"
        if context.console
        else "`locum approvals list` has it all."
    )
