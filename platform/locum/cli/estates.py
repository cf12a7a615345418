"""`locum demo`, `up` and `serve`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from locum.cli import conversation
from locum.cli.output import remark, say
from locum.cli.session import Session
from locum.contract.base import first_fault
from locum.contract.errors import InvalidInput, Unavailable
from locum.estate.addresses import LOOPBACK
from locum.estate.home import Home
from locum.estate.load import load_estate
from locum.launch.layout import SECRET_VARIABLE, Layout, listen
from locum.launch.plugins import plugin
from locum.launch.readiness import wait_until_ready
from locum.service.logs import log_to

if TYPE_CHECKING:
    from locum.launch.demo import Demo

MODEL_KEY_VARIABLE = "LOCUM_MODEL_KEY"


@dataclass(frozen=True)
class Start:
    home: Path | None
    port: int
    model_url: str | None
    model: str | None
    split: bool = False
    headless: bool = False
    user: str | None = None
    as_json: bool = False

    @property
    def chats(self) -> bool:
        return not self.headless and not self.as_json and sys.stdin.isatty() and sys.stdout.isatty()

    def layout(self, path: Path) -> Layout:
        file = load_estate(path)
        if bool(self.model_url) != bool(self.model):
            raise InvalidInput("Give --model-url and --model together.")
        if self.model_url and (file.estate.llm or not file.estate.gateway.enabled):
            raise InvalidInput("--model-url sets a model of the gateway, and this estate's chat does not go there.")
        if self.model_url and self.model:
            key = MODEL_KEY_VARIABLE if os.environ.get(MODEL_KEY_VARIABLE) else None
            try:
                file = file.model_copy(update={"estate": file.estate.with_chat_model(self.model_url, self.model, key)})
            except ValidationError as error:
                raise InvalidInput(f"--model-{first_fault(error)}.") from None
        return Layout(file, Home.at(self.home), self.port)


def demo(start: Start, data: Path | None) -> None:
    from locum.service.database import Database

    found: Demo = plugin("demos", "default")
    layout = start.layout(found.estate)

    def load() -> None:
        with closing(Database(layout.database(found.database))) as database:
            remark(f"Starting {layout.estate.name} on {found.load(database, data)}.")

    with _running(layout, start, load) as check:
        if start.headless:
            return _wait(check)
        with closing(Session.open(layout.home.path, start.user)) as session:
            if not start.as_json:
                say(f"\n{session.user}> {found.question}")
            conversation.show_turn(session, start.as_json, message=found.question)
        if start.chats:
            remark("")
            conversation.chat(layout.home.path, start.user, as_json=False)
    return None


def up(start: Start, path: Path) -> None:
    layout = start.layout(path)

    def prepare() -> None:
        from locum.launch.checking import estate_faults

        for fault in estate_faults(layout.file):
            raise fault
        remark(f"Starting {layout.estate.name}.")

    with _running(layout, start, prepare) as check:
        if start.chats and layout.estate.development:
            conversation.chat(layout.home.path, start.user, as_json=False)
        else:
            _wait(check)


def serve(start: Start, path: Path, name: str, address: str | None, *, supervised: bool) -> None:
    _stop_on_signals()
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    layout, secret = start.layout(path), os.environ.pop(SECRET_VARIABLE, None)
    layout.setup(name, secret)
    host, _, port = (address or f"{LOOPBACK}:{layout.ports[name]}").rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise InvalidInput("Write --listen as HOST:PORT, such as 127.0.0.1:8080.")
    log_to(layout.home.log(name) if supervised else None)
    if name == "gateway" and not supervised:
        _fetch_encoder(layout)
    from locum.launch.together import serving

    with listen(name, int(port), host.strip("[]")) as socket, serving(layout, {name: socket}, secret) as check:
        remark(f"{name} is listening on {host}:{port}.")
        _wait(check)


@contextmanager
def _running(layout: Layout, start: Start, prepare: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yields a check that raises when the estate cannot go on."""
    _stop_on_signals()
    began = time.monotonic()
    with layout.home.claimed():
        for name, port in layout.ports.items():
            listen(name, port).close()
        log_to(layout.home.log("estate"))
        prepare()
        _fetch_encoder(layout)
        with _services(layout, start) as check:
            wait_until_ready(layout.home, check)
            took, url = time.monotonic() - began, layout.addresses["assistant"].url
            remark(f"{len(layout.ports)} services are ready after {took:.1f} s. The assistant is at {url}.")
            # Once it has been ready, a split estate outlives any one service.
            yield (lambda: None) if start.split else check


def _services(layout: Layout, start: Start) -> AbstractContextManager[Callable[[], None]]:
    if start.split:
        from locum.launch.split import run_split

        model = ["--model-url", start.model_url, "--model", start.model] if start.model_url and start.model else []
        return run_split(layout, model)
    from locum.launch.together import run_together

    return run_together(layout)


def _fetch_encoder(layout: Layout) -> None:
    try:
        if layout.estate.gateway.enabled:
            plugin("encoders", "embedded")(layout.estate.gateway.encoder)
    except Unavailable as error:
        remark(f"{error.message} Routing falls back to lexical matching.")


def _wait(check: Callable[[], None]) -> None:
    with suppress(KeyboardInterrupt):
        while True:
            check()
            time.sleep(0.5)


def _stop_on_signals() -> None:
    def stop(number: int, _frame: object) -> None:
        # A second signal must not cut short the shutdown that the first began.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit(0)

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, stop)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
