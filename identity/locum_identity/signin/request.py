"""An authorization request (RFC 6749 section 4.1.1), which must use PKCE (RFC 7636)."""

import re
from urllib.parse import urlencode

from starlette.datastructures import ImmutableMultiDict

from locum.contract.base import Frozen
from locum.contract.errors import InvalidInput
from locum_identity.registry.entries import Registry

MAX_VALUE = 512


class Authorizing(Frozen):
    client_id: str
    redirect_uri: str
    response_type: str = ""
    code_challenge: str = ""
    code_challenge_method: str = ""
    scope: str = ""
    state: str = ""
    nonce: str = ""
    audience: str = ""
    resource: str = ""
    prompt: str = ""

    @property
    def query(self) -> str:
        return urlencode(self.model_dump(exclude_defaults=True))

    def back(self, issuer: str, **result: str) -> str:
        """Where the browser goes with the result. RFC 9207 adds the issuer."""
        query = urlencode(result | ({"state": self.state} if self.state else {}) | {"iss": issuer})
        return f"{self.redirect_uri}{'&' if '?' in self.redirect_uri else '?'}{query}"

    @property
    def refusal(self) -> dict[str, str] | None:
        if self.response_type != "code":
            return {"error": "unsupported_response_type"}
        if self.code_challenge_method != "S256" or not re.fullmatch(r"[\w-]{43}", self.code_challenge, re.ASCII):
            return {"error": "invalid_request", "error_description": "Send a code_challenge, with the method S256."}
        return {"error": "login_required"} if self.prompt == "none" else None


def authorizing(registry: Registry, query: ImmutableMultiDict[str, str]) -> Authorizing:
    """Raises if the browser cannot safely be sent back, since the client or its redirect is not known."""
    if any(len(query.getlist(name)) > 1 or len(query.get(name, "")) > MAX_VALUE for name in Authorizing.model_fields):
        raise InvalidInput("A parameter of this sign-in is too long, or is given twice.")
    client = registry.clients.get(query.get("client_id", ""))
    if client is None or not client.check_grant_type("authorization_code"):
        raise InvalidInput("The program that sent you here is not one that people sign in to.")
    if not client.check_redirect_uri(query.get("redirect_uri", "")):
        raise InvalidInput("The program that sent you here named an address that is not registered for it.")
    return Authorizing.model_validate(dict(query))
