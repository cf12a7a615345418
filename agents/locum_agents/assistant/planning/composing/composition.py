"""With no chat model, build a plan of several steps from the kinds of things and the phrases that skills declare.

Each phrase is replaced by "it". What is left is matched as any request is, and the argument that it then lacks is
filled from the read that the phrase stands for.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from locum.contract.turn import StepAnswer
from locum.plan.checker import flaws
from locum.plan.model import Ask, Errand, Plan, own_answer
from locum.routing.english.candidates import Candidate
from locum.routing.english.operators import Part, parts_of
from locum.routing.english.references import with_its_noun
from locum.routing.leftovers import LIKE_AN_EXAMPLE, Reckoning, account
from locum.routing.phrases import Thing
from locum.routing.router import Ranking, choose, rivals
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.composing.binding import bound, with_the_amount_named, without_its_likeness
from locum_agents.assistant.planning.composing.lookups import Lookups, TwoLists, Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses
from locum_agents.assistant.planning.errands import with_errands
from locum_agents.assistant.planning.references import things_in_mind
from locum_agents.assistant.store.memory import LEFT_UNDONE, Memory

MAX_WORDS = 120
MAX_PARTS = 5
SOUND = 0.6
WORDED_ALIKE = 0.85
PLAINLY = 0.1
"""How much better the plain reading has to be than the composed one."""

T = TypeVar("T")
Ranked = Generator[str, Ranking, T]
"""Work that yields each text which it needs ranked. It does no I/O of its own, so it can run in any thread."""


class _NoFit(Exception):
    """The phrases do not explain the message, so it is read as it stands."""


@dataclass(frozen=True)
class Composed:
    plan: Plan
    accounts: list[Reckoning]


@dataclass
class Composer:
    directory: Directory
    memory: Memory
    recall: Callable[[Ranking], Ranking]
    """Fills in what earlier turns have named."""

    def compose(self, plan: Plan, words: str, plain: Sequence[Candidate]) -> Ranked[Composed | None]:
        """None if the message needs no more than the `plain` readings."""
        whole = self.directory.index.whole(words)
        if (
            whole.is_cut
            or len(whole.words) > MAX_WORDS
            or any(word.quoted and not word.capital for word in whole.words)
        ):
            return None
        meanings = Meanings(
            self.directory, things_in_mind(self.memory, words, self.directory), self.memory.listed_by, whole
        )
        asked = [each.target for turn in self.memory.recent[-1:] for each in turn.requests]
        reworded = with_the_amount_named(meanings, with_its_noun(words) if self.memory.listed else words, asked)
        parts = list(islice(parts_of(reworded, meanings.is_a_condition), MAX_PARTS + 1))
        if len(parts) > MAX_PARTS or (self._is_a_playbook(words, plain) and any(each.condition for each in parts)):
            return None
        if parts == [Part(words)] and _is_complete(plain) and not meanings.rewritten(words).at:
            return None
        lookups, accounts, needed = Lookups(plan, self.directory), list[Reckoning](), False
        refusal = Composed(
            plan.saying(*map(_unchecked, dict.fromkeys(each.condition for each in parts if each.condition))), []
        )
        try:
            for part in parts:
                needed |= yield from self._add(part, lookups, meanings, plain, accounts)
        except (_NoFit, TwoLists):
            return refusal if refusal.plan.own and any(each.writes and not each.withheld for each in plain) else None
        if _may_escape_its_condition(lookups.plan, parts, self.directory):
            return refusal
        plan = lookups.plan
        if not (needed or reworded not in (words, with_its_noun(words))) or flaws(plan, self.directory.signatures):
            return None
        # One playbook, asked of one thing, has a verdict.
        told = {step.playbook if not (step.each or step.tests) else None for step in plan.steps if not step.quiet}
        once = len({step.name for step in plan.steps}) == len(plan.steps) and len(told) == 1 and not plan.own
        return Composed(plan.changed(playbook=told.pop() if once else None), accounts)

    def _is_a_playbook(self, words: str, plain: Sequence[Candidate]) -> bool:
        """A playbook may have the condition built in."""
        if (
            len(plain) != 1
            or plain[0].withheld
            or plain[0].target not in self.directory.playbooks
            or not plain[0].writes
        ):
            return False
        found = account(words, plain, self.directory.index, ())
        return bool(found.kept) and not (found.undone or found.passed_over)

    def _add(
        self, part: Part, lookups: Lookups, meanings: Meanings, plain: Sequence[Candidate], accounts: list[Reckoning]
    ) -> Ranked[bool]:
        """Whether it took more than a plain reading gives."""
        meanings.note(each.thing.of for each in meanings.tests(part.condition, ()) or () if each.thing.of)
        sentence = without_its_likeness(meanings, meanings.rewritten(part.text))
        if not (sentence.at or part.condition or self._suffices(part.text, plain)):
            sentence = meanings.without_its_code(sentence)
        readings, found = yield from self._read(sentence, meanings)
        spoken = {offset for _, given in readings for offset in given.spoken}
        loose = {offset: thing for offset, thing in sentence.at.items() if offset not in spoken}
        uses = [(path, use) for _, given in readings for path, use in given.by_path.items()]
        drawn = {thing for thing in loose.values() if any(use.thing.draws_on(thing) for _, use in uses)}
        if any(not thing.phrase or (thing not in drawn and sentence.is_asked_about(at)) for at, thing in loose.items()):
            raise _NoFit
        if sentence.like and not any(sentence.like in given.words for _, given in readings):
            raise _NoFit
        if not part.condition and _is_no_better(sentence, found, plain):
            raise _NoFit
        found = sentence.restored(found, [*(word for _, given in readings for word in given.words), *sentence.names])
        if part.text and not (readings or loose):
            # It may only say what the next part is about.
            lends = not part.condition and bool(sentence.whole.mentions)
            found = replace(found, passed_over=(part.text,)) if lends else replace(found, undone=(part.text,))
            meanings.note_names(sentence.whole)
        accounts.append(found)
        needed = bool(part.condition) or any(len(use.thing.values) != 1 or len(path) > 1 for path, use in uses)
        for thing in loose.values():
            assert thing.phrase is not None
            same = any(each.target == thing.phrase.target and not each.missing for each in plain)
            listed = same and not thing.phrase.gives.selects and not sentence.implied
            needed |= not listed
            self._answer(thing, lookups, only_its_source=listed or (thing in drawn and not thing.phrase.gives.selects))
        # A read beside a change goes ahead whatever the condition.
        governed = [each for each in found.kept if each.writes] or found.kept
        for reading, given in readings:
            tests = self._tests(part if reading in governed else Part(""), sentence, reading, given, meanings)
            if tests is None:
                lookups.plan = lookups.plan.saying(_unchecked(part.condition))
            else:
                self._ask(reading, given, tests, part, lookups)
            meanings.note(meanings.things_of(reading, given))
        meanings.heard.append(part.text)
        return needed

    def _suffices(self, text: str, plain: Sequence[Candidate]) -> bool:
        sure = [each for each in plain if not each.missing and each.score >= LIKE_AN_EXAMPLE]
        whole = len(plain) == 1 and text.startswith(plain[0].text) and plain[0].start == 0
        return bool(sure) and not (
            whole and account(text, sure, self.directory.index, self.directory.phrasebook.kinds).unexplained
        )

    def _read(self, sentence: Sentence, meanings: Meanings) -> Ranked[tuple[list[tuple[Candidate, Uses]], Reckoning]]:
        ranking = yield sentence.text
        filled = [bound(meanings, each, sentence) for each in ranking.candidates if sentence.asks_in(each)]
        uses = {(each.target, each.start, each.end): found for each, found in filled}
        ranking = self.recall(ranking.model_copy(update={"candidates": tuple(each for each, _ in filled)}))
        found = account(sentence.text, choose(ranking), self.directory.index, meanings.kinds)
        if any(each.withheld or (each.writes and rivals(each, ranking)) for each in found.kept):
            raise _NoFit
        return [(each, uses[each.target, each.start, each.end]) for each in found.kept], found

    def _tests(
        self, part: Part, sentence: Sentence, reading: Candidate, given: Uses, meanings: Meanings
    ) -> list[Use] | None:
        own = meanings.things_of(reading, given)
        tests = meanings.tests(part.condition, own, negated=part.negated, about=part.text, agent=reading.target)
        filters = [each for offset in given.spoken for each in sentence.filters.get(offset, ())]
        return None if tests is None else [*filters, *tests]

    def _ask(self, reading: Candidate, given: Uses, tests: Sequence[Use], part: Part, lookups: Lookups) -> None:
        if not (given.by_path or tests):
            errands = [Errand(target=reading.target, arguments=each, text=reading.text) for each in reading.calls]
            lookups.plan = with_errands(lookups.plan, errands, self.directory)
            return
        done = "proposed" if reading.writes else "looked up"
        holds = "is so" if part.negated else "is not so"
        why = f"this {holds}: \u201c{part.condition}\u201d" if part.condition else "none of them fits"
        for test in (each for each in tests if not each.thing.plural):
            lookups.show(test.thing)
        for call in reading.calls:
            lookups.ask(
                reading.target,
                call,
                given.by_path,
                tests,
                text=part.text,
                otherwise=f"Nothing was {done}, since {why}.",
            )

    def _answer(self, thing: Thing, lookups: Lookups, *, only_its_source: bool) -> None:
        """The user asks for the thing itself."""
        assert thing.phrase is not None
        gives, reads = thing.phrase.gives, self.directory.reads_of(thing.kind, thing.phrase.target)
        if gives.numeric:
            lookups.tell(thing)
        elif only_its_source or gives.is_a_fact or not reads or (gives.plural and not gives.selects):
            lookups.show(thing)
        else:
            lookups.ask(reads[0].key, {}, {(reads[0].required[0],): Use(thing)})


def _is_complete(plain: Sequence[Candidate]) -> bool:
    """Whether it is one read that is worded like an example, with its values in its own words."""
    return len(plain) == 1 and plain[0].score >= WORDED_ALIKE and not (plain[0].doubts or plain[0].writes)


def _may_escape_its_condition(plan: Plan, parts: Sequence[Part], directory: Directory) -> bool:
    """In "Book it. Only do so if there is room.", the condition stands apart from the change that it governs."""
    changes = {key for key, target in directory.targets.items() if target.writes}
    writes = [step for step in plan.steps if isinstance(step.work, Ask) and step.work.skill in changes]
    free = {step.names for step in writes if not step.tests}
    guarded = {step.names for step in writes if step.tests}
    return (
        bool(free)
        and any(each.condition for each in parts)
        and (not any(step.tests for step in plan.steps) or bool(free & guarded))
    )


def _is_no_better(sentence: Sentence, found: Reckoning, plain: Sequence[Candidate]) -> bool:
    """ "Which models do we sell?" asks no more than the read behind its phrase answers."""
    users = [each for each in found.kept if sentence.offsets_in(each)]
    weak = any(each in found.unexplained or each.score < LIKE_AN_EXAMPLE for each in users)
    sources = {each.phrase.target for each in sentence.at.values() if each.phrase and not each.phrase.gives.selects}
    best = max((each.score for each in plain if each.target in sources and not each.missing), default=0)
    if weak and (best or not all(each.phrase for each in sentence.at.values())):
        return True
    return bool(best and found.kept) and all(
        each.score < min(best - PLAINLY, SOUND) or each.target in sources for each in found.kept
    )


def _unchecked(condition: str) -> StepAnswer:
    message = f"I cannot check whether \u201c{condition}\u201d, so I have done nothing that depends on it."
    return own_answer("", {}, f"{message} Ask for that on its own, if you still want it.", reason=LEFT_UNDONE)
