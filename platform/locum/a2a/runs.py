"""The tasks that this process is working on."""

import asyncio
import hashlib
import logging
import time
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4
from weakref import WeakValueDictionary

from a2a.types import Message, Part, Task, TaskState
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError

from locum.a2a.jobs import Awaited, Job, JobResult, Run, Undo, Work
from locum.a2a.store import Record, TaskStore
from locum.a2a.wire import set_status, settle
from locum.auth.claims import Caller
from locum.contract.answer import Reply
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, LocumError, Unavailable
from locum.estate.config.limits import DEFAULT_LIMITS, Limits
from locum.service.admission import Capacity
from locum.service.background import finish_all
from locum.service.errors import told_of
from locum.service.logs import without_tokens
from locum.service.retry import outlasting

log = logging.getLogger(__name__)

MAX_HISTORY = 40
RENEW_SECONDS = 1
ABANDONED_SECONDS = 30
"""How long a dead replica's task waits for its message to be sent again."""
SAVE_SECONDS = 30


class Runs:
    def __init__(
        self,
        agent: str,
        store: TaskStore,
        work: Work,
        awaited: Awaited | None = None,
        undo: Undo | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        """Without `awaited`, a task that is parked on an approval takes messages as any other does."""
        self._awaited = awaited
        self._undo = undo
        self._agent = agent
        self._store = store
        self._work = work
        self._running: dict[tuple[str, str], Run] = {}
        self._capacity = Capacity("tasks", limits.tasks, limits.tasks_per_user)
        self._accepting: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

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
        if run.elsewhere and (run.record.claimed_until or 0) + ABANDONED_SECONDS < time.time():
            settle(run.record.task, Reply.failure("interrupted", f"{self._agent} was interrupted; please ask again."))
            return Run(await self._saved(run.record))
        if run.record.awaits is None or self._awaited is None:
            return run
        with suppress(LocumError):
            await self._awaited.refresh(run.record.awaits)
        return await self.existing(owner, task_id)

    async def accept(self, caller: Caller, message: Message) -> Run:
        """Start or continue a task. A message that was already accepted gives its task again."""
        task_id = message.task_id or hashlib.sha256(f"{caller.user}\0{message.message_id}".encode()).hexdigest()[:32]
        async with self._accepting.setdefault((caller.user, task_id), asyncio.Lock()):
            if message.task_id:
                return await self._continue(caller, message, await self.current(caller.user, task_id))
            return await self._begin(caller, message, task_id)

    async def _begin(self, caller: Caller, message: Message, task_id: str) -> Run:
        earlier = [await self.find(caller.user, each) for each in message.reference_task_ids[:1]]
        if (run := await self.find(caller.user, task_id)) and not (run.elsewhere and run.record.has_lapsed):
            return run
        record = (
            run.record if run else Record(caller.user, Task(id=task_id, context_id=message.context_id or uuid4().hex))
        )
        set_status(record.task, TaskState.TASK_STATE_WORKING)
        # With no other replica, nobody needs to know of a task until it parks or ends.
        if self._store.shared and not await self._store.claim(record, message.message_id):
            return await self.existing(caller.user, task_id)
        record.secrets = frozenset(secret for each in earlier if each for secret in each.record.secrets)
        return self._start(caller, message, record, next((each.record.memo for each in earlier if each), {}))

    async def cancel(self, caller: Caller, task_id: str) -> Task:
        run = await self.existing(owner := caller.user, task_id)
        if run.record.task.status.state in TERMINAL_TASK_STATES:
            raise TaskNotCancelableError
        if self._undo and run.record.memo:
            try:
                await self._undo(caller, run.record.memo)
            except Conflict as error:
                raise TaskNotCancelableError(error.message) from None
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
        if task.status.state not in TERMINAL_TASK_STATES:
            return await self.cancel(caller, task_id)
        if task.status.state != TaskState.TASK_STATE_CANCELED:
            raise TaskNotCancelableError
        return task

    async def drain(self, until: float) -> None:
        await finish_all((run.driver for run in self._running.values() if run.driver), until)

    async def _continue(self, caller: Caller, message: Message, run: Run) -> Run:
        task = run.record.task
        if message.context_id not in ("", task.context_id):
            raise InvalidParamsError("The task belongs to another context.")
        if run.record.awaits or any(earlier.message_id == message.message_id for earlier in task.history):
            return run
        if task.status.state not in INTERRUPTED_TASK_STATES:
            raise UnsupportedOperationError("The task is not waiting for a message.")
        # Without other replicas, a claim that this process is not working on is a dead process's.
        if (run.elsewhere and self._store.shared) or not await self._store.claim(run.record, message.message_id):
            now = await self.existing(caller.user, task.id)
            if message.message_id in (now.record.claimed_by, *(each.message_id for each in now.record.task.history)):
                return now
            raise UnsupportedOperationError("The task is already handling another message.")
        task.history.append(task.status.message)
        return self._start(caller, message, run.record, {})

    def _start(self, caller: Caller, message: Message, record: Record, referenced: JsonObject) -> Run:
        task = record.task
        self._capacity.take(caller.user)
        # The history is stored. It keeps the words, without any token that was pasted among them.
        words = [Part(text=without_tokens(part.text)) for part in message.parts if part.HasField("text")]
        kept = Message(message_id=message.message_id, role=message.role, task_id=task.id, context_id=task.context_id)
        kept.parts.extend(words or [Part(text="")])
        task.history.append(kept)
        del task.history[:-MAX_HISTORY]
        set_status(task, TaskState.TASK_STATE_WORKING)
        run = self._running[record.owner, task.id] = Run(record)
        job = Job(caller, task.id, task.context_id, message, record.memo, run.progress, referenced, set(record.secrets))
        run.work = asyncio.ensure_future(self._work(job))
        run.driver = asyncio.create_task(self._drive(run, run.work, job))
        return run

    async def _drive(self, run: Run, work: asyncio.Future[JobResult], job: Job) -> None:
        record = Record(run.record.owner, run.snapshot())
        try:
            await self._hold(run, work, job)
            record.version, record.secrets = run.record.version, frozenset(job.secrets)
            if work.cancelled():
                set_status(record.task, TaskState.TASK_STATE_CANCELED)
            else:
                outcome = self._outcome(work)
                settle(record.task, outcome.reply, outcome.artifacts)
                run.taskless = outcome.taskless
                record.memo = outcome.memo
                record.awaits = outcome.reply.approval_id if outcome.reply.needs_the_user and self._awaited else None
            filed, record = record.awaits, await outlasting(SAVE_SECONDS, lambda: self._saved(record))
            if filed and self._awaited and record.task.status.state == TaskState.TASK_STATE_CANCELED:
                with suppress(LocumError):  # It was cancelled through another replica, which knew of no approval.
                    await self._awaited.withdraw(filed)
        except Exception as error:  # noqa: BLE001 - followers must hear of any failure
            fault = told_of(error, self._agent)
            record.task.ClearField("artifacts")
            record.awaits = None
            settle(record.task, Reply.failure(fault.code, fault.message))
        finally:
            work.cancel()
            del self._running[record.owner, record.task.id]
            self._capacity.give_back(record.owner)
            run.finish(record)

    async def _hold(self, run: Run, work: asyncio.Future[JobResult], job: Job) -> None:
        """Keep the claim until the work ends. If the task has been cancelled or taken over, end the work."""
        stored = None
        while not (await asyncio.wait([work], timeout=RENEW_SECONDS))[0]:
            with suppress(Unavailable):
                if (parked := _fallback(job)) and parked != stored:
                    held, stored = await self._park_unseen(run, job, parked), parked
                else:
                    held = not run.record.version or await self._store.renew(run.record)
                if not held:
                    work.cancel()

    async def _park_unseen(self, run: Run, job: Job, parked: JobResult) -> bool:
        """Under its claim a task shows as working. If this process dies, the claim lapses and it shows as parked."""
        record = replace(run.record, task=run.snapshot(), memo=parked.memo, secrets=frozenset(job.secrets))
        settle(record.task, parked.reply)
        held = await self._store.claim(record, job.message.message_id)
        run.record.version = record.version
        return held

    def _outcome(self, work: asyncio.Future[JobResult]) -> JobResult:
        if (error := work.exception()) is None:
            return work.result()
        fault = told_of(error, self._agent)
        return JobResult(Reply.failure(fault.code, fault.message))

    async def _saved(self, record: Record) -> Record:
        """The task as it now stands: this record, or the one that was stored first."""
        if await self._store.save(record):
            return replace(record, version=record.version + 1, claimed_by=None, claimed_until=None)
        return await self._store.get(record.owner, record.task.id) or record


def _fallback(job: Job) -> JobResult | None:
    try:
        return job.fallback.parked() if job.fallback.parked else None
    except Exception:
        job.fallback.parked = None
        log.exception("A long task's notes cannot be stored, so it would not outlast this process")
        return None
