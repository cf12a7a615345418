"""Type the docs' shell examples, as their reader would."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness.needs import ROOT
from harness.servers import listening


def example(page, marker):
    """The page's one shell example that holds the marker."""
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    [found] = [each for each in blocks if marker in each]
    return found


class Terminal(ExitStack):
    """`instead` has this machine's address, or other text, for each of the docs'. Servers run until it is closed."""

    def __init__(self, folder, instead=None, **variables):
        super().__init__()
        path = [Path(sys.executable).parent, ROOT / ".servers/conda/bin", os.environ["PATH"]]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        self._options = {"cwd": folder, "env": environment | {"PATH": os.pathsep.join(map(str, path))}}
        self._instead = instead or {}

    def run(self, script, stdin=""):
        """Its output. A command that fails ends the test, on either side of `&&`."""
        command = ["bash", "-ec", self._local(script).replace(" && ", "; ")]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=200, **self._options)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def serve(self, line, before=""):
        line = self._local(line).removesuffix("&")
        port = int(re.search(r"--listen \S+:(\d+)", line)[1])
        command = ["bash", "-ec", f"{self._local(before)}\nexec {line}"]
        return self.enter_context(listening(port, *command, stderr=subprocess.DEVNULL, **self._options))

    def _local(self, text):
        for theirs, ours in self._instead.items():
            text = text.replace(theirs, str(ours))
        return text
