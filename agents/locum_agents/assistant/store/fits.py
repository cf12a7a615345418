"""What the matcher has fitted. It can always be worked out again, so a failure to read or store it only costs time."""

import logging
from collections.abc import Sequence
from io import BytesIO
from zipfile import BadZipFile

import numpy as np
from sqlalchemy import Connection, delete, insert, select

from locum.contract.errors import Unavailable
from locum.routing.scorer import Fit
from locum.service.database import Database
from locum_agents.assistant.store.tables import fits

log = logging.getLogger(__name__)


class Fits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._loaded: Sequence[Fit] = ()

    async def load(self) -> Sequence[Fit]:
        try:
            self._loaded = await self._database.read(lambda c: [_opened(*row) for row in c.execute(select(fits))])
        except (Unavailable, BadZipFile, ValueError, KeyError, EOFError) as error:
            log.warning("The stored index cannot be read, and will be fitted again: %r", error)
            self._loaded = ()
        return self._loaded

    async def keep(self, current: Sequence[Fit]) -> None:
        """These, and no others."""
        loaded, self._loaded = self._loaded, ()
        if not (new := [fit for fit in current if not any(fit is each for each in loaded)]):
            return
        same = {fit.key for fit in current} - {fit.key for fit in new}

        def store(connection: Connection) -> None:
            connection.execute(delete(fits).where(fits.c.key.not_in(same)))
            rows = {fit.key: {"key": fit.key, "content": _packed(fit)} for fit in new}
            connection.execute(insert(fits), list(rows.values()))

        try:
            await self._database.write(store, "fits")
        except Unavailable as error:
            log.warning("The index could not be stored: %s", error.message)


def _packed(fit: Fit) -> bytes:
    np.savez(packed := BytesIO(), members=fit.members, sample=fit.sample, weights=fit.weights, held_out=fit.held_out)
    return packed.getvalue()


def _opened(key: str, content: bytes) -> Fit:
    with np.load(BytesIO(content), allow_pickle=False) as parts:
        return Fit(key, tuple(parts["members"].tolist()), parts["sample"], parts["weights"], parts["held_out"])
