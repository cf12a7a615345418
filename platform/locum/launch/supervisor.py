"""Run services in child processes, and start them again when one dies or a file changes."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from watchfiles import DefaultFilter, watch

from locum.contract.errors import LocumError
from locum.estate.config.model import Estate
from locum.estate.secrets import CLIENT_KEY, CLIENT_SECRET, DATABASE_URL, ROOT_SECRET
from locum.launch.layout import EVERY_SERVICE, FRONT_DOORS, Layout
from locum.launch.readiness import wait_until_ready

log = logging.getLogger(__name__)

STOP_SECONDS = 15
MAX_PAUSE_SECONDS = 10
_EVERYONES = {"PATH", "HOME", "LANG", "TZ", "TMPDIR", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE"}
"""A command may be passed one of these, and it is still no secret."""
_WATCHED = (".py", ".yaml", ".yml", ".json", ".md")


@dataclass
class _Child:
    process: subprocess.Popen[bytes]
    started: float
    quick_deaths: int = 0
    restart_at: float | None = None


class _Supervisor:
    def __init__(self, layout: Layout, options: Sequence[str], together: bool, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._together = together
        self._layout = layout
        self._options = options
        self._children: dict[str, _Child] = {}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self.refusal: LocumError | None = None
        """Why a service would not start, if one said."""

    def start(self) -> None:
        for name in [EVERY_SERVICE] if self._together else self._layout.ports:
            self._children[name] = _Child(self._spawn(name), time.monotonic())
        self._publish()
        self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join()
        for first in (True, False):
            children = [child for name, child in self._children.items() if (name in FRONT_DOORS) == first]
            for child in children:
                child.process.terminate()
            deadline = time.monotonic() + STOP_SECONDS
            for child in children:
                with child.process:
                    try:
                        child.process.wait(max(deadline - time.monotonic(), 0))
                    except subprocess.TimeoutExpired:
                        child.process.kill()

    def _watch(self) -> None:
        while not self._stopping.wait(0.05):
            for name, child in self._children.items():
                if child.restart_at is None and child.process.poll() is not None:
                    self._mourn(name, child)
                if child.restart_at is not None and time.monotonic() >= child.restart_at:
                    self._children[name] = _Child(self._spawn(name), time.monotonic(), child.quick_deaths)
                    self._publish()

    def _mourn(self, name: str, child: _Child) -> None:
        with child.process as process:
            self._tell(f"{name} ended with status {process.returncode}, and will be started again.")
        # A service that gives up by itself is given longer each time. One that was killed is not.
        gave_up = child.process.returncode > 0
        child.quick_deaths = child.quick_deaths + 1 if gave_up and time.monotonic() - child.started < 60 else 0
        child.restart_at = time.monotonic() + min(child.quick_deaths**2 / 2, MAX_PAUSE_SECONDS)
        if gave_up:
            self.refusal = self._last_words(name)

    def _last_words(self, name: str) -> LocumError:
        output = self._layout.home.log(f"{name}.output")
        try:
            error = json.loads(output.read_text(errors="replace").splitlines()[-1])["error"]
            return LocumError(error["message"], code=error["code"])
        except (ValueError, LookupError, TypeError):
            return LocumError(f"{name} stopped unexpectedly; see {output}.", code="service_failed")

    def _spawn(self, name: str) -> subprocess.Popen[bytes]:
        layout = self._layout
        command = [sys.executable, "-P", "-m", "locum", "serve", name, "--supervised", "--json"]
        command += ["--file", str(layout.file.path), "--home", str(layout.home.path), "--port", str(layout.first_port)]
        with layout.home.log(f"{name}.output").open("wb") as output:
            # The child watches its standard input, which closes if this process is killed.
            return subprocess.Popen(
                [*command, *self._options],
                env=environment_of(layout, name),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _publish(self) -> None:
        children = {name: self._children[EVERY_SERVICE if self._together else name] for name in self._layout.ports}
        self._layout.home.publish(self._layout.record({name: child.process.pid for name, child in children.items()}))


def environment_of(layout: Layout, name: str) -> dict[str, str]:
    """An agent gets its own secret and no other. A variable that the file names goes to its user alone."""
    if name == EVERY_SERVICE:
        return dict(os.environ)
    used = _secret_variables(layout.estate) | {"": {CLIENT_SECRET, CLIENT_KEY, DATABASE_URL}}
    withheld = {
        f"{each}{end}"
        for each in set().union(*used.values()) - used.get(name, set()) - _EVERYONES
        for end in ("", "_FILE")
    }
    environment = {variable: value for variable, value in os.environ.items() if variable not in withheld}
    environment |= {DATABASE_URL: url} if isinstance(url := layout.database_of(name), str) else {}
    return environment | ({CLIENT_SECRET: layout.secret(name)} if name in layout.estate.client_ids else {})


def _secret_variables(estate: Estate) -> dict[str, set[str | None]]:
    return {
        "gateway": {*estate.gateway.secret_variables},
        "identity": {ROOT_SECRET}
        | {each.secret_env for each in estate.identity.providers.values()}
        | {each.secret_env for each in estate.identity.webhooks.values()}
        | {each.personal.secret_env for each in estate.tool_servers.values() if each.personal},
        "assistant": {estate.assistant.provider_secret_env},
        **{
            name: {
                agent.provider_secret_env,
                *(one for each in agent.tool_servers for one in estate.tool_servers[each].secret_variables),
            }
            for name, agent in estate.agents.items()
        },
    }


@contextmanager
def run_split(
    layout: Layout, options: Sequence[str], *, together: bool = False, tell: Callable[[str], None] = log.warning
) -> Iterator[Callable[[], None]]:
    """Yields a check, which raises if a service has refused to start. `options` go to each `locum serve`."""
    supervisor = _Supervisor(layout, options, together, tell)

    def check() -> None:
        if supervisor.refusal:
            raise supervisor.refusal

    try:
        supervisor.start()
        yield check
    finally:
        supervisor.stop()


@contextmanager
def run_reloading(
    layout: Layout, reload: Callable[[], Layout], options: Sequence[str], tell: Callable[[str], None]
) -> Iterator[Callable[[], None]]:
    """Yields a check for the first start. After that a fault is told, and the next change is waited for."""
    stopping, ordinary = threading.Event(), DefaultFilter(ignore_paths=[layout.home.path])

    def follow(running: ExitStack) -> None:
        for _ in watch(
            layout.file.path.parent,
            watch_filter=lambda change, path: path.endswith(_WATCHED) and ordinary(change, path),
            stop_event=stopping,
            raise_interrupt=False,
        ):
            try:
                changed = reload()
            except LocumError as error:
                tell(f"It runs as it was, since the change has a fault. {error.message}")
                continue
            try:
                running.close()
                check = running.enter_context(run_split(changed, options, together=True))
                wait_until_ready(changed.home, check, stopping)
                tell("Reloaded.")
            except LocumError as error:
                running.close()
                tell(problem := f"It is stopped until this is mended. {error.message}")
                changed.home.publish(changed.record({}).model_copy(update={"problem": problem}))

    with ExitStack() as running:
        first = running.enter_context(run_split(layout, options, together=True))
        watcher = threading.Thread(target=follow, args=[running], name="reloader", daemon=True)
        watcher.start()
        try:
            yield first
        finally:
            stopping.set()
            watcher.join()
