import json
import os
import signal

import pytest

from harness.backends import running_estate
from harness.command import started_apart
from harness.helpdesk import STATIC, Systems, helpdesk_file
from harness.servers import served
from harness.tokens import claims_of, through_assistant
from harness.tripwires import files_with
from harness.waiting import eventually
from harness.wire import said, send_task
from locum import LocumError
from locum.estate.file import load_estate
from locum.launch.checks import estate_notes, estate_warnings

CLOSE = {"id": "7", "reason": "done"}


@pytest.fixture(scope="module")
def _desk(tmp_path_factory):
    systems, folder = Systems(), tmp_path_factory.mktemp("helpdesk")
    with pytest.MonkeyPatch.context() as patch, served(systems.api) as api, served(systems.wiki) as wiki:
        patch.setenv("API_TOKEN", STATIC)
        systems.urls, systems.file = (api, wiki), helpdesk_file(folder, systems, api, wiki)
        with running_estate(systems.file, folder / "home") as systems.estate:
            yield systems


@pytest.fixture
def desk(_desk):
    _desk.state, _desk.owner = "open", "M-1"
    for each in (_desk.requests, _desk.writes, _desk.script):
        each.clear()
    return _desk


def task(estate, skill, tool, given, user="ada", **more):
    arguments = {"tool": tool, "given": json.dumps(given), **more}
    return send_task(estate, "helpdesk", through_assistant(estate, user, "helpdesk"), "", skill, arguments)


def propose(estate, tool, given, **more):
    return task(estate, "poke", tool, given, **more)["status"]["message"]["parts"][1]["data"]["answer"]["approval_id"]


def test_a_read_has_the_static_token_which_goes_no_further(desk):
    found = json.loads(said(task(desk.estate, "peek", "api.get_ticket", {"id": "7", "full": True})))
    assert (desk.requests[0].headers["authorization"], desk.requests[0].url.query) == (f"Bearer {STATIC}", "full=true")
    assert (found["echo"], files_with(desk.estate.home.path, STATIC.encode())) == ("Bearer [token removed]", [])


def test_without_a_static_token_one_is_exchanged_for_that_server(desk):
    task(desk.estate, "peek", "bare.get", {"id": "7"})
    claims = claims_of(desk.requests[0].headers["authorization"][7:])
    assert (claims["sub"], claims["aud"], claims["scope"]) == ("ada", "bare", "tickets:read")


def test_a_path_parameter_is_one_segment(desk):
    task(desk.estate, "peek", "bare.get", {"id": "a/b?c#d é%2F"})
    assert desk.requests[0].scope["raw_path"] == b"/tickets/a%2Fb%3Fc%23d%20%C3%A9%252F"


@pytest.mark.parametrize(
    ("skill", "tool", "given", "cause"),
    [
        *(
            ("peek", "bare.get", {"id": each}, "part of a path")
            for each in ("..", ".", "", "../admin", "%2e%2e", "..;", None, ["a"])
        ),
        ("peek", "api.get_ticket", {"id": "HR-1"}, "denies that"),
        ("peek", "api.get_ticket", {"id": "7", "other": 1}, "'other' was unexpected"),
        ("peek", "api.list_all", {}, "does not declare"),
        ("peek", "api.secret", {"id": "7"}, "needs the scope secrets:read"),
        ("peek", "api.close_ticket", CLOSE, "is a write"),
        ("poke", "api.delete_ticket", {"id": "7"}, "denies delete_ticket"),
        ("poke", "api.close_ticket", {"id": "hr-1", "reason": "x"}, "denies that"),
        ("poke", "api.close_ticket", {"id": "7"}, "'reason' is a required property"),
        ("peek", "wiki.edit_page", {"title": "a"}, "is a write"),
        ("peek", "wiki.drop_page", {"title": "a"}, "denies drop_page"),
        ("peek", "wiki.undeclared", {"title": "a"}, "does not declare"),
    ],
)
def test_what_the_policy_refuses_is_never_sent(desk, skill, tool, given, cause):
    assert cause in said(task(desk.estate, skill, tool, given))
    assert (desk.requests, desk.writes) == ([], [])


@pytest.mark.parametrize(
    ("tool", "given", "cause"),
    [
        ("api.get_ticket", {"id": "moved"}, "redirects are not followed"),
        ("moved.read_page", {"title": "a"}, "redirects are not followed"),
        ("api.get_ticket", {"id": "huge"}, "over 5,000 bytes"),
        ("wiki.read_page", {"title": "huge"}, "over 5,000 bytes"),
        ("api.get_ticket", {"id": "none"}, "api has no such record."),
        ("wiki.read_page", {"title": "a"}, '"text": "Hello."'),
    ],
)
def test_what_a_read_comes_to(desk, tool, given, cause):
    assert cause in said(task(desk.estate, "peek", tool, given))
    assert len(desk.requests) <= 1


def test_calls_are_limited(desk):
    assert "at most 3 times" in said(task(desk.estate, "peek", "api.get_ticket", {"id": "7"}, times=9))
    assert len(desk.requests) == 3


