"""How long the assistant keeps things, and what it holds about one user."""

from base64 import b64encode

from sqlalchemy import Connection, delete, select

from locum.a2a.store import TaskStore, erase_tasks, export_tasks
from locum.contract.base import JsonObject
from locum.estate.config.model import Retention
from locum.service.database import Database, expire
from locum_agents.assistant.store.tables import checkpoints, files, parked, threads, turns


async def expire_old(database: Database, retention: Retention) -> None:
    await expire(database, retention.threads_days, threads.c.id, lambda at: threads.c.updated_at < at)
    await expire(database, retention.checkpoints_days, checkpoints.c.turn, lambda at: checkpoints.c.stored_at < at)
    await TaskStore(database).expire(retention.tasks_days)


def export(connection: Connection, user: str) -> JsonObject:
    found = []
    for thread in connection.execute(select(threads).filter_by(owner=user).order_by(threads.c.created_at)).all():
        own = {name: getattr(thread, name) for name in ("id", "title", "created_at", "updated_at", "memory")}
        for table in (turns, parked):
            rows = connection.execute(select(table).filter_by(thread_id=thread.id).order_by(table.c.position))
            own[table.name] = [row._asdict() for row in rows]
        if sent := connection.execute(select(files).filter_by(thread_id=thread.id)).all():
            own["files"] = [{"name": each.name, "base64": b64encode(each.content).decode()} for each in sent]
        found.append(own)
    return {"threads": found, **export_tasks(connection, user)}


def erase(connection: Connection, user: str) -> dict[str, int]:
    """A turn that is running loses its lease with its thread, and so stores nothing more."""
    return {
        "threads": connection.execute(delete(threads).filter_by(owner=user)).rowcount,
        **erase_tasks(connection, user),
    }
