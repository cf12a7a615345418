"""What an agent is given for one message, and its task, which goes on when those who follow it disconnect."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from a2a.types import Artifact, Message, Part, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent

from locum.a2a.store import Record
from locum.a2a.wire import set_status
from locum.auth.claims import Caller
from locum.contract.answer import Reply
from locum.contract.base import JsonObject
from locum.service.logs import without_tokens

Update = TaskStatusUpdateEvent | TaskArtifactUpdateEvent


@dataclass
class Fallback:
    """Work that can go on after its process has died says here how its task would then be parked."""

    parked: "Callable[[], JobResult] | None" = None


@dataclass(frozen=True)
class Job:
    caller: Caller
    task_id: str
    context_id: str
    message: Message
    memo: JsonObject
    """What the work left when it parked this task; empty for a new task."""
    progress: Callable[[str], None]
    referenced: JsonObject
    """The memo of the earlier task that a new one refers to, if there is one."""
    secrets: set[str] = field(default_factory=set, repr=False)
    """The values of masked arguments that the task holds. The work adds those that it learns of."""
    fallback: Fallback = field(default_factory=Fallback)


@dataclass(frozen=True)
class JobResult:
    reply: Reply
    memo: JsonObject = field(default_factory=dict)
    artifacts: tuple[Artifact, ...] = ()
    """For a task that completes: these, in place of the one that is made from the reply."""
    taskless: bool = False
    """Nothing was done, so a client that waits is given a message in place of a task."""


Work = Callable[[Job], Awaitable[JobResult]]
Undo = Callable[[Caller, JsonObject], Awaitable[None]]
"""Take back what a parked task's memo says is open. It raises `Conflict` if that is too late."""


class Awaited(Protocol):
    """Tasks that are parked on an approval. Identity decides what becomes of them, and no message does."""

    async def refresh(self, approval_id: str) -> object:
        """Settle them, if the approval has ended."""

    async def withdraw(self, approval_id: str) -> object:
        """End the approval, unless it has been decided, and settle them."""


class Run:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.work: asyncio.Future[JobResult] | None = None
        self.driver: asyncio.Task[None] | None = None
        self.taskless = False
        self._followers: list[asyncio.Queue[Update | None]] = []

    @property
    def elsewhere(self) -> bool:
        """Whether another replica is working on it, or was when it died."""
        return self.driver is None and self.record.is_claimed

    async def at_rest(self) -> Task:
        if self.driver:
            await asyncio.wait([self.driver])
        return self.record.task

    def snapshot(self) -> Task:
        task = Task()
        task.CopyFrom(self.record.task)
        if self.elsewhere:
            set_status(task, TaskState.TASK_STATE_WORKING, [Part(text=said)] if (said := self.record.progress) else ())
        return task

    async def follow(self) -> AsyncGenerator[Task | Update]:
        if self.driver is None:
            yield self.snapshot()
            return
        updates: asyncio.Queue[Update | None] = asyncio.Queue()
        self._followers.append(updates)
        try:
            yield self.snapshot()
            while update := await updates.get():
                yield update
        finally:
            self._followers.remove(updates)

    def progress(self, text: str) -> None:
        self.record.progress = without_tokens(text).replace("\0", "")[:1000]
        set_status(self.record.task, TaskState.TASK_STATE_WORKING, [Part(text=text)])
        self._tell(status_update(self.record.task))

    def finish(self, record: Record) -> None:
        task, known = record.task, len(self.record.task.artifacts)
        self.record, self.driver = record, None
        for artifact in task.artifacts[known:]:
            self._tell(
                TaskArtifactUpdateEvent(task_id=task.id, context_id=task.context_id, artifact=artifact, last_chunk=True)
            )
        self._tell(status_update(task))
        self._tell(None)

    def _tell(self, update: Update | None) -> None:
        for follower in self._followers:
            follower.put_nowait(update)


def status_update(task: Task) -> TaskStatusUpdateEvent:
    return TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=task.status)
