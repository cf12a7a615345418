"""Let work start only as fast as this process keeps up with it, and share it between users by steps.

Nothing is held while a step runs, so a step that waits for a slow system costs no more than a quick one. What is
measured is the event loop's own delay: a timer that fires late shows that work is already queueing there.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from locum.contract.errors import TooMany

TICK_SECONDS = 0.002
LATE_SECONDS = 0.002
"""A tick that is later than this lets nothing more start."""
BURST = 8
"""The steps that start without a wait, in a process that has been keeping up."""
LEAST_PER_SECOND = 10
"""These steps start however late the ticks are, since other work may be the cause."""
TURN_STEPS = 3
"""Reading a message and planning costs about as much as this many steps."""


@dataclass
class _Share:
    served: float
    """The steps that the user has had, on a scale that is common to all users."""
    first_since: float = 0
    """When their first waiting turn became the first."""
    steps: deque[asyncio.Future[None]] = field(default_factory=deque)
    turns: deque[tuple[float, asyncio.Future[None]]] = field(default_factory=deque)

    @property
    def next_ends(self) -> float:
        """A turn that has begun goes on before another of the same user begins."""
        return self.served + (1 if self.steps else TURN_STEPS)


class FairQueue:
    """Self-clocked fair queueing: the next to start is the one that leaves its user with the fewest steps."""

    def __init__(self, queue_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._queue_seconds = queue_seconds
        self._clock = clock
        self._shares: dict[str, _Share] = {}
        self._served = 0.0
        self._room: float = BURST
        self._ticking = False

    @property
    def delay(self) -> float:
        """The longest that a user's next turn has been waiting. One user's backlog does not add to it."""
        now = self._clock()
        return max((now - share.first_since for share in self._shares.values() if share.turns), default=0)

    async def turn(self, user: str) -> None:
        """Wait until a new turn may start. One that would wait too long is refused at once."""
        now, share = self._clock(), self._shares.get(user)
        if self.delay > self._queue_seconds:
            raise TooMany("The assistant is too busy to take this now; try again in a moment.", code="overloaded")
        if share and share.turns and now - share.turns[0][0] > self._queue_seconds:
            raise TooMany("Your earlier requests are still waiting; try again when they have been answered.")
        share = self._share_of(user)
        share.first_since = share.first_since if share.turns else now
        share.turns.append((now, start := asyncio.get_running_loop().create_future()))
        self._release()
        await start

    async def step(self, user: str) -> None:
        """Wait until a step of a running turn may start. It is never refused."""
        self._share_of(user).steps.append(start := asyncio.get_running_loop().create_future())
        self._release()
        await start

    def _share_of(self, user: str) -> _Share:
        return self._shares.setdefault(user, _Share(self._served))

    def _release(self) -> None:
        while self._room > 0 and self._shares:
            user, share = min(self._shares.items(), key=lambda entry: entry[1].next_ends)
            ends, start = share.next_ends, self._take(share)
            if not start.cancelled():
                self._room -= ends - share.served
                self._served, share.served = max(self._served, ends), ends
                start.set_result(None)
            if not (share.steps or share.turns):
                del self._shares[user]
        if not self._ticking and self._room < BURST:
            self._ticking = True
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, self._clock())

    def _take(self, share: _Share) -> asyncio.Future[None]:
        if share.steps:
            return share.steps.popleft()
        share.first_since = self._clock()
        return share.turns.popleft()[1]

    def _tick(self, since: float) -> None:
        passed, self._ticking = self._clock() - since, False
        earned = 1 if passed < TICK_SECONDS + LATE_SECONDS else passed * LEAST_PER_SECOND
        self._room = min(self._room + earned, BURST)
        self._release()
