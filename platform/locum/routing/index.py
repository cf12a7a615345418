"""What is learnt from the targets' examples, and how a message is ranked against it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locum.contract.base import Frozen
from locum.contract.errors import LocumError
from locum.contract.skill import PHRASE_SLOT
from locum.llm.embedder import Matrix
from locum.routing.candidates import Candidate, Likeness, read_as
from locum.routing.clauses import Clause, clauses_of
from locum.routing.doubts import MISSING
from locum.routing.english import cues
from locum.routing.english.grammar import is_a_plain_verb, lemmas
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    COMMON_WORDS,
    ELSEWHERE,
    FUNCTION_WORDS,
    QUESTION_WORDS,
    REQUESTING,
    SMALL_TALK,
)
from locum.routing.english.words import keys, singular, stem
from locum.routing.lessons import MAX_OPTIONS, lessons
from locum.routing.lexicon import Vocabulary
from locum.routing.mentions import MentionReader
from locum.routing.names import KNOWN, STRAYS, Recogniser
from locum.routing.scorer import Fit, Matcher
from locum.routing.target import BEYOND, Shape, Target, wording_of
from locum.routing.words import Kind, Word

SHORTLIST = 8
NOBODY = 0.5
"""The share of its likeness to small talk that a clause's score loses."""
TAKEN = 0.55
"""Small talk that is this like an example is that skill's business after all."""
REFUSED = 0.03
"""The share of the examples, each left out in turn, that may fall below the floor."""
KEYWORD = 0.3
LEAST_LEFT = 0.4
LIKE_THE_UNSERVED = 0.35
FLOORS = (0.1, 0.2)
"""A few examples say little about their spread, and many that are nearly alike overstate it."""


class Matches(Frozen):
    candidates: tuple[Candidate, ...] = ()
    """Best first."""
    shortlist: tuple[str, ...] = ()
    """The likeliest targets, whether or not their arguments could be read."""
    floor: float = FLOORS[0]
    """The least score that is acted on."""
    small_talk: bool = False


@dataclass(frozen=True)
class Reading:
    whole: Clause
    clauses: list[Clause]
    sentences: list[str]
    """What has to be encoded: each clause, with and without its name masked, and with values for its pronoun."""


class _Model:
    def __init__(
        self,
        examples: Sequence[str],
        labels: Sequence[int],
        nobody: int,
        vectors: Matrix | None,
        earlier: Sequence[Fit] = (),
    ) -> None:
        self.matcher = Matcher(examples, labels, vectors, earlier)
        self._held_out = np.sort(self.matcher.held_out[np.array(labels) != nobody])
        self.floor = float(np.clip(np.quantile(self._held_out, REFUSED) if len(self._held_out) else 0, *FLOORS))

    def confidence(self, score: float) -> float:
        """The share of the examples that score no higher when they are left out."""
        return round(float(np.searchsorted(self._held_out, score)) / max(len(self._held_out), 1), 2)


