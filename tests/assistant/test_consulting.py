"""The assistant against peers that are mocked with respx."""

import asyncio

import pytest
from a2a import types

from locum.contract.answer import Reply

PICNIC = "shall we picnic in Ludlow?"


def test_a_playbook_asks_its_specialists_at_the_same_time(faked):
    both_asked = asyncio.Barrier(2)

    async def answer_once_both_are_asked(_received):
        await both_asked.wait()
        return Reply(verdict="yes", message="Fine.")

    faked.weather.does(answer_once_both_are_asked)
    faked.roads.does(answer_once_both_are_asked)
    result = faked.estate.ask(PICNIC)
    assert (result.status, result.verdict, result.usage.chat_calls) == ("answered", "yes", 0)


def test_a_call_carries_the_arguments_as_data_and_the_words_as_text(faked):
    faked.weather.answers("Dry.", verdict="yes", facts={"millimetres": 3})
    result = faked.estate.ask("is it dry in Much Wenlock?")
    [received] = faked.weather.received
    assert (received.call.skill, received.call.arguments) == ("dry", {"town": "Much Wenlock"})
    assert received.text == "is it dry in Much Wenlock?"
    assert (result.message, result.verdict) == ("Dry.", "yes")
    assert repr(result.answers[0].facts) == "{'millimetres': 3}"


@pytest.mark.parametrize(
    ("sky", "way", "verdict"),
    [("yes", "yes", "yes"), ("yes", "no", "no"), ("unknown", "no", "no"), ("unknown", "yes", "unknown")],
)
def test_a_playbooks_verdict_is_no_then_unknown_then_yes(faked, sky, way, verdict):
    faked.weather.answers("Sky.", verdict=sky)
    faked.roads.answers("Way.", verdict=way)
    assert faked.estate.ask(PICNIC).verdict == verdict


def test_two_unrelated_questions_get_two_answers_and_no_verdict(faked):
    faked.weather.answers("Dry.", verdict="yes")
    faked.roads.answers("Jammed.", verdict="no")
    result = faked.estate.ask("is it dry in Ludlow, and are the roads to Hereford clear?")
    assert [each.arguments for each in result.answers] == [{"town": "Ludlow"}, {"town": "Hereford"}]
    assert (result.message, result.verdict) == ("Dry.\nJammed.", None)


def test_a_specialist_that_hangs_is_named_at_its_deadline_and_the_other_is_heard(faked):
    faked.weather.hangs()
    faked.roads.answers("Clear.", verdict="yes")
    result = faked.estate.ask(PICNIC)
    assert (result.status, result.verdict) == ("partial", "unknown")
    assert result.message == "I cannot tell. Clear. weather did not answer within 3 seconds."
    assert result.answers[0].error.code == "deadline"


def test_a_no_stands_although_another_specialist_failed(faked):
    faked.weather.fails(times=3)
    faked.roads.answers("Jammed.", verdict="no")
    result = faked.estate.ask(PICNIC)
    assert (result.status, result.verdict) == ("partial", "no")
    assert "weather could not be reached" in result.message


def test_a_read_is_tried_again_under_the_same_message_id(faked):
    faked.weather.fails(times=2)
    faked.weather.answers("Dry.")
    assert faked.estate.ask("forecast for Ludlow").status == "answered"
    assert len({each.message.message_id for each in faked.weather.received}) == 1
    assert len(faked.weather.received) == 3


def test_a_refusal_is_not_tried_again(faked):
    faked.weather.fails(403)
    assert faked.estate.ask("forecast for Ludlow").status == "forbidden"
    assert len(faked.weather.received) == 1


def test_a_peers_error_page_does_not_reach_the_user(faked):
    faked.weather.fails(500, times=3)
    result = faked.estate.ask("forecast for Ludlow")
    assert (result.status, result.message) == ("failed", "weather failed with an internal error.")


def test_a_skill_that_the_user_may_not_use_is_not_called(faked):
    result = faked.estate.ask("forecast for Ludlow", "cy")
    assert (result.status, faked.weather.received) == ("forbidden", [])


def test_text_that_is_streamed_and_then_repeated_shows_once(faked):
    async def repeats(_received):
        last = types.Message(message_id="m", role=types.Role.ROLE_AGENT, parts=[types.Part(text="Dry all day.")])
        chunks = types.Artifact(artifact_id="a", parts=[types.Part(text="Dry "), types.Part(text="all day.")])
        status = types.TaskStatus(state=types.TaskState.TASK_STATE_COMPLETED, message=last)
        return types.Task(status=status, artifacts=[chunks])

    faked.weather.does(repeats)
    assert faked.estate.ask("forecast for Ludlow").message == "Dry all day."


def test_a_context_is_kept_within_a_thread_and_never_shared(faked):
    for _ in range(3):
        faked.weather.answers("Dry.")
    first = faked.estate.ask("forecast for Ludlow", "ada")
    faked.estate.ask("forecast for Clun", "ada", thread_id=first.thread_id)
    faked.estate.ask("forecast for Ludlow", "bo")
    one, follow_up, other = (each.message.context_id for each in faked.weather.received)
    assert one == follow_up != other


def test_without_an_encoder_routing_is_lexical_and_says_so(faked):
    faked.weather.answers("Dry.")
    result = faked.estate.ask("forecast for Ludlow")
    assert result.usage.embedding_calls == 0
    assert "lexical matching" in result.notices[0]


@pytest.mark.parametrize("message", ["hello", "what can you do?", "???"])
def test_small_talk_gets_what_this_user_can_ask(faked, message):
    result = faked.estate.ask(message, "cy")
    assert result.status == "out_of_scope"
    assert result.message == "I can help with questions such as these:\n- are the roads to <town> clear?"


def test_what_no_skill_can_do_is_declined_with_what_this_user_can_ask(faked):
    result = faked.estate.ask("what is the capital of France?", "cy")
    assert (result.status, result.message.splitlines()[1:-1]) == ("out_of_scope", ["- are the roads to <town> clear?"])
    assert result.message.startswith("I cannot look that up or do that.")
    assert faked.estate.ask("thanks!", "cy").message == "You are welcome."
