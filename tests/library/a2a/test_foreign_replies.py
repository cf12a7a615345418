"""A foreign agent's card and reply, in the shapes that other frameworks give them."""

import json
from base64 import b64encode

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import Response

from harness.backends import running_estate
from harness.browser import console
from harness.needs import ROOT
from harness.servers import installed, listening, served
from locum.contract.errors import LocumError
from locum.testing import free_ports

ASK = "is there a free parking bay"
IDS = {"taskId": "t", "contextId": "its-own"}


def text(said, **more):
    return {"kind": "text", "text": said, **more}


def message(*parts):
    return {"kind": "message", "role": "agent", "messageId": "m", "parts": parts}


def artifact(key, *parts, name=None, **more):
    return {"kind": "artifact-update", **IDS, "artifact": {"artifactId": key, "name": name, "parts": parts}, **more}


def status(state, *parts):
    said = {"message": message(*parts)} if parts else {}
    return {"kind": "status-update", **IDS, "final": state != "working", "status": {"state": state, **said}}


class Parking:
    """It speaks A2A 0.2, keeps its card at that version's path, and gives a path for its address."""

    version, events = "0.2.6", ()

    def app(self, url):
        self.url, self.received, app = url, [], FastAPI()
        skill = {"id": "park", "name": "Park", "description": "Finds a bay.", "tags": [], "examples": [ASK]}
        card = {"name": "P", "description": "P.", "version": "1", "url": "/rpc", "capabilities": {"streaming": True}}
        app.get("/.well-known/agent.json")(lambda: card | {"skills": [skill], "protocolVersion": self.version})

        @app.post("/rpc")
        async def rpc(request: Request):
            self.received.append(asked := await request.json())
            start = {"kind": "task", "id": "t", "contextId": "its-own", "status": {"state": "submitted"}}
            replies = ({"jsonrpc": "2.0", "id": asked["id"], "result": each} for each in (start, *self.events))
            return Response(
                "".join(f"data: {json.dumps(each)}\n\n" for each in replies), media_type="text/event-stream"
            )

        return app


@pytest.fixture(scope="module")
def parking(tmp_path_factory):
    agent, folder = Parking(), tmp_path_factory.mktemp("parking")
    people = {"roles": {"admin": {"scopes": ["locum:admin"]}}, "users": {"ada": {"roles": ["admin"]}, "bo": {}}}
    settings = {"name": "p", "development": True, "identity": {"offer_users": True}, **people}
    (folder / "locum.yaml").write_text(json.dumps(settings))
    with served(agent.app) as url, running_estate(folder / "locum.yaml", folder / "home") as agent.estate:
        entry = {"url": f"{url}/.well-known/agent.json", "foreign": True}
        agent.estate.administer("POST", "/v1/agents", name="parking", settings=entry)
        yield agent


DONE, WORDS = status("completed"), ["4 ", "is ", "not ", "free; ", "5 ", "is ", "not."]
CHUNKS = [artifact(str(place), text(word)) for place, word in enumerate(WORDS)]


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([*CHUNKS, DONE], "4 is not free; 5 is not."),
        ([*CHUNKS, status("completed", text("".join(WORDS)))], "4 is not free; 5 is not."),
        ([*CHUNKS, artifact("all", text("".join(WORDS)), lastChunk=True), DONE], "4 is not free; 5 is not."),
        ([artifact("a", text("no")), artifact("a", text(" no"), append=True), DONE], "no no"),
        (
            [artifact("a", text("One.")), artifact("b", text("Two.")), artifact("c", text("One.")), DONE],
            "One.\n\nTwo.\n\nOne.",
        ),
        ([status("working", text("Looking.")), status("working", text("Bay 4.")), DONE], "Bay 4."),
        ([*(status("working", text(word)) for word in WORDS), DONE], "4 is not free; 5 is not."),
        ([status("working", text("Looking.")), artifact("a", text("Bay 4.")), DONE], "Bay 4."),
        ([artifact("a", text("Hmm.", metadata={"adk_thought": True}), text("Bay 4.")), DONE], "Bay 4."),
        (
            [artifact("a", {"kind": "data", "data": {"bay": 4}}), status("completed", text("Done."))],
            'Done.\n\n{"bay": 4}',
        ),
        (
            [artifact("a", text("Two.")), status("input-required", {"kind": "data", "data": {"ask": "Which?"}})],
            'Two.\n\n{"ask": "Which?"}',
        ),
        (
            [
                artifact("a", text("Here."), {"kind": "file", "file": {"name": "p.pdf", "uri": "https://p.test/p"}}),
                DONE,
            ],
            "Here.\n\nA file: p.pdf https://p.test/p",
        ),
    ],
)
def test_a_reply_is_assembled_from_its_events(parking, events, said):
    parking.events = events
    assert parking.estate.ask(ASK).message == said


def test_a_file_reaches_its_user_alone_and_goes_with_the_thread(parking):
    content, estate = b"<script>" + bytes(300_000), parking.estate
    sent = {"name": "permit\n.html", "mimeType": "text/html", "bytes": b64encode(content).decode()}
    parking.events = [artifact("a", text("Here."), {"kind": "file", "file": sent}), DONE]
    result = estate.ask(ASK)
    [file] = result.answers[0].files
    with console(estate, "ada") as mine, console(estate, "bo") as theirs:
        assert f'href="/files/{file.id}"' in mine.get(f"/threads/{result.thread_id}").text
        got = mine.get(f"/files/{file.id}")
        assert (got.content, got.headers["content-type"]) == (content, "application/octet-stream")
        assert theirs.get(f"/files/{file.id}").status_code == 404
        estate.send("DELETE", "assistant", f"/v1/threads/{result.thread_id}", estate.token("ada", "assistant"))
        assert mine.get(f"/files/{file.id}").status_code == 404


def test_a_thread_goes_on_in_the_context_that_the_agent_named(parking):
    parking.events = [artifact("a", text("Bay 4.")), DONE]
    parking.estate.ask(ASK, thread_id=parking.estate.ask(ASK).thread_id)
    parking.estate.ask(ASK)
    assert [each["params"]["message"]["contextId"] == "its-own" for each in parking.received[-3:]] == [
        False,
        True,
        False,
    ]


def test_a_card_of_a_version_that_cannot_be_called_is_refused(parking, monkeypatch):
    monkeypatch.setattr(parking, "version", "0.1.0")
    with pytest.raises(LocumError, match=r"for A2A 0\.1\.0"):
        parking.estate.administer("POST", "/v1/agents", name="old", settings={"url": parking.url, "foreign": True})


def test_an_agent_behind_another_frameworks_own_server_answers_and_keeps_its_history(parking):
    port, estate = free_ports(), parking.estate
    with listening(port, installed("frameworks/bin/python"), ROOT / "tests/interop/tide_agent.py", port):
        estate.administer(
            "POST", "/v1/agents", name="sea", settings={"url": f"http://127.0.0.1:{port}", "foreign": True}
        )
        first = estate.ask("when is high tide?")
        second = estate.ask("what time is low tide?", thread_id=first.thread_id)
    assert (first.message.strip(), second.message.strip()) == ("High tide is at noon. (1)", "High tide is at noon. (3)")
