"""tau2-bench's retail tasks, with the replies that a large model once gave. This tests the machinery, not a model."""

import pytest

from harness.needs import ROOT
from harness.recorded import SOURCE, recorded_model
from harness.shopping import play_tasks

HELD_OUT = slice(14, 54)
"""The example and the prompts were developed on the first 14."""


@pytest.mark.long
@pytest.mark.measure
def test_recorded_conversations_end_with_the_right_database(tmp_path):
    with recorded_model(ROOT / "tests/recorded/retail.replies.jsonl") as gateway:
        played = play_tasks(HELD_OUT, gateway, tmp_path, 40 if SOURCE else 3)
    failed = [each.name for each in played if not each.passed]
    print(len(played) - len(failed), "of", len(played), "end with the right database; these do not:", failed)
    assert len(played) == 40
    assert len(failed) <= 1, failed
