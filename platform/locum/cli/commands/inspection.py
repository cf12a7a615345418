"""`locum status`, `token`, `credentials` and `explain`."""

import json
from contextlib import closing
from pathlib import Path

from typer import Exit

from locum.cli.render.terminal import remark, say, say_json
from locum.cli.session import Session, client_for, development_estate, remote_record, stored
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, NotFound, Unavailable
from locum.contract.text import one_line
from locum.contract.turn import Explanation
from locum.estate.home import Home, derive_secret
from locum.launch.readiness import first_unready
from locum.service.http import Client


def status(home: Path | None, as_json: bool) -> None:
    services: JsonObject = {}
    problem = None
    try:
        signed_in = stored(Home.at(home))
        record = remote_record(signed_in) if signed_in else Home.at(home).running()
        services = {name: {"url": each.url, "pid": each.pid} for name, each in record.services.items()}
        with client_for(signed_in.issuer, signed_in.ca) if signed_in else Client(trust_env=False) as http:
            if waiting := first_unready(record, http):
                raise Unavailable(f"{record.name} is running, and {waiting} is not ready.", code="not_ready")
    except Unavailable as error:
        problem = error
    if as_json:
        say_json({"ready": problem is None, "services": services, **(problem.body() if problem else {})})
    else:
        for name, service in services.items():
            say(
                f"{name:{max(map(len, services))}}  {service['url']}"
                + (f"  pid {service['pid']}" if service["pid"] else "")
            )
        remark(problem.message) if problem else say(f"{record.name} is ready.")
    if problem:
        raise Exit(1)


def token(home: Path | None, user: str | None, audience: str, as_json: bool) -> None:
    with closing(Session.open(home, user)) as session:
        if session.remote and audience not in (session.record.assistant_audience, session.record.gateway_audience):
            raise Forbidden(f"Only a development estate prints a token for {audience}.", code="not_development")
        issued = session.token(audience)
    say_json({"access_token": issued, "token_type": "Bearer"}) if as_json else say(issued)


def credentials(path: Path | None, service: str) -> None:
    home = Home.at(path)
    client_ids = development_estate(home).client_ids
    if service not in client_ids:
        message = f"{service} is not among the file's agents ({', '.join(client_ids)}); see `locum agents rotate`."
        raise NotFound(message)
    client_id = client_ids[service]
    say_json({"client_id": client_id, "client_secret": derive_secret(home.root_secret(), client_id)})


def explain(home: Path | None, user: str | None, as_json: bool, **request: str | None) -> None:
    with closing(Session.open(home, user)) as session:
        audience = session.record.assistant_audience
        body = session.call("POST", "assistant", "/v1/explanations", audience, json=request, timeout=600)
    if as_json:
        return say_json(body)
    found = Explanation.model_validate(body)
    lines = [f"Shortlist (score, confidence; the floor is {found.floor:.2f}):"]
    for each in found.shortlist:
        figures = "    -     -" if each.score is None else f"{each.score:5.2f} {each.confidence:5.0%}"
        lines.append(
            f"{'*' if each.chosen else ' '} {figures}  {each.target}" + (f'  for "{each.words}"' if each.words else "")
        )
        lines += [f"{'':17}{reason}" for reason in each.reasons if each.words]
    lines += [
        "",
        f"Plan, by the {found.planned_by}{f', from the playbook {found.playbook}' if found.playbook else ''}:",
    ]
    for step in found.steps:
        links = (("after", ", ".join(step.after)), ("for each of", step.each), ("if", step.when))
        after = "".join(f"  {word} {what}" for word, what in links if what)
        lines.append(
            f"  {step.step}. {step.agent}.{step.skill} {json.dumps(step.arguments, ensure_ascii=False)}{after}"
        )
    lines += [f"  Say: {line}" for line in found.says] or ([] if found.steps else ["  Say what can be asked."])
    say("\n".join(map(one_line, lines)))
    for notice in found.notices:
        remark(f"Note: {notice}")
    return None
