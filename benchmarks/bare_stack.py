"""What a turn is measured against: LangGraph with SQLite checkpoints, two A2A agents, and an MCP server for each.

It has no tokens, routing or audit log. It runs the demo's own queries, and like the demo it is one process whose
parts talk over HTTP. Its arguments are its first port, and a folder that holds `company.db`.
"""

import asyncio
import operator
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict
from uuid import uuid4

os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"

import httpx2
import uvicorn
import uvloop
from a2a import helpers, types
from a2a.client import ClientConfig, ClientFactory
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from fastapi import FastAPI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer
from sqlalchemy import create_engine

from locum import ToolCall
from locum_agents.classic_models.sales.tools import get_order
from locum_agents.classic_models.supply.tools import get_cover

PORT, FOLDER = int(sys.argv[1]), Path(sys.argv[2])
engine, pool = create_engine(f"sqlite:///{FOLDER / 'company.db'}"), httpx2.AsyncClient(trust_env=False)


def tool_server(query: Callable[..., Any]) -> Any:
    server = MCPServer(query.__name__, log_level="WARNING")

    @server.tool()
    def read(order: int) -> dict[str, Any]:
        with engine.connect() as connection:
            return query(ToolCall("", {}, connection), order).model_dump(mode="json")

    return server.streamable_http_app(json_response=True, stateless_http=True)


class Agent(AgentExecutor):
    def __init__(self, tools: str, says: str) -> None:
        self._tools, self._says = tools, says

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await event_queue.enqueue_event(task := helpers.new_task_from_user_message(context.message))
        transport = streamable_http_client(self._tools, http_client=pool)
        async with Client(transport, mode="2026-07-28", validate_tool_results=False) as client:
            found = await client.call_tool("read", {"order": int(context.get_user_input())})
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.add_artifact([types.Part(text=self._says.format(**found.structured_content))])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError


def card(port: int) -> types.AgentCard:
    url = f"http://127.0.0.1:{port}/"
    interface = types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
    return types.AgentCard(supported_interfaces=[interface], capabilities=types.AgentCapabilities(streaming=True))


def agent(port: int, says: str) -> FastAPI:
    executor = Agent(f"http://127.0.0.1:{port + 2}/mcp", says)
    return FastAPI(routes=create_jsonrpc_routes(DefaultRequestHandler(executor, InMemoryTaskStore(), card(port)), "/"))


clients = [ClientFactory(ClientConfig(httpx_client=pool)).create(card(PORT + place)) for place in (1, 2)]


class State(TypedDict, total=False):
    order: str
    agent: int
    answers: Annotated[list[str], operator.add]
    message: str


async def consult(state: State) -> State:
    message = types.Message(message_id=uuid4().hex, role=types.Role.ROLE_USER, parts=[types.Part(text=state["order"])])
    events = [each async for each in clients[state["agent"]].send_message(types.SendMessageRequest(message=message))]
    return {"answers": [events[-2].artifact_update.artifact.parts[0].text]}


async def compose(state: State) -> State:
    return {"message": " ".join(state["answers"])}


async def fan_out(state: State) -> list[Send]:
    return [Send("consult", {"order": state["order"], "agent": place}) for place in (0, 1)]


async def main() -> None:
    async with AsyncSqliteSaver.from_conn_string(str(FOLDER / "checkpoints.db")) as saver:
        builder = StateGraph(State).add_node(consult).add_node(compose).add_edge("consult", "compose")
        graph, front = builder.add_conditional_edges(START, fan_out).compile(saver), FastAPI()

        @front.post("/v1/turns")
        async def turn(asked: dict[str, str]) -> dict[str, str]:
            order = "".join(filter(str.isdigit, asked["message"]))
            state = await graph.ainvoke({"order": order}, {"configurable": {"thread_id": uuid4().hex}})
            return {"status": "answered", "message": state["message"]}

        agents = [agent(PORT + 1, "Order {order} is {status}."), agent(PORT + 2, "{short_count} lines are short.")]
        apps = [front, *agents, tool_server(get_order), tool_server(get_cover)]
        quiet = {"access_log": False, "log_level": "warning", "timeout_keep_alive": 75}
        servers = [uvicorn.Server(uvicorn.Config(app, port=PORT + place, **quiet)) for place, app in enumerate(apps)]
        await asyncio.gather(*(server.serve() for server in servers))


uvloop.run(main())
