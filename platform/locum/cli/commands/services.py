"""`locum serve`."""

import logging
import os
import signal
import ssl
import sys
import threading
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from locum.cli.commands.estates import Start, fetch_encoder, stop_on_signals, wait
from locum.contract.errors import InvalidEstate, InvalidInput
from locum.estate.addresses import LOOPBACK, TRUSTED_NETWORK, Address, Placement
from locum.estate.config.fields import base_url
from locum.estate.home import Home
from locum.estate.secrets import CLIENT_KEY, CLIENT_SECRET, PROVIDER_SECRET, find_secret
from locum.estate.transport import ADVICE, is_exposed
from locum.launch.layout import EVERY_SERVICE, listen
from locum.launch.process import export_traces
from locum.service.logs import current_service, log_to

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listening:
    address: str | None
    certificate: Path | None
    drain_seconds: float

    def host_and_port(self, default: str = "", *, trusted: bool) -> tuple[str, int]:
        host, _, port = (self.address or default).rpartition(":")
        if not host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise InvalidInput("Write --listen as HOST:PORT, such as 127.0.0.1:8080.")
        if self.certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, password="")
            except OSError:
                raise InvalidInput(f"{self.certificate} must be a PEM file with a key and its certificates.") from None
        elif not trusted and is_exposed(f"http://{host}"):
            raise InvalidEstate(f"It would listen on {host} in plain HTTP; give --certificate to {ADVICE}.")
        return host, int(port)


@dataclass(frozen=True)
class Joining:
    """How a service that is named as `module:name` finds its estate."""

    identity: str | None
    url: str | None
    client_id: str | None
    audience: str | None
    database: Path | None
    setup: str | None
    ca: Path | None


def serve(start: Start, path: Path, name: str, listening: Listening, *, supervised: bool) -> None:
    stop_on_signals()
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    layout = start.layout(path)
    from locum.launch.process import run_together, serving

    if name == EVERY_SERVICE and supervised:
        from locum.launch.checks import estate_faults

        for fault in estate_faults(layout.file):
            raise fault
        _observe("locum", layout.home.log(name))
        with run_together(layout, publish=False) as check:
            return wait(check)
    layout.setup(name, alone=True)
    trusted = layout.estate.development or layout.estate.trusted_network
    host, port = listening.host_and_port(f"{LOOPBACK}:{layout.ports[name]}", trusted=trusted)
    _observe(name, layout.home.log(name) if supervised else None)
    if name == "gateway" and not supervised:
        fetch_encoder(layout, log.warning)
    drain_seconds = None if supervised else listening.drain_seconds
    with (
        listen(name, port, host.strip("[]")) as socket,
        serving(layout, {name: socket}, certificate=listening.certificate, drain_seconds=drain_seconds) as check,
    ):
        log.info("%s is listening on %s:%s", name, host, port)
        return wait(check)


def join(home: Path | None, path: str, listening: Listening, joining: Joining) -> None:
    from locum.launch.apps import joiner, joining_app, now_or_later
    from locum.launch.servers import Listener, Servers
    from locum.service.database import Database
    from locum.service.setup import ClientCredentials, Member
    from locum.specialist.specialist import Specialist

    if not joining.identity or not listening.address:
        raise InvalidInput(f"To serve {path}, give --identity URL and --listen HOST:PORT.")
    stop_on_signals()
    placement = Placement.of_environment()
    host, port = listening.host_and_port(trusted=placement.trusted_network)
    try:
        own = f"{'https' if listening.certificate else 'http'}://{host}:{port}"
        issuer, url = base_url(joining.identity), base_url(joining.url or own)
    except ValueError as error:
        raise InvalidInput(f"--identity and --url take a URL: {error}.") from None
    for each in (each for each in (issuer, url) if is_exposed(each) and not placement.trusted_network):
        raise InvalidEstate(f"{each} is plain HTTP; use https, or set {TRUSTED_NETWORK}=true.")
    _observe(name := (found := joiner(path)).name, None)
    secrets = (find_secret(each) or "" for each in (CLIENT_SECRET, CLIENT_KEY, PROVIDER_SECRET))
    client = ClientCredentials(joining.client_id or "", *secrets)
    member = Member(name, url, issuer, (joining.ca,) if joining.ca else (), joining.audience or "", client)
    location = joining.database or placement.database(name) or Home.at(home).member_database(name)
    with closing(Database(location)) as database, listen(name, port, host.strip("[]")) as socket:
        app = now_or_later(name, database, partial(joining_app, found, member, database, joining.setup))
        listener = Listener(app, socket, Address(url, port).prefix, listening.certificate)
        with Servers({name: listener}, listening.drain_seconds) as servers:
            log.info("%s is listening on %s:%s", name, host, port)
            if isinstance(found, Specialist) and not (client.secret or client.key):
                log.warning("It has no %s, so it serves only its card. See `locum agents add`.", CLIENT_SECRET)
            wait(servers.check)


def _observe(name: str, log_file: Path | None) -> None:
    current_service.set(name)
    log_to(log_file)
    export_traces(name)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
