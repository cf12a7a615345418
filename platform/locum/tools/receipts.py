"""What came of each approved action. Receipts live in the database that the action changes."""

import time
from pathlib import Path

from sqlalchemy import JSON, Column, Connection, Float, MetaData, String, Table, insert, select, update

from locum.contract.approval import Outcome

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

receipts = Table(
    "locum_receipts",
    metadata,
    Column("approval_id", String, primary_key=True),
    Column("outcome", JSON, nullable=False),
    Column("created_at", Float, nullable=False),
)


def find(connection: Connection, approval_id: str) -> Outcome | None:
    stored = connection.scalar(select(receipts.c.outcome).where(receipts.c.approval_id == approval_id))
    return Outcome.model_validate(stored) if stored else None


def add(connection: Connection, approval_id: str, outcome: Outcome) -> Outcome:
    row = {"approval_id": approval_id, "outcome": outcome.model_dump(mode="json"), "created_at": time.time()}
    connection.execute(insert(receipts), row)
    return outcome


def replace(connection: Connection, approval_id: str, outcome: Outcome) -> None:
    change = update(receipts).where(receipts.c.approval_id == approval_id)
    connection.execute(change, {"outcome": outcome.model_dump(mode="json")})
