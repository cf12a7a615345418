"""A person's connection to an estate: the one that they signed in to, or the one that runs in the home folder."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import Field, ValidationError

from locum.contract.approval import MAX_DECIDED, Approval, Approvals, in_sets
from locum.contract.base import Frozen
from locum.contract.errors import Conflict, Forbidden, InvalidAnswer, LocumError, NotFound, Unauthenticated, Unavailable
from locum.contract.oauth import APPROVALS_AUDIENCE, CLI_CLIENT, DEVELOPMENT_CLIENT, DEVELOPMENT_GRANT
from locum.contract.turn import StepAnswer
from locum.estate.config.fields import is_loopback
from locum.estate.home import Home, RunningService, RunRecord, derive_secret
from locum.estate.registration import Frontage
from locum.service.http import Client, RequestError, Response, bearer, refusal, trust

_FILE = "login.json"
T = TypeVar("T")

RECOVERY_SECONDS, REMOTE_RECOVERY_SECONDS = 60, 10
TOKEN_VARIABLE = "LOCUM_TOKEN"
"""A token for the assistant, from the company's own provider."""
OUTCOME_SECONDS = 60


class SignIn(Frozen):
    estate: Frontage
    user: str
    refresh_token: str = Field(repr=False)
    ca: Path | None = None

    @property
    def issuer(self) -> str:
        return self.estate.services["identity"]

    def save(self, home: Home) -> None:
        home.keep(_FILE, self.model_dump_json(indent=2))


