"""Identity's HTTP routes."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field
from starlette.responses import JSONResponse, Response

from locum.auth.claims import ALGORITHM, Claims
from locum.auth.client import EXCHANGES_PATH, Exchanged, ExchangesRequest
from locum.auth.verifier import Standing
from locum.contract.action import Authorization
from locum.contract.approval import Approvals
from locum.contract.audit import AuditPage, ToolRefusal, WriteQuery
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.oauth import APPROVAL_GRANT, EXCHANGE_GRANT, LOCAL_CLIENT
from locum.contract.skill import Catalogue, Rights
from locum.estate.checks.rules import BUILT_IN_SERVICES
from locum.estate.registration import Frontage, Reachable, Registration, chat_endpoint, embedding_endpoint
from locum.service.database import Database
from locum.service.logs import without_tokens_in
from locum.service.pages import form_of
from locum_identity.approvals import history
from locum_identity.audit import AuditLog, Event
from locum_identity.callers import Callers, outside_exchange
from locum_identity.health import Metrics
from locum_identity.registry.entries import AUTH_METHODS, Client, Person, Registry
from locum_identity.registry.registrar import Registrar
from locum_identity.tokens.policy import person_behind
from locum_identity.tokens.server import QUICK_GRANTS, PrivateKeyJwt, TokenServer

_NO_STORE = {"Cache-Control": "no-store"}


class ClientMetadata(Frozen):
    redirect_uris: tuple[str, ...] = Field(max_length=20)


class RightsRequest(Frozen):
    subject_token: str


def oauth_routes(server: TokenServer, callers: Callers, audit: AuditLog, metrics: Metrics) -> APIRouter:
    router, issuer, outside = APIRouter(), server.signer.issuer, outside_exchange(server.registry.estate)
    quick = [grant.GRANT_TYPE for grant in QUICK_GRANTS]

    @router.get("/.well-known/openid-configuration")
    @router.get("/.well-known/oauth-authorization-server")
    async def metadata() -> JsonObject:
        """RFC 8414 section 2."""
        return {
            "issuer": issuer,
            "token_endpoint": server.token_endpoint,
            "jwks_uri": f"{issuer}/jwks",
            "authorization_endpoint": f"{issuer}/authorize",
            "registration_endpoint": f"{issuer}/register",
            "revocation_endpoint": f"{issuer}/revoke",
            "grant_types_supported": [
                "authorization_code",
                "refresh_token",
                "client_credentials",
                EXCHANGE_GRANT,
                APPROVAL_GRANT,
            ],
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": True,
            "scopes_supported": ["openid"],
            "authorization_details_types_supported": [Authorization.model_fields["type"].default],
            "token_endpoint_auth_methods_supported": [*AUTH_METHODS, "none"],
            "token_endpoint_auth_signing_alg_values_supported": PrivateKeyJwt.ALGORITHMS,
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": [ALGORITHM],
            "locum_standing_endpoint": f"{issuer}/v1/standing",
            "locum_exchanges_endpoint": issuer + EXCHANGES_PATH,
            **({"locum_exchange": outside.model_dump()} if outside else {}),
        }

    @router.get("/jwks")
    async def jwks() -> JsonObject:
        return server.signer.public_keys()

    @router.post("/register", status_code=201)
    async def register(asked: ClientMetadata) -> Response:
        """RFC 7591. Nothing is stored: the reply names a client that has these redirects, and can only ask."""
        registry = server.registry
        names = [*(name for name, app in registry.estate.identity.apps.items() if not app.approves), LOCAL_CLIENT]
        for client in (registry.clients[name] for name in names if name in registry.clients):
            if fitting := [each for each in asked.redirect_uris if client.check_redirect_uri(each)]:
                kinds = {
                    "grant_types": sorted(client.grants),
                    "response_types": ["code"],
                    "token_endpoint_auth_method": "none",
                }
                return JSONResponse({"client_id": client.id, "redirect_uris": fitting, **kinds}, 201)
        why = "A redirect must be on loopback, unless an admin has listed it under identity.apps."
        return JSONResponse({"error": "invalid_redirect_uri", "error_description": why}, 400)

    @router.post("/token")
    async def token(request: Request) -> Response:
        form = await form_of(request)
        if form.get("grant_type") not in quick or "client_assertion" in form:
            response, event = await asyncio.to_thread(server.token, request.headers, form)
        else:
            response, event = server.token(request.headers, form)
        metrics.tokens.labels(event.event if event else "unauthenticated").inc()
        if event:
            await audit.record(event)
        return response

    @router.post(EXCHANGES_PATH, response_model=Exchanged)
    async def exchanges(client: Annotated[Client, Depends(callers.client)], asked: ExchangesRequest) -> Response:
        """Each token has one audience, and its own entry in the audit log, as if it had been asked for alone."""
        try:
            subject = server.signer.read(asked.subject_token, client.audience or "")
        except Unauthenticated as error:
            raise Forbidden(f"subject_token: {error.message}") from None
        rights = _rights(server.registry, client, subject)
        tokens, events = server.exchange_all(client, subject, asked)
        metrics.tokens.labels("exchanged").inc(len(events))
        await audit.record(*events)
        return JSONResponse({"rights": rights.model_dump(mode="json"), "tokens": tokens}, headers=_NO_STORE)

    return router


def catalogue_routes(registrar: Registrar, callers: Callers) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/estate")
    async def frontage() -> Frontage:
        estate, addresses = registrar.registry.estate, registrar.registry.addresses
        return Frontage(
            name=estate.name,
            services={name: addresses[name].url for name in BUILT_IN_SERVICES if name in addresses},
            assistant_audience=estate.assistant.audience,
            gateway_audience=estate.gateway.audience,
        )

    @router.get("/catalogue")
    async def catalogue(request: Request, unless: str | None = None) -> Catalogue:
        """If its version is still `unless`, its agents are left out."""
        await callers.client(request)
        current = registrar.registry.catalogue
        return current.model_copy(update={"agents": ()}) if current.version == unless else current

    @router.get("/registration")
    async def registration(request: Request) -> Registration:
        name = (await callers.client(request)).name
        return _registration(name, registrar.registry, registrar.sealing_secret(name))

    @router.post("/standing")
    async def standing(claims: Annotated[Claims, Depends(callers.bearer)]) -> Standing:
        """Whether the bearer token still stands."""
        return Standing(uid=claims.uid)

    @router.post("/rights")
    async def rights(client: Annotated[Client, Depends(callers.client)], asked: RightsRequest) -> Rights:
        """A client learns the rights of a user only while it holds that user's token."""
        subject = await callers.subject(client, asked.subject_token)
        return _rights(registrar.registry, client, subject)

    return router


