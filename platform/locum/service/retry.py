"""Retries, for calls that change nothing."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from locum.contract.errors import Unavailable

T = TypeVar("T")

ATTEMPTS = 3


async def retrying(read: Callable[[], Awaitable[T]]) -> T:
    """Call `read` again when its peer is unavailable. A refusal or a bad answer is final."""
    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(Unavailable),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_random_exponential(multiplier=0.1, min=0.02, max=0.5),
        reraise=True,
    ):
        with attempt:
            result = await read()
    return result