class Index:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = tuple(targets)
        self._by_key = {target.key: target for target in targets}
        self._vocabulary = Vocabulary(
            PHRASE_SLOT.sub(" ", each) for t in targets for each in (*t.examples, *t.phrases, *_terms(t))
        )
        self._reader = MentionReader([parameter for target in targets for parameter in target.parameters])
        labelled = lessons(targets, self._vocabulary)
        self._own = len(labelled)
        claimed = {sentence for sentence, _ in labelled}
        plain = (clause.masked(name=False) for text in (*SMALL_TALK, *ELSEWHERE) for clause in self.read(text).clauses)
        labelled += [(sentence, len(targets)) for sentence in dict.fromkeys(plain) if sentence not in claimed]
        self.examples = [sentence for sentence, _ in labelled]
        self._labels = [label for _, label in labelled]
        self._semantic: _Model | None = None
        self._keywords = {label: _own_words(each, targets) for label, each in enumerate(targets) if each.keywords}

    @property
    def encoded(self) -> bool:
        return self._semantic is not None

    @property
    def has_lexical(self) -> bool:
        return "lexical" in vars(self)

    @cached_property
    def phrase_stems(self) -> frozenset[str]:
        return frozenset(word for target in self.targets for word in target.phrase_stems)

    @cached_property
    def amount_names(self) -> frozenset[str]:
        fields = (field for target in self.targets for each in target.parameters for field in (each, *each.fields))
        return frozenset(each.name for each in fields if each.shape is Shape.NUMBER and each.required)

    @cached_property
    def lexical(self) -> _Model:
        return _Model(self.examples, self._labels, len(self.targets), None)

    def learn(self, vectors: Matrix, earlier: Sequence[Fit] = ()) -> list[Fit]:
        """Take the encoder's vectors for `examples`. What this returns makes a later time quick."""
        nearest = (vectors[self._own :] @ vectors[: self._own].T).max(axis=1, initial=0)
        kept = [*range(self._own), *(self._own + np.flatnonzero(nearest < TAKEN))]
        examples, labels = ([each[row] for row in kept] for each in (self.examples, self._labels))
        self._semantic = _Model(examples, labels, len(self.targets), vectors[kept], earlier)
        return self._semantic.matcher.fits

    def target(self, key: str) -> Target:
        if (found := self._by_key.get(key)) is None:
            raise LocumError(f"There is no longer a skill named {key}; please ask again.", code="unknown_skill")
        return found

    @cached_property
    def _openings(self) -> set[tuple[str, ...]]:
        """Examples that are their skill's name and then a text. An everyday word in that place is the text."""
        found = set()
        for target in self.targets:
            name = tuple(target.key.rpartition(".")[2].split("_"))
            texts = [each.name for each in target.parameters if each.shape is Shape.TEXT and each.name not in name]
            found |= {name for each in texts if name[1:] and f"{' '.join(name)} {{{each}}}" in target.examples}
        return found

    def whole(self, text: str) -> Clause:
        """A message read as one clause, for its values."""
        words = self._vocabulary.read(text)
        said = [place for place, word in enumerate(words) if word.kind is not Kind.MARK]
        if said and words[said[-1]].kind is Kind.COMMON and tuple(words[p].key for p in said[:-1]) in self._openings:
            words[said[-1]] = replace(words[said[-1]], kind=Kind.NOVEL)
        for place in (place for place in said[1:] if self._names_a_class(words, place)):
            words[place] = replace(words[place], kind=Kind.NOVEL, capital=singular(words[place].key) in self._classes)
        return Clause(0, len(words), text, tuple(words), tuple(self._recogniser(text, words, 0, len(words))), True)

    @property
    def _recogniser(self) -> Recogniser:
        return Recogniser(self._reader, KNOWN.get(), STRAYS.get())

    @cached_property
    def _classes(self) -> dict[str, frozenset[str]]:
        """The values that a search's schema gives as examples, each with the nouns that may follow it."""
        searches = (each for target in self.targets for each in target.parameters if each.searches)
        return {
            singular(str(value).lower()): each.after - FUNCTION_WORDS
            for each in searches
            for value in each.schema.get("examples", ())
        }

    def _names_a_class(self, words: Sequence[Word], place: int) -> bool:
        """As "books" does in "which books have we?", where the examples know "book" only as a verb."""
        word, after = words[place], [each.key for each in words[place + 1 : place + 2] if each.kind is not Kind.MARK]
        plural = word.key not in lemmas(word.key).get("NOUN", (word.key,))
        if (follows := self._classes.get(singular(word.key))) is not None:
            return not follows.isdisjoint(after) or (plural and words[place - 1].key in cues.BEFORE_A_PLURAL)
        asked_for = (
            plural
            and word.kind is Kind.DOMAIN
            and words[place - 1].key in cues.BEFORE_A_CLASS
            and AUXILIARIES.issuperset(after)
        )
        return asked_for and not any(
            word.key in each.stems | each.phrase_stems | each.fact_stems for each in self.targets
        )

    def read(self, text: str) -> Reading:
        whole = self.whole(text)
        clauses = [clause for clause in clauses_of(text, whole.words, self._recogniser) if not clause.bare]
        views = [clause.masked(name=name) for clause in clauses for name in (False, True)]
        views += [view for clause in clauses for view in clause.referred().values()]
        plain = " ".join(word.text for word in whole.words if word.kind is not Kind.MARK).lower()[:1000] or "?"
        # The message as it stands is for the shortlist, since masks hide all of one in another language.
        return Reading(whole, clauses, [*dict.fromkeys(view for view in views if view != plain), plain])

    def _cues(self, clause: Clause) -> Matrix:
        """What each target gains from its keywords."""
        said, gains = {stem(word.key) for word in clause.words}, np.zeros(len(self.targets) + 1, np.float32)
        for label, own in self._keywords.items():
            gains[label] = KEYWORD * min(len(own & said), 2)
        return gains

    def rank(self, reading: Reading, vectors: Matrix | None, among: Collection[str] | None = None) -> Matches:
        """Every clause's readings as each of the best few targets, or of those `among` them."""
        model, count = self._semantic if self._semantic and vectors is not None else self.lexical, len(self.targets)
        scores = np.zeros((len(reading.sentences), count + 1), np.float32)
        found = model.matcher.scores(reading.sentences, vectors)
        scores[:, : found.shape[1]] = found
        if among is not None:
            scores[:, :count][:, [target.key not in among for target in self.targets]] = -np.inf
        by_sentence, candidates = dict(zip(reading.sentences, scores, strict=True)), []
        for clause in reading.clauses:
            plain, named = by_sentence[clause.masked(name=False)], by_sentence[clause.masked(name=True)]
            nobody = NOBODY * max(float(plain[-1]), 0)
            cued = self._cues(clause)
            plain, named = plain + cued + nobody * (cued > 0), named + cued + nobody * (cued > 0)
            named = self._given_its_kind(named, clause)
            referred = {shape: by_sentence[view] for shape, view in clause.referred().items()}
            readings = []
            for label in np.argsort(-np.max([plain, named, *referred.values()], axis=0)[:-1])[:SHORTLIST]:
                meant = {shape: float(each[label]) - nobody for shape, each in referred.items()}
                likeness = Likeness(float(plain[label]) - nobody, float(named[label]) - nobody, meant)
                if read := read_as(self.targets[label], clause, reading.whole, likeness):
                    readings.append(read.model_copy(update={"confidence": model.confidence(read.score)}))
            candidates += self._unless_beyond(clause, readings, reading.clauses)
        candidates = [each for each in candidates if not any(_overrules(other, each) for other in candidates)]
        candidates = [each for each in candidates if not any(_completes(other, each) for other in candidates)]
        candidates.sort(key=lambda each: -each.score)
        best = scores[:, :count].max(axis=0)
        likely = [self.targets[label].key for label in np.argsort(-best)[:SHORTLIST] if np.isfinite(best[label])]
        likely = [key for key in likely if key != BEYOND]
        sure = [each.target for each in candidates if each.score >= model.floor]
        shortlist = tuple(dict.fromkeys([*sure, *likely]))[:SHORTLIST]
        kept = tuple(each for each in candidates if each.target in shortlist)
        return Matches(
            candidates=kept, shortlist=shortlist, floor=round(model.floor, 3), small_talk=scores[-1, -1] > 0.5
        )

    def _given_its_kind(self, scores: Matrix, clause: Clause) -> Matrix:
        """The mask hides a name's kind. The skills which that rules out leave their share of the score to the rest."""
        if not (name := clause.name) or not name.kind or clause.refers_back:
            return scores
        texts = (
            [p for each in t.parameters for p in (each, *each.fields) if p.shape is Shape.TEXT] for t in self.targets
        )
        fits = np.array([*(any(map(name.may_be_for, each)) - 0.5 if each else 0 for each in texts), 0])
        left = max(1 - float(np.clip(scores[fits < 0], 0, 1).sum()), LEAST_LEFT)
        return np.where((fits > 0) & (scores < 1), np.minimum(scores / left, 1), scores).astype(np.float32)

    def _unless_beyond(
        self, clause: Clause, readings: Sequence[Candidate], clauses: Sequence[Clause]
    ) -> list[Candidate]:
        """A piece that is most like a request which nobody serves keeps its nearest reading, to be declined.

        It has to have a word or a pair of words of those requests that the nearest skill lacks.
        """
        served = sorted((e for e in readings if e.target != BEYOND), key=lambda e: -e.score - MISSING * bool(e.missing))
        beyond = next((each for each in readings if each.target == BEYOND and each.score >= LIKE_THE_UNSERVED), None)
        if not (beyond and served) or served[0].score + MISSING * bool(served[0].missing) > beyond.score:
            return served
        near = (
            e
            for e in served
            if e.score + MISSING * bool(e.missing and e is served[0]) > LIKE_THE_UNSERVED / (1 + (e is served[0]))
        )
        its_own = self.target(BEYOND).wording.difference(*(self.target(each.target).wording for each in near))
        joined = any(clause.start <= each.start < each.end <= clause.end for each in clauses if each is not clause)
        if joined or its_own.isdisjoint(wording_of([word.key for word in clause.words])):
            return served
        return [beyond.model_copy(update={"target": served[0].target, "calls": ({},), "withheld": "beyond"})]


