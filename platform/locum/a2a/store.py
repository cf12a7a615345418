"""Tasks in the database. One is written when it is claimed, parks or ends, and not for each event.

Every write names the version that it read, and a claim makes a new version. So whoever has lost a claim stores nothing.
"""

import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from a2a.types import ListTasksRequest, ListTasksResponse, Task, TaskState
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError
from a2a.utils.task import ListTasksCursor, decode_list_tasks_cursor, encode_list_tasks_cursor
from google.protobuf.json_format import MessageToDict, ParseDict
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    Float,
    Index,
    Integer,
    MetaData,
    Row,
    String,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    tuple_,
    update,
)
from sqlalchemy.exc import IntegrityError

from locum.contract.base import JsonObject
from locum.contract.masking import masked
from locum.service.database import Database, expire
from locum.service.seal import Seal

REVISIONS = Path(__file__).with_name("revisions")
CLAIM_SECONDS = 4
_SEALED = "sealed"

metadata = MetaData()

tasks = Table(
    "tasks",
    metadata,
    Column("id", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("context_id", String, nullable=False),
    Column("state", String, nullable=False),
    Column("task", JSON, nullable=False),
    Column("memo", JSON, nullable=False),
    Column("version", Integer, nullable=False),
    Column("updated_ns", BigInteger, nullable=False),
    Column("claimed_by", String),
    Column("claimed_until", Float),
    Column("awaits", String, index=True),
    Column("progress", String),
    Index("tasks_by_age", "updated_ns"),
    Index("tasks_by_owner", "owner", "updated_ns"),
)

_INSERT = insert(tasks)
_GET = select(tasks).where(tasks.c.id == bindparam("id"), tasks.c.owner == bindparam("owner"))


@dataclass
class Record:
    owner: str
    task: Task
    memo: JsonObject = field(default_factory=dict)
    """What the agent needs in order to go on with a parked task. No client sees it."""
    version: int = 0
    """0 until the task is first stored."""
    awaits: str | None = None
    """The approval on which it is parked."""
    claimed_by: str | None = None
    """The message that is being worked on."""
    claimed_until: float | None = None
    progress: str | None = None
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """The values of masked arguments that it holds. With any, it is stored sealed."""

    @property
    def has_lapsed(self) -> bool:
        return (self.claimed_until or 0) < time.time()

    @property
    def is_claimed(self) -> bool:
        """When a claim lapses, a task that was parked is parked again."""
        return not self.has_lapsed or self.task.status.state == TaskState.TASK_STATE_WORKING


class TaskStore:
    def __init__(self, database: Database, seal: Callable[[], Awaitable[Seal]] | None = None) -> None:
        self._database = database
        self._seal = seal
        self.shared = database.shared

    async def get(self, owner: str, task_id: str) -> Record | None:
        row = await self._database.look_up(lambda c: c.execute(_GET, {"id": task_id, "owner": owner}).first())
        return await self._opened(_record(row)) if row else None

    async def awaited(self) -> Sequence[str]:
        query = select(tasks.c.awaits).where(tasks.c.awaits.is_not(None)).distinct()
        return await self._database.read(lambda connection: connection.scalars(query).all())

    async def awaited_by(self, owner: str, task_ids: Collection[str]) -> dict[str, str]:
        """The approval on which each is parked, for those that are."""
        query = select(tasks.c.id, tasks.c.awaits).where(tasks.c.owner == owner, tasks.c.id.in_(task_ids))
        return await self._database.read(lambda c: {task: awaits for task, awaits in c.execute(query) if awaits})

    async def awaiting(self, approval_id: str) -> Sequence[Record]:
        query = select(tasks).where(tasks.c.awaits == approval_id)
        found = await self._database.read(lambda connection: [_record(row) for row in connection.execute(query)])
        return [await self._opened(record) for record in found]

    async def save(self, record: Record) -> bool:
        """Compare and set: False if someone else has changed the task since it was read."""
        return await self._put(record, await self._closed(record) | {"claimed_by": None, "claimed_until": None})

    async def claim(self, record: Record, message_id: str) -> bool:
        """Take a task for one message. A parked one stays parked on disk, so a crash loses nothing."""
        claim = {"claimed_by": message_id, "claimed_until": time.time() + CLAIM_SECONDS, "progress": record.progress}
        if claimed := await self._put(record, await self._closed(record) | claim):
            record.version, record.claimed_by = record.version + 1, message_id
        return claimed

    async def renew(self, record: Record) -> bool:
        held = {"claimed_until": time.time() + CLAIM_SECONDS, "progress": record.progress}
        return await self._changed(record, held)

    async def expire(self, days: float | None) -> None:
        """A task that waits for an approval stays until that ends."""
        await expire(
            self._database,
            days,
            tasks.c.id,
            lambda at: (tasks.c.updated_ns < int(max(at, 0) * 1e9)) & tasks.c.awaits.is_(None),
        )

    async def list(self, owner: str, asked: ListTasksRequest) -> ListTasksResponse:
        wanted = [tasks.c.owner == owner]
        if asked.context_id:
            wanted.append(tasks.c.context_id == asked.context_id)
        if asked.status:
            wanted.append(tasks.c.state == TaskState.Name(asked.status))
        if asked.HasField("status_timestamp_after"):
            wanted.append(tasks.c.updated_ns >= min(asked.status_timestamp_after.ToNanoseconds(), 2**63 - 1))
        size = asked.page_size or DEFAULT_LIST_TASKS_PAGE_SIZE
        page = select(tasks).where(*wanted).order_by(tasks.c.updated_ns.desc(), tasks.c.id.desc()).limit(size + 1)
        if asked.page_token:
            if (cursor := decode_list_tasks_cursor(asked.page_token)) is None:
                raise InvalidParamsError("The page token is not one that this agent gave.")
            page = page.where(tuple_(tasks.c.updated_ns, tasks.c.id) < (cursor.timestamp_ns, cursor.task_id))

        def read(connection: Connection) -> ListTasksResponse:
            rows = connection.execute(page).all()
            last = ListTasksCursor(rows[size - 1].updated_ns, rows[size - 1].id) if len(rows) > size else None
            return ListTasksResponse(
                tasks=[ParseDict(row.task, Task()) for row in rows[:size]],
                next_page_token=encode_list_tasks_cursor(last) if last else "",
                page_size=size,
                total_size=connection.scalar(select(func.count()).select_from(tasks).where(*wanted)),
            )

        return await self._database.read(read)

    async def _closed(self, record: Record) -> JsonObject:
        """What stays in the clear is enough to list the task, and to end it."""
        secrets = sorted(record.secrets, key=len, reverse=True)
        for part in (part for message in record.task.history for part in message.parts if secrets):
            if part.HasField("text"):
                part.text = masked(part.text, (), secrets)
        if not (secrets and self._seal):
            return _contents(record)
        contents, memo = _contents(record), record.memo
        sealed = (await self._seal()).close({"task": contents["task"], "memo": memo, "secrets": secrets})
        ending = {"approval_id": memo["approval_id"], "call": {"skill": ""}} if "approval_id" in memo else {}
        return contents | {"task": _without_data(contents["task"]), "memo": ending | {_SEALED: sealed}}

    async def _opened(self, record: Record) -> Record:
        if _SEALED not in record.memo or self._seal is None:
            return record
        if (whole := (await self._seal()).open(record.memo.pop(_SEALED))) is None:
            return record
        task, secrets = ParseDict(whole["task"], Task()), frozenset(whole["secrets"])
        return replace(record, task=task, memo=whole["memo"], secrets=secrets)

    async def _put(self, record: Record, values: JsonObject) -> bool:
        if record.version:
            return await self._changed(record, values)
        row = {"id": record.task.id, "owner": record.owner, "context_id": record.task.context_id, **values}
        try:
            await self._database.write(lambda connection: connection.execute(_INSERT, row), record.task.id)
        except IntegrityError:
            return False
        return True

    async def _changed(self, record: Record, values: JsonObject) -> bool:
        change = update(tasks).where(tasks.c.id == record.task.id, tasks.c.version == record.version)
        return await self._database.write(lambda c: c.execute(change, values).rowcount == 1, record.task.id)


def export_tasks(connection: Connection, user: str) -> JsonObject:
    theirs = select(tasks.c.task, tasks.c.memo).filter_by(owner=user).order_by(tasks.c.updated_ns)
    return {"tasks": [row._asdict() for row in connection.execute(theirs)]}


def erase_tasks(connection: Connection, user: str) -> dict[str, int]:
    return {"tasks": connection.execute(delete(tasks).filter_by(owner=user)).rowcount}


def _without_data(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_data(item) for item in value if not (isinstance(item, dict) and "data" in item)]
    return {name: _without_data(item) for name, item in value.items()} if isinstance(value, dict) else value


def _contents(record: Record) -> JsonObject:
    return {
        "state": TaskState.Name(record.task.status.state),
        "task": MessageToDict(record.task),
        "memo": record.memo,
        "version": record.version + 1,
        "updated_ns": record.task.status.timestamp.ToNanoseconds(),
        "awaits": record.awaits,
        "progress": None,
    }


def _record(row: Row[Any]) -> Record:
    claim = (row.claimed_by, row.claimed_until, row.progress)
    return Record(row.owner, ParseDict(row.task, Task()), row.memo, row.version, row.awaits, *claim)
