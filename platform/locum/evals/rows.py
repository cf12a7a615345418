"""Read a database's rows, compare two readings, and put one back. It knows the tables only by reflection."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from sqlalchemy import ColumnElement, Connection, MetaData, String, Table, cast, delete, event, insert, select, update
from sqlalchemy.types import NullType

from locum.tools.writes import receipts

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""By the table's name."""

_ABSENT = object()


@dataclass(frozen=True)
class Share:
    """The rows whose `column` holds `value`, and all rows of the tables that have no such column."""

    column: str | None = None
    value: str | None = None

    def filters(self, table: Table) -> list[ColumnElement[bool]]:
        return [cast(table.c[self.column], String) == self.value] if self.column and self.column in table.c else []

    def of(self, rows: Rows) -> Rows:
        def is_in(row: Row) -> bool:
            return self.column is None or self.column not in row or str(row[self.column]) == self.value

        return {name: list(filter(is_in, listed)) for name, listed in rows.items()}


def tables_of(connection: Connection) -> list[Table]:
    """Parents come first. Receipts are left out: one that was put back could let its action run again."""
    metadata = MetaData()
    if connection.dialect.name == "sqlite":
        # SQLite's values are then read and written back exactly as it stores them.
        event.listen(metadata, "column_reflect", lambda _inspector, _table, column: column.update(type=NullType()))
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != receipts.name]


def read(connection: Connection, tables: list[Table], share: Share) -> Rows:
    return {
        table.name: [dict(row) for row in connection.execute(select(table).where(*share.filters(table))).mappings()]
        for table in tables
    }


def put_back(connection: Connection, tables: list[Table], share: Share, original: Rows) -> None:
    """Only rows that differ are written, since other rows may refer to the rest."""
    now, added = read(connection, tables, share), []
    for table in (table for table in tables if now[table.name] != original[table.name]):
        if not table.primary_key.columns:
            connection.execute(delete(table).where(*share.filters(table)))
            for row in original[table.name]:
                connection.execute(insert(table).values(row))
            continue
        current = _by_key(table, now[table.name])
        for key, row in _by_key(table, original[table.name]).items():
            if (found := current.pop(key, None)) != row:
                statement = insert(table) if found is None else update(table).filter_by(**_key(table, row))
                connection.execute(statement.values(row))
        added += [delete(table).filter_by(**_key(table, row)) for row in current.values()]
    for removal in reversed(added):
        connection.execute(removal)


def differences(tables: list[Table], expected: Rows, got: Rows, ignore: Collection[str]) -> Iterator[str]:
    for table in (table for table in tables if expected[table.name] != got[table.name]):
        keyed = table.primary_key.columns and not set(table.primary_key.columns.keys()) & set(ignore)
        sides = (_by_key(table, rows[table.name]) if keyed else rows[table.name] for rows in (expected, got))
        yield from _differences(table.name, *(_plain(side, ignore) for side in sides))


def _key(table: Table, row: Row) -> Row:
    return {column.name: row[column.name] for column in table.primary_key.columns}


def _by_key(table: Table, rows: list[Row]) -> dict[str, Row]:
    return {repr(list(_key(table, row).values())): row for row in rows}


def _plain(value: Any, ignore: Collection[str]) -> Any:
    """JSON in a text is opened, and every list is sorted, since its sequence is not compared."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        return {key: _plain(inner, ignore) for key, inner in value.items() if key not in ignore}
    return sorted((_plain(inner, ignore) for inner in value), key=_spelt) if isinstance(value, list) else value


def _differences(place: str, expected: Any, got: Any) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(got, dict):
        for key in expected | got:
            inner = f"{place}{key}" if key.startswith("[") else f"{place}.{key}"
            yield from _differences(inner, expected.get(key, _ABSENT), got.get(key, _ABSENT))
    elif isinstance(expected, list) and isinstance(got, list):
        lacking, extra = _without(expected, got), _without(got, expected)
        while lacking and extra:
            first = lacking.pop(0)
            extra.remove(nearest := max(extra, key=lambda other: _likeness(first, other)))
            yield from _differences(f"{place}[{_label(first, nearest, expected)}]", first, nearest)
        yield from (f"{place}: lacks {_shown(item)}" for item in lacking)
        yield from (f"{place}: should not have {_shown(item)}" for item in extra)
    elif expected != got:
        yield f"{place}: expected {_shown(expected)}, got {_shown(got)}"


def _without(items: list[Any], others: list[Any]) -> list[Any]:
    spelt = {_spelt(item): item for item in items}
    return [spelt[key] for key in (Counter(map(_spelt, items)) - Counter(map(_spelt, others))).elements()]


def _agreed(one: Any, other: Any) -> Row:
    both = isinstance(one, dict) and isinstance(other, dict)
    return {key: value for key, value in one.items() if other.get(key, _ABSENT) == value} if both else {}


def _likeness(one: Any, other: Any) -> int:
    return len(_agreed(one, other))


def _label(item: Any, other: Any, siblings: list[Any]) -> str:
    """The shortest text that both versions of a list's item have, and that tells it from its siblings."""
    own = (
        f"{key}={value}"
        for key, value in _agreed(item, other).items()
        if isinstance(value, str) and value and sum(key in _agreed(item, sibling) for sibling in siblings) == 1
    )
    return min(own, key=len, default="")


def _spelt(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str, ensure_ascii=False)


def _shown(value: Any) -> str:
    return "nothing" if value is _ABSENT else shorten(_spelt(value), 300, placeholder=" ...")
