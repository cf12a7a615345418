"""Check the bearer token of a request."""

import time
from collections.abc import Callable

from starlette.requests import Request

from locum.auth.claims import Caller, issued_by, read_token
from locum.auth.dialects import read_outside_token
from locum.auth.keys import Keys
from locum.auth.provider import Provider
from locum.contract.errors import Unauthenticated
from locum.service.logs import current_turn
from locum.service.pace import Pace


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
        self._pace = Pace()
        self._keys = Keys(provider, clock)
        self._outside_keys: Keys | None = None

    async def caller(self, request: Request) -> Caller:
        return await self.verify(bearer_token(request, self._audience))

    async def verify(self, token: str) -> Caller:
        provider, audience = self._provider, self._audience
        if (outside := (await provider.metadata()).locum_exchange) and issued_by(token, outside.issuer):
            self._outside_keys = self._outside_keys or Keys(provider.outside(outside), self._clock)
            claims = await self._outside_keys.read(lambda keys: read_outside_token(token, keys, outside, audience))
        else:
            claims = await self._keys.read(
                lambda keys: read_token(token, keys, issuer=provider.issuer, audience=audience)
            )
        if claims.service and not self._services:
            raise Unauthenticated("This service takes only tokens that stand for a person.")
        self._pace.take(claims.sub)
        current_turn.set(claims.turn_id)
        return Caller(claims, token)
