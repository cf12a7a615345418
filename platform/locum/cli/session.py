"""A person's connection to the estate that runs in a home folder."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from locum.contract.errors import Forbidden, LocumError, NotFound, Unavailable, error_for
from locum.contract.oauth import DEVELOPMENT_CLIENT, DEVELOPMENT_GRANT
from locum.estate.home import Home, RunRecord, derive_secret
from locum.service.http import Client, RequestError, Response, bearer

T = TypeVar("T")

RECOVERY_SECONDS = 60


def development_estate(home: Home) -> RunRecord:
    record = home.running()
    if not record.development:
        message = f"That works only in an estate with `development: true`, which {record.name} is not."
        raise Forbidden(message, code="not_development")
    return record


@dataclass(frozen=True)
class Session:
    home: Home
    record: RunRecord
    user: str
    http: Client

    @staticmethod
    def open(path: Path | None, user: str | None, *, holding: str = "") -> "Session":
        home = Home.at(path)
        record = development_estate(home)
        user = user or record.first_holders.get(holding) or next(iter(record.users), None)
        if user not in record.users:
            known = ", ".join(record.users) or "none"
            raise NotFound(f"{record.name} has no such user; it has {known}.", code="unknown_user")
        return Session(home, record, user, Client(trust_env=False, timeout=30))

    def url(self, service: str) -> str:
        if service not in self.record.services:
            raise NotFound(f"{self.record.name} runs no {service}.")
        return self.record.services[service].local_url

    def token(self, audience: str) -> str:
        secret = derive_secret(self.home.root_secret(), DEVELOPMENT_CLIENT)
        form = {"grant_type": DEVELOPMENT_GRANT, "user": self.user, "audience": audience}
        response = self.send("POST", "identity", "/token", data=form, auth=(DEVELOPMENT_CLIENT, secret))
        if not response.is_success:
            raise refusal(response)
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
                give_up_at = give_up_at or time.monotonic() + RECOVERY_SECONDS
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


def unreachable(service: str) -> Unavailable:
    return Unavailable(f"{service} does not answer; see `locum status`.")


def refusal(response: Response) -> LocumError:
    """The error in a reply, in Locum's shape or in OAuth's."""
    kind = error_for(response.status_code)
    try:
        body = response.json()
        if isinstance(body["error"], str):
            return kind(body.get("error_description", body["error"]), code=body["error"])
        return kind(body["error"]["message"], code=body["error"]["code"])
    except (ValueError, KeyError, TypeError):
        return kind(f"{response.url.host} answered with HTTP {response.status_code}.")
