"""What a service is given when it starts."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from locum.contract.errors import InvalidEstate
from locum.estate.addresses import Address
from locum.estate.model import Estate


@dataclass(frozen=True)
class Member:
    """A specialist or a tool server. It needs no `locum.yaml`."""

    name: str
    url: str
    issuer: str
    trusted_cas: tuple[Path, ...] = ()
    audience: str = ""
    """A tool server's. A specialist learns its own from identity."""
    client_id: str = ""
    secret: str = field(default="", repr=False)
    outside_secret: str = field(default="", repr=False)


@dataclass(frozen=True)
class Setup:
    name: str
    estate: Estate
    addresses: Mapping[str, Address]
    database: Path
    """The service's own SQLite file. For a tool server, the database that its entry names."""
    secret: str = field(default="", repr=False)
    """An agent's client secret. For identity, the root from which those are derived."""

    @property
    def outside_secret(self) -> str:
        """An agent's secret at the company's provider, if that exchanges tokens."""
        entry = self.estate.agents.get(self.name, self.estate.assistant)
        return secret_in(entry.provider_secret_env) or ""

    @property
    def member(self) -> Member:
        client = (self.client_id, self.secret, self.outside_secret) if self.name in self.estate.agents else ()
        return Member(self.name, self.url, self.issuer, self.estate.trusted_cas, self.audience, *client)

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


def secret_in(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable, "").strip():
        raise InvalidEstate(f"The variable {variable}, which the estate names for a secret, is not set.")
    return os.environ[variable].strip() if variable else None
