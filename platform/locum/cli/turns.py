"""Take a turn, and follow its events."""

from collections.abc import Callable, Iterable, Iterator
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError
from tzlocal import get_localzone_name

from locum.cli.session import Session
from locum.cli.sign_in import unreachable
from locum.contract.base import first_fault
from locum.contract.errors import InvalidInput, LocumError, NotFound, Unavailable
from locum.contract.events import Failed, Finished, TurnEvent
from locum.contract.turn import TurnRequest, TurnResult
from locum.service.http import RequestError, bearer
from locum.service.refusals import refusal

_EVENT: TypeAdapter[TurnEvent] = TypeAdapter(TurnEvent)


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
