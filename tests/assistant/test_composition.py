"""Plans of several steps, and what is left out of them, with no chat model."""

from decimal import Decimal

import pytest
from pydantic import BaseModel

from locum import Answer, Specialist, Turn
from locum.contract.errors import InvalidEstate
from locum_agents.assistant.reply.result import REPLACED

ON_HOLD = [10414, 10407, 10401, 10334]


def last(estate, *messages, dry_run=True):
    thread_id = None
    for message in messages:
        result = estate.ask(message, "manager", thread_id=thread_id, dry_run=dry_run)
        thread_id = result.thread_id
    return result


def asked(result, skill, fact):
    return [each.facts[fact] for each in result.answers if each.skill == skill and not each.skipped]


def proposed(result):
    """Each action's tool, then its record, then its other value."""
    actions = [each.proposal.action for each in result.answers if each.proposal]
    names = ("order", "customer", "product", "quantity", "price", "limit", "amount", "lines")
    return [(each.tool, *(each.arguments[name] for name in names if name in each.arguments)) for each in actions]


@pytest.mark.parametrize(
    ("messages", "skill", "fact", "values"),
    [
        (["can Petit Auto's latest order ship?"], "can_fulfil", "order", [10423]),
        (["what was in the last order from La Rochelle Gifts?"], "order_ready", "order", [10425]),
        (["is the customer on order 10401 over their limit?"], "credit_standing", "customer", [328]),
        (["who handles order 10401"], "who_handles", "customer", [328]),
        (["which on-hold orders can ship?"], "can_fulfil", "order", ON_HOLD),
        (["who handles the customers that are over their limit?"], "who_handles", "customer", [362, 450, 328]),
        (["what Porsches do we sell?", "Which of those is the cheapest?"], "product_price", "product", ["S18_1889"]),
        (["which of our Ferraris is cheapest?"], "product_price", "product", ["S18_3232"]),
        (["is Gifts4AllAges over their limit? If so who's their rep"], "who_handles", "customer", [362]),
        (["is Petit Auto over their limit? If so who's their rep"], "who_handles", "customer", []),
        (["which orders are on hold?", "why are they delayed?"], "why_delayed", "order", ON_HOLD),
        (["orders of Tekni Collectables", "the last one"], "order_status", "order", [10401]),
        (["orders of Tekni Collectables", "what was in the oldest?"], "order_ready", "order", [10233]),
        (["credit of Tekni", "what do they owe, and is the latest one shipped?"], "order_status", "order", [10401]),
        (["credit of Tekni", "what's their address?", "who handles them"], "who_handles", "customer", [328]),
        (
            ["what does Tekni owe?", "do they have anything on hold?", "why is it held?"],
            "why_delayed",
            "order",
            [10401],
        ),
        (["price of S10_1949", "sorry, wrong car, I meant the Enzo"], "product_price", "product", ["S12_1108"]),
        (["what mustangs do we carry?", "stock on the Ford one?"], "in_stock", "product", ["S12_1099"]),
        (["what is running low?", "what's the list price on the BMW?"], "product_price", "product", ["S32_1374"]),
        (["how much does Mini owe and who handles them?", "1"], "who_handles", "customer", [129]),
        (["Order 10414 is stuck. Is that customer over their limit?"], "credit_standing", "customer", [362]),
        (["Pamela asked. Who placed 10415, and what do they owe?"], "credit_standing", "customer", [471]),
        (["what is the price of the biggest line on 10422?"], "product_price", "product", ["S18_1342"]),
        (["how many of each Ferrari do we have?"], "in_stock", "product", ["S12_1108", "S18_3232"]),
        (["credit of Petit Auto, Herkku Gifts and Alpha Cognac"], "credit_standing", "customer", [314, 167, 242]),
        (["status of 10420", "and 10421?", "can both of them ship?"], "can_fulfil", "order", [10420, 10421]),
        (["can Petit Auto's latest order ship?", "and La Rochelle Gifts?"], "can_fulfil", "order", [10425]),
        (["Tekni asked about the 1968 Ford Mustang. What do they owe?"], "credit_standing", "customer", [328]),
        (["orders of Euro+", "which ones got cancelled?"], "order_status", "order", [10262]),
        (["I have Tekni Collectables on the phone", "what do they owe?"], "credit_standing", "customer", [328]),
        (["credit of Herkku", "I have Tekni on the line", "what do they owe?"], "credit_standing", "customer", [328]),
        (["credit of Tekni", "A pity. Who looks after them?"], "who_handles", "customer", [328]),
        (["price of the Enzo", "how many of the yacht was it"], "in_stock", "product", ["S72_3212"]),
        (["stock of the Mayflower", "Titanic?"], "in_stock", "product", ["S700_3505"]),
        (["price of the 1968 Mustang", "stock of the Mustang"], "in_stock", "product", ["S12_1099"]),
        (["status of 10401", "what's the Volvo order worth?"], "order_ready", "order", [10334]),
        (["status of 10421", "any notes on that one"], "why_delayed", "order", [10421]),
        (["which orders are disputed?", "biggest?"], "order_ready", "order", [10417]),
        (["orders on hold", "why is the last one late?"], "why_delayed", "order", [10334]),
        (["orders on hold", "why is the biggest one held?", "No, the Volvo one"], "why_delayed", "order", [10334]),
        (["orders of Tekni", "Can the one that's on hold go out now?"], "can_fulfil", "order", [10401]),
        (["which orders are disputed?", "And the third dispute, what's that about?"], "why_delayed", "order", [10406]),
        (["Are any of the held orders going to come up short?"], "can_fulfil", "order", ON_HOLD),
        (["what is low?", "Only 15 of the BSA. What does that one list at?"], "product_price", "product", ["S24_2000"]),
        (["what is low?", "and if you go up to 100?"], "low_stock", "product_count", [2]),
        (["list all canceled ordres"], "orders_by_status", "status", ["Cancelled"]),
        (["Petit Auto emailed asking where 10423 is"], "order_status", "order", [10423]),
        (["stock check S18_2795 S700_3167"], "in_stock", "product", ["S18_2795", "S700_3167"]),
        (["list the held orders with their dates and values"], "order_status", "order", []),
    ],
)
def test_one_answer_feeds_the_next(real, messages, skill, fact, values):
    result = last(real, *messages, dry_run=False)
    assert (asked(result, skill, fact), result.status, result.usage.chat_calls) == (values, "answered", 0)


