import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.approvals import bank_file, proposed
from harness.backends import running_estate
from harness.command import locum, locum_json
from harness.tokens import through_assistant
from locum import LocumError
from locum.contract.registry import KINDS, path_of
from locum.estate.config.fields import is_allowed
from locum_identity.registry.entries import with_file_changes

pytestmark = pytest.mark.locum(file="../../harness/bank.yaml")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entries")
    with running_estate(bank_file(folder), folder / "home") as running:
        yield running


@pytest.mark.parametrize(
    "path", [*map(path_of, KINDS), "/v1/keys", "/v1/users/ada/sign-out", "/v1/agents/teller/secret"]
)
def test_only_an_admin_who_has_signed_in_may_administer(shared, path):
    others = [
        None,
        shared.token("gus", "assistant"),
        through_assistant(shared, "gus", "teller"),
        shared.token("ada", "identity"),
    ]
    assert [shared.send("POST", "identity", path, each, json={"name": "x"}).status_code for each in others] == [
        401,
        401,
        401,
        403,
    ]
    assert (
        shared.send("POST", "identity", path, auth=shared.credentials("assistant"), json={"name": "x"}).status_code
        == 401
    )


@pytest.mark.parametrize(
    ("method", "path", "body", "cause"),
    [
        ("POST", "roles", {"name": "clerk"}, "name clerk is taken"),
        ("POST", "roles", {"name": "Bad Name"}, "name: a name starts with a letter"),
        ("POST", "roles", {"name": "a", "settings": {"scope": []}}, "did you mean scopes?"),
        ("POST", "roles", {"name": "a", "settings": {"scopes": ["accounts:reed"]}}, "did you mean accounts:read?"),
        ("POST", "scopes", {"name": "locum:admin"}, "used by Locum itself"),
        ("POST", "users", {"name": "a", "settings": {"roles": ["saver"]}}, "needs the attribute account"),
        (
            "POST",
            "agents?later=1",
            {"name": "vault", "settings": {"url": "http://127.0.0.1:1"}},
            "name vault is already used",
        ),
        (
            "POST",
            "agents?later=1",
            {"name": "a", "settings": {"url": "http://127.0.0.1:1", "audience": "approvals"}},
            "Locum itself",
        ),
        (
            "POST",
            "agents?later=1",
            {"name": "a", "settings": {"url": "http://127.0.0.1:1", "client_id": "locum-cli"}},
            "Locum itself",
        ),
        ("POST", "agents", {"name": "a", "settings": {"app": "os:system"}}, "only in locum.yaml"),
        ("POST", "tool-servers", {"name": "a", "settings": {"url": "https://far.test"}}, "allowed_hosts"),
        (
            "POST",
            "tool-servers",
            {"name": "a", "settings": {"url": "http://127.0.0.1:1", "kind": "mcp", "token_env": "HOME"}},
            "LOCUM_TOKEN_",
        ),
        ("PATCH", "agents/teller", {"add": {"peers": ["teller"]}}, "back up its chain: teller > teller"),
        ("PATCH", "agents/teller", {"set": {"url": "http://127.0.0.1:1"}}, "only in locum.yaml"),
        ("PATCH", "scopes/accounts:write", {"set": {"write": False}}, "is a read scope"),
        ("PATCH", "roles/clerk", {"remove": {"scopes": ["accounts:reed"]}}, "did you mean accounts:read?"),
        ("PATCH", "users/gus", {"set": {"disabled": True}}, "nobody with the scope locum:admin"),
        ("PATCH", "roles/saver", {"set": {"limit_to": None}}, "did you mean limited_to?"),
        ("DELETE", "scopes/accounts:read", {}, "still needed by roles.clerk.scopes"),
        ("DELETE", "roles/clerc", {}, "did you mean clerk?"),
    ],
)
def test_a_change_that_is_unsound_is_refused_with_its_cause(shared, method, path, body, cause):
    before = shared.administer("GET", "/v1/audit?event=registry_changed")
    with pytest.raises(LocumError) as refused:
        shared.administer(method, f"/v1/{path}", **body)
    assert cause in refused.value.message
    assert shared.administer("GET", "/v1/audit?event=registry_changed") == before


def test_a_new_rule_comes_first_and_holds_at_the_next_turn(estate):
    home = ["--home", estate.home.path]
    assert locum("rules", "add", "all", "--tool", "vault.deposit", "--approver", "chief", *home).returncode == 0
    assert estate.approval(proposed(estate, "deposit 5 into 7001")).approver_role == "chief"
    assert locum_json("rules", "change", "all", "--set", "priority=-1", *home)["settings"]["priority"] == -1
    assert estate.approval(proposed(estate, "deposit 6 into 7001")).approver_role is None


