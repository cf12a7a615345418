"""The assistant's HTTP API."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.wire import events
from locum import LocumError

QUESTION = "is loan L-0001 overdue?"


def send(library, user, method, path, **request):
    return library.send(method, "assistant", path, library.token(user, "assistant"), **request)


def test_a_thread_holds_its_turns_in_order(library):
    first = library.ask(QUESTION)
    library.ask("hello", thread_id=first.thread_id)
    thread = send(library, "librarian", "GET", f"/v1/threads/{first.thread_id}").json()
    assert [turn["message"] for turn in thread["turns"]] == [QUESTION, "hello"]
    assert thread["turns"][0]["result"] == first.model_dump(mode="json")
    assert send(library, "librarian", "GET", "/v1/threads").json()["threads"][0]["id"] == first.thread_id


def test_threads_are_searched_by_what_was_asked_and_answered(library):
    def found(user, words):
        page = send(library, user, "GET", "/v1/threads", params={"search": words}).json()
        return [each["id"] for each in page["threads"]]

    mine = library.ask(QUESTION)
    library.ask("hello from Quatford", thread_id=mine.thread_id)
    assert found("librarian", f"quatFORD {mine.message.split()[-1]}") == [mine.thread_id]
    assert [found("librarian", "Quatford Morville"), found("librarian", "Quat%d"), found("ada", "Quatford")] == [[]] * 3


def test_a_thread_does_not_exist_for_another_user(library):
    mine = library.ask(QUESTION).thread_id
    assert send(library, "ada", "GET", f"/v1/threads/{mine}").status_code == 404
    assert send(library, "ada", "DELETE", f"/v1/threads/{mine}").status_code == 404
    assert send(library, "ada", "POST", "/v1/turns", json={"message": "hi", "thread_id": mine}).status_code == 404
    assert mine not in send(library, "ada", "GET", "/v1/threads").text


def test_a_deleted_thread_is_gone(library):
    path = f"/v1/threads/{library.ask(QUESTION).thread_id}"
    assert send(library, "librarian", "DELETE", path).status_code == 204
    assert send(library, "librarian", "GET", path).json()["error"]["code"] == "not_found"


def test_the_same_turn_id_gives_the_same_turn_even_at_once(faked):
    faked.weather.answers("Dry.")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: faked.estate.ask("forecast for Clun", turn_id="once"), range(4)))
    assert results == [results[0]] * 4
    assert len(faked.weather.received) == 1
    with pytest.raises(LocumError) as refused:
        faked.estate.ask("forecast for Ludlow", turn_id="once")
    assert refused.value.code == "turn_id_reused"


def test_two_users_may_use_one_turn_id(library):
    assert library.ask("is L-0002 late", "librarian", turn_id="shared").verdict == "yes"
    assert library.ask("is L-0002 late", "ada", turn_id="shared").verdict == "unknown"


def test_a_streamed_turn_shows_the_specialist_at_work(library):
    asked = {"json": {"message": QUESTION}, "headers": {"Accept": "text/event-stream"}}
    seen = events(send(library, "librarian", "POST", "/v1/turns", **asked))
    assert (seen[0]["type"], seen[1]["type"], seen[-2]["type"]) == ("started", "consulting", "answered")
    assert seen[-1]["result"]["message"] == "L-0001 has 3 days."


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 422, "not valid JSON"),
        (b"{}", 422, "message"),
        (b'{"message": "  "}', 422, "empty"),
        (b'{"message": "a\\u0000"}', 422, "NUL"),
        (b'{"message": "\\ud800"}', 422, "surrogate"),
        (b'{"message": "hi", "thread_id": "../x"}', 422, "thread_id"),
        (b'{"message": "hi", "thread": "x"}', 422, "thread"),
        (b'{"message": "%s"}' % (b"x" * 9000), 422, "8000"),
        (b'{"message": "%s"}' % (b"x" * 300_000), 413, "at most"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_is_told_its_fault(library, body, status, cause):
    asked = {"content": body, "headers": {"Content-Type": "application/json"}}
    response = send(library, "librarian", "POST", "/v1/turns", **asked)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_every_service_reports_health_and_metrics(library):
    for service in library.record.services:
        assert [library.send("GET", service, path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert f'service="{service}"' in library.send("GET", service, "/metrics").text