@pytest.mark.parametrize(
    ("messages", "actions"),
    [
        (["cancel 10422 if it has not shipped"], [("cancel_order", 10422)]),
        (["cancel 10100 unless it has shipped"], []),
        (["release 10401 if the customer's credit is fine"], []),
        (["release any held order where the customer is within their limit"], [("release_hold", 10334)]),
        (["reorder 500 of S24_2000 if we have fewer than 100"], [("reorder", "S24_2000", 500)]),
        (["reorder 500 of S24_2000 if we have fewer than 10"], []),
        (["top S32_4289 up to 600 units"], [("reorder", "S32_4289", 464)]),
        (["take 10% off the price of S10_1949"], [("change_price", "S10_1949", "192.87")]),
        (["knock $5 off the price of S10_1949"], [("change_price", "S10_1949", "209.30")]),
        (["what does Petit Auto owe?", "raise it by 5000"], [("set_credit_limit", 314, "84900.00")]),
        (["record a payment of Tekni's full balance"], [("record_payment", 328, "43525.04")]),
        (["where is order 10425", "set their credit limit to 5000"], [("set_credit_limit", 119, "5000.00")]),
        (["can Petit Auto's latest order ship?", "cancel it"], [("cancel_order", 10423)]),
        (["status of 10425", "orders of Tekni Collectables", "cancel it"], []),
        (["make S10_1949 two dollars cheaper"], [("change_price", "S10_1949", "212.30")]),
        (["cut the credit limit of Vitachrome by a quarter"], [("set_credit_limit", 181, "57300.00")]),
        (["set the limit of Royale Belge to the same as Mini Auto Werke's"], [("set_credit_limit", 381, "45300.00")]),
        (["record a payment from Petit Auto for the value of order 10423"], [("record_payment", 314, "8597.73")]),
        (["which orders are on hold?", "take the Volvo one off hold"], [("release_hold", 10334)]),
        (["release the held order"], []),
        (["raise the price of S10_1678 by 5"], [("change_price", "S10_1678", "100.70")]),
        (["raise the price of S10_1678 10%"], [("change_price", "S10_1678", "105.27")]),
        (["raise the credit limit of 141 by 5000"], [("set_credit_limit", 141, "232600.00")]),
        (["if 10419 shipped after its required date open a dispute"], []),
        (["if 10419 shipped after lunch open a dispute"], []),
        (["Reorder 100 of S24_2000. Only do so if the weather is good."], []),
        (["Can you check the Peterbilt? If we've got fewer than 5000, reorder 600"], [("reorder", "S32_3522", 600)]),
        (["reorder 500 of S24_2000", "reorder more of S10_1949"], []),
        (["price of S10_1949", "ring 555 0199 for me", "make it 45"], []),
        (["cancel 10401 if it is on hold or in process"], [("cancel_order", 10401)]),
        (["cancel 10401 if it is not on hold or in process"], []),
        (["if 10165 went out after it was due, open a dispute"], [("open_dispute", 10165)]),
        (["if 10419 was placed before 2013-05-01, open a dispute"], []),
        (["See if 10406 is disputed, and if it is, resolve it"], [("resolve_dispute", 10406)]),
        (["If Tekni is over their limit, do nothing, but if they're under, release 10401"], []),
        (["order 30 of the Enzo for Tekni if they have enough credit for it"], []),
        (
            ["Petit Auto wants 20 S10_1949. Place the order if they can afford it."],
            [("place_order", 314, [{"product": "S10_1949", "quantity": 20}])],
        ),
        (["reorder three times what we have of S24_2000"], [("reorder", "S24_2000", 45)]),
        (["restock S24_2000 so we have 500"], [("reorder", "S24_2000", 485)]),
        (["set Tekni's limit to 5,000 above their balance"], [("set_credit_limit", 328, "48525.04")]),
        (["raise Tekni's limit by the amount they're over"], [("set_credit_limit", 328, "43525.04")]),
        (["what does Tekni owe?", "they paid half of that"], [("record_payment", 328, "21762.52")]),
        (
            ["which orders are on hold?", "release the ones where the customer is within their limit"],
            [("release_hold", 10334)],
        ),
        (["send the customer on 10401 an email explaining the hold"], []),
        (["record a payment of $20 and 50 cents from Tekni"], []),
        (["credit of Tekni", "That's peanuts. Put their limit up to 45k"], [("set_credit_limit", 328, "45000.00")]),
        (["what is running low?", "order 400 of the first one"], [("reorder", "S24_2000", 400)]),
        (["Reorder enough S32_1374 to double what we've got"], [("reorder", "S32_1374", 178)]),
        (["need 90 more Diamond T620 in stock, pls reorder"], [("reorder", "S50_1392", 90)]),
        (["make the Diablo five dollars cheaper than the Pont Yacht"], [("change_price", "S24_2972", "49.60")]),
        (["make double decker gift stores' credit limit 47500"], [("set_credit_limit", 489, "47500.00")]),
        (["Release the held orders, except where the customer is over their limit"], [("release_hold", 10334)]),
        (["Extreme Desk say half of 10418 arrived crushed, please log a dispute."], [("open_dispute", 10418)]),
        (["credit of Tekni", "total of those two payments?"], []),
        (["status of 10414", "Can we split it and ship half now?"], []),
        (["credit of Tekni", "Can you issue them a credit note for 10% of it?"], []),
        (["orders in process", "what's on the Petit Auto one?", "Diecast Classics just rang. Cancel it please"], []),
        (["status of 10423", "Petit Auto just rang. Cancel it please"], [("cancel_order", 10423)]),
        (["status of 10424", "No, the disputed one, 10417"], []),
        (["rep for Tekni", "George says they wired 5,000. Can you record that?"], [("record_payment", 328, "5000.00")]),
        (["price of S10_1949", "That's too cheap. Put it up by 10%."], [("change_price", "S10_1949", "235.73")]),
        (["10334 stays on hold. No releasing it."], []),
        (["I've already posted the 4,100 payment from Tekni"], []),
        (["On no account should the credit limit of Tekni be increased to $55,000."], []),
        (["Say we reordered 300 of S24_2000, how many would we have then?"], []),
        (
            ["Today's post: Tekni 2,000 and La Rochelle 1,250.50. Please record both payments."],
            [("record_payment", 328, "2000.00"), ("record_payment", 119, "1250.50")],
        ),
        (
            ["Marseille Mini Autos want their last order again but twice the quantity"],
            [("place_order", 350, [{"product": "S32_2206", "quantity": 96}])],
        ),
        (
            ["do we have 20 of S10_1949?", "order those for Petit Auto"],
            [("place_order", 314, [{"product": "S10_1949", "quantity": 20}])],
        ),
        (
            ["price of S10_1949", "order 5 for Petit Auto"],
            [("place_order", 314, [{"product": "S10_1949", "quantity": 5}])],
        ),
    ],
)
def test_a_change_is_proposed_only_as_it_was_meant(real, messages, actions):
    assert proposed(last(real, *messages)) == actions


