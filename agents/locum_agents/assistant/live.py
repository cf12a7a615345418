"""A turn that runs in this process, and whoever follows it."""

import asyncio
from collections.abc import Callable

from locum.contract.errors import LocumError
from locum.contract.events import TurnEvent
from locum.contract.turn import TurnRequest, TurnResult

Emit = Callable[[TurnEvent], None]
Ending = asyncio.Task[TurnResult | LocumError]


class Live:
    def __init__(self, request: TurnRequest, start: Callable[[Emit], Ending]) -> None:
        self.request = request
        self._events: list[TurnEvent] = []
        self._followers: list[Emit] = []
        self.task = start(self.emit)

    def emit(self, event: TurnEvent) -> None:
        self._events.append(event)
        for follower in self._followers:
            follower(event)

    def follow(self, follower: Emit) -> Ending:
        """It is given every event so far, and then each new one."""
        for event in self._events:
            follower(event)
        self._followers.append(follower)
        return self.task
