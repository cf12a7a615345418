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

from locum.contract.errors import TooMany
from locum.contract.registry import MAX_PASSWORD, check_password
from locum.service.database import Database
from locum_identity.audit import append
from locum_identity.registry.entries import hashed
from locum_identity.registry.store import changed
from locum_identity.signin.sessions import end_access
from locum_identity.tables import password_attempts, secrets

T = TypeVar("T")

FREE_ATTEMPTS = 5
ADDRESS_ATTEMPTS, ADDRESS_SECONDS = 30, 30
"""An address may fail that often at once, and then once in that time. An office shares one."""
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
        check_password(password)
        return await self._slowly(lambda: _HASHER.hash(_spelt(password)))

    async def check(self, user: str, password: str, address: str | None = None) -> bool:
        """A name that is nobody's takes as long, and is throttled alike."""
        stored = await self._database.write(lambda connection: _attempt(connection, user, address))
        if matches := await self._slowly(lambda: _matches(stored or _nobodys(), password)):
            await self._database.write(lambda connection: _forgive(connection, user, address))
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
    end_access(connection, user, "new password")
    append(connection, [changed("password", user, None, None, by)])


def has_password(connection: Connection, user: str) -> bool:
    return connection.scalar(select(secrets.c.name).filter_by(kind="users", name=user)) is not None


def _charge(connection: Connection, address: str, attempts: int) -> None:
    """Its row holds the time at which it will owe nothing."""
    now, key = time.time(), hashed(f"from {address}")
    even_at = max(connection.scalar(select(password_attempts.c.last_at).filter_by(key=key)) or 0, now)
    if (wait := even_at + attempts * ADDRESS_SECONDS - now - ADDRESS_ATTEMPTS * ADDRESS_SECONDS) > 0:
        raise TooMany(f"Too many wrong passwords have come from your network; try again in {math.ceil(wait)} seconds.")
    connection.execute(delete(password_attempts).filter_by(key=key))
    row = {"key": key, "count": 0, "last_at": even_at + attempts * ADDRESS_SECONDS}
    connection.execute(insert(password_attempts), row)


def _attempt(connection: Connection, user: str, address: str | None) -> str | None:
    """It is counted before it is checked, so that guesses in parallel gain nothing."""
    now, key = time.time(), hashed(user)
    connection.execute(delete(password_attempts).where(password_attempts.c.last_at < now - FORGOTTEN_SECONDS))
    earlier = select(password_attempts.c.count, password_attempts.c.last_at).filter_by(key=key)
    count, last_at = connection.execute(earlier).first() or (0, 0)
    wait = min(FIRST_WAIT_SECONDS * 2 ** min(count - FREE_ATTEMPTS, 10), LONGEST_WAIT_SECONDS)
    if count >= FREE_ATTEMPTS and now < last_at + wait:
        raise TooMany(f"Too many wrong passwords; try again in {math.ceil(last_at + wait - now)} seconds.")
    if address:
        _charge(connection, address, 1)
    _forgive(connection, user)
    connection.execute(insert(password_attempts), {"key": key, "count": count + 1, "last_at": now})
    stored: str | None = connection.scalar(select(secrets.c.hash).filter_by(kind="users", name=user))
    return stored


def _forgive(connection: Connection, user: str, address: str | None = None) -> None:
    """An address gets back this one attempt alone, so that a guesser gains nothing from an account of their own."""
    if address:
        _charge(connection, address, -1)
    connection.execute(delete(password_attempts).filter_by(key=hashed(user)))


def _matches(stored: str, password: str) -> bool:
    try:
        return _HASHER.verify(stored, _spelt(password[: MAX_PASSWORD + 1]))
    except (VerificationError, InvalidHashError):
        return False


def _spelt(password: str) -> bytes:
    """Keyboards compose the same accented letter in different ways."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def _nobodys() -> str:
    return _HASHER.hash(random.token_hex())
