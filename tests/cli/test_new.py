import json
import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness.command import locum, locum_json, started
from harness.waiting import eventually
from locum.estate.config.model import estate_schema
from locum_agents.classic_models.demo import DEMO


@pytest.fixture
def folder(tmp_path):
    assert locum("new", tmp_path / "My Library").returncode == 0
    return tmp_path / "My Library"


def test_a_new_estate_is_short_and_sound_and_passes_its_tests_with_another_specialist(folder):
    assert sum(len(file.read_text().splitlines()) for file in folder.iterdir()) < 200
    assert locum("new", "specialist", "book-repairs", cwd=folder).returncode == 0
    assert locum_json("check", cwd=folder) == {
        "ok": True,
        "faults": [],
        "warnings": [],
        "notes": [],
        "unseen_facts": [],
    }
    assert "# A write can be proposed only" in (folder / "locum.yaml").read_text()
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["."], "exists already"),
        (["specialist", "loans"], "already"),
        (["specialist", "json"], "would hide"),
        (["specialist", "../x"], "starts with a letter"),
        (["specialist"], "new specialist NAME"),
    ],
)
def test_nothing_is_overwritten(folder, arguments, cause):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert cause in locum("new", *arguments, cwd=folder).stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_it_runs_and_reloads_and_outlives_a_mistake(folder, tmp_path):
    def answer():
        return locum_json("ask", "is loan L-1 overdue?", "--home", estate.home.path).get("message")

    skills = folder / "loans.py"
    with started(tmp_path / "home", "up", "--reload", cwd=folder) as estate:
        assert answer() == "L-1 has 3 days left."
        assert locum("eval", "run", "evals.yaml", "--home", estate.home.path, cwd=folder).returncode == 0
        code = skills.read_text()
        skills.write_text(f"{code}\nnot python")
        eventually(lambda: "is stopped until this is mended" in locum("status", "--home", estate.home.path).stderr)
        assert "(loans.py, line" in locum("ask", "hello", "--home", estate.home.path).stderr
        skills.write_text(code.replace("days left.", "days to go."))
        eventually(lambda: answer() == "L-1 has 3 days to go.")


def test_the_schema_takes_the_files_that_locum_takes_and_finds_a_misspelling(folder):
    schema = Draft202012Validator(json.loads((folder / ".locum.schema.json").read_text()))
    Draft202012Validator.check_schema(estate_schema())
    for file in (folder / "locum.yaml", DEMO.estate):
        schema.validate(yaml.safe_load(file.read_text()))
    assert schema.is_valid(
        {"name": "a", "development": "${DEV}", "identity": {"token_seconds": "${LIFE:-60}"}, "agents": None}
    )
    assert not schema.is_valid({"name": "a", "agents": {"b": {"app": "b:c", "scope": []}}})
