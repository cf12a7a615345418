"""An estate placed on this machine: its home, its ports, and what each service is given."""

import errno
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from locum.contract.errors import Conflict, InvalidEstate, LocumError, NotFound
from locum.contract.oauth import BUILT_IN_SCOPES
from locum.estate.addresses import LOOPBACK, Address, Placement, assign_addresses
from locum.estate.config.model import Estate, EstateFile
from locum.estate.home import Home, RunningService, RunRecord, derive_secret
from locum.estate.secrets import CLIENT_KEY, CLIENT_SECRET, DATABASE_URL, ROOT_SECRET, find_secret
from locum.estate.transport import plain_http
from locum.service.setup import Setup

FRONT_DOORS = ("console", "assistant")
"""These stop first, so that the turns which they are finishing still find the others."""
EVERY_SERVICE = "all.services"
"""The name under which a supervisor runs them all in one child. No service can have it."""


@dataclass(frozen=True)
class Layout:
    file: EstateFile
    home: Home
    first_port: int
    placement: Placement = field(default_factory=Placement)

    @cached_property
    def estate(self) -> Estate:
        estate = self.file.estate
        return estate.model_copy(update={"trusted_network": True}) if self.placement.trusted_network else estate

    @cached_property
    def addresses(self) -> dict[str, Address]:
        addresses = assign_addresses(self.estate, self.first_port, self.placement)
        for fault in plain_http(self.estate, addresses):
            raise InvalidEstate(fault)
        return addresses

    @cached_property
    def ports(self) -> dict[str, int]:
        """The services that run here."""
        return {name: address.port for name, address in self.addresses.items() if address.port is not None}

    def database(self, name: str) -> Path | str:
        """Where one of the file's `databases` is."""
        service = next((each for each, entry in self.estate.tool_servers.items() if entry.database == name), name)
        return self.placement.database(service, name) or self.home.databases_folder(self.estate.name) / f"{name}.db"

    def database_of(self, service: str) -> Path | str | None:
        self._require(service)
        if service in self.estate.tool_servers:
            domain = self.estate.tool_servers[service].database
            return domain and (self.placement.database(service, domain) or self.database(domain))
        return self.placement.database(service) or self.home.services_folder(self.estate.name) / f"{service}.db"

    def databases_of(self, services: Iterable[str]) -> dict[str, Path | str]:
        """Refused before anything is written if two would get the same one, since the first would claim it."""
        found = {name: location for name in services if (location := self.database_of(name))}
        users: dict[Path | str, str] = {}
        for name, location in found.items():
            first = users.setdefault(location, name)
            if first != name and not {first, name} <= set(self.estate.tool_servers):
                raise InvalidEstate(
                    f"{DATABASE_URL} gives {first} and {name} the same database. "
                    "Put {database} in it, or name the one service whose URL it is."
                )
        return found

    def secret(self, name: str) -> str:
        """As derived from the root secret."""
        if name == "identity":
            return self.home.root_secret()
        client_id = self.estate.client_ids.get(name)
        return derive_secret(self.home.root_secret(), client_id) if client_id else ""

    def setup(self, name: str, *, alone: bool = False) -> Setup:
        """`alone` if it has the process to itself, and so the variables for a client's secret and key are its own."""
        self._require(name)
        estate, apart, is_client = self.estate, bool(self.placement.service_url), name in self.estate.client_ids
        secret, key = (find_secret(each) if alone and is_client else None for each in (CLIENT_SECRET, CLIENT_KEY))
        if name in estate.model_users and estate.model_users[name].public_key and not key:
            raise InvalidEstate(f"{name} has a public_key, so start it with `locum serve` and {CLIENT_KEY}.")
        if key and name == "console":
            raise InvalidEstate(f"The console seals its cookies with {CLIENT_SECRET}, so it cannot use {CLIENT_KEY}.")
        # A secret that each replica made up for itself would fit nobody else's.
        if apart and (is_client or name == "identity") and not (secret or key or find_secret(ROOT_SECRET)):
            needed = CLIENT_SECRET if is_client else ROOT_SECRET
            raise InvalidEstate(f"{name} needs {needed}; `locum provision` writes each service's secrets.")
        return Setup(name, estate, self.addresses, secret or ("" if key else self.secret(name)), key or "", apart)

    def _require(self, name: str) -> None:
        if name not in self.ports:
            raise NotFound(f"This estate runs no service named {name}; it has {', '.join(self.ports)}.")

    def record(self, pids: dict[str, int]) -> RunRecord:
        return RunRecord(
            name=self.estate.name,
            development=self.estate.development,
            users=tuple(self.estate.users),
            first_holders={
                scope: name
                for name, user in reversed(self.estate.users.items())
                for role in user.roles
                for scope in self.estate.roles[role].scopes
                if scope in BUILT_IN_SCOPES
            },
            gateway_audience=self.estate.gateway.audience,
            assistant_audience=self.estate.assistant.audience,
            client_ids=self.estate.client_ids,
            file=self.file.path,
            has_database_url=bool(self.placement.database_url),
            services={
                name: RunningService(url=self.addresses[name].url, local_url=self.addresses[name].local_url, pid=pid)
                for name, pid in pids.items()
            },
        )


def listen(name: str, port: int, host: str = LOOPBACK) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = f"Port {port}, which {name} needs, is in use; choose other ports with --port."
            raise Conflict(message, code="port_in_use") from None
        raise LocumError(
            f"{name} cannot listen on {host}, port {port}: {error.strerror}.", code="cannot_listen"
        ) from None
