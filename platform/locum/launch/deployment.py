"""What each service of a deployment needs and no other may have: its secrets, its role and its database."""

import hashlib
import hmac
import secrets
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from locum.contract.errors import Conflict, InvalidEstate, InvalidInput, LocumError
from locum.estate.addresses import database_name, hosted_services
from locum.estate.config.model import Estate, EstateFile
from locum.estate.home import derive_secret
from locum.estate.secrets import CLIENT_SECRET, DATABASE_URL, ROOT_SECRET, find_secret

SQL_FILE = "databases.sql"
MAX_NAME = 63
_PRIVATE = ("*.env", SQL_FILE)


@dataclass(frozen=True)
class Provisioned:
    files: list[Path]
    differing: list[str]
    """Settings that were kept, though this run would have given them another value."""


def provision(file: EstateFile, folder: Path, server: str, domain_server: str, options: str = "") -> Provisioned:
    """It can be run again after a service is added: it only adds lines, and they come from the same root secret."""
    for each in (server, domain_server):
        if not each or set(each) & set("/@?# \n"):
            raise InvalidInput("Write a database server as HOST or HOST:PORT.")
    estate, differing = file.estate, []
    files = {service: folder / f"{service}.env" for service in hosted_services(estate)}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        root, roles = _root_secret(files), list(_roles(estate))
        _keep_private(folder, file.path.parent)
        for service, path in files.items():
            given = {ROOT_SECRET: root} if service == "identity" else {}
            if service in estate.client_ids and not (
                service in estate.model_users and estate.model_users[service].public_key
            ):
                given[CLIENT_SECRET] = derive_secret(root, estate.client_ids[service])
            for _, role, database in (each for each in roles if each[0] == service):
                host = domain_server if service in estate.tool_servers else server
                query = f"?{options}" if options else ""
                given[DATABASE_URL] = f"postgresql://{role}:{_password(root, role)}@{host}/{database}{query}"
            known = _variables(path)
            differing += [f"{name} in {path}" for name, value in given.items() if known.get(name, value) != value]
            _add(path, [f"{name}={value}" for name, value in given.items() if name not in known], 0o600)
        # It holds no password. A database server's own user may need to read it.
        _write(folder / SQL_FILE, _statements(estate, roles, root), 0o644)
    except OSError as error:
        raise LocumError(f"{error.filename} cannot be written: {error.strerror}.", code="cannot_write") from None
    return Provisioned([*files.values(), folder / SQL_FILE], differing)


def _root_secret(files: dict[str, Path]) -> str:
    if found := _variables(files["identity"]).get(ROOT_SECRET) or find_secret(ROOT_SECRET):
        return found
    if earlier := [each for each in files.values() if {CLIENT_SECRET, DATABASE_URL} & set(_variables(each))]:
        raise Conflict(f"{earlier[0]} comes from a root secret that {files['identity']} lacks; set {ROOT_SECRET}.")
    return secrets.token_hex(32)


def _keep_private(folder: Path, project: Path) -> None:
    """Out of the project's repository, and out of its image."""
    _add(folder / ".gitignore", list(_PRIVATE), 0o644)
    if (inside := folder.resolve()).is_relative_to(project := project.resolve()):
        _add(project / ".dockerignore", [(inside.relative_to(project) / name).as_posix() for name in _PRIVATE], 0o644)


def _roles(estate: Estate) -> Iterator[tuple[str, str, str]]:
    """Each service that has a database, with its role and that database."""
    prefix, taken = estate.name.replace("-", "_"), set[str]()
    for service in hosted_services(estate):
        domain = estate.tool_servers[service].database if service in estate.tool_servers else None
        if domain or service not in estate.tool_servers:
            role, database = (f"{prefix}_{database_name(service, each)}" for each in (None, domain))
            if max(len(role), len(database)) > MAX_NAME or role in taken or service.startswith(("data_", "data-")):
                raise InvalidEstate(f"{role} is too long for a role's name, or could be another's; rename {service}.")
            taken.add(role)
            yield service, role, database


def _statements(estate: Estate, roles: list[tuple[str, str, str]], root: str) -> Iterator[str]:
    yield f"-- The roles and databases of {estate.name}. It can be run again."
    yield "-- Run it with psql, as a superuser or as a role with CREATEDB and CREATEROLE."
    yield "\\set ON_ERROR_STOP on"
    for role in dict.fromkeys(name for _, *names in roles for name in names):
        yield _unless(f"pg_roles WHERE rolname = '{role}'", f"CREATE ROLE {role}")
    for database in dict.fromkeys(database for _, _, database in roles):
        # Only a member of a role can give it a database.
        yield f"SELECT 'GRANT {database} TO CURRENT_USER' WHERE current_setting('is_superuser') = 'off' \\gexec"
        yield _unless(f"pg_database WHERE datname = '{database}'", f"CREATE DATABASE {database} OWNER {database}")
        yield f"REVOKE ALL ON DATABASE {database} FROM PUBLIC;"
    for _, role, database in roles:
        yield f"ALTER ROLE {role} LOGIN PASSWORD '{_verifier(_password(root, role))}';"
        if role != database:  # Tool servers that share a database act as its owner, so each can use the others' tables.
            yield f"GRANT {database} TO {role};"
            yield f"ALTER ROLE {role} SET role = {database};"


def _unless(exists: str, statement: str) -> str:
    return f"SELECT '{statement}' WHERE NOT EXISTS (SELECT FROM {exists}) \\gexec"


def _password(root: str, role: str) -> str:
    return derive_secret(root, f"database role {role}")


def _verifier(password: str) -> str:
    """RFC 5802 section 3. The server keeps this, and so no password appears in its log."""
    salt, rounds = secrets.token_bytes(16), 4096
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, rounds)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = (b64encode(each).decode() for each in (salt, stored, hmac.digest(salted, b"Server Key", "sha256")))
    return "SCRAM-SHA-256${}:{}${}:{}".format(rounds, *parts)


def _lines(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8-sig").splitlines() if file.exists() else []


def _variables(file: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in _lines(file) if "=" in line)


def _add(file: Path, lines: list[str], mode: int) -> None:
    kept = _lines(file)
    _write(file, [*kept, *(line for line in lines if line not in kept)], mode)


def _write(file: Path, lines: Iterable[str], mode: int) -> None:
    draft = file.with_name(f"{file.name}.draft")
    draft.touch(mode=mode)
    draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    draft.replace(file)
