"""The requests of several steps, with no chat model. They are model-written and model-labelled; do not tune to them."""

import pytest

from harness.needs import ROOT
from harness.requests import load_cases, play_all

DOUBTS = ("I cannot", "I have not taken", "I have proposed nothing", "I could not", "Nothing was", "not found", "?")


@pytest.mark.long
def test_english_requests_are_right_or_say_that_they_are_not(tmp_path):
    cases = [
        each for each in load_cases(ROOT / "tests/recorded/requests.jsonl") if each["language"].lower()[:2] == "en"
    ]
    played = play_all(cases, {}, tmp_path, 2)
    wrong = [each for each in played if each["faults"]]
    silent = [each for each in wrong if not (each["notices"] or any(word in each["replies"][-1] for word in DOUBTS))]
    print(len(played) - len(wrong), "of", len(played), "are right;", len(silent), "are wrong with no word of doubt")
    assert (len(played), len(played) - len(wrong) >= 32, len(silent) <= 2) == (42, True, True)
