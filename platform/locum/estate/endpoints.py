"""Where an agent's model calls go: to the gateway, or to the company's own endpoint."""

from collections.abc import Mapping

from locum.contract.base import Frozen
from locum.estate.addresses import Address
from locum.estate.gateway import EMBED_ALIAS
from locum.estate.model import Estate


class Endpoint(Frozen):
    url: str
    """What `/chat/completions` and `/embeddings` are added to."""
    audience: str
    model: str


def chat_endpoint(estate: Estate, addresses: Mapping[str, Address], agent: str) -> Endpoint | None:
    if (model := estate.default_model(agent)) is None:
        return None
    if outside := estate.llm:
        return Endpoint(url=outside.url, audience=outside.audience, model=model)
    return _gateway(estate, addresses, model)


def embedding_endpoint(estate: Estate, addresses: Mapping[str, Address]) -> Endpoint | None:
    if (outside := estate.llm) and outside.embedding_model:
        return Endpoint(url=outside.url, audience=outside.audience, model=outside.embedding_model)
    return _gateway(estate, addresses, EMBED_ALIAS) if estate.gateway.enabled else None


def _gateway(estate: Estate, addresses: Mapping[str, Address], model: str) -> Endpoint:
    return Endpoint(url=f"{addresses['gateway'].url}/v1", audience=estate.gateway.audience, model=model)
