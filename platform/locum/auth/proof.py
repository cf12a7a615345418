"""How a client proves who it is: by its secret, or by an assertion that it signs (RFC 7523 section 2.2)."""

import secrets
import time
from base64 import b64encode
from urllib.parse import quote

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, RSAKey

from locum.contract.errors import InvalidEstate
from locum.contract.oauth import ASSERTION_SCHEME, ASSERTION_TYPE
from locum.estate.secrets import CLIENT_KEY

LIFE_SECONDS = 60

Headers = dict[str, str]


def basic(client_id: str, secret: str) -> Headers:
    """RFC 6749 section 2.3.1."""
    pair = f"{quote(client_id, safe='')}:{quote(secret, safe='')}"
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}


def import_pem(pem: str) -> ECKey | RSAKey:
    try:
        return ECKey.import_key(pem)
    except (JoseError, ValueError, TypeError):
        return RSAKey.import_key(pem)


class Proof:
    def __init__(self, client_id: str, secret: str, key: str = "") -> None:
        self._client_id = client_id
        self._basic = basic(client_id, secret)
        try:
            self._key = import_pem(key) if key else None
            if self._key:
                self._assertion("itself")
        except (JoseError, ValueError, TypeError):
            raise InvalidEstate(
                f"{CLIENT_KEY} must hold a private key in PEM, P-256 or RSA, with no passphrase."
            ) from None

    def headers(self, issuer: str) -> Headers:
        """For a route that takes no form. An assertion is good once."""
        return {"Authorization": f"{ASSERTION_SCHEME} {self._assertion(issuer)}"} if self._key else self._basic

    def with_form(self, issuer: str, form: dict[str, str]) -> dict[str, dict[str, str]]:
        """The headers and data of a request to a token endpoint."""
        if self._key is None:
            return {"headers": self._basic, "data": form}
        signed = {"client_assertion_type": ASSERTION_TYPE, "client_assertion": self._assertion(issuer)}
        return {"data": form | signed | {"client_id": self._client_id}}

    def _assertion(self, audience: str) -> str:
        assert self._key is not None
        now, who = int(time.time()), self._client_id
        claims = {"iss": who, "sub": who, "aud": audience, "iat": now, "exp": now + LIFE_SECONDS}
        algorithm = "ES256" if isinstance(self._key, ECKey) else "RS256"
        return jwt.encode({"alg": algorithm}, claims | {"jti": secrets.token_urlsafe(16)}, self._key)
