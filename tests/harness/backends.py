"""The same tests on either kind of database.

Those that use the `backend` fixture run on both. With LOCUM_TEST_DATABASE=postgresql, every estate runs on that.
"""

import hashlib
import os
from contextlib import ExitStack, closing
from functools import cache

from sqlalchemy import text

from harness.postgres import postgres
from locum import testing
from locum.estate.addresses import database_name, hosted_services
from locum.estate.config.model import EstateFile
from locum.estate.file import load_estate
from locum.estate.home import Home
from locum.service.database import Database

DEFAULT = os.environ.get("LOCUM_TEST_DATABASE", "sqlite")
BACKENDS = list(dict.fromkeys([DEFAULT, "postgresql"]))

servers = ExitStack()
_templates = {}


@cache
def server():
    return servers.enter_context(postgres())


def database_url(file, home, backend=DEFAULT):
    """The same databases for the same home, so that an estate can be started again."""
    if backend == "sqlite":
        return None
    estate, path = (file if isinstance(file, EstateFile) else load_estate(file)).estate, Home.at(home).path
    prefix = "t" + hashlib.sha256(bytes(path)).hexdigest()[:10]
    own = [database_name(name, None) for name in hosted_services(estate) if name not in estate.tool_servers]
    for name in (*own, *(database_name("", each) for each in estate.databases)):
        server().database(f"{prefix}_{name}")
    _templates[path] = server().url(f"{prefix}_{{database}}")
    return _templates[path]


def running_estate(file, home, *, backend=DEFAULT, **options):
    return testing.running_estate(file, home, database_url=database_url(file, home, backend), **options)


def run_sql(estate, database, statement, **parameters):
    """`database` is `services/NAME`, or `databases/NAME` for a domain's."""
    kind, name = database.split("/")
    if template := _templates.get(estate.home.path):
        location = template.replace("{database}", database_name(name, name if kind == "databases" else None))
    else:
        location = estate.home.path / "estates" / estate.record.name / f"{database}.db"
    with closing(Database(location)) as opened, opened.writing() as connection:
        result = connection.execute(text(statement), parameters)
        return [tuple(row) for row in result] if result.returns_rows else []
