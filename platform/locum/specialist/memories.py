"""What a specialist's skills keep about each user, from one thread to the next."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import JSON, Column, Connection, Float, MetaData, String, Table, delete, func, insert, select

from locum.contract.base import JsonObject
from locum.contract.errors import TooLarge, TooMany
from locum.contract.registry import Remembered
from locum.service.database import Database
from locum.service.logs import without_tokens_in

REVISIONS = Path(__file__).with_name("memory_revisions")
MAX_ITEMS, MAX_ITEM_BYTES, MAX_NAME_BYTES = 500, 16 * 1024, 1000

metadata = MetaData()

memories = Table(
    "memories",
    metadata,
    *(Column(name, String, primary_key=True) for name in ("owner", "namespace", "key")),
    Column("value", JSON, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("updated_at", Float, nullable=False),
)


class Memories:
    """Its methods wait for the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, owner: str) -> list[Remembered]:
        with self._database.reading() as connection:
            return _of(connection, owner)

    def put(self, owner: str, namespace: Sequence[str], key: str, value: JsonObject | None) -> None:
        """None deletes it."""
        place = {"owner": owner, "namespace": json.dumps(list(namespace)), "key": json.dumps(key)}
        if len(json.dumps(value)) > MAX_ITEM_BYTES or len(place["namespace"] + place["key"]) > MAX_NAME_BYTES:
            raise TooLarge(f"One memory holds at most {MAX_ITEM_BYTES:,} bytes, and its name {MAX_NAME_BYTES:,}.")
        with self._database.writing(owner) as connection:
            now = time.time()
            since = connection.scalar(delete(memories).filter_by(**place).returning(memories.c.created_at))
            if value is None:
                return
            if (connection.scalar(select(func.count()).where(memories.c.owner == owner)) or 0) >= MAX_ITEMS:
                raise TooMany(f"This agent remembers {MAX_ITEMS} things about you. Clear them on your Account page.")
            row = {"value": without_tokens_in(value), "created_at": since or now, "updated_at": now}
            connection.execute(insert(memories), place | row)


def _of(connection: Connection, owner: str) -> list[Remembered]:
    rows = connection.execute(select(memories).filter_by(owner=owner).order_by(memories.c.updated_at.desc())).mappings()
    return [
        Remembered.model_validate({**row, "namespace": json.loads(row["namespace"]), "key": json.loads(row["key"])})
        for row in rows
    ]


def export(connection: Connection, user: str) -> JsonObject:
    return {"memories": [each.model_dump(mode="json") for each in _of(connection, user)]}


def erase(connection: Connection, user: str) -> dict[str, int]:
    return {"memories": connection.execute(delete(memories).filter_by(owner=user)).rowcount}
