"""A client that has a public key proves itself with assertions, and with nothing else."""

import time
from contextlib import closing
from dataclasses import replace
from uuid import uuid4

import pytest
from authlib.oauth2.rfc7523 import private_key_jwt_sign
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey

from harness import bank as banking
from harness.approvals import bank_file, proposed
from harness.backends import running_estate
from harness.servers import served
from locum import LocumError
from locum.contract.oauth import ASSERTION_TYPE
from locum.estate.home import derive_secret
from locum.service.database import Database
from locum.service.setup import ClientCredentials, Member
from locum.specialist import host

KEY = ECKey.generate_key("P-256")
PUBLIC = KEY.as_pem(private=False).decode()


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")

    def without_agents(estate):
        del estate["agents"], estate["tool_servers"]["vault"]["writes"]["unruled"]

    file, client = bank_file(folder, without_agents), ClientCredentials("teller", key=KEY.as_pem(private=True).decode())
    with running_estate(file, folder / "home") as estate, closing(Database(folder / "teller.db")) as database:
        host.prepare(database)
        member = Member("teller", "", estate.url("identity"), client=client)
        with served(lambda url: host.build(replace(member, url=url), banking.teller, database)) as url:
            rights = {"tool_servers": ["vault"], "scopes": ["accounts:read", "accounts:write"]}
            added = estate.administer(
                "POST", "/v1/agents", name="teller", settings={"url": url, "public_key": PUBLIC, **rights}
            )
            assert added["client_secret"] is None
            yield estate


def assertion(estate, key=KEY, alg="ES256", **changes):
    claims = {
        "iss": "teller",
        "sub": "teller",
        "aud": estate.url("identity"),
        "exp": time.time() + 60,
        "jti": uuid4().hex,
    }
    return jwt.encode({"alg": alg}, {name: value for name, value in (claims | changes).items() if value}, key)


def status_with(estate, signed):
    form = {"grant_type": "client_credentials", "client_assertion_type": ASSERTION_TYPE, "client_assertion": signed}
    return estate.send("POST", "identity", "/token", data=form).status_code


def test_a_specialist_with_no_secret_completes_an_approved_write(keyed, account):
    assert keyed.approve(proposed(keyed, f"deposit 5 into {account}")).state == "executed"
    assert banking.entries(keyed, account) == ["5"]


def test_another_librarys_assertion_is_good_once(keyed):
    signed = private_key_jwt_sign(KEY, "teller", keyed.url("identity") + "/token", alg="ES256")
    assert [status_with(keyed, signed) for _ in range(2)] == [200, 400]


@pytest.mark.parametrize(
    "wrong",
    [
        {"key": ECKey.generate_key("P-256")},
        {"key": RSAKey.generate_key(2048), "alg": "RS256"},
        {"key": OctKey.import_key(PUBLIC.split("\n")[1]), "alg": "HS256"},
        {"aud": "https://elsewhere.example"},
        {"exp": 1},
        {"exp": 2**40},
        {"exp": "soon"},
        {"jti": None},
        {"iss": "assistant"},
        {"iss": "assistant", "sub": "assistant"},
    ],
    ids=lambda wrong: "-".join(wrong),
)
def test_a_wrong_assertion_is_refused(keyed, wrong):
    assert status_with(keyed, assertion(keyed, **wrong)) in (400, 401)
    header = {"Authorization": f"Client-Assertion {assertion(keyed, **wrong)}"}
    assert keyed.send("GET", "identity", "/v1/catalogue", headers=header).status_code == 401


def test_its_secret_no_longer_works_and_a_private_key_is_not_taken(keyed):
    secret = derive_secret(keyed.home.root_secret(), "teller")
    assert keyed.send("GET", "identity", "/v1/catalogue", auth=("teller", secret)).status_code == 401
    with pytest.raises(LocumError, match="give a public key in PEM"):
        keyed.administer("PATCH", "/v1/agents/teller", set={"public_key": KEY.as_pem(private=True).decode()})
