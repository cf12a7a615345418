"""Where each service listens, and where the others find it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from locum.contract.errors import InvalidEstate
from locum.estate.model import Estate
from locum.estate.rules import BUILT_IN_SERVICES

LOOPBACK = "127.0.0.1"
PORTS = 50


@dataclass(frozen=True)
class Address:
    url: str
    port: int | None
    """The local port, or None for a service that runs elsewhere."""

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    @property
    def local_url(self) -> str:
        """The service's own listener, which is `url` unless a proxy stands in front."""
        return f"http://{LOOPBACK}:{self.port}{self.prefix}"


def assign_addresses(estate: Estate, first_port: int) -> dict[str, Address]:
    """Give each service a port from `first_port` on. One whose `url` is on loopback keeps that port."""
    local = {
        **({"console": estate.console.url} if estate.console.enabled else {}),
        "identity": estate.identity.url,
        **({"gateway": estate.gateway.url} if estate.gateway.enabled else {}),
        "assistant": estate.assistant.url,
        **{name: entry.url for name, entry in estate.hosted.items() if entry.app},
    }
    slots = list(dict.fromkeys([*BUILT_IN_SERVICES, *local]))
    if len(slots) > PORTS:
        raise InvalidEstate(f"One machine runs at most {PORTS} services; give the others a url and no app.")
    addresses = {name: _address(url, first_port + slots.index(name)) for name, url in local.items()}
    remote = {name: Address(e.url, None) for name, e in estate.hosted.items() if e.url and not e.app}
    return addresses | remote


def _address(url: str | None, port: int) -> Address:
    if url is None:
        return Address(f"http://{LOOPBACK}:{port}", port)
    parts = urlsplit(url)
    direct = parts.scheme == "http" and parts.hostname in (LOOPBACK, "localhost")
    return Address(url, (parts.port or 80) if direct else port)
