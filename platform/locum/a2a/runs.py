"""The tasks that this process is working on."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol
from uuid import uuid4

from a2a.types import Artifact, Message, Part, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError

from locum.a2a.store import Record, TaskStore
from locum.a2a.wire import set_status, settle
from locum.auth.claims import Caller
from locum.contract.answer import Reply
from locum.contract.base import JsonObject
from locum.contract.errors import LocumError
from locum.service.app import unexpected
from locum.service.background import cancel_all
from locum.service.redaction import without_tokens

Update = TaskStatusUpdateEvent | TaskArtifactUpdateEvent

MAX_HISTORY = 40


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


@dataclass(frozen=True)
class Outcome:
    reply: Reply
    memo: JsonObject = field(default_factory=dict)
    artifacts: tuple[Artifact, ...] = ()
    """For a task that completes: these, in place of the one that is made from the reply."""
    taskless: bool = False
    """Nothing was done, so a client that waits is given a message in place of a task."""


Work = Callable[[Job], Awaitable[Outcome]]


class Awaited(Protocol):
    """Tasks that are parked on an approval. Identity decides what becomes of them, and no message does."""

    async def refresh(self, approval_id: str) -> object:
        """Settle them, if the approval has ended."""

    async def withdraw(self, approval_id: str) -> object:
        """End the approval, unless it has been decided, and settle them."""


class Run:
    """A task, and whoever follows it. It goes on when they disconnect."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.work: asyncio.Future[Outcome] | None = None
        self.driver: asyncio.Task[None] | None = None
        self.taskless = False
        self._followers: list[asyncio.Queue[Update | None]] = []

    async def at_rest(self) -> Task:
        if self.driver:
            await asyncio.wait([self.driver])
        return self.record.task

    def snapshot(self) -> Task:
        task = Task()
        task.CopyFrom(self.record.task)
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


