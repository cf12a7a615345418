"""What the words of one message stand for: the things that it names, and its phrases."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from locum.contract.base import JsonObject
from locum.plan.yields import Yield, kind_of
from locum.routing.accounting.nearness import tells
from locum.routing.arguments import WEAK
from locum.routing.candidates import Candidate
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.english.grammar import adds_nothing
from locum.routing.english.operators import THE_ONES
from locum.routing.english.references import is_plural
from locum.routing.english.vocabulary import IN_A_CONDITION, MODALS, NEGATIONS, QUANTIFIERS
from locum.routing.english.words import keys, stem
from locum.routing.phrases.phrase import Spotted, Thing
from locum.routing.target import Shape
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.composing.lookups import Use
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses
from locum_agents.assistant.planning.referring.mind import things_in_mind
from locum_agents.assistant.store.memory import Memory

MAX_PHRASES = 6
MAX_LISTS = 3

Narrowing = Callable[[Thing, str, str], tuple[list[Use], int] | None]
"""Given a list and the words before and after it: the tests that follow it, and how many characters those take."""


class Meanings:
    def __init__(self, directory: Directory, memory: Memory, whole: Clause) -> None:
        self.memory, self.lister = memory, memory.listed_by
        self.directory, self.book = directory, directory.phrasebook
        self.in_mind = things_in_mind(memory, whole.text, directory)
        self.kinds = self.book.kinds
        self.heard: list[str] = []
        """The last message and the earlier parts of this one, for "if so"."""
        self.asked: list[str] = []
        """The reads that were last asked for."""
        self.just_picked: Collection[str] = ()
        """The kinds of the item that this message has picked from the last list."""
        self.counts: list[JsonObject] = []
        """The arguments of the reads of a moment ago, for "have we 5?" and then "book them"."""
        coded = {kind_of(p.name, p.schema): p for t in directory.targets.values() for p in t.parameters if p.required}
        self.named = [
            Thing(kind, (value,))
            for mention in reversed(whole.mentions)
            for kind, parameter in coded.items()
            if parameter.shape is mention.shape is Shape.CODE and (value := parameter.parse(mention.text)) is not None
        ]
        # "Either of them" is not about the last list, after two names of its kind.
        for kind in directory.named_kinds if is_plural(whole.text, plainly=True) else ():
            names = [each for each in whole.mentions if each.shape is Shape.TEXT and each.strength > WEAK]
            names = [each for each in names if each.kind == kind or (not each.kind and each.before == cues.THE)]
            if names[1:] and any(each.kind for each in names):
                self.named += [Thing(kind, (each.record or each.text,)) for each in reversed(names)]
        for kind in {each.kind for each in self.named} if is_plural(whole.text, plainly=not self.named[2:]) else ():
            codes = tuple(dict.fromkeys(each.values[0] for each in reversed(self.named) if each.kind == kind))
            self.named = [Thing(kind, codes), *(each for each in self.named if each.kind != kind)]

    @property
    def things(self) -> list[Thing]:
        return [*self.named, *self.in_mind]

    def note(self, things: Iterable[Thing]) -> None:
        self.named = [*things, *self.named]

    def note_names(self, said: Clause) -> None:
        """One clear name, of a kind that only the request which uses it will show."""
        names = [each.text for each in said.mentions if each.shape is Shape.TEXT and each.strength > WEAK]
        kinds = {each.takes for each in self.book.phrases if each.slot and each.slot.shape is Shape.TEXT}
        self.named += [Thing(kind, (name,)) for name in names if len(names) == 1 for kind in sorted(kinds)]

    def things_of(self, reading: Candidate, uses: Uses) -> list[Thing]:
        single = (Shape.CODE, Shape.TEXT, Shape.OPTION)
        parameters = [p for p in self.directory.targets[reading.target].parameters if p.required and p.shape in single]
        own = [
            Thing(kind, tuple(dict.fromkeys(call[each.name] for call in reading.calls)))
            for each in parameters
            if (kind := kind_of(each.name, each.schema)) in self.kinds and reading.calls[0].get(each.name) is not None
        ]
        return [*(use.thing for use in uses.by_path.values() if use.thing.kind in self.kinds), *own]

    def counted_in(self, reading: Candidate, uses: Uses) -> list[tuple[Thing, int]]:
        """The things that it lists, each with its count. None of them, if one lacks its count."""
        found = []
        for listed in (each for each in self.directory.targets[reading.target].parameters if each.shape is Shape.ITEMS):
            name, kind = listed.thing.name, kind_of(listed.thing.name, listed.thing.schema)
            for place, item in enumerate(reading.calls[0].get(listed.name, ())):
                use = uses.by_path.get((listed.name, place, name))
                found.append((use.thing if use else Thing(kind, (item[name],)), item.get(listed.count.name)))
        return found if all(count for _, count in found) else []

    def rewritten(self, text: str, near: Sequence[Thing] = (), narrowing: Narrowing | None = None) -> Sentence:
        def wanted(gives: Yield) -> bool:
            return gives.names_things or (gives.numeric and gives.selects)

        sentence = Sentence(self.directory.index.whole(text))
        for _ in range(MAX_PHRASES):
            things, text, words = (
                [*reversed(sentence.at.values()), *near, *self.things],
                sentence.text,
                sentence.whole.words,
            )
            spotted = self.book.find(sentence.whole, wanted, things, sentence.at)
            matches = [each for each in spotted if self._is_in_reach(each) and not _is_turned(sentence.whole, each)]
            matches.sort(
                key=lambda each: (
                    _is_vague(each) and each.thing.phrase is not None and each.thing.phrase.target != self.lister
                )
            )
            pointers = _pointers(sentence, things) if narrowing else []
            choices = chain(_narrowed([*matches, *pointers], sentence, narrowing), ((each, [], 0) for each in matches))
            if (choice := next(choices, None)) is None:
                break
            found, filters, length = choice
            start, end = words[found.start].start, words[found.end - 1].end + length
            moved = {
                each: each if each < start else each - (end - start) + 2
                for each in sentence.at
                if not start <= each < end
            }
            inner = [use for each in sentence.filters if each not in moved for use in sentence.filters[each]]
            sentence = Sentence(
                self.directory.index.whole(f"{text[:start]}it{text[end:]}"),
                {new: sentence.at[old] for old, new in moved.items()} | {start: found.thing},
                {new: sentence.filters[old] for old, new in moved.items()} | {start: [*inner, *filters]},
                sentence.implied or bool(found.remoteness),
            )
        return sentence

    def _is_in_reach(self, found: Spotted) -> bool:
        """ "The worst one" names no kind, so it is one of the list at hand."""
        phrase = found.thing.phrase
        vague = phrase and _is_vague(found) and (self.lister or not phrase.slot)
        own = phrase and (phrase.target == self.lister or (found.remoteness > 0 and phrase.slot))
        return bool(not vague or own)

    def without_its_code(self, sentence: Sentence) -> Sentence:
        """A code may stand for what it belongs to: whoever asks where a loan lives means its member."""
        codes = [each for each in sentence.whole.mentions if each.shape is Shape.CODE]
        thing = next((t for t in self.named if len(codes) == 1 and [*map(str, t.values)] == [codes[0].text]), None)
        if thing is None or codes[0].start in sentence.background:
            return sentence
        words, text = sentence.whole.words, sentence.text
        start, end = words[codes[0].start - (codes[0].before == thing.kind)].start, words[codes[0].start].end
        return Sentence(
            self.directory.index.whole(f"{text[:start]}it{text[end:]}"), {start: replace(thing, said=text[start:end])}
        )

    def level(self, skill: str, things: Sequence[Thing]) -> Thing | None:
        """The one amount that a skill's own agent keeps about a thing, where the words name none."""
        own = (each for each in self.book.phrases if each.target.partition(".")[0] == skill.partition(".")[0])
        found = list({each.gives: each for each in own if each.gives.numeric and each.gives.is_a_fact}.values())
        of = self.book.resolve(found[0].takes, things) if len(found) == 1 else None
        return of and Thing(found[0].gives.kind, phrase=found[0], of=of[0])

    def all_that_is_said(self, said: Clause) -> Thing | None:
        """The phrase that leaves only small words, or the name of a fact of its read, unexplained."""
        for found in self.book.find(said, lambda _: True, self.things, {}):
            assert found.thing.phrase is not None
            facts = self.directory.targets[found.thing.phrase.target].fact_stems
            rest = [*said.words[: found.start], *said.words[found.end :]]
            plain = all(not tells(w) or adds_nothing(w.key, IN_A_CONDITION) or stem(w.key) in facts for w in rest)
            turned = found.thing.phrase.gives.names_things and _is_turned(said, found)
            if (
                plain
                and not turned
                and not any(word.key in cues.ASKING_WHY for word in rest)
                and self._is_in_reach(found)
            ):
                return found.thing
        return None

    def only_shows_a_list(self, sentence: Sentence, reading: Candidate | None = None) -> bool:
        """ "The loans, with their dates" asks nothing of each item, if the list's examples have those words.

        It is asked of one reading's words, or of them all.
        """
        thing = next(iter(sentence.at.values()), None)
        phrase = thing.phrase if thing else None
        if len(sentence.at) > 1 or not (thing and phrase and phrase.gives.plural and phrase.needed) or phrase.picks:
            return False
        if reading and (reading.writes or reading.target == phrase.target):
            return False
        places = range(reading.start, reading.end) if reading else range(len(sentence.whole.words))
        words = [sentence.whole.words[place] for place in places if place not in sentence.background]
        said, own = {word.key for word in words}, self.directory.targets[phrase.target].stems
        of_each = said & cues.WITHIN and QUANTIFIERS & {*said, *keys(thing.said)}
        known = all(not tells(word) or stem(word.key) in own for word in words)
        return known and not (of_each or said & (MODALS | cues.ASKING_WHY))

    def facts_in(self, sentence: Sentence) -> set[tuple[str, int]]:
        """For a sentence about what a phrase stands for: the reads whose facts it speaks of, and where."""
        found = self.book.find(sentence.whole, lambda gives: not gives.names_things, [], sentence.at)
        return {(each.thing.phrase.target, each.start) for each in found if each.thing.phrase and sentence.at}

    def last_amount(self, things: Sequence[Thing]) -> Thing | None:
        """The amount that was last spoken of, for "half of that"."""
        for earlier in (self.rewritten(each, things) for each in reversed(self.heard[-2:])):
            for found in self.book.find(
                earlier.whole, lambda gives: gives.numeric, [*things, *self.things], earlier.at
            ):
                return found.thing
        return None


