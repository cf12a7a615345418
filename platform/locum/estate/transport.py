"""Outside development, tokens and users' words do not cross a network in plain HTTP."""

from collections.abc import Iterator, Mapping

from locum.estate.addresses import TRUSTED_NETWORK, Address
from locum.estate.config.fields import is_loopback
from locum.estate.config.model import Estate

ADVICE = f"use https, or declare the network trusted with `trusted_network: true` or {TRUSTED_NETWORK}=true"


def is_exposed(url: str) -> bool:
    return url.lower().startswith("http:") and not is_loopback(url)


def allows(estate: Estate, url: str) -> bool:
    return estate.development or estate.trusted_network or not is_exposed(url)


def plain_http(estate: Estate, addresses: Mapping[str, Address]) -> Iterator[str]:
    gateway = estate.gateway
    used = [(name, url) for name, each in addresses.items() for url in (each.url, each.inner_url) if url]
    used += [(f"the model {alias}", each.url) for alias, model in gateway.models.items() for each in model.upstreams]
    used += [("the guards' webhook", gateway.guards.webhook.url)] if gateway.guards.webhook else []
    used += [("the LLM endpoint", estate.llm.url)] if estate.llm else []
    used += [(f"the keys of {name}", each.jwks_url) for name, each in estate.agents.items() if each.jwks_url]
    for name, url in used:
        if not allows(estate, url):
            yield f"The address of {name}, {url}, is plain HTTP; {ADVICE}."
