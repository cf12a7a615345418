"""Bring a database's tables up to date with Alembic."""

import threading
from pathlib import Path
from typing import Any

from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from locum.contract.errors import InvalidEstate, LocumError
from locum.service.database import Database

# Alembic's `op` is a module global.
_one_at_a_time = threading.Lock()


def migrate(database: Database, revisions: Path, *, name: str) -> None:
    """Apply the revisions in a folder, in one transaction. `name` keeps their history apart from others'."""
    scripts = ScriptDirectory(revisions, version_locations=[revisions])
    known = {script.revision for script in scripts.walk_revisions()}

    def steps(current: tuple[str, ...], _context: object) -> Any:
        if not known.issuperset(current):
            message = f"A newer release wrote {database.name}; upgrade Locum to open it."
            raise LocumError(message, code="newer_database")
        return scripts._upgrade_revs("head", current)  # type: ignore[arg-type]

    with _one_at_a_time, database.writing() as connection, EnvironmentContext(Config(), scripts, fn=steps) as context:
        context.configure(connection=connection, version_table=f"{name}_version", transactional_ddl=True)
        context.run_migrations()


def claim(database: Database, service: str) -> None:
    """Two services that were given one URL would read each other's rows. A file is named after its service."""
    if not database.shared:
        return
    with database.writing() as connection:
        if not inspect(connection).has_table("locum_owner"):
            connection.execute(text("CREATE TABLE locum_owner (service TEXT NOT NULL)"))
            connection.execute(text("INSERT INTO locum_owner VALUES (:service)"), {"service": service})
        if (owner := connection.scalar(text("SELECT service FROM locum_owner"))) != service:
            raise InvalidEstate(f"{service} was given {database.name}, which is that of {owner}; give each its own.")
