"""Access ends when it should, and whoever is given a name next inherits nothing."""

import httpx
import pytest

from harness.approvals import bank_file, listed
from harness.backends import running_estate
from harness.browser import PASSWORD, Visit, alert, refresh, submit
from harness.tokens import issued, through_assistant
from harness.wire import mcp, rpc
from locum import LocumError
from locum.auth import verifier
from locum_identity.signin import passwords

METRICS = "a token for the scraper"


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCUM_METRICS_TOKEN", METRICS)
        with running_estate(bank_file(folder), folder / "home") as running:
            patch.undo()
            yield running


def key_of(estate, user):
    return estate.send(
        "POST", "identity", "/v1/personal-keys", user.token("identity"), json={"label": "Laptop"}
    ).json()["key"]


def test_whoever_is_given_a_removed_users_name_inherits_nothing(estate, account):
    first = estate.sign_in("hal", roles=["clerk"])
    asked, old = first.ask(f"deposit 5 into {account}"), first.token("identity")
    first.approve(approval_id := asked.answers[0].approval_id)
    estate.administer("DELETE", "/v1/users/hal")
    second = estate.sign_in("hal", roles=["clerk"])

    def get(service, path, audience):
        return estate.send("GET", service, path, second.token(audience))

    assert estate.send("GET", "identity", "/v1/account", old).status_code == 401
    assert get("identity", "/v1/account", "identity").json()["id"] == "hal (2)"
    assert (get("assistant", "/v1/threads", "assistant").json()["threads"], listed(estate, "hal")) == ([], [])
    assert get("assistant", f"/v1/threads/{asked.thread_id}", "assistant").status_code == 404
    assert get("identity", f"/v1/approvals/{approval_id}", "approvals").status_code == 404
    assert get("identity", f"/v1/hops?turn_id={asked.turn_id}", "identity").json()["entries"] == []
    assert not rpc(estate, "teller", through_assistant(estate, "hal", "teller"), "ListTasks", {}).json()["result"][
        "tasks"
    ]
    exported = estate.send("POST", "identity", "/v1/users/hal/export", second.token("identity"))
    assert (exported.status_code, approval_id in exported.text, asked.turn_id in exported.text) == (200, False, False)

    again = second.approve(second.ask(f"deposit 5 into {account}").answers[0].approval_id)
    assert (again.requester, again.state, again.repeats) == ("hal", "executed", None)
    erased = estate.administer("POST", "/v1/users/hal/erasure")["services"]
    assert (erased["assistant"]["threads"], erased["identity"]["approvals"]) == (2, 2)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PATCH", "", {"set": {"disabled": True}}),
        ("PUT", "/password", {"password": PASSWORD}),
        ("POST", "/sign-out", {}),
        ("DELETE", "", {}),
    ],
)
def test_tokens_stop_at_every_service_and_keys_end(estate, monkeypatch, method, path, body):
    assert verifier.TRUSTED_SECONDS < 10
    monkeypatch.setattr(verifier, "TRUSTED_SECONDS", 0)  # As if that time had passed.
    user = estate.sign_in(roles=["clerk"])
    teller, key = through_assistant(estate, user.name, "teller"), key_of(estate, user)
    vault, own = issued(estate.exchange("teller", teller, "vault")), {a: user.token(a) for a in ("assistant", "llm")}

    def statuses():
        return [
            estate.send("GET", "assistant", "/v1/threads", own["assistant"]).status_code,
            estate.send("GET", "gateway", "/v1/models", own["llm"]).status_code,
            estate.send("GET", "console", "/v1/models", key).status_code,
            rpc(estate, "teller", teller, "ListTasks", {}).status_code,
            mcp(estate, "vault", vault, "tools/list").status_code,
        ]

    assert statuses() == [200] * 5
    assert [each["label"] for each in estate.administer("GET", "/v1/issued-keys")[user.name]] == ["Laptop"]
    estate.administer(method, f"/v1/users/{user.name}{path}", **body)
    if method == "PATCH":
        estate.administer("PATCH", f"/v1/users/{user.name}", set={"disabled": False})
    assert statuses() == [401] * 5
    assert user.name not in estate.administer("GET", "/v1/issued-keys")


def test_a_page_that_is_left_open_is_logged_once(estate):
    user = estate.sign_in(roles=["clerk"])
    estate.administer("PUT", f"/v1/users/{user.name}/password", password=PASSWORD)
    token = Visit(estate).tokens(user.name)["refresh_token"]
    estate.administer("PATCH", f"/v1/users/{user.name}", set={"disabled": True})
    assert {refresh(estate, token).status_code for _ in range(5)} == {400}
    query = {"user": user.name, "event": "refused"}
    assert (
        len(
            estate.send("GET", "identity", "/v1/audit", estate.token("gus", "identity"), params=query).json()["entries"]
        )
        == 1
    )


def test_passwords_are_throttled_by_address_as_well_as_by_name(estate, monkeypatch):
    monkeypatch.setattr(passwords, "ADDRESS_ATTEMPTS", 2)

    def tried(user, forwarded):
        with httpx.Client(trust_env=False, headers={"X-Forwarded-For": forwarded}) as http:
            return submit(http, http.get(Visit(estate).url), user=user, password="a guess")

    # Only what the trusted proxy added counts, and not what the guesser put before it.
    replies = [tried(f"name{place}", f"198.51.100.{place}, 2001:db8::{place}") for place in range(3)]
    assert [each.status_code for each in replies] == [403, 403, 429]
    assert "from your network" in alert(replies[-1])
    assert tried("name9", "203.0.113.8").status_code == 403


def test_a_name_may_have_accents_and_may_not_pass_for_another(estate, account):
    estate.sign_in("Jose\u0301", roles=["clerk"])
    jose = estate.sign_in("Jos\u00e9")
    assert jose.approve(jose.ask(f"deposit 5 into {account}").answers[0].approval_id).decided_by == "Jos\u00e9"
    for name, cause in (("Ada", "too like the user ada"), ("jose", "too like"), ("\u0430da", "mixes alphabets")):
        with pytest.raises(LocumError, match=cause):
            estate.sign_in(name, roles=["clerk"])


def test_a_user_with_no_password_can_set_one_and_then_needs_it(estate):
    user = estate.sign_in(roles=["clerk"])
    path, body = f"/v1/users/{user.name}/password", {"password": PASSWORD}
    assert [estate.send("PUT", "identity", path, user.token("identity"), json=body).status_code for _ in "12"] == [
        204,
        403,
    ]


def test_metrics_can_require_a_token(estate):
    for service in estate.record.services:
        statuses = [estate.send("GET", service, "/metrics", token).status_code for token in (None, "wrong", METRICS)]
        assert (statuses, estate.send("GET", service, "/healthz").status_code) == ([401, 401, 200], 200)
