"""A task, and whoever follows it. It goes on when they disconnect."""

import asyncio
from collections.abc import AsyncGenerator

from a2a.types import Part, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent

from locum.a2a.jobs import Outcome
from locum.a2a.store import Record
from locum.a2a.wire import set_status
from locum.service.redaction import without_tokens

Update = TaskStatusUpdateEvent | TaskArtifactUpdateEvent


class Run:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.work: asyncio.Future[Outcome] | None = None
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
