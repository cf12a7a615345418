"""`locum approvals`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from typer import Exit

from locum.cli.approver import Approver
from locum.cli.cards import approval_card, approval_line
from locum.cli.output import prompt, remark, say, say_json
from locum.cli.session import Session
from locum.contract.approval import Approval
from locum.contract.errors import LocumError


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
