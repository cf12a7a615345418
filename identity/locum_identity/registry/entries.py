"""The registry's entries."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property

from authlib.oauth2.rfc6749 import ClientMixin

AUTH_METHODS = ["client_secret_basic", "client_secret_post"]


@dataclass(frozen=True)
class Client(ClientMixin):
    id: str
    name: str
    """The name of its service in the estate."""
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
class WriteTool:
    audience: str
    scope: str
    amount: str | None = None
    masked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rule:
    name: str
    tools: tuple[str, ...]
    role: str | None = None
    """None when the requester approves."""
    above: Decimal | None = None

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)


@dataclass(frozen=True)
class Registry:
    clients: Mapping[str, Client]
    people: Mapping[str, Person]
    agents: Mapping[str, Agent]
    scopes: Mapping[str, bool]
    """Each domain scope, and whether it is a write scope."""
    roles: Mapping[str, frozenset[str]]
    writes: Mapping[str, WriteTool]
    """By `server.tool`."""
    rules: tuple[Rule, ...]
    tool_audiences: frozenset[str]
    gateway_audience: str | None
    embedding_audience: str | None
    resources: Mapping[str, str]
    """The audience that each service's URL stands for (RFC 8707)."""
    token_seconds: int
    approval_seconds: float

    @cached_property
    def read_scopes(self) -> frozenset[str]:
        return frozenset(name for name, write in self.scopes.items() if not write)
