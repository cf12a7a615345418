"""Changes that several tool servers make."""

from collections.abc import Collection
from datetime import UTC, date, datetime

from pydantic import BaseModel
from sqlalchemy import select, update

from locum import Conflict, ToolCall
from locum_agents.classic_models.data.tables import Status, orders


class NewStatus(BaseModel):
    order: int
    status: Status


class Changed(NewStatus):
    message: str


def today() -> date:
    return datetime.now(UTC).date()


def set_status(call: ToolCall, order: int, old: Collection[Status], new: Status, remark: str | None = None) -> Changed:
    """A remark is added to the order's note."""
    status, note = call.db.execute(select(orders.c.status, orders.c.note).where(orders.c.number == order)).one()
    if status not in old:
        raise Conflict(f"Order {order} is {status}, and cannot become {new}.", code="wrong_status")
    if remark:
        note = f"{new}: {remark}" + (f" | {note}" if note else "")
    call.db.execute(update(orders).where(orders.c.number == order).values(status=new, note=note))
    return Changed(message=f"Order {order} is now {new}.", order=order, status=new)
