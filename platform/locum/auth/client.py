"""An agent's calls to identity, under its own client credentials. Nothing here can decide an approval."""

from collections.abc import Callable, Collection, Mapping, Sequence
from urllib.parse import quote

from pydantic import Field

from locum.auth.dialects import OutsideExchange, credentials_form, exchange_form
from locum.auth.proof import Proof
from locum.auth.provider import Parsed, Provider, parse
from locum.contract.action import Authorization, Proposal
from locum.contract.approval import MAX_SWEPT, Approval, Approvals, Filing, Outcome
from locum.contract.base import Frozen, Identifier, JsonObject, Problem
from locum.contract.errors import Forbidden, InvalidClient, LocumError, error_for
from locum.contract.oauth import ACCESS_TOKEN_TYPE, APPROVAL_GRANT, EMBED_SCOPE, EXCHANGE_GRANT
from locum.contract.skill import Catalogue, Rights
from locum.estate.registration import Registration
from locum.service.http import Response
from locum.service.logs import without_tokens
from locum.service.retry import outlasting, retrying
from locum.service.setup import ClientCredentials

FILING_SECONDS, CHECKING_SECONDS = 15, 30

MAX_AUDIENCES = 64
EXCHANGES_PATH = "/v1/exchanges"

_PATH = "/v1/approvals"


class Issued(Frozen):
    access_token: str = Field(repr=False)
    scope: str = ""
    expires_in: int = 60
    authorization_details: tuple[Authorization, ...] = Field(default=(), repr=False)


class ExchangesRequest(Frozen):
    """Several token exchanges in one request, with the user's rights in its reply."""

    subject_token: str = Field(repr=False)
    audiences: tuple[str, ...] = Field(max_length=MAX_AUDIENCES)
    turn_id: Identifier
    dry_run: bool = False


class Exchanged(Frozen):
    rights: Rights
    tokens: dict[str, Issued]
    """By audience. One that would be refused is left out, and the token endpoint says why."""


class _Error(Frozen):
    error: Problem


class _Refusal(Frozen):
    error: str
    error_description: str = ""


