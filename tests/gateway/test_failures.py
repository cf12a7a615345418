"""Upstreams that fail, and clients that leave."""

import asyncio
import json
import time
from contextlib import closing
from email.utils import formatdate
from http.client import HTTPConnection

import httpx2
import openai
import pytest

from harness.llm import HI, alias, llm_estate
from harness.waiting import eventually
from harness.wire import events
from locum.estate.config.gateway import Breaker as BreakerSettings
from locum_gateway.chat import Outlet
from locum_gateway.upstream import CircuitBreaker

PAGE = "<html><body><h1>502 Bad Gateway</h1>nginx at 10.0.0.7</body></html>"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    (folder / "key").write_text("provider-key")

    def models(url):
        quick = {"first_token_seconds": 1.5, "idle_seconds": 1.5, "retries": 0}
        nobody = {"url": "http://127.0.0.1:1/v1", "model": "nobody", "retries": 0}
        return {
            "breaker": {"failures": 1000},
            "models": {
                "chat": alias(url, key_file="key", retries=1, connect_seconds=60, idle_seconds=600),
                "pair": alias(url, "first", "second", **quick),
                "rested": alias(url, "first", "second"),
                "refused": {"upstreams": [nobody, *alias(url)["upstreams"]]},
            },
        }

    with llm_estate(folder, models) as llm:
        yield llm


def asked(llm):
    return [each.body["model"] for each in llm.model.received]


