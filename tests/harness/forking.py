"""The `locum` command, whose supervisor starts each service as a fork. It is for tests that kill services."""

import subprocess
from unittest.mock import patch

from harness.forks import Fork
from locum.cli.main import main


def _forked(command, *, env, stdin, stdout, **_options):
    return Fork(*command[command.index("-m") + 1 :], env=env, stdin=stdin, stdout=stdout, stderr=stdout)


if __name__ == "__main__":
    with patch("locum.launch.supervisor.subprocess", wraps=subprocess, Popen=_forked, PIPE=subprocess.PIPE) as module:
        module.TimeoutExpired = subprocess.TimeoutExpired
        main()
