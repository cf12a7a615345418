"""The company's provider does the exchange: an independent RFC 8693 server, and a fake of each dialect."""

import os
import subprocess
import time
from base64 import b64decode
from urllib.parse import parse_qsl

import httpx
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from fastapi import FastAPI, Request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from starlette.responses import JSONResponse

from harness.approvals import bank_file
from harness.backends import running_estate
from harness.bank import entries
from harness.browser import query_of
from harness.command import locum_json
from harness.needs import ROOT
from harness.servers import installed, listening, served
from harness.wire import call_tool
from locum.auth.claims import unverified
from locum.auth.dialects import claim_at
from locum.contract.errors import Forbidden
from locum.estate.config.identity import IdentityProvider
from locum.estate.file import load_estate
from locum.launch.checks import estate_warnings
from locum.testing import free_ports
from locum_identity.signin.federation import with_roles

KEY = RSAKey.generate_key(2048, auto_kid=True)
SECRETS = {"ASSISTANT_SECRET": "one", "TELLER_SECRET": "two"}


def exchanging_at(issuer, dialect="standard", ids=("assistant", "teller"), **provider):
    def change(settings):
        exchange = {"provider": "company", "dialect": dialect}
        exchange |= (
            {"issuers": {each: f"{issuer}/{each}" for each in ("assistant", "teller", "vault", "llm")}}
            if dialect == "okta"
            else {}
        )
        settings["identity"] = {"providers": {"company": {"issuer": issuer, **provider}}, "exchange": exchange}
        settings["assistant"] = {"client_id": ids[0], "provider_secret_env": "ASSISTANT_SECRET"}
        settings["agents"]["teller"] |= {"client_id": ids[1], "provider_secret_env": "TELLER_SECRET"}
        del settings["tool_servers"]["vault"]["writes"]["unruled"]

    return change


def ask(estate, token, message, **more):
    return estate.send("POST", "assistant", "/v1/turns", token, json={"message": message, **more}).json()


def live(estate, file, token):
    environment = os.environ | {"LOCUM_TOKEN": token, "PYTHONPATH": str(ROOT / "tests")}
    return locum_json("check", file, "--live", "--home", estate.home.path, env=environment)


def test_an_independent_server_exchanges_each_hop_and_the_live_check_finds_that_it_is_lax(
    tmp_path, monkeypatch, account
):
    first = free_ports()
    issuer, grant = f"http://127.0.0.1:{first + 49}", "urn:ietf:params:oauth:grant-type:token-exchange"
    command = [installed("authgent/bin/authgent-server"), "run", "--host", "127.0.0.1", "--port", first + 49]
    options = {"cwd": tmp_path, "env": os.environ | {"AUTHGENT_SERVER_URL": issuer}, "stderr": subprocess.DEVNULL}
    with listening(first + 49, *command, **options), httpx.Client(base_url=issuer, trust_env=False) as http:
        agents = [
            http.post("/register", json={"client_name": name, "grant_types": [grant], "scope": scope}).json()
            for name, scope in (("assistant", ""), ("teller", "accounts:read"))
        ]
        back = {"redirect_uri": "http://127.0.0.1:1/back", "resource": "assistant"}
        asked = {
            "client_name": "portal",
            "grant_types": ["authorization_code"],
            "redirect_uris": [back["redirect_uri"]],
        }
        portal = http.post("/register", json=asked).json()
        challenge = {"code_challenge": create_s256_code_challenge("v" * 50), "code_challenge_method": "S256"}
        query = {"response_type": "code", "client_id": portal["client_id"], "state": "s", **back, **challenge}
        form = {"grant_type": "authorization_code", "code": query_of(http.get("/authorize", params=query))["code"]}
        credentials = (portal["client_id"], portal["client_secret"])
        token = http.post("/token", data=form | back | {"code_verifier": "v" * 50}, auth=credentials).json()[
            "access_token"
        ]
        for variable, agent in zip(SECRETS, agents, strict=True):
            monkeypatch.setenv(variable, agent["client_secret"])
        file = bank_file(tmp_path, exchanging_at(issuer, ids=[each["client_id"] for each in agents], everyone="clerk"))
        with running_estate(file, tmp_path / "home", port=first) as estate:
            assert ask(estate, token, f"state of {account}")["status"] == "answered"
            result, user = ask(estate, token, f"deposit 5 into {account}"), unverified(token)["sub"]
            approval = estate.approve(result["answers"][0]["approval_id"], user)
            assert (approval.state, approval.turn_id, entries(estate, account)) == (
                "executed",
                result["turn_id"],
                ["5"],
            )
            assert "exchanged" not in [each["event"] for each in estate.administer("GET", "/v1/audit")["entries"]]
            found = live(estate, file, token)
    assert found["error"]["code"] == "not_scopeless"
    assert {"asked": "vault, for the person's token", "outcome": "GRANTED", "ok": False} in found["live"]


