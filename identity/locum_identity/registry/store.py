"""The registry's entries in the database. Each change is audited in its own transaction."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, delete, insert, select

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.registry import KINDS, Entry, Kind
from locum.estate.config.hosted import AgentEntry, ToolServerEntry
from locum.estate.config.model import Estate, Role, Scope, User
from locum.estate.config.rule import Rule
from locum.estate.file import fault_of
from locum_identity.approvals.store import end_those_of
from locum_identity.audit import Event, append
from locum_identity.registry.entries import Pin, with_file_changes
from locum_identity.signin.sessions import end_access
from locum_identity.tables import pins, registry_entries, secrets

MODELS: dict[Kind, type[BaseModel]] = {
    "agents": AgentEntry,
    "tool_servers": ToolServerEntry,
    "scopes": Scope,
    "roles": Role,
    "users": User,
    "rules": Rule,
}
FILE = "locum.yaml"


class Row(NamedTuple):
    settings: JsonObject | None
    declared: JsonObject | None
    added_at: float


Rows = Mapping[tuple[Kind, str], Row]


def rows(connection: Connection, *conditions: Any) -> Rows:
    found = connection.execute(select(registry_entries).where(*conditions).order_by(registry_entries.c.added_at))
    return {(each.kind, each.name): Row(each.settings, each.declared, each.added_at) for each in found}


def row(connection: Connection, kind: Kind, name: str) -> Row:
    found = rows(connection, registry_entries.c.kind == kind, registry_entries.c.name == name)
    return found.get((kind, name), Row(None, None, time.time()))


def entry(name: str, stored: Row) -> Entry:
    source = "api" if stored.declared is None else "file" if stored.declared == stored.settings else "both"
    return Entry.model_validate({"name": name, "source": source, "settings": stored.settings})


def normal(kind: Kind, name: str, settings: JsonObject) -> JsonObject:
    """Checked, and spelt the one way."""
    try:
        checked = Estate.model_validate({"name": "any", kind: {name: settings}})
    except ValidationError as error:
        place, what = fault_of(error, Estate)
        where = ".".join(part for part in place[2:] if isinstance(part, str)).replace("[key]", "name")
        raise InvalidInput(f"{where}: {what}{'' if what.endswith('?') else '.'}".removeprefix(": ")) from None
    return _dumped(getattr(checked, kind)[name])


def estate_of(file: Estate, stored: Rows) -> Estate:
    """Each section has the file's entries in the file's sequence. The API's follow, but its rules come first."""
    sections: dict[str, Any] = {}
    for kind in KINDS:
        live = {name: each.settings for (of, name), each in stored.items() if of == kind and each.settings is not None}
        declared = [name for name in getattr(file, kind) if name in live]
        added = [name for name in live if name not in getattr(file, kind)]
        names = [*reversed(added), *declared] if kind == "rules" else [*declared, *added]
        sections[kind] = {name: MODELS[kind].model_validate(live[name]) for name in names}
    sections["rules"] = dict(sorted(sections["rules"].items(), key=lambda each: -each[1].priority))
    return file.model_copy(update=sections)


def take_file(connection: Connection, file: Estate) -> None:
    """Apply what has changed in the file since the last start."""
    stored = rows(connection)
    declared = {(kind, name): _dumped(each) for kind in KINDS for name, each in getattr(file, kind).items()}
    for key in {**stored, **declared}:
        before, after = stored.get(key, Row(None, None, time.time())), declared.get(key)
        if before.declared != after:
            settings = with_file_changes(before.settings, before.declared, after)
            checked = None if settings is None else normal(*key, settings)
            put(connection, *key, before, before._replace(settings=checked, declared=after), FILE)


def put(connection: Connection, kind: Kind, name: str, before: Row, after: Row, by: str) -> None:
    key = {"kind": kind, "name": name}
    connection.execute(delete(registry_entries).filter_by(**key))
    if after.settings is not None or after.declared is not None:
        connection.execute(insert(registry_entries), key | after._asdict())
    if before.settings != after.settings:
        append(connection, [changed(kind.removesuffix("s"), name, before.settings, after.settings, by)])
    if before.settings is not None and after.settings is None:
        connection.execute(delete(secrets).filter_by(**key))
        if kind == "agents":
            connection.execute(delete(pins).filter_by(agent=name))
            end_those_of(connection, agent=name)
        if kind == "users":
            end_those_of(connection, user=name)
    if kind == "users" and before.settings is not None and (after.settings is None or after.settings.get("disabled")):
        end_access(connection, name, removed=after.settings is None)


def put_pin(connection: Connection, agent: str, before: Pin | None, after: Pin, by: str) -> None:
    if before is None or before.digest != after.digest:
        connection.execute(delete(pins).filter_by(agent=agent))
        connection.execute(
            insert(pins), {"agent": agent, "pin": after.model_dump(mode="json"), "version": after.digest}
        )
        was, now = (
            each and {"digest": each.digest, "skills": [s.name for s in each.skills]} for each in (before, after)
        )
        append(connection, [changed("card", agent, was or None, now or None, by)])


def changed(kind: str, name: str, before: JsonObject | None, after: JsonObject | None, by: str) -> Event:
    if kind == "user":  # The log cannot be erased, so it keeps only what decides a user's rights.
        before, after = (
            each and {k: v for k, v in each.items() if k not in ("name", "email", "subject")}
            for each in (before, after)
        )
    return Event(
        "registry_changed",
        user=name if kind in ("user", "password") else None,
        agent=name if kind in ("agent", "card", "secret") else None,
        details={"kind": kind, "name": name, "before": before, "after": after, "by": by},
    )


def _dumped(settings: BaseModel) -> JsonObject:
    return settings.model_dump(mode="json", exclude_defaults=True)
