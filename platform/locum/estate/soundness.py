"""Whether a playbook fits the skills that it asks."""

from collections.abc import Iterator, Mapping

from jsonschema import Draft202012Validator

from locum.contract.base import JsonObject
from locum.contract.schemas import inlined
from locum.contract.skill import SkillSchema
from locum.estate.faults import Fault, Place, suggestion
from locum.estate.model import Estate
from locum.estate.playbook import Condition, Playbook, Step

# A number can stand where text is wanted, as a key does for a name.
_ALSO_FITS = {"integer": {"number", "string"}, "number": {"string"}}


def playbook_faults(estate: Estate, skills: Mapping[str, SkillSchema]) -> Iterator[Fault]:
    """`skills` holds those of the agents whose skills are known. Steps of other agents are taken on trust."""
    agents = {key.partition(".")[0] for key in skills}
    for name, playbook in estate.playbooks.items():
        for step_name, step in playbook.steps.items():
            place: Place = ("playbooks", name, "steps", step_name)
            if skill := skills.get(step.ask):
                yield from _arguments(place, playbook, step, skill, skills)
                yield from _rights(place, estate, step, skill)
            elif step.agent in agents:
                yield Fault((*place, "ask"), f"there is no skill {step.ask}{suggestion(step.ask, skills)}")
            for why in _never(playbook, step, skills):
                yield Fault((*place, "when"), f"this step can never run, since {why}")


def _arguments(
    place: Place, playbook: Playbook, step: Step, skill: SkillSchema, skills: Mapping[str, SkillSchema]
) -> Iterator[Fault]:
    wanted = inlined(skill.arguments).get("properties", {})
    for name in skill.arguments.get("required", ()):
        if name not in step.arguments:
            yield Fault(place, f"{step.ask} needs the argument {name}")
    for name, value in step.arguments.items():
        here, source = (*place, "arguments", name), step.bindings.get(name)
        if name not in wanted:
            yield Fault(here, f"{step.ask} has no argument {name}{suggestion(name, wanted)}")
        elif source is None:
            if not any(Draft202012Validator(wanted[name]).is_valid(each) for each in (value, str(value))):
                yield Fault(here, f"{step.ask} cannot take {value!r} as its {name}")
        else:
            earlier = skills.get(playbook.steps[source.step].ask) if source.step else None
            offered = inlined(earlier.facts if earlier else playbook.input_schema).get("properties", {})
            if source.step and earlier is None:
                continue
            if source.name not in offered:
                yield Fault(here, f"the step {source.step} has no fact {source.name}{suggestion(source.name, offered)}")
            elif not _fits(given := _types(offered[source.name]), taken := _types(wanted[name])):
                yield Fault(
                    here,
                    f"{value} is of type {'/'.join(sorted(given))}, and {step.ask} takes {'/'.join(sorted(taken))}",
                )


def _rights(place: Place, estate: Estate, step: Step, skill: SkillSchema) -> Iterator[Fault]:
    if step.repeat and skill.writes:
        yield Fault((*place, "repeat"), "a write cannot be repeated")
    if skill.scope not in estate.agents[step.agent].scopes:
        yield Fault((*place, "ask"), f"this step can never run, since {step.agent} is not registered for {skill.scope}")


def _never(playbook: Playbook, step: Step, skills: Mapping[str, SkillSchema]) -> Iterator[str]:
    """A step runs only if those before it did, so their conditions are its own too."""
    for name, condition in step.when.items():
        if earlier := skills.get(playbook.steps[name].ask):
            facts = inlined(earlier.facts).get("properties", {})
            for fact, value in condition.facts.items():
                if fact not in facts:
                    yield f"the step {name} has no fact {fact}{suggestion(fact, facts)}"
                elif not any(Draft202012Validator(facts[fact]).is_valid(each) for each in (value, str(value))):
                    yield f"the {fact} of the step {name} is never {value!r}"
        for before in _before(playbook, step):
            if (other := playbook.steps[before].when.get(name)) and _exclusive(condition, other):
                yield f"it waits for {before}, which runs only on another answer of {name}"


def _before(playbook: Playbook, step: Step) -> set[str]:
    found, unseen = set(), list(step.waits_for)
    while unseen:
        if (name := unseen.pop()) not in found:
            found.add(name)
            unseen += playbook.steps[name].waits_for
    return found


def _exclusive(one: Condition, other: Condition) -> bool:
    pairs = ((one.verdict, other.verdict), (one.reason, other.reason))
    differs = any(other.facts.get(name, value) != value for name, value in one.facts.items())
    return differs or any(a and b and set(a).isdisjoint(b) for a, b in pairs)


def _types(schema: JsonObject) -> set[str]:
    return {each["type"] for each in schema.get("anyOf", [schema]) if isinstance(each.get("type"), str)} - {"null"}


def _fits(given: set[str], taken: set[str]) -> bool:
    return not taken or all(taken & {kind, *_ALSO_FITS.get(kind, ())} for kind in given)
