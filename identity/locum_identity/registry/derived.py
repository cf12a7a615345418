"""From an estate's entries to what the grants decide by. Pure."""

import math
from collections.abc import Iterator, Mapping

from locum.contract import oauth
from locum.contract.skill import Catalogue, ListedAgent, SkillSchema
from locum.estate.addresses import Address
from locum.estate.config.fields import is_allowed, origin
from locum.estate.config.model import Estate, User
from locum.estate.home import derive_secret
from locum.estate.transport import allows
from locum.service.seal import Seal
from locum_identity.registry.entries import Client, Person, Pin, Registry, WriteTool, hashed
from locum_identity.signin.tenures import Tenures

Secrets = Mapping[str, Mapping[str, float]]
"""By an agent's name: the hashes of the secrets that were issued to it, and until when each is good."""

_AGENT_GRANTS = frozenset({oauth.EXCHANGE_GRANT, "client_credentials"})
_SIGN_IN_GRANTS = frozenset({"authorization_code", "refresh_token"})


def derived_registry(
    estate: Estate,
    placed: Mapping[str, Address],
    root_secret: str,
    *,
    revision: int = 0,
    secrets: Secrets | None = None,
    pins: Mapping[str, Pin] | None = None,
    tenures: Tenures | None = None,
) -> Registry:
    audiences, outside = estate.audiences, estate.llm
    # During an upgrade, a replica with a newer file may have added a service that this one has not placed.
    elsewhere = {name: e.url for name, e in estate.hosted.items() if not e.runs_here or name not in placed}
    addresses = {**placed, **{name: Address(url or f"https://{name}.invalid", None) for name, url in elsewhere.items()}}
    resources = {addresses[name].url: audience for name, audience in audiences.items()}
    resources |= {f"{addresses[name].url}/mcp": audiences[name] for name in estate.tool_servers}
    resources |= {f"{placed['console'].url}/mcp": audiences["assistant"]} if "console" in placed else {}
    resources |= {outside.url: outside.audience} if outside else {}
    fitting = {
        name: pin
        for name, entry in estate.agents.items()
        if (pin := (pins or {}).get(name))
        and (pin.url, pin.foreign) == (addresses[name].url, entry.foreign)
        and may_call(estate, placed, pin.url)
    }
    clients = [*_agents(estate, root_secret, secrets or {}), *_peoples_clients(estate, placed, root_secret)]
    return Registry(
        revision=revision,
        estate=estate,
        addresses=addresses,
        pins=fitting,
        catalogue=_catalogue(estate, fitting),
        clients={client.id: client for client in clients},
        people={
            name: _person(estate, name, user, tenures or Tenures())
            for name, user in estate.users.items()
            if not user.disabled
        },
        foreign={audiences[name]: frozenset(each.scopes) for name, each in estate.agents.items() if each.foreign},
        scopes={name: scope.write for name, scope in estate.scopes.items()},
        writes={
            f"{server}.{name}": WriteTool(audiences[server], write)
            for server, entry in estate.tool_servers.items()
            for name, write in entry.writes.items()
            if not entry.denies(name, write.operation)
        },
        tool_audiences=frozenset(audiences[name] for name in estate.tool_servers),
        gateway_audience=audiences.get("gateway"),
        embedding_audience=outside.audience if outside and outside.embedding_model else audiences.get("gateway"),
        resources=resources,
        token_seconds=estate.identity.token_seconds,
        approval_seconds=estate.identity.approval_seconds,
        seal=Seal(derive_secret(root_secret, "the seal of identity")),
    )


def may_call(estate: Estate, placed: Mapping[str, Address], url: str) -> bool:
    """`placed` holds the addresses that the file itself gives, which it thereby allows."""
    named = origin(url) is not None and any(origin(each.url) == origin(url) for each in placed.values())
    return (named or is_allowed(url, estate.allowed_hosts, development=estate.development)) and allows(estate, url)


def _lasting(root_secret: str, client_id: str) -> dict[str, float]:
    return {hashed(derive_secret(root_secret, client_id)): math.inf}


