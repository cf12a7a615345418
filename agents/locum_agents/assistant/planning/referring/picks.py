"""Words that pick something which was shown or asked before: "the second one", "the red one", "and for 4711?"."""

import re
from collections.abc import Sequence
from itertools import pairwise

from locum.contract.base import JsonObject
from locum.routing.accounting.nearness import tells
from locum.routing.arguments import WEAK
from locum.routing.choices import has_the_words, item_named
from locum.routing.english import cues
from locum.routing.english.changes import sounds_like_a_correction
from locum.routing.english.operators import difference
from locum.routing.english.references import (
    asks_something,
    asks_the_same,
    descriptions,
    is_only_values,
    item_described,
    item_picked,
    items_picked,
    other_items,
    with_a_count_named,
    with_the_list_pointed_at,
    without_likewise,
)
from locum.routing.english.words import keys, plural, stem
from locum.routing.names import fitting
from locum.routing.target import Shape
from locum.service.readers import SHORT
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.referring.mind import IN_MIND, OPENING
from locum_agents.assistant.planning.referring.parties import (
    with_the_caller,
    with_what_was_only_mentioned,
    without_anothers,
)
from locum_agents.assistant.store.memory import FORGOTTEN_AFTER, Listing, Memory, Subject

_LONE_YEAR = re.compile(rf"(?<={cues.THE} )((?:1[89]|20)\d\d)(?:( {cues.ONE}\b)|(?= \w+ (?:{cues.THE} )?\d{{4}} ))")


def with_choice(message: str, memory: Memory, directory: Directory) -> tuple[str, Memory]:
    """An item that is picked from the last list becomes the subject, and its words become "it"."""
    if again := _for_another(message, memory, directory) or _with_its_name(message, memory, directory):
        return again, memory
    memory = with_the_caller(with_what_was_only_mentioned(memory, directory), directory)
    message = _with_names_spelt_out(message, memory, directory)
    if found := _from_any_list(message, memory, directory):
        return _with_the_last_change(found[0], memory, directory), found[1]
    if memory.recent and len(message) <= OPENING:
        message = _with_the_last_change(message, memory, directory)
        message = with_the_list_pointed_at(message, directory.phrasebook.kinds)
    return message, without_anothers(message, _with_the_item_named(message, memory, directory), directory)


def _with_the_last_change(words: str, memory: Memory, directory: Directory) -> str:
    """After "take 5% off A", "the same for B and C" is "take 5% off B and C"."""
    last = memory.recent[-1] if memory.recent else None
    if not (last and not last.requests and len(last.message + words) <= OPENING and asks_the_same(words)):
        return words
    said, rest = directory.index.whole(last.message), without_likewise(words).rstrip(".?")
    names = [
        (m.start - (m.before == cues.THE), m.end) for m in said.mentions if m.shape is Shape.TEXT and not m.ordinary
    ]
    names = names or [(place, place + 1) for place, word in enumerate(said.words) if word.key in cues.POINTING][:1]
    new = directory.index.whole(f"{cues.OF} {rest}")
    only = all(each.shape is Shape.TEXT for each in new.mentions) and (
        is_only_values(new, (), strict=False) or rest in cues.POINTING
    )
    if not (names and only and difference(said.words, [each.text for each in said.mentions])):
        return words
    return last.message[: said.words[names[0][0]].start] + rest + last.message[said.words[names[-1][1] - 1].end :]


def picks_an_item(words: str, memory: Memory, directory: Directory) -> bool:
    return _from_any_list(words, memory, directory) is not None


def _from_any_list(message: str, memory: Memory, directory: Directory) -> tuple[str, Memory] | None:
    """A member whom the thread has met can be picked too, as "the Ada one"."""
    found = next(filter(None, (_picked(message, memory, directory, each) for each in (None, *memory.displaced))), None)
    described = descriptions(message) if found is None and len(message) <= OPENING else []
    for said, words in described if len(described) == 1 else ():
        if len(met := fitting(words, memory.known)) == 1 and met[0].kind in directory.party_kinds:
            picked = {met[0].kind: Subject(value=met[0].key, said=True, age=0)}
            return message.replace(said, cues.IT, 1), memory.model_copy(update={"subjects": picked})
    return found


