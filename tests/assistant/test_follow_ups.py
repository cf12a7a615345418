"""What a message means in the light of the thread, and of its own background, with no chat model."""

from decimal import Decimal

import pytest

from harness.approvals import pending_for
from harness.talk import lines, looked_up, talk


@pytest.mark.parametrize(
    ("messages", "skill", "fact", "values"),
    [
        (["pull up 10203"], None, "order", [10203]),
        (["Order 10421: cleared on the sales desk?"], "order_ready", "order", [10421]),
        (["how expensive is the Mayflower?"], "product_price", "product", ["S700_1938"]),
        (["when did Muscle Machine last order?"], "customer_orders", "customer", [151]),
        (["price tag on the knucklehead"], "product_price", "product", ["S18_2625"]),
        (["what's on hand for the Vespa GS150?"], "in_stock", "product", ["S18_3782"]),
        (["price of the Enzo", "Show me all Ferrari models with their prices."], "find_product", "match_count", [2]),
        (["what other ships do we have?"], "find_product", "match_count", [9]),
        (["price of the Ferrari Enzo", "what other ferraris do we have"], "find_product", "match_count", [2]),
        (["I'm putting together the autumn promo. What schooners do we carry?"], "find_product", "match_count", [2]),
        (["extreme desk and lordine souveniers balances"], "credit_standing", "customer", [412, 386]),
        (["how's stock on the Bluenose, and on HMS Bounty?"], "in_stock", "product", ["S700_1138", "S700_2047"]),
        (
            ["what Harleys do we sell?", "how many of the Knucklehead do we have?", "and the other two?"],
            "in_stock",
            "product",
            ["S10_1678", "S10_4698"],
        ),
        (["stock of the Harley", "the chopper and the drag bike"], "in_stock", "product", ["S10_1678", "S10_4698"]),
        (["stock of the Dodge Charger", "both"], "in_stock", "product", ["S12_3380", "S12_4675"]),
        (["price of the 1969 Dodge Charger", "and the 1968 one?"], "product_price", "product", ["S12_3380"]),
        (["orders of Sharp Gifts", "why has the April 22nd one not gone out?"], "why_delayed", "order", [10407]),
        (["can 10425 ship?", "who handles them?", "and 10424?"], None, "order", [10424, 10424]),
        (
            ["balance of Sharp Gifts", "Next, Gifts4AllAges. When did they last pay us?", "what is their limit?"],
            None,
            "customer",
            [362],
        ),
        (["orders in process", "is the euro one covered by stock"], "can_fulfil", "order", [10424]),
        (
            ["She wants 20 of the Vespa and 15 of the Citroen. Have we got those in stock?"],
            "in_stock",
            "product",
            ["S18_3782", "S24_2887"],
        ),
        (
            ["status of 10424", "Diecast Classics want 100 of the BMW F650, can we do that?", "what do they owe?"],
            "credit_standing",
            "customer",
            [157],
        ),
        (
            ["stock of the Enzo", "whats the yacht sell for and how many left"],
            None,
            "product",
            ["S72_3212", "S72_3212"],
        ),
    ],
)
def test_a_look_up_is_about_what_was_meant_and_proposes_nothing(shop, messages, skill, fact, values):
    result, pending = talk(shop, *messages)
    assert ([each.facts.get(fact) for each in result.answers], pending) == (values, [])
    assert skill is None or {each.skill for each in result.answers} == {skill}


ENZO, SPIDER = "set the price of the Enzo to 210", "set the price of the 360 Spider to 170"
TEKNI = "set the credit limit of Tekni to 45,000"


