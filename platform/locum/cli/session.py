"""A person's connection to an estate: the one that they signed in to, or the one that runs in the home folder."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from locum.cli import sign_in
from locum.cli.sign_in import unreachable
from locum.contract.errors import Forbidden, LocumError, NotFound, Unavailable
from locum.contract.oauth import DEVELOPMENT_CLIENT, DEVELOPMENT_GRANT
from locum.estate.home import Home, RunningService, RunRecord, derive_secret
from locum.service.http import Client, RequestError, Response, bearer
from locum.service.refusals import refusal

T = TypeVar("T")

RECOVERY_SECONDS, REMOTE_RECOVERY_SECONDS = 60, 10
TOKEN_VARIABLE = "LOCUM_TOKEN"
"""A token for the assistant, from the company's own provider."""


def development_estate(home: Home) -> RunRecord:
    try:
        record = home.running()
    except LocumError as error:
        if signed_in := sign_in.stored(home):
            message = f"That needs a development estate on this machine, and {signed_in.estate.name} is not one."
            raise LocumError(f"{message} Leave out --as to act as {signed_in.user}.", code=error.code) from None
        raise
    if not record.development:
        message = f"That needs `development: true`, which {record.name} lacks; sign in with `locum login`."
        raise Forbidden(message, code="not_development")
    return record


def remote_record(signed_in: sign_in.SignIn) -> RunRecord:
    estate = signed_in.estate
    return RunRecord(
        **estate.model_dump(exclude={"services"}),
        development=False,
        users=(),
        first_holders={},
        client_ids={},
        services={name: RunningService(url=url, local_url=url, pid=None) for name, url in estate.services.items()},
    )


@dataclass(frozen=True)
class Session:
    home: Home
    record: RunRecord
    user: str
    http: Client
    remote: bool = False
    _tokens: dict[str, tuple[str, float]] = field(default_factory=dict, repr=False)

    @staticmethod
    def open(path: Path | None, user: str | None, *, holding: str = "") -> "Session":
        """`user` is that of `--as`, which always means the development estate."""
        home = Home.at(path)
        if user is None and (signed_in := sign_in.stored(home)):
            http = sign_in.client_for(signed_in.issuer, signed_in.ca)
            return Session(home, remote_record(signed_in), signed_in.user, http, remote=True)
        record = development_estate(home)
        if not (user := user or record.first_holders.get(holding) or next(iter(record.users), None)):
            raise NotFound(f"{record.name} has no users; add one to its file.", code="unknown_user")
        return Session(home, record, user, Client(trust_env=False, timeout=30))

    @property
    def flags(self) -> str:
        """What makes another command act as this user."""
        return "" if self.remote else f" --as {self.user}"

    def url(self, service: str) -> str:
        if service not in self.record.services:
            raise NotFound(f"{self.record.name} runs no {service}.")
        return self.record.services[service].local_url

    def token(self, audience: str) -> str:
        if audience == self.record.assistant_audience and (given := os.environ.get(TOKEN_VARIABLE, "").strip()):
            return given
        if self.remote:
            if self._tokens.get(audience, ("", 0))[1] < time.monotonic():
                token, seconds = sign_in.refreshed(self.home, self.http, audience)
                self._tokens[audience] = token, time.monotonic() + seconds / 3  # A turn needs the rest.
            return self._tokens[audience][0]
        secret = derive_secret(self.home.root_secret(), DEVELOPMENT_CLIENT)
        form = {"grant_type": DEVELOPMENT_GRANT, "user": self.user, "audience": audience}
        response = self.send("POST", "identity", "/token", data=form, auth=(DEVELOPMENT_CLIENT, secret))
        if not response.is_success:
            error = refusal(response)
            raise NotFound(error.message, code="unknown_user") if error.code == "invalid_grant" else error
        return str(response.json()["access_token"])

    def call(self, method: str, service: str, path: str, audience: str, **request: Any) -> Any:
        """A call that is safe to repeat, made as the user. It waits for a service that is being restarted."""

        def attempt() -> Any:
            response = self.send(method, service, path, headers=bearer(self.token(audience)), **request)
            if not response.is_success:
                raise refusal(response)
            return response.json() if response.content else None

        return self.patiently(attempt)

    def patiently(self, attempt: Callable[[], T]) -> T:
        give_up_at = None
        while True:
            try:
                return attempt()
            except Unavailable:
                give_up_at = give_up_at or time.monotonic() + (
                    REMOTE_RECOVERY_SECONDS if self.remote else RECOVERY_SECONDS
                )
                if not self.remote:
                    self.home.running()
                if time.monotonic() > give_up_at:
                    raise
                time.sleep(0.25)

    def send(self, method: str, service: str, path: str, **request: Any) -> Response:
        try:
            return self.http.request(method, self.url(service) + path, **request)
        except RequestError:
            raise unreachable(service) from None

    def close(self) -> None:
        self.http.close()
