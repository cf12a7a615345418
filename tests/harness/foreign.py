"""An agent that is written with the bare a2a-sdk, and knows nothing of Locum."""

import asyncio
from collections import deque

from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from fastapi import FastAPI
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Value

SKILL = {
    "id": "Book-Room",
    "name": "Rooms",
    "description": "Find and book a meeting room.",
    "tags": ["office"],
    "examples": ["book a meeting room for tomorrow", "is a meeting room free at {3pm}", "reserve the boardroom"],
}


def text(said):
    return types.Part(text=said)


def data(value):
    return types.Part(data=ParseDict(value, Value()))


class Rooms(AgentExecutor):
    def __init__(self, versions=("1.0",)):
        self.versions, self.received, self.script, self.keys, self.changes = versions, [], deque(), [], {}
        self.sign = lambda card: card

    async def execute(self, context, event_queue):
        self.received.append(context)
        if context.current_task is None:
            status = types.TaskStatus(state=types.TaskState.TASK_STATE_SUBMITTED)
            await event_queue.enqueue_event(
                types.Task(id=context.task_id, context_id=context.context_id, status=status)
            )
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if self.script:
            return await self.script.popleft()(updater)
        await updater.add_artifact([text("The Oak room is free.")])
        return await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    def parks(self, *parts, state="requires_input", holds=False):
        async def step(updater):
            await getattr(updater, state)(updater.new_agent_message(list(parts)))
            await asyncio.sleep(30 * holds)

        self.script.append(step)

    def card(self):
        modes = {"defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"]}
        card = {"name": "Rooms", "description": "Rooms.", "version": "1", "capabilities": {"streaming": True}, **modes}
        new = {
            "supportedInterfaces": [{"url": f"{self.url}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]
        }
        old = {"url": f"{self.url}/rpc", "preferredTransport": "JSONRPC", "protocolVersion": "0.3.0"}
        for version in self.versions:
            card |= new if version == "1.0" else old
        return self.sign(card | {"skills": [SKILL]} | self.changes)

    def app(self, url):
        self.url, app = url, FastAPI()
        card = ParseDict(self.card(), types.AgentCard(), ignore_unknown_fields=True)
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        app.router.routes.extend(create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat="0.3" in self.versions))
        app.get("/.well-known/agent-card.json")(self.card)
        app.get("/.well-known/jwks.json")(lambda: {"keys": self.keys})
        return app
