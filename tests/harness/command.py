"""The `locum` command, run as a user runs it."""

import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager

from locum.testing import EstateClient, free_ports

LOCUM = [sys.executable, "-m", "locum"]


def locum(*arguments, stdin="", **options):
    command = [*LOCUM, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=200, **options)


def locum_json(*arguments, **options):
    return json.loads(locum(*arguments, "--json", **options).stdout)


def eventually(check, seconds=60):
    """Poll until `check` returns something true, for what happens in another process."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.05)
    return found


@contextmanager
def started(home, *arguments, port=None, **options):
    """`locum demo` or `locum up`, headless, until the block ends. It must then stop cleanly."""
    command = [*LOCUM, *map(str, arguments), "--headless", "--home", str(home), "--port", str(port or free_ports())]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options) as process:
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
