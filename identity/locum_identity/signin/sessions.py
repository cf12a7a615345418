"""Sign-ins, and the tickets that keep one going: its code, and then one refresh token after another."""

import secrets
import time
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from locum.contract.base import JsonObject
from locum_identity.audit import Event, append
from locum_identity.registry.entries import hashed
from locum_identity.signin.personal_keys import revoke_keys
from locum_identity.signin.tenures import Tenures, cut_off, note_sign_in
from locum_identity.tables import connections, sign_ins, tickets
from locum_identity.tokens.keys import LONGEST_TOKEN_SECONDS


class Ticket(NamedTuple):
    sign_in: str
    user: str
    client_id: str
    created_at: float
    expires_at: float
    request: JsonObject | None
    """For a code, the authorization request that it answers."""
    used: bool


def begin(
    connection: Connection,
    user: str,
    client_id: str,
    request: JsonObject,
    seconds: float,
    how: str,
    session: str | None,
) -> str:
    """Returns the code."""
    now, sign_in = time.time(), secrets.token_hex(12)
    connection.execute(delete(sign_ins).where(sign_ins.c.expires_at < now - LONGEST_TOKEN_SECONDS))
    row = {"id": sign_in, "user": user, "client_id": client_id, "created_at": now, "expires_at": now + seconds}
    connection.execute(insert(sign_ins), row | {"provider_session": session})
    note_sign_in(connection, user, now)
    append(connection, [Event("signed_in", user, details={"client": client_id, "with": how})])
    return _new_ticket(connection, sign_in, request)


def find(connection: Connection, secret: str) -> Ticket | None:
    """The ticket, if its sign-in still lasts."""
    columns = (sign_ins.c[name] for name in ("id", "user", "client_id", "created_at", "expires_at"))
    lasts = (sign_ins.c.ended_at.is_(None), sign_ins.c.expires_at > time.time())
    query = select(*columns, tickets.c.request, tickets.c.used).join(tickets)
    found = connection.execute(query.where(tickets.c.hash == hashed(secret), *lasts)).first()
    return Ticket._make(found) if found else None


def user_of(connection: Connection, secret: str) -> str | None:
    """Whose it was, even if its sign-in has ended."""
    return connection.scalar(select(sign_ins.c.user).join(tickets).where(tickets.c.hash == hashed(secret))) or None


def provider_session(provider: str, claims: JsonObject) -> str | None:
    return hashed(f"{provider} {claims['sid']}") if claims.get("sid") else None


def end_access(connection: Connection, user: str, why: str = "revoked", *, removed: bool = False) -> None:
    """Their sign-ins, their keys and every token that they hold. Within a change of the registry."""
    end_sign_ins(connection, why, user=user)
    revoke_keys(connection, user)
    if removed:
        connection.execute(delete(connections).where(connections.c.owner.in_(Tenures.load(connection).ids_of(user))))
    cut_off(connection, user, removed=removed)


def spend(connection: Connection, secret: str, sign_in: str) -> str | None:
    """The refresh token that takes its place, or None if it was spent already."""
    spending = update(tickets).where(tickets.c.hash == hashed(secret), ~tickets.c.used).values(used=True)
    return _new_ticket(connection, sign_in, None) if connection.execute(spending).rowcount else None


def end_sign_ins(connection: Connection, why: str = "revoked", **equal_to: str | None) -> None:
    ending = update(sign_ins).filter_by(**equal_to).where(sign_ins.c.ended_at.is_(None)).values(ended_at=time.time())
    ended = connection.execute(ending.returning(sign_ins.c.user, sign_ins.c.client_id)).all()
    append(connection, [Event("signed_out", user, details={"client": client, "why": why}) for user, client in ended])


def recently_ended(connection: Connection) -> frozenset[str]:
    return frozenset(
        connection.scalars(select(sign_ins.c.id).where(sign_ins.c.ended_at > time.time() - LONGEST_TOKEN_SECONDS))
    )


def _new_ticket(connection: Connection, sign_in: str, request: JsonObject | None) -> str:
    secret = secrets.token_urlsafe(32)
    connection.execute(insert(tickets), {"hash": hashed(secret), "sign_in": sign_in, "request": request, "used": False})
    return secret
