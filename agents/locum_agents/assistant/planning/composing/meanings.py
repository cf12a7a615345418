"""What the words of one message stand for: its phrases and its conditions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from locum.plan.yields import Yield, kind_of
from locum.routing.english.arguments import WEAK
from locum.routing.english.candidates import Candidate
from locum.routing.english.clauses import Clause
from locum.routing.english.operators import comparison, is_negated
from locum.routing.english.vocabulary import IN_A_PHRASE, NEGATIONS
from locum.routing.english.words import without_possessive
from locum.routing.phrases import Spotted, Thing
from locum.routing.target import Shape
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.composing.lookups import Use
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses

MAX_PHRASES = 6
_RELATIVE = re.compile(r"(?i),? (?:that|which|who|whose|where) ([^,.?!;]+)")


class Meanings:
    def __init__(self, directory: Directory, in_mind: Sequence[Thing], lister: str, whole: Clause) -> None:
        """`lister` is the skill whose list was last shown."""
        self._lister = lister
        self.directory, self.book, self.in_mind = directory, directory.phrasebook, list(in_mind)
        self.kinds = self.book.kinds
        self.heard: list[str] = []
        """The earlier parts of the message, for "if so"."""
        coded = {kind_of(p.name, p.schema): p for t in directory.targets.values() for p in t.parameters if p.required}
        self.named = [
            Thing(kind, (value,))
            for mention in reversed(whole.mentions)
            for kind, parameter in coded.items()
            if parameter.shape is mention.shape is Shape.CODE and (value := parameter.parse(mention.text)) is not None
        ]

    @property
    def _things(self) -> list[Thing]:
        return [*self.named, *self.in_mind]

    def note(self, things: Iterable[Thing]) -> None:
        self.named = [*things, *self.named]

    def note_names(self, said: Clause) -> None:
        """One clear name, of a kind that only the request which uses it will show."""
        names = [each.text for each in said.mentions if each.shape is Shape.TEXT and each.strength > WEAK]
        kinds = {each.takes for each in self.book.phrases if each.slot and each.slot.shape is Shape.TEXT}
        self.named += [Thing(kind, (name,)) for name in names if len(names) == 1 for kind in sorted(kinds)]

    def things_of(self, reading: Candidate, uses: Uses) -> list[Thing]:
        parameters = [each for each in self.directory.targets[reading.target].parameters if each.required]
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

        sentence = Sentence(self.directory.index.whole(text))
        for _ in range(MAX_PHRASES):
            things = [*reversed(sentence.at.values()), *near, *self._things]
            matches = [
                each for each in self.book.find(sentence.whole, wanted, things, sentence.at) if self._is_in_reach(each)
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
                self.directory.index.whole(f"{text[:start]}it{text[end:]}"),
                {new: sentence.at[old] for old, new in moved.items()} | {start: found.thing},
                {new: sentence.filters[old] for old, new in moved.items()} | {start: [*inner, *(filters or ())]},
                sentence.implied or bool(found.remoteness),
            )
        return sentence

    def _is_in_reach(self, found: Spotted) -> bool:
        """ "The worst one" names no kind, so it is one of the list at hand."""
        phrase = found.thing.phrase
        vague = (
            phrase
            and found.hits < 3
            and found.thing.said.endswith((" one", " ones"))
            and (self._lister or not phrase.slot)
        )
        own = phrase and (phrase.target == self._lister or (found.remoteness > 0 and phrase.slot))
        return bool(not vague or own)

    def without_its_code(self, sentence: Sentence) -> Sentence:
        """A code may stand for what it belongs to: whoever asks where a loan lives means its member."""
        codes = [each for each in sentence.whole.mentions if each.shape is Shape.CODE]
        thing = next((t for t in self.named if len(codes) == 1 and [*map(str, t.values)] == [codes[0].text]), None)
        if thing is None:
            return sentence
        words, text = sentence.whole.words, sentence.text
        start, end = words[codes[0].start - (codes[0].before == thing.kind)].start, words[codes[0].start].end
        return Sentence(
            self.directory.index.whole(f"{text[:start]}it{text[end:]}"), {start: replace(thing, said=text[start:end])}
        )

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

        for found in self.book.find(sentence.whole, wanted, things, sentence.at):
            if not any(self._unexplained(sentence, found, things)):
                return Use(found.thing, formula)
        if any(self._unexplained(sentence, None, things)):
            return None
        # "If so" and "if it is under 5" are about what has just been asked.
        for earlier in (
            self.rewritten(each, near) for each in (*reversed(self.heard[-1:]), *([about] if compares else ()))
        ):
            for found in self.book.find(earlier.whole, wanted, things, earlier.at):
                return None if is_negated(earlier.whole) else Use(found.thing, formula)
        return Use(level, formula) if compares and (level := self.level(agent, things)) else None

    def level(self, skill: str, things: Sequence[Thing]) -> Thing | None:
        """The one amount that a skill's own agent keeps about a thing, where the words name none."""
        own = (each for each in self.book.phrases if each.target.partition(".")[0] == skill.partition(".")[0])
        found = list({each.gives: each for each in own if each.gives.numeric and each.gives.is_a_fact}.values())
        of = self.book.resolve(found[0].takes, things) if len(found) == 1 else None
        return of and Thing(found[0].gives.kind, phrase=found[0], of=of[0])

    def _unexplained(self, sentence: Sentence, found: Spotted | None, things: Sequence[Thing]) -> Iterator[str]:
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


def _is_turned(clause: Clause, found: Spotted) -> bool:
    """ "Loans that are not late" are not the late loans."""
    return any(word.key in NEGATIONS for word in clause.words[max(found.start - 1, 0) : found.end])