@pytest.mark.parametrize(
    ("messages", "name", "values"),
    [
        (["is 10422 free of sales holds and cancellations"], "tool", []),
        (["Tekni is only about 500 over. Bump their limit to 45k."], "limit", ["45000.00"]),
        ([TEKNI, "what about volvo, are they still over"], "customer", [328]),
        ([TEKNI, "no dont touch teknis limit, I was only asking"], "tool", []),
        ([TEKNI, "status of 10422", "withdraw that proposal"], "tool", []),
        (["status of 10422", "withdraw that proposal"], "tool", []),
        ([ENZO, SPIDER, "forget the enzo price change, keep the spider one"], "product", ["S18_3232"]),
        ([ENZO, SPIDER, "Never mind. Scrap the Enzo increase."], "product", ["S18_3232"]),
        (["stock of the Enzo", "forget that $30 price change, withdraw it"], "tool", []),
        ([ENZO, "dont forget the enzo change"], "product", ["S12_1108"]),
        ([ENZO, SPIDER, "scrap both of those"], "tool", []),
        (["set the price of the Cayenne to 106", "any harleys under $100"], "price", ["106.00"]),
        (["release 10401", "orders of Sharp Gifts", "what is the weather?", "I mean 10407."], "order", [10401]),
        (["status of 10401", "balance of Volvo", "release theirs"], "order", [10334]),
        (["balance of Gifts4AllAges", "cancel the held order"], "order", [10414]),
        (["cancel the held order", "the Volvo one"], "order", [10334]),
        (["find Mustang", "The car, not the plane. Put its price up 5%"], "tool", []),
        (["put the price of the Mustang up 5%", "the first one"], "price", ["204.30"]),
        (["stock of the Enzo", "order 300 more pont yachts from the supplier"], "product", ["S72_3212"]),
        (["reorder 300 of the pont yacht instead of the Ferrari Enzo"], "product", ["S72_3212"]),
        (["cancel the held order", "10334"], "order", [10334]),
        (["balance of Tekni", "Great, and release the hold too please"], "order", [10401]),
        (["cancel the held order", "The most recent one, 10407."], "order", [10407]),
        (["The Cayenne feels underpriced to me. Put it up by 5%, please."], "price", ["124.19"]),
        (
            ["order 25 S32_4289 for Petit Auto", "sorry, 40 not 25, and add 10 Pont Yachts to it"],
            "lines",
            [lines(("S32_4289", 40), ("S72_3212", 10))],
        ),
        (["stock of the Pont Yacht", "ok get 300 more in"], "quantity", [300]),
        (["record 500 from Tekni, reference VB-7731"], "reference", ["VB-7731"]),
        (
            ["record 20,000 from Tekni, cheque SZ44812", "Sorry, I misread the cheque. It is $22,000, same number."],
            "reference",
            ["SZ44812"],
        ),
        (
            ["record 20,000 from Tekni", "My apologies, I misread the cheque. The amount is $22,000."],
            "amount",
            ["22000.00"],
        ),
        (
            ["status of 10400", "They say the boxes arrived crushed. Open a dispute."],
            "reason",
            ["They say the boxes arrived crushed"],
        ),
        (
            ["She wants 20 of the Vespa and 15 of the Citroen. Have we got those?", "order those for Petit Auto"],
            "lines",
            [lines(("S18_3782", 20), ("S24_2887", 15))],
        ),
        (
            ["order 20 S12_1108 and 15 S18_3232 for Petit Auto", "make it 30 enzos"],
            "lines",
            [lines(("S12_1108", 30), ("S18_3232", 15))],
        ),
    ],
)
def test_only_what_was_meant_is_left_waiting(shop, messages, name, values):
    found = [each[name] for each in talk(shop, *messages)[1]]
    if name == "lines":
        found = [lines(*((line["product"], line["quantity"]) for line in each)) for each in found]
    assert found == values


def test_a_look_up_says_that_it_does_not_count_a_proposal_and_shows_what_that_would_do(shop):
    result, _ = talk(shop, "record 10,000 from Sharp Gifts", "would that get them back under the limit?")
    [notice] = result.notices
    after = Decimal(result.answers[0].facts["balance"]) - 10_000
    assert ("still waits for approval" in notice, f"to ${after:,}" in notice) == (True, True)
    assert talk(shop, "record 10,000 from Sharp Gifts", "what does Tekni owe?")[0].notices == ()


def test_a_withdrawal_names_what_still_waits(shop):
    result, _ = talk(shop, ENZO, SPIDER, "undo the enzo change")
    assert [("Spider" in each, "Enzo" in each) for each in result.notices] == [(True, False)]


def test_a_list_that_has_been_forgotten_is_picked_from_no_more(shop):
    result, _ = talk(shop, "orders on hold", *["price of the Enzo"] * 7, "Volvo Model Replicas rang. Why is it late?")
    assert looked_up(result) == [("customer_orders", 144), ("why_delayed", 10334)]


