"""Whether a running estate can take a turn."""

import time
from collections.abc import Callable
from threading import Event

from locum.contract.errors import Unavailable
from locum.estate.home import Home, RunRecord
from locum.service.http import Client, RequestError

START_SECONDS = 180


def first_unready(record: RunRecord, http: Client) -> str | None:
    # The assistant indexes the catalogue when it is asked, so it is asked once the others are up.
    for name in sorted(record.services, key=lambda name: (name == "assistant", name == "identity")):
        try:
            if not http.get(f"{record.services[name].local_url}/readyz", timeout=60).is_success:
                return name
        except RequestError:
            return name
    return None


def wait_until_ready(home: Home, check: Callable[[], None], stopping: Event | None = None) -> None:
    deadline = time.monotonic() + START_SECONDS
    with Client(trust_env=False) as http:
        while (waiting := first_unready(home.running(), http)) and not (stopping and stopping.is_set()):
            check()
            if time.monotonic() > deadline:
                message = f"{waiting} was not ready after {START_SECONDS} seconds; see {home.path / 'logs'}."
                raise Unavailable(message, code="not_ready")
            time.sleep(0.05)
