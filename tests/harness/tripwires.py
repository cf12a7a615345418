"""A proxy in front of a service, which acts at an exact point of a conversation."""

import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

HOST = "127.0.0.2"
"""Loopback, and not the address that makes a service listen there itself."""


@dataclass
class Tripwire:
    marker: bytes
    when: Literal["request", "reply", "in reply"]
    """Before a request that holds the marker arrives; before its reply does; or before a reply that holds it does."""
    action: object
    tripped: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self, port):
        self._port = port
        self._listener = socket.create_server((HOST, 0))
        self.url = f"http://{HOST}:{self._listener.getsockname()[1]}"
        self.wire = None
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            marked = False
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if wire := self.wire:
                    asking, found = source is client, wire.marker in data
                    marked = marked or (asking and found)
                    now = {
                        "request": asking and found,
                        "reply": marked and not asking,
                        "in reply": found and not asking,
                    }
                    if now[wire.when]:
                        self.wire = None
                        lost = wire.action()
                        wire.tripped.set()
                        if lost:
                            return
                (server if source is client else client).sendall(data)


def files_with(folder, content):
    return [file.name for file in folder.rglob("*") if file.is_file() and content in file.read_bytes()]
