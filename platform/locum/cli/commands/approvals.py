"""`locum approvals`, and a turn's proposals. What is shown and decided comes from identity, never from a turn."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from typer import Exit

from locum.cli.render.cards import approval_card, approval_line, set_card
from locum.cli.render.terminal import prompt, remark, say, say_json
from locum.cli.session import Approver, Session
from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.errors import Conflict, InvalidInput, LocumError
from locum.contract.text import with_article
from locum.contract.turn import TurnResult

_WHICH = "Approve? y = all, n = none, numbers such as 1 3 = only those, Enter = later: "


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
    say_json(approval.model_dump(mode="json")) if as_json else say(approval_card(approval, exact=True))


def approve(
    home: Path | None, user: str | None, as_json: bool, approval_id: str, comment: str | None, yes: bool
) -> None:
    with _approver(home, user) as approver:
        approval = approver.get(approval_id)
        remark(approval_card(approval, exact=True))
        asks = not yes and approval.state == "pending" and approval.may_decide
        if asks and prompt("Approve? [y/N] ").lower() not in ("y", "yes"):
            raise LocumError(
                "It was not approved, and is still pending. Answer y, or pass --yes.", code="not_confirmed"
            )
        approval = approver.outcome(approver.decide(approval, "approve", comment))
    _report(approval, as_json, None if approval.state in ("executed", "pending") else _shortfall(approval))


def approve_set(
    home: Path | None, user: str | None, as_json: bool, approval_id: str, comment: str | None, yes: bool, go_on: bool
) -> None:
    with _approver(home, user) as approver:
        members = approver.set_of(approver.get(approval_id))
        remark(set_card(members, go_on=go_on))
        if not (mine := [each for each in members if each.state == "pending" and each.may_decide]):
            raise Conflict("None of these waits for your decision.", code="already_decided")
        if not (ticked := [each.id for each in mine] if yes else _ticked(prompt(_WHICH), members, mine)):
            raise LocumError("Nothing was decided. Answer y or their numbers, or pass --yes.", code="not_confirmed")
        ended = [approver.outcome(each) for each in approver.decide_all(mine, ticked, comment, go_on=go_on)]
    short = next((_shortfall(a) for a in ended if a.id in ticked and a.state not in ("executed", "pending")), None)
    if as_json:
        say_json({"approvals": [each.model_dump(mode="json") for each in ended]} | (short.body() if short else {}))
    else:
        say("\n".join(map(standing, ended)))
    if short:
        raise Exit(1)


def _ticked(reply: str, members: Sequence[Approval], mine: Sequence[Approval]) -> list[str] | None:
    """None for a reply that decides nothing."""
    if reply.lower() in ("y", "yes", "n", "no"):
        return [each.id for each in mine if reply[0] in "yY"]
    if not re.fullmatch(r"\d+(?:[ ,]+\d+)*", reply, re.ASCII):
        return None
    numbered = {str(place): each.id for place, each in enumerate(members, start=1) if each in mine}
    if unknown := [each for each in re.findall(r"\d+", reply) if each not in numbered]:
        raise InvalidInput(f"Nothing was decided: {unknown[0][:9]} is not among those that wait for you.")
    return [numbered[each] for each in re.findall(r"\d+", reply)]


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
    if approval.state == "pending" and approval.first_approver:
        return f"{approval.first_approver} has approved it. It now waits for {approval.approver_words}."
    again = f"{approval.requester} can propose it again: locum approvals again {approval.id}"
    return "\n".join([approval.summary, *approval.findings, *[again] * approval.is_stale])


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
                found |= {each: Approver(session).get(each) for each in approval.together} or {approval.id: approval}
            except LocumError as error:
                remark(f"Warning: {error.message}")
    if found:
        say(f"\n{set_card(list(found.values()))}")
    return list(found.values())


def how_to_decide(session: Session, approval: Approval, *, whole_set: bool = False) -> str:
    if approval.state != "pending":
        return standing(approval)
    who = approval.requester if approval.may_decide else "USER"
    lead = (
        "Decide with"
        if approval.may_decide
        else f"It waits for {with_article(approval.approver_role or 'person')} other than you"
    )
    return f"{lead}: locum approvals approve {approval.id}{' --set' * whole_set}" + (
        "" if session.remote else f" --as {who}"
    )


def decide_in_place(session: Session, approvals: Sequence[Approval], seen: set[str]) -> str:
    """Ask once for all. A reply that is no decision is returned, to be the conversation's next message."""
    approver, decided = Approver(session), list[Approval]()
    try:
        if mine := [each for each in approvals if each.state == "pending" and each.may_decide]:
            reply = prompt(_WHICH if len(approvals) > 1 else "Approve? y = yes, n = no, Enter = later: ")
            # Beside a single proposal, a bare number is more likely a correction than a tick.
            ticked = None if len(approvals) == 1 and reply[:1].isdecimal() else _ticked(reply, approvals, mine)
            if ticked is None and reply.lower() not in ("", "l", "later"):
                return reply
            decided = [] if ticked is None else approver.decide_all(mine, ticked)
        now = [approver.outcome(each) for each in {each.id: each for each in (*approvals, *decided)}.values()]
    except LocumError as error:
        remark(error.message)
        return ""
    seen.update(each.id for each in now if each.state not in OPEN_STATES)
    for approval in (each for each in now if each.state != "pending"):
        say(standing(approval))
    say_what_waits(session, now)
    return ""


def say_what_waits(session: Session, approvals: Sequence[Approval]) -> None:
    """One line for each approver."""
    waiting: dict[str, list[Approval]] = {}
    for approval in (each for each in approvals if each.state == "pending"):
        waiting.setdefault(approval.approver_words, []).append(approval)
    for theirs in waiting.values():
        remark(how_to_decide(session, theirs[0], whole_set=len(theirs) > 1))
