"""Words that lean on earlier turns: "and 4711?", "close it", "the second one"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from locum.plan.model import Errand
from locum.routing.candidates import MISSING, Candidate
from locum.routing.corrections import corrections
from locum.routing.english import FUNCTION_WORDS
from locum.routing.parameters import Shape
from locum.routing.replies import place_in_list
from locum.routing.router import Ranking
from locum.routing.words import keys
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.store.memory import Memory, Subject

AGEING = 0.03

_ORDINAL = re.compile(r"\b(?:the|number) (\w+)(?: one\b|(?=\W*$))", re.IGNORECASE)
_LIKEWISE = re.compile(
    r"^\W*(?:(?:ok|okay|now|and|also|then|(?:what|how) about|(?:the )?same (?:for|with)|for)\b\W*)+", re.I
)


def with_choice(message: str, memory: Memory) -> tuple[str, Memory]:
    """An item that is picked from the last list becomes the subject, and its words become "it"."""
    for found in _ORDINAL.finditer(message) if memory.listed else ():
        if found[1].lower() != "one" and (place := place_in_list(found[1].lower(), len(memory.listed))) is not None:
            picked = {name: Subject(value=value, said=True, age=0) for name, value in memory.listed[place].items()}
            return f"{message[: found.start()]}it{message[found.end() :]}", memory.model_copy(
                update={"subjects": picked}
            )
    return message, memory


def with_subjects(ranking: Ranking, memory: Memory, own: Mapping[str, str], directory: Directory) -> Ranking:
    """`own` holds what the user is limited to, which goes without saying."""
    filled = sorted(
        (_filled(each, memory, own, directory) for each in ranking.candidates), key=lambda each: -each.score
    )
    return ranking.model_copy(update={"candidates": tuple(filled)})


def once_more(message: str, words: str, memory: Memory, directory: Directory, *, strict: bool) -> list[Errand]:
    """The last requests again for another value, or the natural one for an item of a list. `words` are as read.

    If `strict`, the message holds nothing but values, and never repeats a write.
    """
    last = [each for each in (memory.recent[-1].requests if memory.recent else ()) if each.target in directory.targets]
    rest = _LIKEWISE.sub("", words)
    likewise = rest != words
    if words != message:
        return _about_the_item(message, last, memory, directory) if set(keys(rest)) <= {"it", "please"} else []
    said = directory.index.whole(rest)
    if strict and any(directory.targets[each.target].writes for each in last):
        return []
    labels = {name for each in last for name in each.arguments} | ({"and", "please"} if strict else FUNCTION_WORDS)
    values = {index for each in said.mentions for index in range(each.start, each.end)}
    marks = {",", ".", "?", "!"} if strict else {word.key for word in said.words if not word.key.isalnum()}
    plain = all(index in values or word.key in labels or word.key in marks for index, word in enumerate(said.words))
    asks = any(word.key in ("is", "why", "who", "how", "what", "where", "can") for word in said.words[:1])
    # Without an "and", only a code says enough, and never for a write.
    if (
        not said.mentions
        or not plain
        or asks
        or not (likewise or all(each.shape is Shape.CODE for each in said.mentions))
    ):
        return []
    again = []
    for request in last:
        target = directory.targets[request.target]
        for mention in said.mentions if likewise or not target.writes else ():
            if target.writes and mention.shape is Shape.NUMBER:
                continue  # It could be the amount, or whose it is.
            one = replace(said, mentions=(mention,))
            found = corrections(one, target.parameters, request.arguments)
            again += (
                [Errand(target=request.target, arguments=found[0].arguments, text=message)] if len(found) == 1 else []
            )
    return again


def _about_the_item(message: str, last: Sequence[Errand], memory: Memory, directory: Directory) -> list[Errand]:
    item, lister = {name: each.value for name, each in memory.subjects.items()}, memory.listed_by.partition(".")[0]
    known = [
        *(each.target for each in last),
        *sorted(directory.skills, key=lambda key: not key.startswith(f"{lister}.")),
    ]
    for target in (directory.targets[key] for key in known if key != memory.listed_by):
        if not target.writes and target.required and set(target.required) <= set(item):
            return [Errand(target=target.key, arguments={name: item[name] for name in target.required}, text=message)]
    return []


def _filled(candidate: Candidate, memory: Memory, own: Mapping[str, str], directory: Directory) -> Candidate:
    target, said = directory.targets[candidate.target], keys(candidate.text)
    found = {}
    for parameter in (each for each in target.parameters if each.name in candidate.missing):
        subject = memory.subjects.get(parameter.name)
        named = f" the {parameter.name} " in f" {' '.join(said)} "
        implied = not target.writes and subject and subject.age <= 1 and not {"a", "an"} & set(said)
        usable = subject and (subject.said or not target.writes) and (candidate.refers_back or named or implied)
        if parameter.name in own and (value := parameter.read(own[parameter.name])) is not None:
            found[parameter.name] = (value, 0.0)
        elif subject and usable and (value := parameter.read(str(subject.value))) is not None:
            found[parameter.name] = (value, AGEING * (subject.age + (not subject.said)))
    if not found:
        return candidate
    missing = tuple(name for name in candidate.missing if name not in found)
    regained = 0 if missing else MISSING - max(loss for _, loss in found.values())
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
