"""Providers' habits. The errors have the shapes and the words that people have reported from them."""

import openai
import pytest

from harness.llm import HI, alias, llm_estate
from harness.wire import events
from locum.contract.errors import InvalidEstate


def error(message, code=None, **more):
    return {"error": {"message": message, "type": "invalid_request_error", "code": code, **more}}


OLD_FIELD = error(
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    "unsupported_parameter",
    param="max_tokens",
)
MODELS_OWN_CAP = {
    "at-most": ("max_tokens is too large: 16000. This model supports at most 4096 completion tokens.", 4096),
    "range": ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
    "compared": ("max_tokens: 16000 > 8192, which is the maximum allowed number of output tokens for m-20241022", 8192),
    "exclusive": ("It has a maxOutputTokens value of 16000 but the range is 1 (inclusive) to 8193 (exclusive).", 8192),
    "odd": ("max_tokens for `llama-3.1-8b-instant` must be less than or equal to 8,000", 8000),
    "context": ("`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`", 8192),
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosted")
    (folder / "key").write_text("provider-key")

    def models(url):
        shaped = {"add": {"reasoning_effort": "none", "seed": 1, "thinking": {"on": False}}, "drop": ["top_p", "seed"]}
        learning = ("reasoning", "both", "optionless", *MODELS_OWN_CAP)
        return {
            "breaker": {"failures": 2},
            "models": {
                "chat": alias(url, key_file="key", retries=3),
                "pair": alias(url, "first", "second"),
                "shaped": {"upstreams": alias(url, retries=0, **shaped)["upstreams"] + alias(url)["upstreams"]},
                "newer": alias(url, max_tokens_field="max_completion_tokens", max_output_tokens=2000),
                "older": alias(url, max_tokens_field="max_tokens"),
                **{name: alias(url, retries=0) for name in (*learning, "busy", "keyless")},
                "wrong-key": alias(url, key_file="key"),
            },
        }

    with llm_estate(folder, models) as llm:
        yield llm


def sent(llm):
    return [
        {name: value for name, value in request.body.items() if name not in ("model", "messages")}
        for request in llm.model.received
    ]


def caps(llm):
    return [body["max_tokens"] for body in sent(llm)]


def test_an_upstream_adds_and_drops_parameters_for_itself_alone(llm):
    llm.model.fails(500)
    llm.model.says("Hello.")
    asked = {"top_p": 0.5, "seed": 7, "thinking": {"on": True}}
    assert llm.chat(model="shaped", **asked).is_success
    assert sent(llm) == [{"reasoning_effort": "none", "seed": 1, "thinking": {"on": True}}, asked]


@pytest.mark.parametrize("settings", [{"drop": ["max_tokens"]}, {"add": {"n": 8}}, {"add": {"stream": True}}])
def test_what_limits_rely_on_cannot_be_added_or_dropped(tmp_path, settings):
    with (
        pytest.raises(InvalidEstate, match="cannot be added or dropped"),
        llm_estate(tmp_path, lambda url: {"models": {"chat": alias(url, **settings)}}),
    ):
        pass


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
def test_a_cap_is_sent_in_the_upstreams_own_field_and_within_its_own_most(llm, field):
    for model, cap in (("chat", 16_000), ("newer", 16_000), ("newer", 50)):
        llm.model.says("Hello.")
        llm.chat(model=model, **{field: cap})
    assert sent(llm) == [{"max_tokens": 16_000}, {"max_completion_tokens": 2000}, {"max_completion_tokens": 50}]


def test_a_model_that_refuses_the_older_field_works_at_once_and_is_not_sent_it_again(llm):
    llm.model.fails(400, body=OLD_FIELD)
    for stream in (True, False):
        llm.model.says("Hello.")
        assert "Hello." in llm.chat(model="reasoning", max_tokens=16_000, stream=stream).text
    assert [[name for name in body if "max" in name] for body in sent(llm)] == [
        ["max_tokens"],
        ["max_completion_tokens"],
        ["max_completion_tokens"],
    ]


def test_a_field_that_is_set_is_not_changed(llm):
    llm.model.fails(400, body=OLD_FIELD)
    assert llm.chat(model="older", max_tokens=16_000).status_code == 400


@pytest.mark.parametrize("model", MODELS_OWN_CAP)
def test_a_cap_above_the_models_own_is_lowered_and_that_is_remembered(llm, model):
    message, most = MODELS_OWN_CAP[model]
    llm.model.fails(400, body=error(message))
    for cap in (16_000, 16_000, 100):
        llm.model.says("Hello.")
        assert llm.chat(model=model, max_completion_tokens=cap).is_success
    assert caps(llm) == [16_000, most, most, 100]


def test_the_field_and_the_cap_are_both_mended_in_one_call(llm):
    llm.model.fails(400, body=OLD_FIELD)
    llm.model.fails(400, body=error(MODELS_OWN_CAP["at-most"][0]))
    llm.model.says("Hello.")
    assert llm.chat(model="both", max_tokens=16_000).is_success
    assert sent(llm)[-1] == {"max_completion_tokens": 4096}


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested {total} tokens."),
        (400, "'max_tokens' or 'max_completion_tokens' is too large: {cap}. The context is ({cap} > 8192 - 1200)."),
        (413, "Request too large on tokens per minute (TPM): Limit 6000, Requested {total}, reduce your message size."),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 1200 `inputs` tokens and {cap}"),
    ],
)
def test_a_cap_that_does_not_fit_beside_the_prompt_is_lowered_for_that_call_alone(llm, status, message):
    for cap in (16_000, 8192):
        llm.model.fails(status, body=error(message.format(cap=cap, total=cap + 1200)))
    for _ in range(2):
        llm.model.says("Hello.")
        assert llm.chat(max_tokens=16_000).is_success
    assert caps(llm) == [16_000, 8192, 4096, 16_000]


