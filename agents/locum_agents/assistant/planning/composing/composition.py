"""With no chat model, build a plan of several steps from the kinds of things and the phrases that skills declare.

Each phrase is replaced by "it". What is left is matched as any request is, and the argument that it then lacks is
filled from the read that the phrase stands for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from locum.contract.turn import StepAnswer
from locum.plan.checker import flaws
from locum.plan.model import Ask, Errand, Plan, own_answer
from locum.routing.accounting.leftovers import Reckoning, account
from locum.routing.accounting.nearness import LIKE_AN_EXAMPLE, is_ruled_out, is_worded_as, tells
from locum.routing.candidates import Candidate
from locum.routing.doubts import MISSING
from locum.routing.english import cues
from locum.routing.english.operators import TOTAL, Part, has_a_condition, is_idle, parts_of
from locum.routing.english.references import with_plain_words, with_what_was_counted
from locum.routing.english.stance import quotes_a_request
from locum.routing.english.vocabulary import QUANTIFIERS
from locum.routing.english.words import keys
from locum.routing.router import Ranking, choose, rivals
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.background import with_a_reason
from locum_agents.assistant.planning.composing.amounts import (
    sums_asked,
    with_amounts,
    with_the_amount_named,
    without_its_likeness,
)
from locum_agents.assistant.planning.composing.binding import bound
from locum_agents.assistant.planning.composing.conditions import ConditionReader
from locum_agents.assistant.planning.composing.lookups import Lookups, TwoLists, Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.composing.parts import Ranked, with_their_conditions, with_their_requests
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses
from locum_agents.assistant.planning.composing.telling import tell, tell_those_that_pass
from locum_agents.assistant.planning.errands import with_errands
from locum_agents.assistant.planning.referring.mind import counts_in_mind
from locum_agents.assistant.store.memory import LEFT_UNDONE, Memory

MAX_WORDS = 120
MAX_PARTS = 5
SOUND = 0.6
WORDED_ALIKE = 0.85
WORDED = 0.12
"""What a read gains when the words hold a phrase for one of its facts."""
PLAINLY = 0.1
"""How much better the plain reading has to be than the composed one."""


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
        if whole.is_cut or len(whole.words) > MAX_WORDS or quotes_a_request(whole.words):
            return None
        if plain and all(each.withheld == "beyond" and each.score > WORDED_ALIKE for each in plain):
            return None
        words = with_plain_words(whole, listed=bool(self.memory.listed))
        whole, recent = self.directory.index.whole(words), self.memory.recent[-1:]
        meanings = Meanings(self.directory, self.memory, whole)
        meanings.heard = [turn.message for turn in recent if len(turn.message.split()) <= MAX_WORDS]
        meanings.asked = [each.target for turn in recent for each in turn.requests]
        meanings.just_picked = [name for name, each in self.memory.subjects.items() if each.said and not each.age]
        meanings.counts = counts_in_mind(self.memory, self.directory)
        if not meanings.asked and (amount := meanings.last_amount(())) and amount.phrase:
            meanings.asked = [amount.phrase.target]
        if plain[1:] and plain[-1].missing and not (plain[-1].writes or has_a_condition(words)):
            listed = meanings.book.listed_by(plain[0].target, plain[0].calls[0])  # "What is late, and why?"
            meanings.note([listed] if listed and not (plain[0].missing or plain[0].calls[1:]) else [])
        parts = list(islice(parts_of(words, ConditionReader(meanings).is_one), MAX_PARTS + 1))
        if len(parts) > MAX_PARTS or (self._is_a_playbook(words, plain) and any(each.condition for each in parts)):
            return None
        if (
            parts == [Part(words)]
            and _is_complete(plain, len(whole.words))
            and not (meanings.rewritten(words).at or TOTAL.search(words) or cues.THAN in keys(words))
        ):
            return None
        parts = with_their_conditions(parts, ConditionReader(meanings), "".join(meanings.heard))
        lookups, accounts, needed = Lookups(plan, self.directory), list[Reckoning](), False
        refusal = Composed(
            plan.saying(*map(_unchecked, dict.fromkeys(each.condition for each in parts if each.condition))), []
        )
        try:
            for part in (yield from with_their_requests(parts, self.directory.index)):
                needed |= yield from self._add(part, lookups, meanings, plain, accounts)
        except (_NoFit, TwoLists):
            return refusal if refusal.plan.own and any(each.writes and not each.withheld for each in plain) else None
        if _may_escape_its_condition(lookups.plan, parts, self.directory):
            return refusal
        plan = lookups.plan
        if not needed or flaws(plan, self.directory.signatures):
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
        return bool(found.kept) and not (found.undone or found.passed_over or found.unserved)

    def _add(
        self, part: Part, lookups: Lookups, meanings: Meanings, plain: Sequence[Candidate], accounts: list[Reckoning]
    ) -> Ranked[bool]:
        """Whether it took more than a plain reading gives."""
        if part.condition and has_a_condition(part.text):
            raise _NoFit
        conditions = ConditionReader(meanings)
        tested = [each.thing for each in conditions.tests(part.condition) or ()]
        meanings.note(each.of for each in tested if each.of)
        if part.condition and not tested:
            meanings.note_names(self.directory.index.whole(part.condition))
        meanings.note(each for each in tested if each.phrase and each.phrase.gives.plural)
        meanings.asked = [each.phrase.target for each in tested if each.phrase] or meanings.asked
        # What a condition asks is answered, whatever becomes of the request that depends on it.
        for thing in (each for each in tested if not each.plural):
            lookups.show(thing)
        if tested and is_idle(part.text):
            return True
        text = with_the_amount_named(meanings, part.text, meanings.asked)
        if part.condition:
            text = with_what_was_counted(self.directory.index.whole(text), self.directory.index.whole(part.condition))
        sentence = without_its_likeness(meanings, meanings.rewritten(text, (), conditions.narrowing))
        if not (sentence.at or part.condition or self._suffices(part.text, plain)):
            sentence = meanings.without_its_code(sentence)
        readings, found = yield from self._read(sentence, meanings)
        spoken = {offset for _, given in readings for offset in given.spoken}
        loose = {offset: thing for offset, thing in sentence.at.items() if offset not in spoken}
        uses = [(path, use) for _, given in readings for path, use in given.by_path.items()]
        drawn = {thing for thing in loose.values() if any(use.thing.draws_on(thing) for _, use in uses)}
        unused = {at: thing for at, thing in loose.items() if thing not in drawn}
        asked_about = any(map(sentence.is_asked_about, unused)) and not meanings.only_shows_a_list(sentence)
        if asked_about or any(not (thing.phrase or sentence.filters.get(at)) for at, thing in unused.items()):
            raise _NoFit
        # A bound that has become no filter may have been meant to spare some records.
        if any(each.writes for each in found.kept) and sentence.has_a_bound:
            raise _NoFit
        sums = [each for reading, given in readings for each in sums_asked(meanings, reading, sentence, given)]
        if sentence.like and not any(sentence.like in given.words for _, given in readings):
            raise _NoFit
        if not (part.condition or sums) and (
            _is_no_better(sentence, found, plain) or self._is_plain(part, sentence, found, plain)
        ):
            raise _NoFit
        found = sentence.restored(found, [*(word for _, given in readings for word in given.words), *sentence.names])
        noted, found = with_a_reason([reading for reading, _ in readings], found, self.directory.index)
        found = replace(found, kept=tuple(noted))
        readings = [(reading, given) for reading, (_, given) in zip(noted, readings, strict=True)]
        if part.condition and not (tested or readings):
            lookups.plan = lookups.plan.saying(_unchecked(part.condition))
        if loose and not readings:
            unapplied = (
                " ".join(word.text for word in sentence.whole.words[at - 1 : at + 1]) for at in sentence.bounds
            )
            found = replace(found, undone=(*found.undone, *unapplied))
        if part.text and not (readings or loose):
            # It may only say what the next part is about.
            lends = not part.condition and bool(sentence.whole.mentions)
            found = replace(found, passed_over=(part.text,)) if lends else replace(found, undone=(part.text,))
            meanings.note_names(sentence.whole)
        accounts.append(found)
        needed = bool(part.condition or sums) or text != part.text or any(given.words for _, given in readings)
        needed |= any(len(use.thing.values) != 1 or len(path) > 1 for path, use in uses)
        for offset, thing in loose.items():
            if (filters := sentence.filters.get(offset)) and offset in unused:
                if not tell_those_that_pass(thing, filters, lookups):
                    raise _NoFit
                needed = True
                continue
            if thing.phrase is None or (offset in unused and sentence.is_background(offset)):
                continue
            calls = [
                call for each in plain if each.target == thing.phrase.target and not each.missing for call in each.calls
            ]
            same = any(thing.phrase.fixed in (None, *call.values()) for call in calls)
            sliced = thing.phrase.gives.plural and thing.phrase.picks
            listed = same and not (thing.phrase.gives.selects or sliced) and not sentence.implied
            needed |= not listed
            incidental = thing in drawn and not (
                thing.phrase.gives.selects
                and (thing.plural or thing.phrase.gives.numeric or thing.phrase.gives.picked_by)
            )
            tell(thing, lookups, only_its_source=listed or incidental)
        # A read beside a change goes ahead whatever the condition.
        governed = [each for each in found.kept if each.writes] or found.kept
        for reading, given in readings:
            tests = self._tests(part if reading in governed else Part(""), sentence, reading, given, meanings)
            if tests is None and not any(each.writes for each in (*plain, *found.kept)):
                # A look-up does no harm, so it is made either way.
                anyway = f"I cannot check whether \u201c{part.condition}\u201d, so I looked it up anyway."
                lookups.plan = lookups.plan.noting(*{anyway} - {*lookups.plan.notices})
                self._ask(reading, given, [], part, lookups)
            elif tests is None:
                lookups.plan = lookups.plan.saying(_unchecked(part.condition))
            else:
                self._ask(reading, given, tests, part, lookups)
            meanings.note(meanings.things_of(reading, given))
        for use, label in sums:
            lookups.tell(use, label)
        meanings.asked = [reading.target for reading, _ in readings] or meanings.asked
        meanings.heard.append(part.condition or part.text)
        return needed

    def _is_plain(self, part: Part, sentence: Sentence, found: Reckoning, plain: Sequence[Candidate]) -> bool:
        """Whether one read's examples have every word of it, so that what looks like a phrase is only their wording."""
        things = sentence.at.values()
        if (
            len(plain) != 1
            or not things
            or any(sentence.filters.values())
            or any(each.writes for each in (*plain, *found.kept))
        ):
            return False
        read, index = plain[0], self.directory.index
        picks = any(each.phrase and (each.phrase.picks or not each.phrase.needed) for each in things)
        if read.doubts or read.score < SOUND or picks or any(each.of and each.of.phrase for each in things):
            return False
        if found.kept and any(QUANTIFIERS.intersection(keys(each.said)) for each in things):
            return found.kept[0].score < read.score and all(
                each.phrase and each.phrase.target != read.target for each in things
            )
        return len(found.kept) < 2 and is_worded_as(index.whole(part.text), index.target(read.target), wholly=True)

    def _suffices(self, text: str, plain: Sequence[Candidate]) -> bool:
        sure = [each for each in plain if not each.missing and each.score >= LIKE_AN_EXAMPLE]
        whole = len(plain) == 1 and text.startswith(plain[0].text) and plain[0].start == 0
        return bool(sure) and not (
            whole and account(text, sure, self.directory.index, self.directory.phrasebook.kinds).unexplained
        )

    def _read(self, sentence: Sentence, meanings: Meanings) -> Ranked[tuple[list[tuple[Candidate, Uses]], Reckoning]]:
        ranking = yield sentence.text
        meant = (each for each in ranking.candidates if sentence.asks_in(each) and (each.writes or not sentence.like))
        meant = (
            each for each in meant if not sentence.takes_a_code_for_an_amount(each, self.directory.targets[each.target])
        )
        meant = (each for each in meant if not meanings.only_shows_a_list(sentence, each))
        filled = [bound(meanings, each, sentence) for each in meant]
        uses = {(each.target, each.start, each.end): found for each, found in filled}
        ranking = self.recall(ranking.model_copy(update={"candidates": tuple(each for each, _ in filled)}))
        completed, spoken_of = [], meanings.facts_in(sentence)
        described = {each.kind for each in sentence.at.values()}
        # A change is not made to an earlier turn's loan, in a message that describes one.
        for reading in (e for e in ranking.candidates if not (e.writes and described.intersection(e.recalled))):
            whole = with_amounts(meanings, reading, sentence, given := uses[reading.target, reading.start, reading.end])
            unspoken = set(sentence.offsets_in(reading)) > set(given.spoken)
            worded = any(t == reading.target and reading.start <= start < reading.end for t, start in spoken_of)
            completed.append(whole.model_copy(update={"score": whole.score - MISSING * unspoken + WORDED * worded}))
        ranking = ranking.model_copy(update={"candidates": tuple(completed)})
        found = account(sentence.text, choose(ranking), self.directory.index, meanings.kinds)
        if any(each.withheld or (each.writes and self._has_a_rival(each, ranking)) for each in found.kept):
            raise _NoFit
        return [(each, uses[each.target, each.start, each.end]) for each in found.kept], found

    def _has_a_rival(self, reading: Candidate, ranking: Ranking) -> bool:
        return any(not is_ruled_out(each, reading, self.directory.index) for each in rivals(reading, ranking))

    def _tests(
        self, part: Part, sentence: Sentence, reading: Candidate, given: Uses, meanings: Meanings
    ) -> list[Use] | None:
        own, counted = meanings.things_of(reading, given), meanings.counted_in(reading, given)
        conditions = ConditionReader(meanings, own, part.text, reading.target, counted)
        tests = conditions.tests(part.condition, negated=part.negated)
        used = [offset for offset, thing in sentence.at.items() if any(each.draws_on(thing) for each in own)]
        filters = [
            each for offset in dict.fromkeys([*given.spoken, *used]) for each in sentence.filters.get(offset, ())
        ]
        return None if tests is None else [*filters, *tests]

    def _ask(self, reading: Candidate, given: Uses, tests: Sequence[Use], part: Part, lookups: Lookups) -> None:
        if not (given.by_path or tests):
            errands = [Errand(target=reading.target, arguments=each, text=reading.text) for each in reading.calls]
            lookups.plan = with_errands(lookups.plan, errands, self.directory)
            return
        done = "proposed" if reading.writes else "looked up"
        holds = "is so" if part.negated else "is not so"
        why = f"this {holds}: \u201c{part.condition}\u201d" if part.condition else "none of them fits"
        for thing in (each for test in tests for each in test.things if not each.plural or (each.of and each.of.one)):
            lookups.show(thing)
        for call in reading.calls:
            lookups.ask(
                reading.target,
                call,
                given.by_path,
                tests,
                text=part.text,
                otherwise=f"Nothing was {done}, since {why}.",
            )


