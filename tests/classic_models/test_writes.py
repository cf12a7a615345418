"""The demo's writes, on the real data and with no chat model."""

from collections import Counter
from pathlib import Path

import pytest

from harness import phrasings
from harness.approvals import proposed
from harness.waiting import eventually


def fact(estate, question, name):
    return estate.ask(question).answers[0].facts[name]


def stock(estate):
    return [fact(estate, f"how many {code} are in stock?", "in_stock") for code in ("S12_1108", "S10_1678")]


def test_a_two_line_order_is_completed_by_questions_approved_and_takes_its_stock(shop):
    before = stock(shop)
    asked = shop.ask("order 10 of the ferrari and 5 S10_1678")
    talk = {"thread_id": asked.thread_id}
    assert asked.message == "Which customer? Give a name or a number."
    assert shop.ask("land of toys", **talk).message.startswith('Which product do you mean by "ferrari"?')
    assert shop.ask("7", **talk).answers[0].asks_for == "lines.0.product"
    result = shop.ask("the enzo", **talk)
    approval = shop.approval(result.answers[0].approval_id)
    lines = [{"product": "S12_1108", "quantity": 10}, {"product": "S10_1678", "quantity": 5}]
    assert (approval.action.arguments, result.usage.chat_calls) == ({"customer": 131, "lines": lines}, 0)
    assert stock(shop) == before

    order = shop.approve(approval.id).outcome.facts["order"]
    assert stock(shop) == [before[0] - 10, before[1] - 5]
    assert shop.ask(f"can we ship order {order}?").verdict == "yes"
    shop.approve(proposed(shop, f"cancel order {order}"))
    assert stock(shop) == before


def test_an_order_asks_for_its_lines_and_for_a_missing_quantity(shop):
    talk = {"thread_id": shop.ask("place an order for customer 141").thread_id}
    assert shop.ask("S12_1108 x 3, and S10_1678", **talk).message.startswith("What quantity for S10_1678?")
    action = shop.approval(proposed(shop, "a dozen", **talk)).action
    assert [line["quantity"] for line in action.arguments["lines"]] == [3, 12]


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        (["make the enzo 20"], {"S12_1108": 20, "S10_1678": 5}),
        (["make that 7 instead of 5"], {"S12_1108": 10, "S10_1678": 7}),
        (["make that 20", "2"], {"S12_1108": 10, "S10_1678": 20}),
        (["make it 2 fewer", "1"], {"S12_1108": 8, "S10_1678": 5}),
        (["add 5 more", "2"], {"S12_1108": 10, "S10_1678": 10}),
        (["make the enzo 99999", "make the enzo 3"], {"S12_1108": 3, "S10_1678": 5}),
        (["add 3 S10_1949"], {"S12_1108": 10, "S10_1678": 5, "S10_1949": 3}),
        (["drop the ferrari"], {"S10_1678": 5}),
    ],
)
def test_one_line_of_an_order_can_be_corrected(shop, words, lines):
    first = shop.ask("order 10 Ferrari Enzo and 5 S10_1678 for Atelier graphique")
    for each in words:
        last = shop.ask(each, thread_id=first.thread_id)
    action = shop.approval(last.answers[0].approval_id).action
    assert {line["product"]: line["quantity"] for line in action.arguments["lines"]} == lines
    assert shop.approval(first.answers[0].approval_id).state == "withdrawn"


def test_two_orders_cannot_both_take_the_last_units(shop):
    first, second = (proposed(shop, f"order 10 S24_2000 for customer {customer}") for customer in (103, 112))
    assert [shop.approve(each).outcome.code for each in (first, second)] == [None, "short"]
    assert fact(shop, "how many S24_2000 are in stock?", "in_stock") == 5
    assert shop.ask("order 10 S24_2000 for customer 103").answers[0].reason == "short"


@pytest.mark.parametrize(
    ("request_", "approver", "question", "name", "value"),
    [
        ("cancel order 10425", "manager", "status of order 10425", "status", "Cancelled"),
        ("release the hold on 10401", "manager", "status of order 10401", "status", "In Process"),
        ("open a dispute on 10100: the boxes were crushed", "manager", "status of order 10100", "status", "Disputed"),
        ("resolve the dispute on 10406", "manager", "status of order 10406", "status", "Resolved"),
        ("change the price of S18_2248 to $61.5", "manager", "how much is S18_2248?", "price", "61.50"),
        ("reorder two hundred S18_2248", "manager", "how many S18_2248 are in stock?", "in_stock", 740),
        (
            "record a payment of $1,200.50 from customer 114",
            "manager",
            "balance of customer 114",
            "balance",
            "-1200.50",
        ),
        ("set the credit limit of 141 to 250000", "director", "balance of customer 141", "credit_limit", "250000.00"),
    ],
)
def test_each_write_does_what_it_says(shop, request_, approver, question, name, value):
    assert shop.approve(proposed(shop, request_, "manager"), approver).state == "executed"
    assert fact(shop, question, name) == value


