"""Words that lean on earlier turns: "and 4711?", "close it", "the second one"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from locum.contract.base import JsonObject
from locum.plan.model import Errand
from locum.plan.yields import kind_of
from locum.routing.arguments import WEAK, fill, items_in
from locum.routing.candidates import FULL_NAME
from locum.routing.choices import has_the_words, item_named
from locum.routing.clauses import Clause, pieces_of
from locum.routing.corrections import corrections
from locum.routing.english import cues
from locum.routing.english.changes import asks_for_another, sounds_like_a_correction
from locum.routing.english.references import (
    asks_something,
    caller_in,
    descriptions,
    introduced,
    is_only_values,
    is_plural,
    item_described,
    item_picked,
    items_picked,
    other_items,
    speaks_of_two,
    with_a_count_named,
    with_the_list_pointed_at,
    without_likewise,
)
from locum.routing.english.stance import Stance, stance_of
from locum.routing.english.vocabulary import QUANTIFIERS
from locum.routing.english.words import is_everyday, keys, stem
from locum.routing.leftovers import tells
from locum.routing.names import fitting
from locum.routing.phrases import Thing
from locum.routing.target import Shape, Value
from locum.service.readers import SHORT
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.store.memory import FORGOTTEN_AFTER, Memory, Subject

IN_MIND = 4
"""For how many turns a phrase can be about a thing without naming it."""
OPENING = 400
"""How many characters of a message are searched for whom or what it is about."""
_LONE_YEAR = re.compile(rf"(?<={cues.THE} )((?:1[89]|20)\d\d)(?:( {cues.ONE}\b)|(?= \w+ (?:{cues.THE} )?\d{{4}} ))")


def with_choice(message: str, memory: Memory, directory: Directory) -> tuple[str, Memory]:
    """An item that is picked from the last list becomes the subject, and its words become "it"."""
    if again := _for_another(message, memory, directory) or _with_its_name(message, memory, directory):
        return again, memory
    memory = _with_the_caller(_with_what_was_only_mentioned(memory, directory), directory)
    message = _with_names_spelt_out(message, memory, directory)
    # The list's own phrases may give a word another meaning: its "last" may be its latest.
    own = (each for each in directory.phrasebook.phrases if each.target == memory.listed_by)
    taken = {
        word
        for each in own
        if len(each.needed) < 3 and any(cues.ONE in group for group in each.needed)
        for group in each.needed
        for word in group
    }
    names, count = memory.listed_as, len(memory.listed)
    message = (
        with_the_list_pointed_at(message, directory.phrasebook.kinds)
        if count > 1 and memory.listed_age <= 2
        else message
    )
    whole = names and not memory.unfinished
    several = items_picked(message, count) or (whole and other_items(message, _places_in_mind(memory), count))
    if several and several[0][1:]:
        listed, called = ([each[place] for place in several[0] if each] for each in (memory.listed, names))
        subjects = memory.subjects if cues.IT in keys(message) else {}
        return several[1], memory.model_copy(
            update={"listed": listed, "listed_as": called, "listed_age": 1, "subjects": subjects}
        )
    found = (several[0][0], several[1]) if several else item_picked(message, count, taken)
    if not count or not (found := found or item_described(message, names, next(iter(memory.listed[0]), ""))):
        return message, _without_anothers(message, _with_the_item_named(message, memory, directory), directory)
    picked = {name: Subject(value=value, said=True, age=0) for name, value in memory.listed[found[0]].items()}
    return found[1], memory.model_copy(update={"subjects": picked, "listed_age": FORGOTTEN_AFTER})


def _with_the_item_named(message: str, memory: Memory, directory: Directory) -> Memory:
    """After a list of loans, "Ada Byron rang, is it due?" is about hers, and "a late one! Why is it?" about that."""
    if not (memory.listed and memory.listed_as) or memory.listed_age > IN_MIND or len(message) > SHORT:
        return memory
    said = directory.index.whole(message)
    names = [each.text for each in said.mentions if each.strength > WEAK and each.shape is Shape.TEXT]
    place = item_named(names[0], memory.listed_as) if len(names) == len(said.mentions) == 1 else None
    if not said.mentions and memory.listed_age == 1 and memory.subjects.keys().isdisjoint(memory.listed[0]):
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


def _with_what_was_only_mentioned(memory: Memory, directory: Directory) -> Memory:
    """After "I have Ada on the phone", which asks for nothing, a question about "them" is about Ada."""
    if not memory.recent or (memory.listed and memory.listed_age == 1):
        return memory
    said = directory.index.whole(memory.recent[-1].message)
    fresh = {name: each for name, each in memory.subjects.items() if each.age == 1}
    declined = bool(memory.recent[-1].said) and not (fresh or memory.recent[-1].requests)
    listed = () if declined else memory.listed_as
    known = [" ".join([*listed, *(f"{each.value} {each.called}" for each in memory.subjects.values())])]
    names = [
        m for m in said.mentions if m.shape is Shape.TEXT and m.strength > WEAK and item_named(m.text, known) is None
    ]
    # Where the thread is about something already, only a full name or an introduction turns it.
    clear = any(each.strength > FULL_NAME for each in names) or (declined and (introduced(said) or said.refers_back))
    if len(names) != 1 or ((memory.subjects or memory.listed) and not clear):
        return memory
    wanted = {p.name for target in directory.targets.values() for p in target.parameters if p.shape is Shape.TEXT}
    if directory.phrasebook.kinds.intersection(fresh) - wanted:
        return memory
    subjects = {
        name: Subject(value=_as_earlier(name, names[0].text, memory, counted=False), said=False)
        for name in sorted(wanted)
    } | fresh
    return memory.model_copy(update={"subjects": subjects})


def _with_the_caller(memory: Memory, directory: Directory) -> Memory:
    """Whoever was introduced beside a request is who "they" are, until the thread turns to someone else."""
    for age, turn in enumerate(reversed(memory.recent[-FORGOTTEN_AFTER:]), start=1):
        said, met = directory.index.whole(turn.message[:OPENING]), [each.called for each in memory.subjects.values()]
        full = [
            m.text for m in said.mentions if m.shape is Shape.TEXT and m.strength > FULL_NAME and m.before == cues.FROM
        ]
        if name := caller_in(said) or next(iter(full), None):
            if fitting(name, memory.known) or any(has_the_words(name, each) for each in met):
                break  # An answer has placed it.
            kinds = (each for each in directory.named_kinds if each not in directory.counted_kinds)
            # A first name alone is more likely to be that of someone who speaks for them.
            older = {kind for kind, each in memory.subjects.items() if each.age > age and " " in name}
            open_kinds = [each for each in kinds if each not in memory.subjects or each in older]
            caller = dict.fromkeys(open_kinds, Subject(value=name, said=True, age=age))
            return memory.model_copy(update={"subjects": memory.subjects | caller})
    return memory


def _without_anothers(message: str, memory: Memory, directory: Directory) -> Memory:
    """A message that names another member is not about the last one's loan."""
    names = directory.index.whole(message[:OPENING]).mentions if memory.subjects else ()
    ruled_out = {each.text for each in names if each.before == cues.NOT}
    subjects = {name: each for name, each in memory.subjects.items() if str(each.value) not in ruled_out}
    for kind in {each.kind for each in names if each.record} - {"", *directory.counted_kinds}:
        named, last = {each.record for each in names if each.kind == kind}, subjects.get(kind)
        # With no answer to say whose it is, a loan is taken for that of the member beside whom it was named.
        whose = {
            name: each.beside.get(
                kind,
                last
                and last.age == each.age > 0
                and name not in directory.named_kinds
                and _as_earlier(kind, str(last.value), memory, counted=True),
            )
            for name, each in subjects.items()
        }
        subjects = {name: each for name, each in subjects.items() if not whose[name] or str(whose[name]) in named}
    # Nor is a loan that was named since, and whose member no answer has told, known to be the last member's.
    newer = [(Thing(name, (each.value,)), each) for name, each in subjects.items() if each.said and not each.beside]
    subjects = {
        name: each
        for name, each in subjects.items()
        if not any(s.age < each.age and t.kind != name and directory.phrasebook.resolve(name, [t]) for t, s in newer)
    }
    return memory.model_copy(update={"subjects": subjects})


