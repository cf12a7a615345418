"""The approval grant: a short token with a write scope, good for the one action that a person approved."""

import time

from locum.auth.claims import Actor
from locum.contract.action import Authorization
from locum.contract.errors import Conflict, Forbidden, NotFound
from locum.contract.oauth import APPROVAL_GRANT
from locum_identity.approvals.lifecycle import NotYet
from locum_identity.registry.entries import Client
from locum_identity.tokens.grants.base import Grant
from locum_identity.tokens.signer import Entitlement

LIFE_SECONDS = 60


class ApprovalGrant(Grant):
    """It can be repeated until an outcome is recorded. The tool server's receipt keeps the write single."""

    GRANT_TYPE = APPROVAL_GRANT

    def decide(self, client: Client) -> Entitlement:
        try:
            filed = self.server.ledger.redeem(client, self.required("approval_id"))
        except (NotFound, Conflict) as error:
            raise Forbidden(error.message, code="invalid_grant") from None
        except NotYet as error:
            raise Forbidden(error.message, code="authorization_pending") from None
        real = filed.opened(self.server.registry.seal)
        if filed.state != "approved" or filed.redemption is None or real is None:
            raise Forbidden(f"The approval has ended: {filed.outcome and filed.outcome.code}.", code="invalid_grant")
        bound = Authorization(
            approval_id=filed.id, action=real.action, masked=filed.masked, called_off=filed.redemption.called_off
        )
        actor = None
        for client_id in filed.actors:
            actor = Actor(sub=client_id, act=actor)
        return Entitlement(
            subject=filed.requester,
            audience=filed.redemption.audience,
            client_id=client.id,
            expires_at=int(time.time()) + LIFE_SECONDS,
            scopes=frozenset({filed.redemption.scope}),
            actor=actor,
            turn_id=filed.turn_id,
            limited_to=filed.redemption.limited_to,
            authorization=bound,
            user_id=filed.requester_id,
        )
