"""The lists among an answer's facts, as tables that code draws."""

from typing import NamedTuple

from locum.contract.answer import Reply
from locum.contract.base import JsonObject
from locum.contract.schemas import plain


class Table(NamedTuple):
    name: str
    columns: list[str]
    rows: list[list[str]]


def tables_of(answer: Reply) -> list[Table]:
    found = []
    for name, items in answer.facts.items():
        if isinstance(items, list) and items and all(isinstance(each, dict) for each in items):
            columns = list(dict.fromkeys(column for each in items for column in each))
            rows = [["" if each.get(column) is None else str(each[column]) for column in columns] for each in items]
            found.append(Table(name, columns, rows))
    return found


def untold_rows(answer: Reply) -> Table | None:
    """The list that it pages, if its message does not name each item."""
    paged = (each for each in tables_of(answer) if answer.page and each.name == answer.page.fact)
    return next((each for each in paged if not all(_is_told(row, each, answer.message) for row in each.rows)), None)


def _is_told(row: list[str], table: Table, message: str) -> bool:
    """A short value may stand in the message by chance, and one that other rows share names none of them."""
    own = [cell for place, cell in enumerate(row) if sum(each[place] == cell for each in table.rows) == 1]
    return any(cell in message for cell in [each for each in own if len(each) > 3] or own or row)


def in_declared_order(facts: JsonObject, schema: JsonObject) -> JsonObject:
    """On the way from a specialist, the fields of a list's items lose their order. A schema's `required` keeps it."""

    def ordered(name: str, item: object) -> object:
        declared = plain(plain(schema.get("properties", {}).get(name)).get("items")).get("required", ())
        return {key: item[key] for key in (*declared, *sorted(item)) if key in item} if isinstance(item, dict) else item

    return {name: [ordered(name, each) for each in v] if isinstance(v, list) else v for name, v in facts.items()}
