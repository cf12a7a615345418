"""Sign-in at an independent OpenID provider: npm's oidc-provider."""

import subprocess

import httpx
import pytest

from harness.approvals import bank_file
from harness.backends import running_estate
from harness.browser import REDIRECT, Visit, alert, query_of, submit
from harness.servers import listening, node_script
from harness.tokens import claims_of
from locum.testing import free_ports


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder, first = tmp_path_factory.mktemp("federated"), free_ports()
    provider = {
        "issuer": f"http://127.0.0.1:{first + 49}",
        "client_id": "locum",
        "secret_env": "COMPANY_SECRET",
        "scopes": ["openid", "profile"],
        "user_claim": "nickname",
        "roles": {"tellers": "clerk", "savers": ["saver"]},
        "attributes": {"account": "bank.account"},
    }
    file = bank_file(folder, lambda settings: settings.update(identity={"providers": {"company": provider}}))
    command = [*node_script("provider.mjs"), first + 49, f"http://127.0.0.1:{first + 1}/providers/company/callback"]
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
    assert "needs the attribute account" in alert(through_the_provider(Visit(estate), "u-5"))


@pytest.mark.parametrize("account", ["u-3", "u-4"])
def test_a_name_that_is_anothers_does_not_sign_in(estate, account):
    ask_as(estate, "u-1", "hello")
    assert "belongs to another account" in alert(through_the_provider(Visit(estate), account))


def test_the_providers_reply_is_good_only_in_the_browser_that_began(estate):
    back = through_the_provider(Visit(estate), "u-1", until="/providers/company/callback").headers["location"]
    with httpx.Client(trust_env=False) as other:
        assert "another browser" in alert(other.get(back))
        other.get(Visit(estate).url.replace("/authorize", "/providers/company"))
        assert "another browser" in alert(other.get(back))