def test_what_is_waiting_is_about_proposals_and_not_about_the_record_at_hand(shop):
    result, _ = talk(shop, "release 10401", "what is waiting?")
    assert ([each.agent for each in result.answers], "10401" in result.message) == (["assistant"], True)


def test_a_message_that_turns_to_someone_else_does_not_recall_the_last_ones_record(shop):
    result, _ = talk(shop, "status of 10401", "What has Sharp Gifts ordered recently, and which of those is held?")
    assert ("10407" in result.message, "10401" in result.message) == (True, False)


def test_an_unfinished_request_about_another_record_corrects_no_proposal(bank, account):
    first = bank.ask(f"deposit 5 into {account}")
    second = bank.ask(f"deposit into {account + 500}", thread_id=first.thread_id)
    assert [(each.asks_for, each.approval_id) for each in second.answers] == [("amount", None)]
    assert bank.approval(first.answers[0].approval_id).state == "pending"
    bank.reject(first.answers[0].approval_id)


@pytest.mark.parametrize(
    ("messages", "found"),
    [
        (
            ["Which orders are stuck or in dispute?"],
            [("orders_by_status", "On Hold"), ("orders_by_status", "Disputed")],
        ),
        (["which orders are on hold or disputed?", "why is the Volvo one late?"], [("why_delayed", 10334)]),
        (
            ["price and stock for S12_3380 and S12_4675"],
            [
                ("product_price", "S12_3380"),
                ("product_price", "S12_4675"),
                ("in_stock", "S12_3380"),
                ("in_stock", "S12_4675"),
            ],
        ),
        (
            ["price and stock of the Dodge Charger", "Both."],
            [
                ("product_price", "S12_3380"),
                ("in_stock", "S12_3380"),
                ("product_price", "S12_4675"),
                ("in_stock", "S12_4675"),
            ],
        ),
        (["price of the Harley", "The first one, the chopper, same as before :)"], [("product_price", "S10_1678")]),
        (["balance of Mini Gifts Nelson Susan", "Yes that's them"], [("credit_standing", 124)]),
        (
            ["balance of La Rochelle", "tell me whether their latest order has shipped"],
            [("customer_orders", 119), ("order_status", 10425)],
        ),
        (["orders of Gift Depot", "What was on the May one?"], [("order_ready", 10413)]),
        (["why is 10406 disputed?", "Who's their rep? I need to chase where FedEx got to."], [("who_handles", 145)]),
        (["status of 10417", "What is their complaint?"], [("why_delayed", 10417)]),
        (
            ["a price on the 1968 Ford Mustang and the 2001 Ferrari Enzo"],
            [("product_price", "S12_1099"), ("product_price", "S12_1108")],
        ),
        (["orders of Mini Gifts", "why was the March 23rd order late?"], [("why_delayed", 10396)]),
    ],
)
def test_each_thing_that_is_listed_or_picked_is_looked_up(shop, messages, found):
    assert looked_up(talk(shop, *messages)[0]) == found


def test_a_reply_that_goes_on_after_its_pick_is_told_what_was_left(shop):
    result, _ = talk(shop, "price of the Harley", "The chopper, and the Enzo too.")
    assert (looked_up(result), "the Enzo too" in result.message) == ([("product_price", "S10_1678")], True)


@pytest.mark.parametrize("question", ["Why did they cancel it?", "who cancelled that, and why?", "did they cancel it"])
def test_a_question_withdraws_no_proposal(shop, question):
    assert len(talk(shop, TEKNI, "status of 10262", question)[1]) == 1


@pytest.mark.parametrize(
    "correction",
    ["Actually make that 600, they come in cases of 50.", "Make the Pont Yacht reorder 600 instead of 586."],
)
def test_a_figure_that_is_only_the_reason_or_the_old_value_corrects_nothing(shop, correction):
    assert [each["quantity"] for each in talk(shop, "reorder 586 Pont Yachts", correction)[1]] == [600]


def test_a_look_up_that_supposes_a_proposal_says_that_it_does_not_count_it(shop):
    result, _ = talk(shop, "record 5,000 from Tekni", "Once that's through, can their held order ship?")
    assert ["still waits for approval" in each for each in result.notices] == [True]


@pytest.mark.parametrize("message", ["Give me the full pick list for 10423", "what is in order 10423?"])
def test_whoever_asks_for_the_whole_list_gets_each_item(shop, message):
    assert talk(shop, message)[0].message.count("\n- ") == 5


