"""A managed PostgreSQL server: no superuser, and a pooler in transaction mode."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from tempfile import NamedTemporaryFile

import pytest
from sqlalchemy import literal, select

from harness import postgres as server
from harness.approvals import bank_file
from harness.command import locum
from harness.servers import listening, program
from locum.service.database import Database
from locum.testing import free_ports


@pytest.fixture(scope="module")
def postgres():
    with server.postgres() as running:
        yield running


def test_the_provisioned_sql_works_without_a_superuser_or_stops(postgres, tmp_path):
    def run_as(role, rights):
        postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'p' {rights}")
        command = [server.program("psql"), "--no-psqlrc", "--file", tmp_path / "secrets/databases.sql"]
        return subprocess.run([*command, f"postgresql://{role}:p@{postgres.server}/postgres"], capture_output=True)

    bank_file(tmp_path, lambda _estate: None)
    locum("provision", "secrets", "--server", postgres.server, cwd=tmp_path)
    assert run_as("lowly", "").returncode != 0
    assert (done := run_as("master", "CREATEDB CREATEROLE")).returncode == 0, done.stderr
    url = dict(line.split("=", 1) for line in (tmp_path / "secrets/vault.env").read_text().split())[
        "LOCUM_DATABASE_URL"
    ]
    with closing(Database(url)) as database, database.writing() as connection:
        assert connection.exec_driver_sql("CREATE TABLE t AS SELECT 1").rowcount == 1


def test_statements_can_be_repeated_through_a_pooler(postgres):
    port, password = free_ports(), server.PASSWORD
    settings = f"""
[databases]
postgres = host=127.0.0.1 port={postgres.port} user=postgres password={password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""

    def ask(number):
        with database.writing() as connection:
            return connection.scalar(select(literal(number)))

    with NamedTemporaryFile("w", suffix=".ini") as file:
        print(settings, file=file, flush=True)
        os.fchmod(file.fileno(), 0o644)
        command = [program("pgbouncer"), "--quiet", *(["--user", "nobody"] if os.geteuid() == 0 else []), file.name]
        with (
            listening(port, *command),
            closing(Database(f"postgresql://postgres@127.0.0.1:{port}/postgres")) as database,
            ThreadPoolExecutor(3) as pool,
        ):
            assert list(pool.map(ask, range(60))) == list(range(60))
