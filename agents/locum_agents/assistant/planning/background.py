"""What is said beside a request for a change: it asks for no look-up, and it may be the change's note."""

from collections.abc import Sequence
from dataclasses import replace

from locum.routing.accounting.leftovers import Reckoning
from locum.routing.accounting.nearness import DOUBTFUL, LIKE_AN_EXAMPLE
from locum.routing.candidates import Candidate
from locum.routing.english.stance import asks_openly
from locum.routing.english.words import keys
from locum.routing.index import Index
from locum.routing.target import Shape


def without_background(
    chosen: Sequence[Candidate], found: Reckoning, words: str
) -> tuple[Sequence[Candidate], Reckoning]:
    """Before a clear request for a change, a statement that is only a little like a look-up asks for none."""
    change = next((each for each in chosen if each.writes and each.score > DOUBTFUL and not each.withheld), None)
    if change is None or "?" in words:
        return chosen, found
    before = (each for each in chosen if each.end < change.start and each.score < LIKE_AN_EXAMPLE)
    faint = [each for each in before if not (each.writes or asks_openly(each.text))]
    idle = (each.text for each in faint if not any(str(value) in each.text for value in change.calls[0].values()))
    return [each for each in chosen if each not in faint], replace(found, passed_over=(*idle, *found.passed_over))


def with_a_reason(chosen: Sequence[Candidate], found: Reckoning, index: Index) -> tuple[Sequence[Candidate], Reckoning]:
    """What is remarked beside one change is its note, if it takes one and has none yet."""
    remarks = [each for each in found.passed_over if len(keys(each)) > 2]
    if len(chosen) != 1 or not (remarks and chosen[0].writes) or chosen[0].withheld:
        return chosen, found
    [change], note = chosen, "; ".join(remarks)
    for each in (each for each in index.target(change.target).parameters if each.shape is Shape.PROSE):
        if each.name not in change.calls[0] and len(note) <= each.schema["maxLength"]:
            noted = change.model_copy(update={"calls": tuple(call | {each.name: note} for call in change.calls)})
            return [noted], replace(found, passed_over=tuple(p for p in found.passed_over if p not in remarks))
    return chosen, found
