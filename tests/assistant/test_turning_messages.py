"""With no chat model: messages that turn from one thing to another, or hold words that only look like names."""

import pytest

from harness.talk import lines, looked_up, talk

ENZO, SPIDER = "set the price of the Enzo to 210", "set the price of the 360 Spider to 170"
HELD, DISPUTED = "which orders are on hold?", "which orders are disputed?"


def waiting(shop, messages, *names):
    return sorted(tuple(each.get(name) for name in names) for each in talk(shop, *messages)[1])


@pytest.mark.parametrize(
    ("messages", "left"),
    [
        ([ENZO, "Scrap that. Put the Titanic up to 105."], [("S700_3505", "105.00")]),
        (
            [ENZO, SPIDER, "Make the Titanic $105. And drop the Enzo price change."],
            [("S18_3232", "170.00"), ("S700_3505", "105.00")],
        ),
        (
            [ENZO, "Actually make it 215, and put the Titanic up by $5."],
            [("S12_1108", "215.00"), ("S700_3505", "105.17")],
        ),
        ([ENZO, SPIDER, "Scrap the Enzo increase. Leave the Spider change as it is."], [("S18_3232", "170.00")]),
        ([ENZO, "Not the Enzo again. Which orders are on hold?"], [("S12_1108", "210.00")]),
        (
            [ENZO, "Take 10% off the Titanic and the Mayflower."],
            [("S12_1108", "210.00"), ("S700_1938", "77.95"), ("S700_3505", "90.15")],
        ),
        (
            ["I want the price of the Titanic and the Mayflower cut by 10%."],
            [("S700_1938", "77.95"), ("S700_3505", "90.15")],
        ),
    ],
)
def test_a_message_can_take_one_proposal_back_and_ask_for_another(shop, messages, left):
    assert waiting(shop, messages, "product", "price") == left


@pytest.mark.parametrize(
    ("messages", "orders"),
    [
        (["release 10414, 10407 and 10401", "Only 10401. Withdraw the other two."], [10401]),
        (["release 10407", "No, don't release anything! I only wanted to know why 10407 is on hold."], []),
        (["resolve 10406", "resolve 10415", "Scrap the earlier one without the note."], [10406, 10415]),
        ([HELD, "Are those customers over their limit?", "Release the Volvo one."], [10334]),
        (
            [DISPUTED, "why is each disputed?", "I spoke to Diego at Euro+ last night. Close theirs out as resolved."],
            [10417],
        ),
        (["Now the disputes. FedEx has paid, so close it."], []),
        (["why is 10407 on hold?", "Tekni paid 2000", "Release their order."], [10401]),
        (
            ["release 10401", "Volvo has an order on hold. Where does their credit stand?", "Release it."],
            [10334, 10401],
        ),
        (
            ["status of 10400", "Last one is Signal Gift Stores. Their latest order arrived crushed. Dispute it."],
            [10346],
        ),
        (["status of 10425", "Their February delivery was broken, so open a dispute on that one."], [10375]),
        (["why is it held?", "10407 for the hold, 10400 for the ship date."], []),
    ],
)
def test_a_change_is_made_to_the_order_that_the_thread_has_come_to(shop, messages, orders):
    assert sorted(each["order"] for each in talk(shop, *messages)[1] if "order" in each) == orders


@pytest.mark.parametrize(
    ("message", "note"),
    [
        (
            "Mark it resolved with a note that we replace the models free of charge.",
            "we replace the models free of charge",
        ),
        ("Resolve it and note that replacements go out soon.", "replacements go out soon"),
        ("Resolve it, note: scales were as ordered, no credit due.", "scales were as ordered, no credit due"),
    ],
)
def test_a_note_is_the_words_after_those_that_announce_it(shop, message, note):
    result, left = talk(shop, "why is 10417 disputed?", message)
    assert ([each["resolution"] for each in left], len(result.answers)) == ([note], 1)


def test_a_request_that_goes_further_takes_the_place_of_its_proposal(shop):
    assert waiting(shop, ["resolve 10415", "Resolve 10415 with the note that the scales were right"], "resolution") == [
        ("the scales were right",)
    ]


