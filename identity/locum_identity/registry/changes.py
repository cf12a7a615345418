"""Audit how the registry differs from the one that identity last ran with."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from locum.contract.base import JsonObject
from locum_identity.audit import Event, append
from locum_identity.registry.entries import Registry
from locum_identity.tables import registry_entries


def record_changes(connection: Connection, registry: Registry) -> None:
    before = {(kind, name): entry for kind, name, entry in connection.execute(select(registry_entries))}
    after = _entries(registry)
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    if not changed:
        return
    connection.execute(delete(registry_entries))
    connection.execute(insert(registry_entries), [{"kind": k, "name": n, "entry": e} for (k, n), e in after.items()])
    append(connection, (change(*key, before.get(key), after.get(key)) for key in changed))


def change(kind: str, name: str, before: JsonObject | None, after: JsonObject | None) -> Event:
    return Event(
        "registry_changed",
        user=name if kind == "user" else None,
        agent=name if kind in ("client", "card") else None,
        details={"kind": kind, "name": name, "before": before, "after": after},
    )


def _entries(registry: Registry) -> dict[tuple[str, str], JsonObject]:
    entries: dict[tuple[str, str], Any] = {}
    for client in registry.clients.values():
        entries["client", client.name] = {name: value for name, value in asdict(client).items() if name != "secret"}
    entries |= {("scope", name): {"write": write} for name, write in registry.scopes.items()}
    entries |= {("role", name): {"scopes": scopes} for name, scopes in registry.roles.items()}
    entries |= {("user", name): asdict(person) for name, person in registry.people.items()}
    entries |= {("write", name): asdict(tool) for name, tool in registry.writes.items()}
    entries |= {("rule", rule.name): asdict(rule) | {"place": n} for n, rule in enumerate(registry.rules, start=1)}
    return {key: {name: _plain(value) for name, value in entry.items()} for key, entry in entries.items()}


def _plain(value: object) -> object:
    if isinstance(value, frozenset | tuple):
        return sorted(value)
    return value if isinstance(value, str | int | dict | None) else str(value)
