"""Client credentials, RFC 6749 section 4.4: an agent's only token of its own, for indexing skills."""

import time

from locum.contract.errors import Forbidden
from locum.contract.oauth import EMBED_SCOPE
from locum_identity.registry.entries import Client
from locum_identity.tokens.grants.base import Grant
from locum_identity.tokens.signer import Entitlement


class ClientCredentialsGrant(Grant):
    GRANT_TYPE = "client_credentials"

    def decide(self, client: Client) -> Entitlement:
        registry, scopes = self.server.registry, frozenset({EMBED_SCOPE})
        if (audience := self.requested_audience(default=registry.embedding_audience)) != registry.embedding_audience:
            raise Forbidden("A client's own token is for the endpoint of embeddings alone.", code="invalid_target")
        if self.requested_scopes() not in (None, scopes):
            raise Forbidden(f"A client's own token has the scope {EMBED_SCOPE} alone.", code="invalid_scope")
        return Entitlement(
            subject=client.id,
            audience=audience,
            client_id=client.id,
            expires_at=int(time.time()) + registry.token_seconds,
            scopes=scopes,
            service=True,
        )
