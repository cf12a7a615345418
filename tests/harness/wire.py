"""Plain HTTP calls to specialists and tool servers, as a client from outside the project makes them."""

import json
from uuid import uuid4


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
