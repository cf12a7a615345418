"""What is learnt from the targets' examples, and how a message is ranked against it."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.contract.errors import LocumError
from locum.contract.skill import SLOT
from locum.llm.embedder import Matrix
from locum.routing.candidates import Candidate, Likeness, read_as
from locum.routing.clauses import CODE_MASK, NAME_MASK, NUMBER_MASK, Clause, clauses_of, with_plain_counts
from locum.routing.english import ELSEWHERE, PREPOSITIONS, SMALL_TALK
from locum.routing.matcher import Matcher
from locum.routing.mentions import MentionReader
from locum.routing.parameters import Shape
from locum.routing.target import Target
from locum.routing.words import Kind, Vocabulary

SHORTLIST = 8

NOBODY = 0.5
"""The share of its likeness to small talk that a clause's score loses."""


@dataclass(frozen=True)
class Reading:
    whole: Clause
    clauses: list[Clause]
    sentences: list[str]
    """What has to be encoded: each clause, with and without its name masked."""


class Index:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = tuple(targets)
        self._by_key = {target.key: target for target in targets}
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

    def target(self, key: str) -> Target:
        if (found := self._by_key.get(key)) is None:
            raise LocumError(f"There is no longer a skill named {key}; please ask again.", code="unknown_skill")
        return found

    def whole(self, text: str) -> Clause:
        """A message read as one clause, for its values."""
        words = self._vocabulary.read(text)
        return Clause(0, len(words), text, tuple(words), tuple(self._reader.read(text, words, 0, len(words))), True)

    def read(self, text: str) -> Reading:
        whole = self.whole(text)
        clauses = [clause for clause in clauses_of(text, whole.words, self._reader) if not clause.bare]
        views = (clause.masked(name=name) for clause in clauses for name in (False, True))
        return Reading(whole, clauses, list(dict.fromkeys(views)))

    def rank(self, reading: Reading, vectors: Matrix | None) -> list[Candidate]:
        """Every clause's readings as each of the best few targets, best first."""
        matcher = self._semantic if self._semantic and vectors is not None else self._lexical
        scores = dict(zip(reading.sentences, matcher.scores(reading.sentences, vectors), strict=True))
        candidates = []
        for clause in reading.clauses:
            plain, named = scores[clause.masked(name=False)], scores[clause.masked(name=True)]
            nobody = NOBODY * max(float(plain[-1]), 0)
            for label in np.argsort(-np.maximum(plain, named)[:-1])[:SHORTLIST]:
                likeness = Likeness(float(plain[label]) - nobody, float(named[label]) - nobody)
                if found := read_as(self.targets[label], clause, reading.whole, likeness):
                    candidates.append(found)
        candidates = [each for each in candidates if not any(_overrules(other, each) for other in candidates)]
        candidates.sort(key=lambda each: -each.score)
        kept = list(dict.fromkeys(each.target for each in candidates))[:SHORTLIST]
        return [each for each in candidates if each.target in kept]

    def _as_said(self, target: Target, example: str) -> str:
        """An example in the form that `Clause.masked` gives a request."""
        # A large amount looks like a code, so half of the examples show it as one.
        large = zlib.crc32(example.encode()) % 2
        masks = {Shape.CODE: CODE_MASK, Shape.NUMBER: NUMBER_MASK, Shape.ITEMS: f"{NUMBER_MASK} {NAME_MASK}"}
        fills = {each.name: masks.get(each.shape, NAME_MASK) for each in target.parameters}
        fills |= {each.name: CODE_MASK for each in target.parameters if large and each.schema.get("exact")}
        fills |= {each.name: str(each.schema["enum"][0]) for each in target.parameters if each.schema.get("enum")}
        filled = SLOT.sub(lambda slot: fills.get(slot[1], NAME_MASK), example.lower())
        return with_plain_counts(" ".join(w.text for w in self._vocabulary.read(filled) if w.kind is not Kind.MARK))


def _overrules(part: Candidate, whole: Candidate) -> bool:
    """In "they do not want it, so drop it", the negation belongs to the remark and not to the instruction."""
    within = whole.start <= part.start and part.end <= whole.end and part.target == whole.target
    return within and whole.withheld == "forbidden" and not part.withheld and not part.missing


def _without_values(target: Target, example: str) -> str | None:
    """The example as it is said once its subject has been named: "the weather" for "the weather in {town}"."""
    slots = SLOT.findall(example)
    if len(slots) != 1 or not any(each.required and each.name == slots[0] for each in target.parameters):
        return None
    subject = rf"(?:\b(?:the|an?) )?(?:\b{slots[0]} )?\{{{slots[0]}\}}"
    shorter = re.sub(rf" (?:{'|'.join(sorted(PREPOSITIONS))}) {subject}\W*$", "", example, flags=re.I)
    return re.sub(subject, "it", shorter, flags=re.I)
