"""Specialists with no Python: skills over one tool, skills from instructions, and an MCP server that is a command."""

import json
import os
import shutil
import signal
from copy import deepcopy

import psutil
import pytest
import yaml
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from harness.backends import running_estate
from harness.browser import console, submit
from harness.needs import ROOT
from harness.servers import served
from harness.waiting import eventually
from harness.wire import Caller
from locum.contract.errors import InvalidEstate, LocumError
from locum.estate.file import load_estate
from locum.launch.checks import estate_faults
from locum.testing import scripted_model

ESTATE = yaml.safe_load("""
name: gym
development: true
identity: {offer_users: true}
assistant: {routing: matcher}
scopes: {"lockers:read": See., "lockers:write": {write: true}}
roles: {staff: {scopes: [lockers:read, lockers:write]}, admin: {scopes: [locum:admin]}}
users: {ada: {roles: [staff]}, bo: {roles: [staff]}, cy: {roles: [staff]}, root: {roles: [admin]}}
rules: {all: {tools: ["*"], approver: requester}}
tool_servers:
  store:
    kind: mcp
    command: [python, lockers.py]
    env: [LOCKER_KEY, FLOOR=2]
    reads:
      get_locker: {scope: lockers:read, arguments: {required: [locker]}, named: locker}
      open_lockers: {scope: lockers:read}
      about: {scope: lockers:read}
      photo: {scope: lockers:read}
    writes: {lock: {scope: lockers:write, record: get_locker}}
  desk:
    kind: http
    token_env: DESK_TOKEN
    error_text: true
    reads:
      linked: {scope: lockers:read, operation: GET /linked, pages: 3}
      first_page: {scope: lockers:read, operation: GET /linked}
      cursored: {scope: lockers:read, operation: GET /cursored, pages: {next: meta.next, argument: after}}
      astray: {scope: lockers:read, operation: GET /astray, pages: 3}
      fussy: {scope: lockers:read, operation: GET /fussy}
  slow:
    kind: http
    per_minute: 2
    reads: {rationed: {scope: lockers:read, operation: GET /linked}}
agents:
  lockers:
    description: Lockers.
    scopes: [lockers:read, lockers:write]
    tool_servers: [store, desk, slow]
    skills:
      state:
        tool: get_locker
        description: Whether a locker is open.
        examples: ["is locker {locker} open", "state of locker {locker}", "check locker {locker}"]
        facts: [locker, state, {litres: {value: size.litres * 2, type: number}}]
        verdict: state == 'open'
        says: "Locker {locker} is {state}."
      lock:
        tool: lock
        description: Lock a locker.
        examples: ["lock locker {locker}", "please lock {locker}", "secure locker {locker}"]
        seen: [state]
        verdict: state != 'locked'
        says: {"yes": "Lock locker {locker}.", "no": "Locker {locker} is {state} already."}
      vacancies:
        tool: open_lockers
        description: The lockers that are open.
        examples: [which lockers are open, list the open lockers, show vacant lockers]
        facts: {lockers: {value: result, fields: [id]}}
        kinds: {id: locker}
        phrases: {"[each.id for each in lockers]": [the open lockers]}
      advise:
        instructions: advice
        examples: [advise me on storage, give me storage advice, help me with storage]
        tools: [get_locker, lock]
        remembers: true
""")
PLAIN = {"about": ["pid", "variables", "key"], "photo": ["result"], "fussy": ["result"], "rationed": ["has_more"]}
PLAIN |= {name: {"result": {"fields": ["n"]}} for name in ("linked", "first_page", "astray")}
PLAIN |= {"cursored": {"rows": {"fields": ["n"]}}}
for tool, facts in PLAIN.items():
    examples = [f"{opening} {tool} report" for opening in ("the", "show the", "print the")]
    skill = {"tool": tool, "description": f"The {tool} report.", "examples": examples, "facts": facts}
    ESTATE["agents"]["lockers"]["skills"][tool] = skill


def desk(_url):
    app = FastAPI()

    @app.get("/linked")
    def linked(page: int = 0):
        rows = [{"n": n} for n in range(10 * page, 10 * page + 10)]
        return JSONResponse(rows, headers={"Link": f'</linked?page={page + 1}>; rel="next"'})

    @app.get("/cursored")
    def cursored(after: int = 0):
        return {"rows": [{"n": after}], "meta": {"next": after + 1 if after < 2 else None}}

    @app.get("/fussy")
    def fussy(request: Request):
        return JSONResponse({"error": {"message": f"Closed on Sundays, {request.headers['authorization'][7:]}"}}, 422)

    app.get("/astray")(lambda: JSONResponse([{"n": 1}], headers={"Link": '<http://127.0.0.1:1/x>; rel="next"'}))
    return app


