"""Counters that expire: in this process, or in a store that replicas share."""

import asyncio
from collections.abc import Sequence

from limits.aio.storage import MemoryStorage, RedisStorage
from limits.errors import StorageError
from pydantic import TypeAdapter, ValidationError

from locum.contract.errors import InvalidEstate
from locum.estate.gateway import CounterStore, Gateway
from locum.estate.secrets import secret_in
from locum.service.openai_errors import Refusal

TIMEOUT_SECONDS = 2


class Counters:
    def __init__(self, settings: Gateway, estate: str) -> None:
        url = (
            secret_in(settings.limits_url_env, "gateway.limits_url_env")
            if settings.limits_url_env
            else settings.limits_url
        )
        self.shared = url is not None
        self._storage = MemoryStorage() if url is None else _remote(url, estate)

    async def add(self, key: str, seconds: int, amount: int) -> int:
        """The new total. The counter is forgotten `seconds` after it was made."""
        try:
            return await self._storage.incr(key, seconds, amount)
        except StorageError:
            raise _unreachable() from None

    async def get(self, key: str) -> int:
        try:
            return await self._storage.get(key)
        except StorageError:
            raise _unreachable() from None

    def swept_by(self, task: asyncio.Task[None]) -> None:
        """The library walks every key after each call, unless its timer is a task that is still running."""
        if isinstance(self._storage, MemoryStorage):
            self._storage.timer = task

    async def sweep(self) -> None:
        keys: Sequence[str] = list(self._storage.expirations) if isinstance(self._storage, MemoryStorage) else ()
        for key in keys:
            await self._storage.get(key)

    async def aclose(self) -> None:
        if isinstance(self._storage, RedisStorage):
            await self._storage.bridge.storage.aclose()  # type: ignore[attr-defined]


def _remote(url: str, estate: str) -> RedisStorage:
    try:
        TypeAdapter(CounterStore).validate_python(url)
    except ValidationError:
        raise InvalidEstate("The URL in gateway.limits_url_env must start with redis:// or valkey://.") from None
    # One client speaks to both servers.
    return RedisStorage(
        "async+" + url.replace("redis", "valkey", 1 if url.startswith("redis") else 0),
        wrap_exceptions=True,
        key_prefix=f"locum:{estate}",
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
    )


def _unreachable() -> Refusal:
    return Refusal(503, "limits_unavailable", "The store of the limits cannot be reached.", retry_after=1)
