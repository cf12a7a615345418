"""`/v1/chat/completions`, passed to the alias's upstream."""

import json
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

from pydantic import ConfigDict, Field
from starlette.responses import Response, StreamingResponse

from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import InvalidAnswer, InvalidEstate, NotFound, Unavailable
from locum.estate.model import Model, Upstream
from locum.service import http
from locum_gateway.errors import error_body

TIMEOUT = http.Timeout(120, connect=5)


class ChatRequest(Frozen):
    model_config = ConfigDict(extra="allow")

    model: str
    messages: list[JsonObject] = Field(min_length=1)


@dataclass(frozen=True)
class _Target:
    url: str
    model: str
    headers: dict[str, str] = field(repr=False)


class Chat:
    def __init__(self, models: Mapping[str, Model], client: http.AsyncClient) -> None:
        self._targets = {alias: _target(alias, model.upstreams[0]) for alias, model in models.items()}
        self._client = client

    async def complete(self, asked: ChatRequest) -> Response:
        """The caller's token stops here: the upstream gets the gateway's key, and the body."""
        if (target := self._targets.get(asked.model)) is None:
            known = ", ".join(self._targets)
            advice = f"choose from {known}" if known else "start the estate with --model-url and --model"
            raise NotFound(f"No such chat model is configured; {advice}.", code="model_not_found")
        body = asked.model_dump() | {"model": target.model}
        request = self._client.build_request("POST", target.url, json=body, headers=target.headers)
        try:
            reply = await self._client.send(request, stream=True)
            kind = reply.headers.get("content-type", "")
            if reply.is_success and kind.startswith("text/event-stream"):
                return StreamingResponse(_relay(reply), media_type="text/event-stream")
            content = await reply.aread()
        except http.RequestError:
            raise Unavailable("The model's upstream cannot be reached.", code="upstream_unavailable") from None
        # A provider's 401 may quote the key, and would tell the caller that their own token is bad.
        if reply.status_code in (401, 403):
            raise InvalidAnswer("The model's upstream refused the gateway's key.", code="upstream_error")
        if "json" not in kind:
            message = f"The model's upstream answered HTTP {reply.status_code}, and not in JSON."
            raise InvalidAnswer(message, code="upstream_error")
        wait = {"Retry-After": reply.headers["retry-after"]} if "retry-after" in reply.headers else None
        return Response(content, reply.status_code, wait, "application/json")


async def _relay(reply: http.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.aiter_bytes():
            yield chunk
    except http.RequestError:
        cut = InvalidAnswer("The model's upstream broke off its reply.", code="upstream_error")
        yield f"\n\ndata: {json.dumps(error_body(cut))}\n\n".encode()
    finally:
        await reply.aclose()


def _target(alias: str, upstream: Upstream) -> _Target:
    key = None
    if upstream.key_env and not (key := os.environ.get(upstream.key_env)):
        raise InvalidEstate(f"The model {alias} takes its key from {upstream.key_env}, which is not set.")
    if upstream.key_file:
        try:
            key = upstream.key_file.read_text()
        except OSError as error:
            raise InvalidEstate(f"The key file {upstream.key_file} cannot be read: {error.strerror}.") from None
    return _Target(f"{upstream.url}/chat/completions", upstream.model, http.bearer(key.strip()) if key else {})
