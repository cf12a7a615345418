"""Sign-in at an independent OpenID provider: npm's oidc-provider."""

import json
import subprocess

import httpx
import pytest

from harness.approvals import bank_file
from harness.backends import run_sql, running_estate
from harness.browser import REDIRECT, Visit, alert, query_of, refresh, submit
from harness.command import locum, locum_json
from harness.servers import listening, node_script
from harness.tokens import claims_of
from locum import LocumError
from locum.estate.file import load_estate
from locum.launch.checks import estate_warnings
from locum.testing import free_ports

PEOPLE = {
    "u-1": {"nickname": "ivy", "name": "Ivy", "groups": ["tellers", "choir"]},
    "u-2": {"nickname": "jo", "groups": ["savers"], "bank": {"account": 7001}},
    "u-3": {"nickname": "gus", "groups": ["tellers"]},
    "u-4": {"nickname": "ivy", "groups": ["tellers"]},
    "u-5": {"nickname": "kit", "groups": ["savers"]},
}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return tmp_path_factory.mktemp("people")


@pytest.fixture(scope="module")
def describe(people):
    """Set what the provider says of an account."""
    return lambda account, **claims: (people / f"{account}.json").write_text(json.dumps(claims))


@pytest.fixture(scope="module")
def estate(tmp_path_factory, people, describe):
    for account, claims in PEOPLE.items():
        describe(account, **claims)
    folder, first = tmp_path_factory.mktemp("federated"), free_ports()
    provider = {
        "issuer": f"http://127.0.0.1:{first + 49}",
        "client_id": "locum",
        "secret_env": "COMPANY_SECRET",
        "scopes": ["openid", "profile"],
        "user_claim": "nickname",
        "roles": {"tellers": "clerk", "savers": ["saver"], "it": "auditor"},
        "attributes": {"account": "bank.account"},
    }
    file = bank_file(folder, lambda settings: settings.update(identity={"providers": {"company": provider}}))
    command = [
        *node_script("provider.mjs"),
        first + 49,
        f"http://127.0.0.1:{first + 1}/providers/company/callback",
        people,
    ]
    with pytest.MonkeyPatch.context() as patch, listening(first + 49, *command, stderr=subprocess.DEVNULL):
        patch.setenv("COMPANY_SECRET", "the provider's secret")
        with running_estate(file, folder / "home", port=first) as running:
            yield running


def follow(http, response, until):
    while response.is_redirect and until not in response.headers["location"]:
        response = http.get(response.url.join(response.headers["location"]))
    return response


def through_the_provider(visit, account, until=REDIRECT):
    with httpx.Client(trust_env=False) as http:
        assert "Continue with company" in http.get(visit.url).text
        page = follow(http, http.get(visit.url.replace("/authorize", "/providers/company")), until)
        consent = follow(http, submit(http, page, login=account, password="any"), until)
        return follow(http, submit(http, consent), until)


def ask_as(estate, account, message):
    visit = Visit(estate)
    token = visit.redeem(query_of(through_the_provider(visit, account))["code"]).json()["access_token"]
    return claims_of(token)["sub"], estate.send(
        "POST", "assistant", "/v1/turns", token, json={"message": message}
    ).json()


def test_claims_become_roles(estate):
    user, result = ask_as(estate, "u-1", "state of 7002")
    assert (user, result["status"]) == ("ivy", "answered")
    settings = {"name": "Ivy", "provider": "company", "subject": "u-1", "provider_roles": ["clerk"]}
    assert estate.administer("GET", "/v1/users/ivy")["settings"] == settings


def test_claims_become_the_attributes_that_limit_a_role(estate):
    assert ask_as(estate, "u-2", "state of 7002")[1]["message"] == "There is no account 7002."
    assert ask_as(estate, "u-2", "state of 7001")[1]["answers"][0]["reason"] is None


def test_a_limited_role_without_its_attribute_does_not_sign_in(estate):
    said = alert(through_the_provider(Visit(estate), "u-5"))
    assert "needs the attribute account, and the provider gave no single value for the claim bank.account" in said
    refused = estate.administer("GET", "/v1/audit?event=refused")["entries"][-1]
    assert (refused["user"], refused["details"]["reason"]) == (None, said)


def test_someone_who_is_demoted_and_then_refused_keeps_no_role_sign_in_or_key(estate, describe):
    describe("u-6", nickname="lee", groups=["tellers", "it"])
    visit = Visit(estate)
    tokens = visit.redeem(query_of(through_the_provider(visit, "u-6"))["code"], audience="identity").json()
    made = estate.send("POST", "identity", "/v1/personal-keys", tokens["access_token"], json={"label": "a"})
    assert estate.send("GET", "console", "/v1/models", made.json()["key"]).status_code == 200

    describe("u-6", nickname="lee", groups=["tellers", "savers"])
    assert "needs the attribute account" in alert(through_the_provider(Visit(estate), "u-6"))
    assert estate.administer("GET", "/v1/users/lee")["settings"]["provider_roles"] == ["clerk"]
    assert estate.send("GET", "identity", "/v1/account", tokens["access_token"]).status_code == 401
    assert refresh(estate, tokens["refresh_token"]).json()["error"] == "invalid_grant"
    assert estate.send("GET", "console", "/v1/models", made.json()["key"]).status_code == 401
    assert (
        estate.administer("GET", "/v1/audit?event=refused&user=lee")["entries"][0]["details"]["provider"] == "company"
    )


