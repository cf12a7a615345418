import csv
import re

import pytest
import yaml
from playwright.sync_api import expect

from conftest import demo_estate
from harness import town
from harness.backends import running_estate
from harness.foreign import SKILL, Rooms, text
from harness.servers import installed, served

MARKUP = '<img src="https://far.test/a.png" onerror="alert(1)"> ![x](https://far.test/b.png) <b>bold</b>'


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    with demo_estate(tmp_path_factory.mktemp("console")) as running:
        yield running


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    settings = yaml.safe_load(town.LIBRARY.read_text()) | {"identity": {"offer_users": True}}
    del settings["agents"]["desk"]["deadline_seconds"]  # Its few seconds would race the browser.
    (folder / "locum.yaml").write_text(yaml.safe_dump(settings))
    with running_estate(folder, folder / "home") as running:
        yield running


def send(page, message):
    page.get_by_label("Message").fill(message)
    page.keyboard.press("Enter")


def say(page, message):
    """The turn, once it has ended."""
    turn = page.locator("[data-turn]").nth(page.locator("[data-turn]").count())
    send(page, message)
    turn.wait_for()
    return turn


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def status_of(estate, order):
    return estate.ask(f"what is the status of order {order}?").answers[0].facts["status"]


def test_the_ship_check_shows_its_lanes_and_can_be_inspected(estate, visit):
    page = visit(estate, "rep")
    turn = say(page, "can we ship order 10248?")
    expect(turn.locator(".lane summary")).to_have_text(
        [re.compile(r"sales[\s\S]*Not cleared\s*$"), re.compile(r"supply[\s\S]*Stock covers it\s*$")]
    )
    expect(turn).to_contain_text("Cannot ship")
    page.reload()
    expect(page.locator(".reply")).to_contain_text("No. Order 10248 is Cancelled.")
    click(page, "Inspect", "link")
    expect(page.get_by_role("row", name="rep › assistant › sales")).to_contain_text("sales-toolsorders:read")  # noqa: RUF001
    expect(page.get_by_role("row", name="ship_check")).to_contain_text("chosen")
    expect(page.get_by_role("region", name="Model calls")).to_contain_text("embed")
    assert (page.locator(".waterfall svg").count(), "eyJ" in page.content()) == (4, False)
    assert [(each["httpOnly"], each["sameSite"]) for each in page.context.cookies() if "session" in each["name"]] == [
        (True, "Lax")
    ]


def test_a_plan_is_tried_again_after_a_failure_and_is_drawn(thinking, visit):
    page = visit(thinking.estate, "manager")
    thinking.model.fails(500)
    say(page, "restock whatever is lowest, to 500")
    low = {"id": "low", "skill": "supply.low_stock"}
    lowest = {"id": "lowest", "value": "low.products[:2]"}
    given = {"product": "{item.product}", "quantity": "{500 - item.in_stock}"}
    more = {
        "id": "more",
        "skill": "supply.reorder",
        "each": "lowest",
        "arguments": given,
        "when": "item.in_stock < 500",
    }
    thinking.model.plans(low, lowest, more)
    click(page, "Try again")
    expect(page.locator(".approval .action")).to_have_count(2)
    expect(page.locator(".approval").first).to_contain_text("500 - in stock")
    click(page.locator("[data-turn]").last, "Inspect", "link")
    expect(page.locator("svg.plan rect")).to_have_count(3)
    expect(page.locator("svg.plan .line")).to_have_count(2)


def test_a_write_is_rejected_and_then_approved_by_keyboard(estate, visit):
    page = visit(estate, "rep")
    card = say(page, "cancel order 10425").locator(".approval")
    expect(card).to_contain_text(re.compile(r"sales-tools.cancel_order\s+order\s+10425"))
    card.get_by_label("Comment").fill("Not yet.")
    page.keyboard.press("Enter")
    click(card, "Reject")
    expect(card.locator(".outcome")).to_have_text(re.compile("was rejected by rep. Comment: Not yet."))
    assert status_of(estate, 10425) == "In Process"
    card = say(page, "cancel order 10425").locator(".approval")
    card.get_by_label("Comment").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(card).to_have_attribute("data-state", "executed")
    assert status_of(estate, 10425) == "Cancelled"


