"""The docs' examples run, and their links lead somewhere."""

import os
import re
import shlex
import shutil
import sys
from contextlib import ExitStack

import pytest
import yaml
from typer.main import get_command

from harness.command import locum, locum_json, started
from harness.forks import run
from harness.needs import ROOT
from harness.servers import installed, listening
from harness.waiting import eventually
from locum.cli.main import app
from locum.estate.config.model import estate_schema
from locum.estate.file import load_estate
from locum.launch.checks import estate_faults
from locum.testing import free_ports

PAGES = [ROOT / "README.md", ROOT / "CLAUDE.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_files(page):
    return dict(re.findall(r"```python\n# (\S+\.py)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


@pytest.mark.long
def test_the_tutorial_can_be_followed(tmp_path):
    port = free_ports()
    steps = re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text().replace("8000", str(port)), re.DOTALL
    )
    folder, output, ran = tmp_path, "", 0
    environment = os.environ | {"LOCUM_HOME": str(tmp_path / "home")}
    with ExitStack() as stack, ExitStack() as estates:
        for kind, text in steps:
            if kind == "python":
                (folder / text.split()[1]).write_text(text)
            if kind == "yaml":
                settings = yaml.safe_load((folder / "locum.yaml").read_text())
                added = {name: settings[name] | entries for name, entries in yaml.safe_load(text).items()}
                (folder / "locum.yaml").write_text(yaml.safe_dump(settings | added, sort_keys=False))
                eventually(
                    lambda: (
                        "rooms" in locum_json("status", env=environment)["services"]
                        and locum("status", env=environment).returncode == 0
                    )
                )
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                found = re.search(r"approvals approve (\w+)", output)
                command = shlex.split(line.replace(" ID ", f" {found[1]} ") if found else line)
                if command[0] == "cd":
                    folder /= command[1]
                elif command[0] == "mkdir":
                    (folder / command[-1]).mkdir(parents=True)
                elif command[0] == "npm":  # `make servers` has installed it.
                    (folder / "node_modules").symlink_to(installed(f"node/node_modules/{command[-1]}").parents[1])
                elif command[0] == "uvicorn":
                    stack.enter_context(listening(port, sys.executable, "-m", *command[:-1], cwd=folder))
                elif command[1] == "up":
                    estates.close()
                    estates.enter_context(started(tmp_path / "home", *command[1:], backend="sqlite", cwd=folder))
                else:
                    done = run(*command, cwd=folder, env=environment)
                    output, ran = done.stdout + done.stderr, ran + 1
                    assert (done.returncode, shown.strip() in done.stdout) == (0, True), f"{line}\n{output}"
    assert ran == 20


def test_the_examples_of_reasoning_and_of_testing_work_in_a_new_estate(tmp_path):
    locum("new", tmp_path)
    reasons = """
import adviser

def test_it(estate, chat_model):
    chat_model.calls(("extend_loan", {"loan": "L-2"}))
    assert estate.approve(estate.ask("sort out loan L-2").answers[0].approval_id).state == "executed"
"""
    for name, text in {
        **python_files("specialists.md"),
        **python_files("testing.md"),
        "test_loans.py": reasons,
    }.items():
        (tmp_path / name).write_text(text)
    done = run("pytest", "-q", cwd=tmp_path)
    assert "3 passed" in done.stdout, done.stdout


def test_the_example_of_an_agent_with_its_own_tools_passes_the_check_and_holds_a_conversation(tmp_path):
    locum("new", tmp_path)
    [entries] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/specialists.md").read_text(), re.DOTALL)
    settings = yaml.safe_load((tmp_path / "locum.yaml").read_text())
    added = {name: settings[name] | more for name, more in yaml.safe_load(entries).items()}
    (tmp_path / "locum.yaml").write_text(yaml.safe_dump(settings | added, sort_keys=False))
    (tmp_path / "front_desk.py").write_text(python_files("specialists.md")["front_desk.py"])
    (tmp_path / "test_loans.py").write_text("""
from harness.wire import Caller

def test_it(estate, chat_model):
    chat_model.calls(("free_rooms", {}))
    chat_model.says("The reading room or the map room?")
    chat_model.calls(("reserve", {"room_id": "R-2"}))
    desk = Caller(estate, "desk", "librarian")
    first = desk.send("I need a study room", "study_rooms")
    second = desk.send("the one with maps", "study_rooms", about=first, kind="converse")
    assert second.message == "Reserve R-2 (Map room)."
    assert estate.approve(second.approval_id).summary == "The Map room is reserved."
""")
    assert (checked := locum("check", cwd=tmp_path)).returncode == 0, checked.stdout + checked.stderr
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = run("pytest", "-q", cwd=tmp_path, env=environment)
    assert "1 passed" in done.stdout, done.stdout


def test_the_skill_in_the_readme_can_be_declared():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, names := {})
    assert list(names["sales"].skills) == ["order_ready"]


@pytest.mark.parametrize(
    ("page", "count"),
    [("gateway.md", 5), ("existing-systems.md", 1), ("sign-in.md", 2), ("console.md", 1), ("operations.md", 1)],
)
def test_every_yaml_example_is_valid(tmp_path, page, count):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    for example in examples:
        (tmp_path / "locum.yaml").write_text(f"name: a\nagents: {{support: {{app: 'a:b'}}}}\n{example}")
        assert load_estate(tmp_path).estate.name == "a"
    assert len(examples) == count


def test_every_link_leads_to_a_file_and_a_heading():
    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_the_docs_and_the_command_line_name_the_same_commands_and_flags():
    def everything(command):
        flags = [
            flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")
        ]
        return {
            *flags,
            *(each for name, inner in getattr(command, "commands", {}).items() for each in (name, *everything(inner))),
        }

    root, text = get_command(app), "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    used = re.findall(r"(?:`|^|\$ )locum ([a-z][^`#\n]*)", text, re.MULTILINE)
    assert len(used) > 60
    named = {re.match(r"[a-z-]+", each)[0] for each in used} | {
        flag for each in used for flag in re.findall(r"--[a-z-]+", each)
    }
    assert named - everything(root) == set()
    assert [
        name for name in root.commands if not re.search(rf"[`| ]{name}\b", (ROOT / "docs/cli.md").read_text())
    ] == []


def test_the_docs_name_every_setting():
    schema, text = estate_schema(), "".join(page.read_text() for page in PAGES)
    settings = {name for each in (schema, *schema["$defs"].values()) for name in each.get("properties", ())}
    assert len(settings) > 100
    assert sorted(name for name in settings if not re.search(rf"\b{name}\b", text)) == []


def test_the_example_of_a_declared_specialist_passes_the_check(tmp_path):
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/declared.md").read_text(), re.DOTALL)
    (tmp_path / "locum.yaml").write_text(f"name: a\n{example}")
    shutil.copy(ROOT / "tests/harness/locker_server.py", tmp_path / "lockers.py")
    assert estate_faults(load_estate(tmp_path)) == []
