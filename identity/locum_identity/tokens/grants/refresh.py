"""Refresh, RFC 6749 section 6. It can name any of the client's audiences, so one sign-in serves them all."""

from locum.contract.errors import Forbidden
from locum_identity.signin.sessions import Ticket
from locum_identity.tokens.grants.ticket import TicketGrant


class RefreshGrant(TicketGrant):
    GRANT_TYPE = "refresh_token"
    PARAMETER = "refresh_token"

    def check(self, ticket: Ticket) -> None:
        if ticket.request is not None:
            raise Forbidden("That is a code, and no refresh token.", code="invalid_grant")
