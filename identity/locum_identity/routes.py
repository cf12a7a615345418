"""Identity's HTTP routes."""

import asyncio
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request
from starlette.responses import Response

from locum.auth.claims import ALGORITHM
from locum.contract.action import Authorization
from locum.contract.audit import AuditPage
from locum.contract.base import Frozen, JsonObject
from locum.contract.catalogue import Catalogue, Rights
from locum.contract.oauth import APPROVAL_GRANT, EXCHANGE_GRANT
from locum_identity.audit import AuditLog
from locum_identity.callers import Callers
from locum_identity.oauth import Form, TokenServer
from locum_identity.policy import person_behind
from locum_identity.registry.catalogue import Cataloguer
from locum_identity.registry.entries import AUTH_METHODS, Registry


class RightsRequest(Frozen):
    subject_token: str


def oauth_routes(server: TokenServer, audit: AuditLog) -> APIRouter:
    router, issuer = APIRouter(), server.signer.issuer

    @router.get("/.well-known/openid-configuration")
    @router.get("/.well-known/oauth-authorization-server")
    async def metadata() -> JsonObject:
        """RFC 8414 section 2."""
        return {
            "issuer": issuer,
            "token_endpoint": server.token_endpoint,
            "jwks_uri": f"{issuer}/jwks",
            "grant_types_supported": [EXCHANGE_GRANT, APPROVAL_GRANT, "client_credentials"],
            "authorization_details_types_supported": [Authorization.model_fields["type"].default],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "response_types_supported": [],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": [ALGORITHM],
        }

    @router.get("/jwks")
    async def jwks() -> JsonObject:
        return server.signer.public_keys()

    @router.post("/token")
    async def token(request: Request) -> Response:
        form = Form(parse_qsl((await request.body()).decode(errors="replace")))
        if form.get("grant_type") == APPROVAL_GRANT:  # The one grant that waits for the database.
            response, event = await asyncio.to_thread(server.token, request.headers, form)
        else:
            response, event = server.token(request.headers, form)
        if event:
            await audit.record(event)
        return response

    return router


def catalogue_routes(registry: Registry, callers: Callers, cataloguer: Cataloguer) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/catalogue")
    async def catalogue(request: Request) -> Catalogue:
        await callers.client(request)
        return cataloguer.catalogue

    @router.post("/rights")
    async def rights(request: Request, asked: RightsRequest) -> Rights:
        """A client learns the rights of a user only while it holds that user's token."""
        client = await callers.client(request)
        person = person_behind(registry, client, callers.subject(client, asked.subject_token))
        return Rights(scopes=person.scopes, catalogue_version=cataloguer.catalogue.version)

    return router


def audit_routes(callers: Callers, audit: AuditLog) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=[Depends(callers.auditor)])

    @router.get("/audit")
    async def entries(
        user: str | None = None,
        agent: str | None = None,
        turn_id: str | None = None,
        event: str | None = None,
        after: Annotated[int, Query(ge=0, le=2**53)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    ) -> AuditPage:
        found = await audit.page(after, limit, user=user, agent=agent, turn_id=turn_id, event=event)
        return AuditPage(entries=tuple(found))

    return router
