"""`locum doctor`: try each hop, from this machine inwards, and say what to fix."""

import time
from collections.abc import Iterator
from contextlib import closing
from email.utils import parsedate_to_datetime
from pathlib import Path

from typer import Exit

from locum.auth.claims import CLOCK_SKEW_SECONDS
from locum.cli.render.terminal import remark, say, say_json
from locum.cli.session import Session
from locum.contract.diagnosis import DIAGNOSIS_PATH, Check, Diagnosis
from locum.contract.errors import Forbidden, LocumError
from locum.contract.oauth import ADMIN_AUDIENCE, ADMIN_SCOPE
from locum.contract.text import one_line
from locum.service.http import ReadTimeout, RequestError, bearer, refusal

_TOKEN = "you > a token from identity"


def doctor(home: Path | None, user: str | None, as_json: bool) -> None:
    try:
        with closing(Session.open(home, user)) as session:
            checks = [
                *(check for name in session.record.services for check in _reach(session, name)),
                *_inside(session),
            ]
        if any(each.ok and each.hop == _TOKEN for each in checks):
            checks += _identitys_own(home, user)
    except LocumError as error:
        checks = [_failed("you > an estate", error.message, None)]
    ok = all(each.ok for each in checks)
    if as_json:
        say_json({"ok": ok, **Diagnosis(checks=tuple(checks)).model_dump()})
    for each in () if as_json else checks:
        say(f"{'ok    ' if each.ok else 'FAILED'}  {one_line(each.hop)}")
        for line in filter(None, (each.problem, each.advice)):
            say(f"        {one_line(line)}")
    if not ok:
        raise Exit(1)


def _reach(session: Session, name: str) -> Iterator[Check]:
    hop, url = f"you > {name}", session.url(name)
    try:
        reply = session.http.get(f"{url}/readyz", timeout=10)
    except ReadTimeout:
        yield _failed(hop, "It listens, and does not say whether it is ready.", "It is stuck, or identity is.")
        return
    except RequestError as error:
        trust = "CERTIFICATE" in str(error).upper()
        advice = "Sign in again with `locum login --ca FILE`." if trust else f"Start {name}, or check the way to it."
        yield _failed(hop, f"{url} cannot be reached: {error or 'it timed out'}.", advice)
        return
    if not reply.is_success:
        yield _failed(hop, f"It is not ready. {refusal(reply).message}", f"See the log of {name}.")
        return
    yield Check(hop=hop, ok=True)
    said = reply.headers.get("date")
    if said and abs(skew := parsedate_to_datetime(said).timestamp() - time.time()) > CLOCK_SKEW_SECONDS:
        yield _failed(
            f"the clock of {name}", f"It is {skew:+.0f} seconds from this machine's.", "Synchronise the clocks."
        )


def _inside(session: Session) -> Iterator[Check]:
    hop = _TOKEN
    try:
        headers = bearer(session.token(session.record.assistant_audience))
        yield Check(hop=hop, ok=True)
        hop = "you > assistant, with that token"
        if not (reply := session.send("POST", "assistant", DIAGNOSIS_PATH, headers=headers, timeout=90)).is_success:
            raise refusal(reply)
    except LocumError as error:
        yield _failed(hop, error.message, "Mend what has failed above. The hops beyond this one were not tried.")
        return
    yield from Diagnosis.model_validate_json(reply.content).checks


def _identitys_own(home: Path | None, user: str | None) -> Iterator[Check]:
    try:
        with closing(Session.open(home, user, holding=ADMIN_SCOPE)) as session:
            found = session.call("POST", "identity", DIAGNOSIS_PATH, ADMIN_AUDIENCE, timeout=90)
        yield from Diagnosis.model_validate(found).checks
    except Forbidden:
        remark("Cards, providers and webhooks were not tried; that needs an admin.")
    except LocumError as error:
        yield _failed("you > identity, as an admin", error.message, "See the log of identity.")


def _failed(hop: str, problem: str, advice: str | None) -> Check:
    return Check(hop=hop, ok=False, problem=problem, advice=advice)
