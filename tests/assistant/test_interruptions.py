"""Turns that are stopped, run out of time, or outlive their process."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from harness import town
from harness.backends import run_sql, running_estate
from harness.tokens import through_assistant
from harness.waiting import eventually
from harness.wire import rpc
from locum import LocumError
from locum.contract.answer import Reply
from locum.testing import FakePeer, free_ports, mocked_network
from locum_agents.assistant.store.checkpoints import SERDE

WAITS = "misbehave in the way called waits"
PICNIC = "shall we picnic in Ludlow?"


def stop(estate, user, turn_id):
    return estate.send("POST", "assistant", f"/v1/turns/{turn_id}/stop", estate.token(user, "assistant")).status_code


def cancelled(estate):
    token = through_assistant(estate, "librarian", "desk")
    return (
        rpc(estate, "desk", token, "ListTasks", {"status": "TASK_STATE_CANCELED"}).json()["result"].get("totalSize", 0)
    )


@contextmanager
def streaming(estate, user, until, **request):
    """Follow a turn until an event of some type, and keep its stream open."""
    headers = {"Authorization": f"Bearer {estate.token(user, 'assistant')}", "Accept": "text/event-stream"}
    with estate.http.stream("POST", estate.url("assistant") + "/v1/turns", json=request, headers=headers) as response:
        lines = response.iter_lines()
        assert any(line == f"event: {until}" for line in lines)
        yield lines


def test_stop_cancels_the_specialists_task_and_leaves_the_thread_usable(library):
    before = cancelled(library)
    with streaming(library, "librarian", "progress", message=WAITS, turn_id="to-stop"):
        assert (stop(library, "ada", "to-stop"), stop(library, "librarian", "to-stop")) == (404, 204)
    result = library.ask(WAITS, turn_id="to-stop")
    assert (result.status, result.message, result.answers[0].error.code) == (
        "failed",
        "You stopped the turn.",
        "stopped",
    )
    assert cancelled(library) == before + 1
    assert library.ask("is L-0001 late", thread_id=result.thread_id).status == "answered"


def test_a_deadline_cancels_the_specialists_task(library):
    before = cancelled(library)
    assert library.ask(WAITS).answers[0].error.code == "deadline"
    eventually(lambda: cancelled(library) == before + 1)


def test_turns_of_one_thread_run_one_at_a_time(faked):
    running, overlapped = set(), []

    async def slowly(received):
        overlapped.append(bool(running))
        running.add(received.text)
        await asyncio.sleep(0.15)
        running.remove(received.text)
        return Reply(message="Dry.")

    towns = ["Ludlow", "Clun", "Knighton"]
    for _ in towns:
        faked.weather.does(slowly)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: faked.estate.ask(f"forecast for {name}", thread_id="shared"), towns))
    assert overlapped == [False] * 3


@pytest.fixture
def interrupted(tmp_path):
    """A picnic turn whose assistant went down after `roads` had answered, and before `weather` had."""
    file, port = tmp_path / "locum.yaml", free_ports()
    file.write_text(
        town.FAKED.read_text().replace("deadline_seconds: 3", "deadline_seconds: 30").replace(".test", ".invalid")
    )
    with mocked_network() as network:
        weather, roads = (
            FakePeer(network, f"https://{each.name}.invalid", each) for each in (town.weather, town.roads)
        )
        asked = Event()

        async def never(_received):
            asked.set()
            await asyncio.Event().wait()

        weather.does(never)
        roads.answers("Clear.", verdict="yes")
        with running_estate(file, tmp_path / "home", port=port) as estate:
            with streaming(estate, "ada", "answered", message=PICNIC, turn_id="t"):
                assert eventually(asked.is_set)
            eventually(lambda: len(run_sql(estate, "services/assistant", "SELECT part FROM checkpoints")) == 2)
        yield file, lambda: running_estate(file, tmp_path / "home", port=port), weather, roads


def test_a_repeated_turn_does_not_run_its_finished_branch_again(interrupted):
    _, restart, weather, roads = interrupted
    weather.answers("Dry.", verdict="yes")
    with restart() as estate:
        assert estate.ask(PICNIC, turn_id="t").message == "Yes. Dry. Clear."
    first, second = weather.received
    assert (len(roads.received), first.message.message_id) == (1, second.message.message_id)
    assert first.token != second.token


def test_a_turn_does_not_resume_on_a_changed_playbook(interrupted):
    file, restart, weather, _ = interrupted
    file.write_text(file.read_text().replace("sky: {ask", "clouds: {ask"))
    with restart() as estate:
        result = estate.ask(PICNIC, turn_id="t")
    assert (result.answers[0].error.code, len(weather.received)) == ("plan_changed", 1)
    assert "since picnic has changed; please ask again" in result.message


def test_a_turn_does_not_resume_on_a_changed_skill_schema(interrupted):
    _, restart, weather, _ = interrupted
    card = weather.card.capabilities.extensions[0].params
    card["skills"][0]["arguments"]["properties"]["town"]["maxLength"] = 9
    with restart() as estate:
        estate.administer("POST", "/v1/agents/weather/refresh")
        assert "since weather.dry has changed" in estate.ask(PICNIC, turn_id="t").message


def test_a_turn_has_a_time_limit(tmp_path):
    (tmp_path / "locum.yaml").write_text(town.LIBRARY.read_text() + "assistant: {turn_seconds: 0.7}\n")
    with running_estate(tmp_path, tmp_path / "home") as estate:
        assert "The turn reached its limit of 0.7 seconds." in estate.ask(WAITS).message


def test_a_turn_has_a_cap_on_its_steps(library):
    many = library.ask("is " + ", ".join(f"L-{number:04}" for number in range(70)) + " late")
    assert (len(many.answers), many.status) == (64, "partial")
    assert many.message.endswith('at most 64 calls, so these were left: 6 for "Whether a loan is overdue".')
    with pytest.raises(LocumError, match="no such thread"):
        library.ask("", thread_id="none", resume=True)


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_a_checkpoint_is_never_unpickled(tmp_path):
    with pytest.raises(NotImplementedError, match="pickle"):
        SERDE.loads_typed(("pickle", pickle.dumps(Planted(str(tmp_path / "ran")))))
    assert not (tmp_path / "ran").exists()
