"""From the words of a condition, or of a list's filter, to tests on what reads yield."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from locum.plan.yields import Yield
from locum.routing.english import cues
from locum.routing.english.dates import read_date
from locum.routing.english.grammar import adds_nothing
from locum.routing.english.numbers import is_ambiguous, read_number
from locum.routing.english.operators import (
    ENOUGH,
    RELATIVE,
    TIMES,
    TOO_LITTLE,
    Comparison,
    alternatives,
    comparisons,
    difference,
    is_elliptic,
    is_negated,
    says_which_way,
)
from locum.routing.english.vocabulary import AUXILIARIES, IN_A_CONDITION, MODALS, SUBJECTS
from locum.routing.english.words import keys, singular, without_possessive
from locum.routing.phrases.phrase import Spotted, Thing
from locum.routing.target import Shape
from locum.routing.words import Kind
from locum_agents.assistant.planning.composing.lookups import Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.composing.sentence import Sentence

MAX_TESTS = 4
MAX_FILTER_WORDS = 14


@dataclass(frozen=True)
class ConditionReader:
    meanings: Meanings
    near: Sequence[Thing] = ()
    """What the request that depends on the condition is about."""
    request: str = ""
    skill: str = ""
    counted: Sequence[tuple[Thing, int]] = ()
    """What that request would take, for "if there is enough"."""
    narrows: bool = False
    """Whether the words follow a list, and are about each of its items."""

    def tests(self, text: str, *, negated: bool = False) -> list[Use] | None:
        """All of them have to hold. None unless every word is understood."""
        if not text:
            return []
        if whole := self._test(text):
            return [whole.negated(negated)]
        ways, reader, found = alternatives(text), self, list[list[Use]]()
        if not 1 < sum(map(len, ways)) <= MAX_TESTS:
            return None
        for way in ways:
            found.append([])
            for words in way:
                if (test := reader._test(words)) is None:
                    return None
                found[-1].append(test)
                reader = reader._about(test.thing.of)
        # The "not" of "is not open or late" may be meant for both.
        if len(ways) > 1 and is_negated(self._read(text).whole):
            return None
        if len(found) == 1 and not negated:
            return found[0]
        return [_joined("or", [_joined("and", way) for way in found]).negated(negated)]

    def is_one(self, text: str) -> bool:
        """Whether the words would be a condition, whatever they are about."""
        anything = replace(self, near=[Thing(kind, ("",)) for kind in sorted(self.meanings.kinds)])
        bare = (anything._with_a_figure(each) for each in comparisons(text))
        tests = [each for way in alternatives(text) for each in way][: MAX_TESTS + 1]
        said = self.meanings.directory.index.whole(text)
        leans = is_elliptic(said) and says_which_way(said)
        return bool(
            leans or anything.tests(text) or all(anything._test(each) or anything._covering(each) for each in tests)
        ) or any(each and anything._named(rest := anything._read(each[0]))._is_explained(rest) for each in bare)

    def narrowing(self, listed: Thing, lead: str, tail: str) -> tuple[list[Use], int] | None:
        """The tests on each item with which the words after a list open, and how many characters they take."""
        source = listed.phrase.target if listed.phrase else self.meanings.lister
        reader = ConditionReader(self.meanings, [listed], skill=source, narrows=True)
        start = relative.end() if (relative := RELATIVE.match(tail)) else 0
        turns = SUBJECTS.intersection(keys(tail)[:2]) and cues.CHOOSING.isdisjoint(keys(lead)[-1:])
        turns = turns and cues.BEFORE_A_BOUND.isdisjoint(keys(tail)[:6])
        if not relative and (listed.one or MODALS.intersection(keys(lead)[-3:]) or turns):
            return None
        piece = re.split(r"[,.?!;:](?!\d)", tail[start:], maxsplit=1)[0]
        for end in reversed([word.end() for word in re.finditer(r"\S+", piece)][:MAX_FILTER_WORDS]):
            if reader._is_explained(self._as_it_stands(piece[:end])):
                break
            tests = reader.tests(piece[:end])
            if tests and all(test.thing.draws_on(listed) for test in tests):
                # "Which of them can go?" is a question of each, and is answered with a tally.
                asks = not relative and all(test.thing.phrase and test.thing.phrase.is_a_verdict for test in tests)
                return None if asks else (tests, start + end)
        return None

    def _about(self, thing: Thing | None) -> "ConditionReader":
        return replace(self, near=[thing, *self.near]) if thing else self

    def _named(self, sentence: Sentence) -> "ConditionReader":
        """About the one name in it, of whichever kind that turns out to be."""
        names = [each.text for each in sentence.whole.mentions if each.shape is Shape.TEXT]
        if len(names) != 1 or self._is_explained(sentence):
            return self
        kinds = {each.takes for each in self.meanings.book.phrases if each.slot and each.slot.shape is Shape.TEXT}
        return replace(self, near=[Thing(kind, (names[0],)) for kind in sorted(kinds)])

    def _read(self, text: str) -> Sentence:
        """After an "if", a name keeps the capital that marks it."""
        first, _, rest = text.strip().partition(" ")
        return self.meanings.rewritten(
            f"if {first.lower() if first.lower() in IN_A_CONDITION | AUXILIARIES else first} {rest}", self.near
        )

    def _as_it_stands(self, text: str) -> Sentence:
        return Sentence(self.meanings.directory.index.whole(f"if {text}"))

    def _things(self, sentence: Sentence) -> list[Thing]:
        return [*sentence.at.values(), *self.near, *(thing for thing, _ in self.counted), *self.meanings.things]

    def _test(self, text: str) -> Use | None:
        if self.counted and (enough := self._enough(text)):
            return enough
        sentence = self._read(text)
        lists = [each for each in sentence.at.values() if each.phrase and each.phrase.gives.plural]
        # "If they have any late loans" asks whether that list has an item.
        exists = not any(each.one for each in lists) or not cues.EXISTING.isdisjoint(keys(text))
        if len(lists) == len(sentence.at) == 1 and exists and not self.narrows and self._is_explained(sentence):
            return Use(lists[0], "len({}) > 0", whole=True).negated(is_negated(sentence.whole))
        # The words of a test may look like a phrase for a list: "members who are late".
        for said in (sentence, self._as_it_stands(text))[: 1 + bool(sentence.at)]:
            if truth := self._spoken(said, lambda gives: gives.truth):
                return Use(truth).negated(is_negated(said.whole))
        if compared := next(filter(None, map(self._compared, comparisons(text))), None):
            return compared
        # "If we have 40 of them" asks for at least that many.
        for count in (each for each in sentence.whole.mentions if each.shape is Shape.NUMBER):
            left, _, right = text.partition(count.text)
            if not any(comparisons(text)):
                return self._compared(Comparison(left, ">=", count.text + right), counting=True)
        return None

    def _spoken(self, sentence: Sentence, wanted: Callable[[Yield], bool], *spare: str) -> Thing | None:
        """The phrase that is all of the sentence, but for small words."""
        found = self.meanings.book.find(sentence.whole, wanted, self._things(sentence), sentence.at)
        return next((each.thing for each in found if self._is_explained(sentence, each, *spare)), None)

    def _is_explained(self, sentence: Sentence, found: Spotted | None = None, *spare: str) -> bool:
        known = {str(value).casefold() for thing in self._things(sentence) for value in thing.values}
        places = {p for m in sentence.whole.mentions if m.text.casefold() in known for p in range(m.start, m.end)}
        return all(
            place in places
            or (found and found.start <= place < found.end)
            or adds_nothing(word.key, IN_A_CONDITION)
            or word.key in spare
            or {without_possessive(word.text).lower(), singular(word.key)} & self.meanings.kinds
            or word.text in ",?.!"
            for place, word in enumerate(sentence.whole.words)
        )

    def _with_a_figure(self, comparison: Comparison) -> tuple[str, str] | None:
        """The rest of its words, and the number or the day that it compares with, as a formula."""
        words = self.meanings.directory.index.whole(comparison.right).words
        first = next((word for word in words if word.key not in cues.INDEFINITE), None)
        if first is None or is_ambiguous(first.text):
            return None
        rest = f"{comparison.left} much {comparison.right[first.end :]}"
        if (number := read_number(first.text)) is not None:
            return rest, f"{number:f}"
        return (rest, f"date({day!r})") if (day := read_date(first.text)) else None

    def _compared(self, comparison: Comparison, *, counting: bool = False) -> Use | None:
        left, sign, right = comparison
        if sign in ("max", "min"):
            sentence = self._read(f"{left} {right}")
            value = self._spoken(sentence, lambda gives: gives.numeric)
            plain = value and value.plural and not is_negated(sentence.whole)
            return Use(value).joined("==", Use(value, over=sign)) if value and plain else None
        if (figure := self._with_a_figure(comparison)) is None:
            return self._compared_with_another(comparison)
        sentence, dated = self._read(figure[0]), figure[1].startswith("date")
        mentions = self.meanings.directory.index.whole(right).mentions
        money, counted = any(each.currency for each in mentions[:1]), any(each.counted for each in mentions)

        def wanted(gives: Yield) -> bool:
            return (
                gives.dated
                if dated
                else gives.numeric and (gives.whole != money if money or counting or counted else True)
            )

        value = self._spoken(sentence, wanted) or (None if dated or counting else self._unnamed(sentence, wanted))
        return Use(value, f"{{}} {sign} {figure[1]}").negated(is_negated(sentence.whole)) if value else None

    def _unnamed(self, sentence: Sentence, wanted: Callable[[Yield], bool]) -> Thing | None:
        """ "If it is under 5" is about the amount that was just asked for, or that the request is about."""
        reader, book = self._named(sentence), self.meanings.book
        if not reader._is_explained(sentence):
            return None
        things = reader._things(sentence)
        earlier = [*self.meanings.heard[-1:], self.request] if self.request and reader is self else []
        for said in (self.meanings.rewritten(each, self.near) for each in earlier):
            for found in book.find(said.whole, wanted, things, said.at):
                return found.thing
        level = self.meanings.level(self.skill, things)
        if level and level.phrase and wanted(level.phrase.gives):
            return level
        # A sum of money is compared with the one rate that such things have.
        rates = {p.gives: p for p in book.phrases if things and p.takes == things[0].kind and p.gives.is_a_rate}
        rate = next(iter(rates.values())) if level and len(rates) == 1 else None
        return Thing(rate.gives.kind, phrase=rate, of=things[0]) if rate and wanted(rate.gives) else None

    def _compared_with_another(self, comparison: Comparison) -> Use | None:
        """As in "went out after it was due" and "is over half of their limit"."""
        left = self._read(comparison.left)
        for wanted in (lambda gives: gives.dated, lambda gives: gives.numeric):
            if value := self._spoken(left, wanted):
                reader = self._about(value.of)
                right = reader._read(comparison.right)
                change = difference(right.whole.words, [each.text for each in right.whole.mentions])
                spare = (change.word.key, TIMES) if change and change.scales else ()
                if (other := reader._spoken(right, wanted, *spare)) and not is_negated(right.whole):
                    scaled = Use(other, change.formula if change and spare else "{}")
                    return Use(value).joined(comparison.sign, scaled).negated(is_negated(left.whole))
        return None

    def _covering(self, text: str) -> Thing | None:
        """The amount of which there is said to be enough."""
        sentence = self._read(text)
        spare = [word.key for word in sentence.whole.words if word.kind is not Kind.MARK and ENOUGH.match(word.text)]
        return self._spoken(sentence, lambda gives: gives.numeric, *spare) if ENOUGH.search(text) else None

    def _enough(self, text: str) -> Use | None:
        """A count has to cover each thing that is taken. Any other amount has to cover what they come to."""
        sentence, book = self._read(text), self.meanings.book
        if (value := self._covering(text)) is None or value.phrase is None:
            return None
        kind = self.counted[0][0].kind
        if value.phrase.gives.whole and value.phrase.takes == kind:
            tests = [Use(replace(value, of=thing), f"{{}} >= {count}") for thing, count in self.counted]
            return _joined("and", tests).negated(is_negated(sentence.whole))
        rates = {p.gives: p for p in book.phrases if p.takes == kind and p.gives.is_a_rate}
        if len(rates) != 1 or value.phrase.takes == kind:
            return None
        [rate] = rates.values()
        costs = [Use(Thing(rate.gives.kind, phrase=rate, of=thing), f"{{}} * {count}") for thing, count in self.counted]
        return (
            Use(value)
            .joined(">=", _joined("+", costs))
            .negated(is_negated(sentence.whole) != bool(TOO_LITTLE.search(text)))
        )


def _joined(operator: str, uses: Sequence[Use]) -> Use:
    return reduce(lambda left, right: left.joined(operator, right), uses)