def _agents(estate: Estate, root_secret: str, secrets: Secrets) -> Iterator[Client]:
    audiences, ids = estate.audiences, estate.client_ids
    endpoints = {each for each in (audiences.get("gateway"), estate.llm and estate.llm.audience) if each}
    askable = {name: audiences[name] for name, agent in estate.agents.items() if not agent.disabled}
    reaches = frozenset({*endpoints, *askable.values()})
    own = _lasting(root_secret, ids["assistant"])
    yield Client(
        ids["assistant"],
        "assistant",
        own,
        _AGENT_GRANTS,
        audiences["assistant"],
        reaches,
        public_key=estate.assistant.public_key,
    )
    for name, agent in estate.agents.items():
        if agent.foreign:
            continue
        held = secrets.get(name) or _lasting(root_secret, ids[name])
        if agent.disabled:  # It can still read the receipt of an action that it had begun.
            yield Client(ids[name], name, held, frozenset({oauth.APPROVAL_GRANT}), public_key=agent.public_key)
            continue
        peers = (askable[peer] for peer in agent.peers if peer in askable)
        reaches = frozenset({*endpoints, *peers, *(audiences[server] for server in agent.tool_servers)})
        grants = _AGENT_GRANTS | {oauth.APPROVAL_GRANT}
        yield Client(
            ids[name],
            name,
            held,
            grants,
            audiences[name],
            reaches,
            frozenset(agent.scopes),
            public_key=agent.public_key,
        )


def _peoples_clients(estate: Estate, placed: Mapping[str, Address], root_secret: str) -> Iterator[Client]:
    asking = frozenset({estate.assistant.audience})
    every = asking | {oauth.APPROVALS_AUDIENCE, oauth.ADMIN_AUDIENCE, estate.gateway.audience}
    loopback = ("http://127.0.0.1/callback", "http://[::1]/callback")
    yield Client(oauth.CLI_CLIENT, oauth.CLI_CLIENT, {}, _SIGN_IN_GRANTS, reaches=every, redirect_uris=loopback)
    if console := placed.get("console"):
        yield Client(oauth.LOCAL_CLIENT, oauth.LOCAL_CLIENT, {}, _SIGN_IN_GRANTS, reaches=asking)
        name, grants = oauth.CONSOLE_CLIENT, _SIGN_IN_GRANTS | {oauth.PERSONAL_KEY_GRANT}
        yield Client(
            name,
            "console",
            _lasting(root_secret, name),
            grants,
            reaches=every,
            redirect_uris=(f"{console.url}/callback",),
        )
    for name, app in estate.identity.apps.items():
        reaches = asking | ({oauth.APPROVALS_AUDIENCE} if app.approves else set())
        yield Client(name, name, {}, _SIGN_IN_GRANTS, reaches=reaches, redirect_uris=app.redirect_uris)
    yield Client(
        oauth.BOOTSTRAP_CLIENT, oauth.BOOTSTRAP_CLIENT, _lasting(root_secret, oauth.BOOTSTRAP_CLIENT), frozenset()
    )
    if estate.development:
        name = oauth.DEVELOPMENT_CLIENT
        yield Client(name, name, _lasting(root_secret, name), frozenset({oauth.DEVELOPMENT_GRANT}))


def _person(estate: Estate, name: str, user: User, tenures: Tenures) -> Person:
    roles = {role: estate.roles[role] for role in (*user.roles, *user.provider_roles) if role in estate.roles}
    return Person(
        id=name,
        uid=tenures.ids_of(name)[-1],
        roles=frozenset(roles),
        scopes=frozenset(scope for role in roles.values() for scope in role.scopes),
        # A limit holds whatever other roles the user has: adding a role never silently lifts one.
        limited_to={key: user.attributes[key] for role in roles.values() for key in role.limited_to},
    )


def _catalogue(estate: Estate, pins: Mapping[str, Pin]) -> Catalogue:
    enabled = {name: entry for name, entry in estate.agents.items() if not entry.disabled}
    writing = {name for name, scope in estate.scopes.items() if scope.write}

    def listed(skill: SkillSchema, added: tuple[str, ...]) -> SkillSchema:
        """A skill that needs a write scope is routed as a write, whatever its card says."""
        changes = {"writes": skill.writes or skill.scope in writing, "examples": (*skill.examples, *added)}
        return skill.model_copy(update=changes) if added or skill.scope in writing else skill

    agents = tuple(
        ListedAgent.model_construct(
            name=name,
            url=pins[name].url,
            audience=entry.audience or name,
            scopes=tuple(sorted(entry.scopes)),
            skills=tuple(listed(each, entry.examples.get(each.name, ())) for each in pins[name].skills),
            card=pins[name].card,
            foreign=entry.foreign,
            deadline_seconds=entry.deadline_seconds,
            masked=tuple(
                each
                for server in entry.tool_servers
                for write in estate.tool_servers[server].writes.values()
                for each in write.masked
            ),
        )
        for name, entry in enabled.items()
        if name in pins
    )
    missing = tuple(name for name in enabled if name not in pins)
    content = [
        (a.name, a.audience, a.scopes, a.masked, a.deadline_seconds, pins[a.name].digest, [s.writes for s in a.skills])
        for a in agents
    ]
    added = [(name, entry.examples) for name, entry in enabled.items()]
    return Catalogue(version=hashed(repr((content, missing, added)))[:16], agents=agents, missing=missing)