def test_a_typed_yes_leaves_one_card_and_a_long_message_is_not_cut(estate, visit):
    page = visit(estate, "rep")
    say(page, "reorder 7 of S24_1147")
    expect(page).to_have_title("reorder 7 of S24_1147 · classic-models")
    expect(say(page, "yes")).to_contain_text("Nothing that is typed here approves")
    expect(page.locator(".approval")).to_have_count(1)
    send(page, "a" * 8005)
    assert page.get_by_label("Message").evaluate("(box) => box.validationMessage") == "That is 5 characters too long."
    page.reload()
    click(page, "Reject")
    expect(page.locator(".approval")).to_have_attribute("data-state", "rejected")


def test_four_eyes(estate, visit):
    asking = visit(estate, "manager")
    card = say(asking, "set the credit limit of customer 141 to 300000").locator(".approval")
    expect(card).to_contain_text("A manager other than manager")
    expect(card.get_by_role("button")).to_have_text(["Save reason", "Withdraw"])
    deciding = visit(estate, "director", "/approvals")
    expect(deciding.locator("#waiting")).to_have_text("1")
    click(deciding, "Approve")
    expect(deciding.locator("#waiting")).to_be_hidden()
    expect(card).to_have_attribute("data-state", "executed")
    assert estate.ask("how much does customer 141 owe?").answers[0].facts["credit_limit"] == "300000.00"


def test_suggestions_choices_and_focus(estate, visit):
    page = visit(estate, "rep")
    page.get_by_role("button", name="Open a dispute on order <order>").click()
    page.keyboard.type("10100")
    expect(page.get_by_label("Message")).to_have_value("open a dispute on order 10100")
    say(page, "how much does mini owe?")
    choice = page.get_by_role("group", name="Choices").get_by_role("button").nth(1)
    name = choice.inner_text()
    choice.click()
    expect(page.locator("[data-turn] .reply").nth(1)).to_contain_text(name)
    page.get_by_role("combobox").select_option("supply")
    expect(say(page, "can we ship order 10248?").locator(".lane strong")).not_to_contain_text(["sales"])


def test_an_admin_registers_an_agent_whose_markup_stays_text(estate, visit):
    rooms, page = Rooms(), visit(estate, "admin", "/admin/register")
    rooms.changes = {"description": MARKUP, "skills": [SKILL | {"examples": [MARKUP, *SKILL["examples"]]}]}
    with served(rooms.app) as url:
        page.get_by_label("Address").fill(url)
        page.get_by_label("Name", exact=True).fill("rooms")
        click(page, "Register")
        expect(page.get_by_role("alert")).to_contain_text("add it as foreign")
        page.get_by_label("Foreign").check()
        click(page, "Register")
        expect(page.locator(".heading")).to_contain_text(MARKUP)
        chat = visit(estate, "rep")
        rooms.parks(text(MARKUP))
        expect(say(chat, "book a meeting room for tomorrow").locator(".reply")).to_have_text(MARKUP)
        expect(say(chat, MARKUP).locator(".asked")).to_have_text(MARKUP)
        expect(
            say(chat, f"open a dispute on order 10100: {MARKUP}").locator(".approval .fields").first
        ).to_contain_text('onerror=\\"alert(1)')
        chat.reload()
        assert [each.locator("main img, main b").count() for each in (page, chat)] == [0, 0]
        rooms.changes["description"] = "Desks."
        page.goto("/admin/agents/rooms")
        expect(page.locator(".difference")).to_contain_text("-> Desks.")
        click(page, "Pin the new card")
        click(page, "Disable")
        expect(page.locator(".terms")).to_contain_text("disabled")
        page.on("dialog", lambda dialog: dialog.accept())
        click(page, "Remove")
        page.wait_for_url("/admin/agents")


