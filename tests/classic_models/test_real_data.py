"""The demo on the real data, against SQL that shares nothing with it."""

import asyncio
import csv
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from harness import phrasings
from harness.needs import shared_data
from locum_agents.classic_models.sales import skills as sales_skills
from locum_agents.classic_models.supply import skills as supply_skills

SHIPPABLE = """
    SELECT orderNumber, status = 'In Process' AND NOT EXISTS (
        SELECT 1 FROM orderdetails d JOIN products USING (productCode)
        WHERE d.orderNumber = o.orderNumber AND CAST(quantityOrdered AS INT) > CAST(quantityInStock AS INT))
    FROM orders o
"""
BALANCES = """
    SELECT customerNumber, creditLimit,
        (SELECT TOTAL(quantityOrdered * ROUND(priceEach * 100)) FROM orders JOIN orderdetails USING (orderNumber)
         WHERE orders.customerNumber = c.customerNumber AND status != 'Cancelled')
        - (SELECT TOTAL(ROUND(amount * 100)) FROM payments p WHERE p.customerNumber = c.customerNumber)
    FROM customers c
"""


def query(sql):
    with closing(sqlite3.connect(":memory:")) as db:
        for file in shared_data("classicmodels").glob("*.csv"):
            header, *rows = csv.reader(file.read_text(encoding="utf-8").splitlines())
            db.execute(f"CREATE TABLE {file.stem} ({', '.join(header)})")
            db.executemany(f"INSERT INTO {file.stem} VALUES ({', '.join('?' * len(header))})", rows)
        return db.execute(sql).fetchall()


@pytest.mark.long
@pytest.mark.measure
def test_the_ship_check_is_right_for_every_order(real):
    expected = {order: "yes" if ships else "no" for order, ships in query(SHIPPABLE)}
    with ThreadPoolExecutor(3) as pool:
        verdicts = pool.map(lambda order: real.ask(f"can we ship order {order}?").verdict, expected)
        assert dict(zip(expected, verdicts, strict=True)) == expected
    assert len(expected) == 326
    assert [expected[order] for order in ("10248", "10425", "10401")] == ["no", "yes", "no"]


def test_the_ship_check_says_why_and_asks_both_at_once_without_a_chat_model(real, monkeypatch):
    both_asked, met = asyncio.Barrier(2), []

    def wait_for_the_other(specialist, name):
        skill = specialist.skills[name]

        async def function(turn, **arguments):
            await both_asked.wait()
            met.append(name)
            return await skill.function(turn, **arguments)

        monkeypatch.setitem(specialist.skills, name, replace(skill, function=function))

    wait_for_the_other(sales_skills.sales, "order_ready")
    wait_for_the_other(supply_skills.supply, "can_fulfil")
    result = real.ask("can we ship order 10248?")
    sales, supply = result.answers
    assert (sales.agent, sales.verdict, sales.facts["status"]) == ("sales", "no", "Cancelled")
    assert (supply.agent, supply.verdict, supply.facts["line_count"]) == ("supply", "yes", 14)
    assert result.message.startswith("No. Order 10248 is Cancelled.")
    assert sorted(met) == ["can_fulfil", "order_ready"]
    # The barrier puts both starts before both ends, however slow the machine is.
    assert max(sales.started_ms, supply.started_ms) <= min(sales.ended_ms, supply.ended_ms)
    assert (result.usage.chat_calls, result.usage.embedding_calls) == (0, 1)


def test_an_unknown_order_is_not_found_and_not_an_error(real):
    result = real.ask("can we ship order 99999?")
    assert (result.status, result.verdict) == ("answered", "unknown")
    assert result.message == "I cannot tell. Order 99999 was not found."


@pytest.mark.measure
def test_every_balance_is_right_and_three_customers_are_over(real):
    for customer, limit, cents in query(BALANCES):
        facts = real.ask(f"what is the balance of customer {customer}?").answers[0].facts
        assert (facts["balance"], facts["credit_limit"]) == (str(Decimal(int(cents)).scaleb(-2)), limit)
    over = real.ask("who is over their credit limit?").answers[0].facts["customers"]
    assert sorted(each["customer"] for each in over) == [328, 362, 450]


@pytest.mark.parametrize(
    ("typed", "customer"),
    [
        ("land of toys", 131),
        ("EURO+ SHOPPING CHANNEL", 141),
        ("Atelier grafique", 103),
        ("Saveley & Henriot", 146),
        ("toms spezialitaten", 259),
        ("Muscle Machine Inc.", 151),
        ("#328", 328),
    ],
)
def test_a_name_is_found_as_people_type_it(real, typed, customer):
    assert real.ask(f"who handles {typed}?").answers[0].facts["customer"] == customer


def test_an_ambiguous_name_comes_back_with_choices_and_the_reply_continues_the_task(real):
    asked = real.ask("how much does Mini owe?")
    [question] = asked.answers
    assert asked.status == "needs_the_user"
    assert all("Mini" in choice.label and choice.label in asked.message for choice in question.choices)
    [answer] = real.ask("the second one", thread_id=asked.thread_id).answers
    assert (answer.task_id, str(answer.facts["customer"])) == (question.task_id, question.choices[1].value)


def test_nine_in_ten_phrasings_reach_the_right_skills(real):
    """The phrasings are model-written, without sight of the skills' examples. Do not tune to them."""
    cases = phrasings.load(Path(__file__).with_name("phrasings.jsonl"))
    right = Counter(case["kind"] for case in cases if phrasings.is_right(case, real.ask(case["text"])))
    print(dict(right))
    assert Counter(case["kind"] for case in cases) == {"single": 100, "multi": 30, "none": 20}
    assert right["single"] >= 94
    assert right["multi"] >= 29
    assert right["none"] >= 18
