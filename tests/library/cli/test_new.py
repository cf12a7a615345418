import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness.command import locum, locum_json, started
from harness.forks import run
from harness.waiting import eventually
from locum.cli.scaffold.additions import with_addition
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
    done = run("pytest", "-q", cwd=folder)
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


def test_a_new_specialist_changes_no_other_line(folder):
    file = folder / "locum.yaml"
    text = file.read_text().replace("development: true", "development:   TRUE")
    file.write_text(text := text.replace("{member: M-1}", "{member: 0141, country: no}"))
    assert locum("new", "specialist", "repairs", cwd=folder).returncode == 0
    written = file.read_text().replace(", 'repairs:read']", "]").splitlines()
    assert [line for line in written if "repairs" not in line] == text.splitlines()


@pytest.mark.parametrize(
    ("before", "addition", "after"),
    [
        ("a: # Why.\n    b: 010\n# Next.\nc: on\n", {"x": "1"}, "a: # Why.\n    x: '1'\n    b: 010\n# Next.\nc: on\n"),
        ("a: &m\n  &k b: 1\n", {"x": ["z"]}, "a: &m\n  x: [z]\n  &k b: 1\n"),
        ("a: {b:[1], # Why.\n}\n", {"x": "z"}, "a: {b:[1],x: z # Why.\n}\n"),
        ("a: {}\n", {"x": "z"}, "a: {x: z}\n"),
        ("a: # None yet.\nb: 1\n", {"x": "z"}, "a: {x: z} # None yet.\nb: 1\n"),
        ("a: ~\n", {"x": "z"}, "a: {x: z}\n"),
        ("a: {x: 1}\n", {"x": "z"}, "a: {x: 1}\n"),
        ("b: 1 # Last.", {"x": "z"}, "b: 1 # Last.\na:\n  x: z\n"),
        ("---\nb: 1\n...\n", ["x"], "---\nb: 1\n\na: [x]\n...\n"),
        ('{"b": 1}', ["x"], '{"b": 1, a: [x]}'),
        ("a:\n- b # Why.\n# Next.\nc: 1\n", ["x"], "a:\n- b # Why.\n- x\n# Next.\nc: 1\n"),
        ("a:\n  - b", ["x"], "a:\n  - b\n  - x"),
        ("b: &s c\na: [*s]\n", ["x"], "b: &s c\na: [*s, x]\n"),
        ("b: &m {a: [c]}\n<<: *m\n", ["x"], "b: &m {a: [c, x]}\n<<: *m\n"),
        ("a: [x]\n", ["x"], "a: [x]\n"),
    ],
)
def test_an_addition_follows_the_layout_that_it_finds(before, addition, after):
    assert with_addition(before, ("a",), addition) == after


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
