"""The last request again, with the values that a message gives: "and 4711?", "Dune too, 300"."""

from collections.abc import Sequence
from dataclasses import replace

from locum.contract.base import JsonObject
from locum.plan.model import Errand
from locum.routing.accounting.nearness import tells
from locum.routing.arguments import fill
from locum.routing.clauses import Clause, pieces_of
from locum.routing.corrections import corrections
from locum.routing.english import cues
from locum.routing.english.changes import asks_for_another, sounds_like_a_correction
from locum.routing.english.references import (
    asks_something,
    is_only_values,
    is_plural,
    without_likewise,
)
from locum.routing.english.stance import Stance, stance_of
from locum.routing.english.words import is_everyday, keys, stem
from locum.routing.target import Shape
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.referring.mind import IN_MIND, from_the_list
from locum_agents.assistant.store.memory import Memory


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
        other = any(each.text not in keyed for each in said.mentions) or any(word.is_a_share for word in said.words)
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
        and (likewise or said.bare or asks_for_another(words))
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
            if (
                mention.may_be_a_key
                and mention.shape is Shape.NUMBER
                and not (strict or target.parameters[1:])
                and target.takes_text
            ):
                mention = replace(mention, shape=Shape.TEXT, before=target.parameters[0].name)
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
