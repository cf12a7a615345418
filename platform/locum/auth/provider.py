"""The identity provider's published endpoints and signing keys, kept fresh."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from pydantic import BaseModel, ValidationError

from locum.auth.claims import UnknownKey
from locum.auth.dialects import OutsideExchange
from locum.contract.base import Frozen
from locum.contract.errors import InvalidAnswer, LocumError, TooMany, Unavailable
from locum.service.http import AsyncClient, RequestError, Response, leaving, refusal
from locum.service.retry import Patience

Parsed = TypeVar("Parsed", bound=BaseModel)
T = TypeVar("T")

REFETCH_SECONDS = 10
STALE_SECONDS = 300
"""How long a key that was withdrawn may still be trusted."""


class Metadata(Frozen):
    issuer: str
    token_endpoint: str
    jwks_uri: str
    locum_exchange: OutsideExchange | None = None
    locum_standing_endpoint: str | None = None
    locum_exchanges_endpoint: str | None = None


class Provider:
    def __init__(self, issuer: str, http: AsyncClient, *, outside: bool = False) -> None:
        self.issuer = issuer
        self._leaving = leaving(outside)
        self._http = http
        self._patience = Patience("The identity provider")
        self.known: Metadata | None = None
        self._outside: dict[str, Provider] = {}

    async def metadata(self) -> Metadata:
        if self.known is None:
            response = await self.send("GET", f"{self.issuer}/.well-known/openid-configuration")
            if response.status_code == 404:
                response = await self.send("GET", f"{self.issuer}/.well-known/oauth-authorization-server")
            if (found := parse(response, Metadata)).issuer.rstrip("/") != self.issuer:
                raise InvalidAnswer(f"The identity provider at {self.issuer} names another issuer.")
            self.known = found
        return self.known

    def outside(self, issuer: str) -> "Provider":
        return self._outside.setdefault(issuer, Provider(issuer, self._http, outside=True))

    async def send(self, method: str, url: str, **request: Any) -> Response:
        try:
            send = partial(self._http.request, method, url, extensions=self._leaving, **request)
            # A call with a time limit of its own waits for more than the provider, so it says nothing of that.
            response = await (send() if "timeout" in request else self._patience.call(send))
        except RequestError:
            raise Unavailable("The identity provider cannot be reached.") from None
        busy = response.status_code == TooMany.status and "retry-after" in response.headers
        if response.is_server_error or (busy and refusal(response).code != TooMany.code):
            raise Unavailable(f"The identity provider answered with HTTP {response.status_code}.")
        return response


def parse(response: Response, model: type[Parsed]) -> Parsed:
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        status = response.status_code
        raise InvalidAnswer(f"The identity provider's reply (HTTP {status}) cannot be read.") from None


class Keys:
    def __init__(self, provider: Provider, clock: Callable[[], float] = time.monotonic) -> None:
        self._provider = provider
        self._clock = clock
        self._keys: KeySet | None = None
        self._fetched_at = self._refetched_at = -math.inf
        self._fetching = asyncio.Lock()

    async def read(self, reader: Callable[[KeySet], T]) -> T:
        keys = self._keys or await self._newer_than(None)
        if self._clock() - self._fetched_at > STALE_SECONDS:
            with suppress(LocumError):
                keys = await self._newer_than(keys)
        try:
            return reader(keys)
        except UnknownKey:
            return reader(await self._newer_than(keys))

    async def _newer_than(self, stale: KeySet | None) -> KeySet:
        """Keys may have rotated. Forged key ids must not turn into a flood of fetches, though."""
        async with self._fetching:
            if self._keys is not None:
                if self._keys is not stale or self._clock() - self._refetched_at < REFETCH_SECONDS:
                    return self._keys
                self._refetched_at = self._clock()
            response = await self._provider.send("GET", (await self._provider.metadata()).jwks_uri)
            try:
                signing = [key for key in response.json()["keys"] if key.get("use", "sig") == "sig"]
                known, self._keys = {key.kid for key in self._keys or ()}, KeySet.import_key_set({"keys": signing})
            except (JoseError, ValueError, KeyError, TypeError, AttributeError):
                raise InvalidAnswer("The identity provider's keys cannot be read.") from None
            self._fetched_at = self._clock()
            if known != {key.kid for key in self._keys}:  # A rotation is no flood, and another may follow it.
                self._refetched_at = -math.inf
            return self._keys
