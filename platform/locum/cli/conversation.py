"""`locum ask` and `locum chat`."""

import sys
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from locum.cli.cards import proposal_card
from locum.cli.offers import decide_in_place, how_to_decide, offered
from locum.cli.output import remark, report, say, say_json
from locum.cli.session import Session
from locum.cli.turns import take_turn
from locum.contract.errors import InvalidInput, LocumError, NotFound
from locum.contract.turn import TurnResult

_FAREWELLS = ("exit", "quit", "/exit", "/quit")


def ask(home: Path | None, user: str | None, as_json: bool, **request: object) -> None:
    with closing(Session.open(home, user)) as session:
        result = show_turn(session, as_json, (), **request)
        if as_json:
            return
        for approval in offered(session, result, resumed=bool(request.get("resume"))):
            remark(how_to_decide(session, approval))
    if result.waiting_steps or any(answer.running for answer in result.answers):
        remark(f"To go on later: locum ask{session.flags} --thread {result.thread_id} --resume")
    if any(answer.needs_the_user and not answer.approval_id for answer in result.answers):
        remark(f"\nReply with: locum ask{session.flags} --thread {result.thread_id} TEXT")


def chat(
    home: Path | None,
    user: str | None,
    as_json: bool,
    thread_id: str | None = None,
    dry_run: bool = False,
    focus: str | None = None,
) -> None:
    interactive, message, seen = sys.stdin.isatty(), "", set[str]()
    with closing(Session.open(home, user)) as session:
        if interactive:
            with suppress(ImportError):
                import readline  # noqa: F401 - importing it gives input() editing and history
            remark(f"You are {session.user}. Type help to see what you can ask, and exit to leave.")
        while True:
            try:
                message = message or input(f"\n{session.user}> " if interactive else "").strip()
            except (EOFError, KeyboardInterrupt):
                remark("")
                return
            if message.lower() in _FAREWELLS:
                return
            said, message = message, ""
            if said.partition(" ")[0] == "/focus":
                focus, said = said.partition(" ")[2].strip() or None, ""
                remark(f"New requests go to {focus} alone; /focus by itself ends that." if focus else "Focus is off.")
            try:
                while said:
                    request = {"message": said, "thread_id": thread_id, "dry_run": dry_run, "focus": focus}
                    result, before = show_turn(session, as_json, seen, **request), len(seen)
                    thread_id = result.thread_id
                    message = "" if as_json else decide_in_place(session, offered(session, result), seen)
                    said = "resume" if result.waiting_steps and len(seen) > before and not message else ""
            except LocumError as error:
                if (
                    not isinstance(error, InvalidInput)
                    and error.code != "not_reloaded"
                    and not (focus and error.code == NotFound.code)
                ):
                    raise
                report(error, as_json=as_json)
                focus = None if error.code == NotFound.code else focus


def show_turn(session: Session, as_json: bool, seen: Collection[str] = (), **request: object) -> TurnResult:
    """`seen` holds the approvals whose outcome has been shown already."""
    if as_json:
        result = take_turn(session, lambda _event: None, **request)
        say_json(result.model_dump(mode="json"))
        return result
    from locum.cli.lanes import lanes

    with lanes() as on_event:
        result = take_turn(session, on_event, **request)
    for outcome in result.outcomes:
        if outcome.approval_id not in seen and outcome not in result.answers and outcome.reason != "withdrawn":
            say(f"Since your last message: {outcome.message}")
    say(result.message)
    for answer in result.answers:
        if answer.proposal:
            say(f"\n{proposal_card(answer.proposal, session.user)}")
    for notice in result.notices:
        remark(f"Note: {notice}")
    return result
