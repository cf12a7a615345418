import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
import yaml
from pydantic import BaseModel

from harness import town
from harness.backends import running_estate
from harness.command import locum, locum_json
from harness.guide import guide
from harness.needs import shared_data
from locum import Answer, LocumError, Specialist, Turn
from locum.estate.file import load_estate
from locum.launch.checks import estate_faults
from locum.service.database import Database
from locum.testing import FakePeer, mocked_network
from locum_agents.classic_models.demo import DEMO


def estate_with(folder, steps, **guide_entry):
    estate = yaml.safe_load(town.FAKED.read_text())
    estate["agents"] = {"guide": {"scopes": ["roads:read"], **guide_entry}}
    tour = {"description": "A tour.", "examples": ["plan a tour from {town}"], "inputs": {"town": {}}, "steps": steps}
    (folder / "locum.yaml").write_text(yaml.safe_dump(estate | {"playbooks": {"tour": tour}}, sort_keys=False))
    return folder / "locum.yaml"


FIRST = {"ask": "guide.next_town", "arguments": {"town": "{town}"}}
STEPS = {
    "first": FIRST,
    "open": {
        "ask": "guide.gate",
        "arguments": {"town": "{first.town}"},
        "repeat": {"until": {"verdict": "yes"}, "times": 3, "seconds": 0},
    },
    "detour": {"ask": "guide.gate", "arguments": {"town": "Clun"}, "when": {"open": {"reason": "flooded"}}},
}
ONWARD = {"facts": {"town": "Knighton", "stops": []}}


@pytest.fixture(scope="module")
def _touring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    with ExitStack() as stack:
        peer = FakePeer(stack.enter_context(mocked_network()), "https://guide.test", guide)
        yield (
            stack.enter_context(running_estate(estate_with(folder, STEPS, url="https://guide.test"), folder / "home")),
            peer,
        )


@pytest.fixture
def touring(_touring):
    yield _touring
    _touring[1].reset()


def test_a_fact_fills_a_later_step_which_repeats_until_its_condition_holds(touring):
    estate, peer = touring
    peer.answers("On to Knighton.", **ONWARD)
    peer.answers("Shut.", verdict="no")
    peer.answers("Open.", verdict="yes")
    result = estate.ask("plan a tour from Ludlow")
    assert [each.call.arguments["town"] for each in peer.received] == ["Ludlow", "Knighton", "Knighton"]
    assert (result.status, result.message) == ("answered", "Yes. On to Knighton. Open.")
    assert (result.answers[2].skipped, result.answers[2].reason) == (True, "condition_not_met")


def test_a_repeat_is_bounded_and_a_reason_code_lets_a_step_run(touring):
    estate, peer = touring
    peer.answers("On to Knighton.", **ONWARD)
    for _ in range(3):
        peer.answers("Flooded.", verdict="no", reason="flooded")
    peer.answers("Open.", verdict="yes")
    assert estate.ask("plan a tour from Ludlow").message == "No. On to Knighton. Flooded. Open."


def test_success_without_the_declared_facts_is_unknown_and_stops_what_follows(touring):
    estate, peer = touring
    peer.answers("All done.", verdict="yes")
    result = estate.ask("plan a tour from Ludlow")
    assert (result.verdict, "All done" in result.message) == ("unknown", False)
    assert [each.reason for each in result.answers] == ["missing_facts", "dependency_failed", "dependency_failed"]


def test_later_steps_wait_for_the_reply_to_a_question(touring):
    estate, peer = touring
    peer.parks("North or south?")
    peer.answers("On to Knighton.", **ONWARD)
    peer.answers("Open.", verdict="yes")
    asked = estate.ask("plan a tour from Ludlow")
    assert (asked.message, asked.waiting_steps) == ("North or south?", ("guide.gate", "guide.gate"))
    assert estate.ask("north", thread_id=asked.thread_id).message == "Yes. On to Knighton. Open."


@pytest.mark.parametrize(("order", "approve", "verdict"), [(10334, False, "no"), (10334, True, "yes")])
def test_the_credit_release_waits_for_its_approval(shop, order, approve, verdict):
    asked = shop.ask(f"review the credit hold on order {order}")
    found, credit, release = asked.answers
    assert credit.facts["customer"] == found.facts["customer"]
    assert (asked.status, asked.waiting_steps) == ("needs_the_user", ("supply.can_fulfil",))
    assert shop.ask("resume", thread_id=asked.thread_id).answers[0].approval_id == release.approval_id
    (shop.approve if approve else shop.reject)(release.approval_id)
    done = shop.ask("", thread_id=asked.thread_id, resume=True)
    assert [(each.skill, each.skipped) for each in done.answers] == [
        ("release_hold", False),
        ("can_fulfil", not approve),
    ]
    assert (done.verdict, done.waiting_steps) == (verdict, ())


def test_the_credit_release_proposes_nothing_for_a_customer_over_its_limit(real):
    result = real.ask("review the credit hold on order 10401")
    assert (result.verdict, [each.reason for each in result.answers][1:3]) == (
        "no",
        ["over_limit", "condition_not_met"],
    )


