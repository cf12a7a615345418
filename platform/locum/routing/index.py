"""What is learnt from the targets' examples, and how a message is ranked against it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.contract.base import Frozen, JsonObject
from locum.contract.skill import SLOT
from locum.routing.arguments import Filled, fill
from locum.routing.clauses import CODE_MASK, NAME_MASK, NUMBER_MASK, Clause, clauses_of
from locum.routing.english import ELSEWHERE, PREPOSITIONS, SMALL_TALK
from locum.routing.matcher import Matcher, Matrix
from locum.routing.mentions import Mention, MentionReader
from locum.routing.parameters import Shape, Value
from locum.routing.target import Target
from locum.routing.words import Kind, Vocabulary

SHORTLIST = 8

# What a score loses when the arguments speak against the target.
MISSING = 0.3
BORROWED = 0.03
UNUSED_CODE = 0.3
UNUSED_NAME = 0.08
REMARK = 0.25
NOBODY = 0.5


class Candidate(Frozen):
    """One reading of one clause."""

    target: str
    score: float
    start: int
    end: int
    text: str
    calls: tuple[JsonObject, ...]
    missing: tuple[str, ...]
    borrowed: dict[str, tuple[Value, ...]]


@dataclass(frozen=True)
class Reading:
    clauses: list[Clause]
    sentences: list[str]
    """What has to be encoded: each clause, with and without its name masked."""


class Index:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = tuple(targets)
        self._vocabulary = Vocabulary(SLOT.sub(" ", example) for target in targets for example in target.examples)
        self._reader = MentionReader([parameter for target in targets for parameter in target.parameters])
        labelled = [
            (self._as_said(target, example), label)
            for label, target in enumerate(targets)
            for example in target.examples
        ]
        claimed = {sentence for sentence, _ in labelled}
        elliptic = {
            (self._as_said(target, shorter), label)
            for label, target in enumerate(targets)
            for example in target.examples
            if (shorter := _without_values(target, example))
        }
        uses = Counter(sentence for sentence, _ in elliptic)
        labelled += sorted(each for each in elliptic if uses[each[0]] == 1 and each[0] not in claimed)
        nobodys = [self.read(text).clauses for text in (*SMALL_TALK, *ELSEWHERE)]
        plain = (clause.masked(name=False) for clauses in nobodys for clause in clauses)
        labelled += [(sentence, len(targets)) for sentence in dict.fromkeys(plain) if sentence not in claimed]
        self.examples = [sentence for sentence, _ in labelled]
        self._labels = [label for _, label in labelled]
        self._lexical = Matcher(self.examples, self._labels)
        self._semantic: Matcher | None = None

    @property
    def encoded(self) -> bool:
        return self._semantic is not None

    def learn(self, vectors: Matrix) -> None:
        """Take the encoder's vectors for `examples`."""
        self._semantic = Matcher(self.examples, self._labels, vectors)

    def read(self, text: str) -> Reading:
        clauses = clauses_of(text, self._vocabulary.read(text), self._reader)
        views = (clause.masked(name=name) for clause in clauses for name in (False, True))
        return Reading(clauses, list(dict.fromkeys(views)))

    def rank(self, reading: Reading, vectors: Matrix | None) -> list[Candidate]:
        """Every clause's readings as each of the best few targets, best first."""
        matcher = self._semantic if self._semantic and vectors is not None else self._lexical
        scores = dict(zip(reading.sentences, matcher.scores(reading.sentences, vectors), strict=True))
        whole = max(reading.clauses, key=lambda clause: clause.end - clause.start, default=None)
        candidates = []
        for clause in (each for each in reading.clauses if not each.bare):
            assert whole is not None
            elsewhere = [each for each in whole.mentions if each.end <= clause.start or each.start >= clause.end]
            plain, named = scores[clause.masked(name=False)], scores[clause.masked(name=True)]
            candidates += self._candidates(clause, elsewhere, plain, named)
        candidates.sort(key=lambda each: -each.score)
        kept = list(dict.fromkeys(each.target for each in candidates))[:SHORTLIST]
        return [each for each in candidates if each.target in kept and each.score > 0]

    def _candidates(self, clause: Clause, elsewhere: list[Mention], plain: Matrix, named: Matrix) -> list[Candidate]:
        nobody = NOBODY * max(float(plain[-1]), 0)
        found = []
        for label in np.argsort(-np.maximum(plain, named)[:-1])[:SHORTLIST]:
            target = self.targets[label]
            filled = fill(target, clause, elsewhere)
            masks_name = target.takes_text and clause.name not in filled.unused
            score = float((named if masks_name else plain)[label]) - nobody - _doubt(clause, filled)
            found.append(
                Candidate(
                    target=target.key,
                    score=round(score, 3),
                    start=clause.start,
                    end=clause.end,
                    text=clause.text,
                    calls=filled.calls,
                    missing=filled.missing,
                    borrowed=filled.borrowed,
                )
            )
        return found

    def _as_said(self, target: Target, example: str) -> str:
        """An example in the form that `Clause.masked` gives a request."""
        masks = {Shape.CODE: CODE_MASK, Shape.NUMBER: NUMBER_MASK}
        fills = {
            each.name: str(each.schema["enum"][0]) if each.schema.get("enum") else masks.get(each.shape, NAME_MASK)
            for each in target.parameters
        }
        filled = SLOT.sub(lambda slot: fills.get(slot[1], NAME_MASK), example.lower())
        return " ".join(word.text for word in self._vocabulary.read(filled) if word.kind is not Kind.MARK)


def _without_values(target: Target, example: str) -> str | None:
    """The example as it is said once its subject has been named: "the weather" for "the weather in {town}"."""
    slots = SLOT.findall(example)
    if len(slots) != 1 or not any(each.required and each.name == slots[0] for each in target.parameters):
        return None
    subject = rf"(?:\b(?:the|an?) )?(?:\b{slots[0]} )?\{{{slots[0]}\}}"
    shorter = re.sub(rf" (?:{'|'.join(sorted(PREPOSITIONS))}) {subject}\W*$", "", example, flags=re.I)
    return re.sub(subject, "it", shorter, flags=re.I)


def _doubt(clause: Clause, filled: Filled) -> float:
    code = any(each.shape is Shape.CODE for each in filled.unused)
    name = max((each.strength for each in filled.unused if each.shape is Shape.TEXT), default=0)
    return (
        MISSING * bool(filled.missing)
        + BORROWED * bool(filled.borrowed)
        + UNUSED_CODE * code
        + UNUSED_NAME * min(name, 3)
        + REMARK * (not clause.asks)
    )
