from contextvars import copy_context
from datetime import date
from decimal import Decimal

import pytest

from locum.routing.english.dates import TODAY, read_date
from locum.routing.english.numbers import read_number
from locum.routing.lexicon import Vocabulary


def middle(said):
    return [word.text for word in Vocabulary([]).read(f"pay {said} now")][1:-1]


@pytest.mark.parametrize(
    ("said", "number"),
    [
        ("half a million", 500_000),
        ("two hundred and five", 205),
        ("hundred and twenty", 120),
        ("twenty-five thousand", 25_000),
        ("1.5 million", 1_500_000),
        ("3 lakh", 300_000),
        ("two dozen", 24),
        ("half a dozen", 6),
        ("eighteen hundred", 1800),
        ("one thousand", 1000),
        ("five grand", 5000),
    ],
)
def test_a_number_in_words_is_read_wholly(said, number):
    assert [read_number(each) for each in middle(said)] == [Decimal(number)]


@pytest.mark.parametrize(
    "said",
    ["one point five million", "two and a half thousand", "50 cents", "quarter of a million", "2 crore", "five six"],
)
def test_no_part_of_a_number_is_read_when_the_whole_cannot_be(said):
    assert [read_number(each) for each in middle(said)] == [None]


@pytest.mark.parametrize(
    ("said", "day"),
    [
        ("yesterday", "2026-03-10"),
        ("last Friday", "2026-03-06"),
        ("next Friday", "2026-03-13"),
        ("two days ago", "2026-03-09"),
        ("3 May", "2026-05-03"),
        ("March 2nd, 2025", "2025-03-02"),
        ("last week", None),
        ("on Friday", None),
        ("03/04/2026", None),
        ("31 February", None),
    ],
)
def test_a_date_is_read_only_if_it_is_one_certain_day(said, day):
    context = copy_context()
    context.run(TODAY.set, date(2026, 3, 11))
    assert [context.run(read_date, each) for each in middle(said)] == [day]


@pytest.mark.parametrize(
    ("said", "day"), [("3 May", "2025-05-03"), ("2 March", "2026-03-02"), ("on Friday", "2026-03-06")]
)
def test_a_day_that_is_known_to_be_past_is_the_last_that_was_called_so(said, day):
    context = copy_context()
    context.run(TODAY.set, date(2026, 3, 11))
    assert context.run(read_date, said, past=True) == day


def test_without_the_users_clock_only_a_full_date_is_read():
    assert [read_date("yesterday"), read_date("2026-03-10")] == [None, "2026-03-10"]
