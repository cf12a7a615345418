"""Threads and their turns. A thread belongs to one user, and is not found by any other."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, Row, delete, insert, select, update

from locum.contract.errors import Conflict, NotFound
from locum.contract.explanation import Explanation
from locum.contract.turn import ExplainedTurn, PastTurn, StepAnswer, Thread, ThreadSummary, TurnRequest, TurnResult
from locum.service.database import Database
from locum_agents.assistant import parking
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.state import Parked
from locum_agents.assistant.tables import parked, threads, turns

LEASE_SECONDS = 3.0
MAX_TURNS = 2000
TITLE_CHARACTERS = 80
_PAST = [column for column in turns.c if column.name != "explanation"]


@dataclass(frozen=True)
class TurnRecord:
    key: str
    """Made here, unlike `id`, so that a client cannot steer it. It names the checkpoints and the A2A messages."""
    owner: str
    id: str
    thread_id: str
    position: int
    result: TurnResult | None = None
    lease: str | None = None
    """Set while this process may run the turn."""
    repeated: bool = False
    stopped: bool = False


class Busy(Conflict):
    code = "thread_busy"


class Threads:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, owner: str, request: TurnRequest) -> TurnRecord:
        """Record a turn and lease its thread. A turn that has already ended comes back with its result."""
        return await self._database.write(lambda connection: _begin(connection, owner, request))

    async def renew(self, turn: TurnRecord) -> bool:
        """Keep the lease. Returns whether the turn has been told to stop, perhaps through another process."""

        def extend(connection: Connection) -> bool:
            connection.execute(update(threads).where(*_leased(turn)).values(leased_until=time.time() + LEASE_SECONDS))
            return bool(connection.scalar(select(turns.c.stopped).where(turns.c.key == turn.key)))

        return await self._database.write(extend)

    async def release(self, turn: TurnRecord) -> None:
        await self._database.write(lambda connection: _release(connection, turn))

    async def stop(self, owner: str, turn_id: str) -> None:
        change = update(turns).where(turns.c.owner == owner, turns.c.id == turn_id).values(stopped=True)
        if not await self._database.write(lambda connection: connection.execute(change).rowcount):
            raise NotFound("There is no such turn.")

    async def finish(
        self,
        turn: TurnRecord,
        result: TurnResult,
        explanation: Explanation,
        memory: Memory,
        closes: Collection[str],
        told: Collection[str],
    ) -> None:
        """Store the result and what it leaves open, unless the lease has passed to someone else."""

        def store(connection: Connection) -> None:
            if not _release(connection, turn):
                raise Conflict("The thread was deleted, or another turn took it over.", code="turn_superseded")
            connection.execute(
                update(turns).where(turns.c.key == turn.key),
                {"result": result.model_dump(mode="json"), "explanation": explanation.model_dump(mode="json")},
            )
            connection.execute(
                update(threads).where(threads.c.id == turn.thread_id),
                {"memory": memory.model_dump(mode="json", exclude_defaults=True)},
            )
            parking.park(connection, turn.thread_id, turn.position, result, closes)
            parking.mark_told(connection, turn.thread_id, told)

        await self._database.write(store)

    async def recalled(self, owner: str, thread_id: str) -> tuple[list[Parked], Memory]:
        def read(connection: Connection) -> tuple[list[Parked], Memory]:
            memory = Memory.model_validate(_owned(connection, owner, thread_id).memory or {})
            return parking.recalled(connection, thread_id, memory), memory

        return await self._database.read(read)

    async def store_outcomes(self, thread_id: str, outcomes: Mapping[str, StepAnswer]) -> None:
        await self._database.write(lambda connection: parking.store_outcomes(connection, thread_id, outcomes))

    async def page(self, owner: str, limit: int, offset: int) -> list[ThreadSummary]:
        query = select(threads).where(threads.c.owner == owner).order_by(threads.c.updated_at.desc())
        rows = await self._database.read(lambda c: c.execute(query.limit(limit).offset(offset)).all())
        return [ThreadSummary.model_validate(row._mapping) for row in rows]

    async def get(self, owner: str, thread_id: str, last: int | None = None) -> Thread:
        def read(connection: Connection) -> Thread:
            thread = _owned(connection, owner, thread_id)
            wanted = (turns.c.thread_id == thread_id, turns.c.position > thread.turn_count - (last or MAX_TURNS))
            rows = connection.execute(select(*_PAST).where(*wanted).order_by(turns.c.position))
            outcomes = parking.outcomes_by_position(connection, thread_id)
            return Thread.model_validate({**thread._mapping, "turns": [_past(row, outcomes) for row in rows]})

        return await self._database.read(read)

    async def turn(self, owner: str, turn_id: str) -> ExplainedTurn:
        def read(connection: Connection) -> ExplainedTurn:
            if (row := connection.execute(select(turns).filter_by(owner=owner, id=turn_id)).first()) is None:
                raise NotFound("There is no such turn.")
            past = _past(row, parking.outcomes_by_position(connection, row.thread_id))
            return ExplainedTurn(**dict(past), thread_id=row.thread_id, explanation=row.explanation)

        return await self._database.read(read)

    async def delete(self, owner: str, thread_id: str) -> list[str]:
        """Returns the keys of the thread's unfinished turns, which may have checkpoints."""

        def remove(connection: Connection) -> list[str]:
            if _is_leased(_owned(connection, owner, thread_id)):
                raise Busy("A turn is running in this thread; delete it when that has ended.")
            unfinished = select(turns.c.key).where(turns.c.thread_id == thread_id, turns.c.result.is_(None))
            keys = list(connection.scalars(unfinished))
            connection.execute(delete(threads).where(threads.c.id == thread_id))
            return keys

        return await self._database.write(remove)


