"""`locum ask` and `locum chat`: take a turn, and follow its events."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError
from tzlocal import get_localzone_name

from locum.cli.commands.approvals import decide_in_place, how_to_decide, offered, say_what_waits
from locum.cli.render.cards import proposal_card
from locum.cli.render.terminal import remark, report, say, say_json
from locum.cli.session import Approver, Session, unreachable
from locum.contract.base import first_fault
from locum.contract.errors import Forbidden, InvalidInput, LocumError, NotFound, Unavailable
from locum.contract.events import Failed, Finished, TurnEvent
from locum.contract.turn import PROPOSE_AGAIN, TurnRequest, TurnResult
from locum.service.http import RequestError, bearer, refusal

_EVENT: TypeAdapter[TurnEvent] = TypeAdapter(TurnEvent)
_FAREWELLS = ("exit", "quit", "/exit", "/quit")


def take_turn(
    session: Session, on_event: Callable[[TurnEvent], None], stop_on_interrupt: bool = True, /, **fields: object
) -> TurnResult:
    """If a service goes away, the same turn is asked for again, so that no finished step runs twice."""
    try:
        request = TurnRequest.model_validate(
            {"timezone": _timezone()} | fields | {"turn_id": fields.get("turn_id") or uuid4().hex}
        )
    except ValidationError as error:
        raise InvalidInput(f"That cannot be sent: {first_fault(error)}.") from None
    try:
        return session.patiently(lambda: _follow(session, request, on_event))
    except KeyboardInterrupt:
        if not stop_on_interrupt:
            raise
        # The turn would go on without us. A second interrupt leaves at once.
        try:
            session.call("POST", "assistant", f"/v1/turns/{request.turn_id}/stop", session.record.assistant_audience)
        except NotFound:
            raise KeyboardInterrupt from None
        return _follow(session, request, on_event)


def _timezone() -> str | None:
    """Where this machine's has no name, the estate's is used."""
    try:
        return get_localzone_name()
    except (LookupError, ValueError):
        return None


def _follow(session: Session, request: TurnRequest, on_event: Callable[[TurnEvent], None]) -> TurnResult:
    headers = bearer(session.token(session.record.assistant_audience)) | {"Accept": "text/event-stream"}
    url, body = f"{session.url('assistant')}/v1/turns", request.model_dump(exclude_defaults=True)
    try:
        with session.http.stream("POST", url, json=body, headers=headers, timeout=60) as response:
            if not response.is_success:
                response.read()
                raise refusal(response)
            for line in _lines(response.iter_bytes()):
                if line.startswith(b"data:"):
                    on_event(event := _EVENT.validate_json(line.removeprefix(b"data:")))
                    if isinstance(event, Finished):
                        return event.result
                    if isinstance(event, Failed):
                        kind = Unavailable if event.error.code == Unavailable.code else LocumError
                        raise kind(event.error.message, code=event.error.code)
    except RequestError:
        pass
    raise unreachable("assistant")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split on newlines alone. The client's own splitter also breaks at separators that JSON may hold."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines


def ask(home: Path | None, user: str | None, as_json: bool, **request: object) -> None:
    with closing(Session.open(home, user)) as session:
        result = show_turn(session, as_json, (), **request)
        if as_json:
            return
        proposals = offered(session, result, resumed=bool(request.get("resume")))
        for approval in (each for each in proposals if each.state != "pending"):
            remark(how_to_decide(session, approval))
        say_what_waits(session, proposals)
    if result.waiting_steps or any(answer.running for answer in result.answers):
        remark(f"To go on later: locum ask{session.flags} --thread {result.thread_id} --resume")
    if any(answer.needs_the_user and not answer.approval_id for answer in result.answers):
        remark(f"\nReply with: locum ask{session.flags} --thread {result.thread_id} TEXT")


def propose_again(home: Path | None, user: str | None, as_json: bool, approval_id: str) -> None:
    with closing(Session.open(home, user)) as session:
        approval, audience = Approver(session).get(approval_id), session.record.assistant_audience
        if approval.requester != session.user:
            raise Forbidden(f"Only {approval.requester} can propose this again.")
        thread_id = session.call("GET", "assistant", f"/v1/turns/{approval.turn_ids[-1]}", audience)["thread_id"]
    first = (approval.together or (approval.id,))[0]
    ask(home, user, as_json, message=PROPOSE_AGAIN, thread_id=thread_id, propose_again=first)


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
    from locum.cli.render.lanes import lanes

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