def _with_names_spelt_out(message: str, memory: Memory, directory: Directory) -> str:
    """One "it" cannot stand for two things, so beside another each is called by its name."""
    if len(message) > OPENING or not memory.known:
        return message
    counted = [memory.subjects[each] for each in directory.counted_kinds if each in memory.subjects]
    if len(counted) == 1 and counted[0].age <= 2 and any(m.counted for m in directory.index.whole(message).mentions):
        message = with_a_count_named(message, str(counted[0].value))
    fitted = ((said, fitting(words, memory.known)) for said, words in descriptions(message))
    described = [(said, found[0]) for said, found in fitted if len(found) == 1]
    names = [each for each in directory.index.whole(message).mentions if each.kind]
    beside = any(each.kind == known.kind and each.text not in said for said, known in described for each in names)
    unlisted = not memory.listed or all(known.age < memory.listed_age for _, known in described)
    for said, known in described if described[1:] or beside or unlisted else ():
        message = message.replace(said, f"{cues.THE if isinstance(known.key, str) else known.kind} {known.key}", 1)
    return message


def _places_in_mind(memory: Memory) -> list[int]:
    """Those of the listed items that the thread has since been about."""
    known = {value for each in memory.subjects.values() for value in (each.value, *each.beside.values())}
    return [place for place, item in enumerate(memory.listed) if next(iter(item.values()), None) in known]


