"""Check an estate against the code that it names, before anything runs."""

from collections.abc import Iterator, Mapping

from locum.contract.errors import InvalidEstate
from locum.contract.skill import SkillSchema
from locum.estate.checks.shadows import shadows
from locum.estate.checks.skills import hidden_facts, playbook_faults, playbook_warnings, skill_faults, skill_warnings
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.config.model import Estate, EstateFile
from locum.estate.document import Fault, read_document, suggestion
from locum.estate.file import import_named
from locum.estate.secrets import find_secret
from locum.launch.apps import named_app, specialist_of
from locum.routing.lessons import confusions
from locum.routing.target import Target
from locum.specialist.specialist import Specialist
from locum.tools.server import ToolServer, misfits


def estate_faults(file: EstateFile) -> list[InvalidEstate]:
    estate, agents = file.estate, _specialists(file)
    servers = {name: named_app(file, name, ToolServer) for name, entry in estate.tool_servers.items() if entry.app}
    faults = [fault for name, tools in servers.items() for fault in misfits(name, estate.tool_servers[name], tools)]
    for name, specialist in agents.items():
        said = skill_faults(estate, name, [skill.schema for skill in specialist.skills.values()])
        tools = (*_unknown_tools(estate, name, specialist, servers), *_unlisted_writes(estate, name, specialist))
        faults += [Fault(("agents", name), what) for what in (*tools, *said)]
    for setup in (each.setup for each in estate.databases.values() if each.setup):
        import_named(file, setup)
    document = read_document(file.path)
    return [document.error(*fault) for fault in (*faults, *playbook_faults(estate, known_skills(file)))]


def estate_warnings(file: EstateFile) -> Iterator[str]:
    estate, targets = file.estate, []
    for name, specialist in _specialists(file).items():
        schemas = [skill.schema for skill in specialist.skills.values()]
        targets += [Target.of_skill(f"{name}.{each.name}", each) for each in schemas]
        yield from skill_warnings(estate, name, schemas, " in this file")
        yield from _own_tool_warnings(estate, name, specialist)
        for skill in (key for key, each in estate.agents[name].skills.items() if each.instructions):
            if not estate.default_model(name):
                yield f"{name}.{skill} needs a chat model; add one to the gateway, or start with --model-url."
    targets += [
        Target.of(name, each.description, each.examples, each.input_schema) for name, each in estate.playbooks.items()
    ]
    yield from confusions(targets)
    yield from playbook_warnings(estate, known_skills(file))
    yield from _provider_warnings(estate)
    yield from shadows(estate)
    for name, entry in estate.tool_servers.items():
        for variable in (*entry.secret_variables, entry.personal and entry.personal.secret_env):
            if variable and not find_secret(variable):
                yield f"{name} needs the variable {variable}, which is not set here."
        for each, tool in entry.declared.items():
            if entry.denies(each, tool.operation):
                yield f"{name}.{each} is declared and also denied, and the denial wins."
        for each, own in named_app(file, name, ToolServer).tools.items() if entry.app else ():
            if own.writes and each not in entry.writes:
                yield f"{name}.{each} is not listed under writes, so it can never be proposed."


def _provider_warnings(estate: Estate) -> Iterator[str]:
    exchange = estate.identity.exchange
    callers = [name for name, entry in estate.model_users.items() if not getattr(entry, "foreign", False)]
    for name in callers if exchange and exchange.dialect == "keycloak" else ():
        if (client := estate.client_ids[name]) != estate.audiences[name]:
            yield (
                f"The provider exchanges a token only for a client that is in its `aud`, so {name} needs the same "
                f"client_id and audience; write `audience: {client}`."
            )
    if exchange and exchange.dialect == "okta":
        issuers = [exchange.issuers.get(each) for each in estate.audiences.values()]
        if shared := [
            each for each, at in zip(estate.audiences.values(), issuers, strict=True) if issuers.count(at) > 1
        ]:
            yield (
                f"Each of the provider's authorization servers has one audience, and {', '.join(shared)} do not have "
                "one each; name them under identity.exchange.issuers."
            )
    for name, provider in estate.identity.providers.items():
        if not provider.client_id and not (exchange and exchange.provider == name):
            yield f"The provider {name} has no client_id, so the sign-in page does not offer it."
        for role in sorted({*provider.everyone, *(role for roles in provider.roles.values() for role in roles)}):
            for attribute in (each for each in estate.roles[role].limited_to if each not in provider.attributes):
                yield (
                    f"The provider {name} gives the role {role}, whose holders cannot sign in without the attribute "
                    f"{attribute}; write `attributes: {{{attribute}: CLAIM}}`."
                )


