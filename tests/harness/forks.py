"""Start `python -m MODULE` as a fork of a process that has done the imports, which take longer than most commands.

It is a process of its own, with its own environment, folder and streams, and it can be killed. The tests of the
install, of the docs' shell examples and of `--split` itself start fresh interpreters, and so cover the imports.
"""

import atexit
import gc
import multiprocessing
import os
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from subprocess import DEVNULL, PIPE, CompletedProcess, TimeoutExpired

from harness.needs import ROOT

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(f"locum.cli.commands.{name}" for name in ("checks", "estates", "evals", "records", "registry", "services")),
        *("locum.cli.commands.imports", "locum.cli.commands.approvals", "locum.testing.fakes", "locum.testing.estate"),
        *("locum.specialist.graphs.runner", "langchain.agents", "aiohttp"),
        *("locum.cli.main", "locum.llm.chat", "locum.specialist.host", "locum.tools.host", "psycopg", "pytest"),
        *("locum_agents.assistant.app", "locum_console.app", "locum_gateway.app", "locum_identity.app"),
        *("locum.launch.process", "locum.launch.checks", "locum.launch.declared", "locum.launch.supervisor"),
        *("httpcore2", "httpcore", "anyio._backends._asyncio", "numpy.ma", "numpy.random", "valkey.asyncio"),
        *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"),
    ]
)


def _become(module, arguments, folder, environment, streams):
    gc.freeze()
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    given = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:] = [str(folder), *given, *(each for each in sys.path if each != str(ROOT / "tests"))]
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()


class Fork(ExitStack):
    """As much of `subprocess.Popen` as the tests use. A stream is DEVNULL, PIPE for text, or an open file."""

    def __init__(self, module, *arguments, cwd=None, env=None, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL):
        super().__init__()
        theirs = []
        for name, wanted in (("stdin", stdin), ("stdout", stdout), ("stderr", stderr)):
            if wanted == PIPE:
                ours, end = os.pipe()[:: -1 if name == "stdin" else 1]
                setattr(self, name, self.enter_context(os.fdopen(ours, "w" if name == "stdin" else "r")))
            else:
                end = os.open(os.devnull, os.O_RDWR) if wanted == DEVNULL else os.dup(wanted.fileno())
            theirs.append(Connection(end))
        environment = {name: str(value) for name, value in (os.environ if env is None else env).items()}
        self.args = [module, *map(str, arguments)]
        given = (module, self.args[1:], os.path.abspath(cwd or "."), environment, theirs)  # noqa: PTH100
        self._process = _FORKS.Process(target=_become, args=given)
        self._process.start()
        for end in theirs:
            end.close()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise TimeoutExpired(self.args, timeout)
        return self.poll()

    def __exit__(self, *raised):
        super().__exit__(*raised)
        self.wait()


def run(module, *arguments, stdin="", **options):
    """As `subprocess.run`, with its output captured as text."""
    with (
        ThreadPoolExecutor(2) as pool,
        Fork(module, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, **options) as fork,
    ):
        output = [pool.submit(stream.read) for stream in (fork.stdout, fork.stderr)]
        try:
            with suppress(BrokenPipeError), fork.stdin:
                fork.stdin.write(stdin)
            return CompletedProcess(fork.args, fork.wait(200), *(each.result() for each in output))
        finally:
            fork.kill()