def _picked(message: str, last: Memory, directory: Directory, displaced: Listing | None) -> tuple[str, Memory] | None:
    """From a list that is `displaced`, an item is picked only by what it is, or as one of the others."""
    memory = last.model_copy(update=dict(displaced or {}))
    # The list's own phrases may give a word another meaning: its "last" may be its latest.
    own = (each for each in directory.phrasebook.phrases if each.target == memory.listed_by)
    short = (each.needed for each in own if len(each.needed) < 3 and any(cues.ONE in group for group in each.needed))
    taken = {word for needed in short for group in needed for word in group}
    names, count = memory.listed_as, len(memory.listed)
    whole, placed = names and not memory.unfinished, 0 if displaced else count
    in_mind = _places_in_mind(memory, last.listed if displaced else ())
    several = items_picked(message, placed) or (whole and other_items(message, in_mind, names))
    several = several or _named_together(message, memory, directory)
    if several and several[0][1:]:
        listed, called = (tuple(each[place] for place in several[0] if each) for each in (memory.listed, names))
        subjects = memory.subjects if cues.IT in keys(message) else {}
        return several[1], memory.model_copy(
            update={"listed": listed, "listed_as": called, "listed_age": 1, "subjects": subjects}
        )
    found = (several[0][0], several[1]) if several else (item_picked(message, placed, taken) if placed else None)
    if not count or not (found := found or item_described(message, names, next(iter(memory.listed[0]), ""))):
        return None
    if any(a in cues.SPARING and b == cues.IT for a, b in {*pairwise(keys(found[1]))} - {*pairwise(keys(message))}):
        return None  # In "leave the red one alone", it is what the request is not about.
    picked = {name: Subject(value=value, said=True, age=0) for name, value in memory.listed[found[0]].items()}
    return found[1], memory.model_copy(update={"subjects": picked, "listed_age": FORGOTTEN_AFTER})


def _named_together(message: str, memory: Memory, directory: Directory) -> tuple[list[int], str] | None:
    """The items that "the Ada and Bob loans" picks, and the message with "them" for those words."""
    said, nouns = (
        directory.index.whole(message[:OPENING]),
        {plural(kind) for each in memory.listed[:1] for kind in each},
    )
    for one, other in pairwise(said.mentions):
        places = [item_named(each.text, memory.listed_as) for each in (one, other)]
        if (
            one.before == cues.THE
            and said.between(one, other) == [cues.AND]
            and other.after in nouns | cues.STANDING_IN
            and None not in places
        ):
            start, end = said.words[one.start - 1].start, said.words[other.end].end
            return [each for each in places if each is not None], f"{message[:start]}{cues.THEM}{message[end:]}"
    return None


def _with_the_item_named(message: str, memory: Memory, directory: Directory) -> Memory:
    """After a list of loans, "Ada Byron rang, is it due?" is about hers, and "a late one! Why is it?" about that."""
    if not (memory.listed and memory.listed_as) or memory.listed_age > IN_MIND or len(message) > OPENING:
        return memory
    said = directory.index.whole(message)
    names = [each.text for each in said.mentions if each.strength > WEAK and each.shape is Shape.TEXT]
    names = [each for each in names if " " in each or any(has_the_words(each, n) for n in memory.listed_as)] or names
    alone = len(names) == 1 and all(each.shape is Shape.TEXT for each in said.mentions)
    place = item_named(names[0], memory.listed_as) if alone else None
    if (
        not said.mentions
        and len(message) <= SHORT
        and memory.listed_age == 1
        and memory.subjects.keys().isdisjoint(memory.listed[0])
    ):
        stems = [set(map(stem, keys(each))) for each in memory.listed_as]
        told = {stem(word.key) for word in said.words if tells(word)} - set.intersection(*stems)
        fitting = [place for place, each in enumerate(stems) if each & told]
        place = fitting[0] if len(fitting) == 1 else None
    if (
        place is None
        or cues.NOT in keys(message)
        or {cues.IT, cues.ONE, *(cues.WHOSE if names else ())}.isdisjoint(keys(message))
    ):
        return memory
    # With another item at hand, "it" could be either, so no change rests on it.
    sure = bool(names) and next(iter(memory.listed[place])) not in memory.subjects
    picked = {name: Subject(value=value, said=sure, age=0) for name, value in memory.listed[place].items()}
    return memory.model_copy(update={"subjects": (memory.subjects if not names else {}) | picked})


