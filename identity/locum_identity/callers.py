"""Who is calling one of identity's own routes."""

from starlette.requests import Request

from locum.auth.claims import Claims
from locum.auth.verify import bearer_token
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.oauth import ADMIN_AUDIENCE, APPROVALS_AUDIENCE, AUDIT_SCOPE
from locum_identity.oauth import TokenServer
from locum_identity.registry.entries import Client, Person


class Callers:
    def __init__(self, server: TokenServer) -> None:
        self._server = server

    async def client(self, request: Request) -> Client:
        return self._server.calling_client(request.headers)

    async def approver(self, request: Request) -> Person:
        return self._person(request, APPROVALS_AUDIENCE)

    async def party(self, request: Request) -> Person | Client:
        basic = request.headers.get("authorization", "").lower().startswith("basic ")
        return await (self.client if basic else self.approver)(request)

    async def auditor(self, request: Request) -> Person:
        if AUDIT_SCOPE not in (person := self._person(request, ADMIN_AUDIENCE)).scopes:
            raise Forbidden(f"The audit log needs the scope {AUDIT_SCOPE}, which {person.id} does not have.")
        return person

    def subject(self, client: Client, token: str) -> Claims:
        """The user's token that an agent shows. It must be addressed to that agent."""
        try:
            return self._server.signer.read(token, client.audience or "")
        except Unauthenticated as error:
            raise Forbidden(f"subject_token: {error.message}") from None

    def _person(self, request: Request, audience: str) -> Person:
        claims = self._server.signer.read(bearer_token(request, audience), audience)
        # No grant gives an agent such a token. This is the second lock on that door.
        if claims.act or claims.service or claims.sub not in self._server.registry.people:
            raise Forbidden("Only a person who has signed in can do this.")
        return self._server.registry.people[claims.sub]
