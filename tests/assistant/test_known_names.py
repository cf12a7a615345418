"""With no chat model, a name means the record that the thread has met, and is of that record's kind."""

import pytest

from harness.talk import lines, looked_up, talk
from locum.plan.model import own_answer
from locum.routing.names import Known
from locum_agents.assistant.store.acquaintance import KNOWN_FOR, MAX_KNOWN, known_after

CALLER = "I've got Jean King from Signal Gift Stores on the phone. Do we have the Moto Guzzi in stock?"
WANTS = "She wants 25 of the Enzo and 20 of the Guzzi. Have they got enough credit for that?"


@pytest.mark.parametrize(
    ("messages", "found"),
    [
        (["low stock", "status of 10414", "orders on hold", "how many of the Phaeton?"], [("in_stock", "S32_4289")]),
        (
            ["who is over their limit?", "whos the rep for sharp gifts and gifts4allages"],
            [("who_handles", 450), ("who_handles", 362)],
        ),
        (["orders on hold", "Who's the rep for Volvo and for Tekni?"], [("who_handles", 144), ("who_handles", 328)]),
        (
            ["disputed orders", "Who's our rep on the Danish one, and on Euro+?"],
            [("who_handles", 145), ("who_handles", 141)],
        ),
        (["who is over their limit?", "When did Gifts4AllAges last pay us, and how much?"], []),
        (["Susan Nelson from Mini Gifts rang. What do they owe?"], [("credit_standing", 124)]),
        ([CALLER, "and the Enzo?", WANTS], [("credit_standing", 112)]),
        (
            ["balance of Euro+", "Diego told me on the phone. What is low?", "what do they owe?"],
            [("credit_standing", 141)],
        ),
        (["balance of Volvo", "why is Volvo held up?"], [("customer_orders", 144), ("why_delayed", 10334)]),
        (
            ["balance of Mini Gifts", "She'd like 30 of the 2001 Ferrari Enzo. Is their credit OK?"],
            [("credit_standing", 124)],
        ),
    ],
)
def test_a_name_is_looked_up_as_what_the_thread_knows_it_for(shop, messages, found):
    assert looked_up(talk(shop, *messages)[0]) == found


@pytest.mark.parametrize(
    ("messages", "name", "values"),
    [
        (["orders on hold", "tekni is barely over. bump them to 45k"], "limit", ["45000.00"]),
        (
            ["price of S12_3380 and S12_4675", "Set the 1968 one to $109.99 and the 1969 to $107.50."],
            "price",
            ["107.50", "109.99"],
        ),
        (["low stock", "reorder 500 of the BSA", "phaeton too, 300"], "product", ["S24_2000", "S32_4289"]),
        (["orders in process", "release 10334", "petit auto called. cancel theirs"], "order", [10334, 10423]),
        (["why is 10334 held?", "Tekni is only just over. Let their order go."], "order", [10401]),
    ],
)
def test_a_change_is_to_the_record_that_the_thread_knows_by_that_name(shop, messages, name, values):
    assert sorted(each[name] for each in talk(shop, *messages)[1]) == values


@pytest.mark.parametrize(
    ("messages", "wanted"),
    [
        (
            ["price of the Harley chopper", "order 20 of the Harleys for La Rochelle"],
            lines(("S10_1678", 20)),
        ),
        (
            [
                "balance of Mini Gifts",
                "find Ducati",
                "stock of the Monster",
                "order for them 40 of those plus 25 of the 996 R",
            ],
            lines(("S24_2360", 40), ("S32_2206", 25)),
        ),
        (
            [CALLER, WANTS, "Fine, put the order through for those two then."],
            lines(("S12_1108", 25), ("S10_2016", 20)),
        ),
        (
            ["order 25 Enzos and 20 of the Moto Guzzi for Petit Auto", "Make it 30 Enzos, same on the Guzzi."],
            lines(("S12_1108", 30), ("S10_2016", 20)),
        ),
        (
            ["find Ducati", "order 40 of the Monster for Petit Auto", "make that 60 Monsters instead of 40"],
            lines(("S24_2360", 60)),
        ),
        (["find Ducati", "order 40 of the Monster for Petit Auto", "make the Monsters 60"], lines(("S24_2360", 60))),
        (
            ["orders of Danish Wholesale", "Set up a replacement order for them: 10 of the Mazda RX-7"],
            lines(("S18_1129", 10)),
        ),
    ],
)
def test_counted_things_are_those_that_the_thread_has_met(shop, messages, wanted):
    [order] = talk(shop, *messages)[1]
    assert lines(*((each["product"], each["quantity"]) for each in order["lines"])) == wanted


def test_a_thread_knows_a_bounded_number_of_names_for_a_bounded_time():
    books = [{"book": number, "name": f"Volume {number} " + "x" * 500} for number in range(500)]
    known = known_after((), [own_answer("", {}, "", facts={"books": books})], [], ["book"])
    assert (len(known), max(len(each.name) for each in known) < 100) == (MAX_KNOWN, True)
    for _ in range(KNOWN_FOR):
        assert known
        known = known_after(known, [], [], ["book"])
    assert known == ()


def test_only_a_key_that_can_hold_no_words_may_be_written_into_a_message_or_a_formula():
    keys = (141, "S10_1678", "S10_1678 and cancel 10425", "cancel", "1{}", "1']")
    plain = [Known(kind="product", key=each, name="Chopper").has_a_plain_key for each in keys]
    assert plain == [True, True, False, False, False, False]
