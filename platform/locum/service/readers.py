"""Where a message is read: a short one on the event loop, and a longer one in a thread, so that nobody waits for it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from locum.service.background import aside

T = TypeVar("T")

SHORT = 80
"""Characters. Reading so few costs little more than the hop to a thread."""
LONG = 600


@cache
def _worker(*, long: bool) -> ThreadPoolExecutor:
    """Each busy thread takes time from the event loop, so there are only two. Long messages wait for each other."""
    return ThreadPoolExecutor(1, "reader")


os.register_at_fork(after_in_child=_worker.cache_clear)


async def reading_of(message: str, work: Callable[[], T]) -> T:
    """The result of work whose cost grows with the message."""
    if len(message) <= SHORT:
        return work()
    return await aside(work, _worker(long=len(message) > LONG))
