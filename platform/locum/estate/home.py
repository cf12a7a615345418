"""The folder in which an estate keeps its state."""

import fcntl
import hmac
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from locum.contract.base import Frozen
from locum.contract.errors import Conflict, LocumError, Unavailable
from locum.estate.secrets import ROOT_SECRET, find_secret


class RunningService(Frozen):
    url: str
    local_url: str
    pid: int | None


class RunRecord(Frozen):
    """What the client commands need to know about the running estate."""

    name: str
    development: bool
    users: tuple[str, ...]
    first_holders: dict[str, str]
    """The first user who has each built-in scope."""
    gateway_audience: str
    assistant_audience: str
    client_ids: dict[str, str]
    services: dict[str, RunningService]
    file: Path | None = None
    """The estate's file, for an eval that reads its databases."""
    has_database_url: bool = False
    problem: str | None = None
    """Why a reloading estate is stopped."""


def derive_secret(root: str, client_id: str) -> str:
    """A client's secret. Whoever holds it learns nothing about the root, or about another client's."""
    return hmac.new(root.encode(), f"client:{client_id}".encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class Home:
    path: Path

    @staticmethod
    def at(path: Path | None) -> "Home":
        return Home((path or user_data_path("locum")).expanduser().resolve())

    def services_folder(self, estate: str) -> Path:
        return self._folder("estates", estate, "services")

    def databases_folder(self, estate: str) -> Path:
        return self._folder("estates", estate, "databases")

    def member_database(self, name: str) -> Path:
        """For a service that joins an estate which runs elsewhere."""
        return self._folder("members") / f"{re.sub(r'[^a-zA-Z0-9_-]', '_', name)}.db"

    def keep(self, name: str, text: str) -> None:
        """Replace an owner-only file, whole or not at all."""
        self._draft(text).replace(self.path / name)

    def forget(self, name: str) -> bool:
        existed = (self.path / name).exists()
        (self.path / name).unlink(missing_ok=True)
        return existed

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        with (self._folder() / name).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def log(self, name: str) -> Path:
        return self._folder("logs") / f"{name}.log"

    def root_secret(self) -> str:
        """The secret from which client secrets are derived. Unless it is given, an owner-only file is made."""
        if given := find_secret(ROOT_SECRET):
            if len(given) < 32:
                raise LocumError(f"{ROOT_SECRET} must have at least 32 characters.", code="weak_secret")
            return given
        file = self._folder() / "secret"
        if not file.exists():
            draft = self._draft(secrets.token_hex(32))
            try:
                os.link(draft, file)  # Unlike a rename, this never replaces another process's secret.
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        if file.stat().st_mode & 0o077:
            raise LocumError(f"Other users can read {file}; run `chmod 600` on it.", code="unusable_home")
        secret = file.read_text().strip()
        if len(secret) < 32:
            raise LocumError(f"{file} is damaged; delete it to have a new one made.", code="unusable_home")
        return secret

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one estate. The lock goes with the process, however that ends."""
        with (self._folder() / "lock").open("a") as lock:
            # A client command holds the lock for an instant, to see whether anything runs.
            for _ in range(10):
                if _try_lock(lock.fileno(), fcntl.LOCK_EX):
                    break
                time.sleep(0.02)
            else:
                raise Conflict(
                    f"An estate is already running in {self.path}; stop it, or give this one another --home.",
                    code="already_running",
                )
            self._record.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._record.unlink(missing_ok=True)

    def publish(self, record: RunRecord) -> None:
        self.keep(self._record.name, record.model_dump_json(indent=2))

    def running(self) -> RunRecord:
        try:
            with (self.path / "lock").open() as lock:
                if not _try_lock(lock.fileno(), fcntl.LOCK_SH):
                    if (record := RunRecord.model_validate_json(self._record.read_bytes())).problem:
                        raise Unavailable(record.problem, code="not_reloaded")
                    return record
        except (FileNotFoundError, NotADirectoryError):
            pass
        raise Unavailable(
            f"No estate is running in {self.path}; start one with `locum demo` or `locum up`, or run `locum login`.",
            code="not_running",
        )

    @property
    def _record(self) -> Path:
        return self.path / "run.json"

    def _draft(self, text: str) -> Path:
        draft = self._folder() / f".draft-{secrets.token_hex(8)}"
        draft.touch(mode=0o600)
        draft.write_text(text)
        return draft

    def _folder(self, *parts: str) -> Path:
        folder = self.path
        try:
            for part in ("", *parts):
                folder = folder / part
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            message = f"{folder} cannot be used as a folder ({error.strerror}); choose another --home."
            raise LocumError(message, code="unusable_home") from None
        return folder


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
