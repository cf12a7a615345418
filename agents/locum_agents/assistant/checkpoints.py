"""Where a running turn's steps are kept."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from locum_agents.assistant.state import CHECKPOINTED


@asynccontextmanager
async def open_checkpoints(path: Path) -> AsyncIterator[AsyncSqliteSaver]:
    """No pickle, and no class outside a fixed list: writing to the file must not be a way to run code."""
    serde = JsonPlusSerializer(pickle_fallback=False, allowed_msgpack_modules=CHECKPOINTED)
    path.touch(mode=0o600)  # noqa: ASYNC240 - once, at start
    async with aiosqlite.connect(path) as connection:
        saver = AsyncSqliteSaver(connection, serde=serde)
        await saver.setup()
        # A checkpoint must outlive the process. After a power cut, a lost one only repeats a step.
        await connection.execute("PRAGMA synchronous = NORMAL")
        try:
            yield saver
        finally:
            # A turn that was cancelled mid-write leaves its cursor alive, and closing alone would keep its lock.
            await connection.rollback()