def test_a_cap_is_lowered_to_what_an_account_can_afford_for_that_call_alone(llm):
    said = "This needs more credits, or fewer max_tokens. You requested up to 16000 tokens, but can only afford 3999."
    llm.model.fails(402, body=error(said, 402))
    for _ in range(2):
        llm.model.says("Hello.")
        assert llm.chat(max_tokens=16_000).is_success
    assert caps(llm) == [16_000, 3999, 16_000]


def test_a_prompt_that_is_too_long_by_itself_is_refused_in_the_end(llm):
    said = "The maximum context length is 8192 tokens. However, your messages resulted in 30000 tokens."
    for _ in range(3):
        llm.model.fails(400, body=error(said, "context_length_exceeded"))
    response = llm.chat(max_tokens=2000)
    assert (response.status_code, response.json()["error"]["message"], caps(llm)) == (400, said, [2000, 1024, 512])


def test_an_upstream_that_refuses_stream_options_is_asked_without_them(llm):
    detail = [{"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]
    llm.model.fails(422, body={"object": "error", "message": {"detail": detail}})
    for _ in range(2):
        llm.model.says("Hello.")
        assert "Hello." in llm.chat(model="optionless", stream=True).text
    assert ["stream_options" in body for body in sent(llm)] == [True, False, False]


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "Unsupported value: 'temperature' does not support 0 with this model."),
        (400, "Invalid schema for function 'credit_balance': 'model' is not of type 'object'."),
        (400, "Could not finish the message because max_tokens was reached. Please try again with higher max_tokens."),
        (404, "No endpoints found that support tool use."),
    ],
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_refusal_of_the_requests_form_is_a_400_in_the_providers_words(llm, status, said, wrapped):
    llm.model.fails(status, body=[error(said)] if wrapped else error(said))
    response = llm.chat(max_tokens=16_000)
    assert (response.status_code, response.json()["error"]["message"]) == (400, said)


NO_CREDIT, NO_MODEL = "has no credit or quota left", "does not know the model big"
LASTING = [
    (429, "You exceeded your current quota, please check your plan", "insufficient_quota", NO_CREDIT),
    (200, "You exceeded your current quota, please check your plan", "insufficient_quota", NO_CREDIT),
    (400, "Your credit balance is too low to access the API", None, NO_CREDIT),
    (402, "Insufficient Balance", None, NO_CREDIT),
    (404, "The model `big` does not exist or you do not have access to it", "model_not_found", NO_MODEL),
    (404, "models/big is not found for API version v1main, or is not supported for generateContent", 404, NO_MODEL),
    (403, "The project does not have access to model `big`", "model_not_found", NO_MODEL),
    (400, "big is not a valid model ID", 400, NO_MODEL),
    (400, "Model Not Exist", None, NO_MODEL),
    (400, "Invalid model: big", "1500", NO_MODEL),
]


