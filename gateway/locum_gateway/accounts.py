"""What stands round every model call: its limits before, and its entry in the ledger after."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from locum.contract.errors import LocumError
from locum_gateway.call import BILLION, Call, Spare, Spend
from locum_gateway.ledger import Ledger
from locum_gateway.limiter import Limiter, window
from locum_gateway.tables import calls
from locum_gateway.telemetry import Metrics, traced


class Accounts:
    def __init__(self, limiter: Limiter, ledger: Ledger) -> None:
        self.limiter = limiter
        self.ledger = ledger
        self.metrics = Metrics()

    @asynccontextmanager
    async def metered(self, call: Call, most: Spend, spare: Spare | None = None) -> AsyncIterator[int]:
        """Gives the number of tokens by which the call's cap must be lowered."""
        self.ledger.check()
        reservation = None
        with traced(call):
            try:
                reservation = await self.limiter.reserve(call, most)
                yield spare.cap - await self.limiter.lend(reservation, spare) if spare else 0
            except (Exception, asyncio.CancelledError) as error:
                call.status = error.code if isinstance(error, LocumError) else LocumError.code
                raise
            finally:
                self.ledger.record(call)
                self.metrics.count(call)
                if reservation:
                    await self.limiter.settle(reservation, call)

    async def restore_budgets(self) -> None:
        for name, limit in self.limiter.limits.items():
            if limit.every and limit.per != "turn":
                admitted = (calls.c.at >= window(limit.every, time.time())[0], calls.c.status != "limit_exceeded")
                for row in (await self.ledger.report([limit.per], *admitted, limit=None)).rows:
                    if who := row.group[limit.per]:
                        spent = Spend(row.input_tokens + row.output_tokens, int(row.cost * BILLION))
                        await self.limiter.restore(name, who, row.calls, spent)
