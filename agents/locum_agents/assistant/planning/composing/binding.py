"""Fill the things that a reading lacks, from a phrase or a pronoun."""

from collections.abc import Sequence
from dataclasses import replace

from locum.contract.base import JsonObject
from locum.contract.schemas import plain
from locum.plan.formula import names_in
from locum.plan.yields import Yield, kind_of
from locum.routing.arguments import WEAK
from locum.routing.candidates import FULL_NAME, Candidate
from locum.routing.doubts import CODE_UNUSED, MISSING, UNUSED_CODE
from locum.routing.english import cues
from locum.routing.english.operators import difference
from locum.routing.english.references import is_definite, is_plural, names_the, speaks_of_people
from locum.routing.english.stance import asks_openly
from locum.routing.english.words import keys
from locum.routing.phrases.phrase import Thing
from locum.routing.target import Parameter, Shape
from locum_agents.assistant.planning.composing.lookups import Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.composing.sentence import Sentence, Uses
from locum_agents.assistant.planning.referring.mind import from_the_list


def bound(meanings: Meanings, reading: Candidate, sentence: Sentence) -> tuple[Candidate, Uses]:
    """The reading with what it lacks filled in, as far as that can be done."""
    target, uses = meanings.directory.targets[reading.target], Uses()
    calls, found = reading.calls, []
    for parameter in (each for each in target.parameters if each.name in (*reading.missing, *reading.borrowed)):
        if parameter.name in reading.borrowed and not _is_outdone(meanings, parameter, reading, sentence):
            continue
        if parameter.shape is Shape.ITEMS and (again := _repeated(meanings, parameter, reading, sentence, uses)):
            uses.by_path[parameter.name,] = again
            found.append(parameter.name)
            continue
        basket = _counted_before(meanings, parameter) if parameter.shape is Shape.ITEMS else []
        if basket[1:] and reading.refers_back and not reading.unplaced:
            calls = tuple(call | {parameter.name: basket} for call in calls)
            uses.words += [str(each[parameter.count.name]) for each in basket]
            found.append(parameter.name)
            continue
        asked = (
            next((each[parameter.count.name] for each in meanings.counts if parameter.count.name in each), None)
            if parameter.shape is Shape.ITEMS and reading.refers_back
            else None
        )
        figures = reading.unplaced or ([str(asked)] if asked else [])
        counted = parameter.shape is Shape.ITEMS and len(figures) == 1
        wanted, path = (parameter.thing, (parameter.name, 0, parameter.thing.name)) if counted else (parameter, None)
        if (thing := _referent(meanings, wanted, reading, sentence, uses, eager=counted)) is None:
            continue
        if thing.of and {*map(str, thing.of.values)} & {*map(str, reading.calls[0].values())}:
            continue  # One number is not both an amount and the code of a record.
        if (
            path
            and not thing.plural
            and cues.EACH not in keys(reading.text)
            and (count := parameter.count.parse(figures[0]))
        ):
            calls = tuple(call | {parameter.name: [{parameter.count.name: count}]} for call in calls)
            uses.words.append(figures[0])
        elif path:
            continue
        uses.words += [str(value) for value in (thing.of.values if thing.of else ()) if str(value) in reading.unplaced]
        uses.by_path[path or (parameter.name,)] = Use(thing)
        found.append(parameter.name)
        if not path:
            calls = tuple({name: value for name, value in call.items() if name != parameter.name} for call in calls)
    # An amount that is worked out for each of several records needs a loop over them.
    for each in target.parameters if reading.writes and reading.missing and calls[1:] and not found else ():
        if (values := tuple(dict.fromkeys(call[each.name] for call in calls if each.name in call)))[1:]:
            known = (from_the_list({each.name: value}, meanings.memory)[each.name] for value in values)
            uses.by_path[each.name,] = Use(Thing(kind_of(each.name, each.schema), tuple(known)))
            calls = ({name: value for name, value in calls[0].items() if name != each.name},)
    # In "book those, and add 5 of A", the list goes on from what was asked about a moment ago.
    for each in (each for each in target.parameters if each.shape is Shape.ITEMS and each.name not in found):
        given, said = calls[0].get(each.name, []), keys(sentence.text)
        before = said[: next((place for place, key in enumerate(said) if key in cues.ADDING), 0)]
        if given and cues.POINTING.intersection(before) and (basket := _counted_before(meanings, each)):
            calls = tuple(
                call | {each.name: [*(item for item in basket if item not in given), *given]} for call in calls
            )
            uses.words += [str(item[each.count.name]) for item in basket]
    borrowed = {name: values for name, values in reading.borrowed.items() if name not in found}
    return settled(reading.model_copy(update={"calls": calls, "borrowed": borrowed}), found, uses), uses


def _counted_before(meanings: Meanings, parameter: Parameter) -> list[JsonObject]:
    """The counted things that were asked about a moment ago, for "have we those?" and then "book them"."""
    names = (parameter.thing.name, parameter.count.name)
    return [{name: each[name] for name in names} for each in meanings.counts if each.keys() >= set(names)]


