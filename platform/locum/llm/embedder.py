"""Vectors for sentences, from the LLM endpoint."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from locum.contract.errors import InvalidAnswer, Unavailable
from locum.estate.registration import Endpoint
from locum.service.http import AsyncClient, RequestError, bearer, leaving
from locum.service.retry import Patience

Matrix = NDArray[np.float32]

BATCH = 256


def unit(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9), np.float32)


class Embedder:
    def __init__(self, http: AsyncClient, endpoint: Endpoint) -> None:
        self.audience = endpoint.audience
        self._http = http
        self._patience = Patience("The LLM endpoint")
        self._leaving = leaving(endpoint.outside)
        self._model = endpoint.model
        self._url = f"{endpoint.url}/embeddings"
        self._examples: dict[str, Matrix] = {}

    async def embed_examples(self, examples: Sequence[str], token: Callable[[], Awaitable[str]]) -> Matrix:
        """When a catalogue changes, only what is new in it is encoded."""
        known, new = dict(self._examples), [each for each in dict.fromkeys(examples) if each not in self._examples]
        if new:
            known |= zip(new, (await self.embed(new, await token()))[0], strict=True)
        vectors = np.array([known[each] for each in examples])
        self._examples = dict(zip(examples, vectors, strict=True))
        return vectors

    async def embed(self, sentences: Sequence[str], token: str) -> tuple[Matrix, int]:
        """A unit vector for each sentence, and the tokens that it cost."""
        batches = [await self._batch(sentences[i : i + BATCH], token) for i in range(0, len(sentences), BATCH)]
        vectors = np.vstack([vectors for vectors, _ in batches])
        return unit(vectors), sum(tokens for _, tokens in batches)

    async def _batch(self, sentences: Sequence[str], token: str) -> tuple[Matrix, int]:
        asked = {"model": self._model, "input": list(sentences), "encoding_format": "base64"}
        try:
            response = await self._patience.call(
                partial(self._http.post, self._url, json=asked, headers=bearer(token), extensions=self._leaving)
            )
        except RequestError:
            raise Unavailable("The LLM endpoint cannot be reached.") from None
        if not response.is_success:
            raise Unavailable(f"The LLM endpoint answered HTTP {response.status_code} for embeddings.")
        try:
            body = response.json()
            rows = [row["embedding"] for row in sorted(body["data"], key=lambda row: row["index"])]
            vectors = np.array(
                [np.frombuffer(b64decode(r), "<f4") if isinstance(r, str) else r for r in rows], np.float32
            )
            tokens = int((body.get("usage") or {}).get("total_tokens", 0))
        except (ValueError, KeyError, TypeError):
            raise InvalidAnswer("The LLM endpoint's embeddings cannot be read.") from None
        if vectors.ndim != 2 or len(vectors) != len(sentences):
            raise InvalidAnswer("The LLM endpoint did not give one embedding for each text.")
        return vectors, tokens