GATE = {"ask": "guide.gate", "arguments": {"town": "Clun"}}


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ({"a": GATE | {"after": "b"}, "b": GATE | {"after": "a"}}, "wait for each other"),
        ({"a": GATE | {"after": "z"}}, "z is not listed under steps"),
        ({"a": {"ask": "guide.gates"}}, "did you mean guide.gate?"),
        ({"a": {"ask": "guide.gate"}}, "needs the argument town"),
        ({"a": GATE | {"arguments": {"town": "x", "height": "tall"}}}, "cannot take 'tall' as its height"),
        (
            {"a": FIRST, "b": GATE | {"arguments": {"town": "{a.stops}"}}},
            "is of type array, and guide.gate takes string",
        ),
        ({"a": FIRST, "b": GATE | {"arguments": {"town": "{a.twon}"}}}, "has no fact twon"),
        ({"a": FIRST, "b": GATE | {"each": "a.town"}}, "is not a list"),
        ({"a": FIRST, "b": GATE | {"only_if": "len(a.stop) > 1"}}, "has no fact stop"),
        ({"a": FIRST, "b": GATE | {"arguments": {"town": "{a.town.upper()}"}}}, "none of the functions"),
        ({"a": FIRST, "b": GATE | {"when": {"a": {"facts": {"town": {"under": 1}}}}}}, "below, above"),
        (
            {
                "a": GATE,
                "b": GATE | {"when": {"a": {"verdict": "yes"}}},
                "c": GATE | {"after": "b", "when": {"a": {"verdict": "no"}}},
            },
            "steps.c.when: this step can never run",
        ),
    ],
)
def test_check_finds(tmp_path, steps, fault):
    with pytest.raises(LocumError, match=re.escape(fault)):
        raise estate_faults(load_estate(estate_with(tmp_path, steps, app="harness.guide:guide")))[0]


def test_the_demo_has_no_faults_and_can_be_drawn(tmp_path):
    assert locum("check", DEMO.estate).stdout == "classic-models has no faults.\n"
    assert 's1 -->|"when yes"| s2' in locum("graph", "credit_release", cwd=tmp_path).stdout
    turn = locum("graph").stdout
    assert all(edge in turn for edge in ("match -.-> think", "schedule -.-> think", "schedule -.-> wait"))
    access = locum("graph", "access", "--file", DEMO.estate).stdout
    assert (access.count('n0 -->|"no scope"|'), access.count("n0 -->")) == (5, 5)


AS_DESIGNED = """
description: Look after things.
examples: ["do the rounds for {product}", "make the rounds with {product}"]
inputs: {product: {pattern: '^S\\d+_\\d+$'}}
steps:
  over: {ask: collections.who_is_over_limit}
  reps: {each: over.customers, ask: support.who_handles, arguments: {customer: "{item.customer}"}}
  stock: {ask: supply.in_stock, arguments: {product: "{product}"}}
  more: {ask: supply.reorder, arguments: {product: "{product}", quantity: "{500 - stock.in_stock}"},
         when: {stock: {facts: {in_stock: {below: 100}}}}}
  worst: {ask: sales.customer_orders, only_if: len(over.customers) > 2,
          arguments: {customer: "{max(over.customers, key=lambda c: c.balance).customer}"}}
"""


def test_a_playbook_has_loops_comparisons_and_sums(tmp_path):
    def load(layout):
        with closing(Database(layout.database(DEMO.database))) as database:
            DEMO.load(database, shared_data("classicmodels"))

    settings = yaml.safe_load(DEMO.estate.read_text()) | {"playbooks": {"rounds": yaml.safe_load(AS_DESIGNED)}}
    (tmp_path / "locum.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    assert estate_faults(load_estate(tmp_path)) == []
    with running_estate(tmp_path, tmp_path / "home", prepare=load) as estate:
        low, plenty = (
            estate.ask(f"do the rounds for {code}", dry_run=True).answers for code in ("S24_2000", "S10_1678")
        )
    assert [each.skill for each in low].count("who_handles") == 3
    assert (low[-2].proposal.action.arguments, plenty[-2].reason) == (
        {"product": "S24_2000", "quantity": 485},
        "condition_not_met",
    )
    assert low[-1].facts["customer"] == max(low[0].facts["customers"], key=lambda c: float(c["balance"]))["customer"]


def test_check_lists_the_facts_that_a_planner_cannot_see():
    listed = "\n".join(locum_json("check", DEMO.estate)["unseen_facts"])
    assert "of sales.orders_by_status, which are free text: orders.customer_name." in listed


def test_text_in_braces_that_names_nothing_stays_text(tmp_path):
    steps = {"a": GATE | {"arguments": {"town": '{"town": 1}'}}, "b": GATE | {"arguments": {"town": "{a b c}"}}}
    assert estate_faults(load_estate(estate_with(tmp_path, steps, app="harness.guide:guide"))) == []


class Parcel(BaseModel):
    labels: list[str]
    sent: datetime
    weight: float


post = Specialist("guide", "Parcels.")


@post.skill(scope="roads:read", examples=["parcel for {town}", "find the parcel of {town}", "post to {town}"])
async def parcel(turn: Turn, town: str) -> Answer[Parcel]:
    """A parcel."""
    return Answer.tell("Found.", Parcel(labels=["Bo"], sent=datetime(2030, 1, 2, tzinfo=UTC), weight=1.5))


@post.skill(scope="roads:read", examples=["note {sent}", "write down {sent}", "log {sent}"])
async def note(turn: Turn, sent: str, labels: list[str], weight: float, forms: list[str], form: str) -> Answer:
    """Note it."""
    return Answer.tell("Noted.")


def test_a_fact_is_passed_on_as_it_came_and_a_template_stays_text(tmp_path):
    texts = {"forms": ["{name}"], "form": "{town} for {town}"}
    bound = {name: f"{{a.{name}}}" for name in Parcel.model_fields}
    steps = {"a": FIRST | {"ask": "guide.parcel"}, "b": {"ask": "guide.note", "arguments": bound | texts}}
    with running_estate(estate_with(tmp_path, steps, app=f"{__name__}:post"), tmp_path / "home") as estate:
        found, noted = estate.ask("plan a tour from Ludlow").answers
    assert (noted.arguments, noted.message) == (found.facts | texts, "Noted.")
