"""The stretches of a request that may be arguments: codes, numbers and names.

Routing knows no names. A name is a run of words that the skills' examples and everyday speech do not
explain. The specialist, who does know the names, has the last word.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

from locum.plan.arguments import PICKS
from locum.routing.english import cues
from locum.routing.english.dates import is_a_weekday
from locum.routing.english.grammar import is_an_exclamation, is_an_inflected_verb, is_only_a_verb, lemmas
from locum.routing.english.numbers import currency_in, is_number
from locum.routing.english.vocabulary import DETERMINERS, LEGAL_FORMS, MEASURES, NAME_LINKS, QUESTION_WORDS
from locum.routing.english.words import is_everyday, is_possessive, plural, without_possessive
from locum.routing.target import Parameter, Shape
from locum.routing.words import Kind, Word

_WEIGHTS = {Kind.NOVEL: 1.0, Kind.TYPO: -0.2, Kind.COMMON: -0.45, Kind.DOMAIN: -0.9, Kind.FUNCTION: -1.6}
_CAPITAL_WEIGHTS = {Kind.NOVEL: 1.7, Kind.TYPO: 1.0, Kind.COMMON: 0.5, Kind.DOMAIN: 0.5, Kind.FUNCTION: 0.2}
_LINK = -0.45
"""Less than a word with a capital adds, so that a name is not split at its "of"."""
_BREAK = -100.0
_CUE = 0.3
ORDINARY = 0.4
"""How far a word of the dictionary stands behind another, if either could be the name."""
MAX_GAP = 8
"""How many familiar words in a row can stand inside a name."""
_KEY = re.compile(r"\w*(?:_\w*\d|[A-Za-z]\d{4})\w*")
"""A word that names a thing all by itself, so that its neighbours are no part of the name."""
YEAR = re.compile(r"(?:1[89]|20)\d\d")


@dataclass(frozen=True, eq=False)
class Mention:
    shape: Shape
    text: str
    start: int
    """The index of its first word in the request."""
    end: int
    strength: float
    """How sure it is that this is an argument: about 1 for each word that says so."""
    before: str
    after: str
    may_be_a_key: bool = False
    """A plain whole number can stand for a name."""
    counted: bool = False
    currency: str | None = None
    labelled: bool = False
    """A code after the name of its kind, which is never an amount."""
    argument: str = ""
    """The argument whose name stands before a number, which is then that argument's alone."""
    describes: bool = False
    """It stands between an article and its noun, as in "a big Easter party"."""
    ordinary: bool = False
    """Its words are all in the dictionary, and nothing in how they are written makes them a name."""
    kind: str = ""
    """That of the record which the thread knows by this name."""
    other_kinds: frozenset[str] = frozenset()
    """The kinds of record that it is therefore no name of."""
    record: str = ""
    """That record's key, if only one fits."""

    def may_be_for(self, parameter: Parameter) -> bool:
        """A name of one kind of record does not pick another kind's."""
        picked = parameter.name if parameter.searches and " " in self.text else parameter.schema.get(PICKS)
        return self.argument in ("", parameter.name) and picked not in self.other_kinds

    @property
    def is_faint(self) -> bool:
        """Words in lower case, with nothing but their oddness to say that they are a name."""
        plain = self.text.islower() and (self.text.isalpha() or self.ordinary)
        return self.shape is Shape.TEXT and self.strength <= 1 + _CUE * self.ordinary and plain and not self.counted

    @property
    def counts_things(self) -> bool:
        """As in "two loans" and "30 Dunes", where it is no sum of money."""
        several = self.after not in lemmas(self.after).get("NOUN", (self.after,))
        named = self.after.endswith("s") and not (lemmas(self.after) or is_everyday(self.after))
        return self.shape is Shape.NUMBER and (named or (self.text.isalpha() and several)) and not self.currency

    @property
    def is_a_year(self) -> bool:
        return self.shape is Shape.NUMBER and self.before in cues.BEFORE_A_YEAR and bool(YEAR.fullmatch(self.text))