class Company:
    """It holds to the exchange policy, and differs as each provider's documentation says."""

    def __init__(self, dialect):
        self.dialect, self.forms = dialect, []

    def token(self, audience, client, scopes=(), groups=("tellers",), **more):
        claims = {"iss": self.url, "sub": "ivy", "aud": audience, "exp": int(time.time()) + 300}
        claims |= {
            "keycloak": {
                "azp": client,
                "aud": [audience, "account"],
                "scope": " ".join(scopes),
                "realm_access": {"roles": groups},
            },
            "entra": {
                "sub": f"for-{audience}",
                "oid": more.get("sub", "ivy"),
                "azp": client,
                "tid": "t",
                "scp": " ".join(scopes) or "access_as_user",
                "roles": groups,
            },
            "okta": {"iss": f"{self.url}/{audience}", "cid": client, "scp": list(scopes), "groups": groups},
            "zitadel": {
                "client_id": client,
                "scope": " ".join(scopes),
                "urn:zitadel:iam:org:project:roles": {g: {} for g in groups},
            },
        }[self.dialect]
        return jwt.encode({"alg": "RS256", "kid": KEY.kid}, claims | more, KEY)

    def app(self, url):
        self.url, app = url, FastAPI()
        found = {"issuer": url, "token_endpoint": f"{url}/token", "jwks_uri": f"{url}/keys"}
        app.get("/.well-known/openid-configuration")(lambda: found)
        app.get("/keys")(lambda: KeySet([KEY]).as_dict(private=False))
        app.post("/token")(self.exchange)
        app.post("/{_server}/token")(self.exchange)

        @app.get("/{server}/.well-known/openid-configuration")
        def of_one_audience(server: str):
            return found | {"issuer": f"{url}/{server}", "token_endpoint": f"{url}/{server}/token"}

        return app

    async def exchange(self, request: Request):
        self.forms.append(form := dict(parse_qsl((await request.body()).decode())))
        scopes = form.get("scope", "").split()
        if self.dialect == "entra":
            client, subject = (
                form["client_id"],
                form.get("assertion") if form.get("requested_token_use") == "on_behalf_of" else None,
            )
            audience, scopes = (
                scopes[0].split("/")[0],
                [each.split("/")[1] for each in scopes if "/.default" not in each],
            )
        else:
            client = b64decode(request.headers["authorization"][6:]).decode().split(":")[0]
            subject, audience = form.get("subject_token"), form["audience"]
        allowed = {"assistant": ("teller", "llm"), "teller": ("vault", "llm")}[client]
        theirs = subject and client in unverified(subject)["aud"]
        theirs = theirs and (self.dialect != "okta" or request.url.path == f"/{audience}/token")
        if not theirs or "resource" in form or audience not in allowed or (scopes and audience != "vault"):
            return JSONResponse({"error": "invalid_target"}, 400)
        opaque = self.dialect == "zitadel" and not form.get("requested_token_type", "").endswith(":jwt")
        return {"access_token": "opaque" if opaque else self.token(audience, client, scopes), "expires_in": 300}


ROLES = {
    "keycloak": "realm_access.roles",
    "entra": "roles",
    "okta": "groups",
    "zitadel": "urn:zitadel:iam:org:project:roles",
}


@pytest.fixture(scope="module", params=ROLES)
def company(request, tmp_path_factory):
    fake, folder = Company(request.param), tmp_path_factory.mktemp(request.param)
    with pytest.MonkeyPatch.context() as patch, served(fake.app) as url:
        for variable, secret in SECRETS.items():
            patch.setenv(variable, secret)
        mapping = {"roles_claim": ROLES[request.param], "roles": {"tellers": "clerk"}}
        fake.file = bank_file(folder, exchanging_at(url, request.param, **mapping))
        with running_estate(fake.file, folder / "home") as fake.estate:
            yield fake


def test_a_turn_is_answered_and_the_live_check_passes(company):
    token = company.token("assistant", "portal")
    assert ask(company.estate, token, "state of 7001")["status"] == "answered"
    assert "accounts:read" in company.forms[-1]["scope"]
    assert "accounts:write" not in str(company.forms)
    found = live(company.estate, company.file, token)
    assert (found["ok"], len(found["live"]) > 8) == (True, True)


