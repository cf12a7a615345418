"""`locum demo` works once installed, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from harness.needs import ROOT, encoder, missing
from locum.testing import free_ports


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_wheel(folder):
    run(find_uv_bin(), "build", "--out-dir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def from_git(folder):
    if not shutil.which("git") or not (ROOT / ".git").exists():
        missing("needs git, and a checkout")
    return f"locum @ git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for both installs, since compiling the dependencies takes longer than the demo."""
    folder = tmp_path_factory.mktemp("installed")
    run(find_uv_bin(), "venv", "--python", sys.executable, cwd=folder)
    return folder


@pytest.mark.long
@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_demo_runs_in_a_clean_environment(environment, tmp_path, source):
    encoder()
    only_its_own = ("--exact", "--reinstall-package", "locum", "--constraint", ROOT / "constraints.txt")
    run(find_uv_bin(), "pip", "install", *only_its_own, source(tmp_path), cwd=environment)
    demo = (environment / ".venv/bin/locum", "demo", "--json", "--home", "home", "--port", free_ports())
    result = json.loads(run(*demo, cwd=tmp_path))
    assert (result["verdict"], [answer["verdict"] for answer in result["answers"]]) == ("no", ["no", "yes"])
    assert result["notices"] == []
