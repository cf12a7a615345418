"""Answer a question that asks for what a phrase stands for, and for nothing about it."""

from collections.abc import Sequence

from locum.plan.checker import flaws
from locum.plan.model import Errand, Plan
from locum.routing.arguments import WEAK
from locum.routing.english import cues
from locum.routing.english.words import plural
from locum.routing.names import fitting
from locum.routing.phrases.phrase import Thing
from locum.routing.target import Shape, Value
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.composing.lookups import Lookups, Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.errands import not_taken_into_account, with_errands
from locum_agents.assistant.planning.referring.mind import things_in_mind
from locum_agents.assistant.store.memory import Memory

MAX_WORDS = 16
AT_HAND = 2
"""For how many turns a list's phrases need no word for its items."""


def tell(thing: Thing, lookups: Lookups, *, only_its_source: bool) -> None:
    assert thing.phrase is not None
    gives, reads = thing.phrase.gives, lookups.directory.reads_of(thing.kind, thing.phrase.target)
    whole_list = gives.plural and not thing.phrase.picks
    if gives.numeric and gives.selects:
        lookups.tell(Use(thing), thing.said.removeprefix("the "))
    elif only_its_source or gives.numeric or gives.is_a_fact or whole_list or not reads:
        lookups.show(thing)
    else:
        # The read that tells what it was picked by, if there is one.
        read = next((each for each in reads if set(gives.picked_by) & set(each.facts)), reads[0])
        lookups.ask(read.key, {}, {(read.required[0],): Use(thing)})


def tell_those_that_pass(thing: Thing, filters: Sequence[Use], lookups: Lookups) -> bool:
    """Each item of a list that passes some tests is told by the read that was tested. False if no read takes one."""
    tested, reads = filters[0].thing.phrase, lookups.directory.reads_of(thing.kind, "")
    own = [each for each in reads if tested and each.key == tested.target and not tested.is_a_verdict]
    for read in (own or reads)[:1]:
        lookups.ask(read.key, {}, {(read.required[0],): Use(thing)}, filters, otherwise="None of them fits.")
    return bool(reads)


def only_theirs(plan: Plan, words: str, asked: Sequence[Errand], memory: Memory, directory: Directory) -> Plan | None:
    """ "Which of their loans are late?" asks for a list of everyone's, and wants those of the members at hand."""
    book, said = directory.phrasebook, directory.index.whole(words)
    lists = [book.listed_by(each.target, each.arguments) for each in asked]
    by_option = [e for e in lists if e and e.phrase and e.phrase.slot and e.phrase.slot.shape is Shape.OPTION]
    pointer = next((word.text for word in said.words if word.key in cues.WHOSE), "")
    if not (pointer and by_option and by_option == lists):
        return None
    listed, things = by_option[0], things_in_mind(memory, words, directory)
    names = [each for each in said.mentions if each.shape is Shape.TEXT and each.strength > WEAK]
    kinds = [kind for kind in directory.named_kinds if book.resolve(kind, [listed])]
    if len(names) == len(kinds) == 1 and kinds[0] not in names[0].other_kinds:
        things = [Thing(kinds[0], (names[0].record or names[0].text,))]
    elif names:
        return None
    owners = next((each for each in things if each.kind != listed.kind and book.resolve(each.kind, [listed])), None)
    if not owners or any(each.plural for each in things[: things.index(owners)]):
        return None
    lookups, keyed = Lookups(plan, directory), [_key_of(value, owners.kind, memory) for value in owners.values]
    for each in by_option:
        if own := _own_list(each, owners, directory):
            tell(own, lookups, only_its_source=False)
        elif None not in keyed and (link := book.resolve(owners.kind, [each])):
            tell_those_that_pass(each, [Use(link[0], f"{{}} in {keyed!r}")], lookups)
        else:
            return not_taken_into_account(with_errands(plan, asked, directory), [pointer])
    return None if flaws(lookups.plan, directory.signatures) else lookups.plan


def _own_list(listed: Thing, owner: Thing, directory: Directory) -> Thing | None:
    """What "their late loans" would mean, if a read of one member has a phrase for that."""
    said = directory.index.whole(f"{cues.THEIR} {listed.of and listed.of.values[0]} {plural(listed.kind)}".lower())
    found = directory.phrasebook.find(said, lambda gives: gives.plural and gives.selects, [owner], {})
    return next((each.thing for each in found if each.thing.of == owner), None)


def _key_of(value: Value, kind: str, memory: Memory) -> Value | None:
    known = [each for each in memory.known if each.kind == kind and each.has_a_plain_key]
    found = [each for each in known if str(each.key) == str(value)] or fitting(str(value), known)
    return found[0].key if len(found) == 1 else None


def as_a_phrase(plan: Plan, words: str, plain: Sequence[Errand], memory: Memory, directory: Directory) -> Plan | None:
    """A question that is like no example, and is no more than a phrase: "cheapest?", "are they over?"."""
    said = directory.index.whole(words)
    if len(said.words) > MAX_WORDS:
        return None
    meanings = Meanings(directory, memory, said)
    if memory.listed and memory.listed_age <= AT_HAND:
        meanings.book = meanings.book.beside_a_list(memory.listed_by)
    if (thing := meanings.all_that_is_said(said)) is None or thing.phrase is None:
        return None
    gives, lookups = thing.phrase.gives, Lookups(plan, directory)
    if not gives.selects and any(each.target == thing.phrase.target and each.arguments for each in plain):
        return None
    tell(thing, lookups, only_its_source=not gives.names_things)
    return None if flaws(lookups.plan, directory.signatures) else lookups.plan
