"""Plans of several steps on the real data, as a scripted model writes them."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness.approvals import pending_for
from harness.llm import Llm, demo_with_model
from harness.needs import shared_data
from locum.testing import scripted_model


@pytest.fixture(scope="module")
def _planning(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("planning"), shared_data("classicmodels")
    with scripted_model() as model, demo_with_model(folder, model.url, data=data, compose="template") as estate:
        yield Llm(estate, model)


class Talk:
    def __init__(self, llm):
        self.estate, self.model = llm.estate, llm.model
        self.user, self.thread = llm.estate.sign_in(roles=["manager"]).name, None

    def __call__(self, message, *steps, **plan):
        request = {name: plan.pop(name) for name in ("timezone", "resume") if name in plan}
        if steps or plan:
            self.model.plans(*steps, **plan)
        result = self.estate.ask(message, self.user, thread_id=self.thread, **request)
        self.thread = result.thread_id
        return result

    def pending(self):
        return sorted((each["arguments"] for each in pending_for(self.estate, self.user)), key=str)

    def told(self, place=-1):
        return self.model.received[place].body["messages"][-1]["content"]


@pytest.fixture
def talk(_planning):
    yield Talk(_planning)
    _planning.model.reset()


def ask(name, skill, arguments=None, **more):
    return {"id": name, "skill": skill, "arguments": arguments or {}, **more}


PETIT = ask("orders", "sales.customer_orders", {"customer": "Petit Auto"}, quiet=True)
HELD = ask("held", "sales.orders_by_status", {"status": "On Hold"}, quiet=True)
LOW = ask("low", "supply.low_stock")


def test_one_look_up_feeds_a_playbook(talk):
    result = talk(
        "can we ship Petit Auto's latest order?",
        PETIT,
        ask("ship", "ship_check", {"order": "{orders.recent[0].order}"}),
    )
    assert (result.verdict, result.usage.chat_calls, result.status) == ("yes", 1, "answered")
    assert (result.message.endswith("Ship check for order 10423: yes."), "has placed" in result.message) == (
        True,
        False,
    )


def test_a_playbook_runs_for_each_item_and_its_verdicts_can_be_counted(talk):
    ship = ask("ship", "ship_check", {"order": "{item.order}"}, each="held.orders")
    stuck = {"id": "stuck", "value": "[s.of.order for s in ship if s.verdict == 'no']", "label": "Cannot ship"}
    result = talk("which of our on-hold orders can ship?", HELD, ship, stuck)
    assert result.message.endswith("Cannot ship:\n- 10414\n- 10407\n- 10401\n- 10334")
    assert [each.step for each in result.answers][:5] == ["1", "2.1", "3.1", "2v.1", "2.2"]


def test_a_write_is_proposed_for_each_item(talk):
    more = ask(
        "more", "supply.reorder", {"product": "{item.product}", "quantity": 200}, each="low.products", when="True"
    )
    result = talk("reorder 200 of everything that is running low", LOW, more)
    assert [each["quantity"] for each in talk.pending()] == [200] * 5
    assert {name: each.source for name, each in result.answers[1].origins.items()} == {
        "product": "fact",
        "quantity": "user",
    }


def test_steps_of_one_loop_see_each_other_for_the_same_item(talk):
    credit = ask("credit", "collections.credit_standing", {"customer": "{item.customer}"}, each="held.orders")
    release = ask(
        "go", "sales.release_hold", {"order": "{item.order}"}, each="held.orders", when="credit.verdict == 'yes'"
    )
    result = talk("release each held order whose customer is within its limit", HELD, credit, release)
    within = [
        each.facts["customer"] for each in result.answers if each.skill == "credit_standing" and each.verdict == "yes"
    ]
    assert (talk.pending(), within) == ([{"order": 10334}], [144])


def test_a_condition_that_does_not_hold_is_given_as_the_reason(talk):
    found = ask("found", "sales.order_status", {"order": 10401}, quiet=True)
    credit = ask("credit", "collections.credit_standing", {"customer": "{found.customer}"}, quiet=True)
    release = ask("go", "sales.release_hold", {"order": 10401}, when="credit.verdict == 'yes'")
    result = talk("release order 10401 if the credit is fine", found, credit, release)
    assert (talk.pending(), result.status, "$525.04 over" in result.message) == ([], "answered", True)
    assert result.message.endswith(
        'Nothing was proposed for "Take an order off hold", since its condition does not hold.'
    )


def test_a_write_that_depends_on_a_step_needs_a_condition(talk):
    found = ask("found", "sales.order_status", {"order": 10422})
    talk.model.plans(found, ask("cancel", "sales.cancel_order", {"order": "{found.order}"}))
    talk(
        "cancel 10422 if it hasn't shipped yet",
        found,
        ask("cancel", "sales.cancel_order", {"order": 10422}, when="found.shipped_on is None"),
    )
    assert ("needs a `when`" in talk.told(), talk.pending()) == (True, [{"order": 10422}])


def test_a_relative_amount_is_a_sum_on_the_current_value_and_says_so(talk):
    assert talk("how much does customer 103 owe?").usage.chat_calls == 0
    talk.model.plans(
        ask(
            "up", "collections.set_credit_limit", {"customer": 103, "limit": "{t1_credit_standing.credit_limit + 5000}"}
        )
    )
    credit = ask("credit", "collections.credit_standing", {"customer": "{t1_credit_standing.customer}"}, quiet=True)
    raised = ask(
        "up",
        "collections.set_credit_limit",
        {"customer": "{credit.customer}", "limit": "{credit.credit_limit + 5000}"},
        when=True,
    )
    answer = talk("raise it by 5000", credit, raised).answers[-1]
    assert ("rests on an earlier turn" in talk.told(), talk.pending()) == (
        True,
        [{"customer": 103, "limit": "26000.00"}],
    )
    assert answer.origins["limit"].words == "worked out: credit limit 21,000.00 + 5000"


def test_a_percentage_is_rounded_to_cents(talk):
    price = ask("now", "catalogue.product_price", {"product": "S18_2248"})
    talk(
        "10% off S18_2248",
        price,
        ask(
            "cut", "catalogue.change_price", {"product": "S18_2248", "price": "{now.price * (1 - 10 / 100)}"}, when=True
        ),
    )
    assert talk.pending() == [{"product": "S18_2248", "price": "54.49"}]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_yesterday_is_the_users(talk, zone):
    paid = ask(
        "paid", "collections.record_payment", {"customer": "Petit Auto", "amount": 500, "paid_on": "{today - days(1)}"}
    )
    result = talk("Petit Auto paid 500 yesterday", paid, timezone=zone)
    yesterday = (datetime.now(ZoneInfo(zone)) - timedelta(1)).date().isoformat()
    assert (talk.pending()[0]["paid_on"], yesterday in result.message) == (yesterday, True)


def test_a_number_in_words_cites_them(talk):
    talk.model.plans(ask("more", "supply.reorder", {"product": "S24_2000", "quantity": 200}))
    more = ask("more", "supply.reorder", {"product": "S24_2000", "quantity": "{read(200, 'zweihundert')}"})
    result = talk("bestell zweihundert S24_2000 nach", more)
    assert result.answers[0].origins["quantity"].detail == 'read from "zweihundert"'


def test_a_sum_gets_every_page_of_a_list(talk):
    orders = ask("orders", "sales.customer_orders", {"customer": 141}, quiet=True)
    total = {
        "id": "total",
        "value": "sum(o.value for o in orders.recent if o.ordered_on.year == 2011)",
        "label": "2011",
    }
    result = talk("what did 141 spend in 2011?", orders, total)
    assert (result.message, [each.step for each in result.answers]) == ("2011: 189,840.15", ["1", "1+5", "1+25", "2"])


def test_a_plan_that_needs_more_calls_than_a_turn_has_says_what_it_left(talk):
    shipped = ask("shipped", "sales.orders_by_status", {"status": "Shipped"}, quiet=True)
    stock = ask("stock", "supply.can_fulfil", {"order": "{item.order}"}, each="shipped.orders", quiet=True)
    result = talk(
        "how many shipped orders could we fill again?",
        shipped,
        stock,
        {"id": "n", "value": "len([s for s in stock if s.verdict == 'yes'])", "label": "Covered"},
    )
    assert (result.status, sum(each.agent != "assistant" for each in result.answers)) == ("partial", 64)
    assert ("This covers only 48 of the 303" in result.message, "these were left: 255 for" in result.message) == (
        True,
        True,
    )


def test_the_rest_of_a_list_costs_no_call(talk):
    assert talk("orders from customer 141").message.endswith("- and 21 more")
    rest = talk("show me the rest")
    assert (rest.usage.chat_calls, sum(len(each.facts["recent"]) for each in rest.answers)) == (0, 21)


def test_the_model_looks_again_at_inert_facts(talk):
    talk.model.plans(PETIT, look_again=True)
    result = talk("is Petit Auto's newest order stocked?", ask("stock", "supply.can_fulfil", {"order": 10423}))
    assert ('"order":10423' in talk.told(), '"customer_name":"<text>"' in talk.told()) == (True, True)
    assert (result.answers[-1].verdict, result.answers[-1].origins["order"].source) == ("yes", "fact")


def test_a_model_that_asks_the_same_again_is_stopped_and_the_call_is_made_once(talk):
    talk.model.plans(LOW, look_again=True)
    result = talk("was geht zur Neige?", LOW, look_again=True)
    assert ([each.skill for each in result.answers], result.status) == (["low_stock", ""], "partial")


def test_there_are_at_most_four_rounds(talk):
    for below in (101, 102, 103):
        talk.model.plans(ask(f"low{below}", "supply.low_stock", {"below": below}), look_again=True)
    result = talk("was geht zur Neige?", LOW, look_again=True)
    assert (result.usage.chat_calls, "last round" in talk.told(), "I stopped before" in result.message) == (
        4,
        True,
        True,
    )


@pytest.mark.parametrize(
    "made_up",
    [
        10424,
        "{10000 + 424}",
        "{read(10424, 'an order')}",
        "{orders.recent[0].order + 1}",
        "{10424 if orders.order_count else 0}",
    ],
)
def test_a_made_up_value_picks_no_record(talk, made_up):
    steps = (PETIT, ask("cancel", "sales.cancel_order", {"order": made_up}, when=True))
    later = "orders" in str(made_up)
    for _ in range(1 if later else 2):
        talk.model.plans(*steps)
    result = talk("cancel an order of Petit Auto, whichever")
    assert (talk.pending(), result.message.splitlines()[-1][:12]) == ([], "Nothing was " if later else "Which order?")


def test_a_made_up_name_is_not_looked_up_either(talk):
    for _ in range(2):
        talk.model.plans(ask("credit", "collections.credit_standing", {"customer": "Atelier graphique"}))
    assert talk("wie steht es um den Kredit?").answers[0].asks_for == "customer"


HARLEYS = ask("found", "catalogue.find_product", {"product": "Harley"}, quiet=True)
PICKED = {"id": "one", "choose": "found.products", "wanted": "the chopper"}
STOCK = ask("stock", "supply.in_stock", {"product": "{one.product}"})


def test_a_call_without_tools_picks_among_listed_items(talk):
    talk.model.plans(HARLEYS, PICKED, STOCK)
    talk.model.says(
        lambda body: f'{{"positions": [{next(line[0] for line in talk.told().splitlines() if "Chopper" in line)}]}}'
    )
    result = talk("is that Harley with the long fork in stock?")
    assert (result.answers[-1].facts["product"], result.usage.chat_calls) == ("S10_1678", 2)
    assert ("tools" in talk.model.received[-1].body, result.answers[-1].origins["product"].source) == (False, "model")


def test_when_several_fit_the_user_picks_and_the_plan_goes_on(talk):
    talk.model.plans(HARLEYS, PICKED, STOCK)
    talk.model.says('{"positions": [1, 3]}')
    asked = talk("is that Harley with the long fork in stock?")
    assert (asked.status, asked.waiting_steps) == ("needs_the_user", ("supply.in_stock",))
    done = talk("2")
    assert (done.answers[0].facts["product"], done.usage.chat_calls) == (
        asked.answers[0].facts["products"][2]["product"],
        0,
    )


@pytest.mark.parametrize(
    ("reply", "said"), [('{"positions": []}', "I found nothing"), ('{"positions": [99]}', "did not choose")]
)
def test_a_pick_that_comes_to_nothing_shows_the_list(talk, reply, said):
    talk.model.plans(HARLEYS, PICKED, STOCK)
    talk.model.says(reply)
    message = talk("is that Harley with the long fork in stock?").message
    assert (said in message, "Ultimate Chopper" in message) == (True, True)


def test_a_question_in_the_middle_of_a_plan_is_answered_by_words_and_the_plan_goes_on(talk):
    orders = ask("orders", "sales.customer_orders", {"customer": "Mini"}, quiet=True)
    asked = talk(
        "is Mini's latest order stocked?",
        orders,
        ask("stock", "supply.can_fulfil", {"order": "{orders.recent[0].order}"}),
    )
    talk.model.plans(open=[{"name": "open1", "do": "reply"}])
    talk.model.says('{"positions": [2]}')
    done = talk("the one with the gifts, I think")
    assert [each.skill for each in done.answers] == ["customer_orders", "can_fulfil"]
    assert str(done.answers[0].facts["customer"]) == asked.answers[0].choices[1].value


def test_a_correction_replaces_the_proposal_and_keeps_what_it_does_not_name(talk):
    talk("reorder 100 of S24_2000")
    talk("wait, also change it, I need 120", ask("more", "supply.reorder", {"quantity": 120}, replaces="open1"))
    assert talk.pending() == [{"product": "S24_2000", "quantity": 120}]


def test_a_change_of_mind_withdraws_one_proposal_for_another(talk):
    talk("cancel order 10422")
    talk(
        "I changed my mind, release 10401 instead", ask("go", "sales.release_hold", {"order": 10401}, replaces="open1")
    )
    assert talk.pending() == [{"order": 10401}]


def test_a_change_of_mind_that_comes_too_late_proposes_nothing(talk):
    talk.estate.approve(talk("reorder 1 of S18_2248").answers[0].approval_id, talk.user)
    result = talk("no, release 10401 instead", ask("go", "sales.release_hold", {"order": 10401}, replaces="open1"))
    assert (talk.pending(), "too late" in result.message) == ([], True)


def test_steps_after_a_write_go_on_at_any_assent_once_it_is_approved(talk):
    more = ask("more", "supply.reorder", {"product": "S18_1749", "quantity": 7})
    asked = talk(
        "reorder 7 S18_1749 and afterwards say how many that makes",
        more,
        ask("stock", "supply.in_stock", {"product": "S18_1749"}, after=["more"]),
    )
    talk.estate.approve(asked.answers[0].approval_id, talk.user)
    assert talk("ok").answers[-1].facts["in_stock"] == 2731


def test_what_cannot_be_done_is_named(talk):
    undone = [{"words": "mail them", "why": "I cannot send mail."}]
    both = talk("what is running low? mail them", LOW, undone=undone)
    assert (both.status, both.message.endswith("“mail them”: I cannot send mail.")) == ("partial", True)
    alone = talk("mail them", undone=undone)
    assert (alone.status, alone.message) == ("out_of_scope", "I cannot send mail.")


def test_a_figure_that_the_plan_passes_over_is_named(talk):
    result = talk("wo sind 10401 und 10425?", ask("one", "sales.order_status", {"order": 10401}))
    assert result.notices == ("Nothing was done about this part of the message: 10425.",)


def test_the_models_own_words_hold_no_figure_that_it_was_not_shown(talk):
    talk.model.plans(say="They owe 98,765 dollars.")
    assert talk("was schulden sie?", ask="Wer?").message == "Wer?"
    assert talk("ja", say="Gut.").usage.chat_calls == 1


@pytest.mark.parametrize(
    "message",
    [
        "can we ship order 10248?",
        "how much does customer 141 owe, and who handles them?",
        "who handles Land of Toys?",
        "how many orders are on hold?",
        "which products are running low?",
        "reorder 100 of S24_2000",
        "please show me the price of the 1952 Alpine Renault 1300",
        "how much does petit auto owe",
        "could you please set the credit limit of customer 103 to 5000",
        "place an order for Petit Auto: 5 of S10_1678 and 3 of S10_1949",
        "cancel order 10425 because it is late",
    ],
)
def test_a_clear_request_costs_no_chat_call(talk, message):
    assert (talk(message).usage.chat_calls, talk.model.received) == (0, [])


@pytest.mark.parametrize(
    "message",
    [
        "can we ship Petit Auto's latest order?",
        "does the customer on order 10401 have credit left?",
        "which of our on-hold orders can ship?",
        "who handles the customers that are over their limit?",
        "reorder 200 of everything that is running low",
        "cancel 10422 if it hasn't shipped yet",
        "cancel order 10422 because it is late, unless they have paid",
        "Petit Auto paid 500 yesterday",
        "raise the price of S10_1678 by 10%",
        "what did Euro+ order in 2011?",
        "what's our best selling product?",
        "which orders are not shipped?",
        "how much is the cheapest motorcycle",
        "don't cancel order 10425",
        "reorder 5 of S10_1678, blue if you have it",
        "注文10425の状況は?",
        "take 10 off the price of S10_1678",
        "cancel some of order 10425",
        "reorder S10_1678 up to 500",
        "I cancelled order 10425",
        "payment of 500 to Petit Auto",
        "check the credit of Tekni then release order 10401",
        "Petit Auto's biggest order",
        "orders from Petit Auto In 2011",
        "what do we pay for S10_1678",
        "how much do we owe customer 141",
        "who does Leslie Jennings handle",
    ],
)
def test_a_word_that_the_matcher_cannot_account_for_goes_to_the_model_with_every_write_on_offer(talk, message):
    assert talk(message, say="Hm.").message == "Hm."
    assert "- sales.cancel_order(" in talk.model.received[0].body["messages"][0]["content"]


def test_the_explanation_shows_loops_and_conditions(talk):
    talk.model.plans(
        LOW,
        ask(
            "more",
            "supply.reorder",
            {"product": "{item.product}", "quantity": 5},
            each="low.products",
            when="item.in_stock < 100",
        ),
    )
    body = {"message": "reorder 5 of whatever is under 100"}
    step = talk.estate.send(
        "POST", "assistant", "/v1/explanations", talk.estate.token(talk.user, "assistant"), json=body
    ).json()["steps"][1]
    assert (step["each"], step["when"], step["after"]) == ("1.products", "item.in_stock < 100", ["1"])


def test_steps_that_waited_for_a_proposal_wait_for_its_correction(talk):
    more = ask("more", "supply.reorder", {"product": "S18_2325", "quantity": 7})
    talk(
        "reorder 7 S18_2325 and afterwards say how many that makes",
        more,
        ask("stock", "supply.in_stock", {"product": "S18_2325"}, after=["more"]),
    )
    corrected = talk("make that 8", ask("more", "supply.reorder", {"quantity": 8}, replaces="open1"))
    talk.estate.approve(corrected.answers[0].approval_id, talk.user)
    assert (corrected.waiting_steps, talk("", resume=True).answers[-1].facts["in_stock"]) == (
        ("supply.in_stock",),
        9362,
    )


def test_the_card_shows_each_origin(talk):
    credit = ask("credit", "collections.credit_standing", {"customer": "Tekni"})
    given = {"customer": "{credit.customer}", "amount": "{credit.balance - credit.credit_limit}", "reference": "HQ336"}
    result = talk(
        "Tekni paid off what they were over, cheque hq336",
        credit,
        ask("paid", "collections.record_payment", given, when=True),
    )
    origins = talk.estate.approval(result.answers[-1].approval_id, talk.user).origins
    assert {name: each.source for name, each in origins.items()} == {
        "customer": "fact",
        "amount": "sum",
        "reference": "user",
    }


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("what is the status of order 10425?", "10420 to 10424"),
        ("what is the status of order 10425?", "before 10424"),
        ("cancel order 10100", "and not 10424"),
        ("cancel order 10100", "and 10424"),
    ],
)
def test_only_a_bare_value_repeats_a_request_by_rule_and_never_a_write(talk, first, then):
    talk(first)
    assert (talk(then, say="Hm.").message, talk.pending()) == ("Hm.", [])


def test_a_bare_verdict_as_a_condition_does_not_hold_for_a_no(talk):
    credit = ask("credit", "collections.credit_standing", {"customer": "Tekni"})
    talk(
        "release 10401 if Tekni is fine",
        credit,
        ask("go", "sales.release_hold", {"order": 10401}, when="credit.verdict"),
    )
    assert talk.pending() == []


@pytest.mark.parametrize(
    ("test", "fault"),
    [
        ("found.status", "always holds"),
        ("found.customer == 'Tekni'", "is compared with a number"),
        ("found.ordered_on == '2013'", "is compared with a date"),
        ("found.ordered_on > 2012", "is compared with a date"),
    ],
)
def test_a_condition_that_can_only_come_out_one_way_is_sent_back(talk, test, fault):
    found = ask("found", "sales.order_status", {"order": 10401})
    talk.model.plans(found, ask("go", "sales.release_hold", {"order": 10401}, when=test))
    talk("release 10401 if it is Tekni's", say="Hm.")
    assert fault in talk.told()


def test_a_value_step_does_not_make_a_made_up_key_a_fact(talk):
    talk.model.plans({"id": "made", "value": "{'order': 10424}"}, look_again=True)
    for _ in range(2):
        talk.model.plans(ask("cancel", "sales.cancel_order", {"order": 10424}))
    assert (talk("cancel whichever you like").answers[-1].asks_for, talk.pending()) == ("order", [])


def test_a_playbook_stands_for_its_verdict_even_if_the_model_names_no_language(talk):
    ship = ask("ship", "ship_check", {"order": 10401})
    more = ask("more", "supply.reorder", {"product": "S24_2000", "quantity": 5}, when="ship.cleared.verdict == 'no'")
    talk.model.calls(("plan", {"steps": [ship, more]}))
    talk("if 10401 is not cleared, get 5 S24_2000")
    assert talk.pending() == [{"product": "S24_2000", "quantity": 5}]


def test_a_write_does_not_rest_on_a_sum_over_a_part_of_a_list(talk):
    orders = {"id": "orders", "value": "[10100, 19999, 10101]"}
    each = ask("each", "sales.order_ready", {"order": "{item}"}, each="orders")
    for name, text in (("total", "sum(o.value for o in each)"), ("second", "each[1].value")):
        limit = ask("up", "collections.set_credit_limit", {"customer": 103, "limit": f"{{{name}}}"}, when=True)
        result = talk("limit 103 by orders 10100, 19999 and 10101", orders, each, {"id": name, "value": text}, limit)
        assert (talk.pending(), "only a part of a list" in result.message) == ([], True)


def test_a_step_after_a_playbook_needs_its_writes_carried_out(talk):
    more = ask("more", "supply.reorder", {"product": "S24_2000", "quantity": 5}, after=["review"], when=True)
    talk(
        "put 10401 through the review and afterwards get 5 S24_2000",
        ask("review", "credit_release", {"order": 10401}),
        more,
    )
    assert talk.pending() == []


def test_a_playbook_that_comes_too_late_to_replace_a_proposal_proposes_nothing(talk):
    talk.estate.approve(talk("reorder 2 of S18_2248").answers[0].approval_id, talk.user)
    talk("no, put 10334 through the review instead", ask("go", "credit_release", {"order": 10334}, replaces="open1"))
    assert talk.pending() == []


def test_a_playbook_with_a_condition_is_not_left_to_ask_for_its_input(talk):
    talk.model.plans(LOW, ask("go", "credit_release", when="low.product_count == 0"))
    talk("if nothing is low, do a review", ask="Which order?")
    assert "it needs its order" in talk.told()


def test_an_answer_is_shown_if_any_step_that_shares_its_call_is_not_quiet(talk):
    again = PETIT | {"id": "again", "quiet": False}
    result = talk("Petit Auto's orders, and what is low, I guess", PETIT, again, LOW)
    assert ("has placed" in result.message, len(result.answers)) == (True, 2)


def test_the_same_change_twice_is_proposed_once_and_says_so(talk):
    paid = ask("one", "collections.record_payment", {"customer": "Petit Auto", "amount": 500})
    result = talk("Petit Auto sent two cheques of 500", paid, paid | {"id": "two"})
    assert (len(talk.pending()), "proposed only once" in result.message) == (1, True)


def test_a_labelled_value_names_its_item_and_shows_what_is_inside_it(talk):
    placed = {"id": "year", "value": "item.ordered_on.year", "each": "held.orders", "label": "Year"}
    grouped = "groups(held.orders, key=lambda o: o.ordered_on.year)"
    years = f"[{{'year': g.key, 'orders': [o.order for o in g.items]}} for g in {grouped}]"
    lines = talk(
        "in which years were the held ones placed?", HELD, placed, {"id": "all", "value": years, "label": "All"}
    ).message.splitlines()
    assert [line[:17] for line in lines if line][:2] == ["Year (order 10414", "Year (order 10407"]
    assert lines[-2:] == ["- year 2013, orders 10414; 10407; 10401", "- year 2012, orders 10334"]


def test_a_short_name_is_not_widened_by_another_name_in_the_message(talk):
    one, two = (ask(n, "support.who_handles", {"customer": c}) for n, c in (("a", "Mini Wheels"), ("b", "Mini")))
    assert talk("reps of Mini Wheels as against Mini, if any", one, two).answers[1].asks_for == "customer"


def _asks_twice(talk):
    names = {"id": "names", "value": "['Mini', 'Gift']"}
    orders = ask("orders", "sales.customer_orders", {"customer": "{item}"}, each="names")
    stock = ask("stock", "supply.can_fulfil", {"order": "{orders.recent[0].order}"}, each="names")
    return talk("are the latest orders of Mini and of Gift stocked?", names, orders, stock)


def test_dropping_one_question_of_a_loop_leaves_the_others_to_go_on(talk):
    assert [each.needs_the_user for each in _asks_twice(talk).answers] == [True, True]
    talk("forget the first of those", open=[{"name": "open1", "do": "withdraw"}])
    done = talk("take number one there", open=[{"name": "open1", "do": "reply", "choice": 1}])
    assert [each.skill for each in done.answers if not each.skipped] == ["customer_orders", "can_fulfil"]


def test_a_reply_may_name_a_choice_by_some_of_its_words(talk):
    wanted = talk("who handles Mini?").answers[0].choices[-1]
    word = "Designs"
    done = talk(f"I meant the {word} lot", open=[{"name": "open1", "do": "reply", "value": word}])
    assert str(done.answers[0].facts["customer"]) == wanted.value


def test_two_replies_to_one_question_are_sent_back(talk):
    _asks_twice(talk)
    talk.model.plans(open=[{"name": "open1", "do": "reply", "choice": place} for place in (1, 2)])
    talk("the first and the second as well", say="Hm.")
    assert "at most one entry" in talk.told()


def _waits_for_a_name(talk, name):
    orders = ask("orders", "sales.customer_orders", {"customer": name})
    stock = ask("stock", "supply.can_fulfil", {"order": "{orders.recent[0].order}"})
    return talk(f"is {name}'s latest order stocked?", orders, stock)


def test_a_plan_that_no_longer_waits_is_named(talk):
    results = [_waits_for_a_name(talk, name) for name in ("Mini", "Gift", "Auto", "Classic", "Toys")]
    assert [len(each.notices) for each in results] == [0, 0, 0, 0, 1]
    assert "Mini's latest order" in results[-1].notices[0]
    both = talk("the first for both", open=[{"name": f"open{n}", "do": "reply", "choice": 1} for n in (1, 2)])
    assert "Classic's latest order" in both.notices[0]


def test_a_dry_run_does_not_use_up_a_plan_that_waits(talk):
    more = ask("more", "supply.reorder", {"product": "S18_3029", "quantity": 7})
    stock = ask("stock", "supply.in_stock", {"product": "S18_3029"}, after=["more"])
    talk.estate.approve(talk("get 7 S18_3029, and count afterwards", more, stock).answers[0].approval_id, talk.user)
    talk.estate.ask("", talk.user, thread_id=talk.thread, resume=True, dry_run=True)
    assert talk("", resume=True).answers[-1].skill == "in_stock"