def test_a_limited_role_is_held_to_its_own_records(desk):
    assert said(task(desk.estate, "peek", "api.get_ticket", {"id": "7"}, "bo")) == "api has no such record."
    assert "limited to your own" in said(task(desk.estate, "peek", "wiki.read_page", {"title": "a"}, "bo"))
    assert "limited to your own" in said(task(desk.estate, "poke", "api.close_again", CLOSE, "bo"))
    assert said(task(desk.estate, "poke", "api.close_ticket", CLOSE, "bo")) == "api has no such record."


@pytest.mark.parametrize(("owner", "state"), [("M-2", "executed"), ("M-1", "failed")])
def test_a_limited_role_changes_a_record_only_while_it_is_their_own(desk, owner, state):
    desk.owner = "M-2"
    approval_id, desk.owner = propose(desk.estate, "api.close_ticket", CLOSE, user="bo"), owner
    assert (desk.estate.approve(approval_id, "bo").state, bool(desk.writes)) == (state, state == "executed")


@pytest.mark.parametrize(("tool", "given"), [("api.close_ticket", CLOSE), ("wiki.edit_page", {"title": "a"})])
def test_a_rejected_write_is_not_sent(desk, tool, given):
    assert desk.estate.reject(propose(desk.estate, tool, given)).state == "rejected"
    assert desk.writes == []


def test_an_approved_write_is_sent_once_with_its_idempotency_key(desk):
    approval = desk.estate.approve(propose(desk.estate, "api.close_ticket", CLOSE | {"quietly": True}))
    assert (approval.state, approval.outcome.facts, desk.writes) == (
        "executed",
        {"closed": "7"},
        [("7", "done", True, approval.id)],
    )


def test_a_changed_record_fails_the_write_and_an_unchecked_precondition_is_not_offered(desk):
    approval_id, desk.state = propose(desk.estate, "api.close_ticket", CLOSE, seen='{"state": "open"}'), "closed"
    assert (desk.estate.approve(approval_id).outcome.code, desk.writes) == ("changed", [])
    assert "Nothing could check" in said(task(desk.estate, "poke", "api.close_again", CLOSE, seen='{"state": "open"}'))


@pytest.mark.parametrize(
    ("tool", "fates", "state", "sent"),
    [
        ("api.close_ticket", [409], "failed", 1),
        ("api.close_ticket", [500], "unknown", 1),
        ("api.close_ticket", [303], "unknown", 1),
        ("api.close_ticket", ["hang"], "unknown", 1),
        ("api.close_again", [500, "hang"], "executed", 3),
        ("api.close_again", [500, 409], "unknown", 2),
        ("api.close_again", [500] * 9, "unknown", 5),
        ("wiki.edit_page", [], "executed", 1),
        ("wiki.edit_page", [500], "unknown", 1),
        ("wiki.edit_page", ["hang"], "unknown", 1),
    ],
)
def test_a_write_in_doubt_is_sent_again_only_if_its_key_is_honoured(desk, tool, fates, state, sent):
    desk.script.extend(fates)
    approval = desk.estate.approve(propose(desk.estate, tool, CLOSE if tool.startswith("api") else {"title": "a"}))
    assert (approval.state, len(desk.writes), len(set(desk.writes))) == (state, sent, 1)


def test_a_specialist_that_is_killed_while_it_sends_does_not_send_again(desk, tmp_path):
    file = helpdesk_file(tmp_path, desk, *desk.urls, lambda settings: settings["tool_servers"]["api"].update(seconds=2))
    with started_apart(tmp_path / "home", file) as estate:
        desk.script.append("hang")
        approval = estate.approval(propose(estate, "api.close_ticket", CLOSE))
        body = {"decision": "approve", "digest": approval.digest}
        estate.send(
            "POST", "identity", f"/v1/approvals/{approval.id}/decision", estate.token("ada", "approvals"), json=body
        )
        eventually(lambda: desk.writes)
        os.kill(estate.record.services["helpdesk"].pid, signal.SIGKILL)
        eventually(lambda: estate.approval(approval.id).state != "approved")
        assert (estate.approval(approval.id).state, len(desk.writes)) == ("unknown", 1)


def test_check_lists_what_gets_less(desk):
    file = load_estate(desk.file)
    assert "at most once, and may end as unknown. Its static token is standing authority." in next(
        estate_notes(file.estate)
    )
    assert "api.delete_ticket is declared and also denied, and the denial wins." in estate_warnings(file)


@pytest.mark.parametrize(
    ("read", "cause"),
    [
        ({"get_tiket": {}}, "no operation with the id get_tiket; did you mean get_ticket?"),
        ({"a": {"operation": "GET /ticket/{id}"}}, "did you mean GET /tickets/{id}?"),
        ({"a": {"operation": "/tickets"}}, "a method and a path"),
        ({"get_ticket": {"scope": "tickets:write"}}, "is a write scope"),
    ],
)
def test_a_policy_is_checked_against_its_openapi_file(desk, tmp_path, read, cause):
    def change(settings):
        settings["tool_servers"]["api"]["reads"] |= {
            name: {"scope": "tickets:read"} | each for name, each in read.items()
        }

    with pytest.raises(LocumError, match=r"line \d+") as refused:
        load_estate(helpdesk_file(tmp_path, desk, *desk.urls, change))
    assert cause in refused.value.message