def test_a_change_is_proposed_for_each_item_and_says_where_its_values_came_from(real):
    result = last(real, "reorder 200 of everything that is running low")
    assert [each[2] for each in proposed(result)] == [200] * 5
    assert {name: each.source for name, each in result.answers[-1].origins.items()} == {
        "product": "fact",
        "quantity": "user",
    }


@pytest.mark.parametrize(
    ("message", "amounts"),
    [
        ("Tekni's limit is 43,000. Record a payment", []),
        ("Tekni owes 43,525.04. Please record a payment from them", []),
        ("Tekni sent 500 this morning. Record the payment", ["500"]),
        ("We got a payment of 500 from Tekni. Please record it", ["500"]),
    ],
)
def test_a_change_takes_an_amount_from_the_background_only_if_it_points_at_it(real, message, amounts):
    assert [Decimal(each[-1]) for each in proposed(last(real, message))] == list(map(Decimal, amounts))


def test_a_message_that_is_not_wholly_read_proposes_nothing_and_says_so(real):
    remarks = "They rang again. " * 100
    result = last(real, f"Cancel order 10422. {remarks}No, wait until Monday. {remarks}")
    assert (proposed(result), "I read only the first 1,500" in result.notices[0]) == ([], True)


def test_a_loop_says_what_it_left_out_last_and_names_each_item(real):
    result = last(real, "release the held orders where the customer owes more than 100,000")
    assert result.message.splitlines()[-1].startswith("Nothing was proposed")
    assert [each.arguments for each in result.answers if each.skipped] == [{"order": each} for each in ON_HOLD]


