"""The assistant's tables, as the latest migration leaves them."""

from pathlib import Path

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
    false,
)

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

threads = Table(
    "threads",
    metadata,
    Column("id", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("title", String, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("updated_at", Float, nullable=False),
    Column("turn_count", Integer, nullable=False),
    Column("lease", String),
    Column("memory", JSON),
    Column("leased_until", Float),
    Index("threads_by_owner", "owner", "updated_at"),
    Index("threads_by_age", "updated_at"),
)

turns = Table(
    "turns",
    metadata,
    Column("key", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("id", String, nullable=False),
    Column("thread_id", ForeignKey(threads.c.id, ondelete="CASCADE"), nullable=False),
    Column("position", Integer, nullable=False),
    Column("request", JSON, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Column("created_at", Float, nullable=False),
    Column("explanation", JSON(none_as_null=True)),
    Column("stopped", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("owner", "id", name="turns_by_owner"),
    UniqueConstraint("thread_id", "position", name="turns_by_thread"),
)

parked = Table(
    "parked",
    metadata,
    Column("thread_id", ForeignKey(threads.c.id, ondelete="CASCADE"), primary_key=True),
    Column("task_id", String, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("answer", JSON, nullable=False),
    Column("outcome", JSON(none_as_null=True)),
    Column("told", Boolean, nullable=False, server_default=false()),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("turn", ForeignKey(turns.c.key, ondelete="CASCADE"), primary_key=True),
    Column("part", String, primary_key=True),
    Column("release", String, nullable=False),
    Column("encoding", String, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("stored_at", Float, nullable=False),
)

contexts = Table(
    "contexts",
    metadata,
    Column("thread_id", ForeignKey(threads.c.id, ondelete="CASCADE"), primary_key=True),
    Column("agent", String, primary_key=True),
    Column("context_id", String, nullable=False),
)

files = Table(
    "files",
    metadata,
    Column("id", String, primary_key=True),
    Column("thread_id", ForeignKey(threads.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("name", String, nullable=False),
    Column("media_type", String, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

fits = Table(
    "fits",
    metadata,
    Column("key", String, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
