import json
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.llm import llm_estate
from harness.wire import events
from locum.estate.config.gateway import Guards
from locum.testing import mocked_network
from locum_gateway.guards.scanner import Scanner, Trickle

ALL = dict.fromkeys(["secrets", "cards", "ibans", "emails"], "redact")
PATTERNS = {"project": {"pattern": r"(?i)project\s+falcon", "action": "redact", "max_length": 24}}
BUILT_IN, WITH_PATTERN = (Scanner.of(Guards(**ALL, **more), "replies") for more in ({}, {"patterns": PATTERNS}))

KEY = "sk-" + "a1B2" * 8
CARD = "4111 1111 1111 1111"
FOUND = {
    KEY: "secrets",
    "AKIA" + "A1" * 8: "secrets",
    "ghp_" + "x9" * 18: "secrets",
    ".".join(["eyJ" + "a" * 20, "b" * 300, "c" * 20]): "secrets",
    "-----BEGIN EC PRIVATE KEY-----\n" + "QUJD+/\n" * 90 + "-----END EC PRIVATE KEY-----": "secrets",
    CARD: "cards",
    "5555-5555-5555-4444": "cards",
    "378282246310005": "cards",
    "3782 822463 10005": "cards",
    "DE89 3704 0044 0532 0130 00": "ibans",
    "gb82west12345698765432": "ibans",
    "ada.l+x@mail.example.org": "emails",
}
LEFT = [
    "order 10248, or 10248 10425 10401 10424",
    "40128 88888 88188 1",
    "$1,200.50 and 4,111,111,111,111,111.00 and $4111111111111111",
    "4111111111111111.25",
    "4111 1111 1111 1112",
    "S24_2000 x 4111, on 2024-03-31 at 12:00",
    "DE89 3704 0044 0532 0130 01",
    "a task-list-with-many-hyphenated-words, 10 @ 5.00, or @ada",
    "東京の注文は10248です。",
]


@pytest.mark.parametrize("value", FOUND, ids=lambda value: value[:14])
@pytest.mark.parametrize("around", ["It is {}.", "({})", "2024 {} 123", "番号は{}です", '{{"note": "x\\n{}"}}'])
def test_what_is_found(value, around):
    assert BUILT_IN.clean(around.format(value), hits := set()) == around.format(f"[redacted: {FOUND[value]}]")
    assert hits == {FOUND[value]}


@pytest.mark.parametrize("text", LEFT)
def test_what_is_left_alone(text):
    assert WITH_PATTERN.clean(text, set()) == text


def trickled(scanner, pieces):
    trickle = Trickle(scanner, set())
    return [*map(trickle.feed, pieces), trickle.flush()]


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([BUILT_IN, WITH_PATTERN]),
    st.lists(st.sampled_from([*FOUND, *LEFT, "Project  Falcon", "Bearer " + "t0" * 15, "word", "12"]), max_size=6),
    st.sampled_from([" ", ", ", "\n", ". "]),
    st.lists(st.integers(1, 12), min_size=1, max_size=8),
)
def test_a_stream_is_guarded_like_the_whole_text_however_it_is_cut(scanner, parts, joint, sizes):
    text, pieces = joint.join(parts), []
    while (at := sum(map(len, pieces))) < len(text):
        pieces.append(text[at : at + sizes[len(pieces) % len(sizes)]])
    assert "".join(trickled(scanner, pieces)) == scanner.clean(text, set())


def test_ordinary_words_are_held_back_by_one_word_at_most():
    assert trickled(BUILT_IN, ["The", " order", " is", " late"]) == ["", "The ", "order ", "is ", "late"]


NEAR_MISSES = ["a", "4", "4111 ", "a@", "a.", "eyJ", "sk-", "DE89", "-----BEGIN PRIVATE KEY-----", "project "]


@pytest.mark.parametrize("unit", NEAR_MISSES)
def test_the_work_on_a_stream_grows_in_step_with_the_text(unit):
    def characters_read(size):
        text, read = (unit * size)[:size], 0

        def counted(look):
            def counting(part):
                nonlocal read
                read += len(part)
                # To read all that is held back for each piece would be linear too, and hundreds of times the work.
                assert read < 50 * size * len(detectors)
                return look(part)

            return counting

        detectors = tuple(
            (name, action, replace(detector, find=counted(detector.find), undecided=counted(detector.undecided)))
            for name, action, detector in WITH_PATTERN.detectors
        )
        trickled(replace(WITH_PATTERN, detectors=detectors), [text[at : at + 8] for at in range(0, size, 8)])
        return read

    # Four times the text would take sixteen times the work if that were quadratic.
    assert 200_000 <= characters_read(200_000) < 9 * characters_read(50_000)


