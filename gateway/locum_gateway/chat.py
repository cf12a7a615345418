"""`/v1/chat/completions`: who, which model, limits, guards, upstream, guards again, and the ledger."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from locum.auth.verify import Verifier
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden
from locum.estate.gateway import Model
from locum.service import tracing
from locum.service.faults import told_of
from locum.service.openai_errors import error_body
from locum_gateway.access import Access
from locum_gateway.accounts import Accounts
from locum_gateway.call import Call
from locum_gateway.failover import first_answer
from locum_gateway.guards.screen import Screen, places_of_text
from locum_gateway.outlet import Left, Outlet
from locum_gateway.request import ChatRequest, parse_request
from locum_gateway.streaming import Relay, as_chunk
from locum_gateway.tool_calls import reason_after_tool_calls
from locum_gateway.upstream import Fault, Stream, Unusable, Upstream


@dataclass(frozen=True)
class Chat:
    """A plain ASGI endpoint: the body is parsed once, and a client's leaving is noticed at once."""

    verifier: Verifier
    access: Access
    accounts: Accounts
    models: Mapping[str, Model]
    upstreams: Mapping[str, Sequence[Upstream]]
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

    async def _answer(self, asked: ChatRequest, cap: int | None, call: Call, outlet: Outlet) -> JsonObject | None:
        """The completion, or None if it was streamed."""
        await self.prompts.apply(list(places_of_text(asked.body)), call)
        call.prompt = asked.body["messages"]
        tried: list[Upstream] = []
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
        self, asked: ChatRequest, call: Call, upstream: Upstream, answer: JsonObject | Stream, outlet: Outlet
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
                raise Fault("broke off its reply")
            await outlet.events(await relay.end())
        except Fault as fault:
            if not isinstance(fault, Unusable):
                upstream.breaker.failed()
            raise
        finally:
            # A count that came with an unfinished reply is not the last one.
            reported = relay.usage if relay.finished else None
            usage = call.charge(reported, upstream.tariff, asked.size, relay.characters)
            call.reply = relay.reply if self.accounts.ledger.log_prompts or tracing.is_on() else None
        if asked.wants_usage:
            await outlet.events([relay.envelope | {"choices": [], "usage": usage}])


async def _next(stream: Stream, idle: float, relay: Relay) -> JsonObject | None:
    try:
        async with asyncio.timeout(idle):
            return await anext(stream.rest, None)
    except (TimeoutError, Fault) as error:
        if relay.finished:  # Only the usage was still to come.
            return None
        raise (error if isinstance(error, Fault) else Fault(f"was silent for {idle:g} seconds", status=504)) from None


async def _at_once(completion: JsonObject) -> AsyncGenerator[JsonObject]:
    yield as_chunk(completion)


def _headers(call: Call) -> dict[str, str]:
    return {"x-locum-guards": ", ".join(sorted(call.guards))} if call.guards else {}
