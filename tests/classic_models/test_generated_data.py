import pytest

from locum_agents.classic_models.data import tables
from locum_agents.classic_models.data.generator import generate


@pytest.mark.parametrize(
    ("order", "verdict", "steps"),
    [
        (10248, "no", ["cancelled", None]),
        (10401, "no", ["on_hold", None]),
        (10424, "no", [None, "short"]),
        (10425, "yes", [None, None]),
    ],
)
def test_the_orders_that_the_docs_name(demo, order, verdict, steps):
    result = demo.ask(f"can we ship order {order}?")
    assert (result.verdict, [answer.reason for answer in result.answers]) == (verdict, steps)


def test_the_customer_sign_in_has_orders_of_its_own(demo):
    assert demo.ask("show me the orders of customer 141", "customer").answers[0].facts["order_count"] > 0


def test_a_seed_fixes_the_data():
    assert generate(7) == generate(7) != generate(8)


@pytest.mark.parametrize(("seed", "scale"), [(1, 1), (2, 1), (3, 20)])
def test_any_seed_and_scale_give_a_consistent_company(seed, scale):
    company = generate(seed, scale)
    assert len(company[tables.orders]) == scale * len(generate()[tables.orders])
    for table, rows in company.items():
        assert len({tuple(row[column.name] for column in table.primary_key) for row in rows}) == len(rows)
        for key in table.foreign_keys:
            known = {row[key.column.name] for row in company[key.column.table]}
            assert {row[key.parent.name] for row in rows} - {None} <= known
    for named in (tables.customers, tables.products):
        assert len({row["name"] for row in company[named]}) == len(company[named])
    orders = {row["number"]: row for row in company[tables.orders]}
    assert orders[10248]["status"] == "Cancelled"
    assert all(row["ordered_on"] <= (row["shipped_on"] or row["required_by"]) for row in orders.values())
