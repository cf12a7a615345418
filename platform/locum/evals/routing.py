"""Measure the matcher, at its defaults, on any set of skills and labelled requests."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import Field, TypeAdapter, ValidationError

from locum.contract.base import Frozen, JsonObject, first_fault
from locum.contract.errors import InvalidInput
from locum.estate.document import read_text
from locum.llm.embedder import Matrix
from locum.routing.index import Index
from locum.routing.router import choose
from locum.routing.target import Target


class ListedSkill(Frozen):
    agent: str
    skill: str
    description: str = ""
    examples: tuple[str, ...] = ()
    arguments: JsonObject = Field(default_factory=dict)


class Case(Frozen):
    text: str
    expect: tuple[str, ...]
    """The skills that would be right, as `agent.skill`. None for a request that is out of scope."""


class Scores(Frozen):
    """Fractions. One is null if the file has no case of its kind."""

    accuracy: float | None
    accuracy_with_refusal: float | None
    out_of_scope_recall: float | None
    shortlist_recall: float | None
    in_scope: int
    out_of_scope: int
    skills: int


def load_targets(path: Path) -> list[Target]:
    try:
        listed = TypeAdapter(list[ListedSkill]).validate_json(read_text(path))
    except ValidationError as error:
        raise InvalidInput(f"{path}: {first_fault(error)}.") from None
    targets = {}
    for each in listed:
        if (key := f"{each.agent}.{each.skill}") in targets:
            raise InvalidInput(f"{path} lists {key} twice.")
        targets[key] = Target.of(key, each.description or each.skill.replace("_", " "), each.examples, each.arguments)
    if not targets:
        raise InvalidInput(f"{path} lists no skill.")
    return list(targets.values())


def load_cases(path: Path, targets: Sequence[Target]) -> list[Case]:
    cases, known = [], {target.key for target in targets}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            cases += [Case.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise InvalidInput(f"{path}, line {number}: {first_fault(error)}.") from None
        if cases and (unknown := set(cases[-1].expect) - known):
            raise InvalidInput(f"{path}, line {number}: {min(unknown)} is not among the skills.")
    if not cases:
        raise InvalidInput(f"{path} holds no case.")
    return cases


def measure(targets: Sequence[Target], cases: Sequence[Case], encode: Callable[[Sequence[str]], Matrix]) -> Scores:
    index = Index(targets)
    index.learn(encode(index.examples))
    right, acted_on, listed, refused = [], [], [], []
    for case in cases:
        reading = index.read(case.text)
        matches = index.rank(reading, encode(reading.sentences))
        chosen = choose(matches)
        if case.expect:
            best = max(chosen or matches.candidates, key=lambda each: each.score, default=None)
            right.append((best.target if best else matches.shortlist[0]) in case.expect)
            acted_on.append(right[-1] and bool(chosen))
            listed.append(set(case.expect) <= set(matches.shortlist))
        else:
            refused.append(not chosen)
    return Scores(
        accuracy=_share(right),
        accuracy_with_refusal=_share(acted_on),
        out_of_scope_recall=_share(refused),
        shortlist_recall=_share(listed),
        in_scope=len(right),
        out_of_scope=len(refused),
        skills=len(targets),
    )


def _share(outcomes: Sequence[bool]) -> float | None:
    return round(sum(outcomes) / len(outcomes), 4) if outcomes else None
