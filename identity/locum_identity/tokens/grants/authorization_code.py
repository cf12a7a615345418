"""The authorization code grant (RFC 6749 section 4.1.3), with PKCE (RFC 7636 section 4.6) and an ID token."""

import time

from authlib.oauth2.rfc7636.challenge import CODE_VERIFIER_PATTERN, compare_s256_code_challenge

from locum.contract.errors import Forbidden
from locum_identity.signin.request import Authorizing
from locum_identity.signin.sessions import Ticket
from locum_identity.tokens.grants.ticket import LIFE_SECONDS, TicketGrant

CODE_SECONDS = 60


class AuthorizationCodeGrant(TicketGrant):
    GRANT_TYPE = "authorization_code"
    PARAMETER = "code"

    def check(self, ticket: Ticket) -> str | None:
        now, registry, verifier = int(time.time()), self.server.registry, self.required("code_verifier")
        if ticket.request is None or (now > ticket.created_at + CODE_SECONDS and not ticket.used):
            raise Forbidden("That is no code, or it has expired.", code="invalid_grant")
        asked = Authorizing.model_validate(ticket.request)
        proven = CODE_VERIFIER_PATTERN.fullmatch(verifier) and compare_s256_code_challenge(
            verifier, asked.code_challenge
        )
        if not proven or self.optional("redirect_uri") != asked.redirect_uri:
            raise Forbidden("The code_verifier or the redirect_uri is not this code's.", code="invalid_grant")
        if "openid" in asked.scope.split():
            claims = {"iss": self.server.signer.issuer, "sub": ticket.user, "aud": ticket.client_id}
            times = {"iat": now, "exp": now + LIFE_SECONDS, "auth_time": int(ticket.created_at)}
            more = {"name": registry.estate.users[ticket.user].name, "nonce": asked.nonce, "sid": ticket.sign_in}
            self.more["id_token"] = self.server.signer.sign(
                claims | times | {k: v for k, v in more.items() if v}, "JWT"
            )
        return asked.audience or (asked.resource and registry.resources.get(asked.resource.rstrip("/"), asked.resource))
