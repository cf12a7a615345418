"""A message as parts, each with the condition that governs it spelt out."""

from collections.abc import Generator, Iterator, Sequence
from typing import TypeVar

from locum.routing.accounting.nearness import is_worded_as
from locum.routing.english.operators import Part, is_elliptic, is_negated, last_question, says_which_way
from locum.routing.english.references import asks_something
from locum.routing.index import Index
from locum.routing.router import Ranking, choose
from locum_agents.assistant.planning.composing.conditions import ConditionReader

T = TypeVar("T")
Ranked = Generator[str, Ranking, T]
"""Work that yields each text which it needs ranked. It does no I/O of its own, so it can run in any thread."""


def with_their_conditions(parts: Sequence[Part], conditions: ConditionReader, last_message: str) -> list[Part]:
    """ "If so" and "if it has not" stand for the question or the condition before them."""
    index, spelt = conditions.meanings.directory.index, list[Part]()
    for part in parts:
        before, said = spelt[-1] if spelt else Part(last_message), index.whole(part.condition)
        opening, question = ("", before.condition) if before.condition else last_question(before.text)
        turned = is_negated(index.whole(question))
        # After "has it not left?", neither "so" nor "not" is a plain answer.
        plain = not turned or (before.condition and says_which_way(said))
        if not (part.condition and is_elliptic(said) and plain and question and conditions.is_one(question)):
            spelt.append(part)
            continue
        if spelt and not before.condition:
            spelt[-1:] = _unless_idle(opening, index)
        spelt.append(Part(part.text, question, part.negated ^ is_negated(said) ^ turned))
    return spelt


def _unless_idle(text: str, index: Index) -> Iterator[Part]:
    said = index.whole(text)
    yield from [Part(text)] if said.mentions or asks_something(said.words) else []


def with_their_requests(parts: Sequence[Part], index: Index) -> Ranked[list[Part]]:
    """In "Ada wants two. Book them if there is room.", the change that the condition governs is in the part before."""
    joined: list[Part] = []
    for part in parts:
        if part.condition and part.text and joined and not joined[-1].condition:
            before = choose((yield joined[-1].text))
            own = choose((yield part.text)) if len(before) == 1 and before[0].writes else None
            if own is not None and all(each.target == before[0].target and each.missing for each in own):
                only_points = not own and is_worded_as(index.whole(part.text), index.target(before[0].target))
                if only_points or (own and all(each.calls[0].items() <= before[0].calls[0].items() for each in own)):
                    part = part._replace(text=joined.pop().text)
        joined.append(part)
    return joined
