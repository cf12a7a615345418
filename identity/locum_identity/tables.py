"""Identity's tables, as the latest migration leaves them."""

from pathlib import Path

from sqlalchemy import JSON, Column, Float, MetaData, String, Table

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

signing_keys = Table(
    "signing_keys",
    metadata,
    Column("kid", String, primary_key=True),
    Column("jwk", JSON, nullable=False),
    Column("created_at", Float, nullable=False),
)

cards = Table(
    "cards",
    metadata,
    Column("agent", String, primary_key=True),
    Column("card", JSON, nullable=False),
    Column("fetched_at", Float, nullable=False),
)
