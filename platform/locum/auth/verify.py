"""Check the bearer token of a request."""

import asyncio
import math
import time
from collections.abc import Callable

from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from starlette.requests import Request

from locum.auth.claims import Caller, UnknownKey, read_token
from locum.auth.provider import Provider
from locum.contract.errors import InvalidAnswer, Unauthenticated

REFETCH_SECONDS = 10


def bearer_token(request: Request, audience: str) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(f"Send a bearer token for the audience {audience}.")
    return token.strip()


class Verifier:
    def __init__(
        self, provider: Provider, audience: str, *, services: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`services` also admits tokens that no person stands behind."""
        self._provider = provider
        self._audience = audience
        self._services = services
        self._clock = clock
        self._keys: KeySet | None = None
        self._refetched_at = -math.inf
        self._fetching = asyncio.Lock()

    async def caller(self, request: Request) -> Caller:
        return await self.verify(bearer_token(request, self._audience))

    async def verify(self, token: str) -> Caller:
        issuer, keys = self._provider.issuer, self._keys or await self._newer_than(None)
        try:
            claims = read_token(token, keys, issuer=issuer, audience=self._audience)
        except UnknownKey:
            claims = read_token(token, await self._newer_than(keys), issuer=issuer, audience=self._audience)
        if claims.service and not self._services:
            raise Unauthenticated("This service takes only tokens that stand for a person.")
        return Caller(claims, token)

    async def _newer_than(self, stale: KeySet | None) -> KeySet:
        """Keys may have rotated. Forged key ids must not turn into a flood of fetches, though."""
        async with self._fetching:
            if self._keys is not None:
                if self._keys is not stale or self._clock() - self._refetched_at < REFETCH_SECONDS:
                    return self._keys
                self._refetched_at = self._clock()
            response = await self._provider.send("GET", (await self._provider.metadata()).jwks_uri)
            try:
                self._keys = KeySet.import_key_set(response.json())
            except (JoseError, ValueError, KeyError, TypeError):
                raise InvalidAnswer("The identity provider's keys cannot be read.") from None
            return self._keys
