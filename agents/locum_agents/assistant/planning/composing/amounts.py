"""Amounts that are worked out: a change's, from a difference or a fact, and those that a question asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from locum.plan.yields import Yield
from locum.routing.candidates import Candidate
from locum.routing.english import cues
from locum.routing.english.numbers import read_number
from locum.routing.english.operators import (
    THAT_AMOUNT,
    TO_A_LEVEL,
    TOTAL,
    Change,
    difference,
    direction,
    likened,
    pronoun_for_an_amount,
)
from locum.routing.english.vocabulary import BEFORE_AN_AMOUNT, BESIDE_AN_AMOUNT
from locum.routing.english.words import keys
from locum.routing.items import items_in
from locum.routing.phrases.phrase import Spotted, Thing
from locum.routing.target import Parameter, Shape
from locum.routing.words import Kind, Word
from locum_agents.assistant.planning.composing.binding import settled
from locum_agents.assistant.planning.composing.lookups import Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses
from locum_agents.assistant.planning.referring.mind import from_the_list


def with_amounts(meanings: Meanings, reading: Candidate, sentence: Sentence, uses: Uses) -> Candidate:
    found = []
    for parameter in meanings.directory.targets[reading.target].parameters if reading.writes else ():
        if parameter.shape is Shape.NUMBER and (use := _amount(meanings, parameter, reading, sentence, uses)):
            uses.by_path[parameter.name,] = use
            found.append(parameter.name)
    return settled(reading, found, uses)


def _amount(meanings: Meanings, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses) -> Use | None:
    """A difference from the present value, or an amount that a read yields."""
    whole, lacking = sentence.whole, parameter.name in reading.missing
    # "Ada has paid all that she owes. Record it." gives the amount in its background.
    if (
        lacking
        and set(range(reading.start)) <= sentence.background
        and any(word.key in cues.POINTING_AT_A_THING for word in whole.words[reading.start : reading.end])
        and all(m.shape is Shape.TEXT for m in whole.mentions if m.start >= reading.start)
    ):
        reading = reading.model_copy(update={"start": 0})
    words, after = whole.words[reading.start : reading.end], whole.words[reading.end : reading.end + 2]
    # A figure in the background is no difference, if the request has one of its own.
    asking = [place for place in range(reading.start, reading.end) if place not in sentence.background]
    if any(each.shape is not Shape.TEXT and each.start in asking for each in whole.mentions) and not lacking:
        words = tuple(whole.words[place] for place in asking)
    things = meanings.things_of(reading, uses)
    if not things or not all(parameter.takes_currency(each.currency) for each in whole.mentions):
        return None
    named = [str(value) for name, value in reading.calls[0].items() if name != parameter.name]
    figures = [each.text for each in whole.mentions if each.shape is not Shape.TEXT and each.text not in named]
    change = difference(words + (after if after and after[0].key == cues.PLUS else ()), figures)
    # In "give Double Happiness 500", the figure is the amount, and the word is part of a name.
    given = any(
        m.shape is not Shape.TEXT and m.text in figures and m.before not in cues.BEFORE_AN_OLD_VALUE
        for m in whole.mentions
    )
    if (
        change
        and given
        and not lacking
        and any(m.shape is Shape.TEXT and whole.words[m.start - 1] is change.word for m in whole.mentions)
        and change.word.text.isalpha()
    ):
        return None
    if change and not (lacking or change.scales) and any(each.counted for each in whole.mentions):
        change = change if cues.THAN in keys(whole.text) else None  # "5 more Dunes" is a count, and no difference.
    formula, said = (change.formula, [change.word.text]) if change else ("{}", [])
    own, around = _present_value(meanings, parameter, things), [*things, *sentence.at.values(), *meanings.named]
    spotted = meanings.book.find(whole, lambda gives: gives.numeric, around, sentence.at) if change or lacking else []
    spotted = [] if change and not own and _is_the_goal(change, reading, sentence) else spotted
    base = next((each for each in spotted if _is_the_base(each, change, parameter, reading, whole.words)), None)
    if base:
        uses.words += [base.thing.said, *said]
        uses.spoken += [word.start for word in whole.words[base.start : base.end] if word.start in sentence.at]
        use, before = Use(base.thing, formula), whole.words[reading.start : base.end - 1]
    elif sentence.like and (other := own and own.phrase and Thing(own.phrase.takes, (sentence.like,))):
        uses.words += [sentence.like, *said]
        return Use(Thing(own.kind, phrase=own.phrase, of=other), formula)
    elif (change.scales if change else lacking) and (
        last := THAT_AMOUNT.search(reading.text) and meanings.last_amount(things)
    ):
        uses.words += said
        use, before = Use(last, formula), words
    elif change and own:
        uses.words += said
        use, before = (
            Use(own, formula),
            tuple(word for word in words if change.scales and word.end <= change.word.start),
        )
    else:
        return _up_to_a_level(meanings, parameter, reading, things, change, uses, sentence)
    # "By the amount that is over" and "by half of it" say how far to move the present value.
    if cues.BY in [word.key for word in before] and (not change or change.scales) and cues.BY not in parameter.before:
        return Use(own).joined(direction(words), use) if own and direction(words) else None
    return use


def _present_value(meanings: Meanings, parameter: Parameter, things: Sequence[Thing]) -> Thing | None:
    for phrase in (each for each in meanings.book.phrases if _is_its_own(each.gives, parameter)):
        if of := meanings.book.resolve(phrase.takes, things):
            return Thing(phrase.gives.kind, phrase=phrase, of=of[0])
    return None


def _is_the_base(
    found: Spotted, change: Change | None, parameter: Parameter, reading: Candidate, words: Sequence[Word]
) -> bool:
    """Whether a phrase is what the new amount starts from, and is not only mentioned."""
    assert found.thing.phrase is not None
    if _is_its_own(found.thing.phrase.gives, parameter) or not reading.start < found.end <= reading.end:
        return False
    if change and change.word.start < words[found.start].start:
        return change.leads and change.word is not words[reading.start]
    if change:
        return any(word.key in cues.AFTER_A_BASE for word in words[found.end : found.end + 1])
    before = [word.key for word in words[reading.start : found.start] if word.key not in BESIDE_AN_AMOUNT]
    if before[-1:] == [cues.TO] and cues.TO not in parameter.before:
        return not BEFORE_AN_AMOUNT.isdisjoint(before[-2:-1])
    return found.hits > 1 or not (parameter.before | BEFORE_AN_AMOUNT).isdisjoint(before[-1:])


def _up_to_a_level(
    meanings: Meanings,
    parameter: Parameter,
    reading: Candidate,
    things: Sequence[Thing],
    change: Change | None,
    uses: Uses,
    sentence: Sentence,
) -> Use | None:
    """A count "up to 50" is not 50, unless the examples put it so. To double a level is to add as much again."""
    level, count = meanings.level(reading.target, things), reading.calls[0].get(parameter.name)
    if level and change and change.scales and _is_the_goal(change, reading, sentence):
        uses.words.append(change.word.text)
        return Use(level, f"{change.formula} - {{}}")
    goals = [
        parameter.parse(m.text) for m in sentence.whole.mentions if m.before == cues.TO and m.shape is Shape.NUMBER
    ]
    is_a_goal = (count in goals and cues.TO not in parameter.before) or TO_A_LEVEL.search(sentence.text)
    return Use(level, f"{count} - {{}}") if level and count and is_a_goal else None


def _is_the_goal(change: Change, reading: Candidate, sentence: Sentence) -> bool:
    """In "double the copies" and "enough to double them", it is the level that is to be twice as high."""
    place = sentence.whole.words.index(change.word)
    return change.scales and (place == reading.start or sentence.whole.words[place - 1].key == cues.TO)


def sums_asked(meanings: Meanings, reading: Candidate, sentence: Sentence, uses: Uses) -> Iterator[tuple[Use, str]]:
    """What a question wants worked out from its answers, with a label: a total, or a count times a rate."""
    whole, total = sentence.whole, TOTAL.search(sentence.text)
    counts = [m for m in whole.mentions if (m.start, m.end) in reading.unused and m.shape is Shape.NUMBER]
    counts = [m for m in counts if any(o.counted and o.start > m.start for o in whole.mentions) or m.after == cues.OF]
    than = next((word for word in whole.words if word.key == cues.THAN), None)
    if reading.writes or not (total or than or counts):
        return
    if counts[1:]:
        yield from _cost_of(meanings, reading, sentence, uses)
        return
    things = meanings.things_of(reading, uses)
    found = meanings.book.find(whole, lambda gives: gives.numeric, things, sentence.at)
    if than and not total and len(pair := [each for each in things if len(each.values) == 2]) == 1:
        own = [each.thing.phrase for each in found] or [
            p for p in meanings.book.phrases if p.gives.is_a_fact and p.gives.numeric
        ]
        if len({p.gives for p in own if p and p.target == reading.target}) == 1:
            phrase = next(p for p in own if p and p.target == reading.target)
            one, other = (
                Use(Thing(phrase.gives.kind, phrase=phrase, of=Thing(pair[0].kind, (v,)))) for v in pair[0].values
            )
            uses.words.append(sentence.text[than.start :])
            yield Use(one.thing, "abs({} - other0)", (other,)), "The difference"
        return
    for value in (each.thing for each in found):
        if not (value.phrase and value.phrase.target == reading.target):
            continue
        several = next((each for each in things if each.plural and each.kind == value.phrase.takes), None)
        if total and several and not counts:
            uses.words.append(total[0])
            filters = tuple(test for tests in sentence.filters.values() for test in tests)
            yield Use(replace(value, of=several), over="sum", among=filters), "In total"
        elif len(counts) == 1 and value.phrase.gives.is_a_rate:
            uses.words.append(counts[0].text)
            yield (
                Use(replace(value, of=several or value.of), f"{{}} * {read_number(counts[0].text)}"),
                f"For {counts[0].text}",
            )
        return


def _cost_of(meanings: Meanings, reading: Candidate, sentence: Sentence, uses: Uses) -> Iterator[tuple[Use, str]]:
    """Each count times its thing's rate, if the read gives one."""
    rates = (each for each in meanings.book.phrases if each.target == reading.target and each.gives.is_a_rate)
    for listed, rate in zip(meanings.directory.item_lists[:1], rates, strict=False):
        items = [from_the_list(each, meanings.memory, counted=True) for each in items_in(sentence.whole, listed)]
        things = [(each[listed.thing.name], each[listed.count.name]) for each in items if len(each) > 1]
        if things[1:] and rate.takes == listed.thing.name:
            uses.words += [sentence.text, *(str(count) for _, count in things)]
            costs = (
                Use(Thing(rate.gives.kind, phrase=rate, of=Thing(rate.takes, (n,))), f"{{}} * {c}") for n, c in things
            )
            yield reduce(lambda left, right: left.joined("+", right), costs), "In total"