def _asked_together(memory: Memory, words: str) -> Iterator[tuple[str, tuple[Value, ...]]]:
    """The values that one argument had in the last turn, or for "both" in the last few, if there are several."""
    two = speaks_of_two(words)
    requests = [each for turn in memory.recent[-IN_MIND if two else -1 :] for each in turn.requests]
    for name in requests[-1].arguments if requests else ():
        given = (each.arguments.get(name) for each in requests)
        values = tuple(dict.fromkeys(value for value in given if isinstance(value, str | int)))
        yield from [(name, values[-2:] if two else values)] if len(values) > 1 else []


def from_the_list(call: JsonObject, memory: Memory, *, counted: bool = False) -> JsonObject:
    """A short name that fits one item of the last list, or one record that the thread has met, means that."""
    names = memory.listed_as if memory.listed and not memory.unfinished else ()
    places = {name: item_named(value, names) for name, value in call.items() if isinstance(value, str)}
    items = {name: memory.listed[place] for name, place in places.items() if place is not None}
    lists = {name: value for name, value in call.items() if isinstance(value, list)}
    inner = {
        name: [from_the_list(each, memory, counted=True) if isinstance(each, dict) else each for each in of]
        for name, of in lists.items()
    }
    counted |= any(type(each) is int for each in call.values())
    texts = {name: value for name, value in call.items() if isinstance(value, str)}
    earlier = {name: _as_earlier(name, value, memory, counted=counted) for name, value in texts.items()}
    return call | earlier | inner | {name: str(item[name]) for name, item in items.items() if name in item}


def _as_earlier(kind: str, name: str, memory: Memory, *, counted: bool) -> str:
    """ "The Dune" is the "1965 Dune" of a moment ago. "The Dunes" may be several, unless they are `counted`."""
    found = fitting(name, [each for each in memory.known if each.kind == kind])
    if len(found) != 1 or (name.endswith("s") and not counted):
        return name
    return name if has_the_words(found[0].name, name) else str(found[0].key)


def things_in_mind(memory: Memory, words: str, directory: Directory) -> list[Thing]:
    """What the thread is about, nearest first. A list counts only where the words can mean several things."""
    kinds = {p.name: kind_of(p.name, p.schema) for target in directory.targets.values() for p in target.parameters}
    lister = directory.targets.get(memory.listed_by)
    asked = lister.required if lister else []
    near = sorted(
        memory.subjects.items(),
        key=lambda pair: (
            pair[1].age,
            pair[0] not in asked,
            not pair[1].said,
            pair[0] not in directory.named_kinds,
            pair[0],
        ),
    )
    found = [(each.age, Thing(kinds.get(name, name), (each.value,))) for name, each in near if each.age <= IN_MIND]
    if is_plural(words) and memory.listed_age != 1 and all(each.age for each in memory.subjects.values()):
        found = [*((0, Thing(kinds.get(name, name), of)) for name, of in _asked_together(memory, words)), *found]
    if memory.listed and memory.listed_age <= IN_MIND and is_plural(words):
        newer = 0 if QUANTIFIERS.intersection(keys(words)) and memory.listed_age <= 2 else memory.listed_age
        found = [pair for pair in found if pair[0] < newer or pair[1].kind not in memory.listed[0] or pair[1].plural]
        for name in memory.listed[0]:
            values = tuple(dict.fromkeys(item[name] for item in memory.listed if name in item))
            found.append((memory.listed_age, Thing(kinds.get(name, name), values)))
    if memory.listed and memory.listed_age <= IN_MIND:
        found += [
            (memory.listed_age, Thing(kinds.get(name, name), (value,))) for name, value in memory.listed_for.items()
        ]
    return [thing for _, thing in sorted(found, key=lambda pair: pair[0])]


