"""A CSV file as people save it: any common encoding and delimiter, a title above the header, blank rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import chardet

from locum.contract.errors import InvalidInput

HEADER_WITHIN = 20
_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "cp1252"
_NOT_TEXT = "this is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8"
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Record:
    line: int
    cells: tuple[str, ...]
    """In the order of the columns that were asked for."""


def bad_data(path: Path, line: int | None, cause: str) -> InvalidInput:
    where = f"{path}, line {line}" if line else str(path)
    return InvalidInput(f"{where}: {cause}. Nothing was loaded.", code="invalid_data")


def read_sheet(path: Path, columns: Sequence[str]) -> list[Record]:
    text = _decoded(path)
    wanted = [_plain(column) for column in columns]
    delimiter, header_line, header = _header(text, wanted)
    if missing := [column for column in columns if _plain(column) not in header]:
        raise bad_data(path, header_line, f"the header lacks {', '.join(missing)}")
    if twice := [column for column in columns if header.count(_plain(column)) > 1]:
        raise bad_data(path, header_line, f"the header has {twice[0]} twice")
    width = max(index for index, name in enumerate(header) if name) + 1
    places = [header.index(name) for name in wanted]
    records = []
    rows = _rows(text, delimiter)
    for line, cells in rows:
        if cells is None:
            raise bad_data(path, line, "a quotation mark is not closed, or stands in the middle of a field")
        if line <= header_line or not any(cells):
            continue
        if len(cells) < width or any(cells[width:]):
            raise bad_data(path, line, f"the row has {len(cells)} fields, and the header has {width}")
        records.append(Record(line, tuple(cells[place] for place in places)))
    return records


def _decoded(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise bad_data(path, None, f"it cannot be read ({error.strerror})") from None
    found = chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False
    )
    try:
        text = raw.decode(found["encoding"] or "utf-8")
        if found["encoding"] == "cp1252" and not raw.decode(errors="ignore").isascii():
            raw.decode()  # Part of the file is UTF-8, and would be garbled. This names the first byte that is not.
    except UnicodeDecodeError as error:
        raise bad_data(path, raw.count(b"\n", 0, error.start) + 1, _NOT_TEXT) from None
    if "\0" in text:
        raise bad_data(path, text.count("\n", 0, text.index("\0")) + 1, _NOT_TEXT)
    return text


def _header(text: str, wanted: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter and the row that name the most columns."""
    found = [
        (delimiter, line, [_plain(cell) for cell in cells or ()])
        for delimiter in _DELIMITERS
        for _, (line, cells) in zip(range(HEADER_WITHIN), _rows(text, delimiter), strict=False)
    ]
    return max(found, key=lambda each: len(set(each[2]) & set(wanted)), default=(",", 1, []))


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with the line on which it starts. A row that cannot be read is None, and is the last."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.replace("\u00a0", " ").strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        yield line, None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