def test_a_correction_finds_its_proposal_among_several_and_keeps_what_it_does_not_change(shop):
    messages = [
        "Tekni paid 20,000, and Sharp Gifts sent 12,450.50, cheque SG10442.",
        "Sorry, misread the Sharp cheque. It is 12,540.50.",
    ]
    assert waiting(shop, messages, "amount", "reference") == [("12540.50", "SG10442"), ("20000.00", None)]


def test_a_payments_day_without_a_year_is_in_the_past(shop):
    [payment] = talk(shop, "Record 500 from Tekni, dated 31 December")[1]
    assert payment["paid_on"].endswith("-12-31")


def test_what_was_just_asked_about_goes_on_the_order_with_what_is_added(shop):
    _, [order] = talk(
        shop,
        "Petit Auto want 20 of the Enzo. Do we have them?",
        "Put that order in for Petit Auto, and add 10 of the Titanic.",
    )
    assert lines(*((each["product"], each["quantity"]) for each in order["lines"])) == lines(
        ("S12_1108", 20), ("S700_3505", 10)
    )


@pytest.mark.parametrize(
    ("messages", "skill", "records"),
    [
        (
            [HELD, "why is the Volvo one held?", "Are they over the limit? And what about the other three?"],
            "credit_standing",
            [144, 362, 450, 328],
        ),
        (
            [
                "which orders are in process?",
                "Do we have the stock for 10420, 10421 and 10423?",
                "And the other three?",
            ],
            "can_fulfil",
            [10425, 10424, 10422],
        ),
        ([DISPUTED, "Who handles the Danish one? Who handles the Euro+ one?"], "who_handles", [145, 141]),
        (["I have pallets for 10414 and 10407 in the bay. Why haven't they gone?"], "why_delayed", [10414, 10407]),
        (["orders of Danish Wholesale", "No, the earlier one, 10327"], "order_status", [10327]),
        (["status of 10417", "Have they had any orders disputed or cancelled?"], "order_status", [10417, 10262]),
        (["dispute 10375", "Who looks after them?"], "who_handles", [119]),
        (
            ["order 20 Titanic and 15 Mayflower for Petit Auto", "Have we got enough stock of both?"],
            "in_stock",
            ["S700_3505", "S700_1938"],
        ),
        (["How are we for stock on trains?"], "in_stock", ["S18_3259", "S50_1514", "S32_3207"]),
        (["balance of Sharp Gifts", "Who is their rep, so I can get them to call Sue?"], "who_handles", [450]),
        (
            ["I'm covering for Steve Patterson. Petit Auto have emailed. What have they got open?"],
            "customer_orders",
            [314],
        ),
        (
            ["She asked whether Tekni owe us anything. Do they? Could you check for me, please?"],
            "credit_standing",
            [328],
        ),
    ],
)
def test_each_look_up_is_about_what_its_own_words_point_at(shop, messages, skill, records):
    assert [record for asked, record in looked_up(talk(shop, *messages)[0]) if asked == skill] == records


def test_a_word_that_names_nobody_is_passed_over_and_the_user_is_told(shop):
    result, left = talk(shop, "balance of Tekni", "Juri there says they have sent a cheque for $9,000. Can you log it?")
    assert [each["customer"] for each in left] == [328]
    assert result.notices == ("I found nothing called \u201cJuri\u201d, so I read the message without that.",)


@pytest.mark.parametrize(
    "message",
    ["Is Zorblax over their limit?", "Zorblax rang, what do they owe?", "Zorblax Traders says they paid 500. Log it."],
)
def test_a_customer_who_is_not_found_is_never_replaced_by_the_last_one(shop, message):
    result, left = talk(shop, "balance of Tekni", message)
    assert ("was not found" in result.message, "Tekni" in result.message, left) == (True, False, [])


@pytest.mark.parametrize(
    ("messages", "found", "absent"),
    [
        (
            ["What would 60 x S12_1099 and 25 x S12_1108 come to? Don't order it yet."],
            "In total: 16,869.20",
            "has placed",
        ),
        (["What ships do we have under $70?"], "Pont Yacht", "Titanic"),
        (["Do we sell any ship models?"], "The Titanic", "Which product"),
        (["Show me everything under 1,000 units."], "Peterbilt", "not taken"),
        (["Anything running low, say under 200?"], "under 200 for 4", "Pont Yacht"),
        (["balance of Petit Auto", "Give me every line on their order."], "1917 Maxwell Touring Car", "Which"),
        (["which orders are in process?", "Which of those can actually go out tomorrow morning?"], "10425", "I cannot"),
        (["Open the dispute on 10346, two cartons arrived crushed."], "Open a dispute on order 10346", "Which"),
    ],
)
def test_the_whole_question_is_answered(shop, messages, found, absent):
    message = talk(shop, *messages)[0].message
    assert (found in message, absent in message) == (True, False), message


