"""What the two grants of a sign-in share. Each spends a ticket, and gives a refresh token in its place."""

import time

from authlib.oauth2.rfc6749 import JsonResponse

from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden
from locum.contract.oauth import USAGE_SCOPE
from locum_identity.registry.entries import AUTH_METHODS, Client
from locum_identity.signin import sessions
from locum_identity.tokens.grants.base import Grant
from locum_identity.tokens.signer import Entitlement

LIFE_SECONDS = 900


class TicketGrant(Grant):
    TOKEN_ENDPOINT_AUTH_METHODS = [*AUTH_METHODS, "none"]  # noqa: RUF012 - Authlib declares it so
    PARAMETER: str
    more: JsonObject

    def check(self, ticket: sessions.Ticket) -> str | None:
        """Raises unless the request fits the ticket. Returns the audience that the ticket asks for, if any."""
        raise NotImplementedError

    def decide(self, client: Client) -> Entitlement:
        registry, secret, self.more = self.server.registry, self.required(self.PARAMETER), {}
        with self.server.database.reading() as connection:
            ticket = sessions.find(connection, secret)
            self.user = ticket.user if ticket else sessions.user_of(connection, secret)
        if ticket is None or ticket.client_id != client.id or ticket.user not in registry.people:
            raise Forbidden("The sign-in has ended; sign in again.", code="invalid_grant")
        audience = self.requested_audience(self.check(ticket) or registry.estate.assistant.audience)
        if audience not in client.reaches:
            raise Forbidden("This client is not registered for that audience.", code="invalid_target")
        # A refresh token is bound to its client's secret, if it has one. Its replicas can then share the token.
        if ticket.request is not None or not client.secrets:
            with self.server.database.writing() as connection:
                self.more["refresh_token"] = sessions.spend(connection, secret, ticket.sign_in)
        if self.more.get("refresh_token", secret) is None:
            # RFC 9700 section 4.14.2: one of the two who hold it has stolen it, and it is not known which.
            self.server.registrar.change_now(lambda c: sessions.end_sign_ins(c, "reused", id=ticket.sign_in))
            raise Forbidden("That was used before, so the sign-in has been ended.", code="invalid_grant")
        offered = {USAGE_SCOPE} if audience == registry.gateway_audience else set()
        return Entitlement(
            subject=ticket.user,
            audience=audience,
            client_id=client.id,
            expires_at=int(min(time.time() + LIFE_SECONDS, ticket.expires_at)),
            scopes=registry.people[ticket.user].scopes & offered,
            sign_in=ticket.sign_in,
        )

    def create_token_response(self) -> JsonResponse:
        assert self.entitlement is not None
        return JsonResponse(self.server.signer.issue(self.entitlement) | self.more)
