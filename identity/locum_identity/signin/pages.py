"""The sign-in page, and the way to a provider and back. Identity keeps no browser session: it always asks."""

import logging
import secrets
from ipaddress import IPv6Network, ip_address
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from starlette.datastructures import QueryParams
from starlette.responses import RedirectResponse, Response

from locum.auth.relying_party import Attempt, RelyingParty
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, LocumError, NotFound
from locum.contract.oauth import CLI_CLIENT, CONSOLE_CLIENT, LOCAL_CLIENT
from locum.estate.home import derive_secret
from locum.estate.secrets import secret_in
from locum.service.database import Database
from locum.service.http import Pool
from locum.service.pages import Cookies, Pages, form_of
from locum.service.setup import Setup
from locum_identity.audit import AuditLog, Event
from locum_identity.registry.edits import folded
from locum_identity.registry.registrar import Registrar
from locum_identity.signin import federation, sessions
from locum_identity.signin.passwords import Passwords
from locum_identity.signin.request import Authorizing, authorizing

log = logging.getLogger(__name__)

ATTEMPT_SECONDS = 900
MAX_OFFERED = 24
_PROGRAMS = {
    CLI_CLIENT: "the command line on this computer",
    CONSOLE_CLIENT: "the console",
    LOCAL_CLIENT: "a program on this computer, which can then ask the assistant as you",
}


