"""Delete what has been kept for long enough."""

import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, ColumnElement, delete, select

from locum.service.database import Database

INTERVAL_SECONDS = 3600
BATCH = 200


async def expire(
    database: Database, days: float | None, key: Column[Any], older_than: Callable[[float], ColumnElement[bool]]
) -> None:
    """A few rows at a time, so that no turn waits long for the database."""
    if days is None:
        return
    old = older_than(time.time() - days * 86_400)
    # The condition is given twice, so that a row which is being changed is looked at again.
    some = delete(key.table).where(old, key.in_(select(key).where(old).limit(BATCH).correlate(None)))
    while await database.write(lambda connection: connection.execute(some).rowcount, "retention"):
        pass
