"""Answer a question that asks for what a phrase stands for, and for nothing about it."""

from collections.abc import Sequence

from locum.plan.checker import flaws
from locum.plan.model import Errand, Plan
from locum.routing.phrases import Thing
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.composing.lookups import Lookups, Use
from locum_agents.assistant.planning.composing.meanings import Meanings
from locum_agents.assistant.planning.references import things_in_mind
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
