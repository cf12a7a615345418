"""Score sentences against labelled examples, by kernel ridge regression over their meaning and their shared words."""

import hashlib
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from locum.llm.embedder import Matrix, unit
from locum.routing.english.words import keys, stem

Rows = NDArray[np.intp]

RIDGE = 0.1
SHARPNESS = 2.0
LEXICAL_SHARE = 0.2
NEARNESS = 0.3
"""What a score loses as its label's centre is further off than the nearest. Regression ranks runners-up poorly."""
BLOCK = 2500
"""Fitting takes the cube of the examples, so a large catalogue is fitted in blocks of labels that are alike."""
RIVALS = 500
SAMPLE = 4
HASHED = 512
_METHOD = f"1 {RIDGE} {SHARPNESS} {LEXICAL_SHARE}"
"""Its first number is raised when the kernel changes, so that no stored fit is taken for a current one."""


Counted = dict[str, float]


class Terms:
    def __init__(self, counted: Sequence[Counted]) -> None:
        self._size = len(counted)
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

    def likeness(self, sentences: Sequence[Counted]) -> Matrix:
        """The cosine of each sentence with each example."""
        likeness = np.zeros((len(sentences), self._size), np.float32)
        for row, sentence in zip(likeness, sentences, strict=True):
            for term, weight in self._weighted(sentence).items():
                if term in self._postings:
                    found, weights = self._postings[term]
                    row[found] += weight * weights
        return likeness

    def _weighted(self, terms: Counted) -> Counted:
        unseen = math.log(1 + self._size) + 1
        weights = {term: count * self._rarity.get(term, unseen) for term, count in terms.items()}
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


def _terms(sentence: str) -> Counted:
    stems = [stem(part) for key in keys(sentence) for part in key.split("-")]
    return {" ".join(pair): 0.5 for pair in pairwise(stems)} | dict.fromkeys(stems, 1.0)


@dataclass(frozen=True)
class Fit:
    """What is costly to work out for one block. It serves again for as long as the block's examples stay the same."""

    key: str
    """A digest of those examples, its rivals' too, and of how they were fitted."""
    members: tuple[str, ...]
    """A digest of each of its labels' examples, so that they are put into one block again."""
    sample: Matrix
    """A few of its vectors, which show whether the encoder is still the same."""
    weights: Matrix
    held_out: Matrix


class _Block:
    """Some labels' examples, and after them the nearest of other labels, which teach it what is not its own."""

    def __init__(self, labels: Rows, counted: Sequence[Counted], vectors: Matrix | None) -> None:
        self.labels = labels
        self._vectors = vectors
        self._terms = Terms(counted)

    def kernel(self, sentences: Sequence[Counted], vectors: Matrix | None) -> Matrix:
        lexical = self._terms.likeness(sentences)
        if vectors is None or self._vectors is None:
            return lexical
        meaning = np.exp(SHARPNESS * (vectors @ self._vectors.T - 1))
        return (LEXICAL_SHARE * lexical + (1 - LEXICAL_SHARE) * meaning).astype(np.float32)


