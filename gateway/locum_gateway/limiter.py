"""Limits and budgets. A call reserves the most that it could use, and gives back the rest when it ends.

It is admitted while anything is left before its own reservation. So however many calls run at once,
the total passes a limit by at most the last one's reservation.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from locum.estate.gateway import Limit
from locum.service.openai_errors import Refusal
from locum_gateway.call import BILLION, Call, Spend
from locum_gateway.counters import Counters

log = logging.getLogger(__name__)

TURN_SECONDS = 3600
SLOT_SECONDS = 30
"""Calls in flight are counted by the half-minute in which they were last seen, so that a crash frees their slots."""

_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}


@dataclass
class _Held:
    measure: str
    key: str
    ends: float
    amount: int
    period: int = 0


@dataclass(eq=False)
class Reservation:
    held: list[_Held] = field(default_factory=list)


def window(every: str, now: float) -> tuple[int, int]:
    """The start and the end of the period that holds `now`, by the calendar in UTC."""
    if every in _PERIODS:
        start = int(now // _PERIODS[every]) * _PERIODS[every]
        return start, start + _PERIODS[every]
    first = datetime.fromtimestamp(now, UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return int(first.timestamp()), int((first + timedelta(days=32)).replace(day=1).timestamp())


class Limiter:
    def __init__(self, limits: Mapping[str, Limit], counters: Counters, clock: Callable[[], float] = time.time) -> None:
        self.limits = limits
        self._counters = counters
        self._clock = clock
        self._open: set[Reservation] = set()

    def counts_tokens(self, call: Call) -> bool:
        return any(limit.tokens is not None or limit.cost is not None for _, limit, _ in self._applying(call))

    async def reserve(self, call: Call, most: Spend) -> Reservation:
        reservation, now = Reservation(), self._clock()
        try:
            for name, limit, who in self._applying(call):
                for measure, allowed, amount in _measures(limit, most):
                    held = _held(name, limit, who, measure, amount, now)
                    total = await self._add(held, amount)
                    reservation.held.append(held)
                    if measure == "concurrent":
                        total += await self._counters.get(f"{held.key}/{held.period - 1}")
                    if total - amount >= allowed:
                        raise _refusal(name, limit, measure, 1 if measure == "concurrent" else held.ends - now)
        except Refusal:
            await self._give_back(reservation, lambda _held: 0)
            raise
        self._open.add(reservation)
        return reservation

    async def settle(self, reservation: Reservation, call: Call) -> None:
        self._open.discard(reservation)
        used = {"requests": 1, "tokens": call.input_tokens + call.output_tokens, "cost": call.cost, "concurrent": 0}
        await self._give_back(reservation, lambda held: used[held.measure])

    async def restore(self, name: str, who: str, calls: int, spent: Spend) -> None:
        """Count what the ledger says was used in this period, so that a restart renews no budget."""
        limit = self.limits[name]
        for measure, _, amount in _measures(limit, spent):
            if measure != "concurrent":
                await self._add(
                    _held(name, limit, who, measure, 0, self._clock()), calls if measure == "requests" else amount
                )

    async def keep_up(self) -> None:
        if task := asyncio.current_task():
            self._counters.swept_by(task)
        while True:
            await asyncio.sleep(SLOT_SECONDS / 3)
            try:
                await self.renew_slots()
                await self._counters.sweep()
            except Refusal as error:
                log.warning(error.message)

    async def renew_slots(self) -> None:
        period = int(self._clock() // SLOT_SECONDS)
        for reservation in list(self._open):
            for held in reservation.held:
                if held.measure == "concurrent" and held.period != period and reservation in self._open:
                    before, held.period = _Held(**vars(held)), period
                    await self._add(held, 1)
                    await self._add(before, -1)

    def _applying(self, call: Call) -> Iterator[tuple[str, Limit, str]]:
        for name, limit in self.limits.items():
            holder = call.agent if limit.per == "agent" else call.user
            if (
                holder is not None
                and (not limit.only or holder in limit.only)
                and (limit.per != "turn" or call.turn_id)
            ):
                yield name, limit, f"{holder} {call.turn_id}" if limit.per == "turn" else holder

    async def _add(self, held: _Held, amount: int) -> int:
        if held.measure == "concurrent":
            return await self._counters.add(f"{held.key}/{held.period}", 3 * SLOT_SECONDS, amount)
        return await self._counters.add(held.key, max(math.ceil(held.ends - self._clock()), 0) + 1, amount)

    async def _give_back(self, reservation: Reservation, used: Callable[[_Held], int]) -> None:
        try:
            for held in reservation.held:
                if change := used(held) - held.amount:
                    await self._add(held, change)
        except Refusal as error:
            log.warning("A reservation stands until its period ends: %s", error.message)


def _measures(limit: Limit, most: Spend) -> Iterator[tuple[str, int, int]]:
    """What the limit counts, how much of it is allowed, and how much this call takes."""
    cost = None if limit.cost is None else int(limit.cost * BILLION)
    for measure, allowed, amount in (
        ("concurrent", limit.concurrent, 1),
        ("requests", limit.requests, 1),
        ("tokens", limit.tokens, most.tokens),
        ("cost", cost, most.cost),
    ):
        # A spent budget does not stop a call that is free.
        if allowed is not None and amount:
            yield measure, allowed, amount


def _held(name: str, limit: Limit, who: str, measure: str, amount: int, now: float) -> _Held:
    timed = limit.every and measure != "concurrent"
    start, end = window(limit.every, now) if limit.every and timed else (0, now + TURN_SECONDS)
    return _Held(measure, f"{name}/{measure}/{start}/{who}", end, amount, int(now // SLOT_SECONDS))


def _refusal(name: str, limit: Limit, measure: str, wait: float) -> Refusal:
    allowed = getattr(limit, measure)
    what = {"concurrent": f"{allowed} calls at once", "cost": f"a cost of {allowed}"}.get(
        measure, f"{allowed:,} {measure}"
    )
    period = f" every {limit.every}" if limit.every and measure != "concurrent" else ""
    message = f"The limit {name} is reached: {what} per {limit.per}{period}."
    return Refusal(429, "limit_exceeded", message, retry_after=wait, param=name)
