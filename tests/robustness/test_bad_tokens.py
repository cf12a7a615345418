"""Each kind of bad token, on every route that is not public."""

import json
import time
from base64 import urlsafe_b64encode

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from harness.backends import run_sql
from harness.routes import SERVICES, audience_of, routes
from harness.tokens import claims_of

PUBLIC = ("/healthz", "/readyz", "/metrics", "/.well-known/", "/jwks", "/v1/estate", "/v1/wake", "/revoke", "/token")
PUBLIC += ("/register",)


def forged(estate, audience):
    """With identity's own key, so that each is wrong in one way only."""
    [(stored,)] = run_sql(estate, "services/identity", "SELECT CAST(jwk AS TEXT) FROM signing_keys")
    key, good = ECKey.import_key(json.loads(stored)), claims_of(estate.token("gus", audience))

    def signed(by=key, header=None, **changes):
        return jwt.encode({"alg": "ES256", "typ": "at+jwt", "kid": key.kid} | (header or {}), good | changes, by)

    plain = (
        urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=")
        for each in ({"alg": "none", "typ": "at+jwt"}, good)
    )
    return {
        "good": signed(),
        "expired": signed(exp=int(time.time()) - 1),
        "unsigned": ".".join([*plain, ""]),
        "another's signature": signed(ECKey.generate_key("P-256")),
        "the public key as a secret": signed(OctKey.import_key(key.as_dict()["x"]), {"alg": "HS256"}),
        "wrong issuer": signed(iss="https://elsewhere.example"),
        "wrong audience": signed(aud="elsewhere"),
        "wrong type": signed(header={"typ": "JWT"}),
        "empty": "",
    }


@pytest.mark.parametrize("service", SERVICES)
def test_every_route_refuses_every_kind(target, service):
    guarded, tokens = [each for each in routes(target, service) if not each[1].startswith(PUBLIC)], {}
    wrong, admitted = [], 0
    for method, path in guarded:
        if (audience := audience_of(target, service, path)) not in tokens:
            tokens[audience] = forged(target, audience)
        for kind, token in tokens[audience].items():
            if kind != "good" or method == "GET" or path == "/mcp":
                status = target.send(method, service, path, token, json={}).status_code
                admitted += kind == "good" and status != 401
                wrong += [(method, path, kind, status)] if kind != "good" and status != 401 else []
    assert (wrong, admitted > 0) == ([], True)


def test_no_kind_is_taken_as_a_subject_token(target):
    for kind, token in forged(target, "assistant").items():
        rights = {"json": {"subject_token": token}, "auth": target.credentials("assistant")}
        replies = target.exchange("assistant", token, "teller"), target.send("POST", "identity", "/v1/rights", **rights)
        several = rights | {"json": rights["json"] | {"audiences": ["teller"], "turn_id": "t"}}
        replies += (target.send("POST", "identity", "/v1/exchanges", **several),)
        assert [each.status_code for each in replies] == ([200] * 3 if kind == "good" else [400, 403, 403]), kind