def stored(home: Home) -> SignIn | None:
    try:
        return SignIn.model_validate_json((home.path / _FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError:
        raise Unauthenticated(f"{home.path / _FILE} is damaged; run `locum login` again.") from None


def client_for(url: str, ca: Path | None) -> Client:
    return Client(verify=trust((ca,) if ca else ()), trust_env=not is_loopback(url), timeout=30)


def refreshed(home: Home, http: Client, audience: str) -> tuple[str, int]:
    """A token and its life. Commands take turns, since a refresh token that is used twice ends its sign-in."""
    with home.locked("login.lock"):
        if (current := stored(home)) is None:
            raise Unauthenticated("You are signed out; run `locum login`.")
        form = {"grant_type": "refresh_token", "refresh_token": current.refresh_token, "client_id": CLI_CLIENT}
        try:
            response = http.post(f"{current.issuer}/token", data=form | {"audience": audience})
        except RequestError:
            raise unreachable("identity") from None
        if not response.is_success:
            ended = Unauthenticated(f"Your sign-in has ended; run `locum login {current.issuer}`, or `locum logout`.")
            raise ended if (error := refusal(response)).code == "invalid_grant" else error
        tokens = response.json()
        current.model_copy(update={"refresh_token": tokens["refresh_token"]}).save(home)
    return tokens["access_token"], tokens["expires_in"]


def out_of_reach(url: str, error: RequestError) -> Unavailable:
    advice = " If its certificate is your company's own, pass --ca FILE." if "CERTIFICATE" in str(error) else ""
    return Unavailable(f"{url} cannot be reached.{advice}")


def unreachable(service: str) -> Unavailable:
    return Unavailable(f"{service} does not answer; see `locum status`.")


def development_estate(home: Home) -> RunRecord:
    try:
        record = home.running()
    except LocumError as error:
        if signed_in := stored(home):
            message = f"That needs a development estate on this machine, and {signed_in.estate.name} is not one."
            raise LocumError(f"{message} Leave out --as to act as {signed_in.user}.", code=error.code) from None
        raise
    if not record.development:
        message = f"That needs `development: true`, which {record.name} lacks; sign in with `locum login`."
        raise Forbidden(message, code="not_development")
    return record


def remote_record(signed_in: SignIn) -> RunRecord:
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
        if user is None and (signed_in := stored(home)):
            http = client_for(signed_in.issuer, signed_in.ca)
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
                token, seconds = refreshed(self.home, self.http, audience)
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


class Approver:
    def __init__(self, session: Session) -> None:
        self._session = session

    def all(self, state: str | None, limit: int) -> tuple[Approval, ...]:
        asked = {"limit": limit, **({"state": state} if state else {})}
        return Approvals.model_validate(self._call("GET", "", params=asked)).approvals

    def get(self, approval_id: str) -> Approval:
        return Approval.model_validate(self._call("GET", _path(approval_id)))

    def behind(self, answer: StepAnswer, turn_id: str | None) -> Approval:
        """The approval that an answer names, if identity agrees that it is this agent's, for this turn."""
        approval = self.get(answer.approval_id or "")
        ours = approval.requester == self._session.user and approval.agent == answer.agent
        if not ours or (turn_id and turn_id not in approval.turn_ids):
            message = f"{answer.agent} named an approval that was not filed for this request, so it is not offered."
            raise InvalidAnswer(message, code="wrong_approval")
        return approval

    def decide(self, shown: Approval, decision: Literal["approve", "reject"], comment: str | None = None) -> Approval:
        body = {"decision": decision, "digest": shown.digest, "comment": comment}
        try:
            return Approval.model_validate(self._call("POST", f"{_path(shown.id)}/decision", json=body))
        except Conflict:
            if self._has_decided(shown, now := self.get(shown.id), approve=decision == "approve"):
                return now
            raise

    def set_of(self, approval: Approval) -> list[Approval]:
        """All that was proposed in its turn, in the order in which it runs."""
        found = Approvals.model_validate(
            self._call("GET", "", params={"turn_id": approval.turn_id, "limit": MAX_DECIDED})
        )
        return next((each for each in in_sets(found.approvals) if approval.id in [a.id for a in each]), [approval])

    def decide_all(
        self, shown: Sequence[Approval], ticked: Collection[str], comment: str | None = None, *, go_on: bool = False
    ) -> list[Approval]:
        """Those that are not ticked are rejected."""
        ticks = [{"id": a.id, "digest": a.digest, "decision": "approve" if a.id in ticked else "reject"} for a in shown]
        body = {"decisions": ticks, "comment": comment, "if_one_fails": "go_on" if go_on else "stop"}
        try:
            return list(Approvals.model_validate(self._call("POST", "/decisions", json=body)).approvals)
        except Conflict:
            now = [self.get(each.id) for each in shown]
            if all(self._has_decided(a, b, approve=a.id in ticked) for a, b in zip(shown, now, strict=True)):
                return now
            raise

    def _has_decided(self, shown: Approval, now: Approval, *, approve: bool) -> bool:
        """The first attempt may have been stored, and only its reply lost."""
        user, approved = self._session.user, now.state in ("approved", "executed", "failed", "unknown")
        endorsed = approve and now.first_approver == user != shown.first_approver
        same = now.decided_by == user and (approved if approve else now.state == "rejected")
        return shown.state == "pending" and (same or endorsed)

    def withdraw(self, approval_id: str, comment: str | None) -> Approval:
        return Approval.model_validate(
            self._call("POST", f"{_path(approval_id)}/withdrawal", json={"comment": comment})
        )

    def outcome(self, approval: Approval, seconds: float = OUTCOME_SECONDS) -> Approval:
        """It is still `approved` if the wait runs out."""
        until, pause = time.monotonic() + seconds, 0.03
        while approval.state == "approved" and time.monotonic() < until:
            time.sleep(pause)
            approval, pause = self.get(approval.id), min(2 * pause, 0.5)
        return approval

    def _call(self, method: str, path: str, **request: Any) -> Any:
        return self._session.call(method, "identity", f"/v1/approvals{path}", APPROVALS_AUDIENCE, **request)


def _path(approval_id: str | None) -> str:
    if approval_id is None:
        raise NotFound("That answer has no approval_id, since it proposed nothing.")
    return "/" + (quote(approval_id, safe="").replace(".", "%2E") or "-")