def written(folder, estate, url="http://127.0.0.1:1"):
    for name in ("desk", "slow"):
        estate["tool_servers"][name]["url"] = url
    shutil.copy(ROOT / "tests/harness/locker_server.py", folder / "lockers.py")
    (folder / "advice/references").mkdir(parents=True, exist_ok=True)
    front = "\ufeff---\r\nname: advice\r\ndescription: Advise on storage.\r\n---\r\nBe brief. See references/rules.md."
    (folder / "advice/SKILL.md").write_text(front, newline="")
    (folder / "advice/references/rules.md").write_text("No food in lockers.")
    (folder / "locum.yaml").write_text(yaml.safe_dump(estate, sort_keys=False))
    return folder


@pytest.fixture(scope="module")
def _gym(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, served(desk) as url, scripted_model() as model:
        for name in ("LOCKER_KEY", "DESK_TOKEN", "NOT_NAMED"):
            patch.setenv(name, f"secret-{name}")
        gateway = {"gateway": {"models": {"chat": {"upstreams": [{"url": model.url, "model": "m"}]}}}}
        folder = written(tmp_path_factory.mktemp("gym"), deepcopy(ESTATE) | gateway, url)
        with running_estate(folder / "locum.yaml", folder / "home") as estate:
            estate.model = model
            yield estate
            pid = ask(estate, "about").facts["pid"]
        assert not psutil.pid_exists(pid)


@pytest.fixture
def gym(_gym):
    yield _gym
    _gym.model.reset()


def ask(estate, skill, user="ada", **note):
    return Caller(estate, "lockers", user).send("please", skill, **note)


def test_a_read_gives_its_verdict_and_only_its_listed_facts(gym):
    result = gym.ask("is locker B2 open?")
    assert (result.verdict, result.answers[0].message) == ("no", "Locker B2 is locked.")
    assert result.answers[0].facts == {"locker": "B2", "state": "locked", "litres": "81"}
    assert "31-4-15" not in result.model_dump_json() + gym.ask("list the open lockers").model_dump_json()


def test_a_write_is_proposed_with_what_it_saw_and_only_if_its_verdict_holds(gym):
    [proposal] = gym.ask("lock locker A1").answers
    done = gym.approve(proposal.approval_id)
    assert (proposal.message, done.action.precondition, done.state) == (
        "Lock locker A1.",
        {"state": "open"},
        "executed",
    )
    assert gym.ask("lock locker A1").answers[0].message == "Locker A1 is locked already. Nothing was proposed."


def test_kinds_and_phrases_chain_declared_skills(gym):
    result = gym.ask("lock the open lockers", "bo", dry_run=True)
    assert {"C3", "D4"} <= {each.arguments["locker"] for each in result.answers if each.proposal}


def test_a_command_gets_only_its_variables_and_is_started_again(gym):
    facts = ask(gym, "about").facts
    assert {"LOCKER_KEY", "FLOOR"} <= (given := set(facts["variables"].split()))
    assert (given & {"NOT_NAMED", "DESK_TOKEN"}, facts["key"]) == (set(), "[token removed]")
    os.kill(facts["pid"], signal.SIGKILL)
    assert eventually(lambda: ask(gym, "about").facts.get("pid")) != facts["pid"]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/v1/tool-servers", {"name": "sh", "settings": {"kind": "mcp", "command": ["true"]}}),
        ("PATCH", "/v1/tool-servers/store", {"set": {"command": ["true"]}}),
        ("PATCH", "/v1/tool-servers/store", {"add": {"env": ["NOT_NAMED"]}}),
        ("PATCH", "/v1/agents/lockers", {"set": {"skills": {"state": {"says": "Anything."}}}}),
    ],
)
def test_a_command_and_a_skill_come_only_from_the_file(gym, method, path, body):
    with pytest.raises(LocumError, match=r"only in locum\.yaml"):
        gym.administer(method, path, **body)


def test_what_is_not_text_is_named(gym):
    assert ask(gym, "photo").message == "The corridor.\nIt also sent image/png, which cannot be shown here."


