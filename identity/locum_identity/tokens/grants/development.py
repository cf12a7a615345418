"""The grant behind `--as` and `locum token`. Its one client exists only in a development estate."""

import time

from locum.contract.errors import Forbidden
from locum.contract.oauth import DEVELOPMENT_GRANT, USAGE_SCOPE
from locum_identity.registry.entries import Client
from locum_identity.tokens.grants.base import Grant
from locum_identity.tokens.signer import Entitlement

LIFE_SECONDS = 3600


class DevelopmentGrant(Grant):
    GRANT_TYPE = DEVELOPMENT_GRANT

    def decide(self, client: Client) -> Entitlement:
        registry, audience = self.server.registry, self.requested_audience()
        if (person := registry.people.get(name := self.required("user"))) is None:
            if name in registry.estate.users:
                raise Forbidden(f"{name} is disabled; name another user with --as.", code="invalid_grant")
            known = ", ".join(list(registry.people)[:30]) or "none"
            raise Forbidden(f"{registry.estate.name} has no such user; it has {known}.", code="invalid_grant")
        for_tools = audience in registry.tool_audiences
        offered = (
            registry.read_scopes if for_tools else {USAGE_SCOPE} if audience == registry.gateway_audience else set()
        )
        return Entitlement(
            subject=person.id,
            audience=audience,
            client_id=client.id,
            expires_at=int(time.time()) + LIFE_SECONDS,
            scopes=person.scopes & offered,
            limited_to=dict(person.limited_to) if for_tools else {},
        )
