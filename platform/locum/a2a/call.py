"""Call an agent, and wait until its task ends or parks."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import cast

from a2a import types
from a2a.client import ClientCallContext, ClientConfig, ClientFactory
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.errors import A2AError, TaskNotFoundError, UnsupportedOperationError
from google.protobuf.json_format import ParseError

from locum.a2a.card import BINDINGS
from locum.a2a.foreign import Assembly, SentFile, meant, without_timestamps
from locum.a2a.wire import TURN_KEY, TurnNote, answer_too_large, call_parts, read_reply, spell_large_integers, text_of
from locum.contract.action import Proviso
from locum.contract.answer import MAX_ANSWER_BYTES, Reply
from locum.contract.errors import Forbidden, InvalidAnswer, InvalidClient, LocumError, NotFound, Unavailable
from locum.contract.origin import Origin
from locum.contract.skill import Operation, SkillCall
from locum.service import http
from locum.service.http import HTTPStatusError, Pool, RequestError, Timeout, TooLong, bearer

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_AT_REST = TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES
# Room for an answer of the largest size, in protobuf's wordier form.
_MAX_TASK_BYTES = 16 * MAX_ANSWER_BYTES
_MAX_STREAM_BYTES = 8 * 1024 * 1024
_MAX_FOREIGN_HISTORY = 200


@dataclass(frozen=True)
class Request:
    message_id: str
    """The same id again gives the same task, so a retry does no work twice."""
    context_id: str
    text: str
    call: SkillCall | None = None
    task_id: str | None = None
    """The parked task that `text` replies to."""
    refers_to: str | None = None
    """The task whose proposal this one follows up."""
    turn_id: str | None = None
    dry_run: bool = False
    timezone: str = "UTC"
    operation: Operation | None = None
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """Of a reply's value."""
    place: tuple[int, ...] = ()
    proviso: Proviso | None = None
    said: str = ""

    @property
    def note(self) -> TurnNote:
        about = {"origins": self.call.origins, "offset": self.call.offset} if self.call else {"origins": self.origins}
        own = {
            name: getattr(self, name)
            for name in ("turn_id", "dry_run", "timezone", "operation", "place", "proviso", "said")
        }
        return TurnNote.model_validate(own | about)


@dataclass(frozen=True)
class Response:
    task_id: str | None
    reply: Reply
    running: bool = False
    context_id: str | None = None
    """The one that a foreign agent named in place of the request's."""
    files: tuple[SentFile, ...] = ()


