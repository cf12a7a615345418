"""What the ledger holds about one user."""

from sqlalchemy import Connection, select, update

from locum.contract.base import JsonObject
from locum_gateway.tables import calls

ERASED = "erased user"
"""No user can have this name."""


def export(connection: Connection, user: str) -> JsonObject:
    theirs = select(calls).filter_by(user=user).order_by(calls.c.at)
    return {"calls": [row._asdict() for row in connection.execute(theirs)]}


def erase(connection: Connection, user: str) -> dict[str, int]:
    """The calls stay, as nobody's, so that the totals still match the provider's bill."""
    nobodys = {"user": ERASED, "turn_id": None, "prompt": None, "reply": None}
    return {"calls": connection.execute(update(calls).where(calls.c.user == user).values(nobodys)).rowcount}
