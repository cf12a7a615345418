"""Fill what a reading lacks from what the thread is about."""

from collections.abc import Mapping
from itertools import pairwise

from locum.routing.accounting.nearness import LIKE_AN_EXAMPLE, tells
from locum.routing.arguments import WEAK
from locum.routing.candidates import Candidate
from locum.routing.choices import item_named
from locum.routing.clauses import Clause
from locum.routing.doubts import MISSING
from locum.routing.english import cues
from locum.routing.english.grammar import is_a_plain_verb
from locum.routing.english.references import (
    is_definite,
    is_indefinite,
    names_the,
    says_what_to_do,
    speaks_of_people,
)
from locum.routing.english.vocabulary import QUANTIFIERS
from locum.routing.english.words import keys, plural, stem
from locum.routing.router import Ranking
from locum.routing.target import Shape, Target
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.referring.mind import IN_MIND, from_the_list
from locum_agents.assistant.store.memory import Memory, Subject

AGEING = 0.03
UNLIKELY = 0.2
OWN_WORD = 0.3


def with_subjects(ranking: Ranking, memory: Memory, own: Mapping[str, str], directory: Directory) -> Ranking:
    """`own` holds what the user is limited to, which goes without saying."""
    filled = sorted(
        (
            _filled(each, _with_what_precedes(memory, each, ranking, directory), own, directory)
            for each in ranking.candidates
        ),
        key=lambda each: -each.score,
    )
    return ranking.model_copy(update={"candidates": tuple(filled), "unfilled": ranking.candidates})


def _with_what_precedes(memory: Memory, candidate: Candidate, ranking: Ranking, directory: Directory) -> Memory:
    """What a clear request earlier in the message is about is nearer than anything of an earlier turn."""
    before = (each for each in ranking.candidates if each.end <= candidate.start and each.score > LIKE_AN_EXAMPLE)
    wanted = (*candidate.missing, *candidate.guessed)
    if not wanted or (first := next((e for e in before if not (e.missing or e.calls[1:])), None)) is None:
        return memory
    named = {name: value for name, value in first.calls[0].items() if isinstance(value, str) and name in wanted}
    nearer = {name: Subject(value=value, said=False) for name, value in named.items() if name in memory.subjects}
    # If that request has turned to someone else, the records of whoever came before are not meant.
    turned = any(
        isinstance(value, str)
        and name not in first.recalled
        and item_named(value, [f"{known.value} {known.called}"]) is None
        for name, value in from_the_list(first.calls[0], memory).items()
        if (known := memory.subjects.get(name))
    )
    coded = {each.name for each in directory.targets[candidate.target].parameters if each.shape is Shape.CODE}
    kept = {name: each for name, each in memory.subjects.items() if not (turned and name in coded)}
    return memory.model_copy(update={"subjects": kept | nearer})


def _filled(candidate: Candidate, memory: Memory, own: Mapping[str, str], directory: Directory) -> Candidate:
    target, found = directory.targets[candidate.target], {}
    if target.key != memory.listed_by and target.takes_text and not target.searches:
        lent = {
            name: tuple(from_the_list({name: v}, memory, counted=target.writes)[name] for v in of)
            for name, of in candidate.borrowed.items()
        }
        listed = tuple(from_the_list(each, memory) for each in candidate.calls)
        guessed = tuple(
            name for name in candidate.guessed if name in lent or listed[0].get(name) == candidate.calls[0].get(name)
        )
        candidate = candidate.model_copy(update={"calls": listed, "borrowed": lent, "guessed": guessed})
    said = directory.index.whole(candidate.text)
    candidate = _without_guesses(candidate, said, memory)
    last_was_declined = bool(memory.recent and memory.recent[-1].said)
    names_another = any(each.strength > WEAK for each in said.mentions)
    for parameter in (each for each in target.parameters if each.name in candidate.missing):
        subject = memory.subjects.get(parameter.name)
        named = names_the(parameter.name, candidate.text)
        # A change that names nothing else is about what was just spoken of.
        implied = (
            not (target.writes and candidate.unused)
            and subject
            and subject.age
            <= (
                IN_MIND
                if is_definite(candidate.text) or not (target.writes or names_another)
                else 1 + (not target.writes and last_was_declined)
            )
            and not (
                is_indefinite(candidate.text)
                and (parameter.name in candidate.text or parameter.shape is not Shape.CODE)
            )
        )
        usable = (
            subject
            and (subject.said or not (target.writes or parameter.shape is Shape.OPTION))
            and (candidate.refers_back or named or implied)
        )
        people = parameter.shape is Shape.CODE and speaks_of_people(candidate.text) and not named
        usable = usable and not (
            people
            and (target.writes or candidate.score <= UNLIKELY or speaks_of_people(candidate.text, asking_who=True))
        )
        usable = usable and not (parameter.shape is Shape.CODE and target.writes and candidate.beside_a_code)
        # "All members" are more than the one at hand.
        usable = usable and not any(
            a in QUANTIFIERS and b == plural(parameter.name) for a, b in pairwise(keys(candidate.text))
        )
        usable = usable and not (
            parameter.shape is Shape.CODE and cues.THEIR_OWN in keys(candidate.text) and subject and subject.age
        )
        # In "Ada Byron rang. Close it.", the change is to nothing of someone else's.
        usable = usable and not (
            target.writes and any(not _is_known_as(each, parameter.name, memory) for each in candidate.others)
        )
        # A change never takes its amount from an earlier one.
        instructs = (
            target.takes_items
            or says_what_to_do(candidate.text)
            or target.key.rpartition(".")[2].split("_")[0] in keys(said.text)
        )
        usable = usable and (not target.writes or (instructs and parameter.shape is not Shape.NUMBER))
        if parameter.name in own and (value := parameter.read(own[parameter.name])) is not None:
            found[parameter.name] = (value, 0.0)
        elif subject and usable and (value := parameter.read(str(subject.value))) is not None:
            found[parameter.name] = (value, AGEING * (subject.age + (not subject.said) + 4 * people))
    if not found:
        return candidate
    missing = tuple(name for name in candidate.missing if name not in found)
    regained = 0 if missing else MISSING - max(loss for _, loss in found.values())
    regained += OWN_WORD * (not (missing or target.writes) and _is_its_own_word(said, target, directory))
    doubts = (
        *(each for each in candidate.doubts if missing or not each.startswith("lacks")),
        f"takes {', '.join(found)} from {'the user' if set(found) <= set(own) else 'an earlier turn'}",
    )
    calls = tuple(call | {name: value for name, (value, _) in found.items()} for call in candidate.calls)
    return candidate.model_copy(
        update={
            "calls": calls,
            "missing": missing,
            "recalled": tuple(found),
            "score": round(candidate.score + regained, 3),
            "doubts": doubts,
        }
    )


