"""A skill that holds the conversation."""

import json
from types import SimpleNamespace

import pytest

from harness.backends import run_sql
from harness.lockers import DONE
from locum.contract.answer import HANDED_BACK

EMPTY, RESIZE = ("empty", {"locker_id": "K-7"}), ("resize", {"locker_id": "K-7", "size": "M"})


class Talk:
    def __init__(self, caller, skill, arguments):
        self.caller, self.call, self.last = caller, (skill, arguments), None

    def say(self, text, **note):
        self.last = self.caller.send(text, *self.call, about=self.last, kind=self.last and "converse", **note)
        return self.last

    def collect(self, proposal):
        self.last = self.caller.send(about=proposal, kind="collect")
        return self.last


@pytest.fixture(params=["agent", "by_hand", "deep"])
def talk(lockers, request):
    return Talk(lockers, "discuss", {"built": request.param})


@pytest.fixture
def counting(lockers):
    return Talk(lockers, "count", {"start": 0})


def history(model):
    """What the model was last shown, in which every call of a tool must have its result."""
    messages = [message for message in model.received[-1].body["messages"] if message["role"] != "system"]
    assert sum(len(m.get("tool_calls", ())) for m in messages) == sum(m["role"] == "tool" for m in messages)
    return [message["content"] or "" for message in messages]


def test_each_message_goes_on_with_the_graphs_history_and_all_the_users_words_count(talk, model):
    model.says("Which?")
    model.says("Sure?")
    model.calls(EMPTY)
    replies = [talk.say(text) for text in ("hello", "K-7", "yes")]
    assert history(model) == ["hello", "Which?", "K-7", "Sure?", "yes"]
    assert ([reply.holds for reply in replies], bool(replies[-1].approval_id)) == ([True] * 3, True)


def test_collect_goes_on_from_one_write_to_the_next(talk, model, lockers):
    model.calls(RESIZE, EMPTY)
    model.says("Both done.")
    talk.say("resize and empty K-7")
    for _ in range(2):
        proposed = talk.last
        approval = lockers.estate.approval(proposed.approval_id)
        assert talk.collect(proposed).approval_id == approval.id
        lockers.estate.approve(approval.id, "cy" if approval.approver_role else "ada")
        assert (lockers.now(proposed).holds, talk.collect(proposed).holds) == (True, True)
    assert (talk.last.message, len(DONE)) == ("Both done.", 2)


def test_a_message_after_the_decision_brings_the_outcome_and_the_same_write_can_be_proposed_anew(talk, model, lockers):
    model.calls(RESIZE)
    model.calls(RESIZE)
    first = talk.say("resize K-7")
    lockers.estate.reject(first.approval_id)
    assert talk.say("do it after all").approval_id not in (None, first.approval_id)
    assert ("rejected" in history(model)[-2], history(model)[-1]) == (True, "do it after all")


def test_a_pending_proposal_stays_and_its_outcome_comes_once_with_a_later_message(talk, model, lockers):
    model.calls(EMPTY, ("empty", {"locker_id": "K-8"}))
    for words in ("It waits.", "It is done.", "Bye."):
        model.says(words)
    proposed = talk.say("empty K-7 and K-8")
    talk.say("how long?")
    results = history(model)[-3:-1]
    assert sorted(json.loads(result.split("\n")[1])["state"] for result in results) == ["not_proposed", "pending"]
    assert lockers.estate.approve(proposed.approval_id, "cy").state == "executed"
    talk.say("and now?")
    assert (" is empty." in history(model)[-2], history(model)[-1]) == (True, "and now?")
    talk.say("thanks")
    assert history(model)[-2:] == ["It is done.", "thanks"]


def test_collecting_an_earlier_proposal_reports_it_and_loses_none_of_the_later_history(talk, model, lockers):
    model.calls(EMPTY)
    model.says("It waits.")
    model.says("Yes.")
    proposed = talk.say("empty K-7")
    talk.say("how long?")
    lockers.estate.approve(proposed.approval_id, "cy")
    assert (talk.collect(proposed).message, talk.last.holds) == ("K-7 is empty.", True)
    talk.say("done?")
    assert "It waits." in history(model)


@pytest.mark.parametrize(("dry_run", "state"), [(False, "withdrawn"), (True, "pending")])
def test_the_model_can_withdraw_its_pending_proposal_but_not_in_a_dry_run(talk, model, lockers, dry_run, state):
    model.calls(EMPTY)
    proposed = talk.say("empty K-7")
    model.calls(("withdraw_proposal", {"proposal": proposed.approval_id}))
    model.says("All right.")
    talk.say("I changed my mind", dry_run=dry_run)
    assert lockers.estate.approval(proposed.approval_id).state == state


def test_the_model_cannot_withdraw_a_proposal_of_another_conversation(talk, counting, model, lockers):
    other = counting.say("empty K-3").approval_id
    model.calls(("withdraw_proposal", {"proposal": other}))
    model.says("I cannot.")
    talk.say("withdraw it")
    assert ("No such proposal" in history(model)[-1], lockers.estate.approval(other).state) == (True, "pending")