@pytest.mark.parametrize("unit", NEAR_MISSES)
def test_no_pattern_stalls_on_a_long_text(unit):
    """A regex engine's steps cannot be counted, so the text is so long that quadratic work would time out."""
    text = unit * (2_000_000 // len(unit))
    assert WITH_PATTERN.clean(text, set())
    assert all(detector.undecided(text) <= len(text) for *_, detector in WITH_PATTERN.detectors)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    guards = {
        "cards": "block",
        "emails": "redact",
        "ibans": {"action": "flag", "applies_to": ["replies"]},
        "size": {"action": "redact", "characters": 300},
    }
    with llm_estate(tmp_path_factory.mktemp("guards"), lambda _url: {"guards": guards}) as llm:
        yield llm


def said(response, stream):
    if not stream:
        return response.json()["choices"][0]["message"]["content"]
    return "".join(
        choice["delta"].get("content", "") for each in events(response) for choice in each.get("choices", ())
    )


def test_a_prompt_is_redacted_in_every_part_before_it_leaves(llm):
    llm.model.says("Fine.")
    called = {"id": "1", "function": {"name": "f", "arguments": json.dumps({"to": "a@b.org"})}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": KEY}]},
        {"role": "assistant", "tool_calls": [called]},
    ]
    assert llm.chat(messages=messages, unknown={"x": "a@b.org"}).headers["x-locum-guards"] == "emails, secrets"
    sent = json.dumps(llm.model.received[0].body)
    assert (sent.count("[redacted: emails]"), "a@b" in sent, KEY in sent) == (2, False, False)


def test_a_blocked_prompt_goes_nowhere(llm):
    error = llm.says_to(f"charge {CARD}").json()["error"]
    assert (error["code"], error["message"]) == ("guard_blocked", "The guard cards blocked the prompt.")


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_is_redacted_flagged_cut_or_blocked(llm, stream):
    iban, token = "DE89 3704 0044 0532 0130 00", llm.token(turn_id=f"guarded-{stream}")
    for text in (f"Write to ada@example.org about {iban}.", "word " * 100, f"The card is {CARD}, I think."):
        llm.model.says(text)
    redacted, cut, blocked = (llm.chat(token, stream=stream) for _ in range(3))
    assert said(redacted, stream) == f"Write to [redacted: emails] about {iban}."
    assert (len(said(cut, stream)), '"finish_reason":"length"' in cut.text) == (300, True)
    assert ("guard_blocked" in blocked.text, "4111" in blocked.text, "[DONE]" in blocked.text) == (True, False, False)
    total = llm.usage(turn_id=f"guarded-{stream}")["total"]
    assert (total["flagged"], total["failed"], total["output_tokens"] > 10) == (3, 1, True)


def test_a_tool_calls_arguments_are_guarded_across_chunks(llm):
    pieces = [
        {"index": 0, "id": "1", "function": {"name": "f", "arguments": text}}
        for text in ('{"to": "ada@exa', 'mple.org"}')
    ]
    llm.model.streams([{"tool_calls": [each]} for each in pieces])
    [call] = [
        call for each in events(llm.chat(stream=True)) for call in each["choices"][0]["delta"].get("tool_calls", ())
    ]
    assert json.loads(call["function"]["arguments"]) == {"to": "[redacted: emails]"}


def test_a_long_prompt_loses_the_end_of_its_longest_text(llm):
    llm.model.says("Fine.")
    llm.chat(messages=[{"role": "user", "content": text} for text in ("x " * 500, "Sum it up.")])
    assert [len(each["content"]) for each in llm.model.received[0].body["messages"]] == [290, 10]


@pytest.fixture
def hooked(tmp_path):
    """A gateway whose webhook dislikes the word "rude"."""

    def judge(request):
        texts = json.loads(request.content)["texts"]
        if "crash" in texts:
            return httpx.Response(500)
        return httpx.Response(
            200, json={"flagged": "rude" in " ".join(texts), "texts": [t.replace("rude", "***") for t in texts]}
        )

    with mocked_network() as network, ExitStack() as stack:
        network.post("https://guard.test/check").side_effect = judge
        hook = {"url": "https://guard.test/check"}
        yield lambda **more: stack.enter_context(
            llm_estate(tmp_path, lambda _url: {"guards": {"webhook": hook | more}})
        )


def test_a_webhook_redacts_prompts_and_whole_streams(hooked):
    llm = hooked(action="redact")
    llm.model.streams([{"content": "How ru"}, {"content": "de of you."}])
    assert said(llm.says_to("a rude word", stream=True), True) == "How *** of you."
    assert llm.model.received[0].body["messages"][0]["content"] == "a *** word"


def test_a_webhook_blocks_and_fails_closed(hooked):
    llm = hooked(action="block")
    assert [llm.says_to(text).json()["error"]["code"] for text in ("rude", "crash")] == [
        "guard_blocked",
        "guard_unavailable",
    ]
    llm.model.says("Well, how very rude.")
    assert "Well" not in llm.chat(stream=True).text


def test_a_webhook_can_only_flag(hooked):
    llm = hooked(action="flag")
    llm.model.says("Fine.")
    assert llm.says_to("rude").headers["x-locum-guards"] == "webhook"
