"""The reply of an agent that has no typed skills, put together from the events in which it came."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from a2a import types
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES

from locum.a2a.wire import ANSWER_KEY, as_json, read_data, text_of
from locum.contract.answer import Reply
from locum.contract.text import one_line

MAX_SHOWN_DATA = 1500
"""Data of more characters is handed over as a file."""
MAX_FILES = 10

_THOUGHT_MARKS = ("adk_thought", "thought")
_TRACE_MARKS = ("adk_type", "kagent_type")
"""These mark the agent's own tool calls and their results."""


@dataclass(frozen=True)
class SentFile:
    name: str
    media_type: str
    content: bytes = field(repr=False)


@dataclass
class Assembly:
    """What the events say beyond the task that they add up to."""

    continues: bool = False
    """The task was parked, so its first snapshot holds what the user has been shown already."""
    _events: int = 0
    _earlier: set[str] = field(default_factory=set)
    _chunks: set[str] = field(default_factory=set)
    """The artifacts that came in an event of their own, with no name and no sign that they were whole."""
    _appended: bool = False
    _working: list[types.Message] = field(default_factory=list)

    def note(self, event: types.StreamResponse) -> None:
        self._events += 1
        if event.HasField("task") and self.continues and self._events == 1:
            self._earlier = {each.artifact_id for each in event.task.artifacts}
        if event.HasField("artifact_update"):
            update, key = event.artifact_update, event.artifact_update.artifact.artifact_id
            self._earlier.discard(key)
            self._appended |= update.append and key not in self._chunks
            if not (update.last_chunk or update.artifact.name):
                self._chunks.add(key)
        status = event.status_update.status
        if status.HasField("message") and status.state not in TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES:
            self._working.append(status.message)

    def reply(self, task: types.Task) -> tuple[str, tuple[SentFile, ...]]:
        """Its text, in which each data part and each link stands, and the files that it sent whole."""
        earlier = self._earlier if self._events > 1 else ()
        artifacts = [each for each in task.artifacts if each.artifact_id not in earlier]
        closing = meant(task.status.message.parts)
        parts = [part for artifact in artifacts for part in meant(artifact.parts)]
        blocks = list(self._blocks(artifacts))
        if len(blocks) > 1 and not self._is_chunk(artifacts[-1]) and _repeats(blocks[-1], blocks[:-1]):
            blocks.pop()
        if not (parts or closing) and task.status.state == types.TaskState.TASK_STATE_COMPLETED:
            parts = self._last_said(task)
            blocks = [text_of(parts, "" if any(_runs_on(each.text) for each in parts) else "\n")]
        if not _repeats(said := text_of(closing), blocks):
            blocks.append(said)
        lines, files = _beside_the_text([*parts, *(each for each in closing if each not in parts)])
        return "\n\n".join(each for each in (*blocks, "\n".join(lines)) if each.strip()), files

    def _is_chunk(self, artifact: types.Artifact) -> bool:
        return artifact.artifact_id in self._chunks

    def _blocks(self, artifacts: Sequence[types.Artifact]) -> Iterator[str]:
        """Some agents give each chunk of one text an artifact id of its own. Spaces at their edges show that."""
        texts = [(text_of(meant(each.parts), ""), self._is_chunk(each)) for each in artifacts]
        streamed, run = self._appended or any(chunk and _runs_on(text) for text, chunk in texts), ""
        for text, chunk in (each for each in texts if each[0]):
            if (chunk and streamed) or (run and _runs_on(run[-1] + text[0]) and not _repeats(text, [run])):
                run += text
                continue
            yield from filter(None, [run, text])
            run = ""
        yield from filter(None, [run])

    def _last_said(self, task: types.Task) -> list[types.Part]:
        """Of a task that completed with nothing more: its last message, or all of them if they were chunks."""
        own = list(takewhile(lambda each: each.role != types.Role.ROLE_USER, reversed(task.history)))[::-1]
        said = [parts for each in self._working or own if (parts := meant(each.parts))]
        streamed = any(_runs_on(text_of(parts, "")) for parts in said)
        if streamed and len(said) > 1 and _repeats(text_of(said[-1], ""), [text_of(each, "") for each in said[:-1]]):
            streamed = False
        return [part for parts in (said if streamed else said[-1:]) for part in parts]


def without_timestamps(sent: bytes) -> bytes:
    """Some frameworks write a status's time with no zone, and the SDK would then refuse the whole reply."""
    if b'"timestamp"' not in sent:
        return sent
    try:
        whole = json.loads(sent.removeprefix(b"data:"))
        result = whole.get("result", whole)
        for holder in (result, *(result.get(each) for each in ("task", "statusUpdate"))):
            (holder or {}).get("status", {}).pop("timestamp", None)
    except (ValueError, AttributeError, TypeError, RecursionError):
        return sent
    return b"data: " * sent.startswith(b"data:") + json.dumps(whole).encode()


def _runs_on(text: str) -> bool:
    return text.startswith(" ") or text.endswith(" ")


def _repeats(closing: str, before: Sequence[str]) -> bool:
    """An agent often ends by sending once more, whole, what it has streamed."""
    whole = "".join(closing.split())
    return any(whole == "".join(each.split()) for each in ("".join(before), *before[-1:]))


def meant(parts: Iterable[types.Part]) -> list[types.Part]:
    """Those that are for the user."""

    def is_private(marks: dict[str, object]) -> bool:
        traced = any(marks.get(name) in ("function_call", "function_response") for name in _TRACE_MARKS)
        return traced or marks.get("type") == "thinking" or any(marks.get(name) is True for name in _THOUGHT_MARKS)

    return [part for part in parts if not is_private(as_json(part.metadata))]


def _is_a_claim(data: object) -> bool:
    """What a specialist sends beside its text. From a foreign agent it counts for nothing, and says nothing more."""
    claimed = data.get(ANSWER_KEY) if isinstance(data, dict) and len(data) == 1 else None
    return isinstance(claimed, dict) and set(claimed) <= set(Reply.model_fields) - {"message"}


def _beside_the_text(parts: Sequence[types.Part]) -> tuple[list[str], tuple[SentFile, ...]]:
    lines, files = [], []
    for part in parts:
        name = one_line(part.filename)[:200]
        if part.HasField("url"):
            lines.append(f"A file: {name} {one_line(part.url)}".replace("  ", " "))
        elif part.HasField("data") and _is_a_claim(read_data(part)):
            continue
        elif part.HasField("raw"):
            files.append(SentFile(name or "file", part.media_type[:100], part.raw))
        elif part.HasField("data") and len(data := json.dumps(read_data(part), ensure_ascii=False)) > MAX_SHOWN_DATA:
            files.append(SentFile(name or "data.json", "application/json", data.encode()))
        elif part.HasField("data"):
            lines.append(data)
    if left := files[MAX_FILES:]:
        lines.append(f"{len(left)} more files were sent, and are not kept. Ask for fewer at a time.")
    return lines, tuple(files[:MAX_FILES])