def _for_another(message: str, memory: Memory, directory: Directory) -> str | None:
    """After a request of several steps about one value, "and for 4711?" is that request with this value."""
    last, rest = memory.recent[-1] if memory.recent else None, without_likewise(message[:SHORT])
    if (
        not last
        or last.requests
        or last.said
        or len(message) > SHORT
        or rest == message
        or sounds_like_a_correction(message)
    ):
        return None
    options = (
        p.schema["enum"] for each in directory.targets.values() for p in each.parameters if p.shape is Shape.OPTION
    )
    for values in ([re.escape(str(each)).replace(r"\ ", "[ -]") for each in enum] for enum in options):
        one = re.compile(rf"(?i)\b(?:{'|'.join(values)})\b")
        if len(one.findall(rest)) == len(one.findall(last.message)) == 1 and not asks_something(
            directory.index.whole(one.sub("", rest)).words
        ):
            return str(one.findall(rest)[0]).join(one.split(last.message))
    said = directory.index.whole(f"{cues.OF} {rest}")
    if len(said.mentions) != 1 or not is_only_values(said, directory.phrasebook.kinds, strict=False):
        return None
    new = said.mentions[0]
    old = [
        each.text
        for each in directory.index.whole(last.message).mentions
        if each.shape is new.shape and each.strength > WEAK
    ]
    return last.message.replace(old[0], new.text) if len(old) == 1 and new.strength >= 1 else None


def _with_its_name(message: str, memory: Memory, directory: Directory) -> str | None:
    """A year stands for a name that opens with another: "the 1965 and 1984 Dune", and then "the 2021 one"."""
    if len(message) > SHORT or not (lone := _LONE_YEAR.search(message)) or (memory.listed and memory.listed_age == 1):
        return None
    texts = [message[lone.end(1) :], *(each.message for each in memory.recent[-1:] if lone[2])]
    names = (m.text for text in texts for m in directory.index.whole(text[:SHORT]).mentions if m.shape is Shape.TEXT)
    name = next((each[4:] for each in names if re.match(r"\d{4} ", each)), None)
    return name and f"{message[: lone.end(1)]}{name}{message[lone.end() :]}"


def _with_names_spelt_out(message: str, memory: Memory, directory: Directory) -> str:
    """One "it" cannot stand for two things, so beside another each is called by its name."""
    if len(message) > OPENING or not memory.known:
        return message
    keyed = [each for each in memory.known if each.has_a_plain_key]
    at_hand = (
        (kind, each) for kind, each in memory.subjects.items() if kind in directory.counted_kinds and each.age <= 2
    )
    counted = [found for kind, each in at_hand for found in fitting(str(each.value), keyed) if found.kind == kind]
    if len(counted) == 1 and any(each.counted for each in directory.index.whole(message).mentions):
        message = with_a_count_named(message, str(counted[0].key))
    fitted = ((said, fitting(words, memory.known)) for said, words in descriptions(message))
    described = [(said, found[0]) for said, found in fitted if len(found) == 1 and found[0] in keyed]
    names = [each for each in directory.index.whole(message).mentions if each.kind]
    beside = any(each.kind == known.kind and each.text not in said for said, known in described for each in names)
    unlisted = not memory.listed or all(known.age < memory.listed_age for _, known in described)
    described = [each for each in described if each[1].kind not in directory.party_kinds or described[1:] or beside]
    for said, known in described if described[1:] or beside or unlisted else ():
        message = message.replace(said, f"{cues.THE if isinstance(known.key, str) else known.kind} {known.key}", 1)
    return message


def _places_in_mind(memory: Memory, later: Sequence[JsonObject]) -> list[int]:
    """Those of the listed items that the thread has since been about, in a `later` list or otherwise."""
    asked = (each.arguments for turn in memory.recent[-1:] for each in turn.requests if memory.listed_age > 1)
    known = {str(value) for each in (*later, *asked) for value in list(each.values())[:1]}
    known |= {str(each.key) for each in memory.known if each.age == 1 < memory.listed_age}
    known |= {str(value) for each in memory.subjects.values() for value in (each.value, *each.beside.values())}
    return [place for place, item in enumerate(memory.listed) if str(next(iter(item.values()), None)) in known]
