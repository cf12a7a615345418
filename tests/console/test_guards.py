import re

import httpx
import pytest

from harness import town
from harness.approvals import bank_file, proposed
from harness.backends import running_estate
from harness.browser import submit
from harness.tripwires import files_with
from locum.testing import FakePeer, mocked_network


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    def change(settings):
        settings["identity"] = {"offer_users": True}
        settings["scopes"]["sky:read"] = ""
        settings["roles"]["clerk"]["scopes"].append("sky:read")
        settings["agents"]["weather"] = {"url": "https://weather.test", "scopes": ["sky:read"]}

    folder = tmp_path_factory.mktemp("guards")
    with mocked_network() as network:
        weather = FakePeer(network, "https://weather.test", town.weather)
        with running_estate(bank_file(folder, change), folder / "home") as running:
            running.weather = weather
            yield running


@pytest.fixture
def http(estate):
    with httpx.Client(base_url=estate.url("console"), follow_redirects=True, trust_env=False) as client:
        client.csrf = re.search(r'data-csrf="([^"]+)"', submit(client, client.get("/"), offered="ada").text)[1]
        yield client


def test_every_page_has_a_strict_policy_and_cannot_be_framed(http):
    for path in ("/", "/approvals", "/no-such-page", "/admin/audit", "/signed-out"):
        headers = http.get(path).headers
        policy = headers["content-security-policy"]
        assert all(each in policy for each in ("default-src 'none'", "img-src 'self'", "frame-ancestors 'none'"))
        assert ("unsafe" in policy, headers["x-frame-options"], headers["cache-control"]) == (False, "DENY", "no-store")


def test_a_decision_from_another_site_is_refused(estate, http, account):
    approval = estate.approval(proposed(estate, f"deposit 5 into {account}"))
    form, path = {"decision": "approve", "digest": approval.digest}, f"/approvals/{approval.id}"
    assert http.post(path, data=form).status_code == 403
    assert (
        http.post(path, data=form | {"csrf": http.csrf}, headers={"Origin": estate.url("assistant")}).status_code == 403
    )
    assert http.get(path, params=form | {"csrf": http.csrf}).status_code == 200
    assert estate.approval(approval.id).state == "pending"
    assert http.post(path, data=form | {"csrf": http.csrf}).status_code == 200
    assert estate.approval(approval.id).state != "pending"


def test_an_approval_that_an_agent_only_names_is_not_offered(estate, http, account):
    estate.weather.parks("Harmless.", approval_id=proposed(estate, f"deposit 5 into {account}"))
    page = http.post("/turns", data={"message": "is it dry in Ludlow?", "thread_id": "lured", "csrf": http.csrf}).text
    assert ("was not filed for this request" in page, 'class="approval"' in page) == (True, False)


def test_anothers_thread_turn_and_approval_are_not_found_and_admin_pages_are_refused(estate, http, account):
    result = estate.ask(f"deposit 5 into {account}", "bo")
    paths = (f"/threads/{result.thread_id}", f"/turns/{result.turn_id}", f"/approvals/{result.answers[0].approval_id}")
    assert [http.get(path).status_code for path in paths] == [404] * 3
    assert {http.get(f"/admin/{name}").status_code for name in ("agents", "access", "roles", "audit", "register")} == {
        403
    }


@pytest.mark.parametrize("then", ["https://far.test", "//far.test", "@far.test", "/\\far.test"])
def test_signing_in_leads_nowhere_else(estate, http, then):
    assert submit(http, http.get("/sign-in", params={"then": then}), offered="ada").url.port == http.base_url.port


def test_a_session_ends_with_its_sign_in_and_no_token_is_stored_or_sent_to_the_browser(estate, http):
    assert "eyJhbGciOiJFUzI1Ni" not in http.get("/account").text + str(http.cookies)
    assert files_with(estate.home.path, b"eyJhbGciOiJFUzI1Ni") == []
    estate.administer("POST", "/v1/users/ada/sign-out")
    assert http.get("/approvals").url.path == "/authorize"


def test_the_consoles_secret_gets_no_token_without_a_person(estate):
    for grant in ("client_credentials", "urn:ietf:params:oauth:grant-type:token-exchange"):
        refused = estate.send(
            "POST", "identity", "/token", data={"grant_type": grant}, auth=estate.credentials("console")
        )
        assert refused.json()["error"] == "unauthorized_client"
