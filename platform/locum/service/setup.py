"""What a service is given when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from locum.estate.addresses import Address
from locum.estate.config.limits import DEFAULT_LIMITS, Limits
from locum.estate.config.model import Estate
from locum.estate.secrets import secret_in
from locum.service.http import Pool


@dataclass(frozen=True)
class ClientCredentials:
    id: str = ""
    secret: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    """A private key in PEM, which takes the secret's place."""
    outside_secret: str = field(default="", repr=False)
    """Its secret at the company's provider, if that exchanges tokens."""


@dataclass(frozen=True)
class Member:
    """A specialist or a tool server. It needs no `locum.yaml`."""

    name: str
    url: str
    issuer: str
    trusted_cas: tuple[Path, ...] = ()
    audience: str = ""
    """A tool server's. A specialist learns its own from identity."""
    client: ClientCredentials = field(default_factory=ClientCredentials)
    inner_urls: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = DEFAULT_LIMITS

    def pool(self) -> Pool:
        return Pool(self.trusted_cas, self.inner_urls)


@dataclass(frozen=True)
class Setup:
    name: str
    estate: Estate
    addresses: Mapping[str, Address]
    secret: str = field(default="", repr=False)
    """An agent's client secret. For identity, the root from which those are derived."""
    key: str = field(default="", repr=False)
    apart: bool = False
    """Whether the services are deployed one by one, and not started by `locum up`."""

    @property
    def client(self) -> ClientCredentials:
        entry = self.estate.agents.get(self.name, self.estate.assistant)
        outside = secret_in(entry.provider_secret_env) if entry.provider_secret_env else ""
        return ClientCredentials(self.client_id, self.secret, self.key, outside)

    @property
    def member(self) -> Member:
        client = self.client if self.name in self.estate.agents else ClientCredentials()
        audience, trusted = self.estate.audiences.get(self.name, ""), self.estate.trusted_cas
        inner = {each.url: each.inner_url for each in self.addresses.values() if each.inner_url}
        return Member(self.name, self.url, self.issuer, trusted, audience, client, inner, self.estate.limits)

    def pool(self) -> Pool:
        return self.member.pool()

    @property
    def url(self) -> str:
        return self.addresses[self.name].url

    @property
    def audience(self) -> str:
        return self.estate.audiences[self.name]

    @property
    def client_id(self) -> str:
        return self.estate.client_ids[self.name]

    @property
    def issuer(self) -> str:
        return self.addresses["identity"].url