def _repeated(
    meanings: Meanings, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses
) -> Use | None:
    """ "The same again": the items of a record at hand, which a read lists with the fields that this argument needs."""
    # "Duplicate loan" after a request to close one is its reason.
    if cues.REPEATING.isdisjoint(keys(sentence.text)) or (
        len(keys(reading.text)) == 2 and not reading.refers_back and reading.start
    ):
        return None
    change = difference(sentence.whole.words, [each.text for each in sentence.whole.mentions])
    if change and not change.scales:
        return None
    name, count = parameter.thing.name, parameter.count.name
    for phrase in (each for each in meanings.book.phrases if each.gives.plural and not each.picks):
        [listed, *_] = names_in(phrase.gives.formula)
        fields = plain(meanings.directory.signatures[phrase.target].facts["properties"][listed].get("items"))
        of = next(
            (
                each
                for each in (*sentence.at.values(), *meanings.things)
                if each.kind == phrase.takes and not each.plural
            ),
            None,
        )
        if of and {name, count} <= fields.get("properties", {}).keys():
            amount = (change.formula if change else "{}").replace("{}", f"each.{count}")
            items = Yield(f"[{{{name!r}: each.{name}, {count!r}: {amount}}} for each in {listed}]", parameter.name)
            uses.spoken += [offset for offset, thing in sentence.at.items() if thing == of]
            uses.words += [change.word.text] if change else []
            return Use(Thing(parameter.name, phrase=replace(phrase, gives=items), of=of))
    return None


def settled(reading: Candidate, found: Sequence[str], uses: Uses) -> Candidate:
    """With the score that it lost for the arguments which are now `found`, and for the figures that they use."""
    missing = tuple(name for name in reading.missing if name not in found)
    unplaced = tuple(
        each for each in reading.unplaced if not any(each in keys(said) or each == said for said in uses.words)
    )
    score = (
        reading.score
        + MISSING * (bool(reading.missing) and not missing)
        + UNUSED_CODE * (CODE_UNUSED in reading.doubts and bool(reading.unplaced) and not unplaced)
    )
    withheld = None if reading.withheld == "unplaced" and not unplaced else reading.withheld
    return reading.model_copy(update={"missing": missing, "score": score, "withheld": withheld, "unplaced": unplaced})


def _is_outdone(meanings: Meanings, parameter: Parameter, reading: Candidate, sentence: Sentence) -> bool:
    """Whether a phrase for a thing of its kind is nearer than the name that it has borrowed, or a code is surer."""
    kind, words = kind_of(parameter.name, parameter.schema), sentence.whole.words
    lent = sentence.text.find(str(reading.borrowed[parameter.name][0]))
    near = [thing for offset, thing in sentence.at.items() if lent < offset < words[reading.end - 1].end]
    inside = [sentence.at[offset] for offset in sentence.offsets_in(reading)]
    weak = any(m.text == reading.borrowed[parameter.name][0] and m.strength <= WEAK for m in sentence.whole.mentions)
    several = len(reading.borrowed[parameter.name]) > 1 and is_plural(reading.text, plainly=True)
    coded = (weak or several) and meanings.book.resolve(kind, meanings.named)
    # A name that a phrase has for one kind of thing is not lent to be another.
    owners = (each.of for each in sentence.at.values() if each.of and each.of.kind != kind)
    taken = any(reading.borrowed[parameter.name][0] in each.values for each in owners)
    return bool(coded) or taken or any(thing.kind == kind for thing in (*near, *inside))


