import json

import pytest

from locum.testing import mocked_network, running_estate

ESTATE = """
name: llm
development: true
users: {ada: {}}
gateway:
  encoder: {folder: none}
  models:
    chat: {upstreams: [{url: "https://model.test/v1", model: big, key_file: key}]}
"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    (folder / "locum.yaml").write_text(ESTATE)
    (folder / "key").write_text("provider-key\n")
    with mocked_network() as network, running_estate(folder, folder / "home") as estate:

        def chat(**body):
            body |= {"model": "chat", "messages": [{"role": "user", "content": "hi"}]}
            return estate.send("POST", "gateway", "/v1/chat/completions", estate.token("ada", "llm"), json=body)

        yield chat, network.post("https://model.test/v1/chat/completions")


def test_the_upstream_gets_the_body_and_the_gateways_key_and_not_the_users_token(gateway):
    chat, upstream = gateway
    upstream.respond(json={"choices": []})
    assert chat(top_k=3).json() == {"choices": []}
    sent = upstream.calls.last.request
    assert sent.headers["authorization"] == "Bearer provider-key"
    assert json.loads(sent.content) == {"model": "big", "top_k": 3, "messages": [{"role": "user", "content": "hi"}]}


def test_a_stream_is_relayed(gateway):
    chat, upstream = gateway
    upstream.respond(text="data: {}\n\ndata: [DONE]\n\n", content_type="text/event-stream")
    assert chat(stream=True).text == "data: {}\n\ndata: [DONE]\n\n"


def test_a_refused_key_is_not_quoted_or_blamed_on_the_caller(gateway):
    chat, upstream = gateway
    upstream.respond(401, json={"error": {"message": "Wrong key: provider-key"}})
    assert (chat().status_code, "provider-key" in chat().text) == (502, False)
