"""Decide which readings of a message to act on."""

from collections.abc import Sequence

from locum.routing.candidates import Candidate
from locum.routing.index import Matches

CLOSE = {False: 0.02, True: 0.1}
"""How near another reading of the same words must be for the two to be in doubt: for reads, and for writes."""
FURTHER = 0.3
"""What each further request has to earn, so that a passing remark does not become one."""


def choose(matches: Matches) -> list[Candidate]:
    """The best set of readings that do not overlap, in the order of the message."""
    candidates = matches.candidates
    best: dict[int, tuple[float, list[Candidate]]] = {0: (0.0, [])}
    for candidate in sorted(candidates, key=lambda each: each.end):
        if candidate.score <= FURTHER:
            continue
        total, chosen = max((entry for end, entry in best.items() if end <= candidate.start), key=lambda e: e[0])
        total += candidate.score - FURTHER
        if total > best.get(candidate.end, (0.0, []))[0]:
            best[candidate.end] = (total, [*chosen, candidate])
    _, chosen = max(best.values(), key=lambda entry: entry[0])
    if chosen:
        return [_rebound(each, chosen) for each in chosen]
    top = max(candidates, key=lambda each: each.score, default=None)
    return [top] if top and top.score >= matches.floor else []


def _rebound(candidate: Candidate, chosen: Sequence[Candidate]) -> Candidate:
    """A pronoun does not mean a name that another request has taken as a different kind of thing."""
    taken = {
        str(value): name
        for each in chosen
        for call in each.calls
        for name, value in call.items()
        if name not in each.borrowed
    }
    meant = {
        name: min(options, key=lambda option: (taken.get(str(option), name) != name, str(option) not in taken))
        for name, options in candidate.borrowed.items()
    }
    return candidate.model_copy(update={"calls": tuple(call | meant for call in candidate.calls)})


def rivals(chosen: Candidate, matches: Matches) -> list[Candidate]:
    """Other readings of the same words that are about as good."""
    found = {
        each.target: each
        for each in reversed(matches.candidates)
        if (each.start, each.end) == (chosen.start, chosen.end)
        and each.target != chosen.target
        and not each.withheld
        and each.score >= max(matches.floor, chosen.score - CLOSE[chosen.writes or each.writes])
    }
    return sorted(found.values(), key=lambda each: -each.score)[:2]
