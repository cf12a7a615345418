"""Each argument of a proposal says where it came from."""

import httpx
import pytest

from harness.approvals import file
from harness.browser import submit
from harness.tokens import through_assistant
from harness.wire import Caller
from locum.cli.render.cards import approval_card
from locum.contract.origin import Origin, Provenance

SUM, MODEL, AGENT = {"source": "sum", "detail": "5 + 7"}, {"source": "model"}, Origin(source="agent")


@pytest.fixture
def estate(advised):
    return advised[0]


def origins(estate, reply):
    return {name: origin.words for name, origin in estate.approval(reply.approval_id).origins.items()}


def test_an_argument_of_the_call_keeps_its_origin_in_the_approval_and_in_a_dry_run(estate, account):
    call, teller = ("add 7", "pay_in", {"account": account, "amount": 12}), Caller(estate, "teller")
    filed = estate.approval(teller.send(*call, origins={"amount": SUM}).approval_id)
    assert filed.origins == {"account": Origin(source="user"), "amount": Origin(**SUM)}
    assert teller.send(*call, origins={"amount": SUM}, dry_run=True).proposal.origins == filed.origins
    lines = [line.partition("| ")[2] for line in approval_card(filed).split("\n")]
    assert lines[lines.index("Amount: 12") + 1] == "  (agent's claim: worked out: 5 + 7)"


def test_the_consoles_card_shows_an_origin_as_the_agents_claim_and_as_text(estate, account):
    given = {"account": {"source": "fact", "detail": "<b>x</b>\u202e"}}
    proposed = Caller(estate, "teller").send("freeze", "freeze_account", {"account": account}, origins=given)
    with httpx.Client(base_url=estate.url("console"), follow_redirects=True, trust_env=False) as browser:
        submit(browser, browser.get("/"), offered="ada")
        page = browser.get(f"/approvals/{proposed.approval_id}").text
    assert '<span class="claim">looked up: &lt;b&gt;x&lt;/b&gt;\\u202e</span>' in page


def test_a_reply_is_the_users_unless_it_says_otherwise_and_the_other_origins_stay(estate, account):
    teller = Caller(estate, "teller")
    for value, given, shown in [(3, {}, "said by the requester"), (12, {"amount": SUM}, "worked out: 5 + 7")]:
        asked = teller.send("deposit", "pay_in", {"account": account}, origins={"account": MODEL})
        proposed = teller.send(to=asked, kind="reply", value=value, origins=given)
        assert origins(estate, proposed) == {"account": "worded or chosen by a model", "amount": shown}


def test_what_a_skill_computes_is_the_agents_even_if_it_equals_a_value_of_the_users(estate, account):
    proposed = Caller(estate, "desk").send("lodge 3", "lodge", {"account": account, "notes": 0, "coins": 3})
    assert origins(estate, proposed)["amount"] == "set by the agent"


def test_what_a_graphs_model_words_is_the_models(advised, account):
    estate, model = advised
    model.calls(("deposit", {"account": account, "amount": "5"}))
    proposed = Caller(estate, "adviser").send("tidy", "tidy", {"account": account})
    assert origins(estate, proposed) == {"account": "said by the requester", "amount": "worded or chosen by a model"}


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("user", 'looked up: "{}"'),
        ("fact", 'looked up: by a value that was itself looked up, "{}"'),
        ("model", 'worded or chosen by a model: looked up by "{}"'),
    ],
)
def test_a_look_up_names_its_words_and_is_no_nearer_than_they_are(estate, account, source, shown):
    given = {"account": {"source": source}}
    proposed = Caller(estate, "desk").send("copy", "copy_state", {"account": account}, origins=given)
    assert origins(estate, proposed)["way"] == shown.format(account)


def test_a_list_is_as_far_as_its_furthest_part():
    provenance = Provenance("two of Dune", {"count": 2})
    provenance.resolved({"words": "Dune", "context": "two of Dune"}, {"id": "B-1"})
    assert provenance.origin_of("items", [{"id": "B-1", "count": 2}], AGENT) == Origin(source="fact", detail='"Dune"')


@pytest.mark.parametrize(("asked", "trusted"), [({}, True), ({"words": " "}, False), ({"words": "planted"}, False)])
def test_a_look_up_of_nothing_is_trusted_and_one_of_blank_or_foreign_text_is_not(asked, trusted):
    provenance = Provenance("my account", {})
    provenance.resolved(asked, {"id": "A-9"})
    assert provenance.is_the_users("A-9") is trusted


def test_no_detail_gives_a_masked_argument_away(estate, account):
    leaks = {name: {"source": "sum", "detail": "PIN-4320 + 1"} for name in ("account", "pin")}
    proposed = Caller(estate, "teller").send(
        "set", "change_pin", {"account": account, "pin": "pin-4321"}, origins=leaks
    )
    assert origins(estate, proposed) == {"account": "worked out", "pin": "worked out"}


def test_identity_keeps_no_token_in_an_origin_and_none_for_what_is_no_argument(estate, account):
    body = {
        "subject_token": through_assistant(estate, "ada", "teller"),
        "step": "1",
        "message": "Please.",
        "action": {"tool_server": "vault", "tool": "freeze", "arguments": {"account": account}},
        "origins": {"account": {"source": "fact", "detail": f"locum_key_{'a' * 43}\n\x1b[2J"}, "other": MODEL},
    }
    filed = estate.send("POST", "identity", "/v1/approvals", json=body, auth=estate.credentials("teller")).json()
    assert filed["origins"] == {"account": {"source": "fact", "detail": "[token removed]\n\x1b[2J"}}
    assert "(agent's claim: looked up: [token removed]\\n\\x1b[2J)" in approval_card(estate.approval(filed["id"]))
    assert file(estate, "ada", "freeze", {"account": account}).json()["digest"] == filed["digest"]