def test_an_admin_changes_rights_and_rotates_a_secret(estate, visit):
    page = visit(estate, "admin", "/admin/roles")
    role = page.locator(".entry", has_text="only their own")
    role.locator("summary").click()
    role.get_by_label("catalogue:read").uncheck()
    estate.administer("PATCH", "/v1/roles/customer", add={"scopes": ["stock:read"]})
    click(role, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Someone else has changed this since you opened it")
    expect(role.get_by_label("stock:read")).to_be_checked()
    role.get_by_label("catalogue:read").uncheck()
    click(role, "Save")
    expect(role.locator("summary .chip")).to_have_text(["orders:read", "stock:read"])
    for kind, fields in (
        ("scopes", {"Description": "Rooms."}),
        ("users", {"Attributes": "a=1"}),
        ("rules", {"Writes": "supply-tools.*"}),
    ):
        page.goto(f"/admin/{kind}")
        (new := page.locator(".entry").last).locator("summary").click()
        new.get_by_label("Name", exact=True).fill("fresh")
        for label, value in fields.items():
            new.get_by_label(label).fill(value)
        click(new, "Add")
        expect(page.locator(".entry summary", has_text="fresh")).to_contain_text("admin")
    assert estate.administer("GET", "/v1/users/fresh")["settings"] == {"attributes": {"a": "1"}}
    first = estate.administer("POST", "/v1/agents?later=true", name="new", settings={"url": "http://127.0.0.1:1"})[
        "client_secret"
    ]
    page.goto("/admin/agents/new")
    page.on("dialog", lambda dialog: dialog.accept())
    click(page, "Rotate the secret")
    second = page.locator("#secret").inner_text().rpartition("=")[2]
    page.reload()
    expect(page.locator("#secret")).to_have_count(0)
    page.goto("/admin/agents/new/rotate")
    expect(page.get_by_role("alert")).to_have_text("There is no such page.")
    assert [
        estate.send("GET", "identity", "/v1/registration", auth=("new", each)).status_code for each in (first, second)
    ] == [401, 200]
    estate.administer("DELETE", "/v1/agents/new")
    page.goto("/admin/access")
    expect(page.locator(".reach")).to_contain_text("reaches no data")


def test_a_turn_is_seen_live_outlives_a_reload_and_can_be_stopped(slow, visit):
    page = visit(slow, "librarian")
    send(page, "misbehave in the way called waits")
    expect(page.locator(".lane .progress")).to_have_text("Waiting")
    page.reload()
    expect(page.locator(".lane .progress")).to_have_text("Waiting")
    click(page, "Stop")
    expect(page.locator("[data-turn] .lane .badge")).to_have_text("stopped")
    send(page, "misbehave in the way called waits")
    page.locator(".lane .progress", has_text="Waiting").click()
    page.keyboard.press("Escape")
    expect(page.locator("[data-turn] .reply")).to_contain_text(["stopped", "stopped"])


def test_a_second_tab_stops_the_turn_that_it_waits_for(slow, visit):
    page = visit(slow, "librarian")
    say(page, "is L-0001 late?")
    other = page.context.new_page()
    other.goto(page.url)
    send(page, "misbehave in the way called waits")
    expect(page.locator(".lane .progress")).to_have_text("Waiting")
    send(other, "is L-0002 late?")
    click(other, "Stop")
    expect(page.locator("[data-turn] .reply").last).to_contain_text("stopped")


def test_a_list_is_a_table_with_more_and_its_thread_can_be_found(estate, visit):
    page = visit(estate, "rep", viewport={"width": 375, "height": 740})
    first = say(page, "which orders are shipped?").locator("tbody tr")
    expect(first).to_have_count(20)
    click(page, "More")
    later = page.locator("[data-turn]").nth(1).locator("tbody tr")
    expect(later.first).to_be_attached()
    assert later.first.text_content() not in first.all_text_contents()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.goto("/threads")
    page.get_by_label("Search your threads").fill("are SHIPPED")
    click(page, "Search")
    expect(page.locator("main tbody tr")).to_have_text([re.compile("which orders are shipped")])


def test_a_dropped_connection_is_taken_up_as_the_same_turn(slow, visit):
    def drop(route):
        route.fetch()
        route.abort()

    page = visit(slow, "librarian")
    page.route("**/turns", drop, times=1)
    expect(say(page, "is L-0001 late?").locator(".reply")).to_have_text("L-0001 has 3 days.")
    page.reload()
    expect(page.locator(".turn")).to_have_count(1)


def test_it_works_without_scripts_and_signs_out(estate, visit):
    page = visit(estate, "customer", java_script_enabled=False)
    page.get_by_label("Message").fill("what orders does customer 141 have?")
    click(page, "Send")
    expect(page.locator(".reply")).to_contain_text("141")
    click(page, "Sign out")
    page.goto("/approvals")
    expect(page.get_by_role("heading")).to_have_text("Sign in to classic-models")


@pytest.mark.parametrize(
    "looks", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": {"width": 360, "height": 740}}]
)
@pytest.mark.long
def test_axe_finds_no_serious_violation_and_nothing_is_wider_than_the_screen(estate, visit, looks):
    axe, found = installed("node/node_modules/axe-core/axe.min.js").read_text(), []

    def look(page, path=None):
        page.goto(path) if path else None
        page.evaluate(f"() => {{ {axe} }}")
        violations = page.evaluate("axe.run({preload: false})")["violations"]
        found.extend(
            (page.url, each["id"], each["nodes"][0]["html"])
            for each in violations
            if each["impact"] in ("serious", "critical")
        )
        assert page.evaluate(
            "[document.body, document.querySelector('main')].every((e) => e.scrollWidth <= innerWidth)"
        ), page.url

    page = visit(estate, "rep", **looks)
    look(page)
    turn = say(page, "can we ship order 10248, and reorder 50 of S72_1763 and 5 of S24_1147").get_attribute("data-turn")
    say(page, "how much does mini owe?")
    for path in (
        None,
        f"/turns/{turn}",
        "/approvals",
        "/account",
        "/threads",
        "/admin/agents",
        "/signed-out",
        "/sign-in",
    ):
        look(page, path)
    page = visit(estate, "admin", **looks)
    rights = ("access?search=prices", "roles", "scopes", "users", "rules?tool=reorder", "tool_servers")
    for name in ("agents", "agents/sales", "register", *rights, "usage", "audit", "writes"):
        look(page, f"/admin/{name}")
    assert found == []


def test_a_set_is_ticked_on_one_card_and_an_auditor_finds_and_exports_it(estate, visit):
    page = visit(estate, "rep")
    card = say(page, "reorder 31 of S24_1147 and reorder 32 of S72_1763").locator(".approval")
    card.get_by_label("2. Reorder a product").uncheck()
    click(card, "Approve ticked")
    expect(card.locator(".action .badge")).to_have_text(["carried out", "rejected"])

    page = visit(estate, "admin", "/admin/writes", viewport={"width": 360, "height": 740})
    page.get_by_label("Record").fill("31")
    page.get_by_label("From").fill("2020-01-01")
    click(page, "Filter")
    row = page.locator("tbody tr")
    expect(row).to_have_text([re.compile(r"Reorder a product\s*Product S24_1147.*Quantity 31", re.DOTALL)])
    assert page.get_by_role("region", name="Writes").evaluate("(table) => table.scrollWidth <= table.clientWidth")
    with page.expect_download() as download:
        click(page, "Export CSV", "link")
    [written] = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert (written["Decided by"], written["State"]) == ("rep", "executed")


def test_an_open_inbox_gains_a_request_and_its_requester_is_told_and_can_propose_it_again(estate, visit):
    deciding, asking = visit(estate, "director", "/approvals"), visit(estate, "rep")
    card = say(asking, "set the credit limit of customer 141 to 310000").locator(".approval")
    card.get_by_label("Reason").fill("A big order is coming.")
    click(card, "Save reason")
    expect(deciding.locator(".approval")).to_contain_text("A big order is coming.")
    other = estate.ask("set the credit limit of customer 141 to 305000", "director").answers[0].approval_id
    estate.approve(other, "manager")
    asking.goto("/account")
    asking.wait_for_function("Object.keys(localStorage).some((key) => key.startsWith('locum-seen'))")
    click(deciding, "Approve")
    asking.locator("#news").get_by_role(
        "link", name=re.compile(r"Change a credit limit, .+: not carried out \(director")
    ).click()
    expect(asking.locator(".outcome")).to_contain_text("and is now 305000.00")
    click(asking, "Propose again")
    again = asking.locator("[data-turn]").last.locator(".approval")
    expect(again).to_contain_text(re.compile(r"305,000.00.*310,000.00"), use_inner_text=False)
    click(again, "Withdraw")
    expect(again).to_have_attribute("data-state", "withdrawn")


def test_a_playbook_goes_on_by_itself_although_go_on_was_pressed_too_early(estate, visit):
    held = estate.ask("which orders are on hold?").answers[0].facts["orders"][0]
    limit = estate.ask(f"set the credit limit of customer {held['customer']} to 900000").answers[0].approval_id
    estate.approve(limit, "manager")
    page = visit(estate, "rep")
    expect(say(page, f"run a credit review on {held['order']}")).not_to_contain_text("unknown")
    click(page, "Go on")
    approval_id = page.locator("[data-turn]").nth(1).locator(".approval").get_attribute("data-approval")
    estate.approve(approval_id)
    expect(page.locator("[data-turn]").nth(2).locator(".lane").last).to_contain_text("supply")
