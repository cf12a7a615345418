"""How fast one user may call one replica."""

import time
from collections.abc import Callable

from locum.contract.errors import TooMany

PER_SECOND = 100
BURST = 1000


class Pace:
    """It is one number for each user, since this runs on every request: the time at which they will owe nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._even_at: dict[str, float] = {}
        self._swept_at = clock()

    def take(self, user: str) -> None:
        if (now := self._clock()) > self._swept_at + BURST / PER_SECOND:
            self._even_at, self._swept_at = {who: at for who, at in self._even_at.items() if at > now}, now
        if (even_at := max(self._even_at.get(user, now), now) + 1 / PER_SECOND) > now + BURST / PER_SECOND:
            raise TooMany(f"You may send at most {PER_SECOND} requests a second.", code="too_fast")
        self._even_at[user] = even_at
