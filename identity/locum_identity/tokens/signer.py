"""Issue tokens, and read them."""

import hashlib
import secrets
import time
from dataclasses import dataclass, field

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

from locum.auth.claims import ALGORITHM, Actor, Claims, Inquiry, check_claims, signed_claims
from locum.contract.action import Authorization
from locum.contract.base import JsonObject
from locum.contract.errors import Unauthenticated
from locum.contract.oauth import ACCESS_TOKEN_HEADER_TYPE
from locum_identity.signin.tenures import Tenures

MAX_REMEMBERED = 1000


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
    sign_in: str | None = None
    inquiry: Inquiry | None = None
    user_id: str | None = None
    """If it is for an earlier holder of the name."""


class Signer:
    def __init__(self, issuer: str, keys: list[ECKey], revision: int, ended: frozenset[str], tenures: Tenures) -> None:
        """`keys` has the newest first. `ended` holds the sign-ins whose tokens have not all expired yet."""
        self.issuer = issuer
        self._current = keys[0]
        self._keys = KeySet(list(keys))
        self._revision = revision
        self._ended = ended
        self.tenures = tenures
        self._signed: dict[bytes, Claims] = {}
        """A turn shows the same token several times. A change of keys makes a new signer, which knows none."""

    def public_keys(self) -> JsonObject:
        return dict(self._keys.as_dict(private=False))

    def read(self, token: str, audience: str) -> Claims:
        claims = self._signed.get(_digest(token)) or self._remember(token, signed_claims(token, self._keys))
        check_claims(claims, issuer=self.issuer, audience=audience)
        return self.standing(claims)

    def standing(self, claims: Claims) -> Claims:
        """Raises if the token's user has been signed out since. Otherwise it gains their id, if it lacks that."""
        tenure, outside = self.tenures.of(claims.sub), claims.outside is not None
        void = claims.iat < int(tenure.cut_at) if outside else (claims.registry or 0) < tenure.revision
        if (claims.sid in self._ended and not outside) or (void and not claims.service):
            raise Unauthenticated("The token's sign-in has ended; sign in again.")
        return claims.model_copy(update={"uid": self._uid(claims.sub)}) if outside else claims

    def _uid(self, user: str, known: str | None = None) -> str | None:
        return uid if (uid := known or self.tenures.ids_of(user)[-1]) != user else None

    def sign(self, claims: JsonObject, kind: str) -> str:
        return jwt.encode({"alg": ALGORITHM, "typ": kind, "kid": self._current.kid}, claims, self._current)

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
            sid=entitlement.sign_in,
            inquiry=entitlement.inquiry,
            uid=None if entitlement.service else self._uid(entitlement.subject, entitlement.user_id),
            registry=self._revision,
        )
        bound = entitlement.authorization
        details = (
            {"authorization_details": [bound.model_dump(exclude=None if bound.called_off else {"called_off"})]}
            if bound
            else {}
        )
        token = self.sign(claims.model_dump(exclude_defaults=True) | details, ACCESS_TOKEN_HEADER_TYPE)
        if not bound:
            self._remember(token, claims)
        return {
            "access_token": token,
            "token_type": "Bearer",
            "expires_in": claims.exp - claims.iat,
            **({"scope": claims.scope} if claims.scope else {}),
            **details,
        }

    def _remember(self, token: str, claims: Claims) -> Claims:
        if len(self._signed) >= MAX_REMEMBERED:
            self._signed = {}
        self._signed[_digest(token)] = claims
        return claims


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