def test_a_remark_is_called_one(shop):
    result, _ = talk(shop, "Her shop window is nearly bare. Has 10425 shipped?")
    assert result.notices == (
        "I took this as background, and did not act on it: \u201cHer shop window is nearly bare\u201d.",
    )


ORDER = "order 40 Titanics and 25 Queen Marys for Mini Wheels"


@pytest.mark.parametrize(
    "messages",
    [
        ["Put it through for Gift Depot: 40 of the Titanic at the quoted $80 each and 25 Enzos at list."],
        [ORDER, "They will only sign if they get 10% off. Can you do that on this order?"],
        [ORDER, "Make it 50 Titanics at 10% off."],
        [ORDER, "The Titanics should be $90.15 each on this order."],
    ],
)
def test_a_price_that_an_order_cannot_take_is_named_and_changes_nothing(shop, messages):
    result, left = talk(shop, *messages)
    assert ("could not place" in result.message, "at list prices" in result.message) == (True, True)
    assert [[line["quantity"] for line in each["lines"]] for each in left] == [[40, 25]] * (len(messages) - 1)


@pytest.mark.parametrize(
    ("messages", "skill", "records"),
    [
        (
            ["status of 10423", "Danish Wholesale Imports emailed. Is there a dispute open for that?"],
            "order_status",
            [10406],
        ),
        (
            ["status of 10422", "Next is Gift Depot. I quoted them 40 Titanics and 25 Enzos. Have we enough of both?"],
            "in_stock",
            ["S700_3505", "S12_1108"],
        ),
        (["why is 10417 disputed?", "Has the order that has not shipped yet got the stock?"], "can_fulfil", [10424]),
        (["balance of Mini Caravy", "What did they buy last time?"], "order_ready", [10405]),
        (["status of 10422", "Is it cleared and in stock?"], "can_fulfil", [10422]),
        (
            ["can 10420, 10421, 10422, 10423, 10424 and 10425 ship?", "When are they due?"],
            "order_status",
            [*range(10420, 10426)],
        ),
    ],
)
def test_a_look_up_follows_the_thread_to_its_new_subject(shop, messages, skill, records):
    assert [record for asked, record in looked_up(talk(shop, *messages)[0]) if asked == skill] == records


@pytest.mark.parametrize(
    ("messages", "name", "values"),
    [
        (["tekni limit to 50k", "gifts4all 55k"], "customer", [328, 362]),
        (
            ["list the trains", "Take 10% off the Detroit streetcar.", "Same for the other two."],
            "product",
            ["S18_3259", "S32_3207", "S50_1514"],
        ),
        (["list the trains", "Put both streetcars down 20%, leave the wooden one alone."], "product", []),
        ([DISPUTED, "Euro+ is sorted, Diego has agreed to keep the goods. Close that one."], "order", [10417]),
        (["balance of Signal Gift Stores", "Put her down for 20 Titanics and 30 of the Enzo."], "customer", [112]),
        (["resolve 10417", "status of 10425", "No, the other one, 10424. Is it in stock?"], "order", [10417]),
    ],
)
def test_a_change_reaches_each_record_that_is_meant_and_no_other(shop, messages, name, values):
    assert [each for (each,) in waiting(shop, messages, name)] == values


@pytest.mark.parametrize(
    ("messages", "skill", "records"),
    [
        (["Can 10425 and 10424 still be filled from stock?"], "order_ready", []),
        (["balance for customers 282, 124 and 119"], "credit_standing", [282, 124, 119]),
        (["how much does 124 owe", "same for 282 and 119"], "credit_standing", [282, 119]),
        (
            ["what is in 10420?", "I meant 10407, 10401 and 10334. Are they in stock?"],
            "can_fulfil",
            [10407, 10401, 10334],
        ),
        (
            ["orders for Gifts4AllAges and Diecast Classics", "What is holding up the Gifts4AllAges one?"],
            "why_delayed",
            [10414],
        ),
        (["orders for Diecast Classics", "Can the Diecast order ship?"], "can_fulfil", [10422]),
        (
            [DISPUTED, "what is in 10406?", "orders of Petit Auto", "What is the story on the Australian one?"],
            "why_delayed",
            [10415],
        ),
        (["orders of Danish Wholesale", "why is 10406 disputed?", "Was it all in stock?"], "can_fulfil", [10406]),
    ],
)
def test_keys_and_descriptions_reach_past_the_last_list(shop, messages, skill, records):
    assert [record for asked, record in looked_up(talk(shop, *messages)[0]) if asked == skill] == records


