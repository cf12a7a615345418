"""A provider's signing keys, kept fresh."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from locum.auth.claims import UnknownKey
from locum.auth.provider import Provider
from locum.contract.errors import InvalidAnswer, LocumError

T = TypeVar("T")

REFETCH_SECONDS = 10
STALE_SECONDS = 300
"""How long a key that was withdrawn may still be trusted."""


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
