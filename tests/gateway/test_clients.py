"""The stock clients, unchanged."""

import json

import openai
import pytest
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from harness.llm import HI, alias, llm_estate
from harness.wire import events


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    (folder / "key").write_text("provider-key\n")

    def models(url):
        headed = alias(
            url, "small", key_file="key", key_header="api-key", query={"api-version": "7"}, stream_usage=False
        )
        return {"models": {"chat": alias(url, key_file="key"), "cheap": headed}}

    with llm_estate(folder, models, poet={"models": ["cheap"]}) as llm:
        yield llm


class Weather(BaseModel):
    town: str
    dry: bool


def test_the_upstream_gets_every_field_and_the_gateways_key_and_not_the_users_token(llm):
    llm.model.says("Hello.")
    with llm.client() as client:
        reply = client.chat.completions.create(model="chat", messages=HI, extra_body={"top_k": 3, "é": [None]})
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("Hello.", 15)
    [sent] = llm.model.received
    assert sent.body == {"model": "big", "messages": HI, "top_k": 3, "é": [None]}
    assert sent.headers["authorization"] == "Bearer provider-key"
    assert "eyJ" not in str(sent.headers)


def test_a_key_can_go_in_a_header_and_the_url_can_have_a_query(llm):
    llm.model.says("Hello.")
    llm.chat(model="cheap", stream=True, stream_options={"include_usage": True})
    [sent] = llm.model.received
    assert (sent.headers["api-key"], "authorization" in sent.headers) == ("provider-key", False)
    assert sent.url.endswith("/v1/chat/completions?api-version=7")
    assert "stream_options" not in sent.body


@pytest.mark.parametrize("wanted", [True, False])
def test_a_stream_has_usage_only_if_it_was_asked_for(llm, wanted):
    llm.model.says("One two three.")
    with llm.client() as client:
        asked = {"model": "chat", "messages": HI, "stream": True, "stream_options": {"include_usage": wanted}}
        chunks = list(client.chat.completions.create(**asked))
    texts = [choice.delta.content for chunk in chunks for choice in chunk.choices if choice.delta.content]
    assert ("".join(texts), len(texts) > 1) == ("One two three.", True)
    assert [chunk.usage.total_tokens for chunk in chunks if chunk.usage] == [15] * wanted


def test_chat_openai_gets_tools_and_structured_output(llm):
    llm.model.calls(("Weather", {"town": "Clun", "dry": True}))
    llm.model.says('{"town": "Clun", "dry": false}')
    model = ChatOpenAI(model="chat", base_url=llm.estate.url("gateway") + "/v1", api_key=llm.token())
    first, *rest = model.bind_tools([Weather]).stream("weather?")
    assert [(call["name"], call["args"]) for call in sum(rest, first).tool_calls] == [
        ("Weather", {"town": "Clun", "dry": True})
    ]
    assert model.with_structured_output(Weather).invoke("weather?") == Weather(town="Clun", dry=False)
    assert llm.model.received[1].body["response_format"]["type"] == "json_schema"


def piece(index=None, id_=None, name=None, arguments=""):
    numbered = {key: value for key, value in {"index": index, "id": id_}.items() if value is not None}
    return {"tool_calls": [numbered | {"function": {"arguments": arguments, **({"name": name} if name else {})}}]}


PIECES = {
    "right": [piece(0, "a", "f", '{"x"'), piece(0, arguments=": 1}"), piece(1, "b", "f", '{"x": 2}')],
    "interleaved": [
        piece(0, "a", "f", '{"x"'),
        piece(1, "b", "f", '{"x"'),
        piece(0, arguments=": 1}"),
        piece(1, arguments=": 2}"),
    ],
    "repeated": [piece(0, "a", "f", '{"x"'), piece(0, arguments=": 1}"), piece(0, "b", "f", '{"x": 2}')],
    "absent": [
        piece(None, "a", "f", '{"x"'),
        piece(arguments=": 1}"),
        piece(None, "b", "f"),
        piece(arguments='{"x": 2}'),
    ],
    "no ids either": [
        piece(name="f", arguments='{"x"'),
        piece(arguments=": 1}"),
        piece(name="f", arguments='{"x": 2}'),
    ],
    "id and name in every piece": [
        piece(0, "a", "f", '{"x"'),
        piece(0, "a", "f", ": 1}"),
        piece(1, "b", "f", '{"x": 2}'),
    ],
    "one id for both": [piece(0, "a", "f", '{"x": 1}'), piece(1, "a", "f", '{"x": 2}')],
    "arguments as objects": [piece(3, "a", "f", {"x": 1}), piece(3, "b", "f", {"x": 2})],
}


@pytest.mark.parametrize("indexes", PIECES)
def test_streamed_tool_calls_are_put_together(llm, indexes):
    llm.model.streams(PIECES[indexes])
    with llm.client() as client, client.chat.completions.stream(model="chat", messages=HI) as stream:
        calls = stream.get_final_completion().choices[0].message.tool_calls
    assert [(call.function.name, json.loads(call.function.arguments)) for call in calls] == [
        ("f", {"x": 1}),
        ("f", {"x": 2}),
    ]
    assert len({call.id for call in calls}) == 2


def test_an_upstream_that_cannot_stream_is_streamed_for(llm):
    whole = {"id": "1", "choices": [{"message": {"role": "assistant", "content": "All at once."}}]}
    llm.model.fails(200, body=whole)
    seen = events(llm.chat(stream=True))
    assert "".join(each["choices"][0]["delta"].get("content", "") for each in seen) == "All at once."


def test_each_agent_has_its_own_default_and_allowed_aliases(llm):
    for agent, listed, default in (("assistant", ["chat", "cheap"], "big"), ("poet", ["cheap"], "small")):
        llm.model.says("Hello.")
        with llm.client(agent=agent) as client:
            assert [model.id for model in client.models.list()] == listed
            assert client.models.retrieve("cheap").id == "cheap"
            client.chat.completions.create(model="default", messages=HI)
        assert llm.model.received[-1].body["model"] == default
    with llm.client(agent="poet") as client, pytest.raises(openai.PermissionDeniedError, match="choose from cheap"):
        client.chat.completions.create(model="chat", messages=HI)
    assert llm.chat(model="other").json()["error"]["code"] == "model_not_found"


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ("{", None),
        ("[]", None),
        ('{"messages": [{}], "x": NaN}', None),
        ('{"messages": [{}], "x": %s}' % ("[" * 100 + "]" * 100), None),
        ('{"messages": []}', "messages"),
        ('{"messages": [{}], "model": 1}', "model"),
        ('{"messages": [{}], "max_tokens": -1}', "max_tokens"),
        ('{"messages": [{}], "n": true}', "n"),
        ('{"messages": [{}], "stream_options": 1}', "stream_options"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_openais_shape_of_error(llm, body, param):
    response = llm.estate.send("POST", "gateway", "/v1/chat/completions", llm.token(), content=body)
    error = response.json()["error"]
    assert (response.status_code, error["type"], error["param"]) == (400, "invalid_request_error", param)
