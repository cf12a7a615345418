"""Rank a message, by meaning if the encoder answers and by words if not, and decide which readings to act on."""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import permutations
from typing import Protocol

from pydantic import Field

from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.contract.usage import Usage
from locum.llm.embedder import Embedder
from locum.routing.candidates import Candidate
from locum.routing.index import Index, Matches
from locum.routing.scorer import Fit
from locum.routing.target import Target
from locum.service.background import aside
from locum.service.readers import reading_of

log = logging.getLogger(__name__)

RETRY_SECONDS = 10
LEXICAL_NOTICE = "The encoder is not available, so routing fell back to lexical matching, which is less accurate."
LEARNING_NOTICE = "I am still learning some new skills. If this is for one of those, ask again in a minute."
CLOSE = {False: 0.02, True: 0.1}
"""How near another reading of the same words must be for the two to be in doubt: for reads, and for writes."""
MAX_CLASHES = 3
FURTHER = 0.3
"""What each further request has to earn, so that a passing remark does not become one."""


class Ranking(Matches):
    usage: Usage = Usage()
    notices: tuple[str, ...] = ()
    unfilled: tuple[Candidate, ...] | None = Field(default=None, exclude=True)
    """The candidates before an earlier turn supplied what they lacked."""

    def before_recall(self) -> "Ranking":
        return self.model_copy(update={"candidates": self.unfilled or self.candidates})


class Shelf(Protocol):
    """Where fits are kept from one start to the next."""

    async def load(self) -> Sequence[Fit]: ...

    async def keep(self, fits: Sequence[Fit]) -> None: ...


class Router:
    def __init__(
        self, targets: Sequence[Target], embedder: Embedder | None, identity: IdentityClient, shelf: Shelf | None = None
    ) -> None:
        self.targets = targets
        self.outdated = False
        """Whether another is being prepared, with skills that this one lacks."""
        self._shelf = shelf
        self._embedder = embedder
        self._identity = identity
        self._encoding, self._fitting = asyncio.Lock(), asyncio.Lock()
        self._failed_at = -math.inf

    @cached_property
    def index(self) -> Index:
        """A specialist that gets only typed calls never needs it."""
        return Index(self.targets)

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
                earlier = await self._shelf.load() if self._shelf else ()
                fits = await aside(lambda: self.index.learn(vectors, earlier))
                if self._shelf:
                    await self._shelf.keep(fits)

    async def rank(self, text: str, credentials: Credentials, among: Collection[str] | None = None) -> Ranking:
        if not self.index.targets:
            return Ranking()
        ranking = await self._rank(text, credentials, among)
        lost = self.outdated and not choose(ranking)
        return ranking.model_copy(update={"notices": (*ranking.notices, LEARNING_NOTICE)}) if lost else ranking

    async def _rank(self, text: str, credentials: Credentials, among: Collection[str] | None) -> Ranking:
        reading = await reading_of(text, lambda: self.index.read(text))
        await self.prepare()
        if self._embedder and self.index.encoded:
            try:
                token = await credentials.token(self._embedder.audience)
                vectors, tokens = await self._embedder.embed(reading.sentences, token)
            except LocumError as error:
                log.warning("The request could not be encoded: %s", error.message)
            else:
                credentials.usage += (usage := Usage(embedding_calls=1, tokens=tokens))
                matches = await reading_of(text, lambda: self.index.rank(reading, vectors, among))
                return Ranking(**dict(matches), usage=usage)
        if not self.index.has_lexical:
            async with self._fitting:
                await aside(lambda: self.index.lexical)
        matches = await reading_of(text, lambda: self.index.rank(reading, None, among))
        return Ranking(**dict(matches), notices=(LEXICAL_NOTICE,))


def choose(matches: Matches) -> list[Candidate]:
    """The best set of readings that do not overlap, in the order of the message."""
    candidates = list(matches.candidates)
    for _ in range(MAX_CLASHES):
        chosen = _best(candidates, matches.floor)
        if not (clashing := [each for pair in permutations(chosen, 2) if _clash(*pair) for each in pair]):
            break
        lost = min(clashing, key=lambda each: each.score)
        candidates = [each for each in candidates if (each.target, each.calls) != (lost.target, lost.calls)]
    # What one sentence forbids, another does not ask for.
    forbidden = [(each.target, each.calls) for each in chosen if each.withheld == "forbidden"]
    # Nor is the rest of "undo the loan to Ada, card 4711" a request for that loan.
    undone = {(each.target, each.end + 1) for each in chosen if each.withheld == "reversed"}
    chosen = [
        each
        for each in chosen
        if not (each.borrowed and {(each.target, each.start), (each.target, each.start + 1)} & undone)
    ]
    return [each for each in chosen if each.withheld or (each.target, each.calls) not in forbidden]


def _clash(borrower: Candidate, other: Candidate) -> bool:
    """A name or a code is one kind of thing throughout a message, so it is not lent to be another."""
    lent = {borrower.calls[0][name]: name for name in borrower.borrowed if name in borrower.calls[0]}
    names = ((name, value) for call in other.calls for name, value in call.items() if isinstance(value, str))
    coded = {str(value) for value in lent if isinstance(value, int)}
    return any(value in coded or (lent.get(value, name) != name and not value[:1].isdigit()) for name, value in names)


def _best(candidates: Sequence[Candidate], floor: float) -> list[Candidate]:
    best: dict[int, tuple[float, list[Candidate]]] = {0: (0.0, [])}
    for candidate in sorted(candidates, key=lambda each: each.end):
        if candidate.score <= FURTHER:
            continue
        total, chosen = max((entry for end, entry in best.items() if end <= candidate.start), key=lambda e: e[0])
        total += candidate.score - FURTHER
        if total > best.get(candidate.end, (0.0, []))[0]:
            best[candidate.end] = (total, [*chosen, candidate])
    _, chosen = max(best.values(), key=lambda entry: entry[0])
    if chosen:
        return [_rebound(each, chosen) for each in chosen]
    top = max(candidates, key=lambda each: each.score, default=None)
    return [top] if top and top.score >= floor else []


def _rebound(candidate: Candidate, chosen: Sequence[Candidate]) -> Candidate:
    """A pronoun does not mean a name that another request has taken as a different kind of thing."""
    taken = {
        str(value): name
        for each in chosen
        for call in each.calls
        for name, value in call.items()
        if name not in each.borrowed
    }
    meant = {
        name: min(options, key=lambda option: (taken.get(str(option), name) != name, str(option) not in taken))
        for name, options in candidate.borrowed.items()
    }
    return candidate.model_copy(update={"calls": tuple(call | meant for call in candidate.calls)})


def rivals(chosen: Candidate, matches: Matches) -> list[Candidate]:
    """Other readings of the same words that are about as good."""
    found = {
        each.target: each
        for each in reversed(matches.candidates)
        if (each.start, each.end) == (chosen.start, chosen.end)
        and each.target != chosen.target
        and not each.withheld
        and each.score >= max(matches.floor, chosen.score - CLOSE[chosen.writes or each.writes])
    }
    return sorted(found.values(), key=lambda each: -each.score)[:2]