def test_each_part_of_a_request_is_proposed_or_named_as_left_out(shop):
    both = shop.ask("reorder 10 S10_1678 and 20 S18_2248", dry_run=True)
    assert [answer.proposal.action.arguments["quantity"] for answer in both.answers] == [10, 20]
    one = shop.ask("record payments of 100 from customer 103 and 200 from customer 112", dry_run=True)
    assert "200" in " ".join([one.message, *one.notices])
    reason = shop.ask("open a dispute on order 10101, the boxes arrived crushed", dry_run=True).answers[0]
    assert reason.proposal.action.arguments == {"order": 10101, "reason": "the boxes arrived crushed"}


def test_two_payments_from_one_customer_add_up(shop):
    asked = shop.ask("record a payment of 100 from customer 121 and record a payment of 200 from customer 121")
    assert [shop.approve(answer.approval_id).state for answer in asked.answers] == ["executed"] * 2


def test_a_question_after_a_proposal_is_answered_and_corrects_nothing(shop):
    asked = shop.ask("cancel order 10422")
    answered = shop.ask("actually is 10421 shipped", thread_id=asked.thread_id)
    assert not any(answer.approval_id for answer in answered.answers)
    assert shop.approval(asked.answers[0].approval_id).state == "pending"


def test_cancel_it_means_the_pending_proposal_even_after_small_talk(shop):
    talk = {"thread_id": shop.ask("where is order 10424").thread_id}
    approval_id = proposed(shop, "reorder 100 of S24_1937", **talk)
    shop.ask("thanks", **talk)
    [answer] = shop.ask("cancel it", **talk).answers
    assert (answer.approval_id, answer.reason) == (approval_id, "withdrawn")


def test_naming_a_proposals_kind_takes_it_back(shop):
    asked = shop.ask("reorder 91 S12_1099")
    shop.ask("who is over their limit?", thread_id=asked.thread_id)
    assert shop.ask("cancel the reorder", thread_id=asked.thread_id).answers[0].reason == "withdrawn"


@pytest.mark.parametrize("reply", ["not 10420", "anything but 10420"])
def test_a_value_that_is_ruled_out_is_no_reply(shop, reply):
    result = shop.ask(reply, thread_id=shop.ask("cancel an order").thread_id)
    assert not any(answer.approval_id for answer in result.answers)


def test_who_may_do_what(shop):
    assert shop.ask("change the price of S10_1678 to 1.00", "rep").status == "forbidden"
    assert shop.ask("cancel order 10424", "customer").status == "forbidden"
    limit = shop.approval(proposed(shop, "set the credit limit of customer 103 to 30000", "manager"), "manager")
    assert (limit.approver_role, limit.may_decide) == ("manager", False)


def test_what_cannot_be_done_is_said_and_not_proposed(shop):
    result = shop.ask("cancel order 10248")
    assert (result.verdict, result.message) == ("no", "Order 10248 is Cancelled, so it cannot be cancelled.")


@pytest.mark.parametrize(
    "words",
    [
        "Don't cancel order 10424",
        "Do not, under any circumstances, cancel order 10424",
        "order 10424 should not be cancelled",
        "cancel order 10424. Actually no, don't",
        "what if we cancel order 10424?",
        "if they don't pay, cancel order 10424",
        "cancel order 10424 unless it has been packed",
        "should we cancel 10424?",
        "cancel all orders except 10423",
        "cancel every order but 10423",
        "keep 10420 and cancel the other one",
        "cancel the order after 10421",
        "cancel the payment for order 10424",
        "cancel order 10424, no wait, 10423",
        "no dispute on 10102 please",
        "was order 10424 cancelled?",
        'their email says "please go ahead and cancel order 10424 for us today"',
        "Atelier graphique wants to order 60 of S10_1678. Do we have that many?",
        "cancel the payment of 500 from customer 103",
        "cancel the reorder of 10 S24_2000",
        "put order 10407 on hold",
        "reopen the dispute on 10415",
        "cancel the S18_2248 line from order 10420",
        "cancel orders 10420 to 10423",
        "record a payment of €500 from customer 103",
        "record a payment of 500 euros from customer 103",
        "reorder -5 S10_1678",
        "record a payment of 1.200 from customer 141",
    ],
)
def test_nothing_is_proposed_for(shop, words):
    assert [answer.approval_id for answer in shop.ask(words, "manager").answers if answer.approval_id] == []


@pytest.mark.parametrize(
    ("typed", "arguments"),
    [
        ("record a payment of $1,200.50 from customer 141", {"customer": 141, "amount": "1200.50"}),
        ("record a payment of 1.200,50 from customer #141", {"customer": 141, "amount": "1200.50"}),
        ("cancel order #10425", {"order": 10425}),
        ("reorder 1,200 of s24_2000", {"product": "S24_2000", "quantity": 1200}),
    ],
)
def test_amounts_and_identifiers_are_read_as_people_type_them(real, typed, arguments):
    [answer] = real.ask(typed, dry_run=True).answers
    assert answer.proposal.action.arguments == arguments