@pytest.mark.parametrize(
    ("messages", "items"),
    [
        (
            ["stock of the Titanic", "order for Petit Auto twenty of those and thirty of the Enzo"],
            [("S700_3505", 20), ("S12_1108", 30)],
        ),
        (["Just the Bounty. Order six for Reims."], [("S700_2047", 6)]),
        (
            [
                "balance of Petit Auto",
                "She wants 20 more of the Chrysler Airflow. Can you put that through as a new order?",
            ],
            [("S24_4258", 20)],
        ),
        (
            ["orders for Diecast Classics", "What was on the last one?", "Place the same again for them."],
            [("S18_1342", 51), ("S18_1367", 25)],
        ),
    ],
)
def test_an_order_holds_each_thing_that_was_counted_for_it(shop, messages, items):
    [order] = talk(shop, *messages)[1]
    assert sorted((each["product"], each["quantity"]) for each in order["lines"]) == sorted(items)


@pytest.mark.parametrize(
    ("messages", "name", "values"),
    [
        (["Tekni paid 5,000", "For the other two, should I just cancel them?"], "amount", ["5000.00"]),
        (["status of 10386", "Diego rang about 10396, sorry, I mean 10412. Open a dispute on it."], "order", [10412]),
        (
            [
                "low stock",
                "reorder 400 of the BSA",
                "reorder 400 of the Mustang",
                "One more thing, the BSA reorder should be 600, not 400.",
            ],
            "quantity",
            [400, 600],
        ),
        (
            ["order 12 Titanics for Petit Auto", "Wait, they should not be paying for replacements, make it free."],
            "customer",
            [314],
        ),
    ],
)
def test_a_word_that_is_no_value_changes_no_proposal(shop, messages, name, values):
    assert [each for (each,) in waiting(shop, messages, name)] == values


def test_a_tally_names_the_records_and_not_the_count_that_was_asked_for(shop):
    assert "3 of 3 (S18_3259, " in talk(shop, "list the trains", "Do we have 6 of each of them?")[0].message


CHEQUES = "Gifts4AllAges paid 9,000, and Sharp Gifts paid 500"


@pytest.mark.parametrize(
    ("messages", "name", "values"),
    [
        ([ENZO, "How many changes are there? It should be six with the Enzo."], "price", ["210.00"]),
        (
            [CHEQUES, "Hang on, the Gifts4AllAges cheque isn't signed. Take that one back out please."],
            "customer",
            [450],
        ),
        (
            ["Gifts4AllAges paid 9,000, cheque 77310", "Cancel the 9,000 payment from Gifts4AllAges, cheque 77310"],
            "customer",
            [],
        ),
        (["Tekni paid 9,000", "And the $9,000 cheque? I don't see that recorded."], "customer", [328]),
        (["OK. Do we have 40 of the Titanic and 40 of the Mayflower for Petit Auto?"], "customer", []),
        (
            ["price of the Enzo", "Put it up by 4%", "Same for the Titanic and the Mayflower"],
            "product",
            ["S12_1108", "S700_1938", "S700_3505"],
        ),
    ],
)
def test_only_an_instruction_makes_or_withdraws_a_proposal(shop, messages, name, values):
    assert [each for (each,) in waiting(shop, messages, name)] == values


def test_a_new_count_replaces_the_old_one_although_another_stays_the_same(shop):
    [order] = talk(shop, ORDER, "She says make it 50 Titanics, Queen Marys stay the same")[1]
    assert [each["quantity"] for each in order["lines"]] == [50, 25]