@pytest.mark.parametrize(("status", "said", "code", "plainly"), LASTING)
def test_no_credit_or_no_such_model_is_told_each_time_without_a_retry_or_a_rest(llm, status, said, code, plainly):
    with llm.client() as client:
        for body, stream in ((error(said, code), False), ([error(said, code)], False), (error(said, code), True)):
            llm.model.fails(status, body=body)
            with pytest.raises(openai.InternalServerError) as failed:
                client.with_options(max_retries=2).chat.completions.create(
                    model="chat", messages=HI, max_tokens=16_000, stream=stream
                )
            told = failed.value.body
            assert (told["code"], plainly in told["message"], said in told["message"]) == ("upstream_error", True, True)
    assert len(llm.model.received) == 3


@pytest.mark.parametrize(("status", "said", "code", "_plainly"), LASTING)
def test_the_next_upstream_answers_for_one_with_no_credit_or_no_such_model(llm, status, said, code, _plainly):
    llm.model.fails(status, body=error(said, code))
    llm.model.says("Hello.")
    assert llm.chat(model="pair").is_success
    assert [request.body["model"] for request in llm.model.received] == ["first", "second"]


def test_a_quota_for_each_minute_is_a_rate_limit_with_its_reason(llm):
    said = "You exceeded your current quota, please check your plan and billing details. Please retry in 11s."
    llm.model.fails(429, body=[error(said, 429, status="RESOURCE_EXHAUSTED")])
    told = llm.chat(model="busy").json()["error"]
    assert (told["code"], told["message"].endswith(said)) == ("upstream_busy", True)


def test_a_reason_holds_no_key_token_or_account(llm):
    secrets = ["provider-key", "sk-" + "a1" * 15, "sk-proj-****wxyz", "org-AbCdEf0123456789", llm.token()]
    llm.model.fails(404, body=error(f"Nothing for {' or '.join(secrets)}"))
    told = llm.chat().text
    assert ("Nothing for" in told, [secret for secret in secrets if secret in told]) == (True, [])


def test_a_missing_or_wrong_key_is_named_and_is_never_a_400(llm):
    llm.model.fails(401)
    assert "set LOCUM_MODEL_KEY" in llm.chat(model="keyless").text
    llm.model.fails(400, body=[error("API key not valid. Please pass a valid API key.", 400)])
    response = llm.chat(model="wrong-key")
    assert (response.status_code, "refused the gateway's key" in response.text) == (502, True)


def tool_call(place, reason=None, arguments="{}"):
    call = {"index": place, "id": f"c{place}", "function": {"name": f"tool{place}", "arguments": arguments}}
    return {"tool_calls": [call], "finish_reason": reason}


@pytest.mark.parametrize(
    ("deltas", "then", "reason"),
    [
        ([tool_call(0, "tool_calls"), tool_call(1, "tool_calls")], "cut", "tool_calls"),
        ([tool_call(0, "stop"), tool_call(1)], "cut", "tool_calls"),
        ([tool_call(0), tool_call(1)], "stop", "tool_calls"),
        ([tool_call(0, "tool_calls"), tool_call(1, "length", "{")], "cut", "length"),
    ],
)
def test_every_streamed_tool_call_arrives_and_one_right_finish_reason_follows(llm, deltas, then, reason):
    llm.model.streams(deltas, then=then)
    choices = [chunk["choices"][0] for chunk in events(llm.chat(stream=True))]
    names = [call["function"]["name"] for choice in choices for call in choice["delta"].get("tool_calls", ())]
    assert names == ["tool0", "tool1"]
    assert [choice["finish_reason"] for choice in choices] == [None] * (len(choices) - 1) + [reason]


def test_a_stream_that_is_cut_within_a_later_tool_call_is_an_error(llm):
    llm.model.streams([tool_call(0, "tool_calls"), tool_call(1, arguments='{"x"')], then="cut")
    assert "broke off" in events(llm.chat(stream=True))[-1]["error"]["message"]


def test_a_whole_reply_with_tool_calls_ends_as_tool_calls(llm):
    message = {"role": "assistant", "tool_calls": tool_call(0)["tool_calls"]}
    llm.model.fails(200, body={"choices": [{"message": message, "finish_reason": "stop"}]})
    assert llm.chat().json()["choices"][0]["finish_reason"] == "tool_calls"
