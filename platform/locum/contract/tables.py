"""The lists among an answer's facts, as tables that code draws."""

from typing import NamedTuple

from locum.contract.answer import Reply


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
    return next((each for each in paged if not all(row[0] in answer.message for row in each.rows)), None)
