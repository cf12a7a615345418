"""Let only a little work run at once, share it between users by steps, and refuse new turns when the queue is slow.

A turn has a slot while it is planned, and each of its steps has one while it runs. Work that waits for a slow system
must not keep others out, so every slot is freed when this process is seen to be idle.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from locum.contract.errors import TooMany

SLOTS = 3
TICK_SECONDS = 0.01
IDLE_SHARE = 0.4
"""The process was idle if it used less than this share of a tick, and the tick came no later than that again."""
LONGEST_SECONDS = 0.5
"""A slot is freed after this long even so, since other work may be what keeps the process busy."""

Ticket = asyncio.Future[None]


@dataclass
class _Waiting:
    since: float
    """When the user was last served, or began to wait."""
    turns: deque[tuple[float, Ticket]] = field(default_factory=deque)


class FairQueue:
    """Users whose turns have steps waiting are served in rotation, and all new turns together count as one more.

    So turns that have begun are finished first, and a user with many steps takes no more than one with a few.
    """

    def __init__(
        self,
        queue_seconds: float,
        clock: Callable[[], float] = time.monotonic,
        cpu: Callable[[], float] = time.process_time,
    ) -> None:
        self._queue_seconds = queue_seconds
        self._clock, self._cpu = clock, cpu
        self._new: dict[str, _Waiting] = {}
        self._rotation: dict[str | None, deque[Ticket]] = {None: deque()}
        """Each user's steps, in the order in which they are served. None is the place of the new turns."""
        self._slots: dict[Ticket, float] = {}
        self._ticking = False

    @property
    def delay(self) -> float:
        """The longest that a user's next turn has been waiting for other users. Their own backlog does not count."""
        return 0 if (user := self._next_user()) is None else self._clock() - self._new[user].since

    def refuse_if_slow(self) -> None:
        if self.delay > self._queue_seconds:
            raise TooMany("The assistant is too busy to take this now; try again in a moment.", code="overloaded")

    async def turn(self, user: str) -> Ticket:
        """Wait until a new turn may start. One that would wait too long is refused at once."""
        self.refuse_if_slow()
        turns = self._new.setdefault(user, _Waiting(now := self._clock())).turns
        if turns and now - turns[0][0] > self._queue_seconds:
            raise TooMany("Your earlier requests are still waiting; try again when they have been answered.")
        turns.append((now, ticket := asyncio.get_running_loop().create_future()))
        self._serve()
        try:
            await ticket
        except asyncio.CancelledError:
            self.leave(ticket)
            raise
        return ticket

    @contextmanager
    def step(self, user: str, turn: Ticket | None) -> Iterator[Ticket]:
        """Queue a step, in place of its turn. It may start when its ticket is done, and it is never refused."""
        self._rotation.setdefault(user, deque()).append(ticket := asyncio.get_running_loop().create_future())
        self.leave(turn)
        try:
            yield ticket
        finally:
            ticket.cancel()
            self.leave(ticket)

    def leave(self, ticket: Ticket | None) -> None:
        if ticket:
            self._slots.pop(ticket, None)
        self._serve()

    def _serve(self) -> None:
        while len(self._slots) < SLOTS and (self._new or len(self._rotation) > 1):
            if (ticket := self._next()) and not ticket.cancelled():
                self._slots[ticket] = self._clock()
                ticket.set_result(None)
        if not self._ticking and len(self._slots) == SLOTS:
            self._ticking = True
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, self._clock(), self._cpu())

    def _next(self) -> Ticket | None:
        steps = self._rotation.pop(user := next(iter(self._rotation)))
        if user is None or len(steps) > 1:
            self._rotation[user] = steps
        if user is None and (user := self._next_user()) is None:
            return None
        ticket = steps.popleft() if steps else self._new[user].turns.popleft()[1]
        if (waiting := self._new.pop(user, None)) and waiting.turns:
            self._new[user] = _Waiting(self._clock(), waiting.turns)
        return ticket

    def _next_user(self) -> str | None:
        """A user's turn that has begun goes on before another of theirs begins."""
        return next((user for user in self._new if user not in self._rotation), None)

    def _tick(self, began: float, used: float) -> None:
        now, self._ticking = self._clock(), False
        most = IDLE_SHARE * TICK_SECONDS
        idle = self._cpu() - used < most and now - began < TICK_SECONDS + most
        self._slots = {ticket: at for ticket, at in self._slots.items() if not idle and now - at < LONGEST_SECONDS}
        self._serve()
