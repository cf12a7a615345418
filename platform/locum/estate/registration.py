"""What identity tells the estate's members about it, and where their model calls go."""

from collections.abc import Mapping

from pydantic import Field

from locum.contract.base import Frozen
from locum.contract.skill import ListedAgent
from locum.estate.addresses import Address
from locum.estate.config.gateway import EMBED_ALIAS
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.config.model import Estate


class Endpoint(Frozen):
    url: str
    """What `/chat/completions` and `/embeddings` are added to."""
    audience: str
    model: str
    outside: bool = False


def chat_endpoint(estate: Estate, addresses: Mapping[str, Address], agent: str) -> Endpoint | None:
    if (model := estate.default_model(agent)) is None:
        return None
    if outside := estate.llm:
        return Endpoint(url=outside.url, audience=outside.audience, model=model, outside=True)
    return _gateway(estate, addresses, model)


def embedding_endpoint(estate: Estate, addresses: Mapping[str, Address]) -> Endpoint | None:
    if (outside := estate.llm) and outside.embedding_model:
        return Endpoint(url=outside.url, audience=outside.audience, model=outside.embedding_model, outside=True)
    return _gateway(estate, addresses, EMBED_ALIAS) if estate.gateway.enabled else None


def _gateway(estate: Estate, addresses: Mapping[str, Address], model: str) -> Endpoint:
    return Endpoint(url=f"{addresses['gateway'].url}/v1", audience=estate.gateway.audience, model=model)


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
    sealing_secret: str = Field(default="", repr=False)
    """For its tasks that hold a masked argument. It stays the same when its client secret is rotated."""


class Frontage(Frozen):
    """What a person's client needs to know. It is public."""

    name: str
    services: dict[str, str]
    assistant_audience: str
    gateway_audience: str