def counts_in_mind(memory: Memory, directory: Directory) -> list[JsonObject]:
    """The counted things that a recent message listed, or else the arguments of the last two turns' reads."""
    for turn in reversed(memory.recent[-IN_MIND:]):
        if any(each.target in directory.targets and directory.targets[each.target].writes for each in turn.requests):
            break
        said = directory.index.whole(turn.message[:OPENING])
        items = [item for each in directory.item_lists[:1] for item in items_in(said, each) if len(item) > 1]
        if items[1:] and len(turn.message) <= OPENING:
            return [from_the_list(each, memory) for each in items]
        if items or any(name in each.arguments for each in turn.requests for name in directory.counted_kinds):
            break
    turns = [[each for each in turn.requests if each.target in directory.targets] for turn in memory.recent[-2:]]
    if any(directory.targets[each.target].writes for asked in turns for each in asked):
        return []
    subjects = {name: each.value for name, each in memory.subjects.items()}
    same = [
        [each.arguments for each in asked]
        for asked in reversed(turns)
        if any(all(subjects.get(name, value) == value for name, value in each.arguments.items()) for each in asked)
    ]
    return next((asked for asked in same if any(len(each) > 1 for each in asked)), [])


def once_more(message: str, words: str, memory: Memory, directory: Directory, *, strict: bool) -> list[Errand]:
    """The last requests again for another value, or the natural one for an item of a list. `words` are as read.

    If `strict`, the message holds nothing but values, and never repeats a write.
    """
    last = [each for each in (memory.recent[-1].requests if memory.recent else ()) if each.target in directory.targets]
    rest = without_likewise(words)
    likewise = rest != words
    said = directory.index.whole(rest if strict else rest.partition(f" {cues.NOT} ")[0])
    if words != message and said.refers_back:
        picked = [{name: each.value for name, each in memory.subjects.items()}]
        items = memory.listed if is_plural(rest, plainly=True) else picked
        keyed = {str(value) for item in items for value in item.values()}
        other = any(each.text not in keyed for each in said.mentions)
        if other or asks_something([word for word in said.words if word.text not in keyed]):
            return []
        return [each for item in items for each in _about_the_item(item, message, last, memory, directory)]
    if not strict and (retried := _for_the_right_record(said, message, memory, directory)):
        return retried
    if not strict and (coded := _for_a_code(said, message, last, memory, directory)):
        return coded
    if strict and any(directory.targets[each.target].writes for each in last):
        return []
    plain = is_only_values(said, {name for each in last for name in each.arguments}, strict=strict)
    # "And if you go up to 20?" gives a read another figure, and has no word of any skill's.
    everyday = all(is_everyday(w.key) or not w.key.isalpha() for w in said.words) and not any(
        directory.targets[each.target].writes for each in last
    )
    plain |= (
        likewise
        and not strict
        and everyday
        and [each.shape for each in said.mentions] == [Shape.NUMBER]
        and said.mentions[0].before == cues.TO
    )
    if (
        not strict
        and (likewise or asks_for_another(words))
        and (again := _with_new_values(said, message, memory, directory))
    ):
        return again
    # Without an "and", only a code or a name with a question mark says enough, and never for a write.
    asked = message.rstrip().endswith("?") and all(each.shape is Shape.TEXT for each in said.mentions)
    if not plain or not (likewise or asked or all(each.shape is Shape.CODE for each in said.mentions)):
        return []
    if len({each.shape for each in said.mentions}) > 1 and not any(each.shape is Shape.CODE for each in said.mentions):
        return []  # A count and a name are one request, and no two repeats.
    if not last and len(said.mentions) == 1 and said.mentions[0].shape is Shape.TEXT:
        reads = (directory.targets.get(key) for turn in memory.recent[-1:] for key in turn.answered_by[-1:])
        for read in (
            each for each in reads if each and each.takes_text and len(each.required) == 1 and not each.writes
        ):
            return [Errand(target=read.key, arguments={read.required[0]: said.mentions[0].text}, text=message)]
    # Of several requests, the one that it names is asked again as it was.
    named = [each for each in last if all(m.text in map(str, each.arguments.values()) for m in said.mentions)]
    if named and not any(directory.targets[each.target].writes for each in named):
        return [each.model_copy(update={"text": message}) for each in named]
    repeats = []
    for request in last:
        target = directory.targets[request.target]
        for mention in said.mentions if likewise or not target.writes else ():
            if target.writes and mention.shape is Shape.NUMBER:
                continue  # It could be the amount, or whose it is.
            one = replace(said, words=(), mentions=(replace(mention, ordinary=False),))
            found = corrections(one, target, request.arguments)
            if len(found) == 1:
                arguments = found[0].arguments if target.searches else from_the_list(found[0].arguments, memory)
                repeats.append(Errand(target=request.target, arguments=arguments, text=message))
    return repeats


