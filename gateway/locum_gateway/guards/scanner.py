"""Apply the detectors to a text, whole or as it arrives in pieces."""

from dataclasses import dataclass
from typing import NamedTuple

from locum.estate.config.gateway import Direction, GuardAction, Guards
from locum.service.errors import Refusal
from locum_gateway.guards.detectors import BUILT_IN, Detector, pattern_detector

CONTEXT = 16
MAX_HELD = 16_384


class Match(NamedTuple):
    start: int
    end: int
    guard: str
    action: GuardAction


def blocked(guard: str, direction: Direction) -> Refusal:
    what = "prompt" if direction == "prompts" else "reply"
    return Refusal(400, "guard_blocked", f"The guard {guard} blocked the {what}.", param=guard)


@dataclass(frozen=True)
class Scanner:
    direction: Direction
    detectors: tuple[tuple[str, GuardAction, Detector], ...]

    @staticmethod
    def of(guards: Guards, direction: Direction) -> "Scanner":
        every = [(name, getattr(guards, name), detector) for name, detector in BUILT_IN.items()]
        every += [(name, guard, pattern_detector(guard)) for name, guard in guards.patterns.items()]
        active = [
            (name, g.action, found) for name, g, found in every if g.action != "off" and direction in g.applies_to
        ]
        return Scanner(direction, tuple(active))

    def matches(self, text: str) -> list[Match]:
        return sorted(Match(*span, name, action) for name, action, each in self.detectors for span in each.find(text))

    def clean(self, text: str, hits: set[str]) -> str:
        """The text with its redactions. The guards that matched are added to `hits`."""
        return self.apply(text, self.matches(text), 0, len(text), hits)

    def apply(self, text: str, matches: list[Match], start: int, end: int, hits: set[str]) -> str:
        pieces = []
        for match in matches:
            hits.add(match.guard)
            if match.action == "block":
                raise blocked(match.guard, self.direction)
            if match.action == "redact":
                pieces += [text[start : match.start], f"[redacted: {match.guard}]"] if match.start >= start else []
                start = max(start, match.end)
        return "".join([*pieces, text[start:end]])


class Trickle:
    """One text of a stream. It holds back only the end that could still become a match."""

    def __init__(self, scanner: Scanner, hits: set[str]) -> None:
        self._scanner = scanner
        self._hits = hits
        self._context = ""
        self._held: list[str] = []
        self._size = 0
        self._next_look = 0

    def feed(self, piece: str) -> str:
        """What can be sent now."""
        self._held.append(piece)
        self._size += len(piece)
        # A long undecided stretch is looked at less and less often, which keeps the whole linear.
        return self._release(final=False) if self._size >= self._next_look else ""

    def flush(self) -> str:
        return self._release(final=True) if self._size else ""

    def _release(self, *, final: bool) -> str:
        text, start = self._context + "".join(self._held), len(self._context)
        cut = (
            len(text)
            if final
            else min((each.undecided(text) for *_, each in self._scanner.detectors), default=len(text))
        )
        cut = max(cut, start, len(text) - MAX_HELD)
        matches = [each for each in self._scanner.matches(text) if each.start >= start] if cut > start else []
        if not final:
            for match in reversed(matches):
                if match.start < cut <= match.end and len(text) - match.start <= 4 * MAX_HELD:
                    cut = match.start
        decided = [each for each in matches if each.start < cut]
        cut = max([cut, *(each.end for each in decided)])
        self._context, self._held, self._size = text[max(cut - CONTEXT, 0) : cut], [text[cut:]], len(text) - cut
        self._next_look = self._size + self._size // 8 if self._size > 256 else 0
        return self._scanner.apply(text, decided, start, cut, self._hits)
