"""Score sentences against labelled examples, by kernel ridge regression over their meaning and their shared words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from locum.llm.embedder import Matrix, unit
from locum.routing.english.words import keys, stem

Rows = NDArray[np.intp]

RIDGE = 0.1
SHARPNESS = 2.0
LEXICAL_SHARE = 0.15
NEARNESS = 0.3
"""What a score loses as its label's centre is further off than the nearest. Regression ranks runners-up poorly."""
BLOCK = 2500
"""Fitting takes the cube of the examples, so a large catalogue is fitted in blocks of labels that are alike."""
RIVALS = 500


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


@dataclass(frozen=True)
class _Block:
    rows: Rows
    labels: Rows
    weights: Matrix


class Matcher:
    """A score is near 1 for a sentence like the label's examples, and near 0 for one unlike them.

    Likeness is by shared words and, when vectors are given, by meaning too.
    """

    def __init__(self, examples: Sequence[str], labels: Sequence[int], vectors: Matrix | None = None) -> None:
        self._examples, self._vectors, self._terms = examples, vectors, Terms(examples)
        self._labels, self._count = np.array(labels), max(labels) + 1
        self._centres = None
        if vectors is not None:
            np.add.at(sums := np.zeros((self._count, vectors.shape[1]), np.float32), self._labels, vectors)
            self._centres = unit(sums)
        self.held_out = np.zeros(len(examples), np.float32)
        """The best score that each example gets when it is left out: what a real request can expect."""
        self._blocks = [self._fit(group) for group in self._groups(np.unique(self._labels))]

    def scores(self, sentences: Sequence[str], vectors: Matrix | None = None) -> Matrix:
        """A row for each sentence, and a column for each label."""
        kernel, scores = self._kernel(sentences, vectors), np.zeros((len(sentences), self._count), np.float32)
        for block in self._blocks:
            scores[:, block.labels] = kernel[:, block.rows] @ block.weights
        if vectors is not None and self._centres is not None:
            nearness = vectors @ self._centres.T
            scores += NEARNESS * (nearness - nearness.max(axis=1, keepdims=True))
        return scores

    def _kernel(self, sentences: Sequence[str], vectors: Matrix | None) -> Matrix:
        lexical = self._terms.likeness(sentences)
        if vectors is None or self._vectors is None:
            return lexical
        meaning = np.exp(SHARPNESS * (vectors @ self._vectors.T - 1))
        return (LEXICAL_SHARE * lexical + (1 - LEXICAL_SHARE) * meaning).astype(np.float32)

    def _among(self, rows: Rows) -> Matrix:
        return self._kernel(
            [self._examples[row] for row in rows], None if self._vectors is None else self._vectors[rows]
        )

    def _groups(self, labels: Rows) -> Iterator[Rows]:
        """Halve the labels along the line between two that are far apart, until each part fits a block."""
        if len(labels) == 1 or np.isin(self._labels, labels).sum() <= BLOCK:
            yield labels
            return
        firsts = np.array([np.argmax(self._labels == label) for label in labels])
        alike = self._among(firsts)[:, firsts]
        one = int(np.argmin(alike.sum(axis=1)))
        ranked = labels[np.argsort(alike[one] - alike[np.argmin(alike[one])], kind="stable")]
        for half in np.array_split(ranked, 2):
            yield from self._groups(half)

    def _fit(self, labels: Rows) -> _Block:
        inside = np.isin(self._labels, labels)
        own, others = np.flatnonzero(inside), np.flatnonzero(~inside)
        likeness = self._among(own)
        # The nearest examples of other blocks' labels teach this block what is not its own.
        rivals = others[np.argsort(-likeness[:, others].max(axis=0))[:RIVALS]] if len(others) else others
        rows = np.concatenate([own, rivals])
        kernel = np.vstack([likeness[:, rows], self._among(rivals)[:, rows]])
        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(rows), dtype=np.float32))
        wanted = (self._labels[rows][:, None] == labels).astype(np.float32)
        weights = inverse @ wanted
        self.held_out[own] = (wanted - weights / np.diag(inverse)[:, None])[: len(own)].max(axis=1)
        return _Block(rows, labels, weights)