@pytest.mark.parametrize(
    ("messages", "found", "absent"),
    [
        ([ENZO, "Before I go, list the changes I've got waiting for approval."], "2001 Ferrari Enzo", "I cannot look"),
        (
            [
                "stock of the Enzo and the Vespa",
                "Give me all the ships with stock and price.",
                "Which of those are under 1000 units?",
            ],
            "Pont Yacht",
            "Enzo",
        ),
        (
            ["which orders are in process?", "Can the Euro+ and Diecast Classics orders ship?"],
            "2 of 2 (10424, 10422)",
            "10318",
        ),
        (["What's open for Euro+ Shopping Channel?"], "10424", "10412"),
        (["balance of Danish Wholesale Imports", "Why is that order late?"], "which order you mean", "found nothing"),
    ],
)
def test_a_question_is_about_what_was_shown_last(shop, messages, found, absent):
    message = talk(shop, *messages)[0].message
    assert (found in message, absent in message) == (True, False), message


@pytest.mark.parametrize(
    ("messages", "orders"),
    [
        ([HELD, "orders of Petit Auto", "cancel the last one"], [10423]),
        (["cancel 10422", "Go ahead, cancel the order"], [10422]),
        (["release 10414 and 10407", "10414 is wrong, leave the others"], [10407, 10414]),
        (["release 10414", "They didn't release it. Why is 10414 on hold?"], [10414]),
        ([HELD, 'He wrote: "Is it late? Cancel the second one."'], []),
        (["cancel 10422", "Scrap that. \N{THUMBS UP SIGN}!"], []),
        (["cancel order 10422 from last Friday with a note"], []),
    ],
)
def test_a_proposal_is_made_or_withdrawn_only_on_the_users_own_word(shop, messages, orders):
    result, left = talk(shop, *messages)
    assert (sorted(each["order"] for each in left), result.status != "failed") == (orders, True)


def test_a_figure_after_those_is_kept(shop):
    assert waiting(shop, ["list the Ferraris", "raise those 5%"], "product", "price") == [
        ("S12_1108", "218.19"),
        ("S18_3232", "177.81"),
    ]


def test_another_order_on_a_new_line_leaves_the_first_waiting(shop):
    assert (
        len(
            talk(
                shop,
                "order 10 Titanics for Petit Auto",
                "Thanks.\nAnother order for Petit Auto: 10 Titanics and 5 Enzos",
            )[1]
        )
        == 2
    )


@pytest.mark.parametrize(
    ("messages", "left"),
    [
        (["orders of Euro+", "Show me the rest, I need the whole history"], "I need the whole history"),
        (["balance of Mini", "1, and cancel their order"], "cancel their order"),
        ([ENZO, "What have I got waiting for approval today? I want the oldest gone."], "I want the oldest gone"),
    ],
)
def test_what_follows_a_short_reply_is_named(shop, messages, left):
    result, _ = talk(shop, *messages)
    assert left in " ".join([result.message, *result.notices])


def test_a_share_is_never_read_as_another_record_for_the_last_proposal(shop):
    assert ("S12_1108", "210.00") in waiting(
        shop, [ENZO, "Last one: raise all three trains by 5%."], "product", "price"
    )


def test_a_check_of_each_item_leaves_the_list_as_it_was_asked_for(shop):
    opening = ["which orders are in process?", "Which of those can ship?", "Which one is due first?"]
    assert looked_up(talk(shop, *opening, "Give me all the lines on it.")[0]) == [("order_ready", 10423)]


@pytest.mark.parametrize(
    ("messages", "tools"),
    [
        (
            [
                "low stock",
                "reorder 500 of the Mustang",
                "reorder 300 of the Phaeton",
                "Actually make the Mustang 800, it always sells over Christmas.",
            ],
            ["reorder"] * 2,
        ),
        (
            ["Tekni paid 5,000", "Once that goes through, is that enough to get their order off hold?"],
            ["record_payment"],
        ),
        (["status of 10424", "Please cancel it, duplicate order."], ["cancel_order"]),
        (
            ["balance of Petit Auto", "What would 10 Titanics and 5 Mayflowers come to?", "Put that through for them"],
            ["place_order"],
        ),
    ],
)
def test_no_other_kind_of_change_is_proposed_than_was_asked_for(shop, messages, tools):
    assert [each["tool"] for each in talk(shop, *messages)[1]] == tools


def test_a_count_that_no_change_has_used_is_named(shop):
    assert "\u201c1500\u201d" in talk(shop, "The Hornet, S700_3167, 1500 units. And reorder 500 Pont Yacht.")[0].message
