"""Put the gateway together."""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Annotated

from fastapi import Depends, FastAPI
from starlette.responses import JSONResponse, Response

from locum.auth.claims import Caller
from locum.auth.provider import Provider
from locum.auth.verify import Verifier
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, Unavailable
from locum.estate.model import EMBED_ALIAS
from locum.service.app import create_app
from locum.service.http import Pool, outside_client
from locum.service.setup import Setup
from locum_gateway.chat import TIMEOUT, Chat, ChatRequest
from locum_gateway.embeddings import EmbeddingsRequest, embed
from locum_gateway.encoder import Encoder, fetch
from locum_gateway.errors import error_response

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 8 * 1024 * 1024


def build(setup: Setup) -> FastAPI:
    settings, pool = setup.estate.gateway, Pool(setup.estate.trusted_cas)
    upstreams = outside_client(setup.estate.trusted_cas, TIMEOUT)
    chat = Chat(settings.models, upstreams)
    verifier = Verifier(Provider(setup.issuer, pool.client), setup.audience, services=True)
    authenticated = Depends(verifier.caller)
    encoder: Encoder | Unavailable
    try:
        # The launcher downloads it, where the person can see the progress.
        encoder = Encoder(fetch(settings.encoder, download=False))
    except Unavailable as error:
        log.warning(error.message)
        encoder = error

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(pool), upstreams:
            yield

    app = create_app(setup.name, lifespan=lifespan, respond=error_response, max_body_bytes=MAX_BODY_BYTES)

    @app.post("/v1/embeddings", dependencies=[authenticated])
    async def embeddings(asked: EmbeddingsRequest) -> Response:
        if isinstance(encoder, Unavailable):
            raise Unavailable(encoder.message, code=encoder.code)
        return JSONResponse(await embed(encoder, asked))

    @app.post("/v1/chat/completions")
    async def chat_completions(caller: Annotated[Caller, authenticated], asked: ChatRequest) -> Response:
        if caller.claims.service:
            raise Forbidden("A service token is good for embeddings alone; chat needs a user's token.")
        return await chat.complete(asked)

    @app.get("/v1/models", dependencies=[authenticated])
    async def models() -> JsonObject:
        aliases = [*settings.models, *([EMBED_ALIAS] if isinstance(encoder, Encoder) else [])]
        listed = [{"id": alias, "object": "model", "created": 0, "owned_by": "locum"} for alias in aliases]
        return {"object": "list", "data": listed}

    return app
