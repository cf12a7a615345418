"""Selection and sums, which code does."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.contract.answer import Reply
from locum.plan.arguments import Words, role_of
from locum.plan.formula import Formula, clock
from locum.plan.functions import BadFormula
from locum.plan.model import Condition
from locum.plan.values import Found, is_inert, packed, typed, unpacked

MONEY = {"type": "string", "format": "decimal"}
ROW = {
    "loan": {"type": "integer"},
    "fee": MONEY,
    "due": {"type": "string", "format": "date"},
    "title": {"type": "string"},
}
SCHEMA = {"properties": {"loans": {"type": "array", "items": {"properties": ROW}}}}
LOANS = [
    {"loan": 1, "fee": "0.10", "due": "2030-01-31", "title": "Emma"},
    {"loan": 2, "fee": "0.20", "due": "2029-12-24", "title": "Ulysses"},
]
FRIDAY = datetime(2030, 1, 4, 12, tzinfo=UTC)


def value(text):
    facts = typed({"loans": LOANS}, SCHEMA)
    return Formula(text=text, steps={"a": "1"}).evaluate(lambda _step: facts, clock(FRIDAY)).value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(l.fee for l in a.loans)", Decimal("0.3")),
        ("a.loans[0].fee == 0.1", True),
        ("round(2.675, 2)", Decimal("2.68")),
        ("max(a.loans, key=lambda l: l.due).loan", 1),
        ("[l.loan for l in sorted(a.loans, key=lambda l: l.fee, reverse=True)]", [2, 1]),
        ("[l.loan for l in a.loans if l.due < '2030-01-01']", [2]),
        ("[l.loan for l in a.loans if 'ULY' in l.title]", [2]),
        ("max([l for l in a.loans if l.fee > 1], key=lambda l: l.fee)", None),
        ("unique([l.due.year > 2000 for l in a.loans])", [True]),
        ("today - a.loans[1].due", 11),
        ("now - (now - hours(36))", Decimal("1.5")),
        ("today - a.loans[1].due > days(10)", True),
        ("[len(g.items) for g in groups(a.loans, key=lambda l: l.fee > 0)]", [2]),
        ("today - days(1)", date(2030, 1, 3)),
        ("next_weekday(today, 'Friday')", date(2030, 1, 11)),
        ("last_weekday(today, 'monday')", date(2029, 12, 31)),
        ("add_months(a.loans[0].due, 1)", date(2030, 2, 28)),
    ],
)
def test_a_formula_is_exact(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "a.__class__",
        "a.loans[0].title.upper()",
        "a.loans[0].title + 'x'",
        "a.loans[0].title[0:3]",
        "f'{a}'",
        "9 ** 9 ** 9",
        "[0] * 10000000000",
        "1 / 0",
        "{a.loans[0].title: 1}",
        "(lambda f: f(f))(lambda f: f(f))",
        "[[[[[[1 for a in X] for a in X] for a in X] for a in X] for a in X] for a in X]".replace("X", str([1] * 12)),
        "(" * 300,
        "sum",
        "[c for c in a.loans[0].title]",
        "[x for x, y, z, w in [a.loans[0].title]]",
        "sorted(a.loans[0].title)",
        "max(a.loans[0].title)",
        "unique(a.loans[0].title)",
        "a.loans[0].loan == 'one'",
        "1e999",
        "99999999999 * 99999999999",
        "1e-30 * 1e-30",
        "+".join("1" * 450),
        "lambda x: x",
        "days(1)",
        "[[[w for i in w] for w in [[v for i in v]]] for v in [X]]".replace("X", str([1] * 99)),
    ],
)
def test_nothing_is_run_built_or_left_to_grow(text):
    with pytest.raises(BadFormula):
        value(text)


@given(
    st.lists(
        st.sampled_from(
            [*"()[].,+-*/<1 ", "a", "loans", "fee", "max", "round", "days", " for l in ", "today", "'x'", "1e400"]
        ),
        max_size=12,
    )
)
def test_any_formula_has_a_value_or_a_named_fault(pieces):
    try:
        found = value("".join(pieces))
    except BadFormula as error:
        found = str(error)
    assert "Emma" not in str(found) or not isinstance(found, str)


def test_a_key_stays_one_when_it_is_picked_or_stored_and_not_when_it_is_worked_out():
    kept = unpacked(packed(value("min(a.loans, key=lambda l: l.fee)")))
    assert (kept, isinstance(kept["loan"], Found)) == (typed({"loans": LOANS}, SCHEMA)["loans"][0], True)
    assert not isinstance(value("a.loans[0].loan + 0"), Found)


@pytest.mark.parametrize(
    ("pattern", "inert"),
    [
        (r"^#?W\d{7}$", True),
        (r"^[A-Z]{2}\d{3,8}$", True),
        (r"^(credit_card|paypal)_\d+$", True),
        (r"^[0-9a-f]{32}$", True),
        (r"^\w+$", False),
        (r"^[a-z_]{1,30}$", False),
        (r"^.{1,40}$", False),
        (r"\d{5}", False),
        (r"^(go|to|and|the|all| )+$", False),
    ],
)
def test_a_pattern_is_inert_if_it_leaves_no_room_for_a_sentence(pattern, inert):
    assert is_inert({"type": "string", "pattern": pattern}) is inert


@pytest.mark.parametrize(
    ("wanted", "holds"),
    [
        (10.0, True),
        ("10.00", True),
        ("10", True),
        ({"below": 10}, False),
        ({"at_least": 10, "at_most": "10.5"}, True),
        ({"above": 9.99}, True),
        ({"not": 10}, False),
    ],
)
def test_a_condition_compares_by_type(wanted, holds):
    answer = Reply(message="", facts={"fee": "10.00"})
    assert Condition(facts={"fee": wanted}).holds(answer, {"properties": {"fee": MONEY}}) is holds


@pytest.mark.parametrize(
    ("said", "given", "held"),
    [
        ("close w6247578 please", "#W6247578", True),
        ("注文10425をキャンセル", 10425, True),
        ("1.200,50 Euro", "1200.5", True),
        ("1 200,50 €", 1200.5, True),
        ("Zoës Konto", "Zoe", True),
        ("close 10425", 425, False),
        ("close 10,425", "425", False),
        ("close 10425", "1042", False),
        ("the minimum", "Mini", False),
        ("close W6247578", "#W624757", False),
    ],
)
def test_a_value_stands_in_the_users_words_whatever_its_form(said, given, held):
    assert Words(said).hold(given) is held


def test_what_a_schema_leaves_open_picks_a_record_in_a_write():
    schemas = [{"type": "string"}, {"type": "integer"}, {"type": "integer", "x-picks": False}, {"enum": ["M"]}]
    assert [role_of(each, writes=True) for each in schemas] == ["key", "count", "amount", "free"]
