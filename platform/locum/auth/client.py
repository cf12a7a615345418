"""An agent's calls to identity, under its own client credentials."""

from base64 import b64encode
from urllib.parse import quote

from pydantic import Field

from locum.auth.provider import Parsed, Provider, parse
from locum.contract.action import Authorization
from locum.contract.base import Frozen, JsonObject, Problem
from locum.contract.catalogue import Catalogue, Rights
from locum.contract.errors import Forbidden, LocumError, error_for
from locum.contract.oauth import ACCESS_TOKEN_TYPE, APPROVAL_GRANT, EMBED_SCOPE, EXCHANGE_GRANT
from locum.service.http import Response
from locum.service.retry import retrying


class Issued(Frozen):
    access_token: str = Field(repr=False)
    scope: str = ""
    expires_in: int = 60
    authorization_details: tuple[Authorization, ...] = Field(default=(), repr=False)


class _Error(Frozen):
    error: Problem


class _Refusal(Frozen):
    error: str
    error_description: str = ""


def basic(client_id: str, secret: str) -> dict[str, str]:
    """RFC 6749 section 2.3.1."""
    pair = f"{quote(client_id, safe='')}:{quote(secret, safe='')}"
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}


class IdentityClient:
    """It keeps no token, so one instance serves every user."""

    def __init__(self, provider: Provider, client_id: str, secret: str) -> None:
        self._provider = provider
        self._client_id = client_id
        self._headers = basic(client_id, secret)

    async def exchange(self, subject_token: str, audience: str, turn_id: str, *, dry_run: bool = False) -> Issued:
        """RFC 8693 section 2.1."""
        return await self._token(
            grant_type=EXCHANGE_GRANT,
            subject_token=subject_token,
            subject_token_type=ACCESS_TOKEN_TYPE,
            audience=audience,
            turn_id=turn_id,
            **({"dry_run": "true"} if dry_run else {}),
        )

    async def redeem(self, approval_id: str) -> Issued:
        """A token for one approved action."""
        return await self._token(grant_type=APPROVAL_GRANT, approval_id=approval_id)

    async def indexing_token(self) -> str:
        """The agent's own token for the LLM endpoint. It is good for embeddings alone."""
        return (await self._token(grant_type="client_credentials", scope=EMBED_SCOPE)).access_token

    async def catalogue(self) -> Catalogue:
        return await self.call("/v1/catalogue", None, Catalogue)

    async def rights(self, subject_token: str) -> Rights:
        return await self.call("/v1/rights", {"subject_token": subject_token}, Rights)

    async def call(self, path: str, body: JsonObject | None, reply: type[Parsed]) -> Parsed:
        """One of identity's own routes: a GET, or with a body a POST."""
        response = await self._send("GET" if body is None else "POST", self._provider.issuer + path, json=body)
        if response.is_success:
            return parse(response, reply)
        problem = parse(response, _Error).error
        raise error_for(response.status_code)(problem.message, code=problem.code)

    async def _token(self, **form: str) -> Issued:
        endpoint = (await retrying(self._provider.metadata)).token_endpoint
        response = await self._send("POST", endpoint, data=form)
        if response.is_success:
            return parse(response, Issued)
        refusal = parse(response, _Refusal)
        raise Forbidden(f"The identity provider refused: {refusal.error_description or refusal.error}")

    async def _send(self, method: str, url: str, **request: object) -> Response:
        response = await retrying(lambda: self._provider.send(method, url, headers=self._headers, **request))
        if response.status_code == 401:
            message = f"The identity provider does not accept the client secret of {self._client_id}."
            raise LocumError(message, code="invalid_client")
        return response
