"""`locum ask` and `locum chat`."""

import sys
from contextlib import closing, suppress
from pathlib import Path

from locum.cli.output import remark, report, say, say_json
from locum.cli.session import Session
from locum.cli.turns import take_turn
from locum.contract.errors import InvalidInput
from locum.contract.turn import TurnResult

_FAREWELLS = ("exit", "quit", "/exit", "/quit")


def ask(home: Path | None, user: str | None, as_json: bool, **request: object) -> None:
    with closing(Session.open(home, user)) as session:
        result = show_turn(session, as_json, **request)
    if result.status == "needs_the_user" and not as_json:
        remark(f"\nReply with: locum ask --as {session.user} --thread {result.thread_id} TEXT")


def chat(home: Path | None, user: str | None, as_json: bool, thread_id: str | None = None) -> None:
    interactive = sys.stdin.isatty()
    with closing(Session.open(home, user)) as session:
        if interactive:
            with suppress(ImportError):
                import readline  # noqa: F401 - importing it gives input() editing and history
            remark(f"You are {session.user}. Type help to see what you can ask, and exit to leave.")
        while True:
            try:
                message = input(f"\n{session.user}> " if interactive else "").strip()
            except (EOFError, KeyboardInterrupt):
                remark("")
                return
            if message.lower() in _FAREWELLS:
                return
            try:
                if message:
                    thread_id = show_turn(session, as_json, message=message, thread_id=thread_id).thread_id
            except InvalidInput as error:
                report(error, as_json=as_json)


def show_turn(session: Session, as_json: bool, **request: object) -> TurnResult:
    if as_json:
        result = take_turn(session, lambda _event: None, **request)
        say_json(result.model_dump(mode="json"))
        return result
    from locum.cli.lanes import lanes

    with lanes() as on_event:
        result = take_turn(session, on_event, **request)
    say(result.message)
    for notice in result.notices:
        remark(f"Note: {notice}")
    return result
