"""A development estate, run in the test's own process and reached over real HTTP."""

import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from locum.cli.approver import Approver
from locum.cli.session import Session, refusal
from locum.contract.approval import Approval
from locum.contract.oauth import ACCESS_TOKEN_TYPE, EXCHANGE_GRANT
from locum.contract.turn import TurnResult
from locum.estate.addresses import LOOPBACK, PORTS
from locum.estate.home import Home, derive_secret
from locum.estate.load import load_estate
from locum.launch.layout import Layout
from locum.launch.readiness import wait_until_ready
from locum.launch.together import run_together
from locum.service.http import Client, Response, bearer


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

    def reject(self, approval_id: str, user: str | None = None, comment: str | None = None) -> Approval:
        return self._approver(user).decide(self.approval(approval_id, user), "reject", comment)

    def _approver(self, user: str | None) -> Approver:
        return Approver(Session(self.home, self.record, user or self.record.users[0], self.http))

    def close(self) -> None:
        self.http.close()


@contextmanager
def running_estate(
    file: Path, home: Path, *, port: int | None = None, prepare: Callable[[Layout], object] | None = None
) -> Iterator[EstateClient]:
    """Start the estate of a `locum.yaml`. `prepare` runs first, to fill its databases."""
    layout = Layout(load_estate(file), Home.at(home), port or free_ports())
    with layout.home.claimed():
        if prepare:
            prepare(layout)
        with run_together(layout) as check:
            wait_until_ready(layout.home, check)
            with closing(EstateClient(home)) as client:
                yield client


def free_ports() -> int:
    """The first of as many free ports as an estate may use, below those that the system hands out."""
    while True:
        first = 10_000 + PORTS * secrets.randbelow(400)
        try:
            with ExitStack() as taken:
                for port in range(first, first + PORTS):
                    taken.enter_context(socket.create_server((LOOPBACK, port)))
        except OSError:
            continue
        return first
