"""Requests of several steps, with the replies that a large model once gave. This tests the machinery, not a model.

The requests are model-written and model-labelled, without sight of the code. Do not tune to them.
"""

from statistics import median

import pytest

from harness.needs import ROOT
from harness.recorded import SOURCE, recorded_model
from harness.requests import load_cases, play_all

RECORDED = ROOT / "tests/recorded"


@pytest.mark.long
def test_recorded_plans_come_to_the_right_replies_and_proposals(tmp_path):
    with recorded_model(RECORDED / "requests.replies.jsonl") as gateway:
        played = play_all(load_cases(RECORDED / "requests.jsonl"), gateway, tmp_path, 40 if SOURCE else 3)
    wrong = {each["id"]: each["faults"] for each in played if each["faults"]}
    calls = median(count for each in played for count in each["chat_calls"])
    print(len(played) - len(wrong), "of", len(played), "are right, with a median of", calls, "chat calls:", wrong)
    assert (len(played), calls <= 2, wrong) == (66, True, {})
