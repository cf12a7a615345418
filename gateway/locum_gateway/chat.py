"""`/v1/chat/completions`: who, which model, limits, guards, upstream, guards again, and the ledger."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from locum.auth.verifier import Verifier
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, LocumError
from locum.estate.config.gateway import Model
from locum.service import telemetry
from locum.service.errors import error_body, told_of
from locum_gateway.accounts import Accounts
from locum_gateway.call import Access, ModelCall
from locum_gateway.failover import first_answer
from locum_gateway.guards.screen import Screen, places_of_text
from locum_gateway.request import ChatRequest, parse_request
from locum_gateway.stream import Relay, as_chunk, reason_after_tool_calls
from locum_gateway.upstream import Stream, Unusable, UpstreamClient, UpstreamFault

HEARTBEAT_SECONDS = 15


class Left(LocumError):
    code = "client_left"
    status = 499


class Outlet:
    def __init__(self, receive: Receive, send: Send, heartbeat_seconds: float = HEARTBEAT_SECONDS) -> None:
        self.streaming = False
        self._receive = receive
        self._send = send
        self._heartbeat_seconds = heartbeat_seconds
        self._sent_at = 0.0

    @asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """If the client leaves, the work inside is cancelled, and `Left` is raised."""
        try:
            async with asyncio.timeout(None) as scope:
                watcher = asyncio.create_task(self._watch(scope))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise Left("The client closed the connection.") from None

    async def json(self, body: JsonObject, headers: dict[str, str]) -> None:
        content = json.dumps(body, separators=(",", ":")).encode()
        await self._start({"content-type": "application/json", "content-length": str(len(content)), **headers})
        await self._send({"type": "http.response.body", "body": content})

    async def open_stream(self, headers: dict[str, str]) -> None:
        unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
        await self._start({"content-type": "text/event-stream", **unbuffered, **headers})
        self.streaming, self._sent_at = True, time.monotonic()

    async def events(self, chunks: Iterable[JsonObject]) -> None:
        if text := "".join(f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n" for chunk in chunks):
            await self._write(text.encode())

    async def close_stream(self, *, whole: bool) -> None:
        await self._send({"type": "http.response.body", "body": b"data: [DONE]\n\n" if whole else b""})

    async def _start(self, headers: dict[str, str]) -> None:
        raw = [(name.encode(), value.encode("ascii", "backslashreplace")) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": raw})

    async def _write(self, content: bytes) -> None:
        self._sent_at = time.monotonic()
        await self._send({"type": "http.response.body", "body": content, "more_body": True})

    async def _watch(self, scope: asyncio.Timeout) -> None:
        while True:
            try:
                async with asyncio.timeout(self._heartbeat_seconds / 2):
                    if (await self._receive())["type"] == "http.disconnect":
                        return scope.reschedule(0)
            except TimeoutError:
                # A proxy closes a connection that stays quiet.
                if self.streaming and time.monotonic() - self._sent_at >= self._heartbeat_seconds / 2:
                    await self._write(b": ping\n\n")


@dataclass(frozen=True)
class Chat:
    """A plain ASGI endpoint: the body is parsed once, and a client's leaving is noticed at once."""

    verifier: Verifier
    access: Access
    accounts: Accounts
    models: Mapping[str, Model]
    upstreams: Mapping[str, Sequence[UpstreamClient]]
    prompts: Screen
    replies: Screen

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, outlet = Request(scope, receive), Outlet(receive, send)
        claims = (await self.verifier.caller(request)).claims
        if claims.service:
            raise Forbidden("A service token is good for embeddings alone; chat needs a user's token.")
        asked = parse_request(await request.body())
        call = self.access.call(claims, asked.model)
        call.model = self.access.alias(call.agent, asked.model)
        default_cap = self.models[call.model].max_tokens
        needs = asked.needs(default_cap, [each.tariff for each in self.upstreams[call.model] if each.tariff])
        cap = asked.cap or (default_cap if self.accounts.limiter.counts_tokens(call) else None)
        try:
            async with self.accounts.metered(call, *needs) as withheld, outlet.while_connected():
                completion = await self._answer(asked, cap and cap - withheld, call, outlet)
        except Left:
            return None
        except Exception as error:
            if not outlet.streaming:
                raise
            await outlet.events([error_body(told_of(error, "gateway"))])
            return await outlet.close_stream(whole=False)
        # The end is sent once the call is settled, so that the client's next call finds its slot free.
        return await (outlet.json(completion, _headers(call)) if completion else outlet.close_stream(whole=True))

    async def _answer(self, asked: ChatRequest, cap: int | None, call: ModelCall, outlet: Outlet) -> JsonObject | None:
        """The completion, or None if it was streamed."""
        await self.prompts.apply(list(places_of_text(asked.body)), call)
        call.prompt = asked.body["messages"]
        tried: list[UpstreamClient] = []
        try:
            upstream, answer = await first_answer(self.upstreams[call.model], asked.body, cap, tried.append)
        except asyncio.CancelledError:
            # The upstream has read the prompt. If leaving were free, a budget would mean nothing.
            call.charge(None, tried[-1].tariff if tried else None, asked.size if tried else 0, 0)
            raise
        call.upstream = upstream.name
        if isinstance(answer, Stream) or asked.streams:
            await self._stream(asked, call, upstream, answer, outlet)
            return None

        messages = [choice["message"] for choice in answer["choices"]]
        places = list(places_of_text(messages))
        size = sum(len(holder[key]) for holder, key in places)
        answer["usage"] = call.charge(answer.get("usage"), upstream.tariff, asked.size, size)
        cut = await self.replies.apply(places, call)
        for choice in answer["choices"]:
            if choice["message"].get("tool_calls"):
                choice["finish_reason"] = reason_after_tool_calls(choice.get("finish_reason"))
        for choice in answer["choices"] if call.guards else ():
            choice |= {"logprobs": None, **({"finish_reason": "length"} if cut else {})}
        call.reply = messages
        return answer

    async def _stream(
        self, asked: ChatRequest, call: ModelCall, upstream: UpstreamClient, answer: JsonObject | Stream, outlet: Outlet
    ) -> None:
        stream = answer if isinstance(answer, Stream) else Stream([], _at_once(answer))
        relay, idle = Relay(self.replies, call), upstream.settings.idle_seconds
        try:
            async with aclosing(stream.rest):
                first = [each for chunk in stream.head for each in await relay.take(chunk)]
                await outlet.open_stream(_headers(call))
                await outlet.events(first)
                while chunk := await _next(stream, idle, relay):
                    await outlet.events(await relay.take(chunk))
            if not relay.finished:
                raise UpstreamFault("broke off its reply")
            await outlet.events(await relay.end())
        except UpstreamFault as fault:
            if not isinstance(fault, Unusable):
                upstream.breaker.failed()
            raise
        finally:
            # A count that came with an unfinished reply is not the last one.
            reported = relay.usage if relay.finished else None
            usage = call.charge(reported, upstream.tariff, asked.size, relay.characters)
            call.reply = relay.reply if self.accounts.ledger.log_prompts or telemetry.is_on() else None
        if asked.wants_usage:
            await outlet.events([relay.envelope | {"choices": [], "usage": usage}])


async def _next(stream: Stream, idle: float, relay: Relay) -> JsonObject | None:
    try:
        async with asyncio.timeout(idle):
            return await anext(stream.rest, None)
    except (TimeoutError, UpstreamFault) as error:
        if relay.finished:  # Only the usage was still to come.
            return None
        raise (
            error if isinstance(error, UpstreamFault) else UpstreamFault(f"was silent for {idle:g} seconds", status=504)
        ) from None


async def _at_once(completion: JsonObject) -> AsyncGenerator[JsonObject]:
    yield as_chunk(completion)


def _headers(call: ModelCall) -> dict[str, str]:
    return {"x-locum-guards": ", ".join(sorted(call.guards))} if call.guards else {}
