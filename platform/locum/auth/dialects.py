"""Token exchange at the company's own provider. Providers differ in what they take and in what they issue."""

import time
from collections.abc import Collection
from typing import Any

from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import Field, ValidationError

from locum.auth.claims import Actor, Claims, check_times, signed, unverified
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Unauthenticated
from locum.contract.oauth import ACCESS_TOKEN_TYPE, EXCHANGE_GRANT, JWT_TOKEN_TYPE
from locum.estate.config.identity import Dialect

ON_BEHALF_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"
ASYMMETRIC = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"]
_REGISTRY = JWSRegistry(algorithms=ASYMMETRIC, strict_check_header=False)
_HEADER_TYPES = ("jwt", "at+jwt", "application/at+jwt")


class OutsideExchange(Frozen):
    """Identity publishes this, so that every service agrees on it."""

    issuer: str
    dialect: Dialect
    user_claim: str
    scopes: dict[str, str] = Field(default_factory=dict)
    issuers: dict[str, str] = Field(default_factory=dict, exclude_if=lambda given: not given)
    assistant_audience: str

    def issuer_for(self, audience: str) -> str:
        return self.issuers.get(audience, self.issuer)

    def has_issued(self, token: str, audience: str) -> bool:
        """Raises for a token that is the provider's, and cannot be taken because of how it is set up."""
        claimed = str(unverified(token).get("iss")).rstrip("/")
        if claimed == self.issuer_for(audience):
            return True
        if self.dialect == "entra" and claimed.startswith("https://sts.windows.net/"):
            raise Unauthenticated(
                f"The token is in the provider's version 1, which names another issuer. In the manifest of {audience}, "
                "set requestedAccessTokenVersion to 2."
            )
        if claimed in (self.issuer, *self.issuers.values()):
            raise Unauthenticated(
                f"Tokens for {audience} come from {self.issuer_for(audience)}, and this one does not."
            )
        return False


def naming_claim(dialect: Dialect | None, configured: str, claims: JsonObject) -> str:
    """Where `sub` differs from one application to the next, it would make each hop another user."""
    return "oid" if dialect == "entra" and configured == "sub" and "oid" in claims else configured


def exchange_form(outside: OutsideExchange, token: str, audience: str, scopes: Collection[str]) -> dict[str, str]:
    extra = outside.scopes.get(audience, "").split()
    if outside.dialect == "entra":
        asked = [*(f"{audience}/{scope}" for scope in sorted(scopes)), *extra] or [f"{audience}/.default"]
        form = {"grant_type": ON_BEHALF_GRANT, "assertion": token, "requested_token_use": "on_behalf_of"}
        return form | {"scope": " ".join(asked)}
    # `resource` is never sent: some providers refuse it.
    form = {"grant_type": EXCHANGE_GRANT, "subject_token": token, "subject_token_type": ACCESS_TOKEN_TYPE}
    form |= {"audience": audience} | ({"scope": " ".join([*sorted(scopes), *extra])} if scopes or extra else {})
    return form | ({"requested_token_type": JWT_TOKEN_TYPE} if outside.dialect == "zitadel" else {})


def credentials_form(outside: OutsideExchange, audience: str) -> dict[str, str]:
    named = {"scope": f"{audience}/.default"} if outside.dialect == "entra" else {"audience": audience}
    return {"grant_type": "client_credentials", **named}


def claim_at(claims: JsonObject, path: str) -> Any:
    """A claim by its whole name, which may hold dots, or else by its path."""
    if path in claims:
        return claims[path]
    first, _, rest = path.partition(".")
    return claim_at(claims[first], rest) if rest and isinstance(claims.get(first), dict) else None


def values_of(claim: object) -> list[str]:
    """A claim that is one value, a list, or a mapping whose keys are the values."""
    listed = claim if isinstance(claim, list | dict) else [] if claim is None else [claim]
    return [str(each) for each in listed]


def scopes_in(claims: JsonObject) -> list[str]:
    return " ".join(values_of(claims.get("scope", claims.get("scp")))).split()


def read_outside_token(token: str, keys: KeySet, outside: OutsideExchange, audience: str) -> Claims:
    """Only what is listed here is taken from it. So it can never stand for an approval."""
    decoded = signed(token, keys, _REGISTRY)
    said, user = (
        decoded.claims,
        claim_at(decoded.claims, naming_claim(outside.dialect, outside.user_claim, decoded.claims)),
    )
    client = next((said[name] for name in ("client_id", "azp", "cid", "appid") if said.get(name)), None)
    is_id_token = "at_hash" in said or said.get("typ") in ("ID", "Refresh", "Logout") or said.get("token_use") == "id"
    if is_id_token or client is None or str(decoded.header.get("typ", "jwt")).lower() not in _HEADER_TYPES:
        raise Unauthenticated("The token is not an access token.")
    if str(said.get("iss")).rstrip("/") != outside.issuer_for(audience):
        raise Unauthenticated("The token comes from another issuer.")
    if audience not in values_of(said.get("aud")):
        raise Unauthenticated(f"The token is not addressed to {audience}.")
    if "cnf" in said:
        raise Unauthenticated("The token is bound to a key, and only bearer tokens are taken.")
    service = _is_a_clients_own(said, str(client))
    # A person holds only the assistant's token. Any other was exchanged, whether or not it says by whom.
    acts = "act" in said or (audience != outside.assistant_audience and not service)
    try:
        claims = Claims(
            iss=outside.issuer_for(audience),
            sub=str(user) if isinstance(user, int) else user,
            aud=audience,
            exp=said["exp"],
            iat=said.get("nbf", said.get("iat", int(time.time()))),
            jti=str(said.get("jti", said.get("uti", ""))),
            client_id=str(client),
            scope=" ".join(scopes_in(said)),
            act=Actor(sub=str(client)) if acts else None,
            service=service,
            outside=said,
        )
    except (KeyError, ValidationError):
        raise Unauthenticated(f"The token lacks an expiry, or the claim {outside.user_claim}.") from None
    check_times(claims)
    return claims


def _is_a_clients_own(said: JsonObject, client: str) -> bool:
    return (
        said.get("sub") in (client, f"client:{client}", f"{client}@clients")
        or said.get("idtyp") == "app"
        or ("tid" in said and "scp" not in said)
        or str(said.get("preferred_username")).startswith("service-account-")
    )
