"""Passwords: hashed with argon2, and tried only a few times."""

import asyncio
import math
import secrets as random
import time
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import Connection, delete, insert, select

from locum.contract.errors import InvalidInput, TooMany
from locum.service.database import Database
from locum_identity.audit import append
from locum_identity.registry.entries import hashed
from locum_identity.registry.store import changed
from locum_identity.signin.sessions import end_sign_ins
from locum_identity.tables import password_attempts, secrets

T = TypeVar("T")

MIN_CHARACTERS, MAX_CHARACTERS = 12, 256
FREE_ATTEMPTS = 5
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 15, 900
FORGOTTEN_SECONDS = 86_400
AT_ONCE, MAX_WAITING = 2, 32
_HASHER = PasswordHasher()


class Passwords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._slots = asyncio.Semaphore(AT_ONCE)  # Each hash takes 64 MB.
        self._waiting = 0

    async def hash(self, password: str) -> str:
        if not MIN_CHARACTERS <= len(password) <= MAX_CHARACTERS:
            raise InvalidInput(f"A password has {MIN_CHARACTERS} to {MAX_CHARACTERS} characters.")
        return await self._slowly(lambda: _HASHER.hash(_spelt(password)))

    async def check(self, user: str, password: str) -> bool:
        """A name that is nobody's takes as long, and is throttled alike."""
        stored = await self._database.write(lambda connection: _attempt(connection, user))
        if matches := await self._slowly(lambda: _matches(stored or _nobodys(), password)):
            await self._database.write(lambda connection: _forgive(connection, user))
        return matches

    async def _slowly(self, work: Callable[[], T]) -> T:
        if self._waiting >= MAX_WAITING:
            raise TooMany("Too many people are signing in; try again in a moment.")
        self._waiting += 1
        try:
            async with self._slots:
                return await asyncio.to_thread(work)
        finally:
            self._waiting -= 1


def set_password(connection: Connection, user: str, password_hash: str, by: str) -> None:
    """Whoever knew the old one is signed out."""
    key = {"kind": "users", "name": user}
    connection.execute(delete(secrets).filter_by(**key))
    connection.execute(insert(secrets), key | {"hash": password_hash})
    _forgive(connection, user)
    end_sign_ins(connection, "new password", user=user)
    append(connection, [changed("password", user, None, None, by)])


def _attempt(connection: Connection, user: str) -> str | None:
    """It is counted before it is checked, so that guesses in parallel gain nothing."""
    now, key = time.time(), hashed(user)
    connection.execute(delete(password_attempts).where(password_attempts.c.last_at < now - FORGOTTEN_SECONDS))
    earlier = select(password_attempts.c.count, password_attempts.c.last_at).filter_by(key=key)
    count, last_at = connection.execute(earlier).first() or (0, 0)
    wait = min(FIRST_WAIT_SECONDS * 2 ** min(count - FREE_ATTEMPTS, 10), LONGEST_WAIT_SECONDS)
    if count >= FREE_ATTEMPTS and now < last_at + wait:
        raise TooMany(f"Too many wrong passwords; try again in {math.ceil(last_at + wait - now)} seconds.")
    _forgive(connection, user)
    connection.execute(insert(password_attempts), {"key": key, "count": count + 1, "last_at": now})
    stored: str | None = connection.scalar(select(secrets.c.hash).filter_by(kind="users", name=user))
    return stored


def _forgive(connection: Connection, user: str) -> None:
    connection.execute(delete(password_attempts).filter_by(key=hashed(user)))


def _matches(stored: str, password: str) -> bool:
    try:
        return _HASHER.verify(stored, _spelt(password[: MAX_CHARACTERS + 1]))
    except (VerificationError, InvalidHashError):
        return False


def _spelt(password: str) -> bytes:
    """Keyboards compose the same accented letter in different ways."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def _nobodys() -> str:
    return _HASHER.hash(random.token_hex())
