"""A specialist, as any A2A client sees it."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from sse_starlette import EventSourceResponse

from harness.tokens import through_assistant
from harness.wire import events, message, rpc, said, send_task


@pytest.fixture
def token(library):
    return through_assistant(library, "librarian", "desk")


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_the_stock_client_is_served_on_every_interface_of_the_card(library, token, version, binding, streaming):
    async def ask():
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
            card = await A2ACardResolver(http, library.url("desk")).get_agent_card()
            [one] = [
                i for i in card.supported_interfaces if (i.protocol_version, i.protocol_binding) == (version, binding)
            ]
            del card.supported_interfaces[:]
            card.supported_interfaces.append(one)
            config = ClientConfig(httpx_client=http, streaming=streaming, supported_protocol_bindings=[binding])
            asked = types.Message(
                message_id=f"{version}{binding}{streaming}",
                role=types.Role.ROLE_USER,
                parts=[types.Part(text="is l-0002 late?")],
            )
            client = ClientFactory(config).create(card)
            return [event async for event in client.send_message(types.SendMessageRequest(message=asked))]

    seen = asyncio.run(ask())
    artifact = seen[-2].artifact_update.artifact if streaming else seen[-1].task.artifacts[0]
    assert artifact.parts[0].text == "L-0002 is overdue."
    assert (seen[-1].status_update if streaming else seen[-1].task).status.state == types.TaskState.TASK_STATE_COMPLETED


def test_progress_is_streamed(library, token):
    seen = events(rpc(library, "desk", token, "SendStreamingMessage", message("", "overdue", {"loan": "L-0001"})))
    assert seen[1]["result"]["statusUpdate"]["status"]["message"]["parts"] == [{"text": "Looking in the ledger"}]


def test_the_card_is_public_and_all_else_needs_this_agents_token(library):
    assert library.send("GET", "desk", "/.well-known/agent-card.json").json()["name"] == "desk"
    for token in (None, library.token("librarian", "assistant")):
        assert rpc(library, "desk", token, "ListTasks", {}).status_code == 401
        assert library.send("GET", "desk", "/a2a/rest/tasks", token).status_code == 401


def test_a_repeated_message_gives_the_same_task(library, token):
    asked = message("is L-0001 late")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: rpc(library, "desk", token, "SendMessage", asked).json(), range(4)))
    assert replies == [replies[0]] * 4


def test_a_task_does_not_exist_for_another_user(library, token):
    task = send_task(library, "desk", token, "", "opening", {"branch": "any"})
    other = through_assistant(library, "ada", "desk")
    calls = [
        ("GetTask", {"id": task["id"]}),
        ("CancelTask", {"id": task["id"]}),
        ("SendMessage", message("1", taskId=task["id"])),
    ]
    assert [rpc(library, "desk", other, *call).json()["error"]["code"] for call in calls] == [-32001] * 3
    assert task["id"] not in rpc(library, "desk", other, "ListTasks", {"contextId": task["contextId"]}).text
    assert task["id"] in rpc(library, "desk", token, "ListTasks", {"contextId": task["contextId"]}).text


def test_only_one_of_several_replies_to_a_parked_task_runs(library, token):
    task = send_task(library, "desk", token, "", "opening", {"branch": "any"})
    assert task["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"

    def reply(_):
        return rpc(library, "desk", token, "SendMessage", message("1", taskId=task["id"])).json()

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(reply, range(6)))
    assert [said(each["result"]["task"]) for each in replies if "result" in each] == ["northgate opens at nine."]


def test_a_cancelled_task_stays_cancelled_and_a_completed_one_completed(library, token):
    asked = message("", "misbehave", {"way": "waits"}) | {"configuration": {"returnImmediately": True}}
    running = {"id": rpc(library, "desk", token, "SendMessage", asked).json()["result"]["task"]["id"]}
    done = {"id": send_task(library, "desk", token, "is L-0001 late")["id"]}
    assert rpc(library, "desk", token, "CancelTask", running).json()["result"]["status"]["state"].endswith("CANCELED")
    for task, state in ((running, "TASK_STATE_CANCELED"), (done, "TASK_STATE_COMPLETED")):
        assert rpc(library, "desk", token, "CancelTask", task).json()["error"]["code"] == -32002
        assert rpc(library, "desk", token, "GetTask", task).json()["result"]["status"]["state"] == state


@pytest.mark.parametrize(
    ("asked", "state", "cause"),
    [
        (("", "no_such"), "REJECTED", "it has overdue, opening"),
        (("", "overdue", {"loan": "7"}), "REJECTED", "loan: String should match"),
        (("", "overdue", {"loan": "L-0001", "extra": 1}), "REJECTED", "extra"),
        (("", "overdue"), "INPUT_REQUIRED", "Which loan?"),
        (("tell me a joke",), "REJECTED", "desk cannot help with that"),
        (("", "misbehave", {"way": "raises"}), "FAILED", "under error id"),
        (("", "misbehave", {"way": "tool"}), "FAILED", "under error id"),
    ],
)
def test_a_call_that_cannot_be_answered_says_why_and_leaks_nothing(library, token, asked, state, cause):
    task = send_task(library, "desk", token, *asked)
    assert task["status"]["state"] == f"TASK_STATE_{state}"
    assert cause in said(task)
    assert "secret" not in str(task)


def test_a_cancel_that_races_completion_never_leaves_a_terminal_state(library, token):
    def race(delay):
        asked = message("", "stocktake", {"shelves": 1}) | {"configuration": {"returnImmediately": True}}
        task = {"id": rpc(library, "desk", token, "SendMessage", asked).json()["result"]["task"]["id"]}
        time.sleep(delay)
        cancelled = "result" in rpc(library, "desk", token, "CancelTask", task).json()
        time.sleep(0.3)
        return cancelled, rpc(library, "desk", token, "GetTask", task).json()["result"]["status"]["state"]

    with ThreadPoolExecutor(4) as pool:
        ends = set(pool.map(race, [step / 100 for step in range(24)]))
    assert ends <= {(True, "TASK_STATE_CANCELED"), (False, "TASK_STATE_COMPLETED")}


@pytest.mark.parametrize(
    ("service", "path", "body"),
    [
        (
            "desk",
            "/a2a",
            {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": message("misbehave waits")},
        ),
        ("assistant", "/v1/turns", {"message": "misbehave in the way called waits"}),
    ],
)
def test_a_quiet_stream_sends_heartbeats(library, monkeypatch, service, path, body):
    assert EventSourceResponse.DEFAULT_PING_INTERVAL <= 20
    monkeypatch.setattr(EventSourceResponse, "DEFAULT_PING_INTERVAL", 0.2)
    headers = {
        "Authorization": f"Bearer {library.token('librarian', service)}",
        "A2A-Version": "1.0",
        "Accept": "text/event-stream",
    }
    with library.http.stream("POST", library.url(service) + path, json=body, headers=headers, timeout=5) as response:
        assert any(line.startswith(":") for line in response.iter_lines())


def test_the_card_can_be_cached_and_another_content_type_is_named(library, token):
    assert {"etag", "last-modified", "cache-control"} <= set(
        library.send("GET", "desk", "/.well-known/agent-card.json").headers
    )
    refused = library.send("POST", "desk", "/a2a", token, content="{}", headers={"Content-Type": "text/plain"})
    assert refused.json()["error"]["code"] == -32005