def _is_complete(plain: Sequence[Candidate], length: int) -> bool:
    """Whether it is one read that is worded like an example, with its values in its own words."""
    return (
        len(plain) == 1
        and plain[0].end >= length - 1
        and plain[0].score >= WORDED_ALIKE
        and not (plain[0].doubts or plain[0].writes)
    )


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
    sound = max((each.score for each in plain if not (each.missing or each.writes or each.doubts)), default=0)
    wordless = sound > WORDED_ALIKE and not any(map(tells, sentence.whole.words))
    if (
        users
        and sound > SOUND
        and (wordless or all(each.score < max(LIKE_AN_EXAMPLE, sound - 2 * PLAINLY) for each in users))
    ):
        return True
    changes = {
        each.target for each in plain if each.writes and each.score > SOUND and not (each.missing or each.withheld)
    }
    if changes and any(each.writes and each.target not in changes and each.score < SOUND for each in users):
        return True
    sources = {each.phrase.target for each in sentence.at.values() if each.phrase and not each.phrase.picks}
    best = max((each.score for each in plain if each.target in sources and not each.missing), default=0)
    if weak and (best or not all(each.phrase for each in sentence.at.values())):
        return True
    return bool(best and users) and all(
        each.score < min(best - PLAINLY, SOUND) or each.target in sources for each in found.kept
    )


def _unchecked(condition: str) -> StepAnswer:
    what = f"whether \u201c{condition}\u201d" if " " in condition else "that condition"
    message = f"I cannot check {what}, so I have done nothing that depends on it."
    return own_answer("", {}, f"{message} Ask for that on its own, if you still want it.", reason=LEFT_UNDONE)
