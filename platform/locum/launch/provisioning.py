"""What each service of a deployment needs and no other may have: its secrets, its role and its database."""

import hashlib
import hmac
import secrets
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from locum.contract.errors import InvalidEstate, InvalidInput, LocumError
from locum.estate.addresses import hosted_services
from locum.estate.home import derive_secret
from locum.estate.model import Estate
from locum.estate.placement import database_name
from locum.estate.secrets import CLIENT_SECRET, DATABASE_URL, ROOT_SECRET

SQL_FILE = "databases.sql"
MAX_NAME = 63


def provision(estate: Estate, folder: Path, server: str, domain_server: str, options: str = "") -> list[Path]:
    """It can be run again after a service is added: every value comes from the root secret, which is kept."""
    for each in (server, domain_server):
        if not each or set(each) & set("/@?# \n"):
            raise InvalidInput("Write a database server as HOST or HOST:PORT.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        root = _variables(folder / "identity.env").get(ROOT_SECRET) or secrets.token_hex(32)
        roles = list(_roles(estate))
        for service in hosted_services(estate):
            given = {ROOT_SECRET: root} if service == "identity" else {}
            if service in estate.client_ids and not (
                service in estate.model_users and estate.model_users[service].public_key
            ):
                given[CLIENT_SECRET] = derive_secret(root, estate.client_ids[service])
            for _, role, database in (each for each in roles if each[0] == service):
                host = domain_server if service in estate.tool_servers else server
                query = f"?{options}" if options else ""
                given[DATABASE_URL] = f"postgresql://{role}:{_password(root, role)}@{host}/{database}{query}"
            file = folder / f"{service}.env"
            _write(file, "".join(f"{name}={value}\n" for name, value in (_variables(file) | given).items()), 0o600)
        # It holds no password. A database server's own user may need to read it.
        _write(folder / SQL_FILE, "\n".join(_statements(estate, roles, root)) + "\n", 0o644)
    except OSError as error:
        raise LocumError(f"{error.filename} cannot be written: {error.strerror}.", code="cannot_write") from None
    return [*(folder / f"{service}.env" for service in hosted_services(estate)), folder / SQL_FILE]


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
    yield f"-- The roles and databases of {estate.name}. Run it with psql, as a superuser. It can be run again."
    for role in dict.fromkeys(name for _, *names in roles for name in names):
        yield _unless(f"pg_roles WHERE rolname = '{role}'", f"CREATE ROLE {role}")
    for database in dict.fromkeys(database for _, _, database in roles):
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


def _variables(file: Path) -> dict[str, str]:
    """The operator's own lines, such as a model's key, are kept."""
    lines = file.read_text(encoding="utf-8-sig").splitlines() if file.exists() else []
    return dict(line.split("=", 1) for line in lines if "=" in line)


def _write(file: Path, text: str, mode: int) -> None:
    draft = file.with_suffix(".draft")
    draft.touch(mode=mode)
    draft.write_text(text)
    draft.replace(file)
