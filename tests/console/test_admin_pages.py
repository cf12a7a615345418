"""The admin's forms, as a browser without scripts sends them."""

import html
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from harness.approvals import file
from harness.backends import running_estate
from harness.branch import branch_file
from harness.browser import PASSWORD, alert, submit
from harness.command import locum
from locum import LocumError


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("admin")
    with running_estate(
        branch_file(folder, lambda e: e.update(identity={"offer_users": True})), folder / "home"
    ) as running:
        yield running


@contextmanager
def signed_in(estate, user):
    with httpx.Client(base_url=estate.url("console"), follow_redirects=True, trust_env=False) as client:
        submit(client, client.get("/"), offered=user)
        yield client


@pytest.fixture(scope="module")
def admin(estate):
    with signed_in(estate, "gus") as client:
        yield client


def add(admin, kind, /, **fields):
    return (
        submit(admin, admin.get(f"/admin/{kind}"), action="add", **fields)
        if kind != "rules"
        else add_rule(admin, fields)
    )


def add_rule(admin, fields):
    csrf = re.search(r'data-csrf="([^"]+)"', admin.get("/admin/rules").text)[1]
    return admin.post("/admin/rules", data={"csrf": csrf, "action": "add", "tools": "vault.deposit", **fields})


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


def test_a_form_that_is_sent_twice_makes_one_key_and_both_replies_lead_to_it(estate):
    with signed_in(estate, "ada") as http:
        form = re.search(r'action="/account/keys".*?</form>', http.get("/account").text, re.DOTALL)[0]
        fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)) | {"label": "Laptop"}
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(lambda _: http.post("/account/keys", data=fields, follow_redirects=False), "12"))
        assert len({each.headers["set-cookie"] for each in replies}) == 1
        assert "locum_key_" in http.get("/account").text
        assert alert(http.post("/account/keys", data=fields | {"label": " "})) == "\u201cLabel\u201d must be filled in."
    assert len(estate.administer("GET", "/v1/issued-keys")["ada"]) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"password": "short", "repeated": "short"}, "12 to 256 characters"),
        ({"password": PASSWORD, "repeated": PASSWORD + "!"}, "The two passwords differ"),
        ({"email": "nobody"}, "\u201cEmail\u201d: write it as name@example.com"),
    ],
)
def test_a_refused_add_makes_no_user(estate, admin, fields, cause):
    assert cause in alert(add(admin, "users", name="newcomer", **fields))
    with pytest.raises(LocumError, match="no such entry"):
        estate.administer("GET", "/v1/users/newcomer")


def test_a_rule_is_typed_tried_warned_of_and_not_saved_over_a_newer_one(estate, admin):
    assert "1.000 can be read in two ways" in alert(
        add(admin, "rules", name="lax", approver="requester", above="1.000")
    )
    page = add(admin, "rules", name="lax", approver="requester", above="1,000", when="account >= 7,500", hours="2")
    assert "The rule lax comes before large, and takes some of its uses of vault.deposit" in words(page)
    settings = estate.administer("GET", "/v1/rules/lax")["settings"]
    assert (settings["above"], settings["when"], settings["approval_seconds"]) == (
        "1000",
        {"account": {"at_least": "7500"}},
        7200,
    )
    tried = admin.get("/admin/rules", params={"tool": "vault.deposit", "values": "amount = 7,000\naccount = 7001"})
    assert "Under the rule large, a chief would approve it, within 24 h. As chief: cy, di." in words(tried)

    version = re.search(r'name="name" value="lax"><input type="hidden" name="version" value="(\w+)"', page.text)[1]
    estate.administer("PATCH", "/v1/rules/lax", set={"approver": "chief"})
    stale = add_rule(admin, {"action": "save", "name": "lax", "approver": "requester", "version": version})
    assert (stale.status_code, estate.administer("GET", "/v1/rules/lax")["settings"]["approver"]) == (409, "chief")
    estate.administer("DELETE", "/v1/rules/lax")


def test_a_tool_server_is_registered_and_edited(estate, admin):
    own = {"name": "safe", "url": "http://127.0.0.1:1", "kind": "kit", "writes": "lock = accounts:write"}
    assert "line 1" in alert(add(admin, "tool_servers", **own, further="a: b: c"))
    assert "safe is added." in words(add(admin, "tool_servers", **own, further="seconds: 30\r\nmax_calls: 3"))
    edited = {"name": "safe", "further": "writes:\n  open: {scope: accounts:write, title: Open the safe}"}
    page = admin.get("/admin/tool_servers")
    admin.post("/admin/tool_servers", data={"csrf": re.search(r'data-csrf="([^"]+)"', page.text)[1], **edited})
    writes = {"open": {"scope": "accounts:write", "title": "Open the safe"}}
    assert estate.administer("GET", "/v1/tool-servers/safe")["settings"] == {"url": own["url"], "writes": writes}


def test_one_search_says_who_can_do_a_thing_through_which_agent(admin):
    found = words(admin.get("/admin/access", params={"search": "Who can make deposits?"}))
    assert "Deposit vault.deposit, with accounts:write teller ada, bo, cy, di, flo (own records)" in found
    assert "a chief (in the cases of the rule large); otherwise the requester (rule usual)" in found
    assert "No skill or write has those words" in words(admin.get("/admin/access", params={"search": "juggle"}))


def test_the_inbox_has_pages(estate, account):
    for amount in range(1, 33):
        filed = file(estate, "bo", "deposit", {"account": account, "amount": amount}).json()
        estate.send("POST", "identity", f"/v1/approvals/{filed['id']}/withdrawal", auth=estate.credentials("teller"))
    with signed_in(estate, "bo") as http:
        amounts = [re.findall(r"Amount (\d+)", words(http.get(f"/approvals?page={page}"))) for page in (1, 2)]
    assert (len(amounts[0]), amounts[1]) == (30, ["2", "1"])


def test_removing_an_agent_names_the_playbooks_that_need_it(estate, admin):
    assert "cannot run without it: bonus, payout, closeout." in admin.get("/admin/agents/assessor").text
    assert "bonus, payout, closeout" in locum("agents", "remove", "assessor", "--home", estate.home.path).stderr
