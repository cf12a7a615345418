"""Answer a question that asks for what a phrase stands for, and for nothing about it."""

from collections.abc import Sequence

from locum.plan.checker import flaws
from locum.plan.model import Errand, Plan
from locum.routing.arguments import WEAK
from locum.routing.english import cues
from locum.routing.names import fitting
from locum.routing.phrases import Thing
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


def only_theirs(plan: Plan, words: str, asked: Errand, memory: Memory, directory: Directory) -> Plan | None:
    """ "Which of their loans are late?" asks for a list of everyone's, and wants those of the members at hand."""
    book, said = directory.phrasebook, directory.index.whole(words)
    listed, things = book.listed_by(asked.target, asked.arguments), things_in_mind(memory, words, directory)
    if not (listed and listed.phrase and listed.phrase.slot and listed.phrase.slot.shape is Shape.OPTION):
        return None
    owners = next((each for each in things if each.kind != listed.kind and book.resolve(each.kind, [listed])), None)
    nearer = things[: things.index(owners)] if owners else things
    pointer = next((word.text for word in said.words if word.key in cues.WHOSE), "")
    if not (owners and pointer) or any(each.plural for each in nearer):
        return None
    link, lookups = book.resolve(owners.kind, [listed]), Lookups(plan, directory)
    keyed = [_key_of(value, owners.kind, memory) for value in owners.values]
    if link is None or any(each.strength > WEAK and each.record not in map(str, keyed) for each in said.mentions):
        return None
    if None in keyed:
        return not_taken_into_account(with_errands(plan, [asked], directory), [pointer])
    tell_those_that_pass(listed, [Use(link[0], f"{{}} in {keyed!r}")], lookups)
    return None if flaws(lookups.plan, directory.signatures) else lookups.plan


def _key_of(value: Value, kind: str, memory: Memory) -> Value | None:
    known = [each for each in memory.known if each.kind == kind and each.has_a_plain_key]
    found = [each for each in known if str(each.key) == str(value)] or fitting(str(value), known)
    return found[0].key if len(found) == 1 else None


def as_a_phrase(plan: Plan, words: str, plain: Sequence[Errand], memory: Memory, directory: Directory) -> Plan | None:
    """A question that is like no example, and is no more than a phrase: "cheapest?", "are they over?"."""
    said = directory.index.whole(words)
    if len(said.words) > MAX_WORDS:
        return None
    meanings = Meanings(directory, things_in_mind(memory, words, directory), memory.listed_by, said)
    if memory.listed and memory.listed_age <= AT_HAND:
        meanings.book = meanings.book.beside_a_list(memory.listed_by)
    if (thing := meanings.all_that_is_said(said)) is None or thing.phrase is None:
        return None
    gives, lookups = thing.phrase.gives, Lookups(plan, directory)
    if not gives.selects and any(each.target == thing.phrase.target and each.arguments for each in plain):
        return None
    tell(thing, lookups, only_its_source=not gives.names_things)
    return None if flaws(lookups.plan, directory.signatures) else lookups.plan