class Matcher:
    """A score is near 1 for a sentence like the label's examples, and near 0 for one unlike them.

    Likeness is by shared words and, when vectors are given, by meaning too.
    """

    def __init__(
        self, examples: Sequence[str], labels: Sequence[int], vectors: Matrix | None = None, earlier: Sequence[Fit] = ()
    ) -> None:
        """Of the `earlier` fits, each that still holds is used again."""
        self._examples, self._vectors, self._counted = examples, vectors, [_terms(each) for each in examples]
        self._labels, self._count = np.array(labels), max(labels) + 1
        self._rows = np.split(np.argsort(self._labels, kind="stable"), np.cumsum(np.bincount(self._labels))[:-1])
        self._digests = [_digest(examples[row] for row in rows) for rows in self._rows]
        self._places = _hashed(self._counted) if vectors is None else vectors
        self._centres = unit(np.array([self._places[rows].sum(axis=0) for rows in self._rows]))
        self.held_out = np.zeros(len(examples), np.float32)
        """The best score that each example gets when it is left out: what a real request can expect."""
        known = {fit.key: fit for fit in earlier}
        groups = (half for group in self._as_before(earlier) for half in self._halved(group))
        self._blocks = [self._block(group, known) for group in groups]
        self.fits = [fit for _, fit in self._blocks]
        self._counted = []

    def scores(self, sentences: Sequence[str], vectors: Matrix | None = None) -> Matrix:
        """A row for each sentence, and a column for each label."""
        counted, scores = [_terms(each) for each in sentences], np.zeros((len(sentences), self._count), np.float32)
        for block, fit in self._blocks:
            scores[:, block.labels] = block.kernel(counted, vectors) @ fit.weights
        if vectors is not None and self._vectors is not None:
            nearness = vectors @ self._centres.T
            scores += NEARNESS * (nearness - nearness.max(axis=1, keepdims=True))
        return scores

    def _as_before(self, earlier: Sequence[Fit]) -> list[Rows]:
        """A label stays in its block. A new one, or one whose examples have changed, joins the nearest label's."""
        labels, blocks = np.unique(self._labels), {each: place for place, f in enumerate(earlier) for each in f.members}
        places = np.array([blocks.get(self._digests[label], -1) for label in labels])
        if len(self._labels) <= BLOCK or not (old := places >= 0).any():
            return [labels]
        places[~old] = places[old][np.argmax(self._centres[labels[~old]] @ self._centres[labels[old]].T, axis=1)]
        return [labels[places == place] for place in np.unique(places)]

    def _halved(self, labels: Rows) -> Iterator[Rows]:
        """Halve the labels along the line between two that are far apart, until each part fits a block."""
        if len(labels) == 1 or sum(len(self._rows[label]) for label in labels) <= BLOCK:
            yield np.array(sorted(labels, key=self._digests.__getitem__))
            return
        alike = self._centres[labels] @ self._centres[labels].T
        one = int(np.argmin(alike.sum(axis=1)))
        for half in np.array_split(labels[np.argsort(alike[one] - alike[np.argmin(alike[one])], kind="stable")], 2):
            yield from self._halved(half)

    def _block(self, labels: Rows, known: Mapping[str, Fit]) -> tuple[_Block, Fit]:
        own = np.concatenate([self._rows[label] for label in labels])
        rows = np.concatenate([own, self._rivals(labels)])
        counted, vectors = [self._counted[row] for row in rows], None if self._vectors is None else self._vectors[rows]
        block, members = _Block(labels, counted, vectors), tuple(self._digests[label] for label in labels)
        key = _digest([_METHOD, *members, *(" ".join(each) for each in counted)])
        fit, sample = known.get(key), self._places[own[:SAMPLE]]
        if not (fit and fit.sample.shape == sample.shape and np.allclose(fit.sample, sample, atol=0.002)):
            inverse = np.linalg.inv(block.kernel(counted, vectors) + RIDGE * np.eye(len(rows), dtype=np.float32))
            wanted = (self._labels[rows][:, None] == labels).astype(np.float32)
            weights = inverse @ wanted
            held_out = (wanted - weights / np.diag(inverse)[:, None])[: len(own)].max(axis=1)
            fit = Fit(key, members, sample, weights, held_out)
        self.held_out[own] = fit.held_out
        return block, fit

    def _rivals(self, labels: Rows) -> Rows:
        others = np.flatnonzero(~np.isin(self._labels, labels))
        nearest = others[np.argsort(-(self._centres[labels] @ self._places.T).max(axis=0)[others], kind="stable")]
        return np.array(sorted(nearest[:RIVALS], key=self._examples.__getitem__), np.intp)


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:32]


def _hashed(counted: Sequence[Counted]) -> Matrix:
    """With no encoder, these stand in for its vectors when labels are put into blocks."""
    having = Counter(term for terms in counted for term in terms)
    places = np.zeros((len(counted), HASHED), np.float32)
    for place, terms in zip(places, counted, strict=True):
        for term, weight in terms.items():
            place[zlib.crc32(term.encode(errors="replace")) % HASHED] += weight * math.log(len(counted) / having[term])
    return unit(places)
