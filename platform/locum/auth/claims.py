"""What an access token says (RFC 9068), and how it is checked."""

import json
import time
from base64 import urlsafe_b64decode
from dataclasses import dataclass, field

from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import Field

from locum.contract.action import Authorization
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Unauthenticated
from locum.contract.oauth import ACCESS_TOKEN_HEADER_TYPE

ALGORITHM = "ES256"
CLOCK_SKEW_SECONDS = 30

_REGISTRY = JWSRegistry(algorithms=[ALGORITHM])


class Actor(Frozen):
    """RFC 8693 section 4.1: the agent that acts, and the one that it acts for in turn."""

    sub: str
    act: "Actor | None" = None

    @property
    def chain(self) -> tuple[str, ...]:
        return (*(self.act.chain if self.act else ()), self.sub)


class Inquiry(Frozen):
    """The one read that a token is good for, when identity checks the condition of an approved write."""

    approval_id: str
    skill: str
    arguments: JsonObject


class Claims(Frozen):
    iss: str
    sub: str
    aud: str
    exp: int
    iat: int
    jti: str
    client_id: str
    scope: str = ""
    act: Actor | None = None
    turn_id: str | None = None
    limited_to: dict[str, str] = Field(default_factory=dict)
    """The user sees only records with these attributes."""
    service: bool = False
    """True when `sub` is a client, and no person stands behind the token."""
    dry_run: bool = False
    """Nothing can be filed with this token, or with one that it is exchanged for."""
    authorization_details: tuple[Authorization, ...] = ()
    inquiry: Inquiry | None = None
    uid: str | None = None
    """The user's id, where that is not their name: someone else has had the name before them."""
    sid: str | None = None
    """The sign-in that it comes from."""
    registry: int | None = None
    """The registry's revision when it was issued."""
    outside: JsonObject | None = Field(default=None, repr=False)
    """All of its claims, if the company's own provider issued it."""

    @property
    def user_id(self) -> str:
        return self.uid or self.sub

    @property
    def scopes(self) -> frozenset[str]:
        return frozenset(self.scope.split())

    @property
    def actors(self) -> tuple[str, ...]:
        """The agents that the request passed through, from the first to the last."""
        return self.act.chain if self.act else ()


@dataclass(frozen=True)
class Caller:
    """A verified token. It lives in memory for one request, and is never serialised."""

    claims: Claims
    token: str = field(repr=False)

    @property
    def user(self) -> str:
        """Their id, under which all that is theirs is stored. Their name is the token's `sub`."""
        return self.claims.user_id


class UnknownKey(Unauthenticated):
    pass


def read_token(token: str, keys: KeySet, *, issuer: str, audience: str) -> Claims:
    claims = signed_claims(token, keys)
    check_claims(claims, issuer=issuer, audience=audience)
    return claims


def signed_claims(token: str, keys: KeySet) -> Claims:
    decoded = signed(token, keys, _REGISTRY)
    try:
        claims = Claims.model_validate(decoded.claims)
    except ValueError:
        raise Unauthenticated("The token is not a signed access token.") from None
    if decoded.header.get("typ") != ACCESS_TOKEN_HEADER_TYPE:
        raise Unauthenticated("The token is not an access token.")
    return claims


def check_claims(claims: Claims, *, issuer: str, audience: str) -> None:
    if claims.iss != issuer:
        raise Unauthenticated("The token comes from another issuer.")
    if claims.aud != audience:
        raise Unauthenticated(f"The token is not addressed to {audience}.")
    check_times(claims)


def signed(token: str, keys: KeySet, registry: JWSRegistry) -> jwt.Token:
    try:
        return jwt.decode(token, keys, registry=registry)
    except InvalidKeyIdError:
        raise UnknownKey("The token was signed with an unknown key.") from None
    except (JoseError, ValueError, TypeError, RecursionError):
        raise Unauthenticated("The token is not a signed access token.") from None


def check_times(claims: Claims) -> None:
    if claims.exp <= (now := time.time()):
        raise Unauthenticated("The token has expired.")
    if claims.iat > now + CLOCK_SKEW_SECONDS:
        raise Unauthenticated("The token is not valid yet.")


def unverified(token: str) -> JsonObject:
    """What a token claims, for choosing whom to ask about it, or for showing. Nothing may rest on it."""
    try:
        claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
    except (ValueError, IndexError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}


def issued_by(token: str, issuer: str) -> bool:
    return str(unverified(token).get("iss")).rstrip("/") == issuer
