"""Where each service listens, and where the others find it."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from locum.contract.errors import InvalidEstate
from locum.estate.checks.rules import BUILT_IN_SERVICES
from locum.estate.config.fields import base_url
from locum.estate.config.model import Estate
from locum.estate.secrets import DATABASE_URL, find_secret

SERVICE_URL = "LOCUM_SERVICE_URL"
PUBLIC_URL = "LOCUM_PUBLIC_URL"
TRUSTED_NETWORK = "LOCUM_TRUSTED_NETWORK"
LOOPBACK = "127.0.0.1"
PORTS = 50


@dataclass(frozen=True)
class Placement:
    """In each URL, `{service}` stands for a service's name."""

    service_url: str | None = None
    """Where the services reach each other."""
    public_url: str | None = None
    """Where people reach the console, identity, the assistant and the gateway."""
    database_url: str | None = field(default=None, repr=False)
    """`{database}` stands for the name of the service's database."""
    trusted_network: bool = False

    @staticmethod
    def of_environment() -> "Placement":
        if (trusted := os.environ.get(TRUSTED_NETWORK, "").lower()) not in ("", "true", "false"):
            raise InvalidEstate(f"{TRUSTED_NETWORK} must be true or false.")
        return Placement(_template(SERVICE_URL), _template(PUBLIC_URL), find_secret(DATABASE_URL), trusted == "true")

    def database(self, service: str, domain: str | None = None) -> str | None:
        """`domain` is the entry under `databases` that a tool server uses."""
        url = self.database_url
        return url and url.replace("{service}", service).replace("{database}", database_name(service, domain))


def database_name(service: str, domain: str | None) -> str:
    return (f"data_{domain}" if domain else service).replace("-", "_")


def url_of(template: str | None, service: str) -> str | None:
    """A host name has no underscores."""
    return template and template.replace("{service}", service.replace("_", "-"))


def _template(variable: str) -> str | None:
    if not (given := os.environ.get(variable, "").strip()):
        return None
    try:
        base_url(given.replace("{service}", "any"))
    except ValueError as error:
        raise InvalidEstate(f"{variable}: {error}.") from None
    if "{service}" not in given:
        raise InvalidEstate(f"{variable} must hold {{service}}, as in https://{{service}}.example.com.")
    return given.rstrip("/")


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
        **{name: entry.url for name, entry in estate.hosted.items() if entry.runs_here},
    }


def assign_addresses(estate: Estate, first_port: int, placement: Placement | None = None) -> dict[str, Address]:
    """Give each service a port from `first_port` on. One whose `url` is on loopback keeps that port."""
    local, placement = hosted_services(estate), placement or Placement()
    slots = list(dict.fromkeys([*BUILT_IN_SERVICES, *local]))
    if len(slots) > PORTS and not placement.service_url:
        raise InvalidEstate(f"One machine runs at most {PORTS} services; give the others a url and no app.")
    addresses = {name: _address(name, url, first_port + slots.index(name), placement) for name, url in local.items()}
    remote = {name: Address(e.url, None) for name, e in estate.hosted.items() if e.url and not e.runs_here}
    return addresses | remote


def _address(name: str, declared: str | None, port: int, placement: Placement) -> Address:
    inner = url_of(placement.service_url, name)
    public = url_of(placement.public_url, name) if name in BUILT_IN_SERVICES else None
    if (url := declared or public or inner) is None:
        return Address(f"http://{LOOPBACK}:{port}", port)
    parts = urlsplit(url)
    direct = declared and parts.scheme == "http" and parts.hostname in (LOOPBACK, "localhost")
    return Address(url, (parts.port or 80) if direct else port, inner if inner != url else None)