def _is_known_as(name: str, kind: str, memory: Memory) -> bool:
    """Whether it is a name of the thread's subject of that kind, or of what that belongs to."""
    subject = memory.subjects[kind]
    ties = {(kind, subject.value), *subject.beside.items()}
    tied = [each for other, each in memory.subjects.items() if ties & {(other, each.value), *each.beside.items()}]
    listed = [
        names for item, names in zip(memory.listed, memory.listed_as, strict=False) if item.get(kind) == subject.value
    ]
    known = " ".join([*listed, *(f"{each.value} {each.called}" for each in tied)])
    return item_named(name, [known]) is not None


def _without_guesses(candidate: Candidate, said: Clause, memory: Memory) -> Candidate:
    """In "Too slow. Close it.", the thing that was just spoken of is meant, and "slow" names nothing."""
    recent = {name: each for name, each in memory.subjects.items() if each.age <= 2}
    # In "Ada says that they have paid", Ada may be someone whom the last answer about them has named.
    words = {name: value for name, value in candidate.calls[0].items() if isinstance(value, str) and value.isalpha()}
    words = {
        name: value
        for name, value in words.items()
        if not any(m.kind == name and m.text == value for m in said.mentions)
    }
    named = {each.text for each in said.mentions if each.shape is Shape.TEXT} | {
        *map(str, sum(candidate.borrowed.values(), ()))
    }
    words = {name: value for name, value in words.items() if value in named}
    known = (name for name in words.keys() & recent if item_named(words[name], [recent[name].called]) is not None)
    fresh = [name for name in dict.fromkeys([*candidate.guessed, *known]) if name in recent]
    wrong = [name for name in fresh if name in candidate.borrowed or said.refers_back or cues.THAT in keys(said.text)]
    # After "have we 200?", that figure is a count again, and no record's key.
    counts = {
        str(v) for turn in memory.recent[-1:] for e in turn.requests for v in e.arguments.values() if type(v) is int
    }
    wrong += [
        name for name, value in candidate.calls[0].items() if name in recent and type(value) is str and value in counts
    ]
    if not wrong:
        return candidate
    freed = [(candidate.start + m.start, candidate.start + m.end) for m in said.mentions if m.text in counts]
    return candidate.model_copy(
        update={
            "calls": ({name: value for name, value in candidate.calls[0].items() if name not in wrong},),
            "borrowed": {name: values for name, values in candidate.borrowed.items() if name not in wrong},
            "missing": (*candidate.missing, *wrong),
            "unused": (*candidate.unused, *freed),
            "score": candidate.score - MISSING * (not candidate.missing),
        }
    )


def _is_its_own_word(said: Clause, target: Target, directory: Directory) -> bool:
    """A follow-up such as "any notes?" is like no example. Its words tell, if one read of that thing has them."""
    words = {stem(word.key) for word in said.words if tells(word)}
    alike = [each for each in directory.targets.values() if each.required == target.required and words <= each.stems]
    return 0 < len(words) < 3 and [
        each.key for each in alike if not each.writes or is_a_plain_verb(said.words[0].key)
    ] == [target.key]
