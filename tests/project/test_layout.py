import re

import pytest

import locum
import locum.testing
from harness.needs import ROOT

BUSINESS = re.compile(
    r"(?<![a-z])(?:customers?|orders|products?|ship(?:s|ped|ping)?|stock|credit|sales|warehouse|invoices?|payments?"
    r"|list.price|classic.models|10248)(?![a-z])|\border \{",
    re.IGNORECASE,
)


@pytest.mark.parametrize("folder", ["platform", "agents/locum_agents/assistant", "identity"])
def test_no_business_word_is_in(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert len(files) > 10
    assert [(file.name, word) for file in files for word in BUSINESS.findall(file.read_text())] == []


def test_nothing_shadows_the_standard_librarys_platform():
    assert [*(ROOT / "platform").glob("__init__.py"), *(ROOT / "tests").rglob("__init__.py")] == []


def test_the_pins_hold_no_url():
    assert "://" not in (ROOT / "constraints.txt").read_text()


def test_the_export_lists():
    assert [getattr(locum.testing, name).__name__ for name in locum.testing.__all__] == [
        *("EstateClient", "FakePeer", "ScriptedModel", "SignedIn"),
        *("free_ports", "mocked_network", "running_estate", "scripted_model"),
    ]
    assert [getattr(locum, name).__name__ for name in locum.__all__] == [
        "Answer",
        "Choice",
        "Conflict",
        "Forbidden",
        "LocumError",
        "NameMatch",
        "NotFound",
        "Specialist",
        "ToolCall",
        "ToolServer",
        "ToolUse",
        "Turn",
        "match_name",
    ]