def _past(row: Row[Any], outcomes: Mapping[int, list[StepAnswer]]) -> PastTurn:
    return PastTurn(
        turn_id=row.id,
        message=row.request.get("message", ""),
        request=row.request,
        created_at=row.created_at,
        result=row.result,
        outcomes=tuple(outcomes.get(row.position, ())),
    )


def _release(connection: Connection, turn: TurnRecord) -> bool:
    return bool(
        connection.execute(update(threads).where(*_leased(turn)).values(lease=None, leased_until=None)).rowcount
    )


def _begin(connection: Connection, owner: str, request: TurnRequest) -> TurnRecord:
    now, lease = time.time(), uuid4().hex
    turn_id, asked = (
        request.turn_id or uuid4().hex,
        request.model_dump(exclude={"thread_id", "turn_id"}, exclude_defaults=True),
    )
    known = connection.execute(select(turns).where(turns.c.owner == owner, turns.c.id == turn_id)).first()
    if known and (known.request != asked or request.thread_id not in (None, known.thread_id)):
        raise Conflict("That turn_id was used for another message; give each turn its own.", code="turn_id_reused")
    if known and known.result:
        result = TurnResult.model_validate(known.result)
        return TurnRecord(known.key, owner, turn_id, known.thread_id, known.position, result)

    thread_id = known.thread_id if known else request.thread_id or uuid4().hex
    thread = connection.execute(select(threads).where(threads.c.id == thread_id)).first()
    if thread and thread.owner != owner:
        raise NotFound("There is no such thread.")
    if thread and _is_leased(thread):
        raise Busy("Another turn is running in this thread; try again when it has ended.")
    if request.resume and not thread:
        raise NotFound("There is no such thread.")
    if thread and not known and thread.turn_count >= MAX_TURNS:
        raise Conflict(f"A thread holds at most {MAX_TURNS:,} turns; start a new one.", code="thread_full")
    if request.reply_to and not known:
        question = select(parked.c.task_id).where(parked.c.thread_id == thread_id, parked.c.task_id == request.reply_to)
        if not connection.scalar(question):
            raise NotFound("reply_to names no open question in this thread.")

    count = (thread.turn_count if thread else 0) + (not known)
    state = {"updated_at": now, "turn_count": count, "lease": lease, "leased_until": now + LEASE_SECONDS}
    if thread:
        connection.execute(update(threads).where(threads.c.id == thread_id), state)
    else:
        title = " ".join(request.message.split())[:TITLE_CHARACTERS]
        connection.execute(
            insert(threads), {"id": thread_id, "owner": owner, "title": title, "created_at": now, **state}
        )
    if known:
        return TurnRecord(known.key, owner, turn_id, thread_id, known.position, None, lease, True, known.stopped)
    row = {"key": uuid4().hex, "owner": owner, "id": turn_id, "thread_id": thread_id, "position": count}
    connection.execute(insert(turns), {**row, "request": asked, "created_at": now})
    return TurnRecord(str(row["key"]), owner, turn_id, thread_id, count, lease=lease)


def _owned(connection: Connection, owner: str, thread_id: str) -> Row[Any]:
    row = connection.execute(select(threads).where(threads.c.id == thread_id, threads.c.owner == owner)).first()
    if row is None:
        raise NotFound("There is no such thread.")
    return row


def _is_leased(thread: Row[Any]) -> bool:
    return bool(thread.lease and thread.leased_until > time.time())


def _leased(turn: TurnRecord) -> list[Any]:
    return [threads.c.id == turn.thread_id, threads.c.lease == turn.lease]