def test_whoever_is_given_a_removed_users_name_inherits_no_approval(estate, sign_in):
    approval_id = sign_in("ivy", roles=["clerk"]).ask("deposit 5 into 7001").answers[0].approval_id
    estate.administer("DELETE", "/v1/users/ivy")
    with pytest.raises(LocumError, match="no such approval"):
        sign_in("ivy", roles=["clerk"]).approve(approval_id)


def test_a_restart_undoes_neither_the_files_changes_nor_the_apis(tmp_path):
    def edited(settings):
        settings["scopes"]["from:file"] = "New."
        settings["roles"]["clerk"]["scopes"].append("from:file")
        settings["users"]["bo"]["name"] = "Bo"
        del settings["users"]["di"]

    with running_estate(bank_file(tmp_path), tmp_path / "home") as estate:
        estate.administer("POST", "/v1/scopes", name="from:api")
        estate.administer(
            "PATCH", "/v1/roles/clerk", add={"scopes": ["from:api"]}, remove={"scopes": ["accounts:write"]}
        )
        estate.administer("DELETE", "/v1/users/bo")
    for _ in range(2):
        with running_estate(bank_file(tmp_path, edited), tmp_path / "home") as estate:
            role = {
                "name": "clerk",
                "source": "both",
                "settings": {"scopes": ["accounts:read", "from:api", "from:file"]},
            }
            assert estate.administer("GET", "/v1/roles/clerk") == role
            assert [each["name"] for each in estate.administer("GET", "/v1/users")["users"]] == [
                "ada",
                "cy",
                "eve",
                "flo",
                "gus",
            ]
            changes = estate.administer("GET", "/v1/audit?event=registry_changed")["entries"]
    assert [each["details"]["by"] for each in changes if each["details"]["name"] == "clerk"] == [
        "locum.yaml",
        "gus",
        "locum.yaml",
    ]


def test_an_agent_that_the_estate_runs_can_be_removed_and_added_again(tmp_path):
    def with_a_rule(settings):
        settings["rules"]["rest"] = {"tools": ["*"], "approver": "requester"}

    with running_estate(bank_file(tmp_path, with_a_rule), tmp_path / "home") as estate:
        estate.administer("DELETE", "/v1/agents/teller")
    with running_estate(tmp_path, tmp_path / "home") as estate:
        assert estate.ask("state of 7001").status == "out_of_scope"
        added = estate.administer("POST", "/v1/agents", name="teller", settings={"url": estate.url("teller")})
        assert (added["source"], added["client_secret"], estate.ask("state of 7001").status) == (
            "file",
            None,
            "answered",
        )


def test_an_entry_that_is_written_into_the_file_keeps_what_the_api_gave_it():
    assert with_file_changes({"scopes": ["a", "b"]}, None, {"scopes": ["a", "c"]}) == {"scopes": ["a", "b", "c"]}


def test_a_file_that_removes_what_the_api_uses_does_not_start_and_loses_nothing(tmp_path):
    def without_guests(settings):
        del settings["roles"]["guest"], settings["users"]["eve"]

    with running_estate(bank_file(tmp_path), tmp_path / "home") as estate:
        estate.sign_in("ivy", roles=["guest"])
    with (
        pytest.raises(LocumError, match=r"users\.ivy\.roles: guest is not listed"),
        running_estate(bank_file(tmp_path, without_guests), tmp_path / "home"),
    ):
        pass
    with running_estate(bank_file(tmp_path), tmp_path / "home") as estate:
        assert [estate.ask("state of 7001", user).status for user in ("ivy", "eve")] == ["answered"] * 2


ITEMS = st.lists(st.sampled_from("abcde"), unique=True)


@given(ITEMS, ITEMS, ITEMS)
def test_each_item_of_a_list_is_as_its_later_change_left_it(current, before, after):
    merged = with_file_changes({"items": current}, {"items": before}, {"items": after})["items"]
    assert set(merged) == {
        each for each in "abcde" if each in (current if (each in before) == (each in after) else after)
    }


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://a.example.com/x", True),
        ("https://one.test:8443", True),
        ("https://one.test", False),
        ("https://example.com", False),
        ("https://badexample.com", False),
        ("https://a.example.com.far.test", False),
        ("https://a.example.com@far.test", False),
        ("https://far.test\\.example.com", False),
        ("http://127.0.0.1:80", False),
        ("file://a.example.com/x", False),
    ],
)
def test_which_hosts_are_allowed(url, allowed):
    assert is_allowed(url, ["*.example.com", "one.test:8443"], development=False) is allowed
