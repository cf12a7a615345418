"""One request of a person who has signed in."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.responses import RedirectResponse, Response

from locum.contract.approval import Approval, Approvals
from locum.contract.errors import Forbidden, LocumError, Unauthenticated
from locum.contract.events import Failed
from locum.contract.oauth import ADMIN_AUDIENCE, APPROVALS_AUDIENCE
from locum.contract.registry import Account
from locum.contract.turn import ThreadSummary, TurnRequest
from locum.estate.config.fields import origin
from locum.service.pages import Cookies, Form, Pages, form_of
from locum.service.setup import Setup
from locum_console.services import Services, segment
from locum_console.sessions import BrowserSession, Sessions

SCRIPTED = "x-locum-script"
"""The header with which the page's own script asks for a fragment."""
LISTED_THREADS = 30
NEWS_SECONDS = 30
_NEWS = "locum-console-news"


@dataclass(frozen=True)
class Site:
    setup: Setup
    pages: Pages
    services: Services
    sessions: Sessions
    cookies: Cookies


@dataclass(frozen=True)
class Visit:
    site: Site
    request: Request
    session: BrowserSession
    account: Account
    form: Form

    @property
    def scripted(self) -> bool:
        return SCRIPTED in self.request.headers

    async def assistant_token(self) -> str:
        return await self.site.sessions.token(self.session, self.site.setup.estate.assistant.audience)

    async def assistant(self, method: str, path: str, **request: Any) -> Any:
        return await _call(
            self.site, self.session, method, "assistant", self.site.setup.estate.assistant.audience, path, **request
        )

    async def identity(self, method: str, path: str, **request: Any) -> Any:
        return await _call(self.site, self.session, method, "identity", ADMIN_AUDIENCE, path, **request)

    async def approvals(self, method: str, path: str, **request: Any) -> Any:
        return await _call(
            self.site, self.session, method, "identity", APPROVALS_AUDIENCE, f"/v1/approvals{path}", **request
        )

    async def usage(self, **query: Any) -> Any:
        audience, asked = self.site.setup.estate.gateway.audience, {k: v for k, v in query.items() if v is not None}
        return await _call(self.site, self.session, "GET", "gateway", audience, "/v1/usage", params=asked)

    async def turn(self, request: TurnRequest) -> Response:
        """Take it whole, for a page that does not follow it as it happens."""
        happened = [event async for event in self.site.services.turn(await self.assistant_token(), request)]
        if isinstance(last := happened[-1], Failed):
            raise LocumError(last.error.message, code=last.error.code)
        return self.go(f"/threads/{segment(request.thread_id or '')}#latest")

    async def waiting(self) -> list[Approval]:
        found = Approvals.model_validate(await self.approvals("GET", "", params={"state": "pending"}))
        return [each for each in found.approvals if each.may_decide]

    async def page(self, template: str, /, *, status: int = 200, **values: object) -> Response:
        threads, waiting = await asyncio.gather(self._threads(), self.waiting())
        here = self.request.url.path.removeprefix(self.request.scope.get("root_path", ""))
        frame = {"threads": threads, "waiting": len(waiting), "here": here, "error": None, "form": self.form}
        left = self.site.cookies.read(self.request, _NEWS) or {}
        news = {"news": left if (left.get("for"), left.get("path")) == (self.session.csrf, here) else {}}
        response = self.site.pages.render(template, status=status, posts_to=None, **self._own | frame | news | values)
        if news["news"]:
            self.site.cookies.clear(response, _NEWS)
        return response

    def fragment(self, template: str, /, **values: object) -> str:
        return self.site.pages.templates.get_template(template).render(self._own | values)

    def go(self, path: str, news: str | None = None, secret: Sequence[str] = ()) -> Response:
        """That page shows the news and the secret once. Since it is not a form's reply, a reload repeats nothing."""
        response = RedirectResponse(self.site.setup.url + path, 303)
        if news:
            left = {"for": self.session.csrf, "path": path, "says": news, "secret": secret}
            self.site.cookies.write(response, _NEWS, left, NEWS_SECONDS)
        return response

    @property
    def _own(self) -> dict[str, Any]:
        return {"account": self.account, "csrf": self.session.csrf}

    async def _threads(self) -> list[ThreadSummary] | None:
        """None if the assistant is down. Approvals and administration do not need it."""
        with suppress(LocumError, TimeoutError, ValueError, KeyError):
            async with asyncio.timeout(2):
                found = await self.assistant("GET", "/v1/threads", params={"limit": LISTED_THREADS})
            return [ThreadSummary.model_validate(each) for each in found["threads"]]
        return None


async def _call(
    site: Site, session: BrowserSession, method: str, service: str, audience: str, path: str, **request: Any
) -> Any:
    try:
        return await site.services.call(method, service, path, await site.sessions.token(session, audience), **request)
    except Unauthenticated:  # Its key may have been revoked. If the sign-in has ended, the refresh says so.
        token = await site.sessions.token(session, audience, fresh=True)
    try:
        return await site.services.call(method, service, path, token, **request)
    except Unauthenticated as error:
        raise LocumError(f"The {service} service did not accept your token. {error.message}") from None


async def _visit(request: Request) -> Visit:
    site: Site = request.app.state.site
    session, form = await site.sessions.of(request), Form()
    if request.method != "GET":
        form, sent_from = await form_of(request), request.headers.get("origin", site.setup.url)
        proven = secrets.compare_digest(form.get("csrf", "").encode(), session.csrf.encode())
        if not proven or origin(sent_from) != origin(site.setup.url):
            raise Forbidden("That did not come from this page; reload it, and try again.", code="csrf")
    account = await _call(site, session, "GET", "identity", ADMIN_AUDIENCE, "/v1/account")
    request.state.visit = visit = Visit(site, request, session, Account.model_validate(account), form)
    return visit


Visiting = Annotated[Visit, Depends(_visit)]
