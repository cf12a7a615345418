"""`/v1/chat/completions` and `/v1/models`, so that an existing chat client can ask the assistant."""

import asyncio
import hashlib
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from typing import NamedTuple
from uuid import uuid4

from fastapi import APIRouter, Depends, Request
from pydantic import Field, ValidationError
from sqlalchemy import Connection, delete, insert, or_, select
from sse_starlette import EventSourceResponse
from starlette.responses import JSONResponse, Response

from locum.auth.claims import Caller
from locum.auth.verifier import Verifier, bearer_token
from locum.contract.base import Frozen, JsonObject, first_fault
from locum.contract.errors import InvalidInput, LocumError, Unavailable
from locum.contract.events import Failed, Finished
from locum.contract.oauth import PERSONAL_KEY_GRANT, PERSONAL_KEY_PREFIX
from locum.contract.turn import TurnRequest, TurnResult, as_text
from locum.service.database import Database
from locum.service.errors import Refusal, error_body
from locum_console.services import Services
from locum_console.tables import conversations

KEPT_SECONDS = 30 * 86_400
COMPARED = 200
MODEL = "locum"
THREAD_HEADER = "X-Locum-Thread"
_DESCRIBED = {"id": MODEL, "object": "model", "created": 0, "owned_by": "locum"}


class Said(NamedTuple):
    role: str
    text: str