def estate_notes(estate: Estate) -> Iterator[str]:
    """Each part of the estate for which the promises are fewer."""
    for name, agent in estate.agents.items():
        if agent.foreign:
            yield f"{name} is foreign: it may act without an approval, answer with anything and call its own models."
        elif not agent.runs_here:
            yield f"{name} runs elsewhere, so its skills are checked when its card is pinned."
    for name, entry in estate.tool_servers.items():
        if entry.kind == "local":
            writes = " Its writes happen at most once, and may end as unknown." if entry.writes else ""
            yield f"The tools of {name} run inside their agent, so only its gate enforces the policy.{writes}"
        elif entry.kind != "kit":
            yield _outside(name, entry)
    if exchange := estate.identity.exchange:
        yield f"{exchange.provider} exchanges its own tokens, so promises 1 and 2 rest on it; run `locum check --live`."


def _outside(name: str, entry: ToolServerEntry) -> str:
    writes = " Its writes happen at most once, and may end as unknown." if entry.writes else ""
    token = " Its static token is standing authority." if entry.token_env else ""
    token += " Its command runs with its specialist's rights on this machine." if entry.command else ""
    return f"{name} is not built with the kit, so only the specialist's gate enforces its policy.{writes}{token}"


def unseen_facts(file: EstateFile) -> Iterator[str]:
    return hidden_facts(known_skills(file))


def known_skills(file: EstateFile) -> dict[str, SkillSchema]:
    agents = _specialists(file).items()
    return {f"{agent}.{name}": skill.schema for agent, each in agents for name, skill in each.skills.items()}


def _specialists(file: EstateFile) -> dict[str, Specialist]:
    return {name: specialist_of(file, name) for name, entry in file.estate.agents.items() if entry.runs_here}


def _unknown_tools(
    estate: Estate, agent: str, specialist: Specialist, servers: Mapping[str, ToolServer]
) -> Iterator[str]:
    reached = {name: estate.tool_servers[name] for name in estate.agents[agent].tool_servers}
    if any(entry.kind == "kit" and name not in servers for name, entry in reached.items()):
        return
    tools = {name: servers[name].tools if name in servers else entry.declared for name, entry in reached.items()}
    running = [name for name, entry in reached.items() if entry.is_a_service]
    known = [f"{name}.{tool}" for name in tools for tool in tools[name]]
    known += [tool for name in tools for tool in tools[name] if running == [name] or name not in running]
    for name, skill in specialist.skills.items():
        for use in (use for use in skill.tools if not (use.local or use.tool) and use.name not in known):
            yield f"{name} lists the tool {use.name}, which none of its tool servers has{suggestion(use.name, known)}"


def _local_entries(estate: Estate, agent: str) -> dict[str, ToolServerEntry]:
    entries = {name: estate.tool_servers[name] for name in estate.agents[agent].tool_servers}
    return {name: entry for name, entry in entries.items() if entry.kind == "local"}


def _unlisted_writes(estate: Estate, agent: str, specialist: Specialist) -> Iterator[str]:
    entries = _local_entries(estate, agent).values()
    for name, own in specialist.own_tools.items():
        if own.writes and not any(name in entry.writes for entry in entries):
            yield (
                f"{name} changes things, so it needs a scope and a rule: give {agent} a tool server such as "
                f"{{kind: local, writes: {{{name}: {{scope: SCOPE}}}}}}"
            )


def _own_tool_warnings(estate: Estate, agent: str, specialist: Specialist) -> Iterator[str]:
    for server, entry in _local_entries(estate, agent).items():
        for name in (name for name in entry.declared if name not in specialist.own_tools):
            yield f"{server} lists {name}, and no skill of {agent} has it as `ToolUse.of(...)`, so it can never run."
