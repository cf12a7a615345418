"""Personal keys. The console swaps one for a token that can ask the assistant, and do nothing else."""

import secrets
import time

from sqlalchemy import Connection, delete, insert, select, update

from locum.contract.errors import TooMany
from locum.contract.oauth import PERSONAL_KEY_PREFIX
from locum.contract.registry import PersonalKey
from locum_identity.audit import Event, append
from locum_identity.registry.entries import hashed
from locum_identity.tables import personal_keys

MAX_KEYS = 20


def keys_of(connection: Connection, user: str) -> list[PersonalKey]:
    query = select(personal_keys).filter_by(user=user).order_by(personal_keys.c.created_at.desc())
    return [PersonalKey.model_validate(row) for row in connection.execute(query).mappings()]


def all_keys(connection: Connection) -> dict[str, list[PersonalKey]]:
    found: dict[str, list[PersonalKey]] = {}
    for row in connection.execute(select(personal_keys).order_by(personal_keys.c.created_at.desc())).mappings():
        found.setdefault(row["user"], []).append(PersonalKey.model_validate(row))
    return found


def make_key(connection: Connection, user: str, label: str, days: float) -> PersonalKey:
    if len(keys_of(connection, user)) >= MAX_KEYS:
        raise TooMany(f"You have {MAX_KEYS} keys; revoke one first.")
    key, now = PERSONAL_KEY_PREFIX + secrets.token_urlsafe(32), time.time()
    row = {
        "id": secrets.token_hex(6),
        "label": label,
        "created_at": now,
        "expires_at": now + days * 86_400,
        "used_at": None,
    }
    connection.execute(insert(personal_keys), row | {"user": user, "hash": hashed(key)})
    append(connection, [Event("key_made", user, details={"key_id": row["id"]})])
    return PersonalKey.model_validate(row | {"key": key})


def revoke_keys(connection: Connection, user: str, **equal_to: str) -> int:
    gone = connection.scalars(
        delete(personal_keys).filter_by(user=user, **equal_to).returning(personal_keys.c.id)
    ).all()
    append(connection, [Event("key_revoked", user, details={"key_id": each}) for each in gone])
    return len(gone)


def use_key(connection: Connection, key: str) -> str | None:
    """Whose it is, if it is good."""
    good = (personal_keys.c.hash == hashed(key), personal_keys.c.expires_at > time.time())
    used = update(personal_keys).where(*good).values(used_at=time.time()).returning(personal_keys.c.user)
    user: str | None = connection.scalar(used)
    return user
