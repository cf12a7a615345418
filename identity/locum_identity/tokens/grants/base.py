"""What every grant shares."""

from typing import ClassVar

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import (
    AuthorizationServer,
    BaseGrant,
    InvalidRequestError,
    JsonResponse,
    TokenEndpointMixin,
    UnauthorizedClientError,
)
from starlette.responses import Response

from locum.contract.errors import Forbidden
from locum.service.database import Database
from locum_identity.approvals.ledger import Ledger
from locum_identity.registry.entries import AUTH_METHODS, Client, Person, Registry
from locum_identity.registry.registrar import Registrar
from locum_identity.tokens.signer import Entitlement, Signer


class Issuer(AuthorizationServer[Client, Person, Response]):
    """What a grant needs of the server that runs it."""

    def __init__(self, registrar: Registrar, database: Database, ledger: Ledger) -> None:
        super().__init__()
        self.registrar, self.database, self.ledger = registrar, database, ledger

    @property
    def registry(self) -> Registry:
        return self.registrar.registry

    @property
    def signer(self) -> Signer:
        return self.registrar.signer


class Grant(BaseGrant[Client, Person], TokenEndpointMixin[Client, Person]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    RESPONSE_FIELDS: ClassVar[dict[str, str]] = {}
    server: Issuer
    # As far as they are known, for the audit log.
    user: str | None = None
    turn_id: str | None = None
    entitlement: Entitlement | None = None

    def decide(self, client: Client) -> Entitlement:
        """What the token may say. A refusal is a `Forbidden` whose code is the OAuth error."""
        raise NotImplementedError

    def validate_token_request(self) -> None:
        client = self.request.client = self.authenticate_token_endpoint_client()
        if not client.check_grant_type(self.GRANT_TYPE):
            raise UnauthorizedClientError("This client may not use this grant.")
        try:
            self.entitlement = self.decide(client)
        except Forbidden as refusal:
            raise OAuth2Error(refusal.message, error=refusal.code) from None

    def create_token_response(self) -> JsonResponse:
        assert self.entitlement is not None
        return JsonResponse(self.server.signer.issue(self.entitlement) | self.RESPONSE_FIELDS)

    def optional(self, name: str) -> str | None:
        """RFC 6749 section 3.2: a parameter appears at most once, and an empty one counts as absent."""
        values = self.request.payload.datalist.get(name, [])
        if len(values) > 1:
            raise InvalidRequestError(f"Send {name} once.")
        return values[0] if values and values[0] else None

    def required(self, name: str) -> str:
        if (value := self.optional(name)) is None:
            raise InvalidRequestError(f"{name} is missing.")
        return value

    def requested_scopes(self) -> frozenset[str] | None:
        scope = self.optional("scope")
        return None if scope is None else frozenset(scope.split())

    def requested_audience(self, default: str | None = None) -> str:
        """The one audience that `audience` and `resource` (RFC 8707) name between them."""
        given, resources = self.request.payload.datalist, self.server.registry.resources
        named = {resources.get(url.rstrip("/")) for url in given.get("resource", []) if url}
        if None in named:
            raise Forbidden("No registered service has that resource URL.", code="invalid_target")
        named |= {audience for audience in given.get("audience", []) if audience}
        if len(named) > 1:
            raise Forbidden("A token has one audience.", code="invalid_target")
        if (audience := next(iter(named), default)) is None:
            raise InvalidRequestError("audience is missing.")
        return audience