class Conversations:
    """The history only finds the thread. None of it is passed on, so it cannot put words in the assistant's mouth."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def thread_of(self, user: str, history: Sequence[Said]) -> str | None:
        """One that ends as this history does. An edited history fits none, since "it" would mean something else there.

        A client may drop older messages, so a longer one fits too.
        """
        query = select(conversations).filter_by(user=user, ending=_digests(user, history[-2:]))
        rows, given = await self._database.read(lambda c: c.execute(query).all()), _digests(user, history)
        fitting = [row for row in rows if row.history.endswith(given)]
        best = max(fitting, key=lambda row: (row.history == given, row.expires_at), default=None)
        return best.thread_id if best else None

    async def remember(self, user: str, history: Sequence[Said], thread_id: str) -> None:
        now = time.time()
        row = {"thread_id": thread_id, "user": user, "expires_at": now + KEPT_SECONDS}
        row |= {"ending": _digests(user, history[-2:]), "history": _digests(user, history)}

        def store(connection: Connection) -> None:
            outdated = or_(conversations.c.thread_id == thread_id, conversations.c.expires_at < now)
            connection.execute(delete(conversations).where(outdated))
            connection.execute(insert(conversations), row)

        await self._database.write(store)


def _digests(user: str, history: Sequence[Said]) -> str:
    spelt = (json.dumps([user, each.role, *each.text.split()]) for each in history[-COMPARED:])
    return "".join(hashlib.sha256(each.encode()).hexdigest()[:16] for each in spelt)


class _Message(Frozen):
    role: str
    content: str | list[JsonObject] | None = None

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [{"text": self.content or ""}]
        return "\n".join(str(part["text"]) for part in parts if "text" in part)


class _Completion(Frozen):
    """System messages, tools and sampling settings are ignored: the assistant is not a model."""

    model: str = MODEL
    messages: list[_Message] = Field(min_length=1)
    stream: bool | None = False
    stream_options: JsonObject | None = None


class Completions:
    def __init__(self, url: str, services: Services, verifier: Verifier, conversations: Conversations) -> None:
        self._url = url
        self._services = services
        self._verifier = verifier
        self._conversations = conversations
        self._stopping: set[asyncio.Task[None]] = set()

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/v1")
        router.get("/models")(self._models)
        router.get("/models/{model}")(self._model)
        router.post("/chat/completions", dependencies=[Depends(self._admit)])(self._complete)
        return router

    async def caller(self, request: Request) -> Caller:
        """A key is swapped for each request, so that revoking it takes effect at once."""
        token = bearer_token(request, "assistant, or a personal key")
        if token.startswith(PERSONAL_KEY_PREFIX):
            token = (await self._services.token(grant_type=PERSONAL_KEY_GRANT, key=token)).access_token
        return await self._verifier.verify(token)

    async def _admit(self, request: Request) -> None:
        """Before the body is looked at."""
        request.state.caller = await self.caller(request)

    async def _models(self, request: Request) -> JsonObject:
        await self.caller(request)
        return {"object": "list", "data": [_DESCRIBED]}

    async def _model(self, request: Request, model: str) -> JsonObject:
        await self.caller(request)
        _require_ours(model)
        return _DESCRIBED

    async def _complete(self, request: Request, asked: _Completion) -> Response:
        caller, last = request.state.caller, asked.messages[-1]
        _require_ours(asked.model)
        if last.role != "user" or (isinstance(last.content, list) and not all("text" in part for part in last.content)):
            raise InvalidInput("The last message must be the user's, and hold only text.")
        said = [Said(each.role, each.text) for each in asked.messages if each.role in ("user", "assistant")]
        thread_id = request.headers.get(THREAD_HEADER) or await self._conversations.thread_of(caller.user, said[:-1])
        try:
            turn = TurnRequest(message=last.text, thread_id=thread_id or uuid4().hex, turn_id=uuid4().hex)
        except ValidationError as error:
            raise InvalidInput(f"That cannot be sent: {first_fault(error)}.") from None
        head, headers = (
            {"id": f"chatcmpl-{turn.turn_id}", "created": int(time.time()), "model": MODEL},
            {THREAD_HEADER: turn.thread_id or ""},
        )
        if asked.stream:
            wants_usage = bool((asked.stream_options or {}).get("include_usage"))
            return EventSourceResponse(self._chunks(caller, turn, said, head, wants_usage), headers=headers, sep="\n")
        result, text = await self._answer(caller, turn, said)
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        more = {"usage": _usage(result), "locum": result.model_dump(mode="json")}
        return JSONResponse(head | {"object": "chat.completion", "choices": [choice]} | more, headers=headers)

    async def _chunks(
        self, caller: Caller, turn: TurnRequest, said: list[Said], head: JsonObject, wants_usage: bool
    ) -> AsyncIterator[str]:
        """The text comes whole. A model's draft can be retracted, and this protocol cannot take a piece back."""

        def chunk(delta: JsonObject | None, reason: str | None = None, **more: object) -> str:
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": reason}]
            return json.dumps(head | {"object": "chat.completion.chunk", "choices": choices} | more)

        yield chunk({"role": "assistant", "content": ""})
        try:
            result, text = await self._answer(caller, turn, said)
        except LocumError as error:
            yield json.dumps(error_body(error))
            return
        except asyncio.CancelledError:  # Such a client stops a reply by closing the connection.
            self._stopping.add(task := asyncio.create_task(self._stop(caller, turn)))
            task.add_done_callback(self._stopping.discard)
            raise
        yield chunk({"content": text})
        yield chunk({}, "stop")
        if wants_usage:
            yield chunk(None, usage=_usage(result))
        yield "[DONE]"

    async def _answer(self, caller: Caller, turn: TurnRequest, said: list[Said]) -> tuple[TurnResult, str]:
        async with aclosing(self._services.turn(caller.token, turn)) as events:
            async for event in events:
                if isinstance(event, Failed):
                    raise LocumError(event.error.message, code=event.error.code)
                if isinstance(event, Finished):
                    text = as_text(event.result, self._url)
                    await self._conversations.remember(
                        caller.user, [*said, Said("assistant", text)], event.result.thread_id
                    )
                    return event.result, text
        raise Unavailable("The assistant gave no result.")

    async def _stop(self, caller: Caller, turn: TurnRequest) -> None:
        with suppress(LocumError):
            await self._services.call("POST", "assistant", f"/v1/turns/{turn.turn_id}/stop", caller.token)


def _require_ours(model: str) -> None:
    if model != MODEL:
        raise Refusal(404, "model_not_found", f"The only model here is {MODEL}.", param="model")


def _usage(result: TurnResult) -> JsonObject:
    """A turn counts its tokens as one figure."""
    return {"prompt_tokens": result.usage.tokens, "completion_tokens": 0, "total_tokens": result.usage.tokens}