class MentionReader:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        parameters = [*parameters, *(field for parameter in parameters for field in parameter.fields)]
        self._codes = list({repr(p.schema): p for p in parameters if p.shape is Shape.CODE}.values())
        self._coded = {each.name for each in parameters if each.shape is Shape.CODE and each.required}
        texts = [parameter for parameter in parameters if parameter.shape is Shape.TEXT]
        self._reads_names = bool(texts)
        self._labels = {parameter.name for parameter in texts}
        self._kinds = frozenset(kind for each in texts if isinstance(kind := each.schema.get(PICKS), str))
        counted = {each.thing.schema.get(PICKS) for each in parameters if each.shape is Shape.ITEMS}
        self._counted_kind = kind if len(counted) == 1 and isinstance(kind := counted.pop(), str) else ""
        self._cues = {word for parameter in texts for word in parameter.before}

    def of_a_kind(self, name: Mention, kind: str) -> Mention:
        return replace(name, kind=kind, other_kinds=self._kinds - {kind} if kind else frozenset())

    def read(self, text: str, words: Sequence[Word], start: int, end: int) -> list[Mention]:
        """The mentions among `words[start:end]`, in reading order."""
        return self._read(text, tuple(words), start, end)

    @lru_cache(maxsize=256)  # noqa: B019 - A turn reads its message several times.
    def _read(self, text: str, words: Sequence[Word], start: int, end: int) -> list[Mention]:

        def mention(shape: Shape, first: int, last: int, strength: float) -> Mention:
            said = without_possessive(text[words[first].start : words[last - 1].end])
            before = words[first - 1].key if first > start else ""
            key = (
                said.isdecimal()
                and not words[first].money
                and not (YEAR.fullmatch(said) and before in cues.BEFORE_A_YEAR)
            )
            lead = next((i for i in range(first - 1, start - 1, -1) if words[i].key not in MEASURES), None)
            counted = lead is not None and lead in counts
            units = (
                lead is not None
                and counted
                and any(w.key == cues.OF for w in words[lead:first])
                and not words[lead].money
            )
            units &= not is_possessive(words[last - 1])
            after = words[last].key if last < end else ""
            # Without a noun after it, "the Dune" is a thing and no firm.
            units |= (
                before == cues.THE
                and last - first == 1
                and after in ("?", ".")
                and words[first].text.istitle()
                and not is_possessive(words[first])
            )
            key &= after not in MEASURES - {cues.THE} and before not in cues.BEFORE_A_BOUND | cues.BEFORE_A_FEW
            key &= after not in cues.BEFORE_A_BOUND or before in self._labels or before not in cues.ROUGHLY
            # The word after it counts only in lower case, or as a code: a name may start with Euro.
            beside = text[max(words[first].start - 2, 0) : words[last - 1].end + 2]
            unit = words[last].text if after and not words[last].text.istitle() else ""
            currency = currency_in(f"{beside} {unit}") if shape is not Shape.TEXT else None
            argument = before if shape is Shape.TEXT and said.isdecimal() and before in self._labels else ""
            describes = (
                any(word.key in cues.INDEFINITE for word in words[max(first - 2, start) : first]) and after.isalpha()
            )
            found = Mention(
                shape,
                said,
                first,
                last,
                strength,
                before,
                after,
                key,
                counted,
                currency,
                before in self._coded,
                argument,
                describes,
            )
            if shape is Shape.TEXT and (before == cues.FROM or after in cues.CALLING) and " " in said:
                return replace(found, other_kinds=frozenset({self._counted_kind}))
            return self.of_a_kind(found, self._counted_kind) if units and shape is Shape.TEXT else found

        codes = {i for i in range(start, end) if self._is_code(words[i])}
        whole = {i for i in range(start, end) if i not in codes and self._is_whole_name(words, i)}
        whole |= {*self._listed_keys(words, start, end)} - codes
        alone = codes | whole
        weights = {i: _BREAK if i in alone else self._weight(words, i) for i in range(start, end)}
        inner = {place for place in range(start + 1, end - 1) if place not in codes and _is_within_a_name(words, place)}
        whole, alone, weights = whole - inner, alone | inner, weights | dict.fromkeys(inner, 1.0)
        for breaks in (_between_names, _before_an_aside, _of_a_spokesperson):
            weights |= dict.fromkeys(breaks(words, start, end), _BREAK)
        counts, counting = set(), False
        for index in range(start, end):
            if index not in alone and is_number(words[index].text):
                weights[index] = self._number_weight(words, index, weights)
                if weights[index] == _BREAK:
                    counts.add(index)
                    counting = True
            elif counting and words[index].text.lower() in cues.BEFORE_A_PARTY and not words[index].capital:
                weights[index], counting = _BREAK, False  # What is counted ends where it is said for whom.
        found = [mention(Shape.CODE, index, index + 1, 2) for index in codes]
        found += [mention(Shape.TEXT, index, index + 1, 2) for index in whole]
        for first, last, strength in _runs(weights, start, end) if self._reads_names else ():
            cued = first > start and words[first - 1].key in self._cues
            run = [word for word in words[first:last] if word.kind is not Kind.FUNCTION]
            ordinary = all(lemmas(word.key) and not (word.capital or word.quoted) for word in run)
            # Whoever gives other names their capitals would give these words theirs.
            strength = min(strength, 1) if ordinary and any(word.capital for word in words) else strength
            # What is listed after a counted name is one too.
            between = [word.key for word in words[found[-1].end : first]] if found and found[-1].counted else []
            ordinary &= not (between[1:] == [cues.THE] and between[0] in cues.BETWEEN_NAMES and last == len(words))
            found.append(replace(mention(Shape.TEXT, first, last, strength + _CUE * cued), ordinary=ordinary))
        taken = {index for each in found for index in range(each.start, each.end)}
        numbers = [i for i in range(start, end) if i not in taken and is_number(words[i].text)]
        # "The other two" are no amount.
        numbers = [
            i for i in numbers if not (i and words[i].text.isalpha() and words[i - 1].key in cues.BEFORE_A_TALLY)
        ]
        found += [mention(Shape.NUMBER, index, index + 1, 0.9) for index in numbers]
        return _with_keys_for_names(sorted(found, key=lambda each: each.start), words)

    def _is_code(self, word: Word) -> bool:
        plain = without_possessive(word.text)
        amount = word.money or (is_number(plain) and not plain.isdecimal())
        plausible = word.kind not in (Kind.MARK, Kind.TIME, Kind.FUNCTION) and not amount
        return plausible and any(
            code.parse(plain) is not None for code in self._codes if not (code.needs_a_cue and plain.isdecimal())
        )

    def _listed_keys(self, words: Sequence[Word], start: int, end: int) -> Iterator[int]:
        """Several plain numbers in a row, as in "for members 12, 34 and 56", are no amounts."""
        leads = {*self._labels, *map(plural, self._labels), cues.FOR} if self._reads_names else set()
        for lead in (place for place in range(start, end) if words[place].key in leads):
            run = [
                *takewhile(
                    lambda at: words[at].text.isdecimal() or words[at].key in cues.BETWEEN_NAMES | {cues.FOR},
                    range(lead + 1, end),
                )
            ]
            keyed = [at for at in run if words[at].text.isdecimal() and not words[at].money]
            ends = keyed and (keyed[-1] == end - 1 or words[keyed[-1] + 1].kind is Kind.MARK)
            yield from keyed if keyed[1:] and ends else ()

    def _is_whole_name(self, words: Sequence[Word], index: int) -> bool:
        word = words[index]
        labelled = index > 0 and words[index - 1].key in self._labels and word.text.isdecimal() and not word.money
        return self._reads_names and bool((labelled and not YEAR.fullmatch(word.text)) or _KEY.fullmatch(word.text))

    def _weight(self, words: Sequence[Word], index: int) -> float:
        word = words[index]
        if word.key in NAME_LINKS and not word.capital:
            parts = word.key in cues.BEFORE_A_PARTY and any(each.text == cues.THE for each in words[index + 1 :][:1])
            return _BREAK if parts else _LINK
        if is_possessive(word) and is_a_weekday(without_possessive(word.text)):
            return _BREAK
        if index and words[index - 1].key == cues.MY and not word.capital and word.text.isalnum():
            return _BREAK
        if word.text.isupper() and len(word.text) == 3 and currency_in(word.text):
            return _BREAK
        if (
            word.kind is Kind.TYPO
            and word.text.istitle()
            and word.key not in QUESTION_WORDS
            and any(each.capital for each in words[index + 1 : index + 2])
        ):
            return _CAPITAL_WEIGHTS[Kind.TYPO]
        opens = index == 0 or words[index - 1].text in ".?!"
        if (
            opens
            and not word.quoted
            and word.text.isalpha()
            and any(w.text in cues.AFTER_A_VERB for w in words[index + 1 : index + 2])
        ):
            return _BREAK
        if opens and not word.quoted and is_an_exclamation([each.key for each in words[index : index + 3]]):
            return _BREAK
        if (
            word.kind is Kind.TYPO
            and not word.capital
            and 0 < index < len(words) - 1
            and words[index + 1].kind is Kind.NOVEL
        ):
            return (
                0.3
                if words[index - 1].key in NAME_LINKS | (MEASURES - {cues.THE})
                or words[index - 1].text.isdecimal()
                or (words[index - 1].key == cues.THE and is_everyday(word.key))
                else _WEIGHTS[Kind.TYPO]
            )
        if word.kind in (Kind.MARK, Kind.TIME) or word.text in cues.COMPARING | {cues.OR, cues.NOT}:
            return -1.1 if word.text in ",(:" else _BREAK
        before = words[index - 1] if index else None
        named = before and (before.capital or (before.text.istitle() and before.kind is Kind.NOVEL))
        named = named or (is_everyday(word.key) and any(each.capital for each in words[index + 1 : index + 2]))
        if named and word.text.islower() and is_an_inflected_verb(word.key):
            return _BREAK
        if word.kind is Kind.NOVEL and any(map(str.isdigit, word.text)):
            return 2.0
        if word.kind is Kind.NOVEL and lemmas(word.key) and not (word.capital or word.quoted):
            owned = index and words[index - 1].text[0].isupper() and is_possessive(words[index - 1])
            if is_only_a_verb(word.key) or owned or (index and words[index - 1].key in cues.DEGREES):
                return _LINK
        # In "has Ada hit her limit", a plain word between a name with a capital and a pronoun is a verb.
        verb = index and words[index - 1].capital and any(w.key in cues.POINTING for w in words[index + 1 : index + 2])
        if verb and word.kind is Kind.NOVEL and word.text.islower() and not word.quoted:
            return _LINK
        return (_CAPITAL_WEIGHTS if word.capital else _WEIGHTS)[word.kind]

    def _number_weight(self, words: Sequence[Word], index: int, weights: dict[int, float]) -> float:
        """A number is part of a name when it follows one, or leads one as a year does. Otherwise it counts things."""
        before = words[index - 1].key if index else ""
        measured = index + 1 < len(words) and (
            words[index + 1].key in MEASURES or (words[index + 1].text.islower() and currency_in(words[index + 1].text))
        )
        if words[index].money or measured or not words[index].text.isdecimal():
            return _BREAK
        if before in self._labels:
            return 2.0
        leads = weights.get(index + 1, _BREAK) > -0.5 and words[index + 1].key not in NAME_LINKS
        if weights.get(index - 1, 0) > 0 and not (leads and not YEAR.fullmatch(words[index].text) and index == 1):
            return 1.0
        return 1.0 if leads and (YEAR.fullmatch(words[index].text) or before in DETERMINERS) else _BREAK


