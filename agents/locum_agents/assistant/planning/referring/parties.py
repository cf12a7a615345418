"""Whom a thread has turned to, where no answer has said so yet."""

from locum.routing.arguments import WEAK
from locum.routing.candidates import FULL_NAME
from locum.routing.choices import has_the_words, item_named
from locum.routing.english import cues
from locum.routing.english.references import (
    caller_in,
    introduced,
)
from locum.routing.mentions import Mention
from locum.routing.names import fitting
from locum.routing.phrases.phrase import Thing
from locum.routing.target import Shape
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.referring.mind import OPENING, as_earlier
from locum_agents.assistant.store.memory import FORGOTTEN_AFTER, Memory, Subject


def with_what_was_only_mentioned(memory: Memory, directory: Directory) -> Memory:
    """After "I have Ada on the phone", which asks for nothing, a question about "them" is about Ada."""
    if not memory.recent:
        return memory
    said = directory.index.whole(memory.recent[-1].message)
    fresh = {name: each for name, each in memory.subjects.items() if each.age == 1}
    met = [m for m in said.mentions if m.record and m.kind in directory.party_kinds and m.before != cues.NOT]
    if len(met) == 1 and met[0].kind not in memory.subjects:
        return memory.model_copy(
            update={"subjects": memory.subjects | {met[0].kind: Subject(value=met[0].record, said=True)}}
        )
    if memory.listed and memory.listed_age == 1:
        return memory
    declined = bool(memory.recent[-1].said) and not (fresh or memory.recent[-1].requests)
    listed = () if declined else memory.listed_as
    known = [" ".join([*listed, *(f"{each.value} {each.called}" for each in memory.subjects.values())])]
    names = [
        m for m in said.mentions if m.shape is Shape.TEXT and m.strength > WEAK and item_named(m.text, known) is None
    ]
    tried = [value for each in memory.recent[-1].requests for value in each.arguments.values()]
    names = [each for each in names if fresh or each.text not in tried]  # It has turned out to name nobody.
    # Where the thread is about something already, only a full name or an introduction turns it.
    clear = any(each.strength > FULL_NAME for each in names) or (declined and (introduced(said) or said.refers_back))
    if len(names) != 1 or ((memory.subjects or memory.listed) and not clear):
        return memory
    wanted = {p.name for target in directory.targets.values() for p in target.parameters if p.shape is Shape.TEXT}
    if directory.phrasebook.kinds.intersection(fresh) - wanted:
        return memory
    if names[0].kind and names[0].record:
        subjects = {names[0].kind: Subject(value=names[0].record, said=True)} | fresh
    else:
        subjects = {name: Subject(value=names[0].text, said=False) for name in sorted(wanted)} | fresh
    return memory.model_copy(update={"subjects": subjects})


def with_the_caller(memory: Memory, directory: Directory) -> Memory:
    """Whoever was introduced beside a request is who "they" are, until the thread turns to someone else."""
    for age, turn in enumerate(reversed(memory.recent[-FORGOTTEN_AFTER:]), start=1):
        said, met = directory.index.whole(turn.message[:OPENING]), [each.called for each in memory.subjects.values()]
        full = [
            m.text for m in said.mentions if m.shape is Shape.TEXT and m.strength > FULL_NAME and m.before == cues.FROM
        ]
        if name := caller_in(said) or next(iter(full), None):
            if fitting(name, memory.known) or any(has_the_words(name, each) for each in met):
                break  # An answer has placed it.
            kinds = directory.party_kinds
            # A first name alone is more likely to be that of someone who speaks for them.
            older = {
                kind for kind, each in memory.subjects.items() if (each.age > age and " " in name) or each.value == name
            }
            open_kinds = [each for each in kinds if each not in memory.subjects or each in older]
            # If they could be of several kinds, no change rests on the guess.
            caller = dict.fromkeys(open_kinds, Subject(value=name, said=len(kinds) == 1, age=age))
            return memory.model_copy(update={"subjects": memory.subjects | caller})
    return memory


def without_anothers(message: str, memory: Memory, directory: Directory) -> Memory:
    """A message that names another member is about her, and not about the last one's loan."""
    names = directory.index.whole(message[:OPENING]).mentions if memory.subjects else ()
    ruled_out = {each.text for each in names if each.before == cues.NOT}
    subjects = {name: each for name, each in memory.subjects.items() if str(each.value) not in ruled_out}
    for kind in directory.party_kinds:
        named = [m for m in names if m.text not in ruled_out and _may_be_a_party(m, kind)]
        if named and not any(_is_at_hand(each, kind, memory) for each in named):
            keys = {each.record for each in named}
            subjects = {
                name: each
                for name, each in subjects.items()
                if name in directory.counted_kinds or not each.age or str(each.beside.get(kind)) in keys
            }
            if len(named) == 1 and kind not in subjects:
                subjects[kind] = Subject(value=named[0].text, said=len(directory.party_kinds) == 1)
    # Nor is a loan that was named since, and whose member no answer has told, known to be the last member's.
    newer = [(Thing(name, (each.value,)), each) for name, each in subjects.items() if each.said and not each.beside]
    subjects = {
        name: each
        for name, each in subjects.items()
        if not any(s.age < each.age and t.kind != name and directory.phrasebook.resolve(name, [t]) for t, s in newer)
    }
    return memory.model_copy(update={"subjects": subjects})


def _may_be_a_party(name: Mention, kind: str) -> bool:
    """One that the thread has not met has to be a full name, which is not counted and stands after no article."""
    if name.kind or name.shape is not Shape.TEXT:
        return name.kind == kind and bool(name.record)
    thing = name.counted or name.before == cues.THE or name.text[0].isdigit() or kind in name.other_kinds
    return name.strength > FULL_NAME and all(word[0].isupper() for word in name.text.split()[:2]) and not thing


def _is_at_hand(name: Mention, kind: str, memory: Memory) -> bool:
    """Whether it names the member at hand, or someone whom an answer about her has named."""
    last = memory.subjects.get(kind)
    keys = {str(each) for each in (last.value, last.beside.get(kind))} if last else set()
    keys |= {as_earlier(kind, str(last.value), memory, counted=True)} if last else set()
    told = " ".join(f"{each.value} {each.called}" for each in memory.subjects.values())
    return name.record in keys or has_the_words(name.text, told)
