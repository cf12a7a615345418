"""Where an agent's model calls go: to the gateway, or to the company's own endpoint."""

from dataclasses import dataclass

from locum.estate.gateway import EMBED_ALIAS
from locum.service.setup import Setup


@dataclass(frozen=True)
class Endpoint:
    url: str
    """What `/chat/completions` and `/embeddings` are added to."""
    audience: str
    model: str


def chat_endpoint(setup: Setup) -> Endpoint | None:
    estate = setup.estate
    if (model := estate.default_model(setup.name)) is None:
        return None
    return Endpoint(estate.llm.url, estate.llm.audience, model) if estate.llm else _gateway(setup, model)


def embedding_endpoint(setup: Setup) -> Endpoint | None:
    if (outside := setup.estate.llm) and outside.embedding_model:
        return Endpoint(outside.url, outside.audience, outside.embedding_model)
    return _gateway(setup, EMBED_ALIAS) if setup.estate.gateway.enabled else None


def _gateway(setup: Setup, model: str) -> Endpoint:
    return Endpoint(f"{setup.addresses['gateway'].url}/v1", setup.estate.gateway.audience, model)
