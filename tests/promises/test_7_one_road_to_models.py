"""Every model call goes through the gateway, as the user."""

import ast

import httpx
import pytest

from harness import town
from harness.backends import running_estate
from harness.needs import ROOT, encoder
from harness.tokens import claims_of, issued
from locum.testing import mocked_network

CHAT = {"model": "chat", "messages": [{"role": "user", "content": "hi"}]}


def test_a_request_is_encoded_as_its_user_and_only_the_examples_as_the_service(tmp_path):
    encoder()
    file = tmp_path / "locum.yaml"
    file.write_text(town.LIBRARY.read_text().replace("  encoder: {folder: no-such-folder}\n", ""))
    calls: list[httpx.Request] = []
    with mocked_network() as network, running_estate(file, tmp_path / "home") as estate:
        result = estate.ask("is loan L-0001 overdue?", "ada")
        calls += [call.request for call in network.calls if call.request.url.path.endswith("/embeddings")]
        assert {str(call.url) for call in calls} == {estate.url("gateway") + "/v1/embeddings"}
    indexing, request = (claims_of(token) for token in dict.fromkeys(c.headers["authorization"] for c in calls))
    assert (indexing["sub"], indexing["scope"]) == ("assistant", "llm:embed")
    assert (request["sub"], request["aud"], request["turn_id"]) == ("ada", "llm", result.turn_id)
    assert (result.usage.embedding_calls, result.notices) == (1, ())


def test_a_service_token_is_good_for_embeddings_alone(demo):
    form = {"grant_type": "client_credentials"}
    token = issued(demo.send("POST", "identity", "/token", data=form, auth=demo.credentials("assistant")))
    assert demo.send("POST", "gateway", "/v1/embeddings", token, json={"model": "embed", "input": "a"}).is_success
    assert demo.send("POST", "gateway", "/v1/chat/completions", token, json=CHAT).status_code == 403
    assert demo.exchange("assistant", token, "sales").status_code == 400


@pytest.mark.parametrize("path", ["/v1/embeddings", "/v1/chat/completions"])
def test_the_gateway_takes_only_tokens_addressed_to_it(demo, path):
    for token in (None, demo.token("rep", "assistant")):
        assert demo.send("POST", "gateway", path, token, json=CHAT | {"input": "a"}).status_code == 401


def test_only_the_gateway_can_load_a_model():
    def loads_a_model(file):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        return {name.split(".")[0] for name in names} & {"onnxruntime", "tokenizers", "huggingface_hub"}

    folders = ("platform", "agents", "identity", "gateway")
    assert [folder for folder in folders if any(map(loads_a_model, (ROOT / folder).rglob("*.py")))] == ["gateway"]
