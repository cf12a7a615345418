"""Retries, for calls that can be repeated without harm."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from locum.contract.errors import Unavailable

T = TypeVar("T")

ATTEMPTS = 3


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
