"""Authlib's authorization server, bound to Starlette."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import OAuth2Payload, OAuth2Request
from authlib.oauth2.rfc6749.util import extract_basic_authorization
from authlib.oauth2.rfc7523 import JWTBearerClientAssertion
from sqlalchemy import Connection, delete, insert
from sqlalchemy.exc import IntegrityError
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response

from locum.auth.claims import Claims, unverified
from locum.auth.client import ExchangesRequest
from locum.auth.proof import import_pem
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.oauth import ASSERTION_SCHEME, ASSERTION_TYPE, EXCHANGE_GRANT
from locum.service.database import Database
from locum.service.logs import current_turn
from locum.service.pages import Form
from locum_identity.approvals.ledger import Ledger
from locum_identity.audit import Event
from locum_identity.registry.entries import KEY_METHOD, Client, Person, hashed
from locum_identity.registry.registrar import Registrar
from locum_identity.tables import assertions
from locum_identity.tokens import policy
from locum_identity.tokens.grants.approval import ApprovalGrant
from locum_identity.tokens.grants.authorization_code import AuthorizationCodeGrant
from locum_identity.tokens.grants.base import Grant, Issuer
from locum_identity.tokens.grants.client_credentials import ClientCredentialsGrant
from locum_identity.tokens.grants.development import DevelopmentGrant
from locum_identity.tokens.grants.exchange import ExchangeGrant
from locum_identity.tokens.grants.personal_key import PersonalKeyGrant
from locum_identity.tokens.grants.refresh import RefreshGrant
from locum_identity.tokens.signer import Entitlement

LEEWAY_SECONDS = 30
LONGEST_SECONDS = 3600

_imported = lru_cache(maxsize=1024)(import_pem)
QUICK_GRANTS = (ExchangeGrant, ClientCredentialsGrant, DevelopmentGrant)
"""Those that do not wait for the database."""


class PrivateKeyJwt(JWTBearerClientAssertion[Client]):
    CLIENT_AUTH_METHOD = KEY_METHOD
    ALGORITHMS = ["ES256", "RS256", "PS256"]  # noqa: RUF012 - Authlib declares it so

    def __init__(self, database: Database, audiences: list[str]) -> None:
        super().__init__(leeway=LEEWAY_SECONDS)
        self._database = database
        self._audiences = audiences

    def get_audiences(self) -> list[str]:
        return self._audiences

    def _get_verification_key(self, client: Client) -> Any:
        return _imported(client.public_key or "")

    def validate_jti(self, claims: dict[str, Any], jti: str) -> bool:
        if not claims["exp"] <= time.time() + LONGEST_SECONDS + LEEWAY_SECONDS:
            return False
        row = {"hash": hashed(f"{claims['sub']} {jti}"), "expires_at": claims["exp"] + 2 * LEEWAY_SECONDS}
        try:
            with self._database.writing(row["hash"]) as connection:
                connection.execute(insert(assertions), row)
        except IntegrityError:
            return False
        return True


def forget_expired(connection: Connection) -> None:
    connection.execute(delete(assertions).where(assertions.c.expires_at < time.time()))


class _Payload(OAuth2Payload):
    def __init__(self, form: Form) -> None:
        self._form = form
        self._lists = {name: form.getlist(name) for name in form}

    @property
    def data(self) -> Mapping[str, str]:
        return self._form

    @property
    def datalist(self) -> Mapping[str, list[str]]:
        return self._lists


class _Request(OAuth2Request[Client, Person]):
    grant: Grant | None = None

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data


class TokenServer(Issuer):
    def __init__(self, registrar: Registrar, database: Database, ledger: Ledger) -> None:
        super().__init__(registrar, database, ledger)
        self.token_endpoint = f"{self.signer.issuer}/token"
        self.register_client_auth_method(KEY_METHOD, PrivateKeyJwt(database, [self.signer.issuer, self.token_endpoint]))
        for grant in (*QUICK_GRANTS, ApprovalGrant, AuthorizationCodeGrant, RefreshGrant, PersonalKeyGrant):
            self.register_grant(grant)

    def token(self, headers: Headers, form: Form) -> tuple[Response, Event | None]:
        """The reply, and what to audit before it is sent. A stranger's attempt is not worth an entry."""
        request = self.create_oauth2_request((headers, form))
        response = self.create_token_response(request)
        grant = request.grant
        if grant is None or request.client is None:
            return response, self.failed_sign_in(headers, form) if response.status_code in (
                400,
                401,
            ) and grant else None
        current_turn.set(grant.entitlement.turn_id if grant.entitlement else grant.turn_id)
        agent, kind = request.client.name, grant.GRANT_TYPE.rpartition(":")[2]
        if (given := grant.entitlement) is None:
            error, asked = json.loads(bytes(response.body))["error"], form.get("audience", "")[:200]
            refusal = {"request": kind, "audience": asked or None, "code": error}
            # A page that is left open, or a program with a dead key, goes on asking.
            dead = form.get("refresh_token") or form.get("key")
            once = hashed(dead) if dead and error == "invalid_grant" else None
            return response, Event("refused", grant.user, agent, grant.turn_id, refusal, once)
        return response, self._issue_event(request.client, grant.GRANT_TYPE, given)

    def exchange_all(self, client: Client, subject: Claims, asked: ExchangesRequest) -> tuple[JsonObject, list[Event]]:
        """The token for each audience that the exchange grant would give, and what to audit before they are sent."""
        tokens, events = {}, []
        for audience in dict.fromkeys(asked.audiences if client.check_grant_type(EXCHANGE_GRANT) else ()):
            with suppress(Forbidden):
                wanted = policy.Wanted(audience, None, asked.turn_id, asked.dry_run)
                given = policy.exchange(self.registry, client, subject, wanted, int(time.time()))
                current_turn.set(given.turn_id)
                tokens[audience] = self.signer.issue(given)
                events.append(self._issue_event(client, EXCHANGE_GRANT, given))
        return tokens, events

    def _issue_event(self, client: Client, grant_type: str, given: Entitlement) -> Event:
        details: JsonObject = {
            "grant": grant_type.rpartition(":")[2],
            "audience": given.audience,
            "scopes": sorted(given.scopes),
        }
        details |= {"actors": [self.registry.name_of(each) for each in given.actor.chain]} if given.actor else {}
        event = "exchanged" if grant_type == EXCHANGE_GRANT else "issued"
        return Event(event, None if given.service else given.subject, client.name, given.turn_id, details)

    def failed_sign_in(self, headers: Headers, form: Form) -> Event | None:
        """Of someone who claims to be a registered client."""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        assertion = given if scheme == ASSERTION_SCHEME else form.get("client_assertion", "")
        claimed = extract_basic_authorization({"Authorization": f"{scheme} {given}"})[0] or form.get("client_id")
        if (client := self.registry.clients.get(str(claimed or unverified(assertion).get("sub")))) is None:
            return None
        details = {"request": "client sign-in", "code": "invalid_client"}
        return Event("refused", agent=client.name, details=details, once=f"client {client.id}")

    def get_token_grant(self, request: Any) -> Any:
        request.grant = super().get_token_grant(request)
        return request.grant

    def calling_client(self, headers: Headers) -> Client:
        scheme, _, assertion = headers.get("authorization", "").partition(" ")
        form = Form(
            {"client_assertion_type": ASSERTION_TYPE, "client_assertion": assertion}
            if scheme == ASSERTION_SCHEME
            else {}
        )
        try:
            return self.authenticate_client(
                self.create_oauth2_request((headers, form)), [KEY_METHOD, "client_secret_basic"]
            )
        except OAuth2Error:
            raise Unauthenticated(
                "Send a registered client's id and secret, with HTTP Basic, or its assertion."
            ) from None

    def create_oauth2_request(self, request: tuple[Headers, Form] | _Request) -> _Request:
        if isinstance(request, _Request):
            return request
        headers, form = request
        # Authlib insists on HTTPS. Whether plain HTTP may be used was decided at start.
        converted = _Request("POST", "https://identity/token", headers=headers)
        converted.payload = _Payload(form)
        return converted

    def query_client(self, client_id: str) -> Client | None:
        return self.registry.clients.get(client_id)

    def handle_response(
        self, status: int | None, body: dict[str, Any] | str | None, headers: list[tuple[str, str]]
    ) -> Response:
        return JSONResponse(body, status or 200, dict(headers))

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Authlib requires this hook. Nothing listens."""