def test_someone_whom_the_provider_renames_stays_the_same_user(estate, describe):
    describe("u-7", nickname="max", groups=["tellers"])
    ask_as(estate, "u-7", "hello")
    describe("u-7", nickname="maxine", groups=["tellers"])
    assert ask_as(estate, "u-7", "hello")[0] == "max"
    estate.administer("PATCH", "/v1/users/max", set={"disabled": True})
    assert "is disabled" in alert(through_the_provider(Visit(estate), "u-7"))


def test_an_admin_cannot_set_what_the_next_sign_in_would_undo(estate):
    ask_as(estate, "u-1", "hello")
    with pytest.raises(LocumError, match=r"from the provider's claim bank\.account"):
        estate.administer("PATCH", "/v1/users/ivy", set={"attributes": {"account": "7002"}})


def test_an_absent_roles_claim_is_logged_with_those_that_came(estate, describe, caplog):
    describe("u-8", nickname="nat")
    assert ask_as(estate, "u-8", "state of 7001")[1]["status"] == "forbidden"
    assert "company gave no claim groups for 'nat'; it gave [" in caplog.text


def test_check_warns_of_a_provider_that_nobody_could_use(tmp_path):
    provider = {"issuer": "https://login.test", "roles": {"savers": "saver"}, "attributes": {"number": "account"}}
    file = bank_file(tmp_path, lambda settings: settings.update(identity={"providers": {"company": provider}}))
    warned = " ".join(estate_warnings(load_estate(file)))
    assert ("has no client_id" in warned, "`attributes: {account: CLAIM}`" in warned) == (True, True)


def test_doctor_reaches_the_provider(estate):
    checks = locum_json("doctor", "--home", estate.home.path)["checks"]
    assert [each["ok"] for each in checks if each["hop"] == "identity > the provider company"] == [True]
    assert "that needs an admin" in locum("doctor", "--as", "ada", "--home", estate.home.path).stderr


@pytest.mark.parametrize("account", ["u-3", "u-4"])
def test_a_name_that_is_anothers_does_not_sign_in(estate, account):
    ask_as(estate, "u-1", "hello")
    assert "belongs to another account" in alert(through_the_provider(Visit(estate), account))
    assert estate.administer("GET", "/v1/audit?event=refused")["entries"][-1]["user"] is None


def test_an_account_that_two_users_have_does_not_sign_in(estate, describe):
    describe("u-9", nickname="old")
    for name in ("old", "new"):
        estate.administer("POST", "/v1/users", name=name, settings={"provider": "company", "subject": "u-9"})
    assert "Several users" in alert(through_the_provider(Visit(estate), "u-9"))


def test_the_providers_reply_is_good_only_in_the_browser_that_began(estate):
    back = through_the_provider(Visit(estate), "u-1", until="/providers/company/callback").headers["location"]
    with httpx.Client(trust_env=False) as other:
        assert "another browser" in alert(other.get(back))
        other.get(Visit(estate).url.replace("/authorize", "/providers/company"))
        assert "another browser" in alert(other.get(back))


def test_signing_out_at_the_provider_ends_that_sign_in_here_and_no_other(estate, describe):
    describe("u-20", nickname="uma", groups=["tellers"])
    elsewhere, visit = Visit(estate), Visit(estate)
    other = elsewhere.redeem(query_of(through_the_provider(elsewhere, "u-20"))["code"]).json()
    with httpx.Client(trust_env=False) as http:
        page = follow(http, http.get(visit.url.replace("/authorize", "/providers/company")), REDIRECT)
        consent = follow(http, submit(http, page, login="u-20", password="any"), REDIRECT)
        tokens = visit.redeem(query_of(follow(http, submit(http, consent), REDIRECT))["code"]).json()
        submit(http, http.get(page.url.join("/session/end")), logout="yes")
    assert [refresh(estate, each["refresh_token"]).status_code for each in (tokens, other)] == [400, 200]
    for forged in ("junk", other["access_token"]):
        assert (
            estate.send("POST", "identity", "/providers/company/logout", data={"logout_token": forged}).status_code
            == 400
        )


def test_a_key_of_the_providers_user_needs_a_recent_sign_in(estate, describe):
    describe("u-21", nickname="val", groups=["tellers"])
    ask_as(estate, "u-21", "help")
    made = estate.send(
        "POST", "identity", "/v1/personal-keys", estate.token("val", "identity"), json={"label": "Laptop"}
    )

    def used():
        return estate.send("GET", "console", "/v1/models", made.json()["key"])

    assert used().status_code == 200
    run_sql(estate, "services/identity", "UPDATE tenures SET signed_in_at = signed_in_at - 15 * 86400")
    assert "rests until you sign in" in used().text
    ask_as(estate, "u-21", "help")
    assert used().status_code == 200
