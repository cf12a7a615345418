"""Token exchange, RFC 8693."""

import time
from typing import ClassVar

from authlib.oauth2.rfc6749 import InvalidRequestError
from pydantic import TypeAdapter, ValidationError

from locum.contract.base import Identifier
from locum.contract.errors import Unauthenticated
from locum.contract.oauth import ACCESS_TOKEN_TYPE, EXCHANGE_GRANT, JWT_TOKEN_TYPE
from locum_identity.registry.entries import Client
from locum_identity.tokens import policy
from locum_identity.tokens.grants.base import Grant
from locum_identity.tokens.signer import Entitlement

_TOKEN_TYPES = (ACCESS_TOKEN_TYPE, JWT_TOKEN_TYPE)
_TURN_ID: TypeAdapter[str | None] = TypeAdapter(Identifier | None)


class ExchangeGrant(Grant):
    GRANT_TYPE = EXCHANGE_GRANT
    RESPONSE_FIELDS: ClassVar = {"issued_token_type": ACCESS_TOKEN_TYPE}

    def decide(self, client: Client) -> Entitlement:
        types = (self.required("subject_token_type"), self.optional("requested_token_type") or JWT_TOKEN_TYPE)
        if any(kind not in _TOKEN_TYPES for kind in types):
            raise InvalidRequestError("Only access tokens are exchanged.")
        if self.optional("actor_token"):
            raise InvalidRequestError("The actor is the authenticated client; send no actor_token.")
        try:
            subject = self.server.signer.read(self.required("subject_token"), client.audience or "")
            turn_id = _TURN_ID.validate_python(self.optional("turn_id"))
        except Unauthenticated as error:
            # Section 2.2.2 prescribes invalid_request for a subject token that is not acceptable.
            raise InvalidRequestError(f"subject_token: {error.message}") from None
        except ValidationError:
            raise InvalidRequestError("turn_id is not a valid id.") from None
        self.user, self.turn_id = subject.sub, subject.turn_id or turn_id
        dry_run = self.optional("dry_run") not in (None, "false")
        wanted = policy.Wanted(self.requested_audience(), self.requested_scopes(), turn_id, dry_run)
        return policy.exchange(self.server.registry, client, subject, wanted, int(time.time()))