def _with_keys_for_names(mentions: Sequence[Mention], words: Sequence[Word]) -> list[Mention]:
    """A key in brackets after a name, or straight after one that is counted, says which is meant."""
    found: list[Mention] = []
    for each in mentions:
        name = found[-1] if found and found[-1].shape is Shape.TEXT and not _KEY.fullmatch(found[-1].text) else None
        between = [word.text for word in words[name.end : each.start]] if name else None
        if name and _KEY.fullmatch(each.text) and (between == ["("] or (between == [] and name.counted)):
            found[-1] = replace(name, text=each.text, end=each.end, strength=max(name.strength, each.strength))
        else:
            found.append(each)
    return found


def _is_within_a_name(words: Sequence[Word], place: int) -> bool:
    """As in "Atlas 500K Special", where it would otherwise be an amount or a key."""
    word, beside = words[place], (words[place - 1], words[place + 1])
    mixed = word.text[0].isdigit() and word.text.isalnum() and not word.text.isdecimal() and not word.money
    return mixed and all(each.text[0].isalpha() and (each.kind is Kind.NOVEL or each.capital) for each in beside)


def _between_names(words: Sequence[Word], start: int, end: int) -> Iterator[int]:
    """Each "and" or comma that has a name of several words beside it. "Lamb and Sons" is one name."""

    capitals = any(word.capital for word in words)

    def is_of_a_name(word: Word) -> bool:
        return word.text[0].isupper() or (not capitals and word.kind is Kind.NOVEL and word.text[0].isalpha())

    def length(places: range) -> int:
        named = takewhile(lambda place: is_of_a_name(words[place]) and words[place].key not in LEGAL_FORMS, places)
        return sum(words[place].capital or words[place].kind is Kind.NOVEL for place in named)

    for place in (place for place in range(start, end) if words[place].text in cues.BETWEEN_NAMES):
        opening = takewhile(lambda word: word.text == cues.THE or YEAR.fullmatch(word.text), words[place + 1 : end][:2])
        opened = len(list(opening))
        left, right = length(range(place - 1, start - 1, -1)[:3]), length(range(place + 1 + opened, end)[:3])
        if left and right and (left + right > 2 or opened or words[place].text == ","):
            yield place


