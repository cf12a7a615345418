"""Retries, for calls that can be repeated without harm, and how long to wait for a peer that hangs."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from locum.contract.errors import Unavailable
from locum.service.http import TimeoutException

T = TypeVar("T")

ATTEMPTS = 3
TIMEOUTS = 2
MOMENT_SECONDS = 0.5
FULL_WAIT_EVERY_SECONDS = 60


async def retrying(call: Callable[[], Awaitable[T]], *, persist: Callable[[], bool] = lambda: False) -> T:
    """Call again when the peer is unavailable: a few times, and then for as long as `persist` says.

    A refusal or a bad answer is final.
    """
    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(Unavailable),
        stop=lambda state: state.attempt_number >= ATTEMPTS and not persist(),
        wait=wait_random_exponential(multiplier=0.1, min=0.02, max=0.5),
        reraise=True,
    ):
        with attempt:
            result = await call()
    return result


async def outlasting(seconds: float, call: Callable[[], Awaitable[T]]) -> T:
    """Call again for long enough to outlast a restart."""
    until = time.monotonic() + seconds
    return await retrying(call, persist=lambda: time.monotonic() < until)


class Patience:
    """Once a peer has let a few calls time out, later calls give it a moment, and most do not wait at all."""

    def __init__(self, peer: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._peer = peer
        self._clock = clock
        self._timeouts = 0
        self._tried_at = self._waited_at = -math.inf

    async def call(self, send: Callable[[], Awaitable[T]]) -> T:
        seconds, now = None, self._clock()
        # Now and then a call waits in full, in case the peer is slow and not stuck.
        if self._timeouts < TIMEOUTS or now > self._waited_at + FULL_WAIT_EVERY_SECONDS:
            self._waited_at = now
        elif now > self._tried_at + MOMENT_SECONDS:
            self._tried_at, seconds = now, MOMENT_SECONDS
        else:
            raise Unavailable(f"{self._peer} is not answering.")
        try:
            async with asyncio.timeout(seconds):
                result = await send()
        except (TimeoutError, TimeoutException):
            self._timeouts, self._tried_at = self._timeouts + 1, self._clock() - MOMENT_SECONDS * (seconds is None)
            raise Unavailable(f"{self._peer} is not answering.") from None
        self._timeouts = 0
        return result
