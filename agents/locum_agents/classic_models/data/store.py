"""Put a company's rows in the database, all or none."""

import hashlib
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from locum import Conflict
from locum.service.database import Database
from locum.service.migrations import migrate
from locum_agents.classic_models.data.csv_import import read_company
from locum_agents.classic_models.data.generator import generate
from locum_agents.classic_models.data.tables import COMPANY_TABLES, REVISIONS, Company, origin


def prepare(database: Database) -> str:
    """Migrate, and fill an empty database with generated data. Returns what the data is."""
    migrate(database, REVISIONS, name="company")
    with database.writing() as connection:
        if (described := connection.scalar(select(origin.c.description))) is None:
            described = replace_company(connection, generate(), "generated data")
    return str(described)


def load(database: Database, folder: Path | None) -> str:
    """Import the CSV files in a folder, unless the database was already filled from the same rows."""
    if folder is None:
        return prepare(database)
    company = read_company(folder)
    migrate(database, REVISIONS, name="company")
    with database.writing() as connection:
        current = connection.execute(select(origin)).first()
        if current and current.fingerprint == _fingerprint(company):
            return str(current.description)
        if current and database.path is None:
            raise Conflict(f"Other data has been loaded into {database.name}; give the demo an empty database.")
        kept = f" (the data before it is kept in {_set_aside(database.path)})" if current and database.path else ""
        return replace_company(connection, company, f"the data of {folder.resolve()}") + kept


def replace_company(connection: Connection, company: Company, description: str) -> str:
    for table in (origin, *reversed(COMPANY_TABLES)):
        connection.execute(delete(table))
    for table in COMPANY_TABLES:
        if company[table]:
            connection.execute(insert(table), company[table])
    connection.execute(insert(origin).values(fingerprint=_fingerprint(company), description=description))
    return description


def _fingerprint(company: Company) -> str:
    return hashlib.sha256(repr([company[table] for table in COMPANY_TABLES]).encode()).hexdigest()


def _set_aside(path: Path) -> Path:
    copy = path.with_suffix(f".{time.time_ns()}.db")
    copy.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    return copy
