"""`locum approvals`, and a turn's proposals. What is shown and decided comes from identity, never from a turn."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from typer import Exit

from locum.cli.render.cards import approval_card, approval_line
from locum.cli.render.terminal import prompt, remark, say, say_json
from locum.cli.session import Approver, Session
from locum.contract.approval import Approval
from locum.contract.errors import LocumError
from locum.contract.text import with_article
from locum.contract.turn import TurnResult


@contextmanager
def _approver(home: Path | None, user: str | None) -> Iterator[Approver]:
    with closing(Session.open(home, user)) as session:
        yield Approver(session)


def list_all(home: Path | None, user: str | None, as_json: bool, state: str | None, limit: int) -> None:
    with _approver(home, user) as approver:
        found = approver.all(state, limit)
    if as_json:
        say_json({"approvals": [each.model_dump(mode="json") for each in found]})
    elif found:
        say("\n".join(map(approval_line, found)))
    else:
        remark("There are no approvals for you.")


def show(home: Path | None, user: str | None, as_json: bool, approval_id: str) -> None:
    with _approver(home, user) as approver:
        approval = approver.get(approval_id)
    say_json(approval.model_dump(mode="json")) if as_json else say(approval_card(approval))


def approve(
    home: Path | None, user: str | None, as_json: bool, approval_id: str, comment: str | None, yes: bool
) -> None:
    with _approver(home, user) as approver:
        approval = approver.get(approval_id)
        remark(approval_card(approval))
        asks = not yes and approval.state == "pending" and approval.may_decide
        if asks and prompt("Approve? [y/N] ").lower() not in ("y", "yes"):
            raise LocumError(
                "It was not approved, and is still pending. Answer y, or pass --yes.", code="not_confirmed"
            )
        approval = approver.outcome(approver.decide(approval, "approve", comment))
    _report(approval, as_json, None if approval.state == "executed" else _shortfall(approval))


def reject(home: Path | None, user: str | None, as_json: bool, approval_id: str, comment: str | None) -> None:
    with _approver(home, user) as approver:
        _report(approver.decide(approver.get(approval_id), "reject", comment), as_json)


def withdraw(home: Path | None, user: str | None, as_json: bool, approval_id: str, comment: str | None) -> None:
    with _approver(home, user) as approver:
        _report(approver.withdraw(approval_id, comment), as_json)


def standing(approval: Approval) -> str:
    if approval.state == "approved":
        return (
            f"It is approved, and will run when {approval.agent} is able to; see `locum approvals show {approval.id}`."
        )
    return approval.summary


def _shortfall(approval: Approval) -> LocumError:
    code = "no_outcome_yet" if approval.state == "approved" else approval.outcome and approval.outcome.code
    return LocumError(standing(approval), code=str(code or approval.state))


def _report(approval: Approval, as_json: bool, error: LocumError | None = None) -> None:
    say_json(approval.model_dump(mode="json") | (error.body() if error else {})) if as_json else say(standing(approval))
    if error:
        raise Exit(1)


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