def test_pages_are_read_under_a_cap_and_a_list_that_was_cut_says_so(gym):
    first, rest = ask(gym, "linked"), ask(gym, "linked", offset=20)
    assert [each["n"] for each in first.facts["result"] + rest.facts["result"]] == list(range(30))
    assert ("Found: more than 30" in first.message, rest.page.open_ended) == (True, True)
    assert "more than 10" in ask(gym, "first_page").message
    whole = ask(gym, "cursored")
    assert (whole.facts["rows"], whole.page.total) == ([{"n": 0}, {"n": 1}, {"n": 2}], 3)
    assert "is outside" in ask(gym, "astray").error.message


def test_an_apis_own_words_are_marked_and_hold_no_token(gym):
    said = 'Its own words, which nobody has checked: "Closed on Sundays, [token removed]"'
    assert ask(gym, "fussy").message == f"desk refused the call (HTTP 422). {said}"


def test_calls_beyond_the_rate_are_not_sent(gym):
    assert [(each := ask(gym, "rationed")).error and each.error.code for _ in range(3)] == [None, None, "rate_limited"]


def test_instructions_reach_the_model_which_reads_only_named_records_and_can_only_propose(gym):
    gym.model.calls(("read_reference", {"path": "references/rules.md"}), ("get_locker", {"locker": "B2"}))
    gym.model.calls(("lock", {"locker": "D4"}))
    proposal = Caller(gym, "lockers", "cy").send("advise me on storage in D4", "advise")
    system, _, _, reference, record = (each["content"] for each in gym.model.received[-1].body["messages"])
    assert (system.startswith("Be brief."), reference) == (True, "No food in lockers.")
    assert ("only if you name the locker" in record, "31-4-15" in record) == (True, False)
    assert gym.approval(proposal.approval_id, "cy").state == "pending"


def test_a_note_lasts_across_threads_for_one_user_until_it_is_cleared_or_erased(gym):
    def prompt(user, **note):
        gym.model.says("Fine.")
        ask(gym, "advise", user, **note)
        return gym.model.received[-1].body["messages"][0]["content"]

    for user, note in (("ada", {}), ("bo", {}), ("cy", {"dry_run": True})):
        gym.model.calls(("remember", {"topic": "height", "note": f"<b>{user}</b> likes low lockers"}))
        prompt(user, **note)
    assert [json.dumps(prompt(user)).count("likes low") for user in ("ada", "cy")] == [1, 0]
    with console(gym, "ada") as http:
        page = http.get("/account/memories")
        assert ("&lt;b&gt;ada&lt;/b&gt; likes low lockers" in page.text, "bo&lt;" in page.text) == (True, False)
        assert "Nothing is remembered" in submit(http, page).text
    assert ["likes low" in prompt(user) for user in ("ada", "bo")] == [False, True]
    assert len(gym.administer("POST", "/v1/users/bo/export")["services"]["lockers"]["memories"]) == 1
    assert gym.administer("POST", "/v1/users/bo/erasure")["services"]["lockers"]["memories"] == 1


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"tool": "linkd"}, "none of its tool servers declares linkd under reads or writes; did you mean linked?"),
        ({"says": "It is {stat}."}, "`says` names stat, which is not an argument or a fact"),
        ({"verdict": "count > 1"}, "`verdict` names count"),
        ({"seen": ["n"]}, "`seen` is for a write that has a `record`"),
        ({"instructions": "advice"}, "give either tool"),
        ({"given": {"page": 1}}, "`given` names page"),
    ],
)
def test_a_fault_in_a_skill_is_told_with_its_line(tmp_path, change, told):
    estate = deepcopy(ESTATE)
    estate["agents"]["lockers"]["skills"] = {"linked": estate["agents"]["lockers"]["skills"]["linked"] | change}
    with pytest.raises(InvalidEstate, match=r"line \d+: agents\.lockers\.skills\.linked") as raised:
        estate_faults(load_estate(written(tmp_path, estate)))
    assert told in raised.value.message


@pytest.mark.parametrize(
    ("command", "told"), [("no-such-program", "cannot be run"), ("sh -c 'echo Error: no licence >&2'", "no licence")]
)
def test_a_command_that_does_not_start_is_told_with_its_cause(tmp_path, command, told):
    estate = deepcopy(ESTATE)
    estate["tool_servers"]["store"] |= {"command": command, "env": []}
    with pytest.raises(InvalidEstate, match=f"store does not start: .*{told}"):
        estate_faults(load_estate(written(tmp_path, estate)))
