"""Pin the cards that no admin has: those of the estate's own agents at each start, and any other's first."""

import asyncio
import logging
import time

from sqlalchemy import Connection

from locum.contract.errors import LocumError, Unavailable
from locum.service.background import cancel_all
from locum.service.http import AsyncClient
from locum_identity.registry import store
from locum_identity.registry.cards import admit, read_card
from locum_identity.registry.entries import Pin
from locum_identity.registry.registrar import Registrar

log = logging.getLogger(__name__)

START_SECONDS = 30
"""How long the agents that start with identity are waited for."""
RETRY_SECONDS = 1
ROLLOUT_SECONDS = 600


class Pinner:
    def __init__(self, registrar: Registrar, http: AsyncClient, *, rolling: bool) -> None:
        """`rolling` where replicas are replaced one by one, so that an agent may change a while after identity."""
        self._registrar = registrar
        self._http = http
        self._own = self._hosted()
        # A replica that joins others can serve from the cards that they have pinned.
        self._awaited = set(self._due()) - (set(registrar.registry.pins) if rolling else set())
        self._problems: dict[str, str] = {}
        self._started = time.monotonic()
        self._again = [self._started + each for each in range(30, ROLLOUT_SECONDS + 1, 30) if rolling]

    async def ready(self) -> None:
        if waiting := self._awaited & set(self._due()):
            raise Unavailable(f"Waiting for the cards of {', '.join(sorted(waiting))}.")

    async def run(self) -> None:
        reading: dict[str, asyncio.Task[Pin | None]] = {}
        try:
            while True:
                if self._again and time.monotonic() > self._again[0]:
                    self._own, self._again = self._hosted(), self._again[1:]
                reading |= {name: asyncio.create_task(self._read(name)) for name in self._due() if name not in reading}
                await (asyncio.wait(reading.values(), timeout=0.25) if reading else asyncio.sleep(RETRY_SECONDS / 2))
                done = {name: reading.pop(name) for name in list(reading) if reading[name].done()}
                try:
                    await self._pin({name: pin for name, task in done.items() if (pin := task.result())})
                except Unavailable:
                    await asyncio.sleep(RETRY_SECONDS)
                except Exception:
                    log.exception("Cards could not be pinned, and will be read again")
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            await cancel_all(reading.values())

    def _hosted(self) -> set[str]:
        return {name for name, entry in self._registrar.registry.estate.agents.items() if entry.app}

    def _due(self) -> list[str]:
        registry = self._registrar.registry
        agents = (name for name, entry in registry.estate.agents.items() if not entry.disabled)
        return [name for name in agents if name in self._own or name not in registry.pins]

    async def _read(self, name: str) -> Pin | None:
        registry = self._registrar.registry
        try:
            pin = await read_card(
                self._registrar, self._http, registry.estate.agents[name], registry.addresses[name].url
            )
            admit(registry.estate, name, pin)
        except LocumError as error:
            starting = name in self._own and time.monotonic() < self._started + START_SECONDS
            if starting and isinstance(error, Unavailable):
                await asyncio.sleep(0.1)
                return None
            if self._problems.get(name) != error.message:
                log.warning("The card of %s is not pinned: %s", name, error.message)
            self._problems[name] = error.message
            self._awaited.discard(name)
            await asyncio.sleep(RETRY_SECONDS)
            return None
        return pin

    async def _pin(self, found: dict[str, Pin]) -> None:
        def work(connection: Connection) -> None:
            for name in set(found) & set(self._due()):
                store.put_pin(connection, name, self._registrar.registry.pins.get(name), found[name], "identity")

        if found:
            await self._registrar.catch_up()
        pinned = {name: pin.digest for name, pin in self._registrar.registry.pins.items() if name in found}
        if pinned != {name: pin.digest for name, pin in found.items()}:
            await self._registrar.change(work)
        self._own -= set(found)
        self._awaited -= set(found)