class SignInPages:
    def __init__(
        self, setup: Setup, database: Database, registrar: Registrar, passwords: Passwords, audit: AuditLog, pool: Pool
    ) -> None:
        self._issuer = setup.url
        self._settings = setup.estate.identity
        self._database = database
        self._registrar = registrar
        self._passwords = passwords
        self._audit = audit
        self._cookies = Cookies(setup.url, derive_secret(setup.secret, "cookies of identity"))
        self._pages = Pages(setup.url, Path(__file__).with_name("templates"), estate=setup.estate.name)
        self._providers = {
            name: RelyingParty(
                each.issuer,
                each.client_id,
                secret_in(each.secret_env) if each.secret_env else None,
                f"{setup.url}/providers/{name}/callback",
                each.scopes,
                pool,
                outside=True,
            )
            for name, each in self._settings.providers.items()
            if each.client_id
        }

    def routes(self) -> APIRouter:
        router = self._pages.router()
        router.get("/authorize")(self._authorize)
        router.post("/authorize")(self._with_password)
        router.get("/providers/{name}")(self._to_provider)
        router.get("/providers/{name}/callback")(self._from_provider)
        return router

    async def _authorize(self, request: Request) -> Response:
        asked = authorizing(self._registrar.registry, request.query_params)
        return self._refused(asked) or self._form(request, asked)

    async def _with_password(self, request: Request) -> Response:
        asked, form = authorizing(self._registrar.registry, request.query_params), await form_of(request)
        if refused := self._refused(asked):
            return refused
        typed, expected = form.get("user", "").strip()[:200], self._cookies.read(request, "locum-sign-in")
        if not expected or not secrets.compare_digest(form.get("csrf", "").encode(), expected["csrf"].encode()):
            return self._form(request, asked, Forbidden("This page was open for too long; try again."), typed)
        if offered := form.get("offered"):
            # The Host is checked, since a page elsewhere can make its own name point at loopback.
            if offered not in self._offered() or request.headers.get("host") != urlsplit(self._issuer).netloc:
                raise Forbidden("That user is not offered here.")
            return await self._signed_in(asked, offered, "offer")
        registry = self._registrar.registry
        # A phone's keyboard starts with a capital.
        alike = [name for name in registry.people if folded(name) == folded(typed)]
        user = typed if typed in alike else alike[0] if len(alike) == 1 else typed.lower()
        try:
            matches = await self._passwords.check(user, form.get("password", ""), self._address(request))
        except LocumError as error:
            return self._form(request, asked, error, typed)
        if matches and user in registry.people and not registry.estate.users[user].provider:
            return await self._signed_in(asked, user, "password")
        # What was typed as a name may be a password, so only a user's name is kept.
        known = user if user in registry.estate.users else None
        await self._audit.record(Event("refused", known, details={"request": "sign-in", "code": "wrong_password"}))
        return self._form(request, asked, Forbidden("That name and password do not match."), typed)

    async def _to_provider(self, request: Request, name: str) -> Response:
        asked = authorizing(self._registrar.registry, request.query_params)
        if refused := self._refused(asked):
            return refused
        url, attempt = await self._provider(name).begin()
        response, kept = RedirectResponse(url, 303), {"attempt": attempt.model_dump(), "query": asked.query}
        self._cookies.write(response, f"locum-provider-{name}", kept, ATTEMPT_SECONDS)
        return response

    async def _from_provider(self, request: Request, name: str) -> Response:
        provider, cookie = self._provider(name), f"locum-provider-{name}"
        if (kept := self._cookies.read(request, cookie)) is None:
            raise Forbidden("This sign-in was begun in another browser, or too long ago; start again.")
        asked = authorizing(self._registrar.registry, QueryParams(kept["query"]))
        user = ""
        claims: JsonObject = {}
        try:
            tokens, claims = await provider.finish(Attempt.model_validate(kept["attempt"]), request.query_params)
            claims = federation.with_roles(self._settings.providers[name], claims, str(tokens.get("access_token")))
            user = federation.user_named(self._registrar.registry.estate, name, claims)
            await federation.admit(self._registrar, name, user, claims)
        except LocumError as error:
            log.warning("A sign-in through %s, as %r, was refused: %r", name, user, error.message)
            # The audit log cannot be erased, so it does not name someone who never became a user.
            entry = self._registrar.registry.estate.users.get(user)
            known = user if entry and federation.is_theirs(entry, name, claims) else None
            details = {"request": "sign-in", "provider": name, "code": error.code, "reason": error.message}
            await self._audit.record(Event("refused", known, details=details))
            return self._form(request, asked, error)
        response = await self._signed_in(asked, user, name, sessions.provider_session(name, claims))
        self._cookies.clear(response, cookie)
        return response

    async def _signed_in(self, asked: Authorizing, user: str, how: str, session: str | None = None) -> Response:
        kept, seconds = asked.model_dump(exclude={"state"}), self._settings.session_seconds
        code = await self._database.write(
            lambda c: sessions.begin(c, user, asked.client_id, kept, seconds, how, session)
        )
        return RedirectResponse(asked.back(self._issuer, code=code), 303)

    def _address(self, request: Request) -> str | None:
        """The nearest one that is not a trusted proxy's. An IPv6 subscriber has a whole /64."""
        forwarded = ",".join(request.headers.getlist("x-forwarded-for")).split(",")[-20:]
        address = None
        for hop in reversed([*forwarded, request.client.host if request.client else ""]):
            try:
                address = ip_address(hop.strip())
            except ValueError:
                break
            address = getattr(address, "ipv4_mapped", None) or address
            if not any(address in network for network in self._settings.trusted_proxies):
                break
        if address is None:
            return None
        return str(IPv6Network((int(address), 64), strict=False) if address.version == 6 else address)

    def _refused(self, asked: Authorizing) -> Response | None:
        return RedirectResponse(asked.back(self._issuer, **asked.refusal), 303) if asked.refusal else None

    def _provider(self, name: str) -> RelyingParty:
        if name not in self._providers:
            raise NotFound("There is no such provider.")
        return self._providers[name]

    def _offered(self) -> dict[str, list[str]]:
        people = list(self._registrar.registry.people.values())[:MAX_OFFERED] if self._settings.offer_users else []
        return {person.id: sorted(person.roles) for person in people}

    def _form(self, request: Request, asked: Authorizing, error: LocumError | None = None, user: str = "") -> Response:
        kept = self._cookies.read(request, "locum-sign-in") or {"csrf": secrets.token_urlsafe(24)}
        response = self._pages.render(
            "sign_in.html",
            status=error.status if error else 200,
            posts_to=asked.redirect_uri,
            program=_PROGRAMS.get(asked.client_id, asked.client_id),
            query=asked.query,
            csrf=kept["csrf"],
            providers={name: self._settings.providers[name].label or name for name in self._providers},
            offered=self._offered(),
            error=error,
            user=user,
        )
        self._cookies.write(response, "locum-sign-in", kept, 4 * ATTEMPT_SECONDS)
        return response