def test_a_list_with_a_filter_shows_only_what_passes(real):
    message = last(real, "which orders on hold are worth more than 50,000?").message
    assert [each for each in ON_HOLD if str(each) in message] == [10414, 10407]


def test_a_sum_is_worked_out_by_code(real):
    listed = last(real, "which orders are on hold?").answers[0].facts["orders"]
    total = sum(Decimal(each["value"]) for each in listed)
    for what in ("the orders", "everything"):
        assert last(real, f"what is the total value of {what} on hold").message.endswith(f"{total:,}")


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ("what did Euro+ order in 2011?", "in 2011"),
        ("which customers are not over their limit?", "not over their limit"),
        ("check the status of 10420 and change the delivery address to Melbourne", "change the delivery address"),
        ("cancel 10422 if the weather is bad", "the weather is bad"),
        ("Who's over their limit? Post the list in the finance channel.", "Post the list"),
        ("are any of these customers over their credit limit?", "these customers"),
        ("how many Setra Buses are on it", "on it"),
    ],
)
def test_what_is_left_out_is_named(real, message, left):
    result = last(real, message)
    assert (left in result.message, result.status != "answered", proposed(result)) == (True, True, [])


@pytest.mark.parametrize(
    "message",
    [
        "what's our best selling product?",
        "what is Tekni's address?",
        "delete customer Tekni",
        "mark 10425 as shipped",
        "what did we pay for the Enzo?",
        "I need the tracking number for 10419",
        "why do cats purr",
        "how does the electoral college work",
    ],
)
def test_the_nearest_skill_is_not_passed_off_as_the_answer(real, message):
    result = last(real, message)
    assert (result.status, [each.agent for each in result.answers]) == ("out_of_scope", ["assistant"])


