"""Sign a person in at an OpenID Connect provider: the authorization code flow with PKCE, through Authlib."""

import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App
from pydantic import Field

from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Forbidden, Unavailable
from locum.service.http import HTTPStatusError, Pool, RequestError

log = logging.getLogger(__name__)


class Attempt(Frozen):
    """What the browser must bring back. Keep it where only that browser can."""

    state: str
    nonce: str
    code_verifier: str = Field(repr=False)


class RelyingParty:
    def __init__(
        self,
        issuer: str,
        client_id: str,
        secret: str | None,
        redirect_uri: str,
        scopes: Sequence[str],
        pool: Pool,
        *,
        outside: bool = False,
    ) -> None:
        self._issuer = issuer
        self._redirect_uri = redirect_uri
        transport = pool.way_out if outside else pool.transport
        options = {"scope": " ".join(scopes), "code_challenge_method": "S256", "transport": transport}
        self._app = StarletteOAuth2App(
            StarletteIntegration("provider"),
            client_id=client_id,
            client_secret=secret,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs=options | {"timeout": 10, "trust_env": False},
        )

    async def begin(self) -> tuple[str, Attempt]:
        """Where to send the browser."""
        with self._failures():
            await self._metadata()
            made = await self._app.create_authorization_url(self._redirect_uri, nonce=secrets.token_urlsafe(16))
        return made["url"], Attempt.model_validate(made)

    async def finish(self, attempt: Attempt, query: Mapping[str, str]) -> tuple[JsonObject, JsonObject]:
        """The tokens, and the person's claims."""
        if not secrets.compare_digest(query.get("state", "").encode(), attempt.state.encode()):
            raise Forbidden("This sign-in was begun in another browser, or too long ago; start again.")
        if "code" not in query or query.get("iss", self._issuer).rstrip("/") != self._issuer:
            raise Forbidden(f"The provider did not sign you in ({query.get('error', 'no code')[:60]}).")
        with self._failures():
            metadata = await self._metadata()
            tokens = await self._app.fetch_access_token(
                self._redirect_uri, code=query["code"], code_verifier=attempt.code_verifier
            )
            if (claims := await self._app.parse_id_token(tokens, attempt.nonce, leeway=30)) is None:
                raise Forbidden("The provider gave no ID token; it must be asked for the scope openid.")
            more: JsonObject = {}
            # Some providers put the other claims only here. Others refuse an access token that is for an API.
            with suppress(HTTPStatusError):
                more = await self._app.userinfo(token=tokens) if metadata.get("userinfo_endpoint") else {}
        return dict(tokens), {**(more if more.get("sub") == claims["sub"] else {}), **claims}

    async def _metadata(self) -> JsonObject:
        metadata = await self._app.load_server_metadata()
        if str(metadata.get("issuer")).rstrip("/") != self._issuer:
            raise Forbidden(f"The provider at {self._issuer} names another issuer.")
        return metadata

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (RequestError, HTTPStatusError, ValueError, RuntimeError) as error:
            log.warning("The provider at %s failed: %r", self._issuer, error)
            raise Unavailable(f"The provider at {self._issuer} cannot be reached; try again.") from None
        except AuthlibBaseError as error:
            log.warning("The provider at %s refused: %s", self._issuer, error)
            raise Forbidden(f"The provider's reply was not accepted ({str(error.error)[:60]}).") from None
