"""Plain HTTP calls to specialists and tool servers, as a client from outside the project makes them."""

import json
from types import SimpleNamespace
from uuid import uuid4

from a2a.types import Task
from google.protobuf.json_format import ParseDict

from harness.tokens import through_assistant
from locum.a2a.wire import TURN_KEY, read_reply


def rpc(estate, agent, token, method, params, version="1.0"):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return estate.send("POST", agent, "/a2a", token, json=body, headers={"A2A-Version": version})


def message(text="", skill=None, arguments=None, **fields):
    call = [{"data": {"skill": skill, "arguments": arguments or {}}}] if skill else []
    return {"message": {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}, *call], **fields}}


def send_task(estate, agent, token, *args, **kwargs):
    return rpc(estate, agent, token, "SendMessage", message(*args, **kwargs)).json()["result"]["task"]


def said(task):
    parts = task["artifacts"][0]["parts"] if task.get("artifacts") else task["status"]["message"]["parts"]
    return parts[0]["text"]


def mcp(estate, server, token, method, params=None):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}
    return estate.send("POST", server, "/mcp", token, json=body, headers=headers)


def call_tool(estate, server, token, tool, /, **arguments):
    """The tool's structured result, which is {"error": ...} for a refusal."""
    response = mcp(estate, server, token, "tools/call", {"name": tool, "arguments": arguments})
    assert response.status_code == 200, response.text
    return response.json()["result"]["structuredContent"]


def events(response):
    return [json.loads(line[5:]) for line in response.text.split("\n") if line.startswith("data: {")]


class Caller:
    """Sends a specialist typed calls and operations, as the assistant does."""

    def __init__(self, estate, agent, user="ada"):
        self.estate, self.agent, self.user = estate, agent, user

    def send(self, text="", skill=None, arguments=None, *, to=None, about=None, kind=None, value=None, **note):
        """`to` is a reply whose task gets the message, and `about` one whose task it refers to."""
        fields = ({"taskId": to.task} if to else {}) | ({"referenceTaskIds": [about.task]} if about else {})
        note |= {"operation": {"kind": kind, "value": value}} if kind else {}
        token = through_assistant(self.estate, self.user, self.agent)
        task = send_task(self.estate, self.agent, token, text, skill, arguments, metadata={TURN_KEY: note}, **fields)
        return self._sent(task)

    def now(self, reply):
        token = through_assistant(self.estate, self.user, self.agent)
        return self._sent(rpc(self.estate, self.agent, token, "GetTask", {"id": reply.task}).json()["result"])

    def _sent(self, task):
        return SimpleNamespace(**dict(read_reply(ParseDict(task, Task()), self.agent)), task=task["id"])