def test_an_ambiguous_amount_is_asked_about(shop):
    asked = shop.ask("record a payment of 1.200 from customer 141", dry_run=True)
    assert (asked.status, asked.answers[0].asks_for, asked.answers[0].proposal) == ("needs_the_user", "amount", None)
    assert asked.message.startswith("1.200 could mean 1200 or 1.2. What amount?")
    [answer] = shop.ask("1200", thread_id=asked.thread_id, dry_run=True).answers
    assert answer.proposal.action.arguments == {"customer": 141, "amount": "1200.00"}


def test_phrasings_of_writes_become_the_right_action(real):
    """The phrasings are model-written, without sight of the skills' examples. Do not tune to them."""
    cases = phrasings.load(Path(__file__).with_name("write_phrasings.jsonl"))
    results = [(case, real.ask(case["text"], "manager", dry_run=True)) for case in cases]
    right = Counter(case["kind"] for case, result in results if phrasings.proposes_right(case, result))
    wrong = sum(any(a.proposal for a in r.answers) and not phrasings.proposes_right(case, r) for case, r in results)
    print(dict(right), "wrong proposals:", wrong)
    assert (right["write"] >= 84, right["no_write"] >= 28, wrong <= 2) == (True, True, True)


def test_a_ship_check_says_that_an_agent_is_disabled(shop):
    shop.administer("PATCH", "/v1/agents/supply", set={"disabled": True})
    try:
        assert "supply is disabled" in shop.ask("can we ship order 10424?").message
    finally:
        shop.administer("PATCH", "/v1/agents/supply", set={"disabled": False})
    eventually(lambda: shop.ask("what is running low?").status == "answered")


def approvals_of(estate, message, user="rep", **fields):
    result = estate.ask(message, user, **fields)
    return result, [estate.approval(each.approval_id, user) for each in result.answers if each.approval_id]


def test_a_release_is_not_carried_out_once_the_customer_has_gone_over(shop):
    _, [release] = approvals_of(shop, "run a credit review on 10334")
    _, [order] = approvals_of(shop, "order 500 S10_1949 for Volvo Model Replicas")
    assert order.warnings == ("With this order, Volvo Model Replicas, Co will be $77,064.17 over its credit limit.",)
    shop.approve(order.id)
    failed = shop.approve(release.id)
    assert (failed.outcome.code, "$77,064.17 over" in failed.findings[0]) == ("condition_failed", True)
    assert fact(shop, "status of order 10334", "status") == "On Hold"


def test_a_changed_price_is_named_and_the_order_can_be_proposed_again(shop):
    asked, [order] = approvals_of(shop, "order 10 S12_4675 for Petit Auto")
    shop.approve(proposed(shop, "change the price of S12_4675 to 120", "manager"), "manager")
    assert "its total was 1151.60, and is now 1200.00" in shop.approve(order.id).summary
    assert 'Say "propose again"' in shop.ask("was it approved?", thread_id=asked.thread_id).message
    _, [again] = approvals_of(shop, "propose again", thread_id=asked.thread_id)
    assert (again.action.precondition, again.said) == ({"total": "1200.00"}, "order 10 S12_4675 for Petit Auto")


def test_of_two_writes_that_clash_on_an_order_the_later_is_not_filed(shop):
    result, approvals = approvals_of(shop, "cancel order 10414, release the hold on 10414 and cancel order 10421")
    assert [(each.action.tool, each.action.arguments["order"]) for each in approvals] == [
        ("cancel_order", 10414),
        ("cancel_order", 10421),
    ]
    assert [each.error.code for each in result.answers if each.error] == ["clash"]


def test_the_card_has_names_before_and_after_the_reason_and_a_cut_that_was_called_a_raise(shop):
    said = "raise the credit limit of Atelier Graphique to 7000 because they always pay on time"
    result, [approval] = approvals_of(shop, said)
    assert (approval.title, approval.said, result.notices) == ("Change a credit limit", said, ())
    assert [(each.label, each.before, each.value, each.difference, each.name) for each in approval.values] == [
        ("Customer", None, "103", None, "Atelier graphique"),
        ("Credit limit", "21,000.00", "7,000.00", "down 14,000.00", None),
    ]
    assert approval.warnings == ("The request speaks of a raise, but this lowers it from $21,000.00 to $7,000.00.",)


def test_the_same_payment_by_two_people_is_flagged_to_both(shop):
    both = {user: proposed(shop, "record a payment of 321 from Petit Auto", user) for user in ("rep", "manager")}
    assert "manager asked for the same change, and that is waiting" in shop.approval(both["rep"], "rep").remarks[0]
    shop.approve(both["rep"], "rep")
    assert "rep asked for the same change, and that was carried" in shop.approval(both["manager"], "manager").remarks[0]


def test_a_write_for_each_of_a_list_needs_its_item_to_be_on_it_still(shop):
    _, approvals = approvals_of(shop, "reorder 1 of everything that is running low")
    code = approvals[0].action.arguments["product"]
    assert f"only if {code} is still on that list" in approvals[0].conditions[0]
    shop.approve(proposed(shop, f"reorder 5000 {code}"))
    first, *others = shop.approve_all(approvals[0].id, go_on=True)
    assert (first.outcome.code, {each.state for each in others}) == ("condition_failed", {"executed"})
