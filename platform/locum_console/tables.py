"""The console's tables, as the latest migration leaves them, and what they hold about one user."""

from pathlib import Path

from sqlalchemy import Column, Connection, Float, MetaData, String, Table, delete, select

from locum.contract.base import JsonObject

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

sessions = Table(
    "sessions",
    metadata,
    Column("hash", String, primary_key=True),
    Column("user", String, nullable=False, index=True),
    Column("sealed", String, nullable=False),  # The refresh token.
    Column("expires_at", Float, nullable=False, index=True),
)

conversations = Table(
    "conversations",
    metadata,
    Column("thread_id", String, primary_key=True),
    Column("user", String, nullable=False, index=True),
    Column("history", String, nullable=False),  # A digest of each message.
    Column("ending", String, nullable=False, index=True),  # Those of the last exchange.
    Column("expires_at", Float, nullable=False, index=True),
)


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
