"""Who is calling one of identity's own routes."""

import asyncio

from starlette.requests import Request

from locum.auth.claims import Claims, unverified
from locum.auth.dialects import OutsideExchange, read_outside_token, values_of
from locum.auth.provider import Keys, Provider
from locum.auth.verifier import bearer_token
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.oauth import ADMIN_AUDIENCE, ADMIN_SCOPE, APPROVALS_AUDIENCE, ASSERTION_SCHEME, AUDIT_SCOPE
from locum.estate.config.model import Estate
from locum.service.admission import Pace
from locum.service.http import AsyncClient
from locum.service.pages import Form
from locum_identity.audit import AuditLog
from locum_identity.registry.entries import Client, Person
from locum_identity.signin import federation
from locum_identity.tokens.server import TokenServer


def outside_exchange(estate: Estate) -> OutsideExchange | None:
    if (exchange := estate.identity.exchange) is None:
        return None
    provider = estate.identity.providers[exchange.provider]
    return OutsideExchange(
        issuer=provider.issuer,
        dialect=exchange.dialect,
        user_claim=provider.user_claim,
        scopes=exchange.scopes,
        issuers=exchange.issuers,
        assistant_audience=estate.assistant.audience,
    )


class Callers:
    def __init__(self, server: TokenServer, http: AsyncClient, audit: AuditLog) -> None:
        self._audit = audit
        self._server = server
        self._pace = Pace(limits=server.registry.estate.limits)
        self._outside = outside_exchange(server.registry.estate)
        issuers = [self._outside.issuer, *self._outside.issuers.values()] if self._outside else []
        self._outside_keys = {issuer: Keys(Provider(issuer, http)) for issuer in issuers}

    async def client(self, request: Request) -> Client:
        try:
            if request.headers.get("authorization", "").startswith(ASSERTION_SCHEME):  # This waits for the database.
                return await asyncio.to_thread(self._server.calling_client, request.headers)
            return self._server.calling_client(request.headers)
        except Unauthenticated:
            if event := self._server.failed_sign_in(request.headers, Form()):
                await self._audit.record(event)
            raise

    async def bearer(self, request: Request) -> Claims:
        """A person's token for any service of the estate, which that service shows in order to ask about it."""
        token, registry = bearer_token(request, "of a service"), self._server.registry
        claimed = values_of(unverified(token).get("aud"))
        audience = next((each for each in registry.estate.audiences.values() if each in claimed), "of a service")
        claims = await self.read(token, audience)
        # Someone from the company's provider becomes a user at their first turn.
        known = claims.outside is None or claims.sub in registry.estate.users
        if claims.service or (known and claims.sub not in registry.people):
            raise Unauthenticated("The token's user is disabled, or has been removed; ask an admin.")
        return claims

    async def approver(self, request: Request) -> Person:
        return self._person(request, APPROVALS_AUDIENCE)

    async def party(self, request: Request) -> Person | Client:
        an_agent = request.headers.get("authorization", "").lower().startswith(("basic ", ASSERTION_SCHEME.lower()))
        return await (self.client if an_agent else self.approver)(request)

    async def signed_in(self, request: Request) -> Person:
        return self._person(request, ADMIN_AUDIENCE)

    async def auditor(self, request: Request) -> Person:
        return self._holder(request, AUDIT_SCOPE, "The audit log")

    async def admin(self, request: Request) -> Person:
        return self._holder(request, ADMIN_SCOPE, "The registry")

    async def subject(self, client: Client, token: str) -> Claims:
        """The user's token that an agent shows. It must be addressed to that agent."""
        try:
            claims = await self.read(token, client.audience or "")
        except Unauthenticated as error:
            raise Forbidden(f"subject_token: {error.message}") from None
        estate = self._server.registry.estate
        if (exchange := estate.identity.exchange) and claims.outside and not claims.service:
            user = federation.user_named(estate, exchange.provider, claims.outside)
            await federation.admit(self._server.registrar, exchange.provider, user, claims.outside, whole=False)
            # The other services read the name from the token, so the earlier one cannot stand in for it.
            if user != claims.sub:
                raise Forbidden(f"The provider has renamed you, and this estate knows you as {user}; ask an admin.")
        return claims

    async def read(self, token: str, audience: str) -> Claims:
        if not ((outside := self._outside) and outside.has_issued(token, audience)):
            return self._server.signer.read(token, audience)
        known = self._outside_keys[outside.issuer_for(audience)]
        claims = await known.read(lambda keys: read_outside_token(token, keys, outside, audience))
        return self._server.signer.standing(claims)

    def _holder(self, request: Request, scope: str, what: str) -> Person:
        if scope not in (person := self._person(request, ADMIN_AUDIENCE)).scopes:
            raise Forbidden(f"{what} needs the scope {scope}, which {person.id} does not have.")
        return person

    def _person(self, request: Request, audience: str) -> Person:
        claims, people = (
            self._server.signer.read(bearer_token(request, audience), audience),
            self._server.registry.people,
        )
        # No grant gives an agent such a token. This is the second lock on that door.
        if claims.act or claims.service or claims.sub not in people:
            raise Forbidden("Only a person who has signed in can do this.")
        self._pace.take(claims.sub)
        return people[claims.sub]
