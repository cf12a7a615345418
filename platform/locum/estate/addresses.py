"""Where each service listens, and where the others find it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from locum.contract.errors import InvalidEstate
from locum.estate.model import Estate
from locum.estate.placement import Placement, url_of
from locum.estate.rules import BUILT_IN_SERVICES

LOOPBACK = "127.0.0.1"
PORTS = 50


@dataclass(frozen=True)
class Address:
    url: str
    port: int | None
    """The local port, or None for a service that runs elsewhere."""
    inner_url: str | None = None
    """Where the other services reach it, if that is not `url`."""

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    @property
    def local_url(self) -> str:
        """The service's own listener, which is `url` unless a proxy stands in front."""
        return f"http://{LOOPBACK}:{self.port}{self.prefix}"


def hosted_services(estate: Estate) -> dict[str, str | None]:
    """Those that the estate runs itself, each with the URL that the file gives it."""
    return {
        **({"console": estate.console.url} if estate.console.enabled else {}),
        "identity": estate.identity.url,
        **({"gateway": estate.gateway.url} if estate.gateway.enabled else {}),
        "assistant": estate.assistant.url,
        **{name: entry.url for name, entry in estate.hosted.items() if entry.app},
    }


def assign_addresses(estate: Estate, first_port: int, placement: Placement | None = None) -> dict[str, Address]:
    """Give each service a port from `first_port` on. One whose `url` is on loopback keeps that port."""
    local, placement = hosted_services(estate), placement or Placement()
    slots = list(dict.fromkeys([*BUILT_IN_SERVICES, *local]))
    if len(slots) > PORTS and not placement.service_url:
        raise InvalidEstate(f"One machine runs at most {PORTS} services; give the others a url and no app.")
    addresses = {name: _address(name, url, first_port + slots.index(name), placement) for name, url in local.items()}
    remote = {name: Address(e.url, None) for name, e in estate.hosted.items() if e.url and not e.app}
    return addresses | remote


def _address(name: str, declared: str | None, port: int, placement: Placement) -> Address:
    inner = url_of(placement.service_url, name)
    public = url_of(placement.public_url, name) if name in BUILT_IN_SERVICES else None
    if (url := declared or public or inner) is None:
        return Address(f"http://{LOOPBACK}:{port}", port)
    parts = urlsplit(url)
    direct = declared and parts.scheme == "http" and parts.hostname in (LOOPBACK, "localhost")
    return Address(url, (parts.port or 80) if direct else port, inner if inner != url else None)
