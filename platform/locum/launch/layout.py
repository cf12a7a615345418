"""An estate placed on this machine: its home, its ports, and what each service is given."""

import errno
import socket
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from locum.contract.errors import Conflict, LocumError, NotFound
from locum.contract.oauth import BUILT_IN_SCOPES
from locum.estate.addresses import LOOPBACK, Address, assign_addresses
from locum.estate.home import Home, RunningService, RunRecord, derive_secret
from locum.estate.model import Estate, EstateFile
from locum.service.setup import Setup

SECRET_VARIABLE = "LOCUM_CLIENT_SECRET"
EVERY_SERVICE = "all.services"
"""The name under which a supervisor runs them all in one child. No service can have it."""


@dataclass(frozen=True)
class Layout:
    file: EstateFile
    home: Home
    first_port: int

    @property
    def estate(self) -> Estate:
        return self.file.estate

    @cached_property
    def addresses(self) -> dict[str, Address]:
        return assign_addresses(self.estate, self.first_port)

    @cached_property
    def ports(self) -> dict[str, int]:
        """The services that run here."""
        return {name: address.port for name, address in self.addresses.items() if address.port is not None}

    def database(self, name: str) -> Path:
        return self.home.databases_folder(self.estate.name) / f"{name}.db"

    def secret(self, name: str) -> str:
        if name == "identity":
            return self.home.root_secret()
        client_id = self.estate.client_ids.get(name)
        return derive_secret(self.home.root_secret(), client_id) if client_id else ""

    def setup(self, name: str, secret: str | None = None) -> Setup:
        if name not in self.ports:
            raise NotFound(f"This estate runs no service named {name}; it has {', '.join(self.ports)}.")
        shared = self.estate.tool_servers[name].database if name in self.estate.tool_servers else None
        own = self.home.services_folder(self.estate.name) / f"{name}.db"
        secret = secret if secret and name in self.estate.client_ids else self.secret(name)
        return Setup(name, self.estate, self.addresses, self.database(shared) if shared else own, secret)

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