FAULTS = {
    "429": lambda model: model.fails(429),
    "500": lambda model: model.fails(500),
    "a wrong key": lambda model: model.fails(401),
    "an html error page": lambda model: model.fails(502, body=PAGE),
    "an html page with 200": lambda model: model.fails(200, body=PAGE),
    "an error with 200": lambda model: model.fails(200),
    "no choices": lambda model: model.fails(200, body={"choices": []}),
    "wrong types": lambda model: model.fails(200, body={"choices": [{"message": 3}]}),
    "no answer": lambda model: model.hangs(),
    "a stream cut before its first token": lambda model: model.streams([], then="cut"),
    "a stream that never gets to a token": lambda model: model.streams([{"content": ""}], then="hang"),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_next_upstream_answers_after(llm, fault, stream):
    FAULTS[fault](llm.model)
    llm.model.says("Hello.")
    response = llm.chat(model="pair", stream=stream)
    assert (response.status_code, "Hello." in response.text, asked(llm)) == (200, True, ["first", "second"])


def test_the_next_upstream_answers_after_a_refused_connection(llm):
    llm.model.says("Hello.")
    assert llm.chat(model="refused").is_success


@pytest.mark.parametrize(
    ("fault", "status", "code"),
    [
        ("429", 429, "upstream_busy"),
        ("500", 502, "upstream_error"),
        ("an html error page", 502, "upstream_error"),
        ("no answer", 504, "upstream_timeout"),
    ],
)
def test_when_all_fail_the_error_has_openais_shape(llm, fault, status, code):
    for _ in range(2):
        FAULTS[fault](llm.model)
    response = llm.chat(model="pair")
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert ("retry-after" in response.headers, "nginx" in response.text) == (status == 429, False)


@pytest.mark.parametrize("as_date", [False, True])
def test_a_retry_waits_as_long_as_it_was_told_to(llm, as_date):
    token, began = llm.token(), time.time()
    llm.model.fails(429, retry_after=formatdate(began + 2, usegmt=True) if as_date else "1")
    llm.model.says("Hello.")
    assert llm.chat(token).is_success
    assert time.time() - began >= 1


def test_an_upstream_that_asks_for_a_long_wait_is_left_alone_for_that_long(llm):
    llm.model.fails(429, retry_after="600")
    for _ in range(2):
        llm.model.says("Hello.")
        assert llm.chat(model="rested").is_success
    assert asked(llm) == ["first", "second", "second"]


def test_a_request_that_is_at_fault_is_not_tried_again_and_no_key_is_quoted(llm):
    error = {"message": "Too long for provider-key.", "code": "context_length_exceeded", "param": "messages"}
    llm.model.fails(400, body={"error": error})
    got = llm.chat().json()["error"]
    assert got == error | {"message": "Too long for [key].", "type": "invalid_request_error"}
    llm.model.fails(401, body={"error": {"message": "Wrong key: provider-key"}})
    assert llm.chat().json()["error"]["message"] == "The model's upstream refused the gateway's key."


@pytest.mark.parametrize(("then", "cause"), [("cut", "broke off"), ("hang", "was silent for 1.5 seconds")])
def test_after_the_first_token_a_failure_is_an_error_and_there_is_no_fallback(llm, then, cause):
    llm.model.streams([{"content": "One "}, {"content": "two "}], then=then)
    texts = []
    with llm.client() as client, pytest.raises(openai.APIError, match=cause):
        texts.extend(
            chunk.choices[0].delta.content
            for chunk in client.chat.completions.create(model="pair", messages=HI, stream=True)
        )
    assert ("".join(filter(None, texts)), asked(llm)) == ("One two ", ["first"])


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_with_no_usage_is_estimated(llm, stream):
    llm.model.says("x" * 400, usage=None)
    token = llm.token(turn_id=f"estimated-{stream}")
    response = llm.chat(token, stream=stream, stream_options={"include_usage": True} if stream else None)
    assert (events(response)[-1] if stream else response.json())["usage"]["completion_tokens"] == 100
    total = llm.usage(turn_id=f"estimated-{stream}")["total"]
    assert (total["estimated"], total["output_tokens"]) == (1, 100)


@pytest.mark.parametrize("when", ["waiting", "waiting for a stream", "streaming"])
def test_a_client_that_leaves_closes_the_upstreams_request(llm, when):
    llm.model.streams([{"content": "One "}], then="hang") if when == "streaming" else llm.model.hangs()
    body, turn_id = {"model": "chat", "messages": HI, "stream": when != "waiting"}, when.replace(" ", "-")
    headers = {"Authorization": f"Bearer {llm.token(turn_id=turn_id)}", "Content-Type": "application/json"}
    with closing(HTTPConnection(llm.estate.url("gateway").removeprefix("http://"))) as client:
        client.request("POST", "/v1/chat/completions", json.dumps(body), headers)
        [received] = eventually(lambda: llm.model.received)
        if when == "streaming":
            assert any(b"One" in line for line in client.getresponse())
        assert not received.left
    eventually(lambda: received.left)  # The upstream's own time limits are longer than this waits.
    total = eventually(lambda: (found := llm.usage(turn_id=turn_id)["total"])["calls"] and found)
    assert (total["failed"], total["input_tokens"] > 0) == (1, True)


def test_an_upstream_that_keeps_failing_is_rested_and_a_model_can_be_warmed(tmp_path):
    def models(url):
        return {"breaker": {"failures": 2}, "models": {"chat": alias(url, retries=0, warm=True)}}

    with llm_estate(tmp_path, models) as llm:
        assert eventually(lambda: llm.model.received)[0].body["max_tokens"] == 1
        for _ in range(2):
            llm.model.fails(500)
        began = time.monotonic()
        responses = [llm.chat() for _ in range(3)]
        least = int(30 - (time.monotonic() - began))
        assert [each.status_code for each in responses] == [502, 502, 503]
        assert (least <= int(responses[2].headers["retry-after"]) <= 30, len(llm.model.received)) == (True, 3)


def test_after_its_rest_one_call_tries_the_upstream():
    now = [0]
    breaker = CircuitBreaker(BreakerSettings(failures=1, rest_seconds=30), lambda: now[0])
    breaker.failed()
    admitted = [breaker.admits()]
    now[0] = 31
    admitted += [breaker.admits(), breaker.admits()]
    breaker.succeeded()
    assert [*admitted, breaker.admits(), breaker.admits()] == [False, True, False, True, True]


def test_a_quiet_stream_gets_heartbeats():
    async def stream():
        sent = asyncio.Queue()
        outlet = Outlet(asyncio.Event().wait, sent.put, heartbeat_seconds=0.02)
        async with outlet.while_connected():
            await outlet.open_stream({})
            return [(await sent.get()).get("body") for _ in range(3)]

    assert asyncio.run(stream()) == [None, b": ping\n\n", b": ping\n\n"]


def test_it_holds_five_hundred_open_streams(llm):
    async def hold(token):
        url, headers = llm.estate.url("gateway") + "/v1/chat/completions", {"Authorization": f"Bearer {token}"}
        all_open = asyncio.Barrier(500)

        async def one(client):
            async with client.stream("POST", url, json={"messages": HI, "stream": True}, headers=headers) as response:
                lines = response.aiter_lines()
                while "One" not in await anext(lines):
                    pass
                await all_open.wait()
                left = sum(each.left for each in llm.model.received)
                await all_open.wait()
                await lines.aclose()
                return left

        async with httpx2.AsyncClient(
            limits=httpx2.Limits(max_connections=None), timeout=60, trust_env=False
        ) as client:
            return await asyncio.gather(*(one(client) for _ in range(500)))

    for _ in range(500):
        llm.model.streams([{"content": "One "}], then="hang")
    assert asyncio.run(hold(llm.token())) == [0] * 500
    eventually(lambda: all(each.left for each in llm.model.received))
