"""Run services in this process. They still talk to each other over HTTP."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from socket import socket

from locum.launch.apps import build_app
from locum.launch.layout import Layout, listen
from locum.launch.servers import Listener, Servers


@contextmanager
def serving(layout: Layout, sockets: Mapping[str, socket], secret: str | None = None) -> Iterator[Callable[[], None]]:
    """Yields a check, which raises if a service has stopped."""
    servers = Servers(
        {
            name: Listener(build_app(layout.file, layout.setup(name, secret)), each, layout.addresses[name].prefix)
            for name, each in sockets.items()
        }
    )
    servers.start()
    try:
        yield servers.check
    finally:
        servers.stop()


@contextmanager
def run_together(layout: Layout, *, publish: bool = True) -> Iterator[Callable[[], None]]:
    with ExitStack() as stack:
        sockets = {name: stack.enter_context(listen(name, port)) for name, port in layout.ports.items()}
        check = stack.enter_context(serving(layout, sockets))
        if publish:
            layout.home.publish(layout.record(dict.fromkeys(sockets, os.getpid())))
        yield check
