import re
from collections import Counter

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


def source_files(pattern):
    found = (file for top in ("platform", "agents", "gateway", "identity") for file in (ROOT / top).rglob(pattern))
    return [file for file in found if file.is_file() and "__pycache__" not in file.parts]


def test_no_source_folder_has_more_than_twenty_files():
    assert [folder for folder, count in Counter(each.parent for each in source_files("*")).items() if count > 20] == []


def test_one_name_means_one_class():
    """The examples are companies of their own, and name their records as they like."""
    files = [each for each in source_files("*.py") if not {"classic_models", "retail"} & set(each.parts)]
    names = Counter(name for file in files for name in re.findall(r"^class (\w+)", file.read_text(), re.MULTILINE))
    assert (len(names) > 300, [name for name, count in names.items() if count > 1]) == (True, [])


def test_a_turn_can_be_followed_through_a_few_files():
    guide = (ROOT / "CLAUDE.md").read_text().partition("## Following a turn")[2].partition("\n## ")[0]
    read, write = (re.findall(r"^\d+\. `(\S+)`", part, re.MULTILINE) for part in guide.split("A write goes on"))
    assert (0 < len(read) <= 10, 0 < len(write) <= 8) == (True, True)
    assert [each for each in (*read, *write) if not (ROOT / each).is_file()] == []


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
