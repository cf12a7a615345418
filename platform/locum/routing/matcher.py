"""Score sentences against labelled examples, by kernel ridge regression."""

import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from locum.llm.embedder import Matrix, unit
from locum.routing.words import keys, stem

BUCKETS = 4096
RIDGE = 0.1
SHARPNESS = 2.0
LEXICAL_SHARE = 0.4


class Matcher:
    """A score is near 1 for a sentence like the label's examples, and near 0 for one unlike them.

    Likeness is by shared words and, when vectors are given, by meaning too.
    """

    def __init__(self, examples: Sequence[str], labels: Sequence[int], vectors: Matrix | None = None) -> None:
        counts = _counts(examples)
        seen_in = (counts > 0).sum(axis=0)
        self._rarity = (np.log((1 + len(examples)) / (1 + seen_in)) + 1).astype(np.float32)
        self._terms = unit(counts * self._rarity)
        self._vectors = vectors
        wanted = np.eye(max(labels) + 1)[list(labels)]
        kernel = self._kernel(self._terms, vectors) + RIDGE * np.eye(len(examples))
        self._weights = np.linalg.solve(kernel, wanted).astype(np.float32)

    def scores(self, sentences: Sequence[str], vectors: Matrix | None = None) -> Matrix:
        """A row for each sentence, and a column for each label."""
        return self._kernel(unit(_counts(sentences) * self._rarity), vectors) @ self._weights

    def _kernel(self, terms: Matrix, vectors: Matrix | None) -> Matrix:
        lexical: Matrix = terms @ self._terms.T
        if vectors is None or self._vectors is None:
            return lexical
        meaning = np.exp(SHARPNESS * (vectors @ self._vectors.T - 1))
        return (LEXICAL_SHARE * lexical + (1 - LEXICAL_SHARE) * meaning).astype(np.float32)


def _counts(sentences: Sequence[str]) -> Matrix:
    counts = np.zeros((len(sentences), BUCKETS), dtype=np.float32)
    for row, sentence in zip(counts, sentences, strict=True):
        stems = [stem(part) for key in keys(sentence) for part in key.split("-")]
        for word in stems:
            row[zlib.crc32(word.encode()) % BUCKETS] = 1
        for pair in pairwise(stems):
            row[zlib.crc32(" ".join(pair).encode()) % BUCKETS] = 0.5
    return counts
