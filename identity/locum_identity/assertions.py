"""`private_key_jwt`: a client's signed assertion (RFC 7523 section 3). Each is good once, on any replica."""

import time
from functools import lru_cache
from typing import Any

from authlib.oauth2.rfc7523 import JWTBearerClientAssertion
from sqlalchemy import Connection, delete, insert
from sqlalchemy.exc import IntegrityError

from locum.auth.proof import import_pem
from locum.service.database import Database
from locum_identity.registry.entries import KEY_METHOD, Client, hashed
from locum_identity.tables import assertions

LEEWAY_SECONDS = 30
LONGEST_SECONDS = 3600

_imported = lru_cache(maxsize=1024)(import_pem)


class PrivateKeyJwt(JWTBearerClientAssertion[Client]):
    CLIENT_AUTH_METHOD = KEY_METHOD
    ALGORITHMS = ["ES256", "RS256", "PS256"]  # noqa: RUF012 - Authlib declares it so

    def __init__(self, database: Database, audiences: list[str]) -> None:
        super().__init__(leeway=LEEWAY_SECONDS)
        self._database = database
        self._audiences = audiences

    def get_audiences(self) -> list[str]:
        return self._audiences

    def _get_verification_key(self, client: Client) -> Any:
        return _imported(client.public_key or "")

    def validate_jti(self, claims: dict[str, Any], jti: str) -> bool:
        if not claims["exp"] <= time.time() + LONGEST_SECONDS + LEEWAY_SECONDS:
            return False
        row = {"hash": hashed(f"{claims['sub']} {jti}"), "expires_at": claims["exp"] + 2 * LEEWAY_SECONDS}
        try:
            with self._database.writing(row["hash"]) as connection:
                connection.execute(insert(assertions), row)
        except IntegrityError:
            return False
        return True


def forget_expired(connection: Connection) -> None:
    connection.execute(delete(assertions).where(assertions.c.expires_at < time.time()))
