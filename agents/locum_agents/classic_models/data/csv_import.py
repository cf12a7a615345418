"""Read the eight Classic Models CSV files, checking every row before any is stored."""

from pathlib import Path
from typing import Any

from sqlalchemy import Column, Date, Integer, Table

from locum_agents.classic_models.data import cells, tables
from locum_agents.classic_models.data.sheet import Record, bad_data, read_sheet
from locum_agents.classic_models.data.tables import Company, Money, Row, Status

MAX_NAME = 120

FILES = {
    tables.offices: ("offices", "officeCode city phone addressLine1 addressLine2 state country postalCode territory"),
    tables.employees: ("employees", "employeeNumber lastName firstName extension email officeCode reportsTo jobTitle"),
    tables.customers: (
        "customers",
        "customerNumber customerName contactLastName contactFirstName phone addressLine1 addressLine2 city state "
        "postalCode country salesRepEmployeeNumber creditLimit",
    ),
    tables.product_lines: ("productlines", "productLine textDescription"),
    tables.products: (
        "products",
        "productCode productName productLine productScale productVendor productDescription quantityInStock "
        "buyPrice MSRP",
    ),
    tables.orders: ("orders", "orderNumber orderDate requiredDate shippedDate status comments customerNumber"),
    tables.order_lines: ("orderdetails", "orderNumber productCode quantityOrdered priceEach orderLineNumber"),
    tables.payments: ("payments", "customerNumber checkNumber paymentDate amount"),
}
"""Each table's file, and the file's header for each of the table's columns."""

_NULLS = ("", "NULL", "\\N")
_STATUSES = {status.casefold(): status.value for status in Status}


def file_columns(table: Table) -> list[Column[Any]]:
    return [column for column in table.columns if column.server_default is None]


def read_company(folder: Path) -> Company:
    try:
        present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    except OSError as error:
        raise bad_data(folder, None, f"this is not a folder that can be read ({error.strerror})") from None
    if missing := [f"{name}.csv" for name, _ in FILES.values() if f"{name}.csv" not in present]:
        raise bad_data(folder, None, f"the folder lacks {', '.join(missing)}")
    company: Company = {}
    for table, (name, header) in FILES.items():
        path, headers = present[f"{name}.csv"], dict(zip(file_columns(table), header.split(), strict=True))
        records = read_sheet(path, header.split())
        company[table] = _rows(path, headers, records)
        _check_keys(path, table, headers, records, company)
    return company


def _rows(path: Path, headers: dict[Column[Any], str], records: list[Record]) -> list[Row]:
    def cells_of(kind: type) -> list[str]:
        return [r.cells[i] for i, column in enumerate(headers) if isinstance(column.type, kind) for r in records]

    mark, days_first = cells.decimal_mark(cells_of(Money)), cells.day_first(cells_of(Date))
    rows = []
    for record in records:
        row: Row = {}
        for (column, header), text in zip(headers.items(), record.cells, strict=True):
            try:
                row[column.name] = _value(column, text, mark, days_first)
            except ValueError as error:
                shown = f" {text[:40]!r}" if text else ""
                raise bad_data(path, record.line, f"{header}{shown} {error}") from None
        rows.append(row)
    return rows


def _value(column: Column[Any], text: str, mark: str | None, days_first: bool | None) -> object:
    if text in _NULLS:
        if not column.nullable:
            raise ValueError("is empty")
        return None
    if isinstance(column.type, Money):
        return cells.read_money(text, mark)
    if isinstance(column.type, Date):
        return cells.read_date(text, days_first)
    if isinstance(column.type, Integer):
        number = cells.read_integer(text)
        if column is tables.orders.c.number and number < 10000:
            raise ValueError("has fewer than five digits, so it could not be told from a quantity in a request")
        return number
    if column is tables.orders.c.status:
        if (status := _STATUSES.get(" ".join(text.casefold().split()))) is None:
            raise ValueError(f"is none of {', '.join(Status)}")
        return status
    if len(text) > MAX_NAME and column.name not in ("description", "note"):
        raise ValueError(f"is longer than {MAX_NAME} characters")
    is_code = column is tables.products.c.code or column is tables.order_lines.c.product
    return text.upper() if is_code else text


def _check_keys(
    path: Path, table: Table, headers: dict[Column[Any], str], records: list[Record], company: Company
) -> None:
    references = {
        key.parent: (key.column.table, {row[key.column.name] for row in company[key.column.table]})
        for key in table.foreign_keys
    }
    first_seen: dict[tuple[object, ...], int] = {}
    for record, row in zip(records, company[table], strict=True):
        identity = tuple(row[column.name] for column in table.primary_key)
        if first_seen.setdefault(identity, record.line) != record.line:
            named = " and ".join(f"{headers[column]} {row[column.name]}" for column in table.primary_key)
            raise bad_data(path, record.line, f"line {first_seen[identity]} already has {named}")
        for column, (target, known) in references.items():
            if row[column.name] is not None and row[column.name] not in known:
                raise bad_data(
                    path, record.line, f"{headers[column]} {row[column.name]} is not in {FILES[target][0]}.csv"
                )
