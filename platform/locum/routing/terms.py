"""Likeness by shared words, weighted by how rare they are among the examples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from locum.llm.embedder import Matrix
from locum.routing.words import keys, stem


class Terms:
    def __init__(self, examples: Sequence[str]) -> None:
        self._size = len(examples)
        counted = [_terms(example) for example in examples]
        rows: dict[str, list[int]] = defaultdict(list)
        for row, terms in enumerate(counted):
            for term in terms:
                rows[term].append(row)
        self._rarity = {term: math.log((1 + self._size) / (1 + len(found))) + 1 for term, found in rows.items()}
        weighted = [self._weighted(terms) for terms in counted]
        self._postings = {
            term: (np.array(found), np.array([weighted[row][term] for row in found], np.float32))
            for term, found in rows.items()
        }

    def likeness(self, sentences: Sequence[str]) -> Matrix:
        """The cosine of each sentence with each example."""
        likeness = np.zeros((len(sentences), self._size), np.float32)
        for row, sentence in zip(likeness, sentences, strict=True):
            for term, weight in self._weighted(_terms(sentence)).items():
                if term in self._postings:
                    found, weights = self._postings[term]
                    row[found] += weight * weights
        return likeness

    def _weighted(self, terms: dict[str, float]) -> dict[str, float]:
        unseen = math.log(1 + self._size) + 1
        weights = {term: count * self._rarity.get(term, unseen) for term, count in terms.items()}
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


def _terms(sentence: str) -> dict[str, float]:
    stems = [stem(part) for key in keys(sentence) for part in key.split("-")]
    return {" ".join(pair): 0.5 for pair in pairwise(stems)} | dict.fromkeys(stems, 1.0)
