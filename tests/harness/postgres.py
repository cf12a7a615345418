"""A throwaway PostgreSQL server, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from harness.needs import missing
from harness.waiting import eventually
from locum.testing import free_ports

PASSWORD = "throwaway"


def program(name):
    debians = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return (debians and debians[-1]) or shutil.which(name) or missing("needs a PostgreSQL server's programs")


class Postgres:
    def __init__(self, folder, durable, certificate):
        self.port, self._folder, self._process = free_ports(), folder, None
        self.server = f"127.0.0.1:{self.port}"
        # It refuses to run as root.
        self._as = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        self._settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._settings |= {"max_connections": 400, "fsync": "on" if durable else "off"}
        if certificate:
            (pem := Path(shutil.copy(certificate, folder))).chmod(0o600)
            self._settings |= {"ssl": "on", "ssl_cert_file": pem, "ssl_key_file": pem}
        (folder / "password").write_text(PASSWORD)
        for each in (folder, *folder.iterdir()) if self._as else ():
            shutil.chown(each, "nobody")
        options = ["-U", "postgres", "-A", "scram-sha-256", "--pwfile", folder / "password", "-E", "UTF8", "--no-sync"]
        subprocess.run([program("initdb"), *options, folder / "data"], check=True, capture_output=True, **self._as)

    def url(self, database="postgres"):
        return f"postgresql://postgres:{PASSWORD}@{self.server}/{database}"

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [program("postgres"), "-D", self._folder / "data", *settings]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)

        def answers():
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1")

        eventually(answers)

    def stop(self, *, crash=False):
        """After a crash it must recover from its log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
        self._process = None

    def sql(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def database(self, name):
        with suppress(psycopg.errors.DuplicateDatabase):
            self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def run_script(self, file):
        command = [program("psql"), "--quiet", "--no-psqlrc", "-v", "ON_ERROR_STOP=1", "--file", file, self.url()]
        subprocess.run(command, check=True, capture_output=True)


@contextmanager
def postgres(*, durable=False, running=True, certificate=None):
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder), durable, certificate)
        try:
            if running:
                server.start()
            yield server
        finally:
            server.stop(crash=True)
