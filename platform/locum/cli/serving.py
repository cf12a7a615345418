"""`locum serve`."""

import os
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from locum.cli.estates import Start, fetch_encoder, stop_on_signals, wait
from locum.cli.output import remark
from locum.contract.errors import InvalidInput
from locum.estate.addresses import LOOPBACK, Address
from locum.estate.fields import base_url
from locum.estate.home import Home
from locum.launch.layout import EVERY_SERVICE, SECRET_VARIABLE, listen
from locum.service.logs import log_to

OUTSIDE_SECRET_VARIABLE = "LOCUM_PROVIDER_SECRET"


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


def serve(start: Start, path: Path, name: str, address: str | None, *, supervised: bool) -> None:
    stop_on_signals()
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    layout, secret = start.layout(path), os.environ.pop(SECRET_VARIABLE, None)
    from locum.launch.together import run_together, serving

    if name == EVERY_SERVICE and supervised:
        from locum.launch.checking import estate_faults

        for fault in estate_faults(layout.file):
            raise fault
        log_to(layout.home.log(name))
        with run_together(layout, publish=False) as check:
            return wait(check)
    layout.setup(name, secret)
    host, port = _host_and_port(address or f"{LOOPBACK}:{layout.ports[name]}")
    log_to(layout.home.log(name) if supervised else None)
    if name == "gateway" and not supervised:
        fetch_encoder(layout)
    with listen(name, port, host.strip("[]")) as socket, serving(layout, {name: socket}, secret) as check:
        remark(f"{name} is listening on {host}:{port}.")
        return wait(check)


def join(home: Path | None, name: str, address: str | None, joining: Joining) -> None:
    from locum.launch.joining import joining_app
    from locum.launch.servers import Listener, Servers
    from locum.service.database import Database
    from locum.service.setup import Member

    if not joining.identity or not address:
        raise InvalidInput(f"To serve {name}, give --identity URL and --listen HOST:PORT.")
    stop_on_signals()
    log_to(None)
    host, port = _host_and_port(address)
    try:
        issuer, url = base_url(joining.identity), base_url(joining.url or f"http://{host}:{port}")
    except ValueError as error:
        raise InvalidInput(f"--identity and --url take a URL: {error}.") from None
    secrets = [os.environ.pop(each, "") for each in (SECRET_VARIABLE, OUTSIDE_SECRET_VARIABLE)]
    member = Member(
        name,
        url,
        issuer,
        (joining.ca,) if joining.ca else (),
        joining.audience or "",
        joining.client_id or "",
        *secrets,
    )

    def database(own: str) -> Database:
        return Database(joining.database or Home.at(home).member_database(own))

    app, is_client = joining_app(member, database, joining.setup)
    with listen(name, port, host.strip("[]")) as socket:
        servers = Servers({name: Listener(app, socket, Address(url, port).prefix)})
        servers.start()
        remark(f"{name} is listening on {host}:{port}.")
        if is_client and not member.secret:
            remark(
                f"It has no {SECRET_VARIABLE}, so it serves only its card. An admin gets one with `locum agents add`."
            )
        try:
            wait(servers.check)
        finally:
            servers.stop()


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise InvalidInput("Write --listen as HOST:PORT, such as 127.0.0.1:8080.")
    return host, int(port)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