def _before_an_aside(words: Sequence[Word], start: int, end: int) -> Iterator[int]:
    """Each comma that ends a name with capitals, since a word in lower case follows it."""
    for place in range(start + 1, end - 1):
        after = words[place + 1]
        if words[place].text == "," and words[place - 1].capital and after.text.islower() and lemmas(after.key):
            yield place


def _of_a_spokesperson(words: Sequence[Word], start: int, end: int) -> Iterator[int]:
    """In "Ada Byron from Acme rang", the record is Acme's."""
    for place in range(start + 1, end - 1):
        if words[place].text in cues.BEFORE_AN_EMPLOYER and words[place + 1].capital:
            before = range(place - 1, max(place - 4, start - 1), -1)
            person = list(
                takewhile(
                    lambda at: words[at].text.istitle() and (words[at].capital or words[at].kind is Kind.NOVEL), before
                )
            )
            lead = words[person[-1] - 1] if person and person[-1] else None
            led = lead is None or lead.kind is Kind.MARK or lead.key in cues.BEFORE_A_PERSON
            # A thing can be from someone too, but only a person is at a firm.
            if 0 < len(person) < 3 and (led or words[place].key != cues.FROM or words[person[-1]].key in cues.TITLES):
                yield from (*person, place)


def _runs(weights: dict[int, float], start: int, end: int) -> Iterator[tuple[int, int, float]]:
    """Each run of words whose weights add up to more than those of any longer or shorter one."""
    while start < end:
        last, best, total = start + 1, 0.0, 0.0
        for index in range(start, end):
            if (total := total + weights[index]) <= 0 or index > last + MAX_GAP:
                break
            if total > best:
                last, best = index + 1, total
        yield from [(start, last, best)] if best else []
        start = last
