"""A specialist that holds the conversation, and arguments of every shape, through the assistant."""

import pytest

from harness.advice import with_advisers
from harness.approvals import bank_file
from harness.backends import running_estate
from harness.bank import entries
from harness.desk import with_a_desk
from harness.llm import alias
from locum.testing import scripted_model


@pytest.fixture(scope="module")
def _branch(tmp_path_factory):
    def change(settings):
        with_advisers(settings)
        with_a_desk(settings)
        scopes = ["accounts:read", "accounts:write"]
        settings["agents"]["banker"] = {"app": "harness.banker:banker", "scopes": scopes, "tool_servers": ["vault"]}
        settings["assistant"], settings["gateway"]["models"] = {"compose": "template"}, {"chat": alias(model.url)}

    folder = tmp_path_factory.mktemp("branch")
    with scripted_model() as model, running_estate(bank_file(folder, change), folder / "home") as estate:
        yield estate, model


@pytest.fixture
def branch(_branch):
    estate, model = _branch
    thread = {}

    def say(message, **fields):
        result = estate.ask(message, **thread, **fields)
        thread["thread_id"] = result.thread_id
        return result

    yield estate, model, say
    model.reset()


def users_words(model):
    return [each["content"] for each in model.received[-1].body["messages"] if each["role"] == "user"]


def test_each_message_goes_to_the_skill_with_its_history_and_costs_no_plan(branch):
    _, model, say = branch
    for message, reply in (("talk to my banker", "What about?"), ("no", "Then what?"), ("warum?", "Darum.")):
        model.says(reply)
        result = say(message)
        assert (result.message, result.usage.chat_calls) == (reply, 1)
    assert users_words(model) == ["talk to my banker", "no", "warum?"]


def test_proposals_follow_each_other_with_no_resume_typed(branch, account):
    estate, model, say = branch
    model.says("Which account?")
    say("talk to my banker")
    model.calls(("deposit", {"account": account, "amount": "5"}))
    first = say(f"put 5 in {account}, then freeze it").answers[0].approval_id
    assert "Nothing that is typed" in say("yes").notices[-1]
    estate.approve(first)
    model.calls(("freeze", {"account": account}))
    estate.approve(say("done, what next?").answers[0].approval_id)
    model.says("That is all.")
    assert say("", resume=True).message == f"Account {account} is frozen.\nThat is all."
    model.says("You are welcome.")
    assert (say("thanks").message, entries(estate, account)) == ("You are welcome.", ["5", "frozen"])
    assert len(users_words(model)) == 4


def test_a_clear_request_for_someone_else_ends_the_hold_and_the_history_is_kept(branch):
    _, model, say = branch
    model.says("What about?")
    say("talk to my banker")
    assert say("is account 7001 open?").answers[0].agent == "teller"
    model.plans(say="Hello.")
    assert say("hallo").message == "Hello."
    model.says("Back again.")
    say("talk to my banker")
    assert users_words(model) == ["talk to my banker"] * 2


def test_a_message_that_is_handed_back_is_planned_in_the_same_turn(branch):
    _, model, say = branch
    model.says("What about?")
    say("talk to my banker")
    model.calls(("hand_back", {"answered": False}))
    model.plans({"skill": "porter.door", "arguments": {"door": "Seitentür"}})
    result = say("ist die Seitentür offen?")
    assert (result.message, len(result.answers)) == ("The Seitentür door is open.", 1)


def test_a_model_fills_a_model_a_list_a_boolean_and_a_time(branch):
    _, model, say = branch
    address = {"street": "1 High St", "city": "Clun"}
    given = {"account": 7001, "address": address, "papers": ["deed", "will"], "signed": True, "hour": "15:30"}
    model.plans({"skill": "desk.courier", "arguments": given})
    result = say("courier for 7001 to 1 High St, Clun at half three, deed and will, signed for")
    assert result.message == "1 High St, Clun; ['deed', 'will']; True; 15:30:00"


def test_without_a_model_they_are_asked_for_one_by_one(tmp_path):
    with running_estate(bank_file(tmp_path, with_a_desk), tmp_path / "home") as estate:
        result = estate.ask("send a courier for 7001")
        replies = {
            "address.street": "1 High St",
            "address.city": "Clun",
            "papers": "deed, will",
            "signed": "no",
            "hour": "9:30",
        }
        for _ in replies:
            result = estate.ask(replies[result.answers[0].asks_for], thread_id=result.thread_id)
    assert result.message == "1 High St, Clun; ['deed', 'will']; False; 09:30:00"
