"""The rules that hold between an estate's sections."""

from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter

from locum.contract.oauth import ADMIN_AUDIENCE, APPROVALS_AUDIENCE, BUILT_IN_CLIENTS, BUILT_IN_SCOPES, EMBED_SCOPE
from locum.contract.skill import SLOT
from locum.estate.config.gateway import CHAT_ALIAS, DEFAULT_ALIAS, EMBED_ALIAS
from locum.estate.config.hosted import MAX_CHAIN, Read, Write
from locum.estate.config.model import Estate
from locum.estate.config.rule import REQUESTER
from locum.estate.document import Fault, Place, suggestion
from locum.plan.functions import BadFormula

BUILT_IN_SERVICES = ("console", "identity", "gateway", "assistant")


def faults(estate: Estate) -> Iterator[Fault]:
    yield from registry_faults(estate)
    yield from _sign_in(estate)
    yield from _models(estate)
    yield from _playbooks(estate)


def registry_faults(estate: Estate) -> Iterator[Fault]:
    """Those of the sections that the admin API can change too."""
    yield from _names(estate)
    yield from _references(estate)
    yield from _users(estate)
    yield from _tools(estate)
    yield from _rules(estate)
    yield from _peers(estate)


def _names(estate: Estate) -> Iterator[Fault]:
    """A shared audience or client id would let one service stand in for another."""
    hosted = [("agents", name) for name in estate.agents]
    hosted += [("tool_servers", name) for name in estate.tool_servers]
    yield from _distinct("name", BUILT_IN_SERVICES, [(place, place[1]) for place in hosted])
    places = [*([("gateway",)] if estate.gateway.enabled else []), ("assistant",), *hosted]
    audiences = [((*place, "audience"), estate.audiences[place[-1]]) for place in places]
    audiences += [(("llm", "audience"), estate.llm.audience)] if estate.llm else []
    yield from _distinct("audience", (ADMIN_AUDIENCE, APPROVALS_AUDIENCE), audiences)
    clients = [("assistant",), *(("agents", name) for name in estate.agents)]
    client_ids = [((*place, "client_id"), estate.client_ids[place[-1]]) for place in clients]
    client_ids += [(("identity", "apps", name), name) for name in estate.identity.apps]
    yield from _distinct("client id", BUILT_IN_CLIENTS, client_ids)
    yield from _distinct("scope", (EMBED_SCOPE, *BUILT_IN_SCOPES), [(("scopes", name), name) for name in estate.scopes])
    yield from _distinct("role", (REQUESTER,), [(("roles", name), name) for name in estate.roles])
    aliases = [(("gateway", "models", alias), alias) for alias in estate.gateway.models]
    yield from _distinct("alias", (EMBED_ALIAS, DEFAULT_ALIAS), aliases)


def _distinct(kind: str, reserved: Iterable[str], uses: Iterable[tuple[Place, str]]) -> Iterator[Fault]:
    owners = dict.fromkeys(reserved, "Locum itself")
    for place, value in uses:
        if value in owners:
            yield Fault(place, f"the {kind} {value} is already used by {owners[value]}; choose another")
        owners.setdefault(value, ".".join(map(str, place[:2])))


def _known(place: Place, given: Iterable[str], section: str, known: Collection[str]) -> Iterator[Fault]:
    for index, name in enumerate(given):
        if name not in known:
            yield Fault((*place, index), f"{name} is not listed under {section}{suggestion(name, known)}")


def _references(estate: Estate) -> Iterator[Fault]:
    for name, role in estate.roles.items():
        yield from _known(("roles", name, "scopes"), role.scopes, "scopes", [*estate.scopes, *BUILT_IN_SCOPES])
    for name, agent in estate.agents.items():
        yield from _known(("agents", name, "scopes"), agent.scopes, "scopes", estate.scopes)
        place = ("agents", name, "tool_servers")
        yield from _known(place, agent.tool_servers, "tool_servers", estate.tool_servers)
    for name, server in estate.tool_servers.items():
        if server.personal and not estate.console.enabled:
            yield Fault(("tool_servers", name, "personal"), "people connect their accounts in the console; enable it")
        if server.database:
            place = ("tool_servers", name, "database")
            yield from _known(place, [server.database], "databases", estate.databases)


def _users(estate: Estate) -> Iterator[Fault]:
    for name, user in estate.users.items():
        yield from _known(("users", name, "roles"), user.roles, "roles", estate.roles)
        providers = [user.provider] if user.provider else []
        yield from _known(("users", name, "provider"), providers, "identity.providers", estate.identity.providers)
        for role in (role for role in (*user.roles, *user.provider_roles) if role in estate.roles):
            for attribute in estate.roles[role].limited_to:
                if attribute not in user.attributes:
                    yield Fault(("users", name), f"the role {role} needs the attribute {attribute}")


def _tools(estate: Estate) -> Iterator[Fault]:
    for server, entry in estate.tool_servers.items():
        for name, tool in entry.declared.items():
            writes = isinstance(tool, Write)
            place: Place = ("tool_servers", server, "writes" if writes else "reads", name)
            yield from _known((*place, "scope"), [tool.scope], "scopes", estate.scopes)
            if tool.scope in estate.scopes and estate.scopes[tool.scope].write != writes:
                advice = (
                    "read scope; give it `write: true` under scopes" if writes else "write scope, and this is a read"
                )
                yield Fault((*place, "scope"), f"{tool.scope} is a {advice}")
            if isinstance(tool, Write) and tool.record:
                yield from _known((*place, "record"), [tool.record], "reads", entry.reads)
                if (record := entry.reads.get(tool.record)) and not record.takes:
                    yield Fault(
                        (*place, "record"), f"{tool.record} must say what it takes: `arguments: {{required: [id]}}`"
                    )
            if isinstance(tool, Read) and (known := (tool.arguments or {}).get("properties")):
                yield from _known((*place, "named"), tool.named, "its arguments", known)
            if entry.kind == "http" and tool.operation is None:
                yield Fault(place, "give its operation, such as `GET /things/{id}`, or name an openapi file")


