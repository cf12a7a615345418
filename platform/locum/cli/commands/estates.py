"""`locum demo`, `up` and `migrate`."""

import gc
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from locum.cli.commands import chat
from locum.cli.render.terminal import remark, say, say_json
from locum.cli.session import Session
from locum.contract.base import first_fault
from locum.contract.errors import InvalidInput, Unavailable
from locum.estate.addresses import Placement
from locum.estate.config.model import EstateFile
from locum.estate.file import load_estate
from locum.estate.home import Home
from locum.estate.secrets import find_secret
from locum.launch.apps import prepare_database
from locum.launch.layout import Layout, listen
from locum.launch.plugins import plugin
from locum.launch.process import export_traces
from locum.launch.readiness import wait_until_ready
from locum.service.database import Database, DatabaseUnavailable
from locum.service.logs import log_to

MODEL_KEY_VARIABLE = "LOCUM_MODEL_KEY"
WAIT_SECONDS = 60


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
    reload: bool = False

    @property
    def chats(self) -> bool:
        return not self.headless and not self.as_json and sys.stdin.isatty() and sys.stdout.isatty()

    def first_user(self, layout: Layout) -> str | None:
        """The chat is with the estate that was just started, wherever else the person has signed in."""
        return self.user or next(iter(layout.estate.users), None)

    def layout(self, path: Path) -> Layout:
        file = with_model(load_estate(path), self.model_url, self.model)
        return Layout(file, Home.at(self.home), self.port, Placement.of_environment())


def with_model(file: EstateFile, url: str | None, model: str | None) -> EstateFile:
    if bool(url) != bool(model):
        raise InvalidInput("Give --model-url and --model together.")
    if url and (file.estate.llm or not file.estate.gateway.enabled):
        raise InvalidInput("--model-url sets a model of the gateway, and this estate's chat does not go there.")
    if url and model:
        key = MODEL_KEY_VARIABLE if find_secret(MODEL_KEY_VARIABLE) else None
        try:
            file = file.model_copy(update={"estate": file.estate.with_chat_model(url, model, key)})
        except ValidationError as error:
            raise InvalidInput(f"--model-{first_fault(error)}.") from None
    return file


def demo(start: Start, data: Path | None, example: str) -> None:
    from locum.launch.plugins import find_demo
    from locum.service.database import Database

    found = find_demo(example)
    layout = start.layout(found.estate)

    def load() -> Layout:
        nonlocal layout
        with closing(Database(layout.database(found.database))) as database:
            remark(f"Starting {layout.estate.name} on {found.load(database, data)}.")
            if (path := found.file_for(database, layout.home)) != found.estate:
                layout = start.layout(path)
        return layout

    with _running(layout, start, load) as check:
        if start.headless:
            return wait(check)
        with closing(Session.open(layout.home.path, start.first_user(layout))) as session:
            if not start.as_json:
                say(f"\n{session.user}> {found.question}")
            chat.show_turn(session, start.as_json, message=found.question)
        if start.chats:
            remark("")
            chat.chat(layout.home.path, start.first_user(layout), as_json=False)
    return None


def up(start: Start, path: Path) -> None:
    if start.reload and start.split:
        raise InvalidInput("Give --reload or --split, and not both.")
    layout = start.layout(path)

    def prepare() -> Layout:
        from locum.launch.checks import estate_faults

        for fault in estate_faults(layout.file):
            raise fault
        remark(f"Starting {layout.estate.name}.")
        return layout

    with _running(layout, start, prepare) as check:
        if start.chats and layout.estate.development:
            chat.chat(layout.home.path, start.first_user(layout), as_json=False)
        else:
            wait(check)


@contextmanager
def _running(layout: Layout, start: Start, prepare: Callable[[], Layout]) -> Iterator[Callable[[], None]]:
    """Yields a check that raises when the estate cannot go on. `prepare` gives the layout that is then run."""
    stop_on_signals()
    began = time.monotonic()
    with layout.home.claimed():
        layout.databases_of(layout.ports)
        for name, port in layout.ports.items():
            listen(name, port).close()
        log_to(layout.home.log("estate"))
        export_traces("locum")
        layout = prepare()
        fetch_encoder(layout, remark)
        with _services(layout, start) as check:
            wait_until_ready(layout.home, check)
            took, url = time.monotonic() - began, layout.addresses["assistant"].url
            remark(f"{len(layout.ports)} services are ready after {took:.1f} s. The assistant is at {url}.")
            if console := layout.addresses.get("console"):
                remark(f"Open the console at {console.url}")
            # Once it has been ready, a split estate outlives any one service.
            yield (lambda: None) if start.split or start.reload else check


def _services(layout: Layout, start: Start) -> AbstractContextManager[Callable[[], None]]:
    model = ["--model-url", start.model_url, "--model", start.model] if start.model_url and start.model else []
    if start.reload:
        from locum.launch.supervisor import run_reloading

        return run_reloading(layout, lambda: start.layout(layout.file.path), model, remark)
    if start.split:
        from locum.launch.supervisor import run_split

        return run_split(layout, model, tell=remark)
    from locum.launch.process import run_together

    return run_together(layout)


def fetch_encoder(layout: Layout, tell: Callable[[str], None]) -> None:
    try:
        if layout.estate.gateway.enabled:
            plugin("encoders", "embedded")(layout.estate.gateway.encoder)
    except Unavailable as error:
        tell(f"{error.message} Routing falls back to lexical matching.")


def wait(check: Callable[[], None]) -> None:
    gc.freeze()  # What a start has made lasts, and the collector need not walk it again.
    gc.set_threshold(10_000)  # A collection holds the event loop, for longer the more garbage has gathered.
    with suppress(KeyboardInterrupt):
        while True:
            check()
            time.sleep(0.5)


def stop_on_signals() -> None:
    def stop(number: int, _frame: object) -> None:
        # A second signal must not cut short the shutdown that the first began.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit(0)

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, stop)


def migrate(start: Start, path: Path, names: list[str]) -> None:
    layout = start.layout(path)
    log_to(None)
    patiently = Retrying(
        retry=retry_if_exception_type(DatabaseUnavailable),
        stop=stop_after_delay(WAIT_SECONDS),
        wait=wait_fixed(1),
        reraise=True,
    )
    locations = layout.databases_of(names or layout.ports)
    for name, location in locations.items():
        with closing(Database(location)) as database:
            patiently(prepare_database, layout.file, name, database)
        if not start.as_json:
            say(f"{name} is up to date, in {database.name}.")
    if start.as_json:
        say_json({"migrated": list(locations)})
    elif not locations:
        say("It has no database.")
