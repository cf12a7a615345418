"""Arguments are read from a schema and examples alone, here without an encoder."""

import asyncio
from datetime import date
from decimal import Decimal
from threading import current_thread, main_thread
from typing import Annotated, Literal

import pytest
from pydantic import Field, create_model

from locum.routing.english.dates import TODAY
from locum.routing.index import Index
from locum.routing.router import choose
from locum.routing.target import Target
from locum.service.readers import reading_of


def target(key, examples, **arguments):
    return Target.of(key, key, examples, create_model(key, **arguments).model_json_schema())


Flight = Annotated[str, Field(pattern=r"^[A-Z]{2}\d{3}$")]
INDEX = Index(
    [
        target("gate", ["which gate is {flight} at", "gate for flight {flight}"], flight=Flight),
        target("landed", ["has {flight} landed", "when did flight {flight} land"], flight=Flight),
        target("miles", ["how many miles has {flyer} earned", "miles of {flyer}"], flyer=str),
        target("lounge", ["is there a lounge at {airport}", "lounge hours at {airport}"], airport=str),
        target(
            "seats",
            ["are there {count} {cabin} seats on {day}"],
            count=int,
            cabin=Literal["first", "economy"],
            day=date,
        ),
        target("fares", ["fares under {budget}", "cheap fares below {budget}"], budget=Decimal),
    ]
)


def calls(text):
    chosen = choose(INDEX.rank(INDEX.read(text), None))
    return [(each.target, *call.values()) for each in chosen for call in each.calls]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("which gate is ba117 at?", [("gate", "BA117")]),
        ("wat gate is BA117 at pls", [("gate", "BA117")]),
        ("has BA117 or LH400 landed", [("landed", "BA117"), ("landed", "LH400")]),
        ("has BA117 landed, and which gate is it at?", [("landed", "BA117"), ("gate", "BA117")]),
        ("how many miles has José O'Neill earned?", [("miles", "José O'Neill")]),
        ("how many miles has ines duarte earnd curently", [("miles", "ines duarte")]),
        ('miles of "Gate and Land"', [("miles", "Gate and Land")]),
        ("are there 4 economy seats on 2027-03-01", [("seats", 4, "economy", "2027-03-01")]),
        ("fares under $1,200.50", [("fares", "1200.50")]),
        ("Before I ring the lounge, has BA117 landed?", [("landed", "BA117")]),
        (
            "Ines Duarte is calling. Is there a lounge at Porto, and how many miles has she earned?",
            [("lounge", "Porto"), ("miles", "Ines Duarte")],
        ),
        ("miles of mini, and has BA117 landed", [("miles", "mini"), ("landed", "BA117")]),
        ("miles of Lounge of Kings", [("miles", "Lounge of Kings")]),
        ("good morning!", []),
        ("BA117", []),
    ],
)
def test_a_message_becomes_calls(text, expected):
    assert calls(text) == expected


def test_a_request_without_its_argument_says_what_is_missing():
    [chosen] = choose(INDEX.rank(INDEX.read("which gate is it at"), None))
    assert (chosen.target, chosen.missing) == ("gate", ("flight",))


@pytest.mark.parametrize("piece", ["has BA117 landed, ", "S1_1,", "Ada King and ", "'a ", "7 ", "ab", "a/b."])
def test_no_more_is_read_of_a_message_that_is_four_times_as_long(piece):
    short, long = (INDEX.read(piece * (size // len(piece))) for size in (2000, 8000))
    assert (len(long.whole.words) <= len(short.whole.words) + 4, len(long.clauses) < 80) == (True, True)


def test_a_request_is_found_at_either_end_of_a_long_message():
    rows = "1,2,3\n" * 1000
    assert calls(f"Has BA117 landed?\n{rows}. Which gate is LH400 at?") == [("landed", "BA117"), ("gate", "LH400")]


@pytest.mark.parametrize(("characters", "on_the_loop"), [(30, True), (300, False), (3000, False)])
def test_only_a_short_message_is_read_on_the_event_loop(characters, on_the_loop):
    async def read():
        TODAY.set(date(2030, 1, 1))
        return await reading_of("x" * characters, lambda: (current_thread() is main_thread(), TODAY.get()))

    assert asyncio.run(read()) == (on_the_loop, date(2030, 1, 1))
