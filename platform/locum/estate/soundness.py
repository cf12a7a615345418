"""Whether a playbook fits the skills that it asks."""

from collections.abc import Iterator, Mapping

from locum.contract.skill import SkillSchema
from locum.estate.faults import Fault, Place, suggestion
from locum.estate.model import Estate
from locum.estate.playbook import Playbook
from locum.plan.checker import Signature, flaws, unconditional_writes
from locum.plan.formula import Formula
from locum.plan.model import Ask, Binding, Plan, Step
from locum.plan.values import text_fields

_INPUTS = "inputs"


def playbook_faults(estate: Estate, skills: Mapping[str, SkillSchema]) -> Iterator[Fault]:
    """`skills` holds those of the agents whose skills are known. Steps of other agents are taken on trust."""
    agents = {key.partition(".")[0] for key in skills}
    for name, playbook in estate.playbooks.items():
        place: Place = ("playbooks", name, "steps")
        for step_name, step in playbook.steps.items():
            if step.ask not in skills and step.agent in agents:
                yield Fault((*place, step_name, "ask"), f"there is no skill {step.ask}{suggestion(step.ask, skills)}")
            elif step.ask in skills and (scope := skills[step.ask].scope) not in estate.agents[step.agent].scopes:
                why = f"{step.agent} is not registered for {scope}"
                yield Fault((*place, step_name, "ask"), f"this step can never run, since {why}")
        for flaw in flaws(*_as_a_plan(name, playbook, skills), complete=True):
            yield Fault((*place, flaw.step.name, *flaw.where), flaw.what)


def playbook_warnings(estate: Estate, skills: Mapping[str, SkillSchema]) -> Iterator[str]:
    for name, playbook in estate.playbooks.items():
        for step in unconditional_writes(*_as_a_plan(name, playbook, skills)):
            if playbook.waits_for(playbook.steps[step.name]):
                yield f'The write {step.name} of {name} runs even if an earlier step says "no"; give it a `when`.'


def hidden_facts(skills: Mapping[str, SkillSchema]) -> Iterator[str]:
    for key, skill in skills.items():
        if hidden := list(text_fields(Signature.of(skill).facts)):
            yield f"A planning model cannot see these facts of {key}, which are free text: {', '.join(hidden)}."


def _as_a_plan(name: str, playbook: Playbook, skills: Mapping[str, SkillSchema]) -> tuple[Plan, dict[str, Signature]]:
    """Its inputs are checked as if they were the facts of a first step."""
    inputs = tuple(Binding(path=(each,), formula=Formula.of_fact("0", each)) for each in playbook.inputs)
    steps = playbook.unfolded(Step(id="1", work=Ask(skill=name, bindings=inputs)))
    asked = {step.ask: Signature.of(skills[step.ask]) for step in playbook.steps.values() if step.ask in skills}
    signatures = asked | {_INPUTS: Signature("", {}, playbook.input_schema)}
    return Plan(steps=(Step(id="0", work=Ask(skill=_INPUTS)), *steps)), signatures
