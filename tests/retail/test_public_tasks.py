"""The judge, on tau2-bench's retail tasks. A failure names ids alone, since most of the tasks are held out."""

import pytest

from harness.needs import shared_data
from locum.evals.player import Move
from locum_agents.retail.tasks import convert


@pytest.fixture(scope="module")
def public(open_shop):
    with open_shop(shared_data("retail")) as shop:
        yield shop


@pytest.mark.long
@pytest.mark.measure
def test_the_right_actions_pass_every_task(public):
    tasks, refused = convert(shared_data("retail"))["conversations"], []

    def player(scene):
        for action in tasks[scene.name]["actions"]:
            if approval_id := public.call(scene.user, action["tool"], **action["arguments"]).approval_id:
                public.estate.approve(approval_id, scene.user)
            else:
                refused.append(scene.name)
        return Move(end="done")

    before, played = public.rows(), public.play(tasks, player, jobs=32)
    assert (len(played), [task.name for task in played if not task.passed]) == (74, [])
    assert refused == ["105"]  # Its gift card does not cover the price difference.
    restored = public.rows() == before
    assert restored


def test_the_longest_lists_come_whole_in_pages(public):
    def whole(user, skill, **arguments):
        rows, offset = [], 0
        while offset is not None:
            reply = public.call(user, skill, offset, **arguments)
            rows, offset = rows + reply.facts["rows"], reply.next_offset
        assert len(rows) == reply.page.total
        return rows

    customer = max(public.rows(), key=lambda row: len(str(row[1])))[0]
    user = public.estate.sign_in(roles=["customer"], attributes={"customer": customer}).name
    assert {row["order"] for row in whole(user, "items")} == {row["order"] for row in whole(user, "orders")}
    assert len({row["product"] for row in whole(user, "products")}) == 50
    [shirt] = whole(user, "products", name="tshirt")
    assert public.call(user, "variants", product=shirt["product"]).facts["available_count"] == 10
