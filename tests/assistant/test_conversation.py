"""Turns that lean on earlier ones, with no chat model."""

import pytest

from harness import town
from harness.approvals import thread
from harness.backends import running_estate
from harness.waiting import eventually
from harness.wire import events
from locum import LocumError


def last_of(estate, *messages):
    thread_id = None
    for message in messages:
        result = estate.ask(message, thread_id=thread_id, dry_run=True)
        thread_id = result.thread_id
    return [(each.skill, *each.arguments.values()) for each in result.answers if each.skill]


@pytest.mark.parametrize(
    ("messages", "calls"),
    [
        (["can we ship order 10248?", "And 10425?"], [("order_ready", 10425), ("can_fulfil", 10425)]),
        (["status of 10248", "what about order 10401 and 10425"], [("order_status", 10401), ("order_status", 10425)]),
        (["who handles Land of Toys?", "and Atelier graphique?"], [("who_handles", "Atelier graphique")]),
        (["where is order 10425", "cancel it"], [("cancel_order", 10425)]),
        (["where is order 10401", "thanks", "why is it held?"], [("why_delayed", 10401)]),
        (["where is order 10401", "who handles them?"], [("who_handles", "328")]),
        (["how much is S10_1678", "is it in stock?"], [("in_stock", "S10_1678")]),
        (["orders from customer 141", "the second one"], [("order_status", 10417)]),
        (["orders from customer 141", "cancel the first one"], [("cancel_order", 10424)]),
        (["who is over their limit?", "who handles the last one?", "and the first one?"], [("who_handles", "362")]),
    ],
)
def test_a_message_is_read_in_the_light_of_the_thread(real, messages, calls):
    assert [tuple(map(str, each)) for each in last_of(real, *messages)] == [tuple(map(str, each)) for each in calls]


@pytest.mark.parametrize(
    ("messages", "calls"),
    [
        (["status of 10424 and 10425", "cancel it"], [("cancel_order",)]),
        (["where is order 10425", "cancel an order"], [("cancel_order",)]),
        (["where is order 10425", "set the credit limit to 5000"], [("set_credit_limit", "5000")]),
        (["cancel order 10425", "10424"], []),
        (["where is order 10424", "where is order 99999", "cancel it"], [("cancel_order",)]),
        (["record a payment of 500 for customer 141", "and 119?"], []),
    ],
)
def test_a_writes_target_is_never_guessed(real, messages, calls):
    assert last_of(real, *messages) == calls


@pytest.mark.parametrize("words", ["my orders", "which orders have we placed lately?"])
def test_what_a_user_is_limited_to_goes_without_saying(real, words):
    assert real.ask(words, "customer").answers[0].facts["customer"] == 141
    assert real.ask(words, "rep").answers[0].asks_for == "customer"


def test_a_limited_user_is_suggested_no_record_of_someone_else(real):
    offered = real.send("GET", "assistant", "/v1/suggestions", real.token("customer", "assistant")).json()
    assert [each["text"] for each in offered["suggestions"] if any(map(str.isdigit, each["text"]))] == [
        "what has 141 ordered recently?"
    ]


def test_a_focus_is_named_when_nothing_fits(real):
    assert real.ask("hello", focus="supply").message.startswith("The focus is on supply,")


def test_the_reason_for_a_playbooks_no_comes_first(demo):
    result = demo.ask("can we ship order 10424?")
    cleared, stocked = result.answers
    assert (cleared.verdict, result.message) == ("yes", f"No. {stocked.message} {cleared.message}")


def test_focus_narrows_the_catalogue(real):
    assert real.ask("what is happening with order 10401", focus="support").answers[0].agent == "support"
    offers = real.ask("hello", focus="catalogue").message
    assert ("how much is" in offers, "order" in offers) == (True, False)
    with pytest.raises(LocumError, match="there are sales, catalogue"):
        real.ask("hello", focus="nobody")


def test_two_skills_that_are_close_are_asked_about(tmp_path):
    twins = "".join(
        f"  {name}:\n    description: The {name} one.\n    examples: [check the weather vane, see the vane]\n"
        f"    steps: {{a: {{ask: desk.overdue, arguments: {{loan: {loan}}}}}}}\n"
        for name, loan in (("north", "L-0001"), ("south", "L-0002"))
    )
    (tmp_path / "locum.yaml").write_text(town.LIBRARY.read_text() + "playbooks:\n" + twins)
    with running_estate(tmp_path, tmp_path / "home") as estate:
        asked = estate.ask("check the weather vane")
        assert (asked.status, len(asked.answers[0].choices)) == ("needs_the_user", 2)
        assert estate.ask("south", thread_id=asked.thread_id).answers[0].arguments == {"loan": "L-0002"}


def test_a_long_task_streams_its_progress_and_is_collected_later(library):
    asked = {"json": {"message": "count 35 shelves"}, "headers": {"Accept": "text/event-stream"}}
    seen = events(library.send("POST", "assistant", "/v1/turns", library.token("librarian", "assistant"), **asked))
    left = seen[-1]["result"]
    assert "Shelf 2" in [each["message"] for each in seen if each["type"] == "progress"]
    assert (left["status"], left["answers"][0]["running"]) == ("partial", True)
    [outcome] = eventually(lambda: thread(library, "librarian", left["thread_id"])["turns"][0]["outcomes"])
    assert outcome["message"] == library.ask("resume", thread_id=left["thread_id"]).message == "35 shelves are counted."


def test_a_long_task_can_be_cancelled(library):
    talk = {"thread_id": library.ask("count 900 shelves").thread_id}
    assert library.ask("", resume=True, **talk).answers[0].running
    assert library.ask("cancel", **talk).message == "desk has stopped working on that."
    assert library.ask("", resume=True, **talk).message == "Nothing in this thread is waiting."


def test_a_long_task_parks_when_its_token_expires_and_goes_on_from_its_notes(tmp_path):
    text = town.LIBRARY.read_text().replace("deadline_seconds: 3", "deadline_seconds: 20")
    (tmp_path / "locum.yaml").write_text(text + "identity: {token_seconds: 3}\n")
    with running_estate(tmp_path, tmp_path / "home") as estate:
        result = estate.ask("count 30 shelves")
        assert (result.status, result.answers[0].reason) == ("needs_the_user", "token_expired")
        # It takes longer than one token lasts, so it could never end if it began again each time.
        done = eventually(lambda: (r := estate.ask("resume", thread_id=result.thread_id)).status == "answered" and r)
    assert done.message == "30 shelves are counted."
