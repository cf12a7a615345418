"""What a service is given when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from locum.estate.addresses import Address
from locum.estate.model import Estate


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