@pytest.mark.parametrize(
    ("message", "verdict", "label", "opens"),
    [
        ("is Tekni Collectables over their credit limit?", "no", "Over limit", "Tekni"),
        ("can we ship order 10425?", "yes", "Ready to ship", "Yes. "),
        ("is there anything stopping us from shipping 10425?", "yes", "Ready to ship", "Ready to ship. "),
        ("what is in order 10401?", "no", "", "Order 10401"),
    ],
)
def test_a_verdict_is_shown_in_words_that_fit_the_question(real, message, verdict, label, opens):
    result = last(real, message)
    assert (result.verdict, result.label, result.message[: len(opens)]) == (verdict, label, opens)


@pytest.mark.parametrize("follow_up", ["show me all the lines", "show me the rest", "what are the other 9 lines?"])
def test_a_list_that_a_message_cuts_short_is_given_whole_on_request(real, follow_up):
    assert last(real, "what is order 10401 worth?", follow_up, dry_run=False).message.count("\n- ") == 12


def test_the_fields_of_a_list_keep_their_declared_order(real):
    assert list(last(real, "what mustangs do we carry?").answers[0].facts["products"][0]) == [
        "product",
        "name",
        "line",
        "scale",
        "price",
    ]


def test_numbered_lists_come_one_at_a_time(real):
    first = real.ask("what does Mini owe and what is the price of the Harley")
    second = real.ask("1", thread_id=first.thread_id)
    third = real.ask("1", thread_id=first.thread_id)
    assert [each.message.count("\n1. ") for each in (first, second, third)] == [1, 1, 0]
    assert (asked(second, "credit_standing", "customer"), asked(third, "product_price", "product")) == (
        [129],
        ["S10_1678"],
    )


@pytest.mark.parametrize(
    ("correction", "quantities"),
    [
        ("change the quantity of S10_1949 to 8", [8, 3]),
        ("change the second one to 9", [5, 9]),
        ("no, order 2 S10_1949 for Petit Auto", [2]),
    ],
)
def test_a_message_that_could_correct_a_proposal_does(shop, correction, quantities):
    result = last(shop, "order 5 S10_1949 and 3 S10_1678 for Petit Auto", correction, dry_run=False)
    [answer] = result.answers
    assert (answer.skill, [each["quantity"] for each in answer.arguments["lines"]]) == ("place_order", quantities)
    assert (answer.approval_id is not None, result.notices) == (True, (REPLACED,))


@pytest.mark.parametrize("request_", ["can we ship 10425", "actually, ship 10425 first", "ring me on 5550"])
def test_a_request_of_its_own_corrects_no_proposal_even_out_of_focus(shop, request_):
    first = shop.ask("set the credit limit of Petit Auto to 90,000", "manager")
    result = shop.ask(request_, "manager", thread_id=first.thread_id, focus="supply")
    assert "set_credit_limit" not in [each.skill for each in result.answers]


