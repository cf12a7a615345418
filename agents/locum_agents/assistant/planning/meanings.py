"""What the words of one message stand for: its phrases, its pronouns, its conditions and its relative amounts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from locum.plan.model import Path
from locum.plan.yields import Yield, kind_of
from locum.routing.english.candidates import MISSING, Candidate
from locum.routing.english.clauses import Clause
from locum.routing.english.operators import comparison, difference, is_negated
from locum.routing.english.references import asks_something, is_plural, names_the
from locum.routing.english.stance import asks_openly
from locum.routing.english.vocabulary import BEFORE_AN_AMOUNT, IN_A_PHRASE, NEGATIONS
from locum.routing.english.words import Kind, without_possessive
from locum.routing.leftovers import Account
from locum.routing.phrases import Found, Thing
from locum.routing.target import Parameter, Shape
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.lookups import Use

MAX_PHRASES = 6
_VAGUE = ("story", "deal", "details", "info", "much")
_RELATIVE = re.compile(r"(?i),? (?:that|which|who|whose|where) ([^,.?!;]+)")


@dataclass(frozen=True)
class Sentence:
    """Words in which each phrase has become "it"."""

    whole: Clause
    at: dict[int, Thing] = field(default_factory=dict)
    """What each such "it" stands for, by its offset."""
    filters: dict[int, list[Use]] = field(default_factory=dict)
    implied: bool = False
    """Whether a phrase took its argument from outside itself."""

    @property
    def text(self) -> str:
        return self.whole.text

    @property
    def names(self) -> list[str]:
        """The values that its phrases are about."""
        return [str(value) for each in self.at.values() if each.of for value in each.of.values]

    def offsets_in(self, reading: Candidate) -> list[int]:
        return [word.start for word in self.whole.words[reading.start : reading.end] if word.start in self.at]

    def asks_in(self, reading: Candidate) -> bool:
        """ "Show me it" asks for the thing, and nothing about it."""
        return not self.offsets_in(reading) or asks_something(self.whole.words[reading.start : reading.end])

    def is_asked_about(self, offset: int) -> bool:
        cuts = [w.start for w in self.whole.words if w.kind is Kind.MARK or w.key in ("and", "then")]
        start, end = max((c for c in cuts if c < offset), default=-1), min((c for c in cuts if c > offset), default=1e9)
        one = not self.at[offset].plural or self.at[offset].one
        return asks_something([w for w in self.whole.words if start < w.start < end and not (one and w.key in _VAGUE)])

    def restored(self, account: Account, used: Sequence[str]) -> Account:
        """Without the words that a value was worked out from, and with the user's own in the place of "it"."""

        def own(part: str) -> str:
            start = self.text.find(part)
            for offset in sorted((each for each in self.at if start <= each < start + len(part)), reverse=True):
                part = part[: offset - start] + self.at[offset].said + part[offset - start + 2 :]
            return part

        def left(parts: Sequence[str]) -> tuple[str, ...]:
            return tuple(own(part) for part in parts if not any(part in each or part.endswith(each) for each in used))

        return replace(account, undone=left(account.undone), passed_over=left(account.passed_over))


@dataclass
class Uses:
    by_path: dict[Path, Use] = field(default_factory=dict)
    spoken: list[int] = field(default_factory=list)
    """The offsets of the phrases that stand in the reading itself, and fill an argument."""
    words: list[str] = field(default_factory=list)
    """Those that an amount is worked out from."""


