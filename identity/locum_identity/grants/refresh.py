"""Refresh, RFC 6749 section 6. It can name any of the client's audiences, so one sign-in serves them all."""

from locum.contract.errors import Forbidden
from locum_identity.grants.ticket import TicketGrant
from locum_identity.signin.sessions import Ticket


class RefreshGrant(TicketGrant):
    GRANT_TYPE = "refresh_token"
    PARAMETER = "refresh_token"

    def check(self, ticket: Ticket) -> None:
        if ticket.request is not None:
            raise Forbidden("That is a code, and no refresh token.", code="invalid_grant")
