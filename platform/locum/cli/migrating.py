"""`locum migrate`."""

from contextlib import closing
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from locum.cli.estates import Start
from locum.cli.output import say, say_json
from locum.launch.apps import prepare_database
from locum.service.database import Database, DatabaseUnavailable
from locum.service.logs import log_to

WAIT_SECONDS = 60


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
