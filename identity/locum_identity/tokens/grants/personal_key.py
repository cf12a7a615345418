"""A personal key, for a short token that is addressed to the assistant. Only the console has this grant."""

import time

from locum.contract.errors import Forbidden
from locum.contract.oauth import PERSONAL_KEY_GRANT
from locum_identity.registry.entries import Client
from locum_identity.signin.personal_keys import use_key
from locum_identity.signin.tenures import signed_in_at
from locum_identity.tokens.grants.base import Grant
from locum_identity.tokens.signer import Entitlement


class PersonalKeyGrant(Grant):
    GRANT_TYPE = PERSONAL_KEY_GRANT

    def decide(self, client: Client) -> Entitlement:
        registry, key = self.server.registry, self.required("key")
        if self.requested_audience(audience := registry.estate.assistant.audience) != audience:
            raise Forbidden("A personal key is for the assistant alone.", code="invalid_target")
        with self.server.database.writing() as connection:
            self.user = use_key(connection, key)
            last = signed_in_at(connection, self.user or "")
        if self.user is None or self.user not in registry.people:
            raise Forbidden("That key is unknown, revoked or expired.", code="invalid_grant")
        # The provider does not tell of everyone who leaves, and only a sign-in shows that they are still there.
        provider = registry.estate.identity.providers.get(registry.estate.users[self.user].provider or "")
        if provider and last < time.time() - provider.key_days * 86_400:
            raise Forbidden("That key rests until you sign in to the console again.", code="invalid_grant")
        return Entitlement(self.user, audience, client.id, int(time.time()) + registry.token_seconds)
