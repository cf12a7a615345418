"""The registry's entries."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field

from authlib.oauth2.rfc6749 import ClientMixin

AUTH_METHODS = ["client_secret_basic", "client_secret_post"]


@dataclass(frozen=True)
class Client(ClientMixin):
    id: str
    secret: str = field(repr=False)
    grants: frozenset[str]
    audience: str | None = None
    """Tokens addressed here are the only ones that the client may exchange."""
    reaches: frozenset[str] = frozenset()
    """The audiences that it may exchange them for."""
    scopes: frozenset[str] = frozenset()

    def get_client_id(self) -> str:
        return self.id

    def check_client_secret(self, client_secret: str) -> bool:
        return hmac.compare_digest(client_secret.encode(), self.secret.encode())

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method in AUTH_METHODS

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in self.grants


@dataclass(frozen=True)
class Person:
    id: str
    roles: frozenset[str]
    scopes: frozenset[str]
    limited_to: Mapping[str, str]


@dataclass(frozen=True)
class Agent:
    name: str
    url: str
    audience: str
    scopes: frozenset[str]
    hosted: bool
    """True when this estate starts the agent."""


@dataclass(frozen=True)
class Registry:
    clients: Mapping[str, Client]
    people: Mapping[str, Person]
    agents: Mapping[str, Agent]
    read_scopes: frozenset[str]
    tool_audiences: frozenset[str]
    llm_audience: str
    resources: Mapping[str, str]
    """The audience that each service's URL stands for (RFC 8707)."""
    token_seconds: int
