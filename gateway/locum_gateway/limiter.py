"""Limits and budgets. A call reserves the most that it could use, and gives back the rest when it ends.

It is admitted while anything is left before its own reservation. So however many calls run at once,
the total passes a limit by at most the last one's reservation. The spare part of a roomy cap is only lent,
from what is left: it never passes a limit, and a call that it stands in the way of waits for its return.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from limits.aio.storage import MemoryStorage, RedisStorage
from limits.errors import StorageError
from pydantic import TypeAdapter, ValidationError

from locum.contract.errors import InvalidEstate
from locum.estate.config.gateway import CounterStore, Gateway, Limit
from locum.estate.secrets import secret_in
from locum.service.errors import Refusal
from locum_gateway.call import BILLION, ModelCall, Spare, Spend

TIMEOUT_SECONDS = 2
log = logging.getLogger(__name__)

TURN_SECONDS = 3600
SLOT_SECONDS = 30
"""Calls in flight are counted by the half-minute in which they were last seen, so that a crash frees their slots."""
LOAN_WAIT_SECONDS = 30
LOAN_POLL_SECONDS = 0.2

_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}


class Counters:
    def __init__(self, settings: Gateway, estate: str) -> None:
        url = (
            secret_in(settings.limits_url_env, "gateway.limits_url_env")
            if settings.limits_url_env
            else settings.limits_url
        )
        self.shared = url is not None
        self._storage = MemoryStorage() if url is None else _remote(url, estate)

    async def add(self, key: str, seconds: int, amount: int) -> int:
        """The new total. The counter is forgotten `seconds` after it was made."""
        try:
            return await self._storage.incr(key, seconds, amount)
        except StorageError:
            raise _unreachable() from None

    async def get(self, key: str) -> int:
        try:
            return await self._storage.get(key)
        except StorageError:
            raise _unreachable() from None

    def swept_by(self, task: asyncio.Task[None]) -> None:
        """The library walks every key after each call, unless its timer is a task that is still running."""
        if isinstance(self._storage, MemoryStorage):
            self._storage.timer = task

    async def sweep(self) -> None:
        keys: Sequence[str] = list(self._storage.expirations) if isinstance(self._storage, MemoryStorage) else ()
        for key in keys:
            await self._storage.get(key)

    async def aclose(self) -> None:
        if isinstance(self._storage, RedisStorage):
            await self._storage.bridge.storage.aclose()  # type: ignore[attr-defined]


def _remote(url: str, estate: str) -> RedisStorage:
    try:
        TypeAdapter(CounterStore).validate_python(url)
    except ValidationError:
        raise InvalidEstate("The URL in gateway.limits_url_env must start with redis:// or valkey://.") from None
    # One client speaks to both servers.
    return RedisStorage(
        "async+" + url.replace("redis", "valkey", 1 if url.startswith("redis") else 0),
        wrap_exceptions=True,
        key_prefix=f"locum:{estate}",
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
    )


def _unreachable() -> Refusal:
    return Refusal(503, "limits_unavailable", "The store of the limits cannot be reached.", retry_after=1)


@dataclass
class _Held:
    measure: str
    key: str
    ends: float
    amount: int
    period: int = 0
    allowed: int = 0
    lent: int = 0
    """The part of the amount that is spare. It is counted a second time, under a key of its own."""

    @property
    def loans(self) -> "_Held":
        return _Held(self.measure, f"/lent/{self.key}", self.ends, self.lent)


@dataclass(eq=False)
class Reservation:
    held: list[_Held] = field(default_factory=list)


class _LentOut(Refusal):
    """The limit would have room, were it not for the spare parts of other calls' caps."""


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

    def counts_tokens(self, call: ModelCall) -> bool:
        return any(limit.tokens is not None or limit.cost is not None for _, limit, _ in self._applying(call))

    async def reserve(self, call: ModelCall, most: Spend) -> Reservation:
        for _ in range(round(LOAN_WAIT_SECONDS / LOAN_POLL_SECONDS)):
            try:
                return await self._reserve(call, most)
            except _LentOut:
                await asyncio.sleep(LOAN_POLL_SECONDS)
        return await self._reserve(call, most)

    async def lend(self, reservation: Reservation, spare: Spare) -> int:
        """How much of the spare cap every limit has room for. That much is added to the reservation."""
        wanted = {"tokens": spare.spend.tokens, "cost": spare.spend.cost}
        lenders, granted = [held for held in reservation.held if wanted.get(held.measure)], spare.cap
        for held in lenders:
            amount = wanted[held.measure]
            room = held.allowed - (await self._borrow(held, amount) - amount)
            granted = min(granted, max(room, 0) * spare.cap // amount)
        for held in lenders if granted < spare.cap else ():
            await self._borrow(held, -(held.lent * (spare.cap - granted) // spare.cap))
        return granted

    async def _borrow(self, held: _Held, amount: int) -> int:
        """The limit's new total. A loan is noted first and struck out last, so that it never looks like spending."""
        if amount > 0:
            await self._add(held.loans, amount)
            held.lent += amount
        total = await self._add(held, amount)
        held.amount += amount
        if amount < 0:
            await self._add(held.loans, amount)
            held.lent += amount
        return total

    async def _reserve(self, call: ModelCall, most: Spend) -> Reservation:
        reservation, now = Reservation(), self._clock()
        try:
            for name, limit, who in self._applying(call):
                for measure, allowed, amount in _measures(limit, most):
                    held = _held(name, limit, who, measure, amount, now)
                    held.allowed, total = allowed, await self._add(held, amount)
                    reservation.held.append(held)
                    if measure == "concurrent":
                        total += await self._counters.get(f"{held.key}/{held.period - 1}")
                    if total - amount >= allowed:
                        lent_out = measure in ("tokens", "cost") and await self._only_lent_out(held, total)
                        wait = 1 if lent_out or measure == "concurrent" else held.ends - now
                        kind = _LentOut if lent_out else Refusal
                        raise kind(429, "limit_exceeded", _reached(name, limit, measure), retry_after=wait, param=name)
        except Refusal:
            await self._give_back(reservation, lambda _held: 0)
            raise
        self._open.add(reservation)
        return reservation

    async def _only_lent_out(self, held: _Held, total: int) -> bool:
        lent = await self._counters.get(held.loans.key)
        # A loan may have come back since the total was read.
        return min(total, await self._counters.get(held.key)) - held.amount - lent < held.allowed

    async def settle(self, reservation: Reservation, call: ModelCall) -> None:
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

    def _applying(self, call: ModelCall) -> Iterator[tuple[str, Limit, str]]:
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
                if held.lent:
                    await self._add(held.loans, -held.lent)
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


def _reached(name: str, limit: Limit, measure: str) -> str:
    allowed = getattr(limit, measure)
    what = {"concurrent": f"{allowed} calls at once", "cost": f"a cost of {allowed}"}.get(
        measure, f"{allowed:,} {measure}"
    )
    period = f" every {limit.every}" if limit.every and measure != "concurrent" else ""
    return f"The limit {name} is reached: {what} per {limit.per}{period}."
