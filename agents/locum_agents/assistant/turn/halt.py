"""The signal that ends a turn early: its user said stop, or its time ran out."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from locum.contract.errors import LocumError

T = TypeVar("T")


class Halted(LocumError):
    code = "stopped"


class Halt:
    def __init__(self) -> None:
        self._reason: asyncio.Future[Halted] = asyncio.get_running_loop().create_future()

    @property
    def reason(self) -> Halted | None:
        return self._reason.result() if self._reason.done() else None

    def stop(self) -> None:
        self._set(Halted("You stopped the turn."))

    def time_out(self, seconds: float) -> None:
        self._set(Halted(f"The turn reached its limit of {seconds:g} seconds.", code="deadline"))

    async def wait(self, work: asyncio.Future[Any], seconds: float | None = None) -> None:
        """Until the work is done, the turn is halted, or the seconds have passed. The work is left running."""
        await asyncio.wait([work, self._reason], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    async def unless_halted(self, work: Coroutine[Any, Any, T]) -> T:
        """A halt cancels the work, which closes any request that it has open."""
        task = asyncio.ensure_future(work)
        try:
            await self.wait(task)
            if not task.done():
                raise self._reason.result()
            return task.result()
        finally:
            task.cancel()

    def _set(self, reason: Halted) -> None:
        if not self._reason.done():
            self._reason.set_result(reason)
