"""Work that runs beside a request or a service, and ends with it."""

import asyncio
import logging
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Executor
from contextlib import asynccontextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from locum.contract.errors import LocumError

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_SECONDS = 5
SWITCH_SECONDS = 0.0001

_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
_aside: set[int] = set()


async def aside(work: Callable[[], T], threads: Executor | None = None) -> T:
    """Run long work in Python on a thread, without holding up the event loop.

    The loop gives up the interpreter's lock at each system call, hundreds of times in a turn, and by default it would
    wait 5 ms each time to get it back from a busy thread.
    """

    def run() -> T:
        _aside.add(threading.get_ident())
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            return work()
        finally:
            _aside.discard(threading.get_ident())
            sys.setswitchinterval(SWITCH_SECONDS if _aside else _USUAL_SWITCH_SECONDS)

    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, run)


@asynccontextmanager
async def in_background(work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    task.add_done_callback(_report)
    try:
        yield
    finally:
        await cancel_all([task])


async def every(seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    """Now, and then at that interval. After a failure it is tried again soon."""
    while True:
        pause = min(seconds, RETRY_SECONDS)
        try:
            await work()
            pause = seconds
        except LocumError as error:
            log.debug("Background work will be tried again: %s", error.message)
        except Exception:
            log.exception("Background work failed, and will be tried again")
        await asyncio.sleep(pause)


async def finish_all(tasks: Iterable[asyncio.Task[Any]], until: float) -> None:
    """Let them run until that monotonic time, and cancel the rest."""
    if (tasks := list(tasks)) and (left := until - time.monotonic()) > 0:
        await asyncio.wait(tasks, timeout=left)
    await cancel_all(tasks)


async def cancel_all(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _report(task: asyncio.Task[object]) -> None:
    if not task.cancelled() and task.exception():
        log.error("Background work stopped", exc_info=task.exception())
