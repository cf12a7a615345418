"""Rank a message against an index, by meaning if the encoder answers and by words if it does not."""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Sequence
from functools import cached_property

from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.contract.usage import Usage
from locum.llm.embedder import Embedder
from locum.routing.index import Index, Matches
from locum.routing.target import Target

log = logging.getLogger(__name__)

RETRY_SECONDS = 10
LEXICAL_NOTICE = "The encoder is not available, so routing fell back to lexical matching, which is less accurate."


class Ranking(Matches):
    usage: Usage = Usage()
    notices: tuple[str, ...] = ()


class Router:
    def __init__(self, targets: Sequence[Target], embedder: Embedder | None, identity: IdentityClient) -> None:
        self._targets = targets
        self._embedder = embedder
        self._identity = identity
        self._encoding = asyncio.Lock()
        self._failed_at = -math.inf

    @cached_property
    def index(self) -> Index:
        """A specialist that gets only typed calls never needs it."""
        return Index(self._targets)

    async def prepare(self) -> None:
        """Encode the examples. After a failure, the next try waits a while."""
        async with self._encoding:
            if not self._embedder or self.index.encoded or time.monotonic() - self._failed_at < RETRY_SECONDS:
                return
            try:
                vectors = await self._embedder.embed_examples(self.index.examples, self._identity.indexing_token)
            except LocumError as error:
                log.warning("The examples could not be encoded: %s", error.message)
                self._failed_at = time.monotonic()
            else:
                await asyncio.to_thread(self.index.learn, vectors)

    async def rank(self, text: str, credentials: Credentials, among: Collection[str] | None = None) -> Ranking:
        if not self.index.targets:
            return Ranking()
        reading = self.index.read(text)
        await self.prepare()
        if self._embedder and self.index.encoded:
            try:
                token = await credentials.token(self._embedder.audience)
                vectors, tokens = await self._embedder.embed(reading.sentences, token)
            except LocumError as error:
                log.warning("The request could not be encoded: %s", error.message)
            else:
                credentials.usage += (usage := Usage(embedding_calls=1, tokens=tokens))
                return Ranking(**dict(self.index.rank(reading, vectors, among)), usage=usage)
        matches = await asyncio.to_thread(self.index.rank, reading, None, among)  # The first use fits it.
        return Ranking(**dict(matches), notices=(LEXICAL_NOTICE,))
