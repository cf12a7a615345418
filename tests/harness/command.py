"""The `locum` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from harness.backends import DEFAULT, database_url
from harness.forks import Fork, run
from harness.needs import ROOT
from locum.testing import EstateClient, free_ports
from locum_agents.classic_models.demo import DEMO

LOCUM = [sys.executable, "-m", "locum"]


def locum(*arguments, stdin="", **options):
    return run("locum", *arguments, stdin=stdin, **options)


def locum_json(*arguments, **options):
    return json.loads(locum(*arguments, "--json", **options).stdout)


@contextmanager
def started(home, *arguments, port=None, backend=DEFAULT, module="locum", **options):
    """`locum demo` or `locum up`, headless, until the block ends. It must then stop cleanly."""
    command = [module, *arguments, "--headless", "--home", home, "--port", port or free_ports()]
    if backend != "sqlite":
        named = next((Path(each) for each in arguments[1:2] if not str(each).startswith("-")), options.get("cwd"))
        url = database_url(DEMO.estate if arguments[0] == "demo" else named, home, backend)
        options["env"] = {**options.get("env", os.environ), "LOCUM_DATABASE_URL": url}
    with Fork(*command, stderr=subprocess.PIPE, **options) as process:
        try:
            lines = []
            while "services are ready" not in (line := process.stderr.readline()):
                lines.append(line)
                assert line, "".join(lines)
            with closing(EstateClient(home)) as estate:
                yield estate
        finally:
            process.terminate()
        assert process.wait(30) == 0


def started_apart(home, file, *, port=None, **variables):
    """`locum up --split` for an estate of the harness, with each service in a fork."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | variables
    return started(home, "up", file, "--split", port=port, module="harness.forking", env=environment)