class Runs:
    def __init__(self, agent: str, store: TaskStore, work: Work, awaited: Awaited | None = None) -> None:
        """Without `awaited`, a task that is parked on an approval takes messages as any other does."""
        self._awaited = awaited
        self._agent = agent
        self._store = store
        self._work = work
        self._running: dict[tuple[str, str], Run] = {}

    async def find(self, owner: str, task_id: str) -> Run | None:
        if run := self._running.get((owner, task_id)):
            return run
        record = await self._store.get(owner, task_id)
        return self._running.get((owner, task_id)) or (Run(record) if record else None)

    async def existing(self, owner: str, task_id: str) -> Run:
        if run := await self.find(owner, task_id):
            return run
        raise TaskNotFoundError

    async def current(self, owner: str, task_id: str) -> Run:
        """The task, once identity has been asked about any approval that it waits for."""
        run = await self.existing(owner, task_id)
        if run.record.awaits is None or self._awaited is None:
            return run
        with suppress(LocumError):
            await self._awaited.refresh(run.record.awaits)
        return await self.existing(owner, task_id)

    async def accept(self, caller: Caller, message: Message) -> Run:
        """Start or continue a task. A message that was already accepted gives its task again."""
        if message.task_id:
            return await self._continue(caller, message, await self.current(caller.user, message.task_id))
        task_id = hashlib.sha256(f"{caller.user}\0{message.message_id}".encode()).hexdigest()[:32]
        earlier = [await self.find(caller.user, each) for each in message.reference_task_ids[:1]]
        if run := await self.find(caller.user, task_id):
            return run
        task = Task(id=task_id, context_id=message.context_id or uuid4().hex)
        referenced = next((each.record.memo for each in earlier if each), {})
        return self._start(caller, message, Record(caller.user, task), referenced)

    async def cancel(self, owner: str, task_id: str) -> Task:
        run = await self.existing(owner, task_id)
        if run.record.task.status.state in TERMINAL_TASK_STATES:
            raise TaskNotCancelableError
        if run.driver and run.work:
            run.work.cancel()
            task = await run.at_rest()
        elif run.record.awaits and self._awaited:
            try:
                await self._awaited.withdraw(run.record.awaits)
            except LocumError as error:
                raise TaskNotCancelableError(error.message) from None
            task = (await self.existing(owner, task_id)).record.task
            if task.status.state in INTERRUPTED_TASK_STATES:
                raise TaskNotCancelableError
        else:
            set_status(run.record.task, TaskState.TASK_STATE_CANCELED)
            task = (await self._saved(run.record)).task
        if task.status.state in INTERRUPTED_TASK_STATES:
            return await self.cancel(owner, task_id)
        if task.status.state != TaskState.TASK_STATE_CANCELED:
            raise TaskNotCancelableError
        return task

    async def aclose(self) -> None:
        await cancel_all(run.driver for run in self._running.values() if run.driver)

    async def _continue(self, caller: Caller, message: Message, run: Run) -> Run:
        task = run.record.task
        if message.context_id not in ("", task.context_id):
            raise InvalidParamsError("The task belongs to another context.")
        if run.record.awaits or any(earlier.message_id == message.message_id for earlier in task.history):
            return run
        if task.status.state not in INTERRUPTED_TASK_STATES:
            raise UnsupportedOperationError("The task is not waiting for a message.")
        if not await self._store.claim(run.record, message.message_id):
            raise UnsupportedOperationError("The task is already handling another message.")
        if same := self._running.get((caller.user, task.id)):
            return same
        task.history.append(task.status.message)
        return self._start(caller, message, run.record, {})

    def _start(self, caller: Caller, message: Message, record: Record, referenced: JsonObject) -> Run:
        task = record.task
        # The history is stored. It keeps the words, without any token that was pasted among them.
        words = [Part(text=without_tokens(part.text)) for part in message.parts if part.HasField("text")]
        kept = Message(message_id=message.message_id, role=message.role, task_id=task.id, context_id=task.context_id)
        kept.parts.extend(words or [Part(text="")])
        task.history.append(kept)
        del task.history[:-MAX_HISTORY]
        set_status(task, TaskState.TASK_STATE_WORKING)
        run = self._running[record.owner, task.id] = Run(record)
        run.work = asyncio.ensure_future(
            self._work(Job(caller, task.id, task.context_id, message, record.memo, run.progress, referenced))
        )
        run.driver = asyncio.create_task(self._drive(run, run.work))
        return run

    async def _drive(self, run: Run, work: asyncio.Future[Outcome]) -> None:
        record = Record(run.record.owner, run.snapshot(), version=run.record.version)
        try:
            await asyncio.wait([work])
            if work.cancelled():
                set_status(record.task, TaskState.TASK_STATE_CANCELED)
            else:
                outcome = self._outcome(work)
                settle(record.task, outcome.reply, outcome.artifacts)
                run.taskless = outcome.taskless
                record.memo = outcome.memo
                record.awaits = outcome.reply.approval_id if outcome.reply.needs_the_user and self._awaited else None
            record = await self._saved(record)
        except Exception as error:  # noqa: BLE001 - followers must hear of any failure
            fault = unexpected(error, self._agent)
            record.task.ClearField("artifacts")
            record.awaits = None
            settle(record.task, Reply.failure(fault.code, fault.message))
        finally:
            work.cancel()
            del self._running[record.owner, record.task.id]
            run.finish(record)

    def _outcome(self, work: asyncio.Future[Outcome]) -> Outcome:
        if (error := work.exception()) is None:
            return work.result()
        fault = error if isinstance(error, LocumError) else unexpected(error, self._agent)
        return Outcome(Reply.failure(fault.code, fault.message))

    async def _saved(self, record: Record) -> Record:
        """The task as it now stands: this record, or the one that was stored first."""
        if await self._store.save(record):
            return replace(record, version=record.version + 1)
        return await self._store.get(record.owner, record.task.id) or record