class Peer:
    """One agent, for one turn."""

    def __init__(self, name: str, card: types.AgentCard, pool: Pool, token: str, *, foreign: bool = False) -> None:
        self._name = name
        self._foreign = foreign
        # The caller sets the deadline, so a quiet stream is not an error.
        client = pool.client_with(bearer(token), Timeout(None, connect=3), outside=foreign)
        client.event_hooks["response"].extend([_capped, _mended] if foreign else [_capped])
        config = ClientConfig(httpx_client=client, supported_protocol_bindings=list(BINDINGS))
        try:
            self._client = ClientFactory(config).create(card)
        except ValueError:
            raise InvalidAnswer(f"{name} offers neither JSON-RPC nor REST.") from None
        self._assembly = Assembly()
        self._places: dict[str, int] = {}
        self._history = _MAX_FOREIGN_HISTORY if foreign else 0
        """A foreign agent may leave its answer nowhere else."""
        self.task = types.Task()
        """The task, as far as it has been seen."""
        self.accepted: str | None = None
        """Its id, once the agent has shown on any attempt that it has the message."""

    async def send(self, request: Request, progress: Callable[[str], None]) -> Response:
        note = {TURN_KEY: spell_large_integers(request.note.model_dump(mode="json", exclude_defaults=True))}
        message = types.Message(
            message_id=request.message_id,
            # A foreign agent may have put its task in a context of its own.
            context_id=None if self._foreign and request.task_id else request.context_id,
            metadata=None if self._foreign else note,
            task_id=request.task_id,
            reference_task_ids=[request.refers_to] if request.refers_to else None,
            role=types.Role.ROLE_USER,
            parts=call_parts(request.text, request.call),
        )
        configuration = types.SendMessageConfiguration(history_length=self._history)
        self.task, self._assembly = types.Task(), Assembly(continues=bool(request.task_id))
        try:
            stream = self._client.send_message(types.SendMessageRequest(message=message, configuration=configuration))
            async with aclosing(cast(AsyncGenerator[types.StreamResponse], stream)) as events:
                async for event in events:
                    self._apply(event, progress)
                    # Some agents hold the stream open while they wait for the user.
                    if self._foreign and event.status_update.status.state in INTERRUPTED_TASK_STATES:
                        break
            if not self.task.id and self.task.status.state not in _AT_REST:
                raise Unavailable(f"{self._name} closed the connection without an answer.")
            while self.task.status.state not in _AT_REST:
                await asyncio.sleep(POLL_SECONDS)
                self.task = await self._get(self.task.id)
        except (A2AError, ParseError, ValueError) as error:
            raise self._translated(error) from None
        return self._response(request.context_id)

    async def follow(self, task_id: str, progress: Callable[[str], None]) -> Response:
        """Wait for a task that an earlier turn started."""
        said = ""
        try:
            while True:
                self.task = await self._get(task_id)
                self.accepted = task_id
                if self.task.status.state in _AT_REST:
                    return replace(self._response(self.task.context_id), task_id=task_id)
                if (now := text_of(self.task.status.message.parts)[:200]) != said:
                    progress(said := now)
                await asyncio.sleep(POLL_SECONDS)
        except (A2AError, ParseError, ValueError) as error:
            raise self._translated(error) from None

    async def collect(self, task_id: str) -> Reply | None:
        """What a parked task has come to, or None while it waits."""
        try:
            task = await self._get(task_id)
        except (A2AError, ParseError, ValueError) as error:
            raise self._translated(error) from None
        return read_reply(task, self._name) if task.status.state in TERMINAL_TASK_STATES else None

    async def cancel(self, task_id: str | None = None) -> None:
        """Tell the agent that nobody waits for a task any more: the one named, or the one that it has accepted."""
        self.accepted = task_id or self.accepted
        if self.accepted and self.task.status.state not in TERMINAL_TASK_STATES:
            try:
                request = types.CancelTaskRequest(id=self.accepted)
                await self._client.cancel_task(request, context=ClientCallContext(timeout=2))
            except (A2AError, ParseError, ValueError) as error:
                log.info("%s did not cancel its task: %s", self._name, type(error).__name__)

    async def _get(self, task_id: str) -> types.Task:
        return await self._client.get_task(types.GetTaskRequest(id=task_id, history_length=self._history))

    def _response(self, sent_in: str) -> Response:
        task = self.task
        if not self._foreign:
            return Response(task.id or None, read_reply(task, self._name))
        text, files = self._assembly.reply(task)
        text = "\n".join(filter(None, [text, *(f"A file: {each.name}" for each in files)]))
        named = task.context_id if task.context_id != sent_in and task.context_id.isprintable() else ""
        return Response(task.id or None, read_reply(task, self._name, text), context_id=named[:1000], files=files)

    def _apply(self, event: types.StreamResponse, progress: Callable[[str], None]) -> None:
        task = self.task
        if self._foreign:
            self._assembly.note(event)
            named = getattr(event, event.WhichOneof("payload") or "task").context_id
            task.context_id = named or task.context_id
        match event.WhichOneof("payload"):
            case "task":
                task.CopyFrom(event.task)
                self._places = {}
                del task.history[: len(task.history) - min(self._history, len(task.history))]
            case "message":
                task.status.CopyFrom(
                    types.TaskStatus(state=types.TaskState.TASK_STATE_COMPLETED, message=event.message)
                )
            case "status_update":
                task.id = event.status_update.task_id
                task.status.CopyFrom(event.status_update.status)
                if task.status.state not in _AT_REST and (said := text_of(meant(task.status.message.parts))):
                    progress(said[:200])
            case "artifact_update":
                self._merge(event.artifact_update)
        self.accepted = task.id or self.accepted
        # A foreign agent's files may fill its stream, and measuring them at each of its chunks would take long.
        if not self._foreign and task.ByteSize() > _MAX_TASK_BYTES:
            raise answer_too_large(self._name)

    def _merge(self, update: types.TaskArtifactUpdateEvent) -> None:
        artifacts = self.task.artifacts
        if len(self._places) != len(artifacts):
            self._places = {each.artifact_id: place for place, each in enumerate(artifacts)}
        if (place := self._places.setdefault(update.artifact.artifact_id, len(artifacts))) == len(artifacts):
            artifacts.append(update.artifact)
        elif update.append:
            artifacts[place].parts.extend(update.artifact.parts)
        else:
            artifacts[place].CopyFrom(update.artifact)

    def _translated(self, error: Exception) -> LocumError:
        """The peer's own error text may hold anything, so it goes to the log and not to the user."""
        log.info("The call to %s failed: %s", self._name, error)
        cause = error.__cause__
        status = cause.response.status_code if isinstance(cause, HTTPStatusError) else None
        if isinstance(cause, TooLong):
            return answer_too_large(self._name)
        if isinstance(cause, RequestError) or status in (429, 502, 503, 504):
            return Unavailable(f"{self._name} could not be reached.")
        if status == Forbidden.status:
            return Forbidden(f"{self._name} refused the request.")
        if status == InvalidClient.status:
            return InvalidClient(f"{self._name} is not set up: identity does not accept its client secret.")
        if status == 401:
            return InvalidAnswer(f"{self._name} did not accept this turn's token.", code="token_refused")
        if isinstance(error, TaskNotFoundError | UnsupportedOperationError):
            return NotFound(f"{self._name} has no such open task; please ask again.", code="task_closed")
        if status == 500:
            return Unavailable(f"{self._name} failed with an internal error.")
        return InvalidAnswer(f"{self._name} replied with an error.", code="agent_failed")


async def _mended(response: http.Response) -> None:
    http.mend(response, without_timestamps)


async def _capped(response: http.Response) -> None:
    http.cap(response, _MAX_STREAM_BYTES)
