"""The console as an OpenID Connect client of identity."""

import re
from contextlib import suppress
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from locum.auth.claims import unverified
from locum.auth.relying_party import Attempt, RelyingParty
from locum.contract.errors import Forbidden, LocumError, Unauthenticated
from locum.service.http import Pool
from locum_console.visit import SCRIPTED, Site, Visiting

ATTEMPT_SECONDS = 1800
_COOKIE = "locum-console-sign-in"


def add_sign_in(router: APIRouter, site: Site, pool: Pool) -> None:
    setup, cookies = site.setup, site.cookies
    identity = RelyingParty(setup.issuer, setup.client_id, setup.secret, f"{setup.url}/callback", ["openid"], pool)

    @router.get("/sign-in")
    async def sign_in(request: Request, then: str = "/") -> Response:
        url, attempt = await identity.begin()
        response = RedirectResponse(url, 303)
        # Several tabs may each have begun one.
        earlier = list((cookies.read(request, _COOKIE) or {}).items())[-3:]
        kept = {
            "attempt": attempt.model_dump(),
            "then": then if re.fullmatch(r"/[\w./:%-]{0,200}", then, re.ASCII) else "/",
        }
        cookies.write(response, _COOKIE, dict([*earlier, (attempt.state, kept)]), ATTEMPT_SECONDS)
        return response

    @router.get("/callback")
    async def callback(request: Request, state: str = "") -> Response:
        if (kept := (cookies.read(request, _COOKIE) or {}).get(state)) is None:
            raise Forbidden("This sign-in was begun in another browser, or too long ago; start again.")
        tokens, claims = await identity.finish(Attempt.model_validate(kept["attempt"]), request.query_params)
        response = RedirectResponse(setup.url + kept["then"], 303)
        await site.sessions.begin(
            response, unverified(tokens["access_token"]).get("uid") or claims["sub"], tokens["refresh_token"]
        )
        return response

    @router.post("/sign-out")
    async def sign_out(visit: Visiting) -> Response:
        await site.sessions.end(visit.session, response := visit.go("/signed-out"))
        return response

    @router.get("/signed-out")
    async def signed_out() -> Response:
        return site.pages.render("signed_out.html")


async def failed(request: Request, error: LocumError) -> Response:
    """What a person is shown in place of a page."""
    site: Site = request.app.state.site
    if SCRIPTED in request.headers:
        return JSONResponse(error.body(), error.status)
    if isinstance(error, Unauthenticated):
        if request.method != "GET":  # A form may lead only to this site.
            return RedirectResponse(f"{site.setup.url}/signed-out", 303)
        # By the console's own address, since the cookie must be set on the host that identity sends people back to.
        here = request.url.path.removeprefix(request.scope.get("root_path", ""))
        return RedirectResponse(f"{site.setup.url}/sign-in?{urlencode({'then': here})}", 303)
    with suppress(LocumError, AttributeError):
        page: Response = await request.state.visit.page("failure.html", status=error.status, error=error)
        return page
    return site.pages.render("stranded.html", status=error.status, error=error)
