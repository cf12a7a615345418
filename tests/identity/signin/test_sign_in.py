import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest

from harness.approvals import bank_file, decide, proposed
from harness.backends import running_estate
from harness.browser import PASSWORD, Visit, alert, query_of, refresh, submit
from harness.command import LOCUM, locum, locum_json
from harness.tokens import claims_of, issued
from harness.tripwires import files_with
from locum import LocumError

NAMES = (f"user{number}" for number in count())


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    def with_an_app(settings):
        settings["identity"] = {"apps": {"portal": {"redirect_uris": ["https://portal.test/back"]}}}

    folder = tmp_path_factory.mktemp("signing")
    with running_estate(bank_file(folder, with_an_app), folder / "home", backend="sqlite") as running:
        yield running


@pytest.fixture
def user(estate):
    name = estate.sign_in(next(NAMES), roles=["clerk"]).name
    estate.administer("PUT", f"/v1/users/{name}/password", password=PASSWORD)
    return name


def asks(estate, token):
    return estate.send("POST", "assistant", "/v1/turns", token, json={"message": "state of 7001"})


def test_one_sign_in_asks_and_approves(estate, user, account):
    tokens = Visit(estate, {"scope": "openid", "nonce": "n"}).tokens(user)
    assert asks(estate, tokens["access_token"]).json()["status"] == "answered"
    assert claims_of(tokens["id_token"]).items() >= {"sub": user, "aud": "locum-cli", "nonce": "n"}.items()
    assert asks(estate, tokens["id_token"]).status_code == 401
    approving = issued(refresh(estate, tokens["refresh_token"], audience="approvals"))
    approval = estate.approval(proposed(estate, f"deposit 5 into {account}", user), user)
    body = {"decision": "approve", "digest": approval.digest}
    assert estate.send("POST", "identity", f"/v1/approvals/{approval.id}/decision", approving, json=body).is_success
    assert decide(estate, user, approval.id, approval.digest).status_code == 409


@pytest.mark.parametrize(
    "asked",
    [
        {"client_id": "assistant"},
        {"client_id": "<script>"},
        {"redirect_uri": "https://elsewhere.test/callback"},
        {"redirect_uri": "http://127.0.0.1:1@elsewhere.test/callback"},
        {"redirect_uri": "http://127.0.0.1:1/callback/../other"},
        {"client_id": "portal", "redirect_uri": "https://portal.test:444/back"},
    ],
)
def test_an_unknown_client_or_redirect_gets_a_page_and_no_redirect(estate, asked):
    response = estate.http.get(Visit(estate, asked).url)
    assert (response.status_code, "location" in response.headers, "<script>" in response.text) == (422, False, False)


@pytest.mark.parametrize(
    "asked", [{"code_challenge": ""}, {"code_challenge_method": "plain"}, {"response_type": "token"}]
)
def test_only_the_code_flow_with_pkce_is_served(estate, asked):
    assert set(query_of(estate.http.get(Visit(estate, asked).url))) >= {"error", "state", "iss"}


@pytest.mark.parametrize(
    "form",
    [
        {"code_verifier": "v" * 43},
        {"redirect_uri": "http://127.0.0.1:2/callback"},
        {"client_id": "portal"},
        {"audience": "vault"},
        {"audience": "teller"},
    ],
)
def test_a_code_is_good_only_as_it_was_asked_for(estate, user, form):
    visit = Visit(estate)
    code = query_of(visit.with_password(user))["code"]
    assert visit.redeem(code, **form).status_code == 400
    assert refresh(estate, code).status_code == 400
    assert visit.redeem(code).status_code == 200


def test_a_code_that_is_used_twice_ends_its_sign_in(estate, user):
    visit = Visit(estate)
    first = visit.redeem(code := query_of(visit.with_password(user))["code"]).json()
    assert visit.redeem(code).json()["error"] == "invalid_grant"
    assert refresh(estate, first["refresh_token"]).json()["error"] == "invalid_grant"


def test_refresh_tokens_rotate_and_an_old_one_ends_the_sign_in(estate, user):
    first = Visit(estate).tokens(user)
    second = refresh(estate, first["refresh_token"]).json()
    assert asks(estate, second["access_token"]).status_code == 200
    assert refresh(estate, first["refresh_token"]).status_code == 400
    assert refresh(estate, second["refresh_token"]).status_code == 400
    assert asks(estate, second["access_token"]).status_code == 403


def test_an_app_gets_approvals_only_if_it_is_registered_for_them(estate, user):
    visit = Visit(estate, {"client_id": "portal", "redirect_uri": "https://portal.test/back"})
    assert visit.tokens(user, audience="approvals")["error"] == "invalid_target"
    assert claims_of(visit.tokens(user)["access_token"])["aud"] == "assistant"


