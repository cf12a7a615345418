"""What the console holds about one user."""

from sqlalchemy import Connection, delete, select

from locum.console.tables import conversations, sessions
from locum.contract.base import JsonObject


def export(connection: Connection, user: str) -> JsonObject:
    shown = (sessions.c.expires_at,), (conversations.c.thread_id, conversations.c.expires_at)
    return {
        columns[0].table.name: [row._asdict() for row in connection.execute(select(*columns).filter_by(user=user))]
        for columns in shown
    }


def erase(connection: Connection, user: str) -> dict[str, int]:
    return {
        each.name: connection.execute(delete(each).filter_by(user=user)).rowcount for each in (sessions, conversations)
    }
