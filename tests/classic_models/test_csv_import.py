import csv
import io
from contextlib import closing
from datetime import date
from decimal import Decimal

import pytest
from sqlalchemy import func, select

from locum.contract.errors import InvalidInput
from locum.service.database import Database
from locum_agents.classic_models.data import store, tables
from locum_agents.classic_models.data.csv_import import FILES, file_columns, read_company
from locum_agents.classic_models.data.generator import generate

COMPANY = generate()
COMPANY[tables.customers][0]["name"] = 'Müller, "Söhne"; & Co'


def export(folder, *, encoding="utf-8", before="", cell=str, header=str, **dialect):
    for table, (name, headers) in FILES.items():
        text = io.StringIO()
        writer = csv.writer(text, **dialect)
        writer.writerow(map(header, headers.split()))
        for row in COMPANY[table]:
            writer.writerow(
                "" if row[column.name] is None else cell(row[column.name]) for column in file_columns(table)
            )
        (folder / f"{name}.csv").write_bytes((before + text.getvalue()).encode(encoding))
    return folder


def spelt(money=str, day=str):
    return lambda value: {Decimal: money, date: day}.get(type(value), str)(value)


SAVED_AS = {
    "plain": {"lineterminator": "\n"},
    "bom": {"encoding": "utf-8-sig"},
    "windows": {"encoding": "cp1252"},
    "unicode text": {"encoding": "utf-16", "delimiter": "\t"},
    "title row": {"before": "Export of the year\r\n\r\n"},
    "upper-case header": {"header": str.upper},
    "german": {"delimiter": ";", "cell": spelt(lambda m: str(m).replace(".", ","), lambda d: f"{d:%d.%m.%Y}")},
    "american": {"cell": spelt(lambda m: f"${m:,.2f}", lambda d: f"{d.month}/{d.day}/{d.year}")},
    "exponents": {"cell": lambda value: f"{Decimal(value):E}" if type(value) in (Decimal, int) else str(value)},
    "british": {"cell": spelt(day=lambda d: f"{d:%d/%m/%y} 0:00")},
    "month names": {"cell": spelt(day=lambda d: f"{d:%d %b %Y}")},
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_give_the_same_rows_however_they_were_saved(tmp_path, way):
    assert read_company(export(tmp_path, **SAVED_AS[way])) == COMPANY


@pytest.mark.parametrize(
    ("file", "row", "cause"),
    [
        ("payments", "141,X1,2024-01-31,lots", "amount 'lots' is not an amount"),
        ("payments", "141,X1,2024-02-30,1.00", "paymentDate '2024-02-30' is not a date"),
        ("payments", "141,X1,01/02/2024,1.00", "could have the day or the month first"),
        ("payments", "141,X1,2024-01-31,6.066785E+03", "is not an amount in dollars and cents"),
        ("payments", "141,X1,2024-01-31,1E+99", "is not an amount"),
        ("payments", "1.415E+02,X1,2024-01-31,1.00", "is not a whole number"),
        *(
            ("payments", f"141,X1,{day},1.00", f"{day!r} is not a date")
            for day in (
                *("2024-01", "Jan 2024", "31 Jan", "Sunday Mar 2024", "10:30", "45322", "240131"),
                *("2024-31-01", "32/01/24", "13/02/202", "Mar 5-7 2024", "2024-W05-3"),
            )
        ),
        ("payments", "141,,2024-01-31,1.00", "checkNumber is empty"),
        ("payments", "7,X1,2024-01-31,1.00", "customerNumber 7 is not in customers.csv"),
        ("payments", "141,X1,2024-01-31", "the row has 3 fields, and the header has 4"),
        ("payments", '141,"X1,2024-01-31,1.00', "a quotation mark is not closed"),
        ("orders", "10248,2024-01-01,2024-01-09,,Shipped,,141", "already has orderNumber 10248"),
        ("orders", "77777,2024-01-01,2024-01-09,,Lost,,141", "status 'Lost' is none of"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_loaded(tmp_path, file, row, cause):
    path = export(tmp_path) / f"{file}.csv"
    path.write_text(text := path.read_text() + row + "\n")
    with closing(Database(tmp_path / "company.db")) as database:
        store.prepare(database)
        with pytest.raises(InvalidInput) as refused:
            store.load(database, tmp_path)
        assert store.prepare(database) == "generated data"
    assert refused.value.message.startswith(f"{path}, line {text.count(chr(10))}: ")
    assert cause in refused.value.message


def with_payments(folder, rows):
    (export(folder) / "payments.csv").write_bytes(b"customerNumber;checkNumber;paymentDate;amount\n" + rows)
    return read_company(folder)[tables.payments]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("6.06678E+03", Decimal("6066.78")),
        ("6,06678e3", Decimal("6066.78")),
        ("1.234E+03", Decimal("1234.00")),
        ("5E-02", Decimal("0.05")),
        ("2024/1/2", date(2024, 1, 2)),
        ("20240102", date(2024, 1, 2)),
        ("2024-01-02T23:30:00-08:00", date(2024, 1, 2)),
        ("2024-01-02 24:00", date(2024, 1, 2)),
        ("02.01.2024", date(2024, 1, 2)),
        ("2nd of January 2024", date(2024, 1, 2)),
        ("Jan 2,2024", date(2024, 1, 2)),
        ("02JAN24", date(2024, 1, 2)),
        ("29_Febr_2024", date(2024, 2, 29)),
        ("5/5/70", date(1970, 5, 5)),
        ("12/31/69", date(2069, 12, 31)),
    ],
)
def test_a_spelling_has_its_value(tmp_path, written, meant):
    day, amount = (written, "1.00") if isinstance(meant, date) else ("2000-01-01", written)
    [payment] = with_payments(tmp_path, f"141;X1;{day};{amount}".encode())
    assert meant in payment.values()


def test_dates_that_disagree_on_their_order_are_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"line 2: paymentDate '13/01/2024' could have the day or the month first"):
        with_payments(tmp_path, b"141;X1;13/01/2024;1.00\n141;X2;01/13/2024;1.00\n")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("rows", [0, 9000])
def test_one_accent_is_read_at_the_end_of_a_short_or_a_long_file(tmp_path, encoding, rows):
    text = "".join(f"141;X{row};2024-01-31;1.00\n" for row in range(rows)) + "141;É;2024-01-31;1.00\n"
    assert "É" in with_payments(tmp_path, text.encode(encoding))[-1].values()


@pytest.mark.parametrize(("first", "second"), [("Müller".encode(), b"Caf\xe9"), (b"X1", b"\x81"), (b"X1", b"X\0")])
def test_mixed_or_damaged_text_is_refused_with_its_line(tmp_path, first, second):
    with pytest.raises(InvalidInput, match=r"line 3: this is not text in UTF-8"):
        with_payments(tmp_path, b"141;%s;2024-01-31;1.00\n141;%s;2024-01-31;1.00\n" % (first, second))


def test_a_missing_file_and_a_missing_column_are_named(tmp_path):
    (export(tmp_path) / "orders.csv").write_text("orderNumber,status\n")
    with pytest.raises(InvalidInput, match=r"orders.csv, line 1: the header lacks orderDate"):
        read_company(tmp_path)
    (tmp_path / "offices.csv").unlink()
    with pytest.raises(InvalidInput, match=r"the folder lacks offices\.csv"):
        read_company(tmp_path)


def test_an_import_keeps_what_it_replaces_and_does_not_undo_later_changes(tmp_path):
    with closing(Database(tmp_path / "company.db")) as database:
        store.prepare(database)
        assert "is kept in" in store.load(database, export(tmp_path))
        with database.writing() as connection:
            connection.execute(tables.payments.delete())
        store.load(database, tmp_path)
        with database.reading() as connection:
            assert connection.scalar(select(func.count()).select_from(tables.payments)) == 0
    assert len(list(tmp_path.glob("company.*.db"))) == 1
