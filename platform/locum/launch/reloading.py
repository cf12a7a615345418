"""Run an estate's services in a child process, and start that again whenever a file changes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from watchfiles import DefaultFilter, watch

from locum.contract.errors import LocumError
from locum.launch.layout import Layout
from locum.launch.readiness import wait_until_ready
from locum.launch.split import run_split

_WATCHED = (".py", ".yaml", ".yml", ".json")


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
                tell(f"It runs as it was, since the file cannot be read. {error.message}")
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
