"""An embedded estate's state as one file: its databases at a single instant, and its root secret."""

import hashlib
import io
import os
import re
import shutil
import sqlite3
import tarfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from locum.contract.base import Frozen
from locum.contract.errors import Conflict, InvalidInput, LocumError, NotFound
from locum.estate.home import Home
from locum.estate.secrets import DATABASE_URL, find_secret

FORMAT = 1
LOCK_SECONDS = 60

_MANIFEST = "manifest.json"
_STATE = ("estates", "members", "secret")
_FILE = re.compile(r"secret|(members|estates/[\w-]+/(services|databases))/[\w-]+\.db", re.ASCII)


class Manifest(Frozen):
    format: int
    created_at: datetime
    files: dict[str, str]
    """The SHA-256 of each, by its path in the home folder."""


def back_up(home: Home, target: Path) -> Manifest:
    """The estate may be running. What is saved is what a power cut would have left, and that is always whole."""
    if find_secret(DATABASE_URL):
        raise InvalidInput(f"{DATABASE_URL} is set, so the state is on a database server; use that server's backups.")
    found = (path.relative_to(home.path).as_posix() for path in home.path.glob("*/**/*.db"))
    if not (names := sorted(filter(_FILE.fullmatch, found))):
        raise NotFound(
            f"{home.path} holds no databases. For an estate on a database server, use that server's backups."
        )
    if target.exists():
        raise Conflict(f"{target} exists already; give the backup another name.")
    with _failures("The backup failed"), TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        copies = {name: Path(scratch) / str(number) for number, name in enumerate(names)}
        with _at_one_instant([home.path / name for name in names]) as snapshots:
            for snapshot, copy in zip(snapshots, copies.values(), strict=True):
                with closing(sqlite3.connect(copy)) as into:
                    snapshot.backup(into)
        copies |= {"secret": secret} if (secret := home.path / "secret").exists() else {}
        hashes = {name: _sha256(path) for name, path in copies.items()}
        manifest, draft = Manifest(format=FORMAT, created_at=datetime.now(UTC), files=hashes), Path(scratch) / "draft"
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
                listed = manifest.model_dump_json(indent=2).encode()
                archive.addfile(_entry(_MANIFEST, len(listed)), io.BytesIO(listed))
                for name, path in copies.items():
                    with path.open("rb") as content:
                        archive.addfile(_entry(name, path.stat().st_size), content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    return manifest


def restore(home: Home, source: Path, *, replace: bool) -> tuple[Manifest, Path | None]:
    """Nothing changes unless the whole file is sound. Also returns where the earlier state was set aside."""
    with (
        home.claimed(),
        _failures("The restore failed"),
        TemporaryDirectory(dir=home.path, prefix=".restore-") as scratch,
    ):
        present = [home.path / name for name in _STATE if (home.path / name).exists()]
        if not replace and any(home.path.glob("[em]*/**/*.db")):
            raise Conflict(f"{home.path} holds an estate; give --replace to set that aside, or another --home.")
        manifest, aside = _unpack(source, Path(scratch)), home.path / f"before-restore-{time.time_ns()}"
        for path in present:
            aside.mkdir(mode=0o700, exist_ok=True)
            path.rename(aside / path.name)
        for path in Path(scratch).iterdir():
            path.rename(home.path / path.name)
    return manifest, aside if present else None


@contextmanager
def _at_one_instant(paths: list[Path]) -> Iterator[list[sqlite3.Connection]]:
    """Writers are held only until each database has a reader, whose view then stays as it is."""

    def connect(stack: ExitStack, path: Path) -> sqlite3.Connection:
        return stack.enter_context(closing(sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None)))

    with ExitStack() as readers:
        snapshots = [connect(readers, path) for path in paths]
        with ExitStack() as locks:
            for path in paths:
                connect(locks, path).execute("BEGIN IMMEDIATE")
            for snapshot in snapshots:
                snapshot.execute("BEGIN")
                snapshot.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield snapshots


def _unpack(source: Path, folder: Path) -> Manifest:
    try:
        with tarfile.open(source, "r:gz") as archive:
            manifest = Manifest.model_validate_json((archive.extractfile(_MANIFEST) or io.BytesIO()).read())
            if manifest.format > FORMAT:
                raise InvalidInput(f"A newer release wrote {source}; upgrade Locum to restore it.", code="newer_backup")
            for name, digest in manifest.files.items():
                if not _FILE.fullmatch(name):
                    raise KeyError(name)
                for parent in reversed(Path(name).parents):
                    (folder / parent).mkdir(mode=0o700, exist_ok=True)
                (folder / name).touch(mode=0o600)
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(archive.extractfile(name) or io.BytesIO(), copy)
                if _sha256(folder / name) != digest:
                    raise KeyError(name)
    except (tarfile.TarError, zlib.error, EOFError, KeyError, ValidationError):
        raise InvalidInput(
            f"{source} is damaged, or is not a backup; nothing was changed.", code="bad_backup"
        ) from None
    return manifest


@contextmanager
def _failures(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise LocumError(f"{what}: {error}.", code="backup_failed") from None


def _entry(name: str, size: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.mtime = size, 0o600, int(time.time())
    return entry


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
