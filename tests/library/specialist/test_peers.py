import pytest

from harness.approvals import bank_file
from harness.bank import PLANTED
from locum import LocumError
from locum.auth.claims import Actor, Claims
from locum.estate.addresses import assign_addresses
from locum.estate.file import load_estate
from locum_identity.registry.derived import derived_registry
from locum_identity.tokens.policy import Wanted, exchange


def test_a_peer_is_asked_as_the_user_with_a_token_of_that_turn(advised):
    estate, _ = advised
    result = estate.ask("relay note for 7003")
    assert result.message == f"They say: {PLANTED}"
    hops = estate.administer("GET", f"/v1/audit?event=exchanged&turn_id={result.turn_id}")["entries"]
    assert [(e["agent"], e["details"]["audience"]) for e in hops][-2:] == [("adviser", "teller"), ("teller", "vault")]
    assert estate.ask("relay note for 7003", "flo").message == "They say: There is no account 7003."


def test_a_peers_question_reaches_the_user_unchanged_and_the_reply_reaches_the_peer(advised):
    estate, _ = advised
    first = estate.ask("relay door for 7003")
    assert (first.message, [each.label for each in first.answers[0].choices]) == ("Which  door?", ["Front", "Back"])
    assert estate.ask("2", thread_id=first.thread_id).message == "They say: The back door is open."


@pytest.mark.parametrize(
    ("way", "code"), [("write", "not_a_peer"), ("stranger", "not_a_peer"), ("flood", "call_limit")]
)
def test_what_a_specialist_may_not_ask(advised, way, code):
    assert advised[0].ask(f"relay {way} for 7003").answers[0].error.code == code


def chained(folder, **peers):
    agents = {name: {"url": f"https://{name}.test", "peers": list(called)} for name, called in peers.items()}
    return load_estate(bank_file(folder, lambda settings: settings["agents"].update(agents)))


@pytest.mark.parametrize(
    ("peers", "cause"),
    [
        ({"a": "b", "b": "c", "c": "a"}, "may not call back up its chain: a > b > c > a"),
        ({"a": "b", "b": "c", "c": "d", "d": ""}, "at most 3 specialists: a > b > c > d"),
        ({"a": ["assistant"]}, "assistant is not listed under agents"),
        ({"vault": ""}, "the name vault is already used by agents.vault"),
    ],
)
def test_a_loop_a_long_chain_and_a_shared_name_are_refused_at_check_time(tmp_path, peers, cause):
    with pytest.raises(LocumError, match=cause):
        chained(tmp_path, **peers)


@pytest.mark.parametrize("chain", [["assistant", "b"], ["assistant", "x", "y"]])
def test_identity_refuses_them_too_if_the_registry_changes_during_a_turn(tmp_path, chain):
    estate, actor = chained(tmp_path, a="b", b="").estate, None
    registry = derived_registry(estate, assign_addresses(estate, 8000), "root")
    for each in chain:
        actor = Actor(sub=each, act=actor)
    subject = Claims(iss="i", sub="ada", aud="a", exp=9, iat=0, jti="j", client_id=chain[-1], act=actor)
    with pytest.raises(LocumError, match="back up its chain of agents, or any deeper"):
        exchange(registry, registry.clients["a"], subject, Wanted("b"), 0)
