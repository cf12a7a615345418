"""An OpenAI-compatible model on loopback that does what a test tells it to, and nothing else."""

import asyncio
import json
import re
import socket
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from locum.contract.base import JsonObject
from locum.estate.addresses import LOOPBACK
from locum.launch.servers import Listener, Servers

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


@dataclass
class ModelRequest:
    body: JsonObject
    headers: Mapping[str, str] = field(repr=False)
    url: str
    left: bool = False
    """Whether the caller closed the connection before the reply had ended."""


Step = Callable[[ModelRequest, Request], Awaitable[Response]]


class ScriptedModel:
    def __init__(self, url: str) -> None:
        self.url = url
        self.received: list[ModelRequest] = []
        self._script: deque[Step] = deque()
        self._unexpected = 0
        self._otherwise: Callable[[JsonObject], Awaitable[JsonObject]] | None = None

    def says(self, text: str | Callable[[JsonObject], str], *, usage: JsonObject | None = USAGE) -> None:
        """Streamed word by word, if that is asked for. A function is given the request's body."""
        self._completes(lambda body: {"content": text if isinstance(text, str) else text(body)}, "stop", usage)

    def plans(self, *steps: JsonObject, language: str = "en", **more: object) -> None:
        """A plan for the assistant, in the form that its planner is taught."""
        self.calls(("plan", {"language": language, "steps": list(steps), **more}))

    def always(self, reply: Callable[[JsonObject], Awaitable[JsonObject]]) -> None:
        """Answer each call that no step is left for. `reply` turns its body into a message with `content`."""
        self._otherwise = reply

    def calls(self, *tools: tuple[str, JsonObject | str]) -> None:
        """Each tool's name, with its arguments as a mapping or as the raw text."""
        spelt = ((name, given if isinstance(given, str) else json.dumps(given)) for name, given in tools)
        made = [
            {"index": place, "id": f"call_{place}", "type": "function", "function": {"name": name, "arguments": text}}
            for place, (name, text) in enumerate(spelt)
        ]
        self._completes(lambda _body: {"tool_calls": made}, "tool_calls", USAGE)

    def streams(self, deltas: Iterable[JsonObject | float], then: Literal["stop", "cut", "hang"] = "stop") -> None:
        """Exactly these deltas. A number among them is a pause, in seconds. A delta may carry its `finish_reason`."""

        async def step(received: ModelRequest, _request: Request) -> Response:
            return _stream(received, deltas, then, USAGE)

        self._script.append(step)

    def fails(
        self,
        status: int = 500,
        *,
        body: JsonObject | list[JsonObject] | str | None = None,
        retry_after: str | None = None,
    ) -> None:
        """A body that is text is sent as an HTML page."""

        async def step(_received: ModelRequest, _request: Request) -> Response:
            headers = {"Retry-After": retry_after} if retry_after else None
            if isinstance(body, str):
                return Response(body, status, headers, "text/html")
            return JSONResponse(body or {"error": {"message": "A scripted failure."}}, status, headers)

        self._script.append(step)

    def hangs(self) -> None:
        async def step(received: ModelRequest, request: Request) -> Response:
            await request.receive()
            received.left = True
            return Response()

        self._script.append(step)

    def reset(self) -> None:
        """Forget the requests, and fail if one was not expected or a step was not used."""
        unused, unexpected, self._unexpected = len(self._script), self._unexpected, 0
        self._script.clear()
        self.received.clear()
        self._otherwise = None
        if unused or unexpected:
            raise AssertionError(f"The scripted model had {unexpected} unexpected calls and {unused} unused steps.")

    async def handle(self, request: Request) -> Response:
        self.received.append(received := ModelRequest(await request.json(), dict(request.headers), str(request.url)))
        if not self._script and self._otherwise:
            said = await self._otherwise(received.body)
            self._completes(lambda _body: said, "tool_calls" if said.get("tool_calls") else "stop", USAGE)
            return await self._script.pop()(received, request)
        if not self._script:
            self._unexpected += 1
            return JSONResponse({"error": {"message": "The scripted model did not expect this call."}}, 400)
        return await self._script.popleft()(received, request)

    def _completes(self, message: Callable[[JsonObject], JsonObject], reason: str, usage: JsonObject | None) -> None:
        async def step(received: ModelRequest, _request: Request) -> Response:
            said = message(received.body)
            if received.body.get("stream"):
                words = [{"content": word} for word in re.findall(r"\s*\S+|\s+", said.get("content") or "")]
                return _stream(received, words or [said], reason, usage)
            choice = {"index": 0, "message": {"role": "assistant", "content": None, **said}, "finish_reason": reason}
            return JSONResponse(_envelope("chat.completion", [choice]) | ({"usage": usage} if usage else {}))

        self._script.append(step)


def _envelope(kind: str, choices: list[JsonObject]) -> JsonObject:
    return {"id": "scripted", "object": kind, "created": 0, "model": "scripted", "choices": choices}


def _stream(
    received: ModelRequest, deltas: Iterable[JsonObject | float], then: str, usage: JsonObject | None
) -> Response:
    def event(delta: JsonObject, reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return f"data: {json.dumps(_envelope('chat.completion.chunk', [choice]))}\n\n"

    async def events() -> AsyncIterator[str]:
        try:
            yield event({"role": "assistant"})
            for delta in deltas:
                if isinstance(delta, dict):
                    said = {name: value for name, value in delta.items() if name != "finish_reason"}
                    yield event(said, delta.get("finish_reason"))
                else:
                    await asyncio.sleep(delta)
            if then == "hang":
                await asyncio.Event().wait()
            if then != "cut":
                yield event({}, then)
                if usage and (received.body.get("stream_options") or {}).get("include_usage"):
                    yield f"data: {json.dumps(_envelope('chat.completion.chunk', []) | {'usage': usage})}\n\n"
                yield "data: [DONE]\n\n"
        except asyncio.CancelledError:
            received.left = True
            raise

    return StreamingResponse(events(), media_type="text/event-stream")


@contextmanager
def scripted_model(*, prefix: str = "/v1", certificate: Path | None = None) -> Iterator[ScriptedModel]:
    """Put its `url` in an upstream. With a PEM file of a key and its certificates, it serves HTTPS."""
    with socket.create_server((LOOPBACK, 0), backlog=2048) as listening:
        scheme = "https" if certificate else "http"
        model, app = ScriptedModel(f"{scheme}://{LOOPBACK}:{listening.getsockname()[1]}{prefix}"), FastAPI()
        app.add_route(f"{prefix}/chat/completions", model.handle, ["POST"])
        with Servers({"model": Listener(app, listening, certificate=certificate)}):
            yield model
