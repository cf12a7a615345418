"""A development estate, run in the test's own process and reached over real HTTP."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locum.cli.session import Approver, Session
from locum.contract.approval import Approval
from locum.contract.errors import InvalidEstate
from locum.contract.oauth import ACCESS_TOKEN_TYPE, ADMIN_AUDIENCE, ADMIN_SCOPE, EXCHANGE_GRANT
from locum.contract.turn import TurnResult
from locum.estate.addresses import Placement
from locum.estate.config.model import EstateFile
from locum.estate.file import load_estate
from locum.estate.home import Home, derive_secret
from locum.launch.layout import Layout
from locum.launch.ports import free_ports as free_ports
from locum.launch.ports import reserved_ports
from locum.launch.process import run_together
from locum.launch.readiness import wait_until_ready
from locum.service.http import Client, Response, bearer, refusal


@dataclass(frozen=True)
class SignedIn:
    """One user of a running estate."""

    estate: "EstateClient"
    name: str

    def ask(self, message: str, **fields: object) -> TurnResult:
        return self.estate.ask(message, self.name, **fields)

    def approve(self, approval_id: str) -> Approval:
        return self.estate.approve(approval_id, self.name)

    def approve_all(self, approval_id: str, *, go_on: bool = False) -> list[Approval]:
        return self.estate.approve_all(approval_id, self.name, go_on=go_on)

    def reject(self, approval_id: str, comment: str | None = None) -> Approval:
        return self.estate.reject(approval_id, self.name, comment)

    def token(self, audience: str) -> str:
        return self.estate.token(self.name, audience)


class EstateClient:
    """Acts as any user or client of the development estate that runs in `home`."""

    def __init__(self, home: Path) -> None:
        self.home = Home.at(home)
        self.record = self.home.running()
        self.http = Client(trust_env=False, timeout=60)

    def url(self, service: str) -> str:
        return self.record.services[service].local_url

    def token(self, user: str, audience: str) -> str:
        return Session(self.home, self.record, user, self.http).token(audience)

    def sign_in(
        self,
        name: str | None = None,
        *,
        roles: Sequence[str] | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> SignedIn:
        """A user of the estate; or with `roles` a new one, which needs a user with the scope `locum:admin`."""
        if roles is not None:
            name = name or f"user-{secrets.token_hex(4)}"
            self.administer("POST", "/v1/users", name=name, settings={"roles": roles, "attributes": attributes or {}})
        return SignedIn(self, name or self.record.users[0])

    def administer(self, method: str, path: str, /, **body: object) -> Any:
        """Call the admin API as the file's first admin. A refusal is raised as a `LocumError`."""
        if (admin := self.record.first_holders.get(ADMIN_SCOPE)) is None:
            raise InvalidEstate(f"No user in the file of {self.record.name} has the scope {ADMIN_SCOPE}.")
        session = Session(self.home, self.record, admin, self.http)
        return session.call(method, "identity", path, ADMIN_AUDIENCE, json=body or None)

    def credentials(self, service: str) -> tuple[str, str]:
        """An agent's client id and secret."""
        client_id = self.record.client_ids[service]
        return client_id, derive_secret(self.home.root_secret(), client_id)

    def send(self, method: str, service: str, path: str, token: str | None = None, **request: Any) -> Response:
        headers = {**(bearer(token) if token else {}), **request.pop("headers", {})}
        return self.http.request(method, self.url(service) + path, headers=headers, **request)

    def exchange(self, service: str, subject_token: str, audience: str, **form: str) -> Response:
        """Ask identity for a token, with an agent's own credentials."""
        asked = {"grant_type": EXCHANGE_GRANT, "subject_token": subject_token, "subject_token_type": ACCESS_TOKEN_TYPE}
        form = asked | {"audience": audience} | form
        return self.send("POST", "identity", "/token", data=form, auth=self.credentials(service))

    def ask(self, message: str, user: str | None = None, **fields: object) -> TurnResult:
        """One turn, as `user` or else as the estate's first user. A refusal is raised as a `LocumError`."""
        token = self.token(user or self.record.users[0], self.record.assistant_audience)
        response = self.send("POST", "assistant", "/v1/turns", token, json={"message": message, **fields})
        if not response.is_success:
            raise refusal(response)
        return TurnResult.model_validate_json(response.content)

    def approval(self, approval_id: str, user: str | None = None) -> Approval:
        return self._approver(user).get(approval_id)

    def approve(self, approval_id: str, user: str | None = None) -> Approval:
        """Approve at identity, as a person would, and wait for the outcome."""
        approver = self._approver(user)
        return approver.outcome(approver.decide(approver.get(approval_id), "approve"))

    def approve_all(self, approval_id: str, user: str | None = None, *, go_on: bool = False) -> list[Approval]:
        """Approve all of its turn's proposals that wait for this user, and wait for the outcomes."""
        approver = self._approver(user)
        mine = [
            each for each in approver.set_of(approver.get(approval_id)) if each.state == "pending" and each.may_decide
        ]
        return [approver.outcome(each) for each in approver.decide_all(mine, [each.id for each in mine], go_on=go_on)]

    def reject(self, approval_id: str, user: str | None = None, comment: str | None = None) -> Approval:
        return self._approver(user).decide(self.approval(approval_id, user), "reject", comment)

    def _approver(self, user: str | None) -> Approver:
        return Approver(Session(self.home, self.record, user or self.record.users[0], self.http))

    def close(self) -> None:
        self.http.close()


@contextmanager
def running_estate(
    file: Path | EstateFile,
    home: Path,
    *,
    port: int | None = None,
    prepare: Callable[[Layout], object] | None = None,
    database_url: str | None = None,
) -> Iterator[EstateClient]:
    """Start the estate of a `locum.yaml`. `prepare` runs first, to fill its databases.

    `database_url` is as LOCUM_DATABASE_URL, which a test never takes from the environment.
    """
    loaded = file if isinstance(file, EstateFile) else load_estate(file)
    with nullcontext(port) if port else reserved_ports() as first_port:
        layout = Layout(loaded, Home.at(home), first_port, Placement(database_url=database_url))
        with layout.home.claimed():
            if prepare:
                prepare(layout)
            with run_together(layout) as check:
                wait_until_ready(layout.home, check)
                with closing(EstateClient(home)) as client:
                    yield client