class IdentityClient:
    """It keeps no token, so one instance serves every user."""

    def __init__(self, provider: Provider, client: ClientCredentials) -> None:
        self._provider = provider
        self._client = client
        self._proof = Proof(client.id, client.secret, client.key)

    async def exchange(
        self,
        subject_token: str,
        audience: str,
        turn_id: str | None,
        *,
        dry_run: bool = False,
        scopes: Collection[str] = (),
    ) -> Issued:
        """RFC 8693 section 2.1."""
        return await self._token(
            grant_type=EXCHANGE_GRANT,
            subject_token=subject_token,
            subject_token_type=ACCESS_TOKEN_TYPE,
            audience=audience,
            turn_id=turn_id or "",
            scope=" ".join(scopes),
            **({"dry_run": "true"} if dry_run else {}),
        )

    async def exchange_all(self, asked: ExchangesRequest) -> Exchanged | None:
        """None from an identity service of an earlier release, which does not offer this."""
        if not (self._provider.known or await retrying(self._provider.metadata)).locum_exchanges_endpoint:
            return None
        return await self.call(EXCHANGES_PATH, asked.model_dump(), Exchanged)

    async def exchange_outside(self, subject_token: str, audience: str, scopes: Collection[str] = ()) -> Issued:
        """A token that the company's provider issued is exchanged there."""
        issued = await self._outside_token(
            audience, lambda outside: exchange_form(outside, subject_token, audience, scopes)
        )
        # RFC 6749 section 5.1: no scope in the reply means the one that was asked for.
        granted = [each.removeprefix(f"{audience}/") for each in issued.scope.split()] or scopes
        return Issued(access_token=issued.access_token, scope=" ".join(granted), expires_in=issued.expires_in)

    async def own_token(self, audience: str, *, outside: bool) -> Issued:
        """A token that no person stands behind."""
        if outside:
            return await self._outside_token(audience, lambda exchange: credentials_form(exchange, audience))
        return await self._token(grant_type="client_credentials", audience=audience)

    async def registration(self) -> Registration:
        return await self.call("/v1/registration", None, Registration)

    async def redeem(self, approval_id: str) -> Issued:
        """A token for one approved action."""
        return await self._token(grant_type=APPROVAL_GRANT, approval_id=approval_id)

    async def connection(self, server: str, issued: str, refused: str | None) -> str:
        """The person's own credential at a tool server. `refused` is one that the server has just turned away."""
        asked = {"token": issued, "refused": refused}
        return (
            await self.call(f"/v1/connections/{server}/credential", asked, Issued, timeout=CHECKING_SECONDS)
        ).access_token

    async def indexing_token(self) -> str:
        """The agent's own token for the LLM endpoint. It is good for embeddings alone."""
        return (await self._token(grant_type="client_credentials", scope=EMBED_SCOPE)).access_token

    async def catalogue(self, unless: str = "") -> Catalogue:
        return await self.call(f"/v1/catalogue?unless={quote(unless)}", None, Catalogue)

    async def rights(self, subject_token: str) -> Rights:
        return await self.call("/v1/rights", {"subject_token": subject_token}, Rights)

    async def call(self, path: str, body: JsonObject | None, reply: type[Parsed], **options: object) -> Parsed:
        """One of identity's own routes: a GET, or with a body a POST."""
        method, provider = "GET" if body is None else "POST", self._provider
        response = await self._send(
            provider,
            method,
            provider.issuer + path,
            lambda: {"headers": self._proof.headers(provider.issuer), "json": body, **options},
        )
        if response.is_success:
            return parse(response, reply)
        problem = parse(response, _Error).error
        raise error_for(response.status_code)(problem.message, code=problem.code)

    async def _token(self, **form: str) -> Issued:
        return await self._token_from(
            self._provider, lambda _endpoint: self._proof.with_form(self._provider.issuer, form)
        )

    async def _outside_token(self, audience: str, form_for: Callable[[OutsideExchange], dict[str, str]]) -> Issued:
        outside = (await retrying(self._provider.metadata)).locum_exchange
        client = self._client
        if outside is None or not (client.outside_secret or client.key):
            raise InvalidClient(f"{client.id} has no secret at the company's provider; see provider_secret_env.")
        provider, form = self._provider.outside(outside.issuer_for(audience)), form_for(outside)
        if outside.dialect == "entra" and client.outside_secret:
            posted = form | {"client_id": client.id, "client_secret": client.outside_secret}
            return await self._token_from(provider, lambda _endpoint: {"data": posted})
        proof = Proof(client.id, client.outside_secret) if client.outside_secret else self._proof
        return await self._token_from(provider, lambda endpoint: proof.with_form(endpoint, form))

    async def _token_from(self, provider: Provider, request: Callable[[str], Mapping[str, object]]) -> Issued:
        endpoint = (provider.known or await retrying(provider.metadata)).token_endpoint
        response = await self._send(provider, "POST", endpoint, lambda: request(endpoint))
        if response.is_success:
            return parse(response, Issued)
        refusal = parse(response, _Refusal)
        if refusal.error == "invalid_client":
            raise self._not_accepted()
        raise Forbidden(
            f"The identity provider refused: {without_tokens(refusal.error_description or refusal.error)[:300]}"
        )

    async def _send(
        self, provider: Provider, method: str, url: str, request: Callable[[], Mapping[str, object]]
    ) -> Response:
        """The request is made again for each attempt, since an assertion is good once."""
        response = await retrying(lambda: provider.send(method, url, **request()))
        if response.status_code == 401:
            raise self._not_accepted()
        return response

    def _not_accepted(self) -> LocumError:
        what = "key" if self._client.key else "secret"
        return InvalidClient(f"The identity provider does not accept the client {what} of {self._client.id}.")


class Filings:
    def __init__(self, identity: IdentityClient) -> None:
        self._identity = identity

    async def preview(self, filing: Filing) -> Proposal:
        return await self._identity.call(f"{_PATH}/preview", filing.model_dump(), Proposal)

    async def file(self, filing: Filing) -> Approval:
        """A lost reply may hide an approval that was filed, so this outlasts a restart of identity."""
        return await outlasting(FILING_SECONDS, lambda: self._identity.call(_PATH, filing.model_dump(), Approval))

    async def get(self, approval_id: str) -> Approval:
        return await self._identity.call(f"{_PATH}/{approval_id}", None, Approval)

    async def withdraw(self, approval_id: str, comment: str | None) -> Approval:
        return await self._identity.call(f"{_PATH}/{approval_id}/withdrawal", {"comment": comment}, Approval)

    async def sweep(self, waiting: Sequence[str]) -> list[Approval]:
        """The agent's approved actions, and those of `waiting` that have ended."""
        found: dict[str, Approval] = {}
        for start in range(0, len(waiting) or 1, MAX_SWEPT):
            some = {"waiting": list(waiting[start : start + MAX_SWEPT])}
            found |= {
                each.id: each for each in (await self._identity.call(f"{_PATH}/sweep", some, Approvals)).approvals
            }
        return list(found.values())

    async def check(self, approval_id: str) -> Approval:
        """Have identity ask its conditions again."""
        return await self._identity.call(f"{_PATH}/{approval_id}/check", {}, Approval, timeout=CHECKING_SECONDS)

    async def redeem(self, approval_id: str) -> Issued:
        return await self._identity.redeem(approval_id)

    async def report(self, approval_id: str, outcome: Outcome) -> Approval:
        return await self._identity.call(f"{_PATH}/{approval_id}/outcome", outcome.model_dump(), Approval)