def _referent(
    meanings: Meanings, parameter: Parameter, reading: Candidate, sentence: Sentence, uses: Uses, *, eager: bool
) -> Thing | None:
    kind, inside = kind_of(parameter.name, parameter.schema), sentence.offsets_in(reading)
    if kind not in meanings.kinds or (
        parameter.shape is Shape.CODE and not inside and speaks_of_people(reading.text, asking_who=True)
    ):
        return None
    nouns = [*keys(reading.text), *reading.target.split("_")[1:]]
    if cues.THEIR_OWN in keys(reading.text) and kind in meanings.just_picked:
        return None
    # In "Ada does not want theirs. Close it.", the pronoun stands for "theirs".
    if (
        cues.THEIR_OWN in keys(sentence.text if reading.refers_back else reading.text)
        and parameter.shape is Shape.CODE
        and not inside
    ):
        names = [each.text for each in sentence.whole.mentions if each.shape is Shape.TEXT and each.strength > WEAK]
        owners = [Thing(each, (name,)) for name in names[:1] for each in sorted(meanings.kinds)] or meanings.things
        owned = (meanings.book.own_of(kind, [each], nouns) for each in owners if each.kind != kind)
        return next((replace(each, said=cues.THEIR_OWN) for each in owned if each), None)
    # "Why is Ada late?" is about the one loan that she has.
    spare = [m for m in sentence.whole.mentions if m.record and (m.start, m.end) in reading.unused]
    if len(spare) == 1 and parameter.shape is Shape.CODE and not (inside or meanings.named or reading.refers_back):
        own = meanings.book.own_of(kind, [Thing(spare[0].kind, (spare[0].text,))], nouns)
        uses.words += [spare[0].text] if own else []
        return own and replace(own, said=spare[0].text)
    for offset in sorted(inside, key=lambda each: sentence.at[each].kind != kind):
        if found := meanings.book.resolve(kind, [sentence.at[offset]]):
            uses.spoken.append(offset)
            return found[0]
    points = reading.refers_back or names_the(parameter.name, reading.text) or is_plural(reading.text)
    here = sentence.whole.words[reading.start].start
    in_message = [
        *(each for offset, each in sorted(sentence.at.items(), reverse=True) if offset < here),
        *meanings.named,
        *(each for offset, each in sorted(sentence.at.items()) if offset >= here and not reading.writes),
    ]
    several = _is_about_several(reading, sentence) and (
        # "They" are the codes that the message lists, before they are the items of an earlier list.
        not any(each.plural and not each.phrase for each in meanings.named) or meanings.book.resolve(kind, in_message)
    )
    found = meanings.book.resolve(
        kind, [*in_message, *(each for each in meanings.in_mind if several or not each.plural)]
    )
    if found is None:
        if cues.EACH in keys(reading.text) and not reading.writes:
            return meanings.book.each_of(kind, [*in_message, *meanings.in_mind])
        known = (
            any(names_the(each, reading.text) for each in (parameter.name, *reading.target.split("_")[1:]))
            or is_definite(reading.text)
            or (not reading.writes and asks_openly(reading.text) and any(m.record for m in sentence.whole.mentions))
            or (_was_brought_up(meanings, kind, reading, sentence) if reading.writes else reading.refers_back)
        )
        owners = [Thing(each.kind, (each.record,)) for each in sentence.whole.mentions if each.record]
        named = [each for each in meanings.named if each.kind not in {owner.kind for owner in owners}]
        if (
            known
            and not named
            and (own := meanings.book.own_of(kind, owners if len(owners) == 1 else meanings.in_mind, nouns))
        ):
            return own
        # "Her last loan was one book. Renew it." is about what the loan holds.
        sole = points and cues.ONE in keys(sentence.text) and meanings.book.each_of(kind, in_message)
        return replace(sole, one=True, said=reading.text) if sole else None
    if found[1] < len(in_message):
        alike = (each for each in in_message if each.kind == in_message[found[1]].kind)
        plain = len({(each.values, each.phrase and each.phrase.gives, each.of) for each in alike}) == 1
        plain &= (
            found[0].one or not found[0].plural or cues.IT not in keys(reading.text)
        )  # "Close it" is not about a list.
        meant = points or (found[0].kind == in_message[found[1]].kind and not reading.is_a_remark)
        return (
            found[0]
            if (plain and meant if reading.writes else meant or asks_openly(reading.text) or "?" in sentence.text)
            else None
        )
    # What an earlier turn has named in so many words is recalled as it is for any request.
    if (
        parameter.shape is Shape.CODE
        and speaks_of_people(reading.text)
        and any(m.strength > WEAK for m in sentence.whole.mentions if m.shape is Shape.TEXT)
    ):
        return None  # "They" is whoever has just been named.
    if found[0].plural and any(m.strength > FULL_NAME for m in sentence.whole.mentions):
        return None
    if found[0].plural:
        return found[0] if (is_plural(reading.text, plainly=True) if reading.writes else several) else None
    return (
        found[0]
        if eager or (points and found[0].phrase and (reading.writes or kind not in meanings.memory.subjects))
        else None
    )


def _was_brought_up(meanings: Meanings, kind: str, change: Candidate, sentence: Sentence) -> bool:
    """Whether its "it" is a loan that was spoken of without its code, or that of a member who was just picked."""
    said = (meanings.directory.index.whole(each) for each in (*meanings.heard[-1:], sentence.text))
    spoken = any(kind in keys(each.text) and all(m.shape is not Shape.CODE for m in each.mentions) for each in said)
    picked = meanings.just_picked or (cues.ONE in keys(change.text) and any(m.record for m in sentence.whole.mentions))
    return not ({cues.IT, cues.ONE}.isdisjoint(keys(change.text)) or change.is_a_remark) and bool(spoken or picked)


def _is_about_several(reading: Candidate, sentence: Sentence) -> bool:
    """In "tell them that it has come", they are people. A look-up with no pronoun leans on its sentence."""
    if is_plural(reading.text):
        return cues.IT not in keys(reading.text) or bool(sentence.offsets_in(reading))
    return not (reading.writes or reading.refers_back) and is_plural(sentence.text, plainly=True)