@pytest.mark.parametrize(
    ("messages", "name", "value"),
    [
        (["raise the limit of Vitachrome to 85,000", "Boss says 82,500 is as high as we go"], "limit", "82500"),
        (["Handji paid 2,326.18", "forgot to say, the cheque number is KL448120"], "reference", "KL448120"),
        (["what is low?", "reorder 500 of the BSA", "Actually make the BSA 800, we're nearly out"], "quantity", 800),
    ],
)
def test_a_value_that_makes_sense_only_as_a_correction_is_one(shop, messages, name, value):
    result = last(shop, *messages, dry_run=False)
    assert ([each.arguments[name] for each in result.answers], result.notices) == ([value], (REPLACED,))


@pytest.mark.parametrize("words", ["hm, 10414 was much the same", "record a payment from Tekni"])
def test_a_message_with_no_new_amount_corrects_nothing(shop, words):
    first = shop.ask("Tekni paid 1,234" if "Tekni" in words else "cancel order 10407", "manager")
    result = shop.ask(words, "manager", thread_id=first.thread_id)
    assert "unclear" not in [each.reason for each in result.answers]
    assert shop.approval(first.answers[0].approval_id, "manager").state == "pending"


def test_another_change_to_the_same_record_can_take_a_proposals_place(shop):
    result = last(shop, "cancel order 10401", "Don't cancel, release it instead.", dry_run=False)
    assert [(each.skill, each.reason == "withdrawn", each.needs_the_user) for each in result.answers] == [
        ("cancel_order", True, False),
        ("release_hold", False, True),
    ]


def test_one_of_several_proposals_is_withdrawn_by_its_name(shop):
    result = last(shop, "reorder 101 of everything under 100 in stock", "Leave out the Mustang.", dry_run=False)
    assert [(each.reason, each.arguments["product"]) for each in result.answers] == [("withdrawn", "S12_1099")]


def test_a_difference_and_a_bare_total_are_worked_out_by_code(real):
    assert last(real, "How much more is the Ferrari Enzo than the 360 Spider?").message.endswith("38.46")
    assert last(real, "which orders are disputed?", "total?").message.endswith("61,158.78")


def test_a_corrected_difference_is_worked_out_again(shop):
    result = last(shop, "raise the limit of Herkku Gifts by 5,000", "make that 8,000", dry_run=False)
    assert (result.answers[0].reason, result.answers[-1].arguments["limit"]) == ("withdrawn", "104800.00")


def test_a_bare_figure_corrects_the_open_proposal_and_starts_no_other(shop):
    result = last(shop, "price of S24_2000", "reorder 502", "make it 352, space is tight", dry_run=False)
    assert [(each.skill, each.arguments["quantity"]) for each in result.answers] == [("reorder", 352)]


@pytest.mark.parametrize(
    "words",
    [
        "actually never mind, purchasing already did it",
        "Oh wait, they want it after all. Scrap that, leave the order alone.",
    ],
)
def test_a_proposal_is_taken_back_in_a_longer_message(shop, words):
    result = last(shop, "cancel order 10423", words, dry_run=False)
    assert [each.reason for each in result.answers] == ["withdrawn"]


class Loan(BaseModel):
    book: str


class Loans(BaseModel):
    loans: list[Loan]


@pytest.mark.parametrize(
    ("phrases", "writes", "cause"),
    [
        ({"books[0]": ["{member} latest book"]}, False, "books is not one of its facts"),
        ({"loans[0].title": ["{member} latest book"]}, False, "no fact title"),
        ({"loans[0]": ["{member} latest loan"]}, False, "a whole record"),
        ({"loans[0].book": ["latest book"]}, False, "must have a slot"),
        ({"loans[0].book": ["{member} latest book"]}, True, "only a read"),
    ],
)
def test_a_phrase_that_does_not_fit_its_skill_is_refused(phrases, writes, cause):
    async def loans_of(turn: Turn, member: str) -> Answer[Loans]:
        """A member's loans."""

    with pytest.raises(InvalidEstate, match=cause):
        Specialist("desk", "Loans.").skill(scope="a:b", examples=["x"], phrases=phrases, writes=writes)(loans_of)
