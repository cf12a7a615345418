"""What identity tells the estate's members about it."""

from pydantic import Field

from locum.contract.base import Frozen
from locum.contract.catalogue import ListedAgent
from locum.estate.endpoints import Endpoint
from locum.estate.hosted import ToolServerEntry


class Reachable(Frozen):
    """A tool server, as a specialist that is registered for it knows it."""

    name: str
    url: str
    audience: str
    policy: ToolServerEntry


class Registration(Frozen):
    """All that a specialist needs beside identity's URL and its own credentials."""

    revision: int
    name: str
    audience: str
    scopes: frozenset[str]
    read_scopes: frozenset[str]
    tool_servers: dict[str, Reachable] = Field(default_factory=dict)
    peers: dict[str, ListedAgent | None] = Field(default_factory=dict)
    """None for a peer that is disabled, or whose card has not been read."""
    chat: Endpoint | None = None
    embeddings: Endpoint | None = None
    tasks_days: float | None = None


class Frontage(Frozen):
    """What a person's client needs to know. It is public."""

    name: str
    services: dict[str, str]
    assistant_audience: str
    gateway_audience: str