def _peers(estate: Estate) -> Iterator[Fault]:
    for name, agent in estate.agents.items():
        yield from _known(("agents", name, "peers"), agent.peers, "agents", estate.agents)
        for peer in agent.peers:
            if peer in estate.agents and estate.agents[peer].foreign:
                yield Fault(("agents", name, "peers"), f"{peer} is foreign, so it has no typed skill to call")
    peers = {name: agent.peers for name, agent in estate.agents.items()}
    try:
        callees_first = list(TopologicalSorter(peers).static_order())
    except CycleError as error:
        loop = error.args[1][::-1]
        yield Fault(("agents", loop[0], "peers"), f"an agent may not call back up its chain: {' > '.join(loop)}")
        return
    chains: dict[str, list[str]] = {}
    for name in callees_first:
        chains[name] = [name, *max((chains[peer] for peer in peers.get(name, ())), key=len, default=[])]
        if len(chains[name]) > MAX_CHAIN:
            chain = " > ".join(chains[name])
            yield Fault(("agents", name, "peers"), f"a request passes through at most {MAX_CHAIN} specialists: {chain}")


def _sign_in(estate: Estate) -> Iterator[Fault]:
    identity = estate.identity
    if identity.offer_users and not estate.development:
        yield Fault(("identity", "offer_users"), "this lets anyone sign in as anyone, so it needs `development: true`")
    for name, provider in identity.providers.items():
        place: Place = ("identity", "providers", name)
        yield from _known((*place, "everyone"), provider.everyone, "roles", estate.roles)
        for value, roles in provider.roles.items():
            yield from _known((*place, "roles", value), roles, "roles", estate.roles)
    if identity.exchange:
        place = ("identity", "exchange", "provider")
        yield from _known(place, [identity.exchange.provider], "identity.providers", identity.providers)


def _rules(estate: Estate) -> Iterator[Fault]:
    writes = estate.writes
    for name, rule in estate.rules.items():
        yield from _known(("rules", name, "approver"), [rule.approver], "roles", [*estate.roles, REQUESTER])
        second = [rule.second_approver] if rule.second_approver else []
        yield from _known(("rules", name, "second_approver"), second, "roles", estate.roles)
        for index, pattern in enumerate(rule.tools):
            place: Place = ("rules", name, "tools", index)
            covered = [tool for tool in writes if fnmatchcase(tool, pattern)]
            if not covered:
                yield Fault(place, f"{pattern} matches none of the tool servers' writes{suggestion(pattern, writes)}")
            for tool in covered if rule.above is not None else ():
                if writes[tool].amount is None:
                    yield Fault(
                        place,
                        f"this rule has `above`, so the write {tool} needs an `amount` in its tool server's entry",
                    )


def _models(estate: Estate) -> Iterator[Fault]:
    gateway = estate.gateway
    for name, entry in estate.model_users.items():
        place: Place = ("assistant",) if name == "assistant" else ("agents", name)
        if estate.llm and entry.models:
            yield Fault(
                (*place, "models"), "only the gateway can enforce this, and chat goes to the endpoint under llm"
            )
        if not estate.llm:
            # `chat` may come from --model-url.
            yield from _known((*place, "models"), entry.models or (), "gateway.models", [*gateway.models, CHAT_ALIAS])
            allowed = [*gateway.models, CHAT_ALIAS] if entry.models is None else entry.models
            section = "gateway.models" if entry.models is None else "its models"
            yield from _known((*place, "model"), [entry.model] if entry.model else [], section, allowed)
    for name, limit in gateway.limits.items():
        place = ("gateway", "limits", name)
        if limit.per == "agent":
            yield from _known((*place, "only"), limit.only, "agents", estate.model_users)
        for alias, model in gateway.models.items() if limit.cost is not None else ():
            if not all(upstream.price for upstream in model.upstreams):
                yield Fault((*place, "cost"), f"a budget needs prices, and an upstream of {alias} has none")


def _playbooks(estate: Estate) -> Iterator[Fault]:
    for name, playbook in estate.playbooks.items():
        for index, example in enumerate(playbook.examples):
            place: Place = ("playbooks", name, "examples", index)
            yield from _known(place, SLOT.findall(example), "inputs", playbook.inputs)
        for step_name, step in playbook.steps.items():
            place = ("playbooks", name, "steps", step_name)
            try:
                inputs = [name for kind, name in playbook.references(step) if kind == "inputs"]
            except BadFormula as error:
                yield Fault(place, str(error))
                return
            yield from _known((*place, "ask"), [step.agent], "agents", estate.agents)
            yield from _known((*place, "arguments"), inputs, "inputs", playbook.inputs)
            yield from _known(place, playbook.waits_for(step), "steps", playbook.steps)
            for argument, value in step.arguments.items():
                if isinstance(value, dict) and list(value.values()) == [None]:
                    yield Fault((*place, "arguments", argument), f'put quotes round "{{{next(iter(value))}}}"')
        try:
            TopologicalSorter({each: playbook.waits_for(step) for each, step in playbook.steps.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1]
            yield Fault(
                ("playbooks", name, "steps", cycle[0]), f"these steps wait for each other: {', '.join(cycle[:-1])}"
            )