ORDER = "order 24 Enzos, 12 of the 1968 Ford Mustang and 10 Titanics for Petit Auto"
ENZOS, MUSTANGS, TITANICS = ("S12_1108", 24), ("S12_1099", 12), ("S700_3505", 10)


@pytest.mark.parametrize(
    ("correction", "wanted"),
    [
        ("Make the Enzos 36 and drop the Titanics.", [("S12_1108", 36), MUSTANGS]),
        ("Now take the Titanic off it.", [ENZOS, MUSTANGS]),
        ("Hang on, she's just added 5 of the Vespa to that.", [ENZOS, MUSTANGS, TITANICS, ("S18_3782", 5)]),
        ("change the Titanic to 35", [ENZOS, MUSTANGS, ("S700_3505", 35)]),
        ("set the Titanic to 35", [ENZOS, MUSTANGS, ("S700_3505", 35)]),
        ("Change the Enzo quantity to 24.", [ENZOS, MUSTANGS, TITANICS]),
        ("Scrap that. Place a new order for Petit Auto: 3 x S18_3782.", [("S18_3782", 3)]),
    ],
)
def test_each_piece_of_a_correction_edits_the_list(shop, correction, wanted):
    [order] = talk(shop, ORDER, correction)[1]
    assert [(each["product"], each["quantity"]) for each in order["lines"]] == wanted


@pytest.mark.parametrize(
    ("messages", "name", "values"),
    [
        ([SPIDER, ENZO, "Set the 360 Spider to $154.99 instead."], "price", ["154.99", "210.00"]),
        (["For any low-stock product under $60, put the price up by 8%."], "product", ["S72_3212"]),
        (["Should the Pont Yacht be priced below $50, please raise it to $59.95."], "price", []),
        (["Cancel 10423 and place a new order for 30 of the Enzo"], "order", [10423]),
        (
            ["low stock", "reorder 500 of the BSA", "Same again for the Mustang, and 300 of the Phaeton."],
            "quantity",
            [300, 500, 500],
        ),
        (["orders of Signal Gift Stores", "OK. She wants to order again. What Ducatis do we have?"], "lines", []),
        (["orders on hold", "Why is Volvo's held, and what do they owe?", "release that hold"], "order", [10334]),
        (["balance of Mini Gifts", "price of the Enzo", "put in the order for 20 for them"], "customer", [124]),
        (["Show me the balance for 114 and for 471."], "amount", []),
        (
            ["balance of Tekni", "No, I mean Tekni. Raise their credit limit to $45,000 and show 10401."],
            "limit",
            ["45000.00"],
        ),
        (["balance of Tekni", "They're only about 500 over. Can we bump their limit to 45k?"], "customer", [328]),
        (
            ["record 5,000 from Tekni", "status of 10401", "I misread it. The cheque was for $500, not $5,000."],
            "amount",
            ["500.00"],
        ),
        (
            [
                "balance of Mini Caravy",
                "Next email is from Toys of Finland. Have we 20 Enzos?",
                "order 20 Enzos for them",
            ],
            "customer",
            [186],
        ),
        (
            ["order 30 Vespas for Petit Auto", "Sorry, the Vespas should be 36. And a PS asks for the Titanic too."],
            "tool",
            ["place_order"],
        ),
        (["disputed orders", "Euro+ will keep the goods. Close theirs out as resolved."], "order", [10417]),
        ([ENZO, "Let us be more careful then, make it $68 instead."], "price", ["68.00"]),
        (
            ["price of S12_3380 and S12_4675", "Bring the price of the 1968 down to match the 1969."],
            "price",
            ["115.16"],
        ),
        (["raise all three trains by 5%"], "product", ["S18_3259", "S32_3207", "S50_1514"]),
        (["low stock", "Order 300 more of the first one. And is the BMW in stock?"], "product", ["S24_2000"]),
        (
            ["orders on hold", "Tekni is just over. When did they last pay us?", "record 500 from them"],
            "customer",
            [328],
        ),
        (["record 9,250.40 from Tekni, check 88417"], "reference", ["88417"]),
        (["record 500 from Volvo", "Next one is Tekni, check 88417, 9,250.40"], "amount", ["500.00", "9250.40"]),
        (["I am sorry if I was unclear. Please raise the credit limit of Tekni to $55,000."], "limit", ["55000.00"]),
        (["open a dispute on 10423: crushed cartons", "I meant the shipped one, 10273."], "order", [10273]),
        (["orders of Petit Auto", "their last shipment was crushed. Open a dispute on it."], "order", [10273]),
    ],
)
def test_a_change_is_put_right_or_repeated_with_the_values_that_are_given(shop, messages, name, values):
    assert sorted(each[name] for each in talk(shop, *messages)[1]) == values


