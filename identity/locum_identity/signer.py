"""The keys that sign access tokens."""

import secrets
import time
from dataclasses import dataclass, field

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet
from sqlalchemy import Connection, insert, select

from locum.auth.claims import ALGORITHM, Actor, Claims, read_token
from locum.contract.action import Authorization
from locum.contract.base import JsonObject
from locum.contract.oauth import ACCESS_TOKEN_HEADER_TYPE
from locum_identity.tables import signing_keys


@dataclass(frozen=True)
class Entitlement:
    """What a grant has decided that a token may say."""

    subject: str
    audience: str
    client_id: str
    expires_at: int
    scopes: frozenset[str] = frozenset()
    actor: Actor | None = None
    turn_id: str | None = None
    limited_to: dict[str, str] = field(default_factory=dict)
    service: bool = False
    dry_run: bool = False
    authorization: Authorization | None = None


def load_keys(connection: Connection) -> list[ECKey]:
    """Every signing key, newest first. The first start makes one."""
    stored = connection.scalars(select(signing_keys.c.jwk).order_by(signing_keys.c.created_at.desc())).all()
    if stored:
        return [ECKey.import_key(jwk) for jwk in stored]
    key = ECKey.generate_key("P-256", {"use": "sig", "alg": ALGORITHM}, auto_kid=True)
    connection.execute(insert(signing_keys).values(kid=key.kid, jwk=key.as_dict(private=True), created_at=time.time()))
    return [key]


class Signer:
    def __init__(self, issuer: str, keys: list[ECKey]) -> None:
        self.issuer = issuer
        self._current = keys[0]
        self._keys = KeySet(list(keys))

    def public_keys(self) -> JsonObject:
        return dict(self._keys.as_dict(private=False))

    def read(self, token: str, audience: str) -> Claims:
        return read_token(token, self._keys, issuer=self.issuer, audience=audience)

    def issue(self, entitlement: Entitlement) -> JsonObject:
        """The body of a token response (RFC 6749 section 5.1)."""
        claims = Claims(
            iss=self.issuer,
            sub=entitlement.subject,
            aud=entitlement.audience,
            exp=entitlement.expires_at,
            iat=int(time.time()),
            jti=secrets.token_urlsafe(12),
            client_id=entitlement.client_id,
            scope=" ".join(sorted(entitlement.scopes)),
            act=entitlement.actor,
            turn_id=entitlement.turn_id,
            limited_to=entitlement.limited_to,
            service=entitlement.service,
            dry_run=entitlement.dry_run,
        )
        bound = entitlement.authorization
        details = {"authorization_details": [bound.model_dump()]} if bound else {}
        header = {"alg": ALGORITHM, "typ": ACCESS_TOKEN_HEADER_TYPE, "kid": self._current.kid}
        return {
            "access_token": jwt.encode(header, claims.model_dump(exclude_defaults=True) | details, self._current),
            "token_type": "Bearer",
            "expires_in": claims.exp - claims.iat,
            **({"scope": claims.scope} if claims.scope else {}),
            **details,
        }