class Meanings:
    def __init__(self, directory: Directory, in_mind: Sequence[Thing], lister: str, whole: Clause) -> None:
        """`lister` is the skill whose list was last shown."""
        self._lister = lister
        self._directory, self._book, self._in_mind = directory, directory.phrasebook, list(in_mind)
        self.kinds = self._book.kinds
        self.heard: list[str] = []
        """The earlier parts of the message, for "if so"."""
        coded = {kind_of(p.name, p.schema): p for t in directory.targets.values() for p in t.parameters if p.required}
        self._named = [
            Thing(kind, (value,))
            for mention in reversed(whole.mentions)
            for kind, parameter in coded.items()
            if parameter.shape is mention.shape is Shape.CODE and (value := parameter.parse(mention.text)) is not None
        ]

    @property
    def _things(self) -> list[Thing]:
        return [*self._named, *self._in_mind]

    def note(self, things: Iterable[Thing]) -> None:
        self._named = [*things, *self._named]

    def things_of(self, reading: Candidate, uses: Uses) -> list[Thing]:
        parameters = [each for each in self._directory.targets[reading.target].parameters if each.required]
        own = [
            Thing(kind, tuple(dict.fromkeys(call[each.name] for call in reading.calls)))
            for each in parameters
            if (kind := kind_of(each.name, each.schema)) in self.kinds
            and each.shape is not Shape.ITEMS
            and reading.calls[0].get(each.name) is not None
        ]
        return [*(use.thing for use in uses.by_path.values() if use.thing.kind in self.kinds), *own]

    def rewritten(self, text: str, near: Sequence[Thing] = ()) -> Sentence:
        def wanted(gives: Yield) -> bool:
            return gives.names_things or (gives.numeric and gives.selects)

        sentence = Sentence(self._directory.index.whole(text))
        for _ in range(MAX_PHRASES):
            things = [*reversed(sentence.at.values()), *near, *self._things]
            matches = [
                each for each in self._book.find(sentence.whole, wanted, things, sentence.at) if self._is_in_reach(each)
            ]
            if (found := next((each for each in matches if not _is_turned(sentence.whole, each)), None)) is None:
                break
            text, words = sentence.text, sentence.whole.words
            start, end, filters = words[found.start].start, words[found.end - 1].end, None
            if found.thing.plural and (relative := _RELATIVE.match(text, end)):
                filters = self.tests(relative[1], [found.thing])
                end = relative.end() if filters else end
            moved = {
                each: each if each < start else each - (end - start) + 2
                for each in sentence.at
                if not start <= each < end
            }
            inner = [use for each in sentence.filters if each not in moved for use in sentence.filters[each]]
            sentence = Sentence(
                self._directory.index.whole(f"{text[:start]}it{text[end:]}"),
                {new: sentence.at[old] for old, new in moved.items()} | {start: found.thing},
                {new: sentence.filters[old] for old, new in moved.items()} | {start: [*inner, *(filters or ())]},
                sentence.implied or bool(found.remoteness),
            )
        return sentence

    def _is_in_reach(self, found: Found) -> bool:
        """ "The worst one" names no kind, so it is one of the list at hand."""
        phrase = found.thing.phrase
        vague = phrase and not phrase.slot and found.hits < 3 and found.thing.said.endswith(" one")
        return not (phrase and vague) or phrase.target == self._lister

    def with_the_amount_named(self, text: str, asked: Sequence[str]) -> str:
        """In "raise it by 5", "it" is the one amount that can be changed among those which the skills `asked` gave."""
        whole, targets = self._directory.index.whole(text), self._directory.targets.values()
        pronoun = next((word for word in whole.words if word.key in ("it", "that")), None)
        if (
            not pronoun
            or any(each.shape is Shape.TEXT for each in whole.mentions)
            or not difference(whole.words, [each.text for each in whole.mentions])
        ):
            return text
        gives = [each.gives for each in self._book.phrases if each.target in asked]
        names = {
            p.name for t in targets for p in t.parameters if t.writes and any(_is_its_own(each, p) for each in gives)
        }
        if len(names) != 1 or (name := names.pop().replace("_", " ")) in text.lower():
            return text
        return f"{text[: pronoun.start]}the {name} of it{text[pronoun.end :]}"

    def without_its_code(self, sentence: Sentence) -> Sentence:
        """A code may stand for what it belongs to: whoever asks who handles an order means its customer."""
        codes = [each for each in sentence.whole.mentions if each.shape is Shape.CODE]
        thing = next((t for t in self._named if len(codes) == 1 and [*map(str, t.values)] == [codes[0].text]), None)
        if thing is None:
            return sentence
        words, text = sentence.whole.words, sentence.text
        start, end = words[codes[0].start - (codes[0].before == thing.kind)].start, words[codes[0].start].end
        return Sentence(
            self._directory.index.whole(f"{text[:start]}it{text[end:]}"), {start: replace(thing, said=text[start:end])}
        )

    def bound(self, reading: Candidate, sentence: Sentence) -> tuple[Candidate, Uses]:
        """The reading with what it lacks filled in, as far as that can be done."""
        target, uses, inside = self._directory.targets[reading.target], Uses(), sentence.offsets_in(reading)
        calls, found = reading.calls, []
        for parameter in (each for each in target.parameters if each.name in reading.missing):
            counted = parameter.shape is Shape.ITEMS and len(reading.unplaced) == 1
            wanted, path = (
                (parameter.thing, (parameter.name, 0, parameter.thing.name)) if counted else (parameter, None)
            )
            if (thing := self._referent(wanted, reading, sentence, uses, eager=counted)) is None:
                continue
            if path and not thing.plural and (count := parameter.count.parse(reading.unplaced[0])):
                calls = tuple(call | {parameter.name: [{parameter.count.name: count}]} for call in calls)
                uses.words.append(reading.unplaced[0])
            elif path:
                continue
            uses.by_path[path or (parameter.name,)] = Use(thing)
            found.append(parameter.name)
        reading = reading.model_copy(update={"calls": calls})
        for parameter in (each for each in target.parameters if each.shape is Shape.NUMBER and reading.writes):
            if use := self._amount(parameter, reading, sentence, uses):
                uses.by_path[parameter.name,] = use
                found.append(parameter.name)
        missing = tuple(name for name in reading.missing if name not in found)
        unplaced = tuple(each for each in reading.unplaced if each not in uses.words)
        score = (
            reading.score
            + MISSING * (bool(reading.missing) and not missing)
            - MISSING * (set(inside) > set(uses.spoken))
        )
        withheld = None if reading.withheld == "unplaced" and not unplaced else reading.withheld
        return reading.model_copy(
            update={"missing": missing, "score": score, "withheld": withheld, "unplaced": unplaced}
        ), uses

    def _referent(
        self, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses, *, eager: bool
    ) -> Thing | None:
        kind, inside = kind_of(parameter.name, parameter.schema), sentence.offsets_in(reading)
        if kind not in self.kinds:
            return None
        for offset in sorted(inside, key=lambda each: sentence.at[each].kind != kind):
            if found := self._book.resolve(kind, [sentence.at[offset]]):
                uses.spoken.append(offset)
                return found[0]
        points = reading.refers_back or names_the(parameter.name, reading.text) or is_plural(reading.text)
        here = sentence.whole.words[reading.start].start
        in_message = [
            *(each for offset, each in sorted(sentence.at.items(), reverse=True) if offset < here),
            *self._named,
        ]
        if (found := self._book.resolve(kind, [*in_message, *self._in_mind])) is None:
            return None
        if found[1] < len(in_message):
            plain = len({each for each in in_message if each.kind == in_message[found[1]].kind}) == 1
            meant = points or (found[0].kind == in_message[found[1]].kind and not reading.is_a_remark)
            return (
                found[0]
                if (plain and meant if reading.writes else meant or asks_openly(reading.text) or "?" in sentence.text)
                else None
            )
        # What an earlier turn has named in so many words is recalled as it is for any request.
        if found[0].plural:
            return found[0] if is_plural(reading.text) else None
        return found[0] if eager or (points and found[0].phrase and reading.writes) else None

    def _amount(self, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses) -> Use | None:
        """A difference from the present value, or an amount that a read yields."""
        words, things = sentence.whole.words[reading.start : reading.end], self.things_of(reading, uses)
        if (after := sentence.whole.words[reading.end : reading.end + 2]) and after[0].key == "plus":
            words += after
        things = things or ([*self._named, *self._in_mind] if reading.refers_back else [])
        figures = [each.text for each in sentence.whole.mentions if each.shape is not Shape.TEXT]
        named = [str(value) for name, value in reading.calls[0].items() if name != parameter.name]
        change = difference(words, [each for each in figures if each not in named])
        if not things or not all(parameter.takes_currency(each.currency) for each in sentence.whole.mentions):
            return None

        for found in self._book.find(sentence.whole, lambda gives: gives.numeric, things, sentence.at):
            assert found.thing.phrase is not None
            before = [w.key for w in sentence.whole.words[reading.start : found.start] if w.key not in ("what", "the")]
            cued = not (parameter.before | BEFORE_AN_AMOUNT).isdisjoint(before[-1:]) and found.end <= reading.end
            if (
                cued
                and not _is_its_own(found.thing.phrase.gives, parameter)
                and (change or parameter.name in reading.missing)
            ):
                uses.words += [found.thing.said, *(change[1:] if change else ())]
                return Use(found.thing, change[0] if change else "{}")
        for phrase in (each for each in self._book.phrases if change and _is_its_own(each.gives, parameter)):
            if change and (of := self._book.resolve(phrase.takes, things)):
                uses.words.append(change[1])
                return Use(Thing(phrase.gives.kind, phrase=phrase, of=of[0]), change[0])
        # A count "up to 50" is not 50, unless the examples put it so.
        goal = next((m for m in sentence.whole.mentions if m.before == "to" and m.shape is Shape.NUMBER), None)
        if (
            goal
            and "to" not in parameter.before
            and (count := parameter.parse(goal.text))
            and count == reading.calls[0].get(parameter.name)
        ):
            return Use(level, f"{count} - {{}}") if (level := self._level(reading.target, things)) else None
        return None

    def is_a_condition(self, text: str) -> bool:
        anything = [Thing(kind, ("",)) for kind in self.kinds]
        compares = comparison(text)
        bare = compares and not any(self._unexplained(self.rewritten(compares[1]), None, anything))
        return bool(bare or self.tests(text, anything))

    def tests(
        self, text: str, near: Sequence[Thing], *, negated: bool = False, about: str = "", agent: str = ""
    ) -> list[Use] | None:
        """None unless every word is understood. `about` is the request that depends on it, and `agent` its skill."""
        if not text:
            return []
        whole = self._test(text, near, about, agent)
        found = [whole] if whole else [self._test(each, near, about, agent) for each in text.split(" and ")]
        if None in found or (negated and len(found) > 1):
            return None
        return [each._replace(formula=f"not ({each.formula})") if negated else each for each in found if each]

    def _test(self, text: str, near: Sequence[Thing], about: str, agent: str) -> Use | None:
        compares = comparison(text)
        sentence = self.rewritten(compares[1] if compares else text, near)
        things, formula = [*sentence.at.values(), *near, *self._things], compares[0] if compares else "{}"
        formula = f"not ({formula})" if is_negated(sentence.whole) else formula

        def wanted(gives: Yield) -> bool:
            return gives.numeric if compares else gives.truth

        for found in self._book.find(sentence.whole, wanted, things, sentence.at):
            if not any(self._unexplained(sentence, found, things)):
                return Use(found.thing, formula)
        if any(self._unexplained(sentence, None, things)):
            return None
        # "If so" and "if it is under 5" are about what has just been asked.
        for earlier in (
            self.rewritten(each, near) for each in (*reversed(self.heard[-1:]), *([about] if compares else ()))
        ):
            for found in self._book.find(earlier.whole, wanted, things, earlier.at):
                return None if is_negated(earlier.whole) else Use(found.thing, formula)
        return Use(level, formula) if compares and (level := self._level(agent, things)) else None

    def _level(self, skill: str, things: Sequence[Thing]) -> Thing | None:
        """The one amount that a skill's own agent keeps about a thing, where the words name none."""
        own = (each for each in self._book.phrases if each.target.partition(".")[0] == skill.partition(".")[0])
        found = list({each.gives: each for each in own if each.gives.numeric and each.gives.is_a_fact}.values())
        of = self._book.resolve(found[0].takes, things) if len(found) == 1 else None
        return of and Thing(found[0].gives.kind, phrase=found[0], of=of[0])

    def _unexplained(self, sentence: Sentence, found: Found | None, things: Sequence[Thing]) -> Iterator[str]:
        values = {str(value) for thing in things for value in thing.values}
        for place, word in enumerate(sentence.whole.words):
            inside = found is not None and found.start <= place < found.end
            small = word.key in IN_A_PHRASE | NEGATIONS | {"so", "yes", "there", "theres", "got", "then"}
            if not (
                inside
                or small
                or without_possessive(word.text).lower() in self.kinds
                or word.text in values
                or word.text in ",?."
            ):
                yield word.text


def _is_its_own(gives: Yield, parameter: Parameter) -> bool:
    """Whether a fact is the present value of what an argument sets, as `credit_limit` is of `limit`."""
    return gives.is_a_fact and gives.numeric and f"_{gives.formula}".endswith(f"_{parameter.name}")


def _is_turned(clause: Clause, found: Found) -> bool:
    """ "Orders that are not late" are not the late orders."""
    return any(word.key in NEGATIONS for word in clause.words[max(found.start - 1, 0) : found.end])