def _is_vague(found: Spotted) -> bool:
    return found.hits < 3 and not cues.STANDING_IN.isdisjoint(keys(found.thing.said))


def _pointers(sentence: Sentence, things: Sequence[Thing]) -> list[Spotted]:
    """ "The ones that..." narrows the nearest list."""
    said, listed = THE_ONES.search(sentence.text), next((each for each in things if each.plural), None)
    places = [
        place for place, word in enumerate(sentence.whole.words) if said and said.start() <= word.start < said.end()
    ]
    return [Spotted(listed, places[0], places[-1] + 1, 0, 0)] if listed and places else []


def _narrowed(
    matches: Sequence[Spotted], sentence: Sentence, narrowing: Narrowing | None
) -> Iterator[tuple[Spotted, list[Use], int]]:
    """A list goes first if a filter follows it and explains more words than the better phrases do."""
    words = sentence.whole.words
    lists = {(each.thing.kind, each.end): each for each in reversed(matches) if each.thing.plural}
    for found in sorted(lists.values(), key=matches.index)[:MAX_LISTS]:
        end = words[found.end - 1].end
        if narrowing and (
            tail := narrowing(found.thing, sentence.text[: words[found.start].start], sentence.text[end:])
        ):
            rivals = [
                each for each in matches[: matches.index(found)] if each.start < found.end and found.start < each.end
            ]
            length = end + tail[1] - words[found.start].start
            if all(
                len(each.thing.said) < length and each.thing.phrase is not found.thing.phrase for each in rivals
            ) and not (rivals and found.remoteness):
                yield found, *tail


def _is_turned(clause: Clause, found: Spotted) -> bool:
    """ "Loans that are not late" are not the late loans, and "how many" asks for no sum of money."""
    words, gives = clause.words[max(found.start - 1, 0) : found.end], found.thing.phrase and found.thing.phrase.gives
    counts = words[0].key == cues.MANY and gives and gives.numeric and not gives.whole
    own = {word for group in found.thing.phrase.needed for word in group} if found.thing.phrase else set()
    return bool(counts) or any(word.key in NEGATIONS - own for word in words)
