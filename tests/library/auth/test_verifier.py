import asyncio
import time
from base64 import urlsafe_b64encode
from contextlib import aclosing

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey

from locum.auth.provider import REFETCH_SECONDS, Provider
from locum.auth.verifier import Verifier
from locum.contract.errors import Unauthenticated
from locum.service.http import Pool
from locum.testing import mocked_network

ISSUER = "https://id.test"
KEY, NEXT_KEY, STRANGE_KEY = (ECKey.generate_key("P-256", auto_kid=True) for _ in range(3))


def token(key=KEY, header=None, **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "sub": "ada", "aud": "desk", "iat": now, "exp": now + 600, "jti": "1", "client_id": "c"}
    return jwt.encode({"alg": "ES256", "typ": "at+jwt", "kid": key.kid, **(header or {})}, claims | changes, key)


def with_verifier(test):
    async def run():
        keys, clock = [KEY], [0]
        with mocked_network() as network:
            found = {"issuer": ISSUER, "token_endpoint": f"{ISSUER}/token", "jwks_uri": f"{ISSUER}/jwks"}
            network.get(f"{ISSUER}/.well-known/openid-configuration").respond(json=found)
            jwks = network.get(f"{ISSUER}/jwks")
            jwks.side_effect = lambda _: httpx.Response(200, json=KeySet(keys).as_dict(private=False))
            async with aclosing(Pool()) as pool:
                await test(Verifier(Provider(ISSUER, pool.client), "desk", clock=lambda: clock[0]), keys, clock, jwks)

    asyncio.run(run())


REFUSED = {
    "expired": lambda: token(exp=int(time.time()) - 1),
    "not yet valid": lambda: token(iat=int(time.time()) + 300),
    "other issuer": lambda: token(iss="https://other.test"),
    "other audience": lambda: token(aud="records"),
    "two audiences": lambda: token(aud=["desk", "records"]),
    "id token": lambda: token(header={"typ": "JWT"}),
    "service token": lambda: token(service=True),
    "other key": lambda: token(STRANGE_KEY, {"kid": KEY.kid}),
    "symmetric": lambda: token(OctKey.import_key("k" * 32), {"alg": "HS256", "kid": KEY.kid}),
    "unsigned": lambda: (
        urlsafe_b64encode(b'{"alg":"none","typ":"at+jwt"}').decode().rstrip("=") + f".{token().split('.')[1]}."
    ),
    "not a token": lambda: "é.é.é",
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_bad_token_is_refused(kind):
    async def test(verifier, *_):
        assert (await verifier.verify(token())).user == "ada"
        with pytest.raises(Unauthenticated):
            await verifier.verify(REFUSED[kind]())

    with_verifier(test)


def test_an_unknown_key_is_fetched_once_and_then_not_for_a_while():
    async def test(verifier, keys, clock, jwks):
        await verifier.verify(token())
        for _ in range(5):
            with pytest.raises(Unauthenticated):
                await verifier.verify(token(STRANGE_KEY))
        assert jwks.call_count == 2
        keys.append(NEXT_KEY)
        clock[0] += REFETCH_SECONDS + 1
        assert (await verifier.verify(token(NEXT_KEY))).user == "ada"
        assert jwks.call_count == 3

    with_verifier(test)
