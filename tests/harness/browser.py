"""Sign in as a browser would, over plain HTTP."""

import html
import re
import secrets
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
from authlib.oauth2.rfc7636 import create_s256_code_challenge

REDIRECT = "http://127.0.0.1:1/callback"
PASSWORD = "a long enough password"


def alert(response):
    return html.unescape(re.search(r'role="alert">(.*?)<', response.text)[1])


@contextmanager
def console(estate, user):
    """A client that has signed in to the console of an estate that offers its users."""
    with httpx.Client(base_url=estate.url("console"), trust_env=False, follow_redirects=True) as http:
        submit(http, http.get("/account"), offered=user).raise_for_status()
        yield http


def submit(http, page, ending="", /, **fields):
    """Post the page's last form whose action has that ending, with the hidden fields."""
    action = html.unescape(re.findall(rf'<form[^>]* action="([^"]*{ending})"', page.text)[-1])
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text))
    return http.post(page.url.join(action), data=hidden | fields)


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


@dataclass
class Visit:
    """One authorization request of the command line's client."""

    estate: object
    asked: dict = field(default_factory=dict)
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(48))

    @property
    def url(self):
        challenge = {"code_challenge": create_s256_code_challenge(self.verifier), "code_challenge_method": "S256"}
        query = {"client_id": "locum-cli", "redirect_uri": REDIRECT, "response_type": "code", "state": "s"}
        return f"{self.estate.url('identity')}/authorize?{urlencode(query | challenge | self.asked)}"

    def with_password(self, user, password=PASSWORD):
        with httpx.Client(trust_env=False) as http:
            return submit(http, http.get(self.url), user=user, password=password)

    def redeem(self, code, **form):
        asked = {"grant_type": "authorization_code", "code": code, "code_verifier": self.verifier}
        own = {
            "client_id": self.asked.get("client_id", "locum-cli"),
            "redirect_uri": self.asked.get("redirect_uri", REDIRECT),
        }
        return self.estate.send("POST", "identity", "/token", data=asked | own | form)

    def tokens(self, user, **form):
        return self.redeem(query_of(self.with_password(user))["code"], **form).json()


def refresh(estate, token, **form):
    asked = {"grant_type": "refresh_token", "refresh_token": token, "client_id": "locum-cli"}
    return estate.send("POST", "identity", "/token", data=asked | form)
