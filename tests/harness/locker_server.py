"""An MCP server that knows nothing of Locum, and speaks on its standard input and output."""

import os

from mcp.server.mcpserver import Image, MCPServer

server, states = MCPServer("lockers"), {"A1": "open", "B2": "locked", "C3": "open", "D4": "open"}


@server.tool()
def get_locker(locker: str) -> dict:
    return {"locker": locker, "state": states[locker], "combination": "31-4-15", "size": {"litres": 40.5}}


@server.tool()
def lock(locker: str) -> dict:
    states[locker] = "locked"
    return {"locker": locker}


@server.tool()
def open_lockers() -> list[dict]:
    return [{"id": name, "combination": "31-4-15"} for name, state in states.items() if state == "open"]


@server.tool()
def about() -> dict:
    return {"pid": os.getpid(), "variables": " ".join(sorted(os.environ)), "key": os.environ["LOCKER_KEY"]}


@server.tool()
def photo() -> list:
    return ["The corridor.", Image(data=b"12345", format="png")]


server.run()
