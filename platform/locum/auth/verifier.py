"""Check the bearer token of a request, and serve identity's own requests for a user's data."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from locum.auth.claims import Caller, Claims, read_token
from locum.auth.dialects import read_outside_token
from locum.auth.provider import Keys, Provider, parse
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.registry import ERASE_SCOPE, EXPORT_SCOPE, PERSONAL_DATA_PATH
from locum.estate.config.limits import DEFAULT_LIMITS, Limits
from locum.service.admission import Pace
from locum.service.database import Database
from locum.service.http import bearer, refusal
from locum.service.logs import current_turn
from locum.service.retry import retrying

TRUSTED_SECONDS = 8
"""How long the token of a user who has been disabled, or signed out, may still be taken."""


class Standing(Frozen):
    uid: str | None = None


def bearer_token(request: Request, audience: str) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(f"Send a bearer token for the audience {audience}.")
    return token.strip()


class Verifier:
    def __init__(
        self,
        provider: Provider,
        audience: str,
        *,
        services: bool = False,
        clock: Callable[[], float] = time.monotonic,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        """`services` also admits tokens that no person stands behind."""
        self._provider = provider
        self._audience = audience
        self._services = services
        self._clock = clock
        self._pace = Pace(limits=limits)
        self._keys = Keys(provider, clock)
        self._outside_keys: Keys | None = None
        self._stood: OrderedDict[bytes, tuple[float, str | None]] = OrderedDict()

    async def caller(self, request: Request) -> Caller:
        return await self.verify(bearer_token(request, self._audience))

    async def verify(self, token: str) -> Caller:
        provider, audience = self._provider, self._audience
        if (outside := (await provider.metadata()).locum_exchange) and outside.has_issued(token, audience):
            self._outside_keys = self._outside_keys or Keys(provider.outside(outside.issuer_for(audience)), self._clock)
            claims = await self._outside_keys.read(lambda keys: read_outside_token(token, keys, outside, audience))
        else:
            claims = await self._keys.read(
                lambda keys: read_token(token, keys, issuer=provider.issuer, audience=audience)
            )
        if claims.service and not self._services:
            raise Unauthenticated("This service takes only tokens that stand for a person.")
        self._pace.take(claims.sub)
        current_turn.set(claims.turn_id)
        return Caller(await self._standing(claims, token), token)

    async def _standing(self, claims: Claims, token: str) -> Claims:
        """Identity is asked whether a token still stands, unless it has only just issued it, as it has for a hop.

        One for an approved action is left alone, since only its receipt can end that.
        """
        endpoint = (await self._provider.metadata()).locum_standing_endpoint
        fresh = claims.outside is None and abs(time.time() - claims.iat) < TRUSTED_SECONDS
        if endpoint is None or fresh or claims.service or claims.authorization_details:
            return claims
        now, key = self._clock(), hashlib.sha256(token.encode()).digest()
        while self._stood and next(iter(self._stood.values()))[0] < now - TRUSTED_SECONDS:
            self._stood.popitem(last=False)
        if (known := self._stood.get(key)) is None or known[0] < now - TRUSTED_SECONDS:
            response = await retrying(lambda: self._provider.send("POST", endpoint, headers=bearer(token)))
            if not response.is_success:
                raise Unauthenticated(refusal(response).message)
            known = self._stood[key] = now, parse(response, Standing).uid
        return claims.model_copy(update={"uid": known[1]})


def personal_data_routes(
    provider: Provider,
    url: str,
    database: Database,
    export: Callable[[Connection, str], JsonObject],
    erase: Callable[[Connection, str], dict[str, int]],
    path: str = PERSONAL_DATA_PATH,
) -> APIRouter:
    router, verifier = APIRouter(), Verifier(provider, url + path, services=True)

    async def user_of(request: Request, scope: str) -> str:
        claims = (await verifier.caller(request)).claims
        # No grant gives a token of this kind: identity makes them for its own use.
        if not claims.service or claims.outside is not None or claims.scope != scope:
            raise Forbidden("Only identity can ask for this.")
        return claims.sub

    @router.get(path)
    async def export_personal_data(request: Request) -> JsonObject:
        user = await user_of(request, EXPORT_SCOPE)
        return await database.read(lambda connection: export(connection, user))

    @router.delete(path)
    async def erase_personal_data(request: Request) -> dict[str, int]:
        user = await user_of(request, ERASE_SCOPE)
        erased = await database.write(lambda connection: erase(connection, user), user)
        await database.scrub()
        return erased

    return router
