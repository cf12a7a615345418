"""Offer a turn's proposals. What is shown and decided comes from identity, never from the turn's text."""

from collections.abc import Sequence

from locum.cli.approvals import standing
from locum.cli.approver import Approver
from locum.cli.cards import approval_card
from locum.cli.output import prompt, remark, say
from locum.cli.session import Session
from locum.contract.approval import Approval
from locum.contract.errors import LocumError
from locum.contract.text import with_article
from locum.contract.turn import TurnResult


def offered(session: Session, result: TurnResult, *, resumed: bool = False) -> list[Approval]:
    """Show every proposal, before any is decided. A resumed turn repeats those of earlier turns."""
    found: dict[str, Approval] = {}
    for answer in result.answers:
        if answer.approval_id and answer.needs_the_user and answer.approval_id not in found:
            try:
                approval = Approver(session).behind(answer, None if resumed else result.turn_id)
            except LocumError as error:
                remark(f"Warning: {error.message}")
            else:
                say(f"\n{approval_card(found.setdefault(approval.id, approval))}")
    return list(found.values())


def how_to_decide(session: Session, approval: Approval) -> str:
    if approval.state != "pending":
        return standing(approval)
    who = approval.requester if approval.may_decide else "USER"
    lead = (
        "Decide with"
        if approval.may_decide
        else f"It waits for {with_article(approval.approver_role or 'person')} other than you"
    )
    return f"{lead}: locum approvals approve {approval.id}" + ("" if session.remote else f" --as {who}")


def decide_in_place(session: Session, approvals: Sequence[Approval], seen: set[str]) -> str:
    """Ask about each. A reply that is no decision is returned, to be the conversation's next message."""
    approver = Approver(session)
    for approval in approvals:
        try:
            if approval.state == "pending" and approval.may_decide:
                which = f" {approval.action.tool} ({approval.id})" if len(approvals) > 1 else ""
                reply = prompt(f"Approve{which}? y = yes, n = no, Enter = later: ")
                if reply.lower() in ("y", "yes", "n", "no"):
                    approval = approver.decide(approval, "approve" if reply[0] in "yY" else "reject")
                elif reply.lower() not in ("", "l", "later"):
                    return reply
            approval = approver.outcome(approval)
        except LocumError as error:
            remark(error.message)
            continue
        if approval.state not in ("pending", "approved"):
            seen.add(approval.id)
        (remark if approval.state == "pending" else say)(how_to_decide(session, approval))
    return ""
