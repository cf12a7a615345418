"""Skills are narrow, typed and size-bounded."""

from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, create_model

from locum import Answer, Specialist, Turn
from locum.contract.errors import InvalidEstate


class Row(BaseModel):
    cells: list[str]


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


@pytest.mark.parametrize(
    ("way", "code"), [("wider", "invalid_answer"), ("long", "answer_too_large"), ("huge", "answer_too_large")]
)
def test_a_specialist_refuses_its_own_answer_beyond_the_declaration(library, way, code):
    result = library.ask(f"misbehave in the way called {way}")
    assert (result.status, result.answers[0].error.code, result.answers[0].facts) == ("failed", code, {})


@pytest.mark.parametrize(
    "reply",
    [{"facts": {"everything": 1}}, {"facts": {"millimetres": list(range(21))}}, {"facts": {"millimetres": {"a": 1}}}],
)
def test_the_assistant_refuses_facts_that_a_peer_did_not_register(faked, reply):
    faked.weather.answers("Dry.", **reply)
    result = faked.estate.ask("forecast for Ludlow")
    assert (result.status, result.answers[0].facts) == ("failed", {})


@pytest.mark.parametrize("kind", [dict[str, str], Any, Row, list[Row], list[list[int]], list[dict[str, int]]])
def test_facts_that_could_hold_a_table_cannot_be_declared(kind):
    facts = create_model("Facts", rows=(kind, ...))

    async def dump(turn: Turn) -> Answer[facts]:
        """Everything."""

    with pytest.raises(InvalidEstate, match="decisions, not data"):
        Specialist("a", "A.").skill(scope="s", examples=["dump it"])(dump)


def test_open_facts_and_open_arguments_cannot_be_declared():
    async def loose(turn: Turn) -> Answer[Open]:
        """Anything."""

    async def query(turn: Turn, **filters: str) -> Answer:
        """Anything."""

    for function, cause in ((loose, "allow extra fields"), (query, "must name each of its arguments")):
        with pytest.raises(InvalidEstate, match=cause):
            Specialist("a", "A.").skill(scope="s", examples=["go"])(function)


def test_the_demos_longest_lists_stay_within_the_bounds(real):
    for question in ("which products have fewer than 100000 in stock", "find Classic Cars", "orders from customer 141"):
        [answer] = real.ask(question).answers
        assert answer.error is None
        assert 0 < max(len(value) for value in answer.facts.values() if isinstance(value, list)) <= 20
