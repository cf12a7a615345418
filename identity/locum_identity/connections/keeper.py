"""People's credentials for outside systems. They are stored sealed, and one replica at a time renews one."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, delete, insert, select, update

from locum.contract.base import Frozen
from locum.contract.errors import Forbidden, InvalidInput, NotConnected, NotFound, Unavailable
from locum.contract.registry import OwnAccount
from locum.estate.config.outside import Personal
from locum.estate.secrets import secret_in
from locum.service.database import Database
from locum.service.http import AsyncClient
from locum_identity.audit import Event, append
from locum_identity.connections.oauth import Authority, Ended, Granted, OAuthClient, Registered, is_current
from locum_identity.registry.entries import Person, hashed
from locum_identity.registry.registrar import Registrar
from locum_identity.tables import connections, outside_clients

ATTEMPT_SECONDS = 900
RENEWING_SECONDS = 20
"""Longer than a call to a token endpoint may take."""
MARGIN_SECONDS = 30


class Credential(Frozen):
    owner: str
    url: str
    """It is good for the server at this URL alone."""
    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    good_until: float | None = None
    authority: Authority | None = None
    client: Registered | None = None

    def with_tokens(self, granted: Granted) -> "Credential":
        life = granted.expires_in
        until = time.time() + life - min(MARGIN_SECONDS, life / 2) if life else None
        tokens = {"access_token": granted.access_token, "refresh_token": granted.refresh_token or self.refresh_token}
        return self.model_copy(update=tokens | {"good_until": until})


@dataclass(frozen=True)
class Keeper:
    registrar: Registrar
    database: Database
    http: AsyncClient

    async def accounts(self, person: Person) -> list[OwnAccount]:
        """Those that the person has connected, or could use."""
        query = select(connections).filter_by(owner=person.uid)
        rows = {row.server: row for row in await self.database.read(lambda connection: connection.execute(query).all())}
        found = []
        for name, entry in self.registrar.registry.estate.tool_servers.items():
            usable = any(tool.scope in person.scopes for tool in entry.declared.values())
            if (settings := entry.personal) and (usable or name in rows):
                since = rows[name].connected_at if self._opened(rows.get(name)) else None
                found.append(
                    OwnAccount(name=name, label=self._label(name), by=settings.by, hint=settings.hint, since=since)
                )
        return found

    async def paste(self, person: Person, server: str, token: str) -> None:
        if self._settings(server).by != "token":
            raise InvalidInput(f"{self._label(server)} is connected by signing in there, and not with a token.")
        if not (token := token.strip()) or len(token) > 4096 or not (token.isascii() and token.isprintable()):
            raise InvalidInput("That is not a token. Copy it again, whole and on one line.")
        bearer = not self.registrar.registry.estate.tool_servers[server].token_header
        token = token.removeprefix("Bearer ") if bearer else token
        await self._keep(person, server, Credential(owner=person.uid, url=self._url(server), access_token=token))

    async def begin(self, person: Person, server: str) -> str:
        """Where to send their browser. The state is sealed, and good only for this person."""
        settings, (authority, client) = self._settings(server), await self._parties(server)
        kept = {"for": [person.uid, server, authority.token_endpoint], "until": time.time() + ATTEMPT_SECONDS}
        seal = self.registrar.registry.seal
        return self._oauth(server).begin(
            authority,
            client,
            self._redirect(server),
            settings,
            lambda verifier: seal.close(kept | {"verifier": verifier}),
        )

    async def finish(self, person: Person, server: str, query: dict[str, str]) -> None:
        (authority, client), state = await self._parties(server), query.get("state", "")
        kept = self.registrar.registry.seal.open(state) if state.isascii() else None
        if (
            not isinstance(kept, dict)
            or kept.get("for") != [person.uid, server, authority.token_endpoint]
            or kept["until"] < time.time()
        ):
            raise Forbidden("That was begun by someone else, or too long ago. Connect your account again.")
        if authority.issuer and query.get("iss", authority.issuer).rstrip("/") != authority.issuer.rstrip("/"):
            raise Forbidden(f"That reply did not come from {self._label(server)}. Connect your account again.")
        if "code" not in query:
            raise Forbidden(
                f"{self._label(server)} did not connect your account ({query.get('error', 'no code')[:60]})."
            )
        form = {"code": query["code"], "code_verifier": kept["verifier"], "redirect_uri": self._redirect(server)}
        granted = await self._oauth(server).tokens(authority, client, grant_type="authorization_code", **form)
        own = client if not self._settings(server).client_id else None
        blank = Credential(owner=person.uid, url=self._url(server), access_token="", authority=authority, client=own)
        await self._keep(person, server, blank.with_tokens(granted))

    async def disconnect(self, person: Person, server: str) -> None:
        def remove(connection: Connection) -> Row[Any] | None:
            gone = connection.execute(
                delete(connections).filter_by(owner=person.uid, server=server).returning(connections)
            ).first()
            append(connection, [Event("disconnected", person.id, details={"tool_server": server})] if gone else [])
            return gone

        if (row := await self.database.write(remove)) is None:
            raise NotFound("That account is not connected.")
        if (held := self._opened(row)) and held.authority:
            await self._oauth(server).revoke(
                held.authority, self._client(server, held), held.refresh_token or held.access_token
            )

    async def token(self, owner: str, server: str, refused: str | None) -> str:
        """`refused` is one that the system has turned away, though it had not expired."""
        for _ in range(2 * RENEWING_SECONDS * 10):
            row = await self.database.read(
                lambda c: c.execute(select(connections).filter_by(owner=owner, server=server)).first()
            )
            if row is None or (held := self._opened(row)) is None:
                raise self._not_connected(server, "Connect")
            if held.access_token != refused and time.time() < (held.good_until or math.inf):
                return held.access_token
            if not (held.refresh_token and held.authority):
                raise self._not_connected(server, "Your sign-in there has ended. Connect")
            if row.renewing_until < time.time() and await self._change(
                row, renewing_until=time.time() + RENEWING_SECONDS
            ):
                # A refresh token is good once, so its successor is stored even if the caller has gone.
                return await asyncio.shield(self._renew(row, held))
            await asyncio.sleep(0.1)
        raise Unavailable(f"Your account at {self._label(server)} is being renewed. Try again in a moment.")

    async def _renew(self, row: Row[Any], held: Credential) -> str:
        assert held.authority is not None
        ended = delete(connections).filter_by(owner=row.owner, server=row.server, sealed=row.sealed)
        form = {"grant_type": "refresh_token", "refresh_token": held.refresh_token or ""}
        try:
            granted = await self._oauth(row.server).tokens(held.authority, self._client(row.server, held), **form)
        except Ended:
            await self.database.write(lambda c: c.execute(ended), row.owner)
            raise self._not_connected(row.server, "Your sign-in there has ended. Connect") from None
        except Exception:
            await self._release(row, row.sealed)
            raise
        if not await self._release(row, self._sealed(held.with_tokens(granted))):
            raise Unavailable(f"Your account at {self._label(row.server)} has just been changed. Try again.")
        return granted.access_token

    async def _release(self, row: Row[Any], sealed: str) -> bool:
        change = update(connections).filter_by(owner=row.owner, server=row.server, sealed=row.sealed)
        done = change.values(sealed=sealed, renewing_until=0)
        return await self.database.write(lambda connection: connection.execute(done).rowcount == 1, row.owner)

    async def _change(self, row: Row[Any], **values: object) -> bool:
        """Unless another has changed it since it was read."""
        change = update(connections).filter_by(**row._asdict()).values(values)
        return await self.database.write(lambda connection: connection.execute(change).rowcount == 1, row.owner)

    async def _keep(self, person: Person, server: str, credential: Credential) -> None:
        key = {"owner": person.uid, "server": server}

        def store(connection: Connection) -> None:
            connection.execute(delete(connections).filter_by(**key))
            connection.execute(
                insert(connections),
                key | {"sealed": self._sealed(credential), "connected_at": time.time(), "renewing_until": 0},
            )
            append(connection, [Event("connected", person.id, details={"tool_server": server})])

        await self.database.write(store)

    async def _parties(self, server: str) -> tuple[Authority, Registered]:
        settings, registry, oauth = self._settings(server), self.registrar.registry, self._oauth(server)
        if settings.by != "oauth":
            raise InvalidInput(f"{self._label(server)} is connected with a token, which you paste.")
        authority = await oauth.authority(
            settings, self._url(server), is_mcp=registry.estate.tool_servers[server].kind == "mcp"
        )
        if settings.client_id:
            return authority, self._client(server, None)
        key = hashed(f"{authority.token_endpoint} {self._redirect(server)}")

        def stored(connection: Connection, new: Registered | None = None) -> Registered | None:
            sealed = connection.scalar(select(outside_clients.c.sealed).filter_by(key=key))
            if (known := sealed and registry.seal.open(sealed)) and is_current(
                found := Registered.model_validate(known)
            ):
                return found
            if new:
                connection.execute(delete(outside_clients).filter_by(key=key))
                connection.execute(
                    insert(outside_clients), {"key": key, "sealed": registry.seal.close(new.model_dump())}
                )
            return new

        if (client := await self.database.read(stored)) is None:
            made = await oauth.register(authority, self._redirect(server), registry.estate.name)
            client = await self.database.write(lambda connection: stored(connection, made), key) or made
        return authority, client

    def _client(self, server: str, held: Credential | None) -> Registered:
        if held and held.client:
            return held.client
        settings = self._settings(server)
        return Registered(
            client_id=settings.client_id or "", client_secret=settings.secret_env and secret_in(settings.secret_env)
        )

    def _sealed(self, credential: Credential) -> str:
        return self.registrar.registry.seal.close(credential.model_dump(mode="json"))

    def _opened(self, row: Row[Any] | None) -> Credential | None:
        with suppress(NotFound):
            if row and (found := self.registrar.registry.seal.open(row.sealed)):
                held = Credential.model_validate(found)
                return held if (held.owner, held.url) == (row.owner, self._url(row.server)) else None
        return None

    def _settings(self, server: str) -> Personal:
        if (entry := self.registrar.registry.estate.tool_servers.get(server)) is None or entry.personal is None:
            raise NotFound("There is no such system to connect to.")
        return entry.personal

    def _url(self, server: str) -> str:
        self._settings(server)
        return self.registrar.registry.addresses[server].url

    def _label(self, server: str) -> str:
        return self._settings(server).label or server

    def _oauth(self, server: str) -> OAuthClient:
        return OAuthClient(self.http, self._label(server), self.registrar.may_call)

    def _redirect(self, server: str) -> str:
        return f"{self.registrar.registry.addresses['console'].url}/account/connections/{server}/callback"

    def _not_connected(self, server: str, opening: str) -> NotConnected:
        page = f"{self.registrar.registry.addresses['console'].url}/account/connections"
        return NotConnected(f"That needs your own account at {self._label(server)}. {opening} it here: {page}")
