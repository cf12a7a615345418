"""A name's holders, one after another. Each has an id of their own, and a moment before which their tokens are void."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from locum_identity.registry.entries import hashed
from locum_identity.tables import counters, tenures


class Tenure(NamedTuple):
    number: int = 1
    revision: int = 0
    """Identity's own tokens name the registry's revision, so no clock has to agree."""
    cut_at: float = 0
    """The same moment, for a token from the company's provider."""


class Tenures:
    """They are kept under a hash of the name, which can thus outlast an erasure."""

    def __init__(self, found: Mapping[str, Tenure] | None = None) -> None:
        self._found = found or {}

    @staticmethod
    def load(connection: Connection) -> "Tenures":
        rows = connection.execute(select(tenures).where((tenures.c.number > 1) | (tenures.c.revision > 0)))
        return Tenures({row.key: Tenure(row.number, row.revision, row.cut_at) for row in rows})

    def of(self, user: str) -> Tenure:
        return self._found.get(hashed(user), Tenure()) if self._found else Tenure()

    def ids_of(self, user: str) -> list[str]:
        """Those of all who have had the name, and last that of whoever has it now or gets it next.

        The first holder's id is the name, under which format 1 stored everything. No name has a space.
        """
        return [user, *(f"{user} ({number})" for number in range(2, self.of(user).number + 1))]


def cut_off(connection: Connection, user: str, *, removed: bool = False) -> None:
    """Within a change of the registry."""
    revision = select(counters.c.value).filter_by(name="registry").scalar_subquery()
    _set(connection, user, revision=revision, cut_at=time.time(), number=tenures.c.number + int(removed))


def note_sign_in(connection: Connection, user: str, at: float) -> None:
    _set(connection, user, signed_in_at=at)


def signed_in_at(connection: Connection, user: str) -> float:
    return connection.scalar(select(tenures.c.signed_in_at).filter_by(key=hashed(user))) or 0


def _set(connection: Connection, user: str, **values: object) -> None:
    key = {"key": hashed(user)}
    if not connection.scalar(select(tenures.c.key).filter_by(**key)):
        connection.execute(insert(tenures), key | Tenure()._asdict() | {"signed_in_at": 0})
    connection.execute(update(tenures).filter_by(**key).values(values))
