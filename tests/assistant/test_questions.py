"""A specialist's question, and the reply that continues its task."""

import pytest

from locum import LocumError
from locum.a2a.wire import read_turn
from locum.contract.skill import Operation

CHOICES = [{"label": "Newport, Gwent", "value": "gwent"}, {"label": "Newport, Shropshire", "value": "salop"}]


@pytest.mark.parametrize("reply", ["2", "the second one", "shropshire", "I mean Shropshire please"])
def test_a_reply_goes_to_the_task_that_asked(faked, reply):
    faked.weather.parks("Which Newport?", choices=CHOICES)
    faked.weather.answers("Dry.")
    asked = faked.estate.ask("forecast for Newport")
    assert (asked.status, asked.answers[0].needs_the_user) == ("needs_the_user", True)
    assert faked.estate.ask(reply, thread_id=asked.thread_id).message == "Dry."
    assert faked.weather.received[1].message.task_id == asked.answers[0].task_id
    assert faked.weather.received[1].text == reply


def test_another_request_is_answered_and_the_question_stays_open(faked):
    faked.weather.parks("Which Newport?", choices=CHOICES)
    faked.roads.answers("Clear.")
    faked.weather.answers("Dry.")
    asked = faked.estate.ask("forecast for Newport")
    assert faked.estate.ask("are the roads to Clun clear?", thread_id=asked.thread_id).message == "Clear."
    assert faked.estate.ask("Gwent", thread_id=asked.thread_id).message == "Dry."


def test_answering_one_of_two_questions_keeps_only_the_other_open(faked):
    faked.weather.parks("Which Newport?", choices=CHOICES)
    faked.roads.parks("By which road?")
    faked.roads.answers("Clear.")
    faked.weather.answers("Dry.")
    asked = faked.estate.ask("shall we picnic in Newport?")
    sky, way = (each.task_id for each in asked.answers)
    assert faked.estate.ask("the A49", thread_id=asked.thread_id, reply_to=way).message == "Clear."
    with pytest.raises(LocumError, match="no longer open"):
        faked.estate.ask("the A49", thread_id=asked.thread_id, reply_to=way)
    assert faked.estate.ask("1", thread_id=asked.thread_id, reply_to=sky).message == "Dry."


def test_a_reply_that_did_not_arrive_can_be_given_again(faked):
    faked.weather.parks("Which Newport?", choices=CHOICES)
    faked.weather.fails(times=3)
    faked.weather.answers("Dry.")
    asked = faked.estate.ask("forecast for Newport")
    assert faked.estate.ask("Gwent", thread_id=asked.thread_id).status == "failed"
    assert faked.estate.ask("Gwent", thread_id=asked.thread_id).message == "Dry."


def test_a_playbook_asks_for_its_missing_input(faked):
    faked.weather.answers("Dry.", verdict="yes")
    faked.roads.answers("Clear.", verdict="yes")
    asked = faked.estate.ask("shall we have a picnic")
    assert (asked.status, asked.message) == ("needs_the_user", "Which town? Name a town.")
    assert faked.estate.ask("Ludlow", thread_id=asked.thread_id).message == "Yes. Dry. Clear."


def test_a_real_specialist_runs_its_skill_again_with_the_choice(library):
    asked = library.ask("when does the Central branch open?")
    assert [each.label for each in asked.answers[0].choices] == ["Northgate", "Southgate"]
    assert library.ask("the last", thread_id=asked.thread_id).message == "southgate opens at nine."


def test_never_mind_drops_the_question(library):
    asked = library.ask("when does the Central branch open?")
    assert library.ask("never mind", thread_id=asked.thread_id).answers[0].reason == "declined"
    assert library.ask("2", thread_id=asked.thread_id).status == "out_of_scope"


def test_no_is_the_answer_where_it_is_a_choice(faked):
    faked.weather.parks("By the sea?", choices=[{"label": "yes", "value": "y"}, {"label": "no", "value": "n"}])
    faked.weather.answers("Dry.")
    assert faked.estate.ask("no", thread_id=faked.estate.ask("forecast for Newport").thread_id).message == "Dry."
    assert read_turn(faked.weather.received[1].message).operation == Operation(kind="reply", value="n")
