"""Threads and their turns. A thread belongs to one user, and is not found by any other."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, or_, select, update
from sqlalchemy.exc import IntegrityError

from locum.contract.errors import NotFound
from locum.contract.turn import (
    ExplainedTurn,
    Explanation,
    PastTurn,
    StepAnswer,
    Thread,
    ThreadSummary,
    TurnRequest,
    TurnResult,
)
from locum.service.database import Database
from locum_agents.assistant.state import Parked
from locum_agents.assistant.store import leases
from locum_agents.assistant.store import parked as parking
from locum_agents.assistant.store.checkpoints import FORGET, TurnCheckpoints
from locum_agents.assistant.store.foreign import ForeignStore
from locum_agents.assistant.store.formats import memory_from, stored
from locum_agents.assistant.store.leases import MAX_TURNS, Busy, TurnRecord
from locum_agents.assistant.store.memory import Memory
from locum_agents.assistant.store.secrets import forget
from locum_agents.assistant.store.tables import threads, turns

_PAST = [column for column in turns.c if column.name != "explanation"]
_FINISH = update(turns).where(turns.c.key == bindparam("turn"))
_OWNED = select(threads).where(threads.c.id == bindparam("id"), threads.c.owner == bindparam("owner"))


class Threads:
    """A user's writes take turns, and do not wait for another's."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.foreign = ForeignStore(database)

    async def begin(self, owner: str, request: TurnRequest) -> TurnRecord:
        """Record a turn and lease its thread. A turn that has already ended comes back with its result."""
        try:
            return await self._database.write(lambda connection: leases.begin(connection, owner, request), owner)
        except IntegrityError:  # Someone else has just taken that id.
            raise NotFound("There is no such thread.") from None

    def checkpoints(self, turn: TurnRecord) -> TurnCheckpoints:
        return TurnCheckpoints(self._database, turn)

    async def renew(self, turn: TurnRecord) -> bool:
        """Keep the lease. Returns whether the turn has been told to stop, perhaps through another process."""

        def extend(connection: Connection) -> bool:
            leases.require_lease(connection, turn)
            return bool(connection.scalar(select(turns.c.stopped).where(turns.c.key == turn.key)))

        return await self._database.write(extend, turn.owner)

    async def release(self, turn: TurnRecord) -> None:
        await self._database.write(lambda connection: leases.release(connection, turn), turn.owner)

    async def stop(self, owner: str, turn_id: str) -> None:
        change = update(turns).where(turns.c.owner == owner, turns.c.id == turn_id).values(stopped=True)
        if not await self._database.write(lambda connection: connection.execute(change).rowcount, owner):
            raise NotFound("There is no such turn.")

    async def finish(
        self,
        turn: TurnRecord,
        result: TurnResult,
        explanation: Explanation,
        memory: Memory,
        closes: Collection[str],
        told: Collection[str],
        secrets: Collection[str] = (),
    ) -> None:
        """Store the result and what it leaves open, unless the lease has passed to someone else."""

        def store(connection: Connection) -> None:
            leases.release(connection, turn, memory=stored(memory))
            ended = {"result": result.model_dump(mode="json"), "explanation": explanation.model_dump(mode="json")}
            connection.execute(_FINISH, ended | {"turn": turn.key})
            connection.execute(FORGET, {"key": turn.key})
            parking.park(connection, turn.thread_id, turn.position, result, closes)
            parking.mark_told(connection, turn.thread_id, told)
            if secrets:
                forget(connection, turn.thread_id, secrets)

        await self._database.write(store, turn.owner)
        if secrets:
            await self._database.scrub()

    async def proposals(self, owner: str) -> list[parking.PastProposal]:
        return await self._database.read(lambda connection: parking.proposals_of(connection, owner))

    async def recalled(self, owner: str, thread_id: str) -> tuple[list[Parked], Memory]:
        def read(connection: Connection) -> tuple[list[Parked], Memory]:
            memory = memory_from(_owned(connection, owner, thread_id).memory or {})
            return parking.recalled(connection, thread_id, memory), memory

        return await self._database.read(read)

    async def store_outcomes(self, owner: str, thread_id: str, outcomes: Mapping[str, StepAnswer]) -> None:
        await self._database.write(lambda connection: parking.store_outcomes(connection, thread_id, outcomes), owner)

    async def page(self, owner: str, limit: int, offset: int, search: str = "") -> list[ThreadSummary]:
        """Those in which each word of `search` stands in something that was asked or answered."""
        query = select(threads).where(threads.c.owner == owner).order_by(threads.c.updated_at.desc())
        texts = (turns.c.request["message"].as_string(), turns.c.result["message"].as_string())
        for word in search.split():
            holds = or_(*(each.icontains(word, autoescape=True) for each in texts))
            query = query.where(select(turns.c.key).where(turns.c.thread_id == threads.c.id, holds).exists())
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

    async def delete(self, owner: str, thread_id: str) -> None:
        def remove(connection: Connection) -> None:
            if leases.is_leased(_owned(connection, owner, thread_id)):
                raise Busy("A turn is running in this thread; delete it when that has ended.")
            connection.execute(delete(threads).where(threads.c.id == thread_id))

        await self._database.write(remove, owner)


def _past(row: Row[Any], outcomes: Mapping[int, list[StepAnswer]]) -> PastTurn:
    return PastTurn(
        turn_id=row.id,
        message=row.request.get("message", ""),
        request=row.request,
        created_at=row.created_at,
        result=row.result,
        outcomes=tuple(outcomes.get(row.position, ())),
    )


def _owned(connection: Connection, owner: str, thread_id: str) -> Row[Any]:
    row = connection.execute(_OWNED, {"id": thread_id, "owner": owner}).first()
    if row is None:
        raise NotFound("There is no such thread.")
    return row
