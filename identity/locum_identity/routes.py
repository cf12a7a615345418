"""Identity's HTTP routes."""

from urllib.parse import parse_qsl

from fastapi import APIRouter, Request
from starlette.responses import Response

from locum.auth.claims import ALGORITHM
from locum.contract.base import Frozen, JsonObject
from locum.contract.catalogue import Catalogue, Rights
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.oauth import EXCHANGE_GRANT
from locum_identity.oauth import Form, TokenServer
from locum_identity.policy import person_behind
from locum_identity.registry.catalogue import Cataloguer
from locum_identity.registry.entries import AUTH_METHODS


class RightsRequest(Frozen):
    subject_token: str


def oauth_routes(server: TokenServer) -> APIRouter:
    router, issuer = APIRouter(), server.signer.issuer

    @router.get("/.well-known/openid-configuration")
    @router.get("/.well-known/oauth-authorization-server")
    async def metadata() -> JsonObject:
        """RFC 8414 section 2."""
        return {
            "issuer": issuer,
            "token_endpoint": server.token_endpoint,
            "jwks_uri": f"{issuer}/jwks",
            "grant_types_supported": [EXCHANGE_GRANT, "client_credentials"],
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
        fields = parse_qsl((await request.body()).decode(errors="replace"))
        return server.token(request.headers, Form(fields))

    return router


def catalogue_routes(server: TokenServer, cataloguer: Cataloguer) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/catalogue")
    async def catalogue(request: Request) -> Catalogue:
        server.calling_client(request.headers)
        return cataloguer.catalogue

    @router.post("/rights")
    async def rights(request: Request, asked: RightsRequest) -> Rights:
        """A client learns the rights of a user only while it holds that user's token."""
        client = server.calling_client(request.headers)
        try:
            subject = server.signer.read(asked.subject_token, client.audience or "")
        except Unauthenticated as error:
            raise Forbidden(f"subject_token: {error.message}") from None
        person = person_behind(server.registry, client, subject)
        return Rights(scopes=person.scopes, catalogue_version=cataloguer.catalogue.version)

    return router
