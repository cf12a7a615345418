"""Run services in this process. They still talk to each other over HTTP."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from socket import socket

from locum.launch.apps import build_app, now_or_later
from locum.launch.layout import Layout, listen
from locum.launch.servers import Listener, Servers
from locum.service.database import Database

log = logging.getLogger(__name__)


@contextmanager
def serving(
    layout: Layout,
    sockets: Mapping[str, socket],
    *,
    certificate: Path | None = None,
    drain_seconds: float | None = None,
) -> Iterator[Callable[[], None]]:
    """Yields a check, which raises if a service has stopped."""
    with ExitStack() as stack:
        listeners = {}
        for name, each in sockets.items():
            setup, location = layout.setup(name, alone=len(sockets) == 1), layout.database_of(name)
            database = stack.enter_context(closing(Database(location))) if location else None
            if database:
                log.info("%s keeps its state in %s", name, database.name)
            app = now_or_later(name, database, partial(build_app, layout.file, setup, database))
            listeners[name] = Listener(app, each, layout.addresses[name].prefix, certificate)
        yield stack.enter_context(Servers(listeners, drain_seconds)).check


@contextmanager
def run_together(layout: Layout, *, publish: bool = True) -> Iterator[Callable[[], None]]:
    with ExitStack() as stack:
        sockets = {name: stack.enter_context(listen(name, port)) for name, port in layout.ports.items()}
        check = stack.enter_context(serving(layout, sockets))
        if publish:
            layout.home.publish(layout.record(dict.fromkeys(sockets, os.getpid())))
        yield check