def _terms(target: Target) -> list[str]:
    options = [str(value) for each in target.parameters for value in each.schema.get("enum", ())[:MAX_OPTIONS]]
    return [each.replace("_", " ") for each in (*options, *target.facts, *target.keywords)]


def _own_words(target: Target, targets: Sequence[Target]) -> set[str]:
    others = (each for each in targets if each.key.partition(".")[0] != target.key.partition(".")[0])
    taken = {stem(key) for each in others for text in (*each.examples, each.description) for key in keys(text)}
    return {
        stem(key) for text in target.keywords for key in keys(text) if key not in FUNCTION_WORDS | COMMON_WORDS
    } - taken


def _completes(whole: Candidate, part: Candidate) -> bool:
    """A change is not asked for without its values, where more of the message reads as that change with them."""
    inside = whole.start <= part.start and part.end <= whole.end
    if (
        inside
        and whole.writes
        and not part.writes
        and part.text in str(whole.calls)
        and whole.score > LIKE_THE_UNSERVED
    ):
        first = keys(part.text)[0]  # Nor is a piece of its note a request, unless it opens as one.
        return not (first in QUESTION_WORDS | AUXILIARIES | REQUESTING or is_a_plain_verb(first))
    # In "Ada paid 5, check 4711", the last piece asks for no check.
    if (
        inside
        and whole.writes
        and whole.score > LIKE_THE_UNSERVED
        and not (part.writes or whole.missing or whole.withheld)
    ):
        cued = {value for value in whole.calls[0].values() if isinstance(value, str) and value.isdecimal()}
        return any(type(value) is int and str(value) in cued for value in part.calls[0].values())
    within = inside and part.target == whole.target
    return within and part.writes and bool(part.missing) and not (whole.missing or whole.withheld or part.withheld)


def _overrules(part: Candidate, whole: Candidate) -> bool:
    """In "they do not want it, so drop it", the negation belongs to the remark and not to the instruction.

    Nor does a longer reading swallow a request that nobody serves.
    """
    inside = whole.start <= part.start and part.end <= whole.end and whole.withheld != "beyond"
    if (
        inside
        and part.withheld == "beyond"
        and not part.is_a_remark
        and whole.end - whole.start > part.end - part.start
    ):
        return part.text not in str(whole.calls)
    within = inside and part.target == whole.target
    return (
        within
        and whole.withheld == "forbidden"
        and part.withheld in (None, "unplaced")
        and {*part.missing} <= {*whole.missing}
    )
