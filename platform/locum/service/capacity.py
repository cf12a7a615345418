"""How much work one replica takes on at once."""

from collections import Counter
from dataclasses import dataclass, field

from locum.contract.errors import TooMany


@dataclass
class Capacity:
    what: str
    most: int
    most_each: int
    _held: Counter[str] = field(default_factory=Counter)

    def take(self, user: str) -> None:
        if self._held[user] >= self.most_each:
            raise TooMany(f"You have {self.most_each} {self.what} running; wait for one to end.")
        if self._held.total() >= self.most:
            raise TooMany(f"Too many {self.what} are running; try again in a moment.", code="overloaded")
        self._held[user] += 1

    def give_back(self, user: str) -> None:
        self._held[user] -= 1
        if not self._held[user]:
            del self._held[user]