def test_roles_come_from_the_tokens_claims(company):
    assert (
        ask(company.estate, company.token("assistant", "portal", groups=["choir"]), "state of 7001")["status"]
        == "forbidden"
    )


def test_a_dry_run_stays_one_although_the_token_does_not_say_so(company):
    [answer] = ask(company.estate, company.token("assistant", "portal"), "deposit 5 into 7001", dry_run=True)["answers"]
    assert (answer["approval_id"], answer["reason"]) == (None, "dry_run")


def test_an_exchanged_token_without_act_is_not_taken_for_the_person(company):
    estate = company.estate
    assert estate.send("GET", "gateway", "/v1/usage", company.token("llm", "teller")).status_code == 403
    assert estate.send("GET", "identity", "/v1/approvals", company.token("approvals", "teller")).status_code == 401


@pytest.mark.parametrize("claims", [{"sub": "portal"}, {"at_hash": "x"}, {"aud": "other"}, {"exp": 1}, {"sub": "ada"}])
def test_a_clients_own_token_an_id_token_and_a_local_users_name_are_refused(company, claims):
    assert ask(company.estate, company.token("assistant", "portal", **claims), "state of 7001")["error"]["code"] in (
        "unauthenticated",
        "forbidden",
    )


def test_the_providers_token_can_never_stand_for_an_approval(company, account):
    arguments = {"account": account, "amount": "5"}
    bound = [{"approval_id": "a", "action": {"tool_server": "vault", "tool": "deposit", "arguments": arguments}}]
    token = company.token("vault", "teller", ["accounts:write"], authorization_details=bound)
    assert call_tool(company.estate, "vault", token, "deposit", **arguments)["error"]["code"] == "forbidden"
    assert entries(company.estate, account) == []


def test_a_new_name_at_the_provider_is_no_way_round_being_disabled(tmp_path, monkeypatch):
    for variable, secret in SECRETS.items():
        monkeypatch.setenv(variable, secret)
    fake = Company("okta")
    with served(fake.app) as url:
        file = bank_file(tmp_path, exchanging_at(url, "okta", user_claim="login", everyone="clerk"))
        with running_estate(file, tmp_path / "home") as estate:
            estate.administer("POST", "/v1/users", name="ivy", settings={"provider": "company", "subject": "ivy"})
            renamed = fake.token("assistant", "portal", login="iva")
            assert "knows you as ivy" in ask(estate, renamed, "state of 7001")["error"]["message"]
            estate.administer("PATCH", "/v1/users/ivy", set={"disabled": True})
            assert "is disabled" in ask(estate, renamed, "state of 7001")["error"]["message"]


def test_a_token_from_the_wrong_issuer_of_the_provider_is_refused_with_the_cause(company):
    wrong = {"entra": ("https://sts.windows.net/t/", "requestedAccessTokenVersion"), "okta": (company.url, "come from")}
    issuer, cause = wrong.get(company.dialect, ("https://other.test", "token"))
    assert cause in ask(company.estate, company.token("assistant", "portal", iss=issuer), "help")["error"]["message"]


def test_roles_are_found_in_the_access_token_and_too_many_groups_wipe_none():
    provider = IdentityProvider(issuer="https://a.test", roles_claim="realm_access.roles", roles={"tellers": "clerk"})

    def roles(sub):
        token = jwt.encode(
            {"alg": "RS256"}, {"iss": provider.issuer, "sub": sub, "realm_access": {"roles": ["tellers"]}}, KEY
        )
        return claim_at(with_roles(provider, {"sub": "ivy"}, token), provider.roles_claim)

    assert [roles("ivy"), roles("jo")] == [["tellers"], None]
    with pytest.raises(Forbidden, match="more groups than"):
        with_roles(
            provider.model_copy(update={"roles_claim": "groups"}), {"sub": "ivy", "_claim_names": {"groups": "a"}}, ""
        )


@pytest.mark.parametrize(
    ("dialect", "told"), [("keycloak", "write `audience: mine`"), ("okta", "identity.exchange.issuers")]
)
def test_the_check_says_what_a_provider_would_lack(tmp_path, dialect, told):
    def change(settings):
        exchanging_at("https://a.test", dialect, ids=("mine", "teller"))(settings)
        settings["identity"]["exchange"].pop("issuers", None)

    assert told in " ".join(estate_warnings(load_estate(bank_file(tmp_path, change))))
