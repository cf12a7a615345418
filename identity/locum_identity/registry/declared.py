"""The registry that `locum.yaml` declares."""

from collections.abc import Mapping

from locum.contract.oauth import APPROVAL_GRANT, DEVELOPMENT_CLIENT, DEVELOPMENT_GRANT, EXCHANGE_GRANT
from locum.estate.addresses import Address
from locum.estate.home import derive_secret
from locum.estate.model import REQUESTER, Estate, User
from locum_identity.registry.entries import Agent, Client, Person, Registry, Rule, WriteTool

_AGENT_GRANTS = frozenset({EXCHANGE_GRANT, "client_credentials"})


def declared_registry(estate: Estate, addresses: Mapping[str, Address], root_secret: str) -> Registry:
    audiences, client_ids, outside = estate.audiences, estate.client_ids, estate.llm
    endpoints = [each for each in (audiences.get("gateway"), outside.audience if outside else None) if each]

    def agent_client(name: str, reaches: tuple[str, ...], scopes: tuple[str, ...] = ()) -> Client:
        return Client(
            id=client_ids[name],
            name=name,
            secret=derive_secret(root_secret, client_ids[name]),
            grants=_AGENT_GRANTS | ({APPROVAL_GRANT} if scopes else set()),
            audience=audiences[name],
            reaches=frozenset([*endpoints, *(audiences[target] for target in reaches)]),
            scopes=frozenset(scopes),
        )

    clients = [agent_client("assistant", tuple(estate.agents))]
    clients += [agent_client(name, agent.tool_servers, agent.scopes) for name, agent in estate.agents.items()]
    if estate.development:
        secret = derive_secret(root_secret, DEVELOPMENT_CLIENT)
        clients.append(Client(DEVELOPMENT_CLIENT, DEVELOPMENT_CLIENT, secret, frozenset({DEVELOPMENT_GRANT})))

    resources = {addresses[name].url: audience for name, audience in audiences.items()}
    resources |= {f"{addresses[name].url}/mcp": audiences[name] for name in estate.tool_servers}
    resources |= {outside.url: outside.audience} if outside else {}
    return Registry(
        clients={client.id: client for client in clients},
        people={name: _person(estate, name, user) for name, user in estate.users.items()},
        agents={
            name: Agent(name, addresses[name].url, audiences[name], frozenset(agent.scopes), bool(agent.app))
            for name, agent in estate.agents.items()
        },
        scopes={name: scope.write for name, scope in estate.scopes.items()},
        roles={name: frozenset(role.scopes) for name, role in estate.roles.items()},
        writes={
            f"{server}.{name}": WriteTool(audiences[server], write.scope, write.amount, write.masked)
            for server, entry in estate.tool_servers.items()
            for name, write in entry.writes.items()
        },
        rules=tuple(
            Rule(name, rule.tools, None if rule.approver == REQUESTER else rule.approver, rule.above)
            for name, rule in estate.rules.items()
        ),
        tool_audiences=frozenset(audiences[name] for name in estate.tool_servers),
        gateway_audience=audiences.get("gateway"),
        embedding_audience=outside.audience if outside and outside.embedding_model else audiences.get("gateway"),
        resources=resources,
        token_seconds=estate.identity.token_seconds,
        approval_seconds=estate.identity.approval_seconds,
    )


def _person(estate: Estate, name: str, user: User) -> Person:
    roles = [estate.roles[role] for role in user.roles]
    return Person(
        id=name,
        roles=frozenset(user.roles),
        scopes=frozenset(scope for role in roles for scope in role.scopes),
        # A limit holds whatever other roles the user has: adding a role never silently lifts one.
        limited_to={key: user.attributes[key] for role in roles for key in role.limited_to},
    )
