"""A skill's call and its reply, as A2A messages and tasks."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import uuid4

from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from a2a.utils.constants import INTERRUPTED_TASK_STATES
from google.protobuf.json_format import MessageToDict, ParseDict, SerializeToJsonError
from google.protobuf.struct_pb2 import Struct, Value
from pydantic import Field, ValidationError

from locum.contract.action import Position, Proviso
from locum.contract.answer import MAX_ANSWER_BYTES, Reply
from locum.contract.base import Frozen, Identifier, JsonObject, TimeZone, first_fault
from locum.contract.errors import PAUSES, Forbidden, InvalidAnswer, InvalidInput
from locum.contract.origin import Origins
from locum.contract.skill import MAX_SAID_CHARACTERS, Operation, SkillCall
from locum.service.logs import without_tokens_in

_EXACT = 2**53
ANSWER_KEY = "answer"
TURN_KEY = "urn:locum:turn"

_REJECTIONS = (Forbidden.code, InvalidInput.code, "unknown_skill", "out_of_scope")
NOT_APPROVED = ("rejected", "withdrawn", "expired")


def data_part(data: JsonObject) -> Part:
    return Part(data=ParseDict(spell_large_integers(data), Value()), media_type="application/json")


def read_data(part: Part) -> Any:
    return restore_integers(as_json(part.data))


def as_json(value: Value | Struct) -> Any:
    try:
        return MessageToDict(value)
    except (ValueError, SerializeToJsonError):
        raise InvalidInput("A message holds a number that is not finite.") from None


def spell_large_integers(value: Any) -> Any:
    """An integer that a float would round travels as its digits."""
    if isinstance(value, dict):
        return {key: spell_large_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [spell_large_integers(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) >= _EXACT else value


def restore_integers(value: Any) -> Any:
    """Turn 3.0 back into 3."""
    if isinstance(value, dict):
        return {key: restore_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restore_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT else value


def text_of(parts: Iterable[Part], joint: str = "\n") -> str:
    return joint.join(part.text for part in parts if part.HasField("text"))


def call_parts(text: str, call: SkillCall | None) -> list[Part]:
    data = call.model_dump(mode="json", include={"skill", "arguments"}) if call else None
    return [Part(text=text), *([data_part(data)] if data else [])]


def read_call(message: Message) -> SkillCall | None:
    """The typed call in a message, or None for plain text."""
    for data in (read_data(part) for part in message.parts if part.HasField("data")):
        try:
            call = SkillCall.model_validate(without_tokens_in(data))
        except ValidationError as error:
            raise InvalidInput(f'A data part holds {{"skill", "arguments"}}; {first_fault(error)}.') from None
        note = read_turn(message)
        return call.model_copy(
            update={name: getattr(note, name) for name in ("origins", "offset", "place", "proviso", "said")}
        )
    return None


class TurnNote(Frozen):
    """In a message's metadata: what a token may not say itself, and what an agent can do without."""

    turn_id: Identifier | None = None
    dry_run: bool = False
    timezone: TimeZone = "UTC"
    operation: Operation | None = None
    origins: Origins = Field(default_factory=dict)
    offset: int = Field(default=0, ge=0, le=10**9)
    place: Position = ()
    proviso: Proviso | None = None
    said: str = Field(default="", max_length=MAX_SAID_CHARACTERS)


def read_turn(message: Message) -> TurnNote:
    try:
        return TurnNote.model_validate(without_tokens_in(restore_integers(as_json(message.metadata).get(TURN_KEY, {}))))
    except ValidationError as error:
        raise InvalidInput(f"The message's {TURN_KEY} cannot be read: {first_fault(error)}.") from None


def set_status(task: Task, state: TaskState, parts: Iterable[Part] = ()) -> None:
    status = TaskStatus(state=state)
    status.timestamp.GetCurrentTime()
    if parts := list(parts):
        status.message.CopyFrom(
            Message(
                message_id=uuid4().hex, role=Role.ROLE_AGENT, task_id=task.id, context_id=task.context_id, parts=parts
            )
        )
    task.status.CopyFrom(status)


def settle(task: Task, reply: Reply, artifacts: Sequence[Artifact] = ()) -> None:
    """An answer is an artifact. A question or a failure is the status's message."""
    data = reply.model_dump(mode="json", exclude={"message"}, exclude_defaults=True)
    parts = [Part(text=reply.message), data_part({ANSWER_KEY: data})]
    if reply.error:
        rejected = reply.error.code in _REJECTIONS
        set_status(task, TaskState.TASK_STATE_REJECTED if rejected else TaskState.TASK_STATE_FAILED, parts)
    elif reply.needs_the_user:
        waits = (
            TaskState.TASK_STATE_AUTH_REQUIRED
            if reply.approval_id or reply.reason in PAUSES
            else TaskState.TASK_STATE_INPUT_REQUIRED
        )
        set_status(task, waits, parts)
    elif reply.approval_id and reply.reason in NOT_APPROVED:
        set_status(task, TaskState.TASK_STATE_CANCELED, parts)
    else:
        task.artifacts.extend(artifacts or [Artifact(artifact_id=uuid4().hex, name=ANSWER_KEY, parts=parts)])
        set_status(task, TaskState.TASK_STATE_COMPLETED)


def read_reply(task: Task, agent: str, foreign_text: str | None = None) -> Reply:
    """What a task that has ended or parked says. Its state decides, and a foreign agent's data claims nothing."""
    state, said = task.status.state, task.status.message.parts
    parked = state in INTERRUPTED_TASK_STATES
    texts = [*(text_of(artifact.parts, "") for artifact in task.artifacts), text_of(said)]
    message = "\n\n".join(dict.fromkeys(filter(None, texts))) if foreign_text is None else foreign_text
    parts = [*said, *(part for artifact in reversed(task.artifacts) for part in artifact.parts)]
    found = (read_data(part) for part in parts if part.HasField("data") and foreign_text is None)
    data: JsonObject = next((each[ANSWER_KEY] for each in found if isinstance(each, dict) and ANSWER_KEY in each), {})
    try:
        reply = Reply.model_validate({**data, "message": message, "needs_the_user": parked})
    except (ValidationError, TypeError):
        raise InvalidAnswer(f"The answer of {agent} cannot be read.") from None
    if reply.size > MAX_ANSWER_BYTES:
        raise answer_too_large(agent)
    # It would be stored, and a parked message may not be edited.
    if without_tokens_in(whole := reply.model_dump(mode="json")) != whole:
        raise InvalidAnswer(f"The answer of {agent} holds a token.")
    if state == TaskState.TASK_STATE_CANCELED and not (reply.approval_id and reply.reason in NOT_APPROVED):
        return Reply.failure("cancelled", f"{agent} cancelled the task.")
    if not parked and state not in (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_CANCELED):
        code = reply.error.code if reply.error else "agent_failed"
        failure = Reply.failure(code, message or f"{agent} failed, and did not say why.")
        return failure.model_copy(
            update={"approval_id": reply.approval_id, "reason": reply.reason, "usage": reply.usage}
        )
    if not message:
        raise InvalidAnswer(f"The answer of {agent} has no text.")
    return reply.model_copy(update={"error": None, **({"verdict": None} if parked else {})})


def answer_too_large(agent: str) -> InvalidAnswer:
    return InvalidAnswer(f"The answer of {agent} is over {MAX_ANSWER_BYTES:,} bytes.", code="answer_too_large")
