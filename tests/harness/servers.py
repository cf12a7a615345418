"""Throwaway servers, on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from uuid import uuid4

from harness.forks import Fork
from harness.needs import ROOT, missing
from harness.waiting import eventually
from locum.launch.servers import Listener, Servers
from locum.testing import free_ports

NODE = ROOT / ".servers/node"


def program(*names):
    path = os.pathsep.join([str(ROOT / ".servers/conda/bin"), os.environ["PATH"], "/usr/sbin"])
    found = (shutil.which(name, path=path) for name in names)
    return next(filter(None, found), None) or missing(f"needs {names[0]}; see `make servers`")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def valkey(folder):
    """Yields its URL and its process."""
    port = free_ports()
    command = [
        program("valkey-server", "redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        "--dir",
        folder,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: listens(port))
            yield f"redis://127.0.0.1:{port}", process
        finally:
            process.kill()


@contextmanager
def listening(port, *command, **options):
    """A program, from when it listens on the port until the block ends."""
    forked = command[0] == "locum"
    with (
        Fork(*command, **options)
        if forked
        else subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options) as process
    ):
        try:
            eventually(lambda: listens(port) or process.poll() is not None)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


@contextmanager
def served(build):
    """The app that `build` makes from its URL."""
    with socket.create_server(("127.0.0.1", 0)) as bound:
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        with Servers({"test": Listener(build(url), bound)}):
            yield url


def node_script(name):
    """The command for a script of tests/interop. Node finds a script's packages beside it, so it is copied there."""
    if not shutil.which("node") or not (NODE / "node_modules").is_dir():
        missing("needs Node.js, and `make servers`")
    draft = NODE / f".{uuid4().hex}"
    shutil.copy(ROOT / "tests/interop" / name, draft)
    return ["node", draft.replace(NODE / name)]


def installed(path):
    if not (found := ROOT / ".servers" / path).exists():
        missing("needs `make servers`")
    return found
