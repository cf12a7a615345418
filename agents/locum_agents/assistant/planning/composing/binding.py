"""Fill what a reading lacks: a thing from a phrase or a pronoun, and an amount from a difference or a fact."""

from collections.abc import Sequence

from locum.plan.yields import Yield, kind_of
from locum.routing.english.candidates import CODE_UNUSED, MISSING, UNUSED_CODE, Candidate
from locum.routing.english.operators import difference, likened
from locum.routing.english.references import is_plural, names_the
from locum.routing.english.stance import asks_openly
from locum.routing.english.vocabulary import BEFORE_AN_AMOUNT
from locum.routing.english.words import Kind, keys
from locum.routing.phrases import Thing
from locum.routing.target import Parameter, Shape
from locum_agents.assistant.planning.composing.lookups import Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses

_BESIDE_AN_AMOUNT = ("what", "the", "exact", "same", "just")


def bound(meanings: Meanings, reading: Candidate, sentence: Sentence) -> tuple[Candidate, Uses]:
    """The reading with what it lacks filled in, as far as that can be done."""
    target, uses, inside = meanings.directory.targets[reading.target], Uses(), sentence.offsets_in(reading)
    calls, found = reading.calls, []
    for parameter in (each for each in target.parameters if each.name in reading.missing):
        counted = parameter.shape is Shape.ITEMS and len(reading.unplaced) == 1
        wanted, path = (parameter.thing, (parameter.name, 0, parameter.thing.name)) if counted else (parameter, None)
        if (thing := _referent(meanings, wanted, reading, sentence, uses, eager=counted)) is None:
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
        if use := _amount(meanings, parameter, reading, sentence, uses):
            uses.by_path[parameter.name,] = use
            found.append(parameter.name)
    missing = tuple(name for name in reading.missing if name not in found)
    unplaced = tuple(
        each for each in reading.unplaced if not any(each in keys(said) or each == said for said in uses.words)
    )
    score = (
        reading.score
        + MISSING * (bool(reading.missing) and not missing)
        + UNUSED_CODE * (CODE_UNUSED in reading.doubts and bool(reading.unplaced) and not unplaced)
        - MISSING * (set(inside) > set(uses.spoken))
    )
    withheld = None if reading.withheld == "unplaced" and not unplaced else reading.withheld
    return reading.model_copy(
        update={"missing": missing, "score": score, "withheld": withheld, "unplaced": unplaced}
    ), uses


def _referent(
    meanings: Meanings, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses, *, eager: bool
) -> Thing | None:
    kind, inside = kind_of(parameter.name, parameter.schema), sentence.offsets_in(reading)
    if kind not in meanings.kinds:
        return None
    for offset in sorted(inside, key=lambda each: sentence.at[each].kind != kind):
        if found := meanings.book.resolve(kind, [sentence.at[offset]]):
            uses.spoken.append(offset)
            return found[0]
    points = reading.refers_back or names_the(parameter.name, reading.text) or is_plural(reading.text)
    here = sentence.whole.words[reading.start].start
    in_message = [
        *(each for offset, each in sorted(sentence.at.items(), reverse=True) if offset < here),
        *meanings.named,
    ]
    if (found := meanings.book.resolve(kind, [*in_message, *meanings.in_mind])) is None:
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
        return found[0] if is_plural(reading.text, plainly=reading.writes) else None
    return found[0] if eager or (points and found[0].phrase and reading.writes) else None


def _amount(meanings: Meanings, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses) -> Use | None:
    """A difference from the present value, or an amount that a read yields."""
    whole, book, lacking = sentence.whole, meanings.book, parameter.name in reading.missing
    words, after = whole.words[reading.start : reading.end], whole.words[reading.end : reading.end + 2]
    things = meanings.things_of(reading, uses) or [*meanings.named, *meanings.in_mind] * reading.refers_back
    if not things or not all(parameter.takes_currency(each.currency) for each in whole.mentions):
        return None
    named = [str(value) for name, value in reading.calls[0].items() if name != parameter.name]
    figures = [each.text for each in whole.mentions if each.shape is not Shape.TEXT and each.text not in named]
    formula, by = difference(words + (after if after and after[0].key == "plus" else ()), figures) or ("{}", "")
    for found in book.find(whole, lambda gives: gives.numeric, things, sentence.at) if by or lacking else ():
        assert found.thing.phrase is not None
        before = [w.key for w in whole.words[reading.start : found.start] if w.key not in _BESIDE_AN_AMOUNT]
        cued = found.hits > 1 or not (parameter.before | BEFORE_AN_AMOUNT).isdisjoint(before[-1:])
        if cued and found.end <= reading.end and not _is_its_own(found.thing.phrase.gives, parameter):
            uses.words += filter(None, [found.thing.said, by])
            uses.spoken += [w.start for w in whole.words[found.start : found.end] if w.start in sentence.at]
            return Use(found.thing, formula)
    for phrase in (each for each in book.phrases if _is_its_own(each.gives, parameter)):
        other = [Thing(phrase.takes, (sentence.like,))] if sentence.like and lacking else []
        if (by or other) and (of := book.resolve(phrase.takes, other or things)):
            uses.words.append(by or sentence.like)
            return Use(Thing(phrase.gives.kind, phrase=phrase, of=of[0]), formula)
    # A count "up to 50" is not 50, unless the examples put it so.
    goals = [
        parameter.parse(each.text) for each in whole.mentions if each.before == "to" and each.shape is Shape.NUMBER
    ]
    if "to" not in parameter.before and not lacking and (count := reading.calls[0].get(parameter.name)) in goals:
        return Use(level, f"{count} - {{}}") if (level := meanings.level(reading.target, things)) else None
    return None


def with_the_amount_named(meanings: Meanings, text: str, asked: Sequence[str]) -> str:
    """In "raise it by 5", "it" is the one amount that can be changed among those which the skills `asked` gave."""
    whole, targets = meanings.directory.index.whole(text), meanings.directory.targets.values()
    pronoun = next((word for word in whole.words if word.key in ("it", "that", "theirs")), None)
    sets = any(each.before in ("to", "it") for each in whole.mentions)
    changes = sets or difference(whole.words, [each.text for each in whole.mentions])
    if not pronoun or not changes or any(each.shape is Shape.TEXT and each.strength > 1 for each in whole.mentions):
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
    rest = (
        [word for word in other.words[: other.mentions[0].start] if word.kind is not Kind.FUNCTION]
        if other.mentions
        else []
    )
    if len(other.mentions) != 1 or rest or other.mentions[0].end < len(other.words):
        return sentence
    return Sentence(meanings.directory.index.whole(found[0]), like=other.mentions[0].text)


def _is_its_own(gives: Yield, parameter: Parameter) -> bool:
    """Whether a fact is the present value of what an argument sets, as `loan_limit` is of `limit`."""
    return gives.is_a_fact and gives.numeric and f"_{gives.formula}".endswith(f"_{parameter.name}")