@pytest.mark.parametrize("how", ["revoke", "sign-out", "password", "disable", "remove"])
def test_a_sign_in_that_is_ended_takes_its_tokens_with_it(estate, user, how):
    tokens, path = Visit(estate).tokens(user, audience="approvals"), f"/v1/users/{user}"
    assert estate.send("GET", "identity", "/v1/approvals", tokens["access_token"]).status_code == 200
    {
        "revoke": lambda: estate.send("POST", "identity", "/revoke", data={"token": tokens["refresh_token"]}),
        "sign-out": lambda: estate.administer("POST", f"{path}/sign-out"),
        "password": lambda: estate.administer("PUT", f"{path}/password", password="another long password"),
        "disable": lambda: estate.administer("PATCH", path, set={"disabled": True}),
        "remove": lambda: estate.administer("DELETE", path),
    }[how]()
    assert estate.send("GET", "identity", "/v1/approvals", tokens["access_token"]).status_code == 401
    assert refresh(estate, tokens["refresh_token"]).status_code == 400


@pytest.mark.parametrize("known", [True, False])
def test_guesses_are_throttled_even_in_parallel_and_say_nothing_of_the_name(estate, user, known):
    name = user if known else "nobody"
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: Visit(estate).with_password(name, f"guess {n}"), range(8)))
    assert sorted(each.status_code for each in replies) == [403] * 5 + [429] * 3
    assert {alert(each) for each in replies if each.status_code == 403} == {"That name and password do not match."}
    assert Visit(estate).with_password(name).status_code == 429


def test_a_form_from_another_site_signs_nobody_in(estate, user):
    response = estate.http.post(Visit(estate).url, data={"user": user, "password": PASSWORD})
    assert (response.status_code, "location" in response.headers) == (403, False)
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_users_are_offered_only_if_the_file_says_so(estate):
    with httpx.Client(trust_env=False) as http:
        assert submit(http, http.get(Visit(estate).url), offered="ada").status_code == 403


def test_only_an_admin_or_its_owner_sets_a_password(estate, user):
    def put(name, **body):
        token = estate.token(user, "identity")
        return estate.send("PUT", "identity", f"/v1/users/{name}/password", token, json=body).status_code

    assert [put("ada", password="x" * 12, current=PASSWORD), put(user, password="x" * 12)] == [403, 403]
    assert [put(user, password="short", current=PASSWORD), put(user, password="x" * 12, current=PASSWORD)] == [422, 204]


def test_no_password_and_no_refresh_token_is_stored(estate, user):
    tokens = Visit(estate).tokens(user)
    assert files_with(estate.home.path, b"$argon2id$")
    assert [files_with(estate.home.path, each.encode()) for each in (PASSWORD, tokens["refresh_token"])] == [[], []]


def test_after_a_key_rotation_old_and_new_tokens_work_unless_it_revokes(tmp_path):
    with running_estate(bank_file(tmp_path), tmp_path / "home") as estate:
        old, approving = estate.token("ada", "assistant"), estate.token("ada", "approvals")
        assert asks(estate, old).json()["status"] == "answered"
        estate.administer("POST", "/v1/keys")
        assert [asks(estate, each).json()["status"] for each in (old, estate.token("ada", "assistant"))] == [
            "answered"
        ] * 2
        kid = estate.administer("POST", "/v1/keys", revoke=True)["kid"]
        assert asks(estate, estate.token("ada", "assistant")).json()["status"] == "answered"
        assert [key["kid"] for key in estate.send("GET", "identity", "/jwks").json()["keys"]] == [kid]
        assert estate.send("GET", "identity", "/v1/approvals", approving).status_code == 401


def test_the_command_line_bootstraps_signs_in_administers_and_signs_out(tmp_path):
    far = ["--home", tmp_path / "laptop"]
    with running_estate(bank_file(tmp_path, lambda s: s.update(development=False)), tmp_path / "home") as estate:
        near = ["--home", estate.home.path]
        with pytest.raises(LocumError):
            estate.token("ada", "assistant")
        assert locum("bootstrap", "root", *near, stdin=f"{PASSWORD}\n").returncode == 0
        assert locum_json("bootstrap", "two", *near, stdin=f"{PASSWORD}\n")["error"]["code"] == "already_bootstrapped"
        command = [*LOCUM, "login", estate.url("identity"), "--no-browser", *far]
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as login:
            address = [login.stderr.readline() for _ in range(2)][1].strip()
            with httpx.Client(trust_env=False, follow_redirects=True) as http:
                submit(http, http.get(address), user="Root", password=PASSWORD)
            assert login.communicate(timeout=30)[0] == "You are signed in to bank as root.\n"
        assert locum("users", "grant", "root", "clerk", *far).returncode == 0
        with ThreadPoolExecutor(3) as pool:
            asked = list(pool.map(lambda n: locum_json("ask", f"deposit {n} into 7001", *far), range(1, 4)))
        assert (
            locum_json("approvals", "approve", asked[0]["answers"][0]["approval_id"], "-y", *far)["state"] == "executed"
        )
        assert (tmp_path / "laptop/login.json").stat().st_mode & 0o077 == 0
        assert files_with(tmp_path / "laptop", b"eyJ") == []
        assert locum_json("logout", *far) == {"signed_out": True}
        assert locum_json("ask", "hello", *far)["error"]["code"] == "not_running"