def _with_new_values(said: Clause, message: str, memory: Memory, directory: Directory) -> list[Errand]:
    """ "Dune too, 300" is the last request again, if it gives the several values that this needs, and no more."""
    last = memory.recent[-1] if memory.recent else None
    asked = {*last.answered_by, *(each.target for each in last.requests)} if last else set()
    if (
        not last
        or len(asked) != 1
        or (target := directory.targets.get(asked.pop())) is None
        or len(target.required) < 2
    ):
        return []
    values = {place for each in said.mentions for place in range(each.start, each.end)}
    rest = (word for place, word in enumerate(said.words) if place not in values and tells(word))
    if (
        any(stem(w.key) not in target.stems and w.key not in cues.IN_PASSING for w in rest)
        or stance_of(said.words, 0, said.end) is not Stance.INSTRUCTS
    ):
        return []
    filled = [fill(target, said, said)]
    # In "the same for A, and 5 of B", the first has the last request's figure.
    if filled[0].unused and len(last.requests) == 1 and not cues.REPEATING.isdisjoint(keys(message)):
        spans = (range(*each) for each in pieces_of(said.words, values))
        pieces = (replace(said, mentions=tuple(m for m in said.mentions if m.start in span)) for span in spans)
        filled = [fill(target, each, each) for each in pieces if each.mentions]
    counts = (
        {name: value for name, value in last.requests[0].arguments.items() if type(value) is int} if filled[1:] else {}
    )
    calls = [counts | call for each in filled for call in each.calls]
    if any(each.unused for each in filled) or any({*target.required} - {*call} for call in calls):
        return []
    return [Errand(target=target.key, arguments=from_the_list(call, memory), text=message) for call in calls]


def _for_the_right_record(said: Clause, message: str, memory: Memory, directory: Directory) -> list[Errand]:
    """After a change that its specialist turned down, "I meant 4711" is that change to this record."""
    refused = memory.recent[-1].refused if memory.recent else None
    if not (refused and refused.target in directory.targets and sounds_like_a_correction(message)) or "?" in message:
        return []
    coded = [
        each for each in directory.targets[refused.target].parameters if each.required and each.shape is Shape.CODE
    ]
    given = [(each.name, each.parse(m.text)) for each in coded for m in said.mentions if m.shape is Shape.CODE]
    if len(given) != 1 or given[0][1] in (None, refused.arguments.get(given[0][0])):
        return []
    return [refused.model_copy(update={"arguments": refused.arguments | dict(given), "text": message})]


def _for_a_code(
    said: Clause, message: str, last: Sequence[Errand], memory: Memory, directory: Directory
) -> list[Errand]:
    """One code settles which item a change was for. By itself, it asks for the look-up that last took such a code."""
    codes = [each.text for each in said.mentions if each.shape is Shape.CODE]
    wanted = (p for target in directory.targets.values() for p in target.parameters if p.required)
    item = {p.name: value for p in wanted for code in codes if p.shape is Shape.CODE and (value := p.parse(code))}
    if len(item) != 1 or len(said.mentions) != 1:
        return []
    picks = said.bare or (cues.ONE in keys(message) and "?" not in message and said.mentions[0].before == ",")
    if memory.recent and memory.recent[-1].unsettled and picks:
        return _about_the_item(item, message, (), memory, directory)
    if not said.bare or any(item.keys() & each.arguments.keys() for each in last):
        return []
    earlier = [e for turn in reversed(memory.recent[-IN_MIND:]) for e in turn.requests if e.target in directory.targets]
    return _about_the_item(item, message, earlier, memory, directory)


def _about_the_item(
    item: JsonObject, message: str, last: Sequence[Errand], memory: Memory, directory: Directory
) -> list[Errand]:
    lister, unsettled = (
        memory.listed_by.partition(".")[0],
        [each.refused.target if each.refused else each.unsettled for each in memory.recent[-1:]],
    )
    known = [
        *(key for key in unsettled if key in directory.targets),
        *(each.target for each in last),
        *(key for turn in memory.recent[-1:] for key in turn.answered_by if key in directory.targets),
        *sorted(directory.skills, key=lambda key: not key.startswith(f"{lister}.")),
    ]
    for target in (directory.targets[key] for key in known if key != memory.listed_by):
        if (not target.writes or target.key in unsettled) and target.required and set(target.required) <= set(item):
            return [Errand(target=target.key, arguments={name: item[name] for name in target.required}, text=message)]
    return []
