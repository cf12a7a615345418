import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from harness.backends import server
from locum import LocumError
from locum.a2a import store
from locum.service.database import Database
from locum.service.migrations import claim, migrate
from locum.tools import sender, writes
from locum_agents.assistant.store import tables as assistant
from locum_agents.classic_models.data import tables as company
from locum_console import tables as console
from locum_gateway import tables as gateway
from locum_identity import tables as identity


@pytest.fixture
def location(backend, tmp_path):
    return tmp_path / "test.db" if backend == "sqlite" else server().database(f"m{uuid4().hex}")


@pytest.mark.parametrize(
    "tables",
    [store, writes, sender, assistant, company, identity, gateway, console],
    ids=lambda module: module.__name__,
)
def test_the_migrations_build_the_tables_that_the_code_uses(location, tables):
    with closing(Database(location)) as database:
        for _ in range(2):
            migrate(database, tables.REVISIONS, name="alembic")
        with database.reading() as connection:
            assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_from_a_newer_release_is_refused(location):
    with closing(Database(location)) as database:
        migrate(database, store.REVISIONS, name="tasks")
        with database.writing() as connection:
            connection.exec_driver_sql("UPDATE tasks_version SET version_num = '9999'")
        with pytest.raises(LocumError, match="A newer release wrote"):
            migrate(database, store.REVISIONS, name="tasks")


def test_two_services_cannot_be_given_one_database():
    with closing(Database(server().database(f"m{uuid4().hex}"))) as database:
        for _ in range(2):
            claim(database, "teller")
        with pytest.raises(LocumError, match=r"desk was given the database m\w+, which is that of teller"):
            claim(database, "desk")


def test_a_transaction_that_outlives_its_database_leaves_no_connection_open(tmp_path):
    database = Database(tmp_path / "a.db")
    with database.writing() as during:
        database.close()
        during.exec_driver_sql("CREATE TABLE kept (a)")
        used = [during.connection.dbapi_connection]
    with database.reading() as after:
        assert after.exec_driver_sql("SELECT count(*) FROM kept").scalar() == 0
        used.append(after.connection.dbapi_connection)
    for each in used:
        with pytest.raises(sqlite3.ProgrammingError, match="closed database"):
            each.execute("SELECT 1")
