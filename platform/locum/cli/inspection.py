"""`locum status`, `token` and `credentials`."""

from contextlib import closing
from pathlib import Path

from typer import Exit

from locum.cli.output import remark, say, say_json
from locum.cli.session import Session, development_estate
from locum.contract.base import JsonObject
from locum.contract.errors import NotFound, Unavailable
from locum.estate.home import Home, derive_secret
from locum.launch.readiness import first_unready
from locum.service.http import Client


def status(home: Path | None, as_json: bool) -> None:
    services: JsonObject = {}
    problem = None
    try:
        record = Home.at(home).running()
        services = {name: {"url": each.url, "pid": each.pid} for name, each in record.services.items()}
        with Client(trust_env=False) as http:
            if waiting := first_unready(record, http):
                raise Unavailable(f"{record.name} is running, and {waiting} is not ready.", code="not_ready")
    except Unavailable as error:
        problem = error
    if as_json:
        say_json({"ready": problem is None, "services": services, **(problem.body() if problem else {})})
    else:
        for name, service in services.items():
            say(f"{name:{max(map(len, services))}}  {service['url']}  pid {service['pid']}")
        remark(problem.message) if problem else say(f"{record.name} is ready.")
    if problem:
        raise Exit(1)


def token(home: Path | None, user: str | None, audience: str, as_json: bool) -> None:
    with closing(Session.open(home, user)) as session:
        issued = session.token(audience)
    say_json({"access_token": issued, "token_type": "Bearer"}) if as_json else say(issued)


def credentials(path: Path | None, service: str) -> None:
    home = Home.at(path)
    client_ids = development_estate(home).client_ids
    if service not in client_ids:
        raise NotFound(f"{service} is not a client of identity; these are: {', '.join(client_ids)}.")
    client_id = client_ids[service]
    say_json({"client_id": client_id, "client_secret": derive_secret(home.root_secret(), client_id)})
