"""`locum login` and `logout`, by PKCE on a loopback redirect (RFC 8252), and `locum bootstrap` for the first admin."""

import secrets
import time
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from pydantic import ValidationError

from locum.auth.claims import unverified
from locum.cli.render.terminal import new_password, remark, say, say_json
from locum.cli.session import SignIn, client_for, out_of_reach, stored
from locum.contract.errors import Forbidden, InvalidInput, LocumError, Unauthenticated, Unavailable
from locum.contract.oauth import BOOTSTRAP_CLIENT, CLI_CLIENT
from locum.estate.addresses import LOOPBACK
from locum.estate.config.fields import base_url, is_loopback
from locum.estate.home import Home, derive_secret
from locum.estate.registration import Frontage
from locum.estate.secrets import ROOT_SECRET
from locum.service.http import Client, RequestError, refusal

WAIT_SECONDS = 300


def login(path: Path | None, url: str, ca: Path | None, browser: bool, as_json: bool) -> None:
    home, ca = Home.at(path), ca.resolve() if ca else None
    try:
        url = base_url(url if "://" in url else f"https://{url}")
    except ValueError as error:
        raise InvalidInput(f"That is not an estate's address: {error}.") from None
    if not url.startswith("https:") and not is_loopback(url):
        raise InvalidInput("Away from loopback, the address must start with https://.")
    try:
        with client_for(url, ca) as http:
            signed_in = _sign_in(http, _frontage(http, url), ca, browser)
    except RequestError as error:
        raise out_of_reach(url, error) from None
    _end(home)
    signed_in.save(home)
    name = signed_in.estate.name
    say_json({"user": signed_in.user, "estate": name}) if as_json else say(
        f"You are signed in to {name} as {signed_in.user}."
    )


def logout(path: Path | None, as_json: bool) -> None:
    ended = _end(Home.at(path))
    say_json({"signed_out": ended}) if as_json else say("You are signed out." if ended else "You were not signed in.")


def _end(home: Home) -> bool:
    with suppress(LocumError):
        if earlier := stored(home):
            try:
                with client_for(earlier.issuer, earlier.ca) as http:
                    http.post(f"{earlier.issuer}/revoke", data={"token": earlier.refresh_token})
            except RequestError:
                remark(f"{earlier.issuer} could not be told, so there that sign-in lasts until it expires.")
    return home.forget("login.json")


def _frontage(http: Client, url: str) -> Frontage:
    try:
        return Frontage.model_validate_json(http.get(f"{url}/v1/estate").content)
    except ValidationError:
        raise InvalidInput(f"{url} is not an estate's identity service, or its console.") from None


def _sign_in(http: Client, estate: Frontage, ca: Path | None, browser: bool) -> SignIn:
    issuer, state, verifier = estate.services["identity"], secrets.token_urlsafe(16), secrets.token_urlsafe(48)
    results: list[dict[str, str]] = []

    class Redirected(BaseHTTPRequestHandler):
        timeout = 5  # A browser opens connections that it never uses.

        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            ours = secrets.compare_digest(query.get("state", "").encode(), state.encode())
            results.extend([query] if ours else [])
            self.send_response(200 if ours else 404)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(b"You can close this page, and go back to the terminal." if ours else b"")

        def log_message(self, *_args: object) -> None:
            """The request's line holds the code."""

    with HTTPServer((LOOPBACK, 0), Redirected) as server:
        asked = {"client_id": CLI_CLIENT, "redirect_uri": f"http://{LOOPBACK}:{server.server_port}/callback"}
        challenge = {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
        address = f"{issuer}/authorize?{urlencode(asked | challenge | {'response_type': 'code', 'state': state})}"
        remark(f"Sign in to {estate.name} in a browser on this computer:\n{address}")
        if browser:
            webbrowser.open(address)
        server.timeout, until = 1, time.monotonic() + WAIT_SECONDS
        while not results and time.monotonic() < until:
            server.handle_request()
    if not results:
        raise Unavailable(f"Nobody signed in within {WAIT_SECONDS // 60} minutes.", code="not_signed_in")
    if "code" not in results[0] or results[0].get("iss") != issuer:
        raise Forbidden(f"The sign-in was refused ({results[0].get('error', 'wrong issuer')}).")
    form = asked | {"grant_type": "authorization_code", "code": results[0]["code"], "code_verifier": verifier}
    if not (response := http.post(f"{issuer}/token", data=form)).is_success:
        raise refusal(response)
    tokens = response.json()
    return SignIn(
        estate=estate, user=unverified(tokens["access_token"])["sub"], refresh_token=tokens["refresh_token"], ca=ca
    )


def bootstrap(path: Path | None, name: str, url: str | None, ca: Path | None, as_json: bool) -> None:
    home = Home.at(path)
    try:
        url = (url or home.running().services["identity"].local_url).rstrip("/")
    except LocumError as error:
        raise LocumError(
            "No estate runs in the home folder; give identity's address with --url.", code=error.code
        ) from None
    credentials = (BOOTSTRAP_CLIENT, derive_secret(home.root_secret(), BOOTSTRAP_CLIENT))
    try:
        with client_for(url, ca) as http:
            response = http.post(
                f"{url}/v1/bootstrap", json={"name": name, "password": new_password()}, auth=credentials
            )
    except RequestError as error:
        raise out_of_reach(url, error) from None
    if response.status_code == Unauthenticated.status:
        raise Unauthenticated(f"That needs identity's own root secret. Set {ROOT_SECRET}, or give its --home.")
    if not response.is_success:
        raise refusal(response)
    say_json(response.json()) if as_json else say(f"{name} is the first admin, and can now run `locum login`.")
