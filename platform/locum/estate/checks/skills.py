"""Whether an agent's skills are decisions, and whether a playbook fits the skills that it asks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from locum.contract.base import JsonObject
from locum.contract.schemas import inlined
from locum.contract.skill import SLOT, SkillSchema
from locum.estate.config.model import Estate
from locum.estate.config.playbook import Playbook
from locum.estate.document import Fault, Place, suggestion
from locum.plan.checker import Signature, flaws, unconditional_writes
from locum.plan.formula import Formula
from locum.plan.model import Ask, Binding, Plan, Step
from locum.plan.values import text_fields

MIN_EXAMPLES = 3
_RUNS = "(?:run|exec|execute|raw|do|send|make|call|generic|any|custom)"
_GENERIC_NAME = re.compile(
    rf"(?:{_RUNS}_)*(?:(?:db|database|data|sql)_)?(?:query|queries)(?:_(?:db|database|data|table|anything))?"
    rf"|(?:{_RUNS}_)+(?:command|code|script|statement|api|http|tool|python)|exec|execute|eval|shell|fetch|proxy|curl"
    r"|(?:\w+_)?(?:sql|graphql|sparql|cypher)(?:_\w+)?|(?:http|api)_(?:get|post|request|call)"
)
_PROGRAM_ARGUMENT = re.compile(r"(?:\w+_)?(?:sql|graphql|sparql|cypher|xpath|where_clause)(?:_\w+)?|cmd|shell")
_ADDRESS_ARGUMENT = re.compile(r"(?:\w+_)?(?:urls?|uris?|endpoint|href)")
_LANGUAGE = re.compile(r"\b(?:SQL|GraphQL|SPARQL|Cypher)\b|(?i:\bselect\s+(?:\*|count\(|\w+\s*,).*\bfrom\b)")
_STRANGERS = ("https://example.org/a?b=c", "http://example.net", "https://a.example/b.html")
_INPUTS = "inputs"


def skill_faults(estate: Estate, agent: str, skills: Sequence[SkillSchema]) -> Iterator[str]:
    for skill in skills:
        key = f"{agent}.{skill.name}"
        if why := why_generic(skill):
            yield f"{key} is generic, since {why}; write a narrow skill for each decision"
        if (count := len({each.casefold().strip() for each in skill.examples} - {""})) < MIN_EXAMPLES:
            yield f"{key} has {count} of the {MIN_EXAMPLES} different examples that routing needs at least"
    yield from _unruled(estate, agent, [each for each in skills if _writes(estate, each)])


def skill_warnings(estate: Estate, agent: str, skills: Sequence[SkillSchema], where: str = "") -> Iterator[str]:
    for skill in skills:
        if skill.scope not in estate.agents[agent].scopes:
            yield f"Nobody can use {agent}.{skill.name}, since {agent} is not registered for {skill.scope}{where}."
        elif not any(skill.scope in role.scopes for role in estate.roles.values()):
            yield f"Nobody can use {agent}.{skill.name}, since no role has {skill.scope}{where}."


def _writes(estate: Estate, skill: SkillSchema) -> bool:
    return skill.writes or (skill.scope in estate.scopes and estate.scopes[skill.scope].write)


def _unruled(estate: Estate, agent: str, writing: Sequence[SkillSchema]) -> Iterator[str]:
    entry = estate.agents[agent]
    reachable = [
        tool
        for tool, write in estate.writes.items()
        if tool.partition(".")[0] in entry.tool_servers and write.scope in entry.scopes
    ]
    if writing and not reachable:
        yield (
            f"{agent}.{writing[0].name} is a write with no approval rule: none of the tool servers of {agent} "
            "lists, under writes, a tool whose scope it has"
        )
    for tool in reachable if writing else ():
        if not any(fnmatchcase(tool, pattern) for rule in estate.rules.values() for pattern in rule.tools):
            yield f"the write {tool} has no approval rule; add one such as {{tools: [{tool}], approver: requester}}"


def why_generic(skill: SkillSchema) -> str | None:
    if _GENERIC_NAME.fullmatch(skill.name):
        return "its name says that it runs whatever it is given"
    for name, schema in _texts(inlined(skill.arguments)):
        pattern, said = schema.get("pattern", ""), [skill.description, str(schema.get("description")), *skill.examples]
        names_an_address = _ADDRESS_ARGUMENT.fullmatch(name) or schema.get("format") in ("uri", "iri", "url")
        if names_an_address and any(re.search(pattern, url) for url in _STRANGERS):
            return f"its argument {name} takes any URL"
        is_program = name in ("query", "statement", "code", "q") and any(map(_LANGUAGE.search, said))
        if not pattern and (is_program or _PROGRAM_ARGUMENT.fullmatch(name)):
            return f"its argument {name} takes a program, such as raw SQL"
    if skill.examples and not any(re.search(r"\w", SLOT.sub("", example)) for example in skill.examples):
        return "its examples match any request"
    return None


def _texts(schema: JsonObject, name: str = "") -> Iterator[tuple[str, JsonObject]]:
    """Each argument, or field of one, that is free text."""
    properties = schema.get("properties", {})
    inner = [*properties.items(), *((name, each) for each in (*schema.get("anyOf", ()), schema.get("items")))]
    for key, each in inner:
        if isinstance(each, dict):
            yield from _texts(each, key.lower())
    if schema.get("type") == "string" and "enum" not in schema and "const" not in schema:
        yield name, schema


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
