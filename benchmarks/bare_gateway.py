"""What the gateway is measured against: a model that answers at once, and a bare pass-through to it."""

import asyncio
import json
import os

import httpx2
from fastapi import FastAPI, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

WORDS = [f" word{number}" for number in range(40)]
ENVELOPE = {"id": "1", "created": 0, "model": "m"}
USAGE = {"prompt_tokens": 250, "completion_tokens": 40, "total_tokens": 290}


def _chunk(choices: list[dict[str, object]], **more: object) -> bytes:
    return (
        f"data: {json.dumps(ENVELOPE | {'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n".encode()
    )


CHOICE = {"index": 0, "message": {"role": "assistant", "content": "".join(WORDS)}, "finish_reason": "stop"}
WHOLE = ENVELOPE | {"object": "chat.completion", "choices": [CHOICE], "usage": USAGE}
CHUNKS = [
    *(_chunk([{"index": 0, "delta": {"content": word}}]) for word in WORDS),
    _chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}]),
    _chunk([], usage=USAGE),
    b"data: [DONE]\n\n",
]


async def model(scope: Scope, receive: Receive, send: Send) -> None:
    if not (await Request(scope, receive).json()).get("stream"):
        return await JSONResponse(WHOLE)(scope, receive, send)
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
    for chunk in CHUNKS:
        await asyncio.sleep(0.002)  # So that each chunk arrives by itself, as a real model's do.
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    return await send({"type": "http.response.body"})


pass_through, client = FastAPI(), httpx2.AsyncClient(trust_env=False)


@pass_through.post("/v1/chat/completions")
async def completions(request: Request) -> Response:
    body = await request.json()
    asked = client.build_request("POST", os.environ["MODEL_URL"] + "/chat/completions", json=body)
    reply = await client.send(asked, stream=bool(body.get("stream")))
    if body.get("stream"):
        return StreamingResponse(reply.aiter_bytes(), media_type="text/event-stream")
    return Response(reply.content, reply.status_code, media_type="application/json")