@pytest.mark.parametrize(
    "messages",
    [
        ["price of the Enzo", "What is our cost on it?"],
        ["low stock", "Who supplies the first two?"],
        ["balance of Tekni", "What's our total receivables balance across all customers?"],
    ],
)
def test_what_nobody_serves_is_declined_whatever_the_thread_is_about(shop, messages):
    assert talk(shop, *messages)[0].status == "out_of_scope"


def test_what_nobody_serves_is_named_as_such_beside_an_answer(shop):
    result, _ = talk(shop, "stock of the Enzo, and who supplies it?")
    assert (looked_up(result), "cannot look this up" in result.message) == ([("in_stock", "S12_1108")], True)


def test_a_name_that_is_left_out_of_a_total_is_not_passed_over_in_silence(shop):
    result, _ = talk(shop, "Leaving out Euro+, what do the customers with in-process orders owe in total?")
    assert "Leaving out Euro+" in " ".join([result.message, *result.notices])


@pytest.mark.parametrize(
    "question", ["Do any of those three have orders on hold?", "Which of their orders are we holding because of that?"]
)
def test_a_list_of_everyones_records_is_narrowed_to_the_owners_at_hand(shop, question):
    message = talk(shop, "who is over their limit?", question)[0].message
    assert [each in message for each in ("10414", "10407", "10401", "10334")] == [True, True, True, False]


@pytest.mark.parametrize(
    ("messages", "found", "absent"),
    [
        (["List the planes with stock levels"], "Black Hawk Helicopter (S18_1662) has", "Which product"),
        (["Which Ducatis do we carry, and how much are they?"], "$69.26", "Which product"),
        (["balance of diecast classics", "next stop muscle machine. credit ok?"], "Muscle Machine", "Diecast"),
        (
            ["check stock for all the orders that are in process", "And the ones on hold?"],
            "order 10401 are in stock",
            "10425",
        ),
        (["the orders on hold, with the reason for each"], "outstaniding", "taken this into account"),
        (
            ["price and availability on 200 of the Enzo and 150 of the Alpine Renault 1300"],
            "(S10_1949) lists at",
            "taken this",
        ),
        (
            ["status of 10334", "Do we have the stock to fill it, and the same for 10407?"],
            "order 10407 are",
            "taken this into account",
        ),
        ([ENZO, "Go with the Vespa at $55, and scrap the Enzo price change"], "Vespa at $55", "Change the list"),
        (["what is on hold, and why?"], "outstaniding", "Which order"),
        (["balance of Signal Gift Stores", "She wants to know if her last order has shipped."], "10346", "10419"),
        (
            ["why are 10414, 10407 and 10334 held up?", "Is the customer on that last one over their limit?"],
            "Volvo",
            "Sharp",
        ),
        (["disputed orders", "who handles Euro+ and whats their complaint"], "10417", "taken this into account"),
        (["price of the Ducati", "The Monster. Do we have 40 in stock?"], "enough for 40", "taken this into account"),
    ],
)
def test_a_plural_a_pronoun_or_a_pick_is_about_the_things_at_hand(shop, messages, found, absent):
    message = talk(shop, *messages)[0].message
    assert (found in message, absent in message) == (True, False)


def test_a_proposal_is_withdrawn_by_its_amount_or_by_its_id(shop):
    assert [
        each["amount"]
        for each in talk(
            shop, "record 18,029.17 from Tekni", "record 500 from Volvo", "Withdraw the earlier $18,029 proposal"
        )[1]
    ] == ["500.00"]
    user = shop.sign_in(roles=["manager"])
    first = user.ask(ENZO)
    user.ask(SPIDER, thread_id=first.thread_id)
    user.ask(f"Withdraw proposal {first.answers[0].approval_id}", thread_id=first.thread_id)
    assert [each["arguments"]["product"] for each in pending_for(shop, user.name)] == ["S18_3232"]
