"""A running turn's checkpoints. They are in the assistant's own database, so that its lease fences them too.

Only what cannot be worked out again is kept: the state from which specialists are about to be asked,
and each one's answer.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import ERROR, TASKS
from sqlalchemy import Connection, bindparam, delete, insert, select

from locum.contract.errors import LocumError
from locum.service.app import VERSION
from locum.service.database import Database
from locum_agents.assistant.state import CHECKPOINTED
from locum_agents.assistant.store.formats import FORMAT
from locum_agents.assistant.store.leases import TurnRecord, require_lease
from locum_agents.assistant.store.tables import checkpoints

# No pickle, and no class outside a fixed list: writing to the database must not be a way to run code.
SERDE = JsonPlusSerializer(pickle_fallback=False, allowed_msgpack_modules=CHECKPOINTED)

LINGER_SECONDS = 0.05
"""Most turns have ended by then, and their answers are stored once, in the result."""

_RELEASE = f"{VERSION}+{FORMAT}"
_STATE = ""
_INSERT = insert(checkpoints)
FORGET = delete(checkpoints).where(checkpoints.c.turn == bindparam("key"))


class TurnCheckpoints(BaseCheckpointSaver[int]):
    def __init__(self, database: Database, turn: TurnRecord) -> None:
        super().__init__(serde=SERDE)
        self._database = database
        self._turn = turn
        self._found: CheckpointTuple | None = None
        self._kept: str | None = None
        self._lingering: list[asyncio.Task[None]] = []

    async def load(self) -> bool:
        """Whether the turn was interrupted after it had planned. Another release's checkpoint is left alone."""
        query = select(checkpoints).filter_by(turn=self._turn.key, release=_RELEASE)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        parts = {row.part: self.serde.loads_typed((row.encoding, row.content)) for row in rows}
        if state := parts.pop(_STATE, None):
            checkpoint, metadata = state
            writes = [(task, channel, value) for task, each in parts.items() for channel, value in each]
            self._found, self._kept = (
                CheckpointTuple(self._config(checkpoint), checkpoint, metadata, None, writes),
                checkpoint["id"],
            )
        return self._found is not None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._found

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if checkpoint["channel_values"].get(TASKS):
            self.drop_lingering()
            await self._store(_STATE, [checkpoint, metadata], lambda c: c.execute(FORGET, {"key": self._turn.key}))
            self._kept = checkpoint["id"]
        return self._config(checkpoint)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        answered = any(channel == "answers" for channel, _ in writes) and all(channel != ERROR for channel, _ in writes)
        if answered and config["configurable"]["checkpoint_id"] == self._kept:
            self._lingering.append(asyncio.create_task(self._store_soon(task_id, list(writes))))

    def drop_lingering(self) -> None:
        while self._lingering:
            self._lingering.pop().cancel()

    async def _store_soon(self, task_id: str, writes: object) -> None:
        """An answer that is lost is asked for again, and its specialist gives it from the stored task."""
        await asyncio.sleep(LINGER_SECONDS)
        earlier = FORGET.where(checkpoints.c.part == task_id)
        with suppress(LocumError):
            await self._store(task_id, writes, lambda c: c.execute(earlier, {"key": self._turn.key}))

    async def _store(self, part: str, value: object, make_way: Callable[[Connection], object]) -> None:
        encoding, content = self.serde.dumps_typed(value)
        row = {"turn": self._turn.key, "part": part, "release": _RELEASE, "encoding": encoding, "content": content}

        def store(connection: Connection) -> None:
            require_lease(connection, self._turn)
            make_way(connection)
            connection.execute(_INSERT, row | {"stored_at": time.time()})

        await self._database.write(store, self._turn.owner)

    def _config(self, checkpoint: Checkpoint) -> RunnableConfig:
        return {"configurable": {"thread_id": self._turn.key, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}}
