"""`/v1/embeddings`, on the embedded encoder."""

import asyncio
import math
import os
from base64 import b64encode
from functools import partial
from typing import Literal

from pydantic import field_validator

from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import InvalidInput, NotFound
from locum.estate.config.gateway import EMBED_ALIAS
from locum_gateway.accounts import Accounts
from locum_gateway.call import ModelCall, Spend
from locum_gateway.encoder import MAX_TOKENS, Examples, SentenceEncoder

MAX_INPUTS = 2048
THREADS = min(os.cpu_count() or 1, 4)
SHARE = 16
"""Fewer texts than this are not worth another thread."""


class EmbeddingsRequest(Frozen):
    model: str
    input: list[str]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None

    @field_validator("input", mode="before")
    @classmethod
    def _texts(cls, given: object) -> object:
        texts = [given] if isinstance(given, str) else given
        if not isinstance(texts, list) or not 1 <= len(texts) <= MAX_INPUTS:
            raise ValueError(f"send a text, or a list of 1 to {MAX_INPUTS} texts")
        if any(isinstance(text, int | list) for text in texts):
            raise ValueError("send text, not token ids (in LangChain, set check_embedding_ctx_length=False)")
        return [text.encode(errors="replace").decode() if isinstance(text, str) else text for text in texts]


async def embed(
    encoder: SentenceEncoder, examples: Examples, asked: EmbeddingsRequest, call: ModelCall, accounts: Accounts
) -> JsonObject:
    if asked.model != EMBED_ALIAS:
        raise NotFound(f"The only embedding model is `{EMBED_ALIAS}`.", code="model_not_found")
    most = sum(min(len(text.encode()) + 2, MAX_TOKENS) for text in asked.input)
    async with accounts.metered(call, Spend(most, 0)):
        size = max(math.ceil(len(asked.input) / THREADS), SHARE)
        shares = (asked.input[start : start + size] for start in range(0, len(asked.input), size))
        # A token that no person stands behind is for indexing the catalogue.
        encode = (
            partial(encoder.encode_examples, examples=examples)
            if call.user is None
            else partial(encoder.encode_for, user=call.user)
        )
        encoded = await asyncio.gather(*(asyncio.to_thread(encode, share) for share in shares))
        vectors = [vector for some, _ in encoded for vector in some]
        call.input_tokens = tokens = sum(tokens for _, tokens in encoded)
    if asked.dimensions not in (None, len(vectors[0])):
        raise InvalidInput(f"dimensions: this encoder's vectors have {len(vectors[0])}.")
    packed = asked.encoding_format == "base64"
    return {
        "object": "list",
        "model": asked.model,
        "data": [
            {
                "object": "embedding",
                "index": index,
                "embedding": b64encode(vector.astype("<f4").tobytes()).decode() if packed else vector.tolist(),
            }
            for index, vector in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
