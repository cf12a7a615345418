"""Each hop has a fresh token for one audience, and no more than the user and the agent both have."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.tokens import claims_of, issued, through_assistant
from harness.wire import call_tool, said, send_task


def test_each_turn_sends_each_specialist_a_token_of_its_own(faked):
    turns = []
    for _ in range(2):
        faked.weather.answers("Dry.")
        faked.roads.answers("Clear.")
        turns.append(faked.estate.ask("shall we picnic in Ludlow?", "bo").turn_id)
    tokens = [each.token for peer in (faked.weather, faked.roads) for each in peer.received]
    assert len(set(tokens)) == 4
    seen = [(c["aud"], c["turn_id"], c["sub"], c["act"]) for c in map(claims_of, tokens)]
    assert seen == [(agent, turn, "bo", {"sub": "assistant"}) for agent in ("weather", "roads") for turn in turns]
    assert all(c["exp"] - c["iat"] <= 300 for c in map(claims_of, tokens))


def test_the_second_hop_names_both_agents_and_expires_no_later(demo):
    first = through_assistant(demo, "rep", "sales", turn_id="t1")
    second = claims_of(issued(demo.exchange("sales", first, "sales-tools")))
    assert second["act"] == {"sub": "sales", "act": {"sub": "classic-models-agent-assistant"}}
    assert (second["sub"], second["aud"], second["turn_id"]) == ("rep", "sales-tools", "t1")
    assert second["scope"] == "orders:read"
    assert second["exp"] <= claims_of(first)["exp"]


@pytest.mark.parametrize(
    ("user", "scope"), [("librarian", "fines:read loans:read"), ("ada", "loans:read"), ("visitor", None)]
)
def test_a_tool_token_has_the_read_scopes_that_user_and_agent_share(library, user, scope):
    token = issued(library.exchange("desk", through_assistant(library, user, "desk"), "records"))
    assert claims_of(token).get("scope") == scope


@pytest.mark.parametrize("scope", ["rota:read", "loans:write", "loans:read invented"])
def test_asking_for_more_is_refused(library, scope):
    refused = library.exchange("desk", through_assistant(library, "librarian", "desk"), "records", scope=scope)
    assert refused.json()["error"] == "invalid_scope"


def test_an_agent_exchanges_only_its_own_token_for_its_own_tool_server(demo):
    for_sales = through_assistant(demo, "rep", "sales", turn_id="t1")
    assert demo.exchange("supply", for_sales, "supply-tools").json()["error"] == "invalid_request"
    assert demo.exchange("sales", for_sales, "supply-tools").json()["error"] == "invalid_target"
    assert demo.exchange("sales", for_sales, "sales-tools", turn_id="t2").json()["error"] == "invalid_request"
    for final in ("sales-tools", "llm"):
        assert demo.exchange("sales", issued(demo.exchange("sales", for_sales, final)), final).status_code == 400


def test_a_specialist_refuses_a_user_whom_the_assistant_should_have_stopped(demo):
    token = through_assistant(demo, "customer", "collections")
    task = send_task(demo, "collections", token, skill="who_is_over_limit")
    assert task["status"]["state"] == "TASK_STATE_REJECTED"
    assert "credit:read" in said(task)


@pytest.mark.parametrize("question", ["what is the status of order {}?", "what is in order {}?"])
def test_a_customer_cannot_tell_anothers_order_from_none(real, question):
    theirs, nobodys = (real.ask(question.format(order), "customer") for order in (10248, 99999))
    assert theirs.message.replace("10248", "99999") == nobodys.message == "Order 99999 was not found."
    assert (theirs.status, theirs.verdict, theirs.answers[0].facts) == (nobodys.status, nobodys.verdict, {})
    assert real.ask(question.format(10104), "customer").answers[0].facts["customer"] == 141


@pytest.mark.parametrize("who", ["Land of Toys", "customer 131", "Mini"])
def test_a_customer_cannot_find_another_customer(real, who):
    result = real.ask(f"show me the orders of {who}", "customer")
    assert (result.answers[0].reason, result.answers[0].choices) == ("not_found", ())


@pytest.mark.parametrize("question", ["can we ship order 10248?", "why is order 10248 delayed?", "who is over limit?"])
def test_a_customer_learns_nothing_from_the_other_specialists(real, question):
    result = real.ask(question, "customer")
    assert result.status in ("forbidden", "partial")
    assert "Cancelled" not in result.model_dump_json()
    assert all(answer.facts == {} for answer in result.answers)


def test_the_kit_holds_back_what_a_careless_tool_returns(library):
    token = library.token("ada", "records")
    assert call_tool(library, "records", token, "careless_list")["error"]["code"] == "not_found"
    assert call_tool(library, "records", token, "count_loans")["error"]["code"] == "forbidden"
    assert call_tool(library, "records", token, "broken")["error"]["code"] == "forbidden"
    assert call_tool(library, "records", library.token("librarian", "records"), "count_loans") == {"count": 2}


def test_two_users_who_share_the_pools_keep_their_own_rights(library):
    users = ["librarian", "ada"] * 15
    with ThreadPoolExecutor(6) as pool:
        verdicts = list(pool.map(lambda user: library.ask("is L-0002 late", user).verdict, users))
    assert verdicts == ["yes", "unknown"] * 15