def test_the_callers_withdrawal_keeps_the_conversation_and_the_model_hears_of_it(talk, model, lockers):
    model.calls(EMPTY)
    model.says("As you like.")
    talk.last = lockers.send(about=talk.say("empty K-7"), kind="withdraw")
    assert (talk.last.reason, talk.last.holds) == ("withdrawn", True)
    talk.say("leave it")
    assert "withdrawn" in history(model)[-2]


def test_a_made_up_target_is_refused_to_the_model_which_can_ask(talk, model):
    model.calls(EMPTY)
    model.says("Which locker?")
    assert (talk.say("empty it").message, talk.last.approval_id) == ("Which locker?", None)
    assert "Nothing was proposed" in history(model)[-1]


def test_a_question_takes_its_reply_and_one_that_is_dropped_leaves_the_history_whole(talk, model, lockers):
    model.calls(("ask_user", {"question": "Which?"}))
    model.calls(("ask_user", {"question": "Why?"}))
    model.calls(EMPTY)
    asked = talk.say("empty it")
    assert (asked.holds, lockers.send("K-7", to=asked, kind="reply").message) == (True, "Why?")
    assert lockers.send(to=asked, kind="drop").holds
    assert talk.say("just do it").approval_id
    assert [text for text in history(model) if text] == [
        "empty it",
        "K-7",
        "(The user did not answer this.)",
        "just do it",
    ]


def test_a_model_hands_a_message_back_and_a_later_one_takes_the_history_up(talk, model):
    model.says("Hello.")
    model.calls(("hand_back", {"answered": False}))
    model.says("Welcome back.")
    talk.say("hello")
    assert (talk.say("the weather?").reason, talk.last.holds) == (HANDED_BACK, False)
    assert (talk.say("lockers again").holds, history(model)[:3]) == (True, ["hello", "Hello.", "the weather?"])


def test_a_model_answers_and_ends(talk, model):
    model.calls(("hand_back", {"answered": True}))
    model.says("Goodbye.")
    assert (talk.say("bye").message, talk.last.reason, talk.last.holds) == ("Goodbye.", None, False)


def test_a_message_that_led_to_a_write_is_not_handed_back_to_be_planned_again(talk, model, lockers):
    model.calls(RESIZE)
    model.calls(("hand_back", {"answered": False}))
    model.says("Resized.")
    lockers.estate.approve(talk.say("resize K-7").approval_id)
    assert (talk.collect(talk.last).message, talk.last.reason, talk.last.holds) == ("Resized.", None, False)


def test_a_subagents_write_is_taken_up_too(lockers, model):
    talk = Talk(lockers, "discuss", {"built": "deep"})
    model.calls(("task", {"description": "Resize K-7.", "subagent_type": "general-purpose"}))
    model.calls(RESIZE)
    model.says("The subagent is done.")
    model.says("You are welcome.")
    lockers.estate.approve(talk.say("resize K-7").approval_id)
    assert (talk.say("thanks").message, history(model)[-2:]) == (
        "You are welcome.",
        ["The subagent is done.", "thanks"],
    )


def test_the_memo_grows_with_the_history_and_no_faster(talk, model, lockers):
    sizes = []
    for number in range(30):
        model.says("Go on. " * 100)
        task = talk.say(str(number)).task
        sizes.append(
            len(str(run_sql(lockers.estate, "services/lockers", "SELECT memo FROM tasks WHERE id = :t", t=task)))
        )
    assert (len(history(model)), sizes[29] < 3.5 * sizes[9]) == (59, True)


def test_code_keeps_notes_and_hands_back(counting):
    assert [counting.say(text).message for text in ("a", "b")] == ["1", "2"]
    assert (counting.say("something else").reason, counting.last.holds) == (HANDED_BACK, False)
    assert (counting.say("c").message, counting.last.holds) == ("4", True)
    assert (counting.say("bye").message, counting.last.reason, counting.last.holds) == ("5", None, False)


def test_code_hears_how_its_proposal_ended(counting, lockers):
    proposed = counting.say("empty K-3")
    assert (proposed.holds, proposed.goes_on) == (True, False)
    lockers.estate.approve(proposed.approval_id, "cy")
    assert [counting.collect(proposed).message, counting.say("a").message] == ["K-3 is empty.", "2 executed"]


def test_an_argument_that_was_asked_for_stays(lockers):
    talk = Talk(lockers, "count", {})
    assert (talk.say("count").holds, lockers.send(to=talk.last, kind="reply", value=5).message) == (True, "6")
    assert talk.say("more").message == "7"


def test_a_plain_client_converses_by_referring_to_the_latest_task(counting, lockers):
    assert lockers.send("more", about=counting.say("a")).message == "2"


def test_if_the_task_is_gone_the_conversation_begins_afresh(counting):
    counting.last = SimpleNamespace(task="gone")
    assert (counting.say("a").message, counting.last.holds) == ("1", True)


def test_a_conversation_that_is_too_long_ends_and_says_so(counting):
    counting.say("hoard")
    assert (counting.say("a").reason, counting.last.holds) == ("conversation_too_long", False)
    assert counting.say("a").message == "1"
