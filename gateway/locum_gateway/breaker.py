"""Leave an upstream alone for a while after it has failed again and again, or has asked for that."""

import time
from collections.abc import Callable

from locum.estate import gateway


class Breaker:
    def __init__(self, settings: gateway.Breaker, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._clock = clock
        self._failures = 0
        self._resting_until = 0.0

    @property
    def wait(self) -> float:
        return max(self._resting_until - self._clock(), 0)

    def admits(self) -> bool:
        """After a rest, one call tries the upstream, and the others wait for how that goes."""
        if self.wait:
            return False
        if self._failures >= self._settings.failures:
            self.rest(self._settings.rest_seconds)
        return True

    def succeeded(self) -> None:
        if self._failures >= self._settings.failures:
            self._resting_until = 0
        self._failures = 0

    def failed(self) -> None:
        self._failures += 1
        if self._failures >= self._settings.failures:
            self.rest(self._settings.rest_seconds)

    def rest(self, seconds: float) -> None:
        self._resting_until = max(self._resting_until, self._clock() + seconds)
