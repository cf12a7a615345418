from contextlib import closing

import pytest

from locum import Conflict, LocumError
from locum.estate.file import load_estate
from locum.estate.home import Home
from locum.launch.plugins import find_demo
from locum.service.database import Database
from locum_agents.retail import seed
from locum_agents.retail.skills import shop

PENDING, DELIVERED, BY_GIFT_CARD, PROCESSED, THEOS = (f"#W100000{number}" for number in range(1, 6))
VISA, GIFT, PAYPAL = "credit_card_4000001", "gift_card_4000002", "paypal_4000003"
JACKET, LARGE_JACKET, SOLD_OUT, STOVE, BIG_STOVE, TORCH, USB_TORCH = (
    f"30000000{number}" for number in (11, 12, 14, 21, 22, 31, 32)
)
BEND = {"address1": "3 Mill Road", "city": "Bend", "state": "OR", "zip": "97701"}


def swap(order, item, new_item, **more):
    return {"order": order, "swaps": [{"item": item, "new_item": new_item}], **more}


@pytest.mark.parametrize(
    ("skill", "arguments", "says"),
    [
        ("cancel_order", {"order": DELIVERED, "reason": "no longer needed"}, "can only be returned or exchanged"),
        ("cancel_order", {"order": PROCESSED, "reason": "no longer needed"}, "cannot be changed"),
        ("return_items", {"order": THEOS, "items": [TORCH]}, f"You have no order {THEOS}"),
        ("return_items", {"order": DELIVERED, "items": [STOVE, STOVE]}, "Choose among"),
        ("return_items", {"order": DELIVERED, "items": [STOVE], "method": PAYPAL}, "use your visa ending in 4417"),
        ("swap_items", swap(PENDING, JACKET, SOLD_OUT), "only another available Rain Jacket"),
        ("swap_items", swap(PENDING, JACKET, STOVE), "only another available Rain Jacket"),
        ("swap_items", swap(PENDING, JACKET, JACKET), "only another available Rain Jacket"),
        ("swap_items", swap(DELIVERED, STOVE, BIG_STOVE, method=GIFT), "holds $30.00, which is less than $35.75"),
        ("swap_items", swap(PENDING, JACKET, LARGE_JACKET, method="paypal_4000004"), "not one of your"),
        ("change_payment", {"order": PENDING, "method": VISA}, f"You can use your paypal ({PAYPAL})."),
        ("change_order_address", {"order": DELIVERED, "address": BEND}, "is delivered"),
    ],
)
def test_the_policy_refuses(store, skill, arguments, says):
    reply = store.call("nora", skill, **arguments)
    assert (reply.approval_id, reply.error, says in reply.message) == (None, None, True), reply.message


def test_a_method_is_asked_for_among_those_allowed(store):
    reply = store.call("nora", "return_items", order=DELIVERED, items=[STOVE])
    assert (reply.asks_for, [choice.value for choice in reply.choices]) == ("method", [VISA, GIFT])


def test_writes_move_money_and_do_not_spoil_each_other(store):
    def balance():
        return store.call("nora", "account").facts["methods"][1]["balance"]

    def player(_scene):
        filed = [
            store.call("nora", "change_order_address", order=PENDING, address=BEND),
            store.call("nora", "change_payment", order=PENDING),
            store.call("nora", "swap_items", **swap(PENDING, TORCH, USB_TORCH, method=GIFT)),
        ]
        assert [store.estate.approve(reply.approval_id, "nora").state for reply in filed] == ["executed"] * 3
        [order] = store.call("nora", "orders", order=PENDING).facts["rows"]
        assert (order["city"], order["paid_with"], order["total"], balance()) == ("Bend", PAYPAL, "136.48", "22.50")
        items = store.call("nora", "items", order=PENDING).facts["rows"]
        assert sorted(row["item"] for row in items) == [JACKET, TORCH, USB_TORCH]
        assert "only its address" in store.call("nora", "swap_items", **swap(PENDING, TORCH, USB_TORCH)).message
        cancelled = store.do("nora", "cancel_order", order=BY_GIFT_CARD, reason="ordered by mistake")
        assert (cancelled.summary.endswith(f"gift card ({GIFT}) at once."), balance()) == (True, "49.99")
        raise LocumError("That is all.")

    [played] = store.play({"a": {"user": "nora", "wants": "-", "actions": []}}, player)
    assert (played.failures[0], balance()) == ("player: That is all.", "30.00")


@pytest.mark.parametrize(
    ("text", "skill", "says"),
    [
        ("what is my gift card balance?", "account", "holding $30.00"),
        (f"where is order {PROCESSED}", "orders", "tracking 500000000004"),
        (f"what is in order {DELIVERED}", "items", "Camping Stove (fuel: gas, burners: 1; item 3000000021) at $42.25"),
        ("do you sell stove", "products", "Found 1.\n- Camping Stove (2000000002)"),
        ("variants of 2000000001", "variants", "Found 4, of which 3 are available."),
        (f"pay {PENDING} with {GIFT}", "change_payment", "less than $128.98"),
    ],
)
def test_plain_requests_need_no_chat_model(store, text, skill, says):
    result = store.estate.ask(text, "nora")
    assert ([answer.skill for answer in result.answers], says in result.message) == ([skill], True), result.message


def test_the_example_stays_small():
    files = [path for path in seed.HERE.glob("*.py") if path.name not in ("seed.py", "tasks.py")]
    assert sum(len(path.read_text().splitlines()) for path in [*files, seed.DEMO.estate]) < 400
    assert max(len(skill.schema.description) for skill in shop.skills.values()) <= 500


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"products"', "products", "the file is not in the form"),
        ('"orders"', '"sales"', "the file lacks 'orders'"),
        ('"price": 89.0', '"price": "much"', "product 2000000001 is not in the form"),
        ('"status": "processed"', '"status": "lost"', "user nora .*orders.3.status"),
    ],
)
def test_a_bad_file_is_named(tmp_path, old, new, says):
    (tmp_path / "db.json").write_text((seed.HERE / "db.json").read_text().replace(old, new))
    with pytest.raises(LocumError, match=says):
        seed.read_shop(tmp_path / "db.json")


def test_the_datas_customers_become_users_and_it_is_never_overwritten(tmp_path):
    (tmp_path / "db.json").write_text((seed.HERE / "db.json").read_text().replace("theo", "al"))
    with closing(Database(tmp_path / "shop.db")) as database:
        seed.load(database, tmp_path)
        users = load_estate(find_demo("retail").file_for(database, Home.at(tmp_path))).estate.users
        assert (list(users), users["al"].attributes) == (["al", "nora", "admin"], {"customer": "al"})
        with pytest.raises(Conflict, match="choose another --home"):
            seed.load(database, seed.HERE)


def test_a_list_of_codes_is_read_without_a_model(store):
    [answer] = store.estate.ask(f"return item {STOVE} from order {DELIVERED}", "nora").answers
    assert (answer.skill, answer.arguments["items"], answer.asks_for) == ("return_items", [STOVE], "method")


@pytest.mark.parametrize("state", ["OR", "in"])
def test_a_reply_that_is_an_everyday_word_too_answers_the_question(store, state):
    thread_id = store.estate.ask("update my address", "nora").thread_id
    *_, result = (store.estate.ask(each, "nora", thread_id=thread_id) for each in ("3 Mill Road", "Bend", state))
    assert result.answers[0].asks_for == "address.zip"