def _rights(registry: Registry, client: Client, subject: Claims) -> Rights:
    person = person_behind(registry, client, subject)
    return Rights(
        scopes=person.scopes, catalogue_version=registry.catalogue.version, limited_to=dict(person.limited_to)
    )


def _registration(name: str, registry: Registry, sealing_secret: str) -> Registration:
    estate, addresses = registry.estate, registry.addresses
    if (entry := estate.agents.get(name)) is None:
        raise Forbidden("Only a specialist has a registration.")
    listed, audiences = {agent.name: agent for agent in registry.catalogue.agents}, estate.audiences
    return Registration(
        revision=registry.revision,
        name=name,
        audience=audiences[name],
        scopes=frozenset(entry.scopes),
        read_scopes=registry.read_scopes.intersection(entry.scopes),
        tool_servers={
            each: Reachable(
                name=each, url=addresses[each].url, audience=audiences[each], policy=estate.tool_servers[each]
            )
            for each in entry.tool_servers
        },
        peers={peer: listed.get(peer) for peer in entry.peers},
        chat=chat_endpoint(estate, addresses, name),
        embeddings=embedding_endpoint(estate, addresses),
        tasks_days=estate.retention.tasks_days,
        sealing_secret=sealing_secret,
    )


def audit_routes(callers: Callers, audit: AuditLog, registrar: Registrar, database: Database) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/hops")
    async def hops(person: Annotated[Person, Depends(callers.signed_in)], turn_id: str) -> AuditPage:
        """What the log says of one of the person's own turns."""
        found, since = await audit.page(0, 1000, user=person.id, turn_id=turn_id), registrar.held_since(person)
        return AuditPage(entries=tuple(entry for entry in found if entry.at >= since))

    @router.post("/refusals", status_code=204)
    async def refused(claims: Annotated[Claims, Depends(callers.bearer)], refusal: ToolRefusal) -> None:
        """A tool server has no credentials, and shows the token that it was called with."""
        registry = registrar.registry
        if claims.aud not in registry.tool_audiences:
            raise Forbidden("Only a tool server reports refusals.")
        details = {"request": "tool call", "audience": claims.aud, **without_tokens_in(refusal.model_dump())}
        once = f"{claims.jti} {refusal.tool} {refusal.code}"
        await audit.record(
            Event("refused", claims.sub, registry.name_of(claims.client_id), claims.turn_id, details, once)
        )

    @router.get("/writes", dependencies=[Depends(callers.auditor)])
    async def writes(asked: Annotated[WriteQuery, Query()]) -> Approvals:
        found = await database.read(lambda connection: history.writes(connection, registrar.registry, asked))
        return Approvals(approvals=tuple(found))

    @router.get("/audit", dependencies=[Depends(callers.auditor)])
    async def entries(
        user: str | None = None,
        agent: str | None = None,
        turn_id: str | None = None,
        event: str | None = None,
        after: Annotated[int, Query(ge=0, le=2**53)] = 0,
        before: Annotated[int | None, Query(ge=0, le=2**53)] = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    ) -> AuditPage:
        found = await audit.page(after, limit, before, user, agent=agent, turn_id=turn_id, event=event)
        named = {entry.details["approval_id"] for entry in found if "digest" in entry.details}
        arguments = await database.read(lambda connection: history.arguments_of(connection, named))
        return AuditPage(entries=tuple(found), arguments=arguments)

    return router
