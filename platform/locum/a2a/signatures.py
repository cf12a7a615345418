"""Verify the signature on an agent's card (A2A 1.0, section 8.4)."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress

import jwt
from a2a.utils.signing import SignatureVerificationError, create_signature_verifier
from joserfc.jwk import import_key

from locum.a2a.card import fetch_json, parse_card
from locum.auth.dialects import ASYMMETRIC
from locum.contract.action import canonical
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, InvalidInput
from locum.service.http import AsyncClient

MAX_SIGNATURES = 4


async def signer_of(
    card: JsonObject, http: AsyncClient, *, required: str | None, fallback: str, allows: Callable[[str], bool]
) -> str | None:
    """The thumbprint of the key that signed it, or None for a card without a signature.

    The keys are those at `required`; or else at the signature's `jku`; or else at `fallback`.
    """
    if not (signatures := parse_card(card).signatures):
        if required:
            raise InvalidAnswer("The card is not signed, and its entry names the keys that it must be signed with.")
        return None
    for signature in signatures[:MAX_SIGNATURES]:
        with suppress(ValueError, TypeError, KeyError, AttributeError, jwt.PyJWTError):
            header = json.loads(urlsafe_b64decode(signature.protected + "=="))
            if not allows(url := required or header.get("jku") or fallback):
                raise InvalidAnswer("The keys of the card's signature are on a host that the estate does not allow.")
            for key in (await fetch_json(http, url))["keys"]:
                named = key.get("kid") == header.get("kid") and header["alg"] in ASYMMETRIC
                if named and _holds(card, signature.protected, signature.signature, jwt.PyJWK(key, header["alg"])):
                    return import_key(key).thumbprint()
    raise InvalidAnswer("The card's signature does not match its content and its keys.")


def _holds(card: JsonObject, protected: str, signature: str, key: jwt.PyJWK) -> bool:
    """Some sign the card as the SDK reads it, and others the JSON that they serve."""
    with suppress(SignatureVerificationError):
        create_signature_verifier(lambda _kid, _jku: key, [key.algorithm_name])(parse_card(card))
        return True
    with suppress(jwt.PyJWTError, InvalidInput):
        content = canonical({name: value for name, value in card.items() if name != "signatures"})
        payload = urlsafe_b64encode(content).decode().rstrip("=")
        jwt.PyJWS().decode(f"{protected}.{payload}.{signature}", key, [key.algorithm_name])
        return True
    return False
