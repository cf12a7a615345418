import httpx
import pytest
from authlib.integrations.httpx_client import OAuth2Client
from joserfc import jwt
from joserfc.jwk import KeySet

from harness.tokens import claims_of, issued, through_assistant
from locum.contract.oauth import ACCESS_TOKEN_TYPE, EXCHANGE_GRANT


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_stock_client_discovers_exchanges_and_verifies(library, method):
    found = httpx.get(library.url("identity") + "/.well-known/openid-configuration", trust_env=False).json()
    with OAuth2Client(*library.credentials("assistant"), token_endpoint_auth_method=method, trust_env=False) as client:
        token = client.fetch_token(
            found["token_endpoint"],
            grant_type=EXCHANGE_GRANT,
            subject_token=library.token("ada", "assistant"),
            subject_token_type=ACCESS_TOKEN_TYPE,
            audience="desk",
        )
    keys = library.http.get(found["jwks_uri"]).json()
    claims = jwt.decode(token["access_token"], KeySet.import_key_set(keys), ["ES256"]).claims
    assert (claims["iss"], claims["aud"], token["issued_token_type"]) == (found["issuer"], "desk", ACCESS_TOKEN_TYPE)
    assert all("d" not in key for key in keys["keys"])


def test_a_resource_url_stands_for_its_audience(library):
    subject = through_assistant(library, "ada", "desk")
    token = issued(library.exchange("desk", subject, "", resource=library.url("records") + "/mcp"))
    assert claims_of(token)["aud"] == "records"
    assert library.exchange("desk", subject, "", resource="https://elsewhere.test").json()["error"] == "invalid_target"


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"audience": ["desk", "llm"]}, "invalid_target"),
        ({"audience": ""}, "invalid_request"),
        ({"subject_token": "nonsense"}, "invalid_request"),
        ({"subject_token_type": "urn:ietf:params:oauth:token-type:id_token"}, "invalid_request"),
        ({"actor_token": "x"}, "invalid_request"),
        ({"turn_id": "a b\n"}, "invalid_request"),
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"grant_type": 'é"\\'}, "unsupported_grant_type"),
    ],
)
def test_a_malformed_exchange_gets_the_oauth_error(library, change, error):
    form = {"grant_type": EXCHANGE_GRANT, "subject_token_type": ACCESS_TOKEN_TYPE, "audience": "desk"}
    form |= {"subject_token": library.token("ada", "assistant")} | change
    refused = library.send("POST", "identity", "/token", data=form, auth=library.credentials("assistant"))
    assert (refused.status_code, refused.json()["error"]) == (400, error)


def test_one_clients_secret_is_no_good_for_another(library):
    stolen = ("desk", library.credentials("assistant")[1])
    refused = library.send("POST", "identity", "/token", data={"grant_type": "client_credentials"}, auth=stolen)
    assert (refused.status_code, refused.json()["error"]) == (401, "invalid_client")


def test_the_catalogue_needs_a_client_and_lists_typed_skills(library):
    assert library.send("GET", "identity", "/v1/catalogue").status_code == 401
    [desk] = library.send("GET", "identity", "/v1/catalogue", auth=library.credentials("assistant")).json()["agents"]
    assert desk["skills"][0]["arguments"]["properties"]["loan"]["pattern"] == r"^L-\d{4}$"


def test_a_client_learns_rights_only_from_a_token_addressed_to_it(library):
    def rights(audience):
        asked = {"subject_token": library.token("ada", audience)}
        return library.send("POST", "identity", "/v1/rights", json=asked, auth=library.credentials("desk"))

    assert rights("desk").json()["scopes"] == ["loans:read"]
    assert rights("assistant").status_code == 403


def exchanges(estate, client, subject, *audiences, **more):
    asked = {"subject_token": subject, "audiences": audiences, "turn_id": "together", **more}
    return estate.send("POST", "identity", "/v1/exchanges", json=asked, auth=estate.credentials(client))


def test_exchanges_in_one_request_give_what_each_would_alone_and_are_each_audited(bank, account):
    person, turn = bank.token("eve", "assistant"), f"wave-{account}"
    found = exchanges(bank, "assistant", person, "teller", "llm", "vault", "approvals", "teller", turn_id=turn).json()
    assert (list(found["tokens"]), found["rights"]["scopes"]) == (["teller", "llm"], ["accounts:read"])
    log = bank.send("GET", "identity", "/v1/audit", bank.token("gus", "identity"), params={"turn_id": turn}).json()
    assert [(each["event"], each["user"], each["details"]["audience"]) for each in log["entries"]] == [
        ("exchanged", "eve", "teller"),
        ("exchanged", "eve", "llm"),
    ]
    for audience, given in found["tokens"].items():
        alone = claims_of(issued(bank.exchange("assistant", person, audience, turn_id=turn)))
        differ = dict.fromkeys(("jti", "iat", "exp"))
        assert claims_of(given["access_token"]) | differ == alone | differ


def test_exchanges_in_one_request_need_the_clients_own_subject_and_keep_a_dry_run(bank):
    person = bank.token("ada", "assistant")
    assert exchanges(bank, "teller", person, "vault").status_code == 403
    dry = exchanges(bank, "assistant", person, "teller", dry_run=True).json()["tokens"]["teller"]["access_token"]
    onward = claims_of(exchanges(bank, "teller", dry, "vault").json()["tokens"]["vault"]["access_token"])
    assert (onward["dry_run"], onward["scope"]) == (True, "accounts:read")