def with_the_amount_named(meanings: Meanings, text: str, asked: Sequence[str]) -> str:
    """In "raise it by 5", "it" is the one amount that can be changed among those which the skills `asked` gave."""
    index, targets = meanings.directory.index, meanings.directory.targets.values()
    told, stop, last = text.rpartition(". ")
    if told and (found := meanings.book.find(index.whole(told), lambda gives: gives.numeric, meanings.things, {})):
        spoken_of = [each.thing.phrase.target for each in found[:1] if each.thing.phrase]
        named = with_the_amount_named(meanings, last, spoken_of)
        return told + stop + (named if named != last else with_the_amount_named(meanings, last, asked))
    if (pronoun := pronoun_for_an_amount(index.whole(text))) is None:
        return text
    gives = [each.gives for each in meanings.book.phrases if each.target in asked]
    names = {p.name for t in targets for p in t.parameters if t.writes and any(_is_its_own(each, p) for each in gives)}
    if len(names) != 1 or (name := names.pop().replace("_", " ")) in text.lower():
        return text
    return f"{text[: pronoun.start]}the {name} of it{text[pronoun.end :]}"


def without_its_likeness(meanings: Meanings, sentence: Sentence) -> Sentence:
    """Take "the same as B" out, if B is a name and no more."""
    if (found := likened(sentence.text)) is None or sentence.at:
        return sentence
    other = meanings.directory.index.whole(f"of {found[1]}")
    if len(other.mentions) != 1 or other.mentions[0].end < len(other.words):
        return sentence
    if any(word.kind is not Kind.FUNCTION for word in other.words[: other.mentions[0].start]):
        return sentence
    return Sentence(meanings.directory.index.whole(found[0]), like=other.mentions[0].text)


def _is_its_own(gives: Yield, parameter: Parameter) -> bool:
    """Whether a fact is the present value of what an argument sets, as `loan_limit` is of `limit`."""
    return gives.is_a_fact and gives.numeric and f"_{gives.formula}".endswith(f"_{parameter.name}")
