"""A caller that has read the user's words says what they mean, and the specialist does not read them again."""

from types import SimpleNamespace

import pytest

from harness.tokens import through_assistant
from harness.wire import Caller, rpc

VISIT = {
    "account": 7001,
    "address": {"street": "1 Quay", "city": "Cork"},
    "papers": ["deed", "will"],
    "signed": False,
    "hour": "14:30",
}
PLANNED = "1 Quay, Cork; ['deed', 'will']; False; 14:30:00"


@pytest.fixture
def teller(estate):
    return Caller(estate, "teller")


@pytest.fixture
def desk(estate):
    return Caller(estate, "desk")


@pytest.fixture
def estate(advised):
    return advised[0]


def without(name):
    return {key: value for key, value in VISIT.items() if key != name}


def test_a_reply_fills_the_argument_whatever_its_words_and_the_arguments_are_echoed(teller, account):
    asked = teller.send("deposit", "pay_in", {"account": account})
    done = teller.send("never mind 3", to=asked, kind="reply", value="12")
    assert (asked.arguments, done.message) == (None, f"Deposit 12 into {account}.")
    assert done.arguments == {"account": account, "amount": "12"}


@pytest.mark.parametrize("kind", ["reply", "collect"])
def test_without_a_value_the_question_is_asked_again(teller, kind):
    asked = teller.send("deposit", "pay_in", {"account": 7001})
    again = teller.send("12", to=asked, kind=kind)
    assert (again.message, again.asks_for) == (asked.message, "amount")


def test_a_value_that_the_schema_refuses_is_asked_for_again_with_the_reason(teller, account):
    asked = teller.send("deposit", "pay_in", {"account": account})
    again = teller.send(to=asked, kind="reply", value=-4)
    assert again.message == f"I cannot take that: it should be greater than 0. {asked.message}"
    assert teller.send(to=asked, kind="reply", value=4).approval_id


def test_drop_ends_a_question(teller):
    dropped = teller.send("12", to=teller.send("deposit", "pay_in", {"account": 7001}), kind="drop")
    assert (dropped.reason, dropped.needs_the_user) == ("declined", False)


def test_no_is_a_reply_to_a_graphs_question_and_collect_is_not(estate):
    adviser = Caller(estate, "adviser")
    asked = adviser.send("interview", "interview", {"account": 7001})
    assert adviser.send("well?", to=asked, kind="collect").message == "What is it for?"
    assert adviser.send("no", to=asked, kind="reply").message == "7001 is for no."


def test_which_correction_is_answered_by_its_number(desk, account):
    proposed = desk.send("lodge", "lodge", {"account": account, "notes": 2, "coins": 3})
    asked = desk.send("make that 5", about=proposed)
    assert desk.send(to=asked, kind="reply", value=3).choices == asked.choices != ()
    done = desk.send(to=asked, kind="reply", value=2)
    assert (done.message, desk.now(proposed).reason) == ("Lodge 2 notes and 5 coins.", "withdrawn")


def test_a_peer_is_given_the_operation(estate):
    adviser = Caller(estate, "adviser")
    asked = adviser.send("relay", "relay", {"way": "door", "account": 7001})
    assert adviser.send("front", to=asked, kind="reply").message == "Which  door?"
    assert adviser.send("no", to=asked, kind="reply", value="back").message == "They say: The back door is open."


def test_a_peer_reads_the_reply_for_an_argument_that_only_it_knows_and_gets_the_time_zone(desk):
    asked = desk.send("ask", "consult")
    assert desk.send("it is 7004", to=asked, kind="reply", timezone="Asia/Tokyo").message == "7004 in Asia/Tokyo"


def test_dropping_a_peers_question_ends_the_peers_task(estate):
    desk = Caller(estate, "desk", "bo")
    assert desk.send(to=desk.send("ask", "consult"), kind="drop").reason == "declined"
    [task] = rpc(estate, "clock", through_assistant(estate, "bo", "clock"), "ListTasks", {}).json()["result"]["tasks"]
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"


def test_collect_shows_a_proposal_again_and_withdraw_withdraws_it(teller, account):
    proposed = teller.send("freeze", "freeze_account", {"account": account})
    assert teller.send("never mind", about=proposed, kind="collect").approval_id == proposed.approval_id
    assert teller.send("yes", about=proposed, kind="withdraw").reason == "withdrawn"
    assert teller.send("and?", about=proposed, kind="collect").reason == "withdrawn"


def test_collect_without_words_goes_on_with_a_graph(advised, account):
    estate, model = advised
    adviser = Caller(estate, "adviser")
    model.calls(("freeze", {"account": account}))
    proposed = adviser.send("tidy", "tidy", {"account": account})
    estate.approve(proposed.approval_id)
    assert adviser.send("done?", about=proposed, kind="collect").reason == "executed"
    model.says("All done.")
    assert adviser.send(about=proposed, kind="collect").message == "All done."


def test_the_same_call_with_other_origins_is_no_correction(teller, account):
    call = ("freeze", "freeze_account", {"account": account})
    proposed = teller.send(*call)
    again = teller.send(*call, about=proposed, origins={"account": {"source": "model"}})
    assert again.approval_id == proposed.approval_id


def test_an_operation_on_a_task_that_is_gone_proposes_nothing(teller):
    gone = teller.send("freeze", "freeze_account", {"account": 7001}, about=SimpleNamespace(task="x"), kind="collect")
    assert gone.error.code == "task_closed"


@pytest.mark.parametrize(
    ("name", "question", "words"),
    [
        ("papers", "Which papers? Put commas between them.", "deed, will"),
        ("signed", "Signed: yes or no?", "no"),
        ("hour", "What is the hour? Give a time, such as 14:30.", "14:30"),
    ],
)
def test_a_list_a_boolean_and_a_time_are_asked_for_and_taken_typed_or_in_words(desk, name, question, words):
    first, second = (desk.send("courier", "courier", without(name)) for _ in range(2))
    assert (first.message, first.asks_for) == (question, name)
    assert desk.send(to=first, kind="reply", value=VISIT[name]).message == PLANNED
    assert desk.send(words, to=second).message == PLANNED


def test_the_choice_no_becomes_false(desk):
    asked = desk.send("courier", "courier", without("signed"))
    assert [choice.label for choice in asked.choices] == ["Yes", "No"]
    assert desk.send(to=asked, kind="reply", value=asked.choices[1].value).arguments == VISIT


def test_a_model_is_asked_for_field_by_field(desk):
    asked = desk.send("courier", "courier", without("address"))
    assert (asked.message, asked.asks_for) == ("What is the street of the address?", "address.street")
    assert desk.send(to=asked, kind="reply", value="1 Quay").asks_for == "address.city"
    assert desk.send("Cork", to=asked).message == PLANNED


def test_a_whole_model_answers_the_question_for_one_of_its_fields(desk):
    asked = desk.send("courier", "courier", without("address"))
    assert desk.send(to=asked, kind="reply", value=VISIT["address"]).message == PLANNED
