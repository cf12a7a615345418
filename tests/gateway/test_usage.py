import pytest

from harness.command import locum, locum_json
from harness.llm import alias, llm_estate


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    price = {"input": "0.15", "cached_input": "0.05", "output": "0.60"}
    with llm_estate(tmp_path_factory.mktemp("usage"), lambda url: {"models": {"chat": alias(url, price=price)}}) as llm:
        yield llm


def stored(llm):
    llm.usage()
    return b"".join(file.read_bytes() for file in llm.estate.home.path.rglob("gateway.db*"))


def test_a_turns_usage_includes_its_specialists_calls_made_as_the_user(llm):
    llm.model.says("A draft.")
    llm.model.says("A fine verse.")
    result = llm.estate.ask("compose a verse about Clun", "bo")
    assert (result.message, result.usage.chat_calls, result.usage.tokens) == ("A fine verse.", 2, 30)
    assert llm.model.received[0].body["temperature"] == 0.2
    [row] = llm.usage(turn_id=result.turn_id, by=["user", "agent", "model"])["rows"]
    assert row["group"] == {"user": "bo", "agent": "poet", "model": "chat"}
    assert (row["calls"], row["input_tokens"], row["output_tokens"], row["cost"]) == (2, 20, 10, "0.000009000")
    assert b"Clun" not in stored(llm)


def test_cached_and_hidden_tokens_are_priced(llm):
    usage = {"prompt_tokens": 3_000_000, "prompt_tokens_details": {"cached_tokens": 2_000_000}, "completion_tokens": 1}
    llm.model.says("Hello.", usage=usage | {"total_tokens": 4_000_000})
    llm.chat(llm.token("cy"))
    home = ("--home", llm.estate.home.path)
    assert locum_json("usage", "--user", "cy", *home)["total"]["cost"] == "0.850000000"
    header, row, total = locum(
        "usage", "--by", "user", "--user", "cy", "--since", "2020-01-01", *home
    ).stdout.splitlines()
    assert header.split()[:2] == ["user", "calls"]
    assert row.split() == ["cy", "1", "0", "0", "3,000,000", "1,000,000", "0.8500"] == ["cy", *total.split()[1:]]
    assert locum_json("usage", "--until", "2020-01-01", *home)["total"]["calls"] == 0


def test_a_person_sees_only_their_own_usage_and_an_agent_none(llm):
    for user in ("ada", "di"):
        llm.model.says("Hello.")
        llm.chat(llm.token(user))

    def usage(token, **query):
        return llm.estate.send("GET", "gateway", "/v1/usage", token, params={"by": "user", **query})

    own = llm.estate.token("ada", "llm")
    assert [row["group"] for row in usage(own).json()["rows"]] == [{"user": "ada"}]
    assert [usage(own, user="di").status_code, usage(llm.token("boss")).status_code] == [403, 403]


def test_prompts_are_logged_on_request_and_without_tokens(tmp_path):
    with llm_estate(tmp_path, lambda _url: {"log_prompts": True, "guards": {"secrets": "off"}}, "sqlite") as llm:
        llm.model.says("A streamed reply.")
        llm.says_to(f"A question with {llm.token()}", stream=True)
        kept = stored(llm)
    assert (b"A question with [token removed]" in kept, b"A streamed reply." in kept) == (True, True)
