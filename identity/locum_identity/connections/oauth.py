"""Identity as an OAuth client of an outside system: finding its server, registering there, and getting tokens."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from pydantic import Field, ValidationError

from locum.a2a.card import fetch_json
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Forbidden, InvalidAnswer, LocumError, Unavailable
from locum.estate.config.fields import origin, private_url
from locum.estate.config.outside import Personal
from locum.service.http import AsyncClient, RequestError

log = logging.getLogger(__name__)


class Authority(Frozen):
    """An authorization server, in the terms of RFC 8414."""

    issuer: str | None = None
    authorization_endpoint: str
    token_endpoint: str
    revocation_endpoint: str | None = None
    registration_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)
    resource: str | None = None
    """RFC 8707, for an MCP server."""
    scopes: tuple[str, ...] = ()


class Registered(Frozen):
    client_id: str
    client_secret: str | None = Field(default=None, repr=False)
    token_endpoint_auth_method: str | None = None
    client_secret_expires_at: float | None = None


class Granted(Frozen):
    access_token: str = Field(repr=False, pattern=r"^[ -~]+$", max_length=16_384)
    refresh_token: str | None = Field(default=None, repr=False)
    expires_in: float | None = None


class Ended(Forbidden):
    """The system will not renew the grant."""


@dataclass(frozen=True)
class OAuthClient:
    http: AsyncClient
    label: str
    allows: Callable[[str], bool]
    """Whether identity may call a URL that it has only been told of."""

    async def authority(self, settings: Personal, url: str, *, is_mcp: bool) -> Authority:
        own = {"scopes": settings.scopes, "resource": url.partition("?")[0] if is_mcp else None}
        if settings.authorization_url and settings.token_url:
            endpoints = {
                f"{each}_endpoint": getattr(settings, f"{each}_url")
                for each in ("authorization", "token", "revocation")
            }
            return Authority.model_validate(own | endpoints | {"issuer": settings.issuer})
        from mcp.client.auth import utils  # It takes half a second, and most estates never need it.

        if (issuer := settings.issuer) is None:
            issuer, found = await self._of_the_resource(url)
            own = found | ({"scopes": settings.scopes} if settings.scopes else {})
        said = await self._first(utils.build_oauth_authorization_server_metadata_discovery_urls(issuer, url), settings)
        if not said or str(said.get("issuer")).rstrip("/") != issuer.rstrip("/"):
            raise InvalidAnswer(f"The sign-in service of {self.label} does not describe itself. Tell an admin.")
        if not settings.issuer and "S256" not in (said.get("code_challenge_methods_supported") or ()):
            raise InvalidAnswer(f"The sign-in service of {self.label} does not offer PKCE. Tell an admin.")
        try:
            authority = Authority.model_validate({name: each for name, each in said.items() if each is not None} | own)
            private_url(authority.authorization_endpoint)
        except ValueError:
            raise InvalidAnswer(
                f"The sign-in service of {self.label} names no safe endpoints. Tell an admin."
            ) from None
        for each in filter(
            None, (authority.token_endpoint, authority.revocation_endpoint, authority.registration_endpoint)
        ):
            self._require_allowed(each, settings)
        return authority

    async def _of_the_resource(self, url: str) -> tuple[str, JsonObject]:
        """RFC 9728, in the order that MCP gives. A server that says nothing is its own authorization server."""
        from mcp.client.auth import utils
        from mcp.shared.auth_utils import check_resource_allowed

        named = scope = None
        with suppress(RequestError):
            asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
            async with self.http.stream(
                "POST", url, json=asked, headers={"Accept": "application/json, text/event-stream"}
            ) as reply:
                named, scope = (
                    utils.extract_resource_metadata_from_www_auth(reply),
                    utils.extract_scope_from_www_auth(reply),
                )
        said = await self._first(utils.build_protected_resource_metadata_discovery_urls(named, url), Personal())
        resource = said.get("resource", url.partition("?")[0])
        if not (isinstance(resource, str) and check_resource_allowed(url.partition("?")[0], resource)):
            raise InvalidAnswer(f"{self.label} asks for a token that is for another server. Tell an admin.")
        issuers = [each for each in said.get("authorization_servers") or () if isinstance(each, str)]
        scopes = scope.split() if scope else said.get("scopes_supported") or ()
        return next(iter(issuers), "/".join(url.partition("?")[0].split("/")[:3])), {
            "resource": resource,
            "scopes": scopes,
        }

    async def _first(self, urls: Iterable[str], settings: Personal) -> JsonObject:
        for url in urls:
            self._require_allowed(url, settings)
            with suppress(LocumError):
                return await fetch_json(self.http, url)
        return {}

    def _require_allowed(self, url: str, settings: Personal) -> None:
        """What an issuer that the file names says of itself is trusted."""
        with suppress(ValueError):
            if private_url(url) and (settings.issuer or self.allows(url)):
                return
        host = found[1] if (found := origin(url)) else "an address that cannot be read"
        raise Forbidden(
            f"{self.label} signs people in at {host}. An admin must add that to allowed_hosts.", code="host_not_allowed"
        )

    async def register(self, authority: Authority, redirect_uri: str, estate: str) -> Registered:
        """RFC 7591."""
        if not authority.registration_endpoint:
            raise Forbidden(f"{self.label} does not let programs register. An admin must give it a client_id.")
        ways = authority.token_endpoint_auth_methods_supported
        way = next((each for each in ("client_secret_basic", "client_secret_post") if each in ways), "none")
        asked = {"client_name": f"Locum ({estate})", "redirect_uris": [redirect_uri], "token_endpoint_auth_method": way}
        asked |= {"grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"]}
        try:
            return Registered.model_validate(await self._post(authority.registration_endpoint, json=asked))
        except ValidationError:
            raise Forbidden(f"{self.label} did not register this estate. An admin must give it a client_id.") from None

    def begin(
        self,
        authority: Authority,
        client: Registered,
        redirect_uri: str,
        settings: Personal,
        state: Callable[[str], str],
    ) -> str:
        """Where to send the browser. `state` seals the verifier."""
        verifier = secrets.token_urlsafe(48)
        # OpenID Connect gives a refresh token for that scope only after consent.
        more = ({"prompt": "consent"} if "offline_access" in authority.scopes else {}) | settings.parameters
        more |= {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
        more |= {"resource": authority.resource} if authority.resource else {}
        scope = " ".join(authority.scopes) or None
        return str(
            prepare_grant_uri(
                authority.authorization_endpoint, client.client_id, "code", redirect_uri, scope, state(verifier), **more
            )
        )

    async def tokens(self, authority: Authority, client: Registered, **form: str) -> Granted:
        form |= {"resource": authority.resource} if authority.resource else {}
        said = await self._post(authority.token_endpoint, **_authenticated(authority, client, form))
        try:
            return Granted.model_validate(said)
        except ValidationError:
            error = str(said.get("error", "no token"))[:60]
            kind = Ended if error in ("invalid_grant", "bad_refresh_token", "invalid_refresh_token") else Forbidden
            raise kind(f"{self.label} refused to connect your account ({error}).") from None

    async def revoke(self, authority: Authority, client: Registered, token: str) -> None:
        """RFC 7009. The credential is forgotten here whether or not the system hears of it."""
        with suppress(LocumError):
            if authority.revocation_endpoint:
                await self._post(authority.revocation_endpoint, **_authenticated(authority, client, {"token": token}))

    async def _post(self, url: str, **request: Any) -> JsonObject:
        try:
            reply = await self.http.post(url, headers={"Accept": "application/json"}, **request)
        except RequestError:
            raise Unavailable(
                f"The sign-in service of {self.label} cannot be reached. Try again in a moment."
            ) from None
        if reply.is_server_error or reply.status_code == 429:
            raise Unavailable(f"The sign-in service of {self.label} answered with HTTP {reply.status_code}.")
        with suppress(ValueError):
            return found if isinstance(found := reply.json(), dict) else {}
        return {}


def is_current(client: Registered) -> bool:
    return not client.client_secret_expires_at or client.client_secret_expires_at > time.time()


def _authenticated(authority: Authority, client: Registered, form: dict[str, str]) -> JsonObject:
    ways = (
        [client.token_endpoint_auth_method]
        if client.token_endpoint_auth_method
        else authority.token_endpoint_auth_methods_supported
    )
    if client.client_secret and "client_secret_basic" in ways:
        return {"data": form, "auth": (quote(client.client_id, safe=""), quote(client.client_secret, safe=""))}
    return {
        "data": form
        | {"client_id": client.client_id}
        | ({"client_secret": client.client_secret} if client.client_secret else {})
    }
