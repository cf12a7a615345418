"""Find where a message speaks of what a read yields. The phrases are the estate's, so this knows no domain."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from locum.plan.yields import Yield
from locum.routing.arguments import WEAK, fits
from locum.routing.clauses import CLEAR_NAME, Clause
from locum.routing.english import cues
from locum.routing.english.grammar import adds_nothing, utmost
from locum.routing.english.references import families
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    BACK_REFERENCES,
    IN_A_PHRASE,
    JOINERS,
    QUANTIFIERS,
)
from locum.routing.english.words import POSSESSIVES, is_possessive, plural, singular, stem, without_possessive
from locum.routing.mentions import Mention
from locum.routing.phrases.phrase import Phrase, Spotted, Thing
from locum.routing.target import Shape, Value
from locum.routing.words import Kind, Word

MAX_SPAN = 24


class Phrasebook:
    def __init__(self, phrases: Sequence[Phrase], kinds: frozenset[str]) -> None:
        self.phrases, self.kinds = tuple(phrases), kinds
        self._links = {(each.takes, each.gives.kind): each for each in reversed(phrases) if each.gives.is_a_fact}

    def resolve(self, kind: str, things: Sequence[Thing]) -> tuple[Thing, int] | None:
        """The nearest thing of a kind, or the one that a nearer thing belongs to, as a loan to its member."""
        for place, nearest in enumerate(things):
            thing: Thing | None = nearest
            while thing and thing.kind != kind:
                thing = thing.of
            if thing:
                return thing, place
            if link := self._links.get((nearest.kind, kind)):
                return Thing(kind, phrase=link, of=nearest), place
        return None

    def beside_a_list(self, lister: str) -> "Phrasebook":
        """Just after a list, its phrases need no word for its items: "cheapest?" is "the cheapest one"."""

        def shortened(phrase: Phrase) -> Phrase:
            nouns = {*self.kinds, *map(plural, self.kinds), *cues.STANDING_IN}
            rest = tuple(group for group in phrase.needed if group.isdisjoint(nouns))
            spare = (*phrase.spare, *(group for group in phrase.needed if group not in rest))
            return replace(phrase, needed=rest, spare=spare, bare=True) if rest else phrase

        own = [shortened(each) for each in self.phrases if each.target == lister and each.picks and not each.owned]
        return Phrasebook([*own, *self.phrases], self.kinds)

    def each_of(self, kind: str, things: Sequence[Thing]) -> Thing | None:
        """All the things of a kind that the nearest thing has, as a member has loans."""
        lists = [
            p
            for p in self.phrases
            if p.gives.plural and p.gives.kind == kind and not p.gives.selects and p.fixed is None
        ]
        return next(
            (Thing(kind, phrase=p, of=of) for of in things[:1] for p in lists if p.takes == of.kind and not of.plural),
            None,
        )

    def listed_by(self, target: str, call: Mapping[str, Value]) -> Thing | None:
        """All the items that one call to a read lists, if a phrase for them has a place for each of its arguments."""
        lists = (p for p in self.phrases if p.target == target and p.gives.plural and not p.picks and p.fixed is None)
        phrase = next(lists, None)
        if phrase is None or [*call] != ([phrase.slot.name] if phrase.slot else []):
            return None
        return Thing(phrase.gives.kind, phrase=phrase, of=Thing(phrase.takes, (*call.values(),)) if call else None)

    def own_of(self, kind: str, things: Sequence[Thing], said: Sequence[str]) -> Thing | None:
        """What "their loan" would mean, of the nearest thing. If "fine" is `said`, it is "their fine"."""
        nouns = (*(each for each in said if each != kind), kind)
        owned = (p for noun in nouns for p in self.phrases if p.owned and p.gives.kind == kind and noun in p.needed[-1])
        return next(
            (Thing(kind, phrase=p, of=of, one=True) for p in owned for of in things[:1] if p.takes == of.kind), None
        )

    def find(
        self, clause: Clause, wanted: Callable[[Yield], bool], things: Sequence[Thing], at: Mapping[int, Thing]
    ) -> list[Spotted]:
        """Best first. `things` are what a pronoun may mean, and `at` what the word at each offset stands for."""
        stems = {stem(each) for word in clause.words for each in (word.key, plural(word.key), utmost(word.key))}
        words = clause.words
        named = {i for m in clause.mentions if m.strength > WEAK for i in range(m.start, m.end) if words[i].capital}
        values = {each.start for each in clause.mentions}
        found = [
            each
            for phrase in self.phrases
            if wanted(phrase.gives) and not any(map(stems.isdisjoint, phrase.stems))
            for start, word in enumerate(words)
            if start in values or word.start in at or phrase.may_start_with(word)
            for each in self._from(start, phrase, clause, things, at, named)
        ]
        # A phrase that is only its slot speaks of all that a name fits: "each Dickens".
        for phrase in (each for each in self.phrases if not each.needed and each.gives.plural and wanted(each.gives)):
            for name, start in families(clause) if not found else ():
                said = clause.text[words[start].start : words[name.end - 1].end]
                thing = Thing(phrase.gives.kind, phrase=phrase, of=Thing(phrase.takes, (name.text,)), said=said)
                found.append(Spotted(thing, start, name.end, 0, 0))
        return sorted(
            found,
            key=lambda each: (
                # "The late loan" is the one of whoever was just spoken of, before it is anybody's.
                2 if each.is_one_of_all and any(each.narrows_to(other) for other in found) else bool(each.remoteness),
                -each.hits,
                each.remoteness,
                each.start - each.end,
                each.by_a_name,
            ),
        )

    def _from(
        self,
        start: int,
        phrase: Phrase,
        clause: Clause,
        things: Sequence[Thing],
        at: Mapping[int, Thing],
        named: set[int],
    ) -> Iterator[Spotted]:
        words, left, place, hits = clause.words, [*phrase.needed, *phrase.spare], start, list[Word]()
        given = Thing(phrase.takes, (phrase.fixed,)) if phrase.fixed is not None else None
        # A verb is no description: "close the loan" does not speak of the closed loans.
        form: Callable[[str], str] = singular if phrase.gives.names_things else stem
        while place < min(len(words), start + MAX_SPAN):
            word = words[place]
            group = next(
                (each for each in left if {form(word.key), utmost(word.key)} & {*map(form, each), *each}), None
            )
            # A number is the phrase's own only straight after one of its words.
            free = not (phrase.slot and phrase.slot.shape is Shape.NUMBER) or hits[-1:] == [words[place - 1]]
            free &= not (group and word.kind is Kind.DOMAIN and place not in named)
            if not given and free and (filled := self._filler(phrase, clause, place, at)):
                given, place = filled
            elif group and word.start not in at and place not in named:
                left.remove(group)
                hits.append(word)
                place += 1
            elif (
                place > start
                and word.start not in at
                and (adds_nothing(word.key, IN_A_PHRASE) or word.key == phrase.takes)
            ):
                place += 1
                continue
            else:
                return
            if not any(group in left for group in phrase.needed) and hits:
                yield from self._whole(
                    phrase, Spotted(Thing(""), start, place, len(hits), 0), hits, given, clause, things
                )

    def _whole(
        self,
        phrase: Phrase,
        span: Spotted,
        hits: Sequence[Word],
        given: Thing | None,
        clause: Clause,
        things: Sequence[Thing],
    ) -> Iterator[Spotted]:
        words, start, remoteness = clause.words, span.start, 0
        while start and words[start - 1].key in cues.OPENING_A_PHRASE | {phrase.takes}:
            start -= 1
        start -= 2 * (start > 1 and words[start - 1].key == cues.OF and words[start - 2].key in QUANTIFIERS)
        around, one = {word.key for word in words[start : span.end]}, False
        if phrase.gives.names_things and any(
            m.shape is Shape.CODE and ((m.start == span.end and m.labelled) or _restates(m, span.end, words))
            for m in clause.mentions
        ):
            return  # "Their loan 4711" and "the first one, 4711" need no look-up.
        beside = [word.key for word in (*words[span.end :][:1], *words[max(span.start - 1, 0) : span.start])]
        if cues.OR in beside and (phrase.fixed is not None or (phrase.gives.plural and phrase.gives.selects)):
            return  # It is one of several options.
        if (
            hits[-1].key == cues.ONE
            and start == span.start
            and words[start] in hits
            and words[span.end :][1:]
            and not phrase.bare
        ):
            return  # "Last one: Ada's loan" only says that no more requests will follow.
        if phrase.owned:
            noun, following = span.end - 1, {word.key for word in words[span.end :][:1]}
            if (
                not (
                    noun
                    and (
                        is_possessive(words[noun - 1]) or (given and words[start].key == cues.THE and noun > span.start)
                    )
                )
                or following & phrase.compounds
                or words[noun].key != singular(words[noun].key)
            ):
                return
            one = True
        elif phrase.gives.names_things:
            # "Loans" is not "loan", and "latest loan" is not "latest loans".
            declared = {each for group in (*phrase.needed, *phrase.spare) for each in group}
            spelt = {word: without_possessive(word.text).lower() for word in hits}
            odd = [word for word, key in spelt.items() if key not in declared and {plural(key), key[:-1]} & declared]
            one = bool(odd) and around.isdisjoint(QUANTIFIERS)
            optional = phrase.slot and phrase.slot.shape is Shape.OPTION
            narrowed = len(phrase.needed) > 1 or (optional and phrase.fixed is None)
            asked = start > 0 and words[start - 1].key in AUXILIARIES and not phrase.slot  # "Is the member still late?"
            # "The loan they have open" describes one, and "the loan has closed" says something of it.
            having = any(b.key in cues.HAVING and a not in odd for a, b in pairwise(words[start : span.end]))
            relative = not asked and (around & cues.DESCRIBING or (not optional and having))
            described = odd and (relative or (odd[-1] is words[span.end - 1] and around.isdisjoint(AUXILIARIES)))
            whose = (
                any(w.key in cues.THEIRS | POSSESSIVES for w in words[max(start - 3, 0) : span.end])
                and phrase.slot
                and phrase.slot.shape is Shape.OPTION
            )
            # "The book on loan 4711" is each that it has, which the user takes to be one.
            sole = given and phrase.slot and phrase.slot.shape is Shape.CODE and words[start].key == cues.THE
            if whose or (one and not (phrase.gives.plural and (sole or (narrowed and described)))):
                return
            if (
                given
                and phrase.slot
                and phrase.slot.shape is Shape.OPTION
                and _is_said_of_it(words, start, span.end, hits[-1])
            ):
                return
            # A bare noun speaks of what is at hand, and asks for no look-up.
            if (
                phrase.slot
                and not (given or phrase.bare)
                and span.hits < 2
                and not (phrase.gives.plural and around & BACK_REFERENCES)
            ):
                return
        names = [
            each
            for each in clause.mentions
            if each.shape is Shape.TEXT and each.end <= start and (each.strength > WEAK or each.start < 3)
        ]
        lent = around & (cues.THEIRS | POSSESSIVES) or any(
            each.strength > WEAK and (span.hits > 1 or (not each.ordinary and phrase.gives.selects)) for each in names
        )
        if names and lent and not given and phrase.slot and phrase.slot.shape is Shape.TEXT:
            given, remoteness = (
                Thing(
                    phrase.takes,
                    (max(names, key=lambda each: (min(each.strength, CLEAR_NAME), not each.counted, each.start)).text,),
                ),
                1,
            )
        if phrase.slot and not given:
            # A search is made with its words again, and not once for each thing that it found.
            if (
                meant := self.resolve(phrase.takes, [t for t in things if not (phrase.slot.searches and t.plural)])
            ) is None:
                return
            given, remoteness = meant[0], meant[1] + 1
        labels = [word.key in cues.IDENTIFYING for word in words[span.end :][:1]]
        span = replace(span, end=span.end + (phrase.gives.names_things and any(labels)))
        if not (given and given.plural and phrase.gives.plural):
            said = clause.text[words[start].start : words[span.end - 1].end]
            thing = Thing(phrase.gives.kind, phrase=phrase, of=given, said=said, one=one)
            yield replace(span, thing=thing, start=start, remoteness=remoteness)

    def _filler(self, phrase: Phrase, clause: Clause, place: int, at: Mapping[int, Thing]) -> tuple[Thing, int] | None:
        """What stands for its argument at this place, and the place after that."""
        words, slot = clause.words, phrase.slot
        if slot is None:
            return None
        if words[place].start in at:
            return (meant[0], place + 1) if (meant := self.resolve(phrase.takes, [at[words[place].start]])) else None
        for end in range(min(place + 3, len(words)), place, -1) if slot.shape is Shape.OPTION else ():
            if (value := slot.parse(" ".join(word.mended for word in words[place:end]).replace("-", " "))) is not None:
                return Thing(phrase.takes, (value,)), end
        for mention in (each for each in clause.mentions if each.start == place and slot.shape is not Shape.OPTION):
            familiar = all(word.kind is not Kind.NOVEL and not word.capital for word in words[place : mention.end])
            if mention.currency and slot.schema.get("type") == "integer":
                continue
            if fits(slot, mention) and mention.shape is slot.shape and not (familiar and slot.shape is Shape.TEXT):
                return Thing(
                    phrase.takes,
                    (
                        slot.read(
                            mention.record
                            if mention.kind == phrase.takes and mention.record and not slot.searches
                            else mention.text
                        )
                        or "",
                    ),
                ), mention.end
        return None


def _is_said_of_it(words: Sequence[Word], start: int, end: int, noun: Word) -> bool:
    """In "is the latest one open?" and "I want the last one closed", the option does not say which is meant."""
    asked = start > 0 and words[start - 1].key in AUXILIARIES and (start < 2 or words[start - 2].key in JOINERS | {","})
    return noun is not words[end - 1] and (
        asked or (noun is words[end - 2] and noun.key == singular(noun.key) and "-" not in words[end - 1].key)
    )


def _restates(code: Mention, end: int, words: Sequence[Word]) -> bool:
    alone = all(word.kind is Kind.MARK for word in words[code.end : code.end + 1])
    return alone and code.start == end + 1 and words[end].text in ",(" and not code.currency
