"""The console's tables, as the latest migration leaves them."""

from pathlib import Path

from sqlalchemy import Column, Float, MetaData, String, Table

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
