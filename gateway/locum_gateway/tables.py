"""The gateway's tables, as the latest migration leaves them."""

from pathlib import Path

from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, Index, Integer, MetaData, String, Table, false

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

calls = Table(
    "calls",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", Float, nullable=False, index=True),
    Column("day", String, nullable=False),
    Column("user", String),
    Column("agent", String),
    Column("turn_id", String, index=True),
    Column("model", String, nullable=False),
    Column("upstream", String),
    Column("status", String, nullable=False),
    Column("input_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
    Column("cost", BigInteger, nullable=False),
    Column("estimated", Boolean, nullable=False),
    Column("milliseconds", Integer, nullable=False),
    Column("guards", String),
    Column("prompt", JSON(none_as_null=True)),
    Column("reply", JSON(none_as_null=True)),
    Column("unpriced", Boolean, nullable=False, server_default=false()),
    Index("calls_by_user", "user", "at"),
)
