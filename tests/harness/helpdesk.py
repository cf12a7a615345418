"""A specialist in front of two systems that know nothing of Locum: a REST API, and an MCP server."""

import asyncio
import json
from collections import deque
from dataclasses import dataclass, field

import yaml
from fastapi import FastAPI, Request
from mcp.server import MCPServer
from mcp_types import ToolAnnotations
from pydantic import BaseModel
from starlette.responses import JSONResponse, RedirectResponse, Response

from locum import Answer, Specialist, Turn

helpdesk = Specialist("helpdesk", "Tickets.")
STATIC = "a-static-token"


@helpdesk.skill(scope="tickets:read", examples=["peek {tool}", "peek at {tool}", "have a peek at {tool}"])
async def peek(turn: Turn, tool: str, given: str = "{}", times: int = 1) -> Answer:
    """Calls a tool."""
    found = [await turn.tools.call(tool, **json.loads(given)) for _ in range(times)]
    return Answer.tell(json.dumps(found[-1])[:2000])


@helpdesk.skill(scope="tickets:write", examples=["poke {tool}", "poke at {tool}", "go and poke {tool}"], writes=True)
async def poke(turn: Turn, tool: str, given: str = "{}", seen: str = "{}") -> Answer:
    """Proposes a tool."""
    return Answer.propose(
        "Poke it.", tool, arguments := json.loads(given), seen=json.loads(seen), computed=list(arguments)
    )


class Closing(BaseModel):
    reason: str


@dataclass
class Systems:
    requests: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    script: deque = field(default_factory=deque)
    state: str = "open"
    owner: str = "M-1"

    async def written(self, what):
        self.writes.append(what)
        fate = self.script.popleft() if self.script else 200
        if fate == "hang":
            await asyncio.sleep(3)
        return fate

    def api(self, _url):
        app = FastAPI()

        @app.middleware("http")
        async def noting(request, call_next):
            self.requests.append(request)
            return await call_next(request)

        @app.get("/tickets/{id}", operation_id="get_ticket")
        def get_ticket(id: str, request: Request, full: bool = False):  # noqa: A002
            special = {
                "moved": RedirectResponse("/tickets/1"),
                "huge": Response("x" * 9000),
                "none": Response(status_code=404),
            }
            return special.get(id) or {
                "id": id,
                "state": self.state,
                "member": self.owner,
                "echo": request.headers.get("authorization"),
            }

        @app.post("/tickets/{id}/close", operation_id="close_ticket")
        async def close_ticket(id: str, closing: Closing, request: Request, quietly: bool = False):  # noqa: A002
            fate = await self.written((id, closing.reason, quietly, request.headers["idempotency-key"]))
            return JSONResponse({"closed": id}, 200 if fate == "hang" else fate)

        app.delete("/tickets/{id}", operation_id="delete_ticket")(get_ticket)
        self.openapi = app.openapi()
        return app

    def wiki(self, _url):
        server = MCPServer("wiki")

        @server.tool()
        def read_page(title: str) -> dict[str, str]:
            return {"title": title, "text": "x" * 9000 if title == "huge" else "Hello."}

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        async def edit_page(title: str) -> str:
            if await self.written(title) == 500:
                raise RuntimeError("It broke half way.")
            return "Edited."

        server.tool(name="drop_page")(read_page)
        server.tool(name="undeclared")(read_page)
        app = server.streamable_http_app()
        app.add_route("/moved", lambda _request: RedirectResponse("/mcp"), ["POST"])
        return app


def helpdesk_file(folder, systems, api, wiki, change=lambda _settings: None):
    read, write, limits = (
        {"scope": "tickets:read"},
        {"scope": "tickets:write"},
        {"seconds": 1, "max_bytes": 5000, "max_calls": 3},
    )
    settings = {
        "name": "helpdesk",
        "development": True,
        "gateway": {"enabled": False},
        "scopes": {"tickets:read": "", "tickets:write": {"write": True}, "secrets:read": ""},
        "roles": {
            "staff": {"scopes": ["tickets:read", "tickets:write"]},
            "own": {"scopes": ["tickets:read", "tickets:write"], "limited_to": ["member"]},
        },
        "users": {"ada": {"roles": ["staff"]}, "bo": {"roles": ["own"], "attributes": {"member": "M-2"}}},
        "tool_servers": {
            "api": {
                "kind": "http",
                "url": api,
                "openapi": "api.json",
                "token_env": "API_TOKEN",
                "reads": {
                    "get_ticket": read | {"owner": "member"},
                    "secret": {"scope": "secrets:read", "operation": "GET /tickets/{id}"},
                },
                "writes": {
                    "close_ticket": write | {"record": "get_ticket"},
                    "close_again": write | {"operation": "POST /tickets/{id}/close", "idempotent": True},
                    "delete_ticket": write,
                },
                "denied": ["DELETE *", "* /tickets/hr-*"],
                **limits,
            },
            "wiki": {
                "kind": "mcp",
                "url": f"{wiki}/mcp",
                "reads": {"read_page": read, "drop_page": read},
                "writes": {"edit_page": write},
                "denied": ["drop_*"],
                **limits,
            },
            "moved": {"kind": "mcp", "url": f"{wiki}/moved", "reads": {"read_page": read}},
            "bare": {"kind": "http", "url": api, "reads": {"get": read | {"operation": "GET /tickets/{id}"}}},
        },
        "rules": {"all": {"tools": ["*"], "approver": "requester"}},
        "agents": {
            "helpdesk": {
                "app": "harness.helpdesk:helpdesk",
                "scopes": ["tickets:read", "tickets:write", "secrets:read"],
                "tool_servers": ["api", "wiki", "moved", "bare"],
            }
        },
    }
    change(settings)
    (folder / "api.json").write_text(json.dumps(systems.openapi))
    (folder / "locum.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return folder / "locum.yaml"
