"""Throwaway servers, on loopback."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

from harness.command import eventually
from harness.needs import missing
from locum.testing import free_ports


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def valkey(folder):
    """Yields its URL and its process."""
    if not (program := shutil.which("valkey-server") or shutil.which("redis-server")):
        missing("needs valkey-server or redis-server on the PATH")
    port = free_ports()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: listens(port))
            yield f"redis://127.0.0.1:{port}", process
        finally:
            process.kill()
