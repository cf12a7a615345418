"""Put the gateway together."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Annotated

from fastapi import Depends, FastAPI
from platformdirs import user_cache_path
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from locum.auth.claims import Caller
from locum.auth.provider import Provider
from locum.auth.verifier import Verifier, personal_data_routes
from locum.contract.base import JsonObject
from locum.contract.errors import NotFound, Unavailable
from locum.estate.config import gateway
from locum.service.app import create_app
from locum.service.background import in_background
from locum.service.database import Database
from locum.service.errors import error_response
from locum.service.http import Timeout, outside_client
from locum.service.migrations import migrate
from locum.service.setup import Setup
from locum_gateway import ledger
from locum_gateway.accounts import Accounts
from locum_gateway.call import Access
from locum_gateway.chat import Chat
from locum_gateway.embeddings import EmbeddingsRequest, embed
from locum_gateway.encoder import Examples, SentenceEncoder, fetch
from locum_gateway.failover import warm
from locum_gateway.guards.screen import Screen
from locum_gateway.guards.webhook import OutsideGuard
from locum_gateway.ledger import UsageLedger, usage_routes
from locum_gateway.limiter import Counters, Limiter
from locum_gateway.tables import REVISIONS
from locum_gateway.upstream import CircuitBreaker, UpstreamClient

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 8 * 1024 * 1024


def prepare(database: Database) -> None:
    migrate(database, REVISIONS, name="gateway")


def build(setup: Setup, database: Database) -> FastAPI:
    settings, guards, trusted_cas = setup.estate.gateway, setup.estate.gateway.guards, setup.estate.trusted_cas
    pool, outside = setup.pool(), outside_client(trusted_cas, Timeout(None))
    upstreams = {
        alias: [UpstreamClient(alias, each, CircuitBreaker(settings.breaker), outside) for each in model.upstreams]
        for alias, model in settings.models.items()
    }
    budgeted = any(limit.cost is not None for limit in settings.limits.values())
    for unpriced in (each for alias in upstreams.values() for each in alias if budgeted and not each.tariff):
        log.warning("No limit on cost counts %s, since no price is set; give it one in gateway.models", unpriced.name)
    webhook = OutsideGuard(guards.webhook, outside) if guards.webhook and guards.webhook.action != "off" else None
    counters, provider = Counters(settings, setup.estate.name), Provider(setup.issuer, pool.client)
    accounts = Accounts(Limiter(settings.limits, counters), UsageLedger(database, log_prompts=settings.log_prompts))
    verifier, access = (
        Verifier(provider, setup.audience, services=True, limits=setup.estate.limits),
        Access(setup.estate),
    )
    encoder, authenticated = _encoder(settings.encoder), Depends(verifier.caller)
    examples = Examples(user_cache_path("locum") / "examples.db")

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for each in (pool, outside, counters):
                await stack.enter_async_context(aclosing(each))
            stack.push_async_callback(accounts.ledger.aclose)
            if not counters.shared:
                await accounts.restore_budgets()
            warming = [warm(each) for alias in upstreams.values() for each in alias if each.settings.warm]
            for work in (accounts.ledger.keep_up(), accounts.limiter.keep_up(), *warming):
                await stack.enter_async_context(in_background(work))
            yield

    app = create_app(
        setup.name,
        lifespan=lifespan,
        ready=[database.ping],
        metrics=accounts.metrics.registry,
        respond=error_response,
        max_body_bytes=MAX_BODY_BYTES,
        relays=True,
        limits=setup.estate.limits,
    )
    screens = Screen(guards, "prompts", webhook), Screen(guards, "replies", webhook)
    chat = Chat(verifier, access, accounts, settings.models, upstreams, *screens)
    app.router.routes.insert(0, Route("/v1/chat/completions", chat, methods=["POST"]))
    app.include_router(usage_routes(verifier, accounts.ledger))
    app.include_router(
        personal_data_routes(provider, setup.url, database, ledger.export, ledger.erase),
        dependencies=[Depends(accounts.ledger.store)],
    )

    @app.post("/v1/embeddings")
    async def embeddings(caller: Annotated[Caller, authenticated], asked: EmbeddingsRequest) -> Response:
        if isinstance(encoder, Unavailable):
            raise Unavailable(encoder.message, code=encoder.code)
        call = access.call(caller.claims, gateway.EMBED_ALIAS)
        return JSONResponse(await embed(encoder, examples, asked, call, accounts))

    @app.get("/v1/models")
    async def models(caller: Annotated[Caller, authenticated]) -> JsonObject:
        aliases = [] if caller.claims.service else access.aliases(access.call(caller.claims, "").agent)
        aliases += [gateway.EMBED_ALIAS] if isinstance(encoder, SentenceEncoder) else []
        listed = [{"id": alias, "object": "model", "created": 0, "owned_by": "locum"} for alias in aliases]
        return {"object": "list", "data": listed}

    @app.get("/v1/models/{alias:path}")
    async def model(caller: Annotated[Caller, authenticated], alias: str) -> JsonObject:
        listed: list[JsonObject] = (await models(caller))["data"]
        if found := [each for each in listed if each["id"] == alias]:
            return found[0]
        raise NotFound("There is no such model for this caller.", code="model_not_found")

    return app


def _encoder(settings: gateway.Encoder) -> SentenceEncoder | Unavailable:
    try:
        # The launcher downloads it, where the person can see the progress.
        return SentenceEncoder(fetch(settings, download=False))
    except Unavailable as error:
        log.warning(error.message)
        return error
