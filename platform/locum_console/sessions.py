"""A browser's session. The cookie holds only its id; the refresh token stays here, and access tokens in memory."""

import hashlib
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection, delete, insert, select
from starlette.requests import Request
from starlette.responses import Response

from locum.contract.errors import LocumError, Unauthenticated
from locum.service.database import Database
from locum.service.pages import Cookies
from locum_console.services import Services
from locum_console.tables import sessions

COOKIE = "locum-session"
MAX_CACHED = 10_000


@dataclass(frozen=True)
class BrowserSession:
    key: str
    csrf: str = field(repr=False)
    refresh_token: str = field(repr=False)


class Sessions:
    def __init__(self, database: Database, cookies: Cookies, services: Services, seconds: float) -> None:
        self._database = database
        self._cookies = cookies
        self._services = services
        self._seconds = seconds
        self._tokens: dict[tuple[str, str], tuple[str, float]] = {}

    async def begin(self, response: Response, user: str, refresh_token: str) -> None:
        identifier, now = secrets.token_urlsafe(32), time.time()
        sealed = self._cookies.seal(
            "session", {"refresh_token": refresh_token, "csrf": secrets.token_urlsafe(24)}, self._seconds
        )

        def store(connection: Connection) -> None:
            connection.execute(delete(sessions).where(sessions.c.expires_at < now))
            connection.execute(
                insert(sessions),
                {"hash": _key(identifier), "user": user, "sealed": sealed, "expires_at": now + self._seconds},
            )

        await self._database.write(store)
        self._cookies.write(response, COOKIE, {"id": identifier}, self._seconds)

    async def of(self, request: Request) -> BrowserSession:
        key = _key((self._cookies.read(request, COOKIE) or {}).get("id", ""))
        sealed = await self._database.read(
            lambda connection: connection.scalar(select(sessions.c.sealed).filter_by(hash=key))
        )
        if (kept := self._cookies.unseal("session", sealed or "")) is None:
            raise Unauthenticated("You are signed out.")
        return BrowserSession(key, **kept)

    async def token(self, session: BrowserSession, audience: str, *, fresh: bool = False) -> str:
        key, now = (session.key, audience), time.monotonic()
        if fresh or (found := self._tokens.get(key)) is None or found[1] < now:
            issued = await self._services.token(
                grant_type="refresh_token", refresh_token=session.refresh_token, audience=audience
            )
            self._tokens.pop(key, None)
            found = self._tokens[key] = issued.access_token, now + issued.expires_in / 3  # A turn needs the rest.
            if len(self._tokens) > MAX_CACHED:
                del self._tokens[next(iter(self._tokens))]
        return found[0]

    async def end(self, session: BrowserSession, response: Response) -> None:
        await self._database.write(lambda connection: connection.execute(delete(sessions).filter_by(hash=session.key)))
        self._cookies.clear(response, COOKIE)
        with suppress(LocumError):  # The only copy of the refresh token has gone, either way.
            await self._services.call("POST", "identity", "/revoke", None, data={"token": session.refresh_token})


def _key(identifier: str) -> str:
    return hashlib.sha256(identifier.encode()).hexdigest()
