"""OpenID Connect Back-Channel Logout 1.0: the company's provider says that someone's session there has ended."""

import time

from fastapi import APIRouter, Request
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from sqlalchemy import Connection, insert, select
from starlette.responses import JSONResponse, Response

from locum.auth.claims import CLOCK_SKEW_SECONDS, signed
from locum.auth.provider import Keys, Provider
from locum.contract.base import JsonObject
from locum.contract.errors import NotFound, Unauthenticated
from locum.estate.config.identity import IdentityProvider
from locum.service.http import AsyncClient
from locum.service.pages import form_of
from locum_identity.registry.entries import hashed
from locum_identity.registry.registrar import Registrar
from locum_identity.signin import federation, sessions, tenures
from locum_identity.tables import assertions

EVENT = "http://schemas.openid.net/event/backchannel-logout"
LIFE_SECONDS = 3600
_ALGORITHMS = JWSRegistry(algorithms=["RS256", "PS256", "ES256", "ES384", "RS384", "RS512"], strict_check_header=False)
_NO_STORE = {"Cache-Control": "no-store"}
_WHY = "provider"


def logout_routes(registrar: Registrar, http: AsyncClient) -> APIRouter:
    router, providers = APIRouter(), registrar.registry.estate.identity.providers
    keys = {name: Keys(Provider(each.issuer, http)) for name, each in providers.items() if each.client_id}

    @router.post("/providers/{name}/logout", include_in_schema=False)
    async def logout(request: Request, name: str) -> Response:
        if name not in keys:
            raise NotFound("There is no such provider.")
        token = (await form_of(request)).get("logout_token", "")
        try:
            claims = await keys[name].read(lambda found: _claims(token, found, providers[name]))
        except Unauthenticated as error:
            return JSONResponse({"error": "invalid_request", "error_description": error.message}, 400, _NO_STORE)
        users = registrar.registry.estate.users
        theirs = [user for user, entry in users.items() if federation.is_theirs(entry, name, claims)]
        await registrar.change(lambda connection: _end(connection, name, claims, theirs))
        return JSONResponse({}, 200, _NO_STORE)

    return router


def _claims(token: str, keys: KeySet, provider: IdentityProvider) -> JsonObject:
    """Section 2.6."""
    claims, needed = signed(token, keys, _ALGORITHMS).claims, {"essential": True}
    try:
        jwt.JWTClaimsRegistry(
            leeway=CLOCK_SKEW_SECONDS,
            iss={"essential": True, "values": [provider.issuer, f"{provider.issuer}/"]},
            aud={"essential": True, "value": provider.client_id or ""},
            **dict.fromkeys(("iat", "jti"), needed),  # type: ignore[arg-type]
        ).validate(claims)
    except JoseError:
        raise Unauthenticated("The logout token is not this provider's for this client, or has expired.") from None
    is_a_logout = isinstance(claims.get("events"), dict) and EVENT in claims["events"] and "nonce" not in claims
    if not is_a_logout or not (claims.get("sub") or claims.get("sid")) or claims["iat"] < time.time() - LIFE_SECONDS:
        raise Unauthenticated("That is no logout token, or it is too old.")
    return claims


def _end(connection: Connection, provider: str, claims: JsonObject, users: list[str]) -> None:
    """A token that names no session ends them all, and the user's keys rest until they sign in again."""
    used = hashed(f"logout {provider} {claims['jti']}")
    if connection.scalar(select(assertions.c.hash).filter_by(hash=used)):
        return
    connection.execute(insert(assertions), {"hash": used, "expires_at": claims["iat"] + 2 * LIFE_SECONDS})
    if session := sessions.provider_session(provider, claims):
        sessions.end_sign_ins(connection, _WHY, provider_session=session)
    for user in users:
        # An older sign-in, or one whose ID token named no session, could belong to any of them.
        sessions.end_sign_ins(connection, _WHY, user=user, **({"provider_session": None} if session else {}))
        if not session:
            tenures.cut_off(connection, user)
            tenures.note_sign_in(connection, user, 0)
