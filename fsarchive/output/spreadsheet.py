"""A result as an Excel workbook.

XlsxWriter makes all of it but the rows of values, for which it would take several times as long.
"""

import io
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from html import escape
from typing import IO, Any, NamedTuple

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from fsarchive import names
from fsarchive.errors import UsageError
from fsarchive.output.column_units import IN_BYTES, Unit
from fsarchive.output.rows import Rows
from fsarchive.posix.scratch import scratch, scratch_errors

MAX_ROWS, MAX_TEXT = 1_048_575, 32_767  # a sheet's own limits
_EXACT = 10**15  # a spreadsheet keeps 15 digits, which is enough for a size but not for an inode
_FORMATS = {Unit.SHARE: "0.0%", Unit.MONEY: "#,##0.00", Unit.TB_MONTHS: "#,##0.000"}
_SHEET = "xl/worksheets/sheet1.xml"
_DAY_ZERO = datetime(1899, 12, 30)  # for dates after February 1900
_PLAIN = re.compile(r"[^\x00-\x1f&<>\x7f-\U0010ffff]*")
# What XML cannot hold is spelt as _xHHHH_, and so is the start of text that looks like that.
_SPELT = re.compile("[\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


class _Column(NamedTuple):
    """With the numbers of its styles for a number, a day and a moment."""

    name: str
    letters: str
    is_size: bool
    number: int
    day: int
    moment: int


def workbook(result: Rows) -> Iterator[bytes]:
    """Times are local, as a sheet has no zones. What it cannot hold exactly is text, and text is never a formula."""
    if len(result) > MAX_ROWS:
        raise UsageError(
            f"a sheet holds at most {MAX_ROWS:,} rows, and these are {len(result):,}; write CSV or Parquet"
        )
    frame = io.BytesIO()
    with (
        scratch_errors(),
        tempfile.TemporaryFile(dir=scratch()) as rows,
        tempfile.TemporaryFile(dir=scratch()) as file,
    ):
        with xlsxwriter.Workbook(frame, {"in_memory": True}) as book:
            count = _write_rows(result, _columns(book, result), rows)
            _add_sheets(book, result, count)
        _insert_rows(frame, rows, file)
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk


def _columns(book: Any, result: Rows) -> list[_Column]:
    def style(number_format: str) -> int:
        return int(book.add_format({"num_format": number_format})._get_xf_index())

    day, moment = style("yyyy-mm-dd"), style("yyyy-mm-dd hh:mm:ss")
    columns = []
    for position, (name, kind) in enumerate(result.types.items()):
        unit = result.units[name]
        number = style(_FORMATS.get(unit, "0" if "INT" in kind else "General"))
        columns.append(_Column(name, xl_col_to_name(position), unit in IN_BYTES, number, day, moment))
    return columns


def _write_rows(result: Rows, columns: list[_Column], file: IO[bytes]) -> int:
    """Returns their number."""
    count = 0
    for count, row in enumerate(result.rows(), 1):
        line = str(count + 1)
        cells = [
            f'<c r="{column.letters}{line}" {_cell(value, column, count)}</c>'
            for column, value in zip(columns, row, strict=True)
            if value is not None
        ]
        if cells:
            file.write(f'<row r="{line}">{"".join(cells)}</row>'.encode())
    return count


def _cell(value: object, column: _Column, row: int) -> str:
    """The XML that follows a cell's address."""
    if isinstance(value, str):
        return _text(value, column, row)
    if isinstance(value, bool):
        return f't="b"><v>{value:d}</v>'
    if isinstance(value, (int, float, Decimal)) and math.isfinite(value):
        if column.is_size or math.fabs(value) < _EXACT or isinstance(value, float):
            return f's="{column.number}"><v>{value:.16G}</v>'
    elif isinstance(value, date) and 1900 < value.year < 9999:
        if not isinstance(value, datetime):
            return f's="{column.day}"><v>{(value - _DAY_ZERO.date()).days}</v>'
        since = (value.astimezone().replace(tzinfo=None) if value.tzinfo else value) - _DAY_ZERO
        days = since.days + (since.seconds + since.microseconds / 1e6) / 86_400
        return f's="{column.moment}"><v>{days:.16G}</v>'
    return _text(str(value), column, row)


def _text(text: str, column: _Column, row: int) -> str:
    is_plain = "_x" not in text and _PLAIN.fullmatch(text)
    if not is_plain:
        text = names.printable(text)
    if len(text) > MAX_TEXT:
        raise UsageError(
            f"a cell holds at most {MAX_TEXT:,} characters, and row {row} has more in {column.name}"
        )
    if not is_plain:
        text = escape(_SPELT.sub(lambda match: f"_x{ord(match[0]):04X}_", text), quote=False)
    return f't="inlineStr"><is><t xml:space="preserve">{text}</t></is>'


def _add_sheets(book: Any, result: Rows, count: int) -> None:
    sheet, bold = book.add_worksheet("fsarchive"), book.add_format({"bold": True})
    for column, name in enumerate(result.columns):
        sheet.set_column(column, column, 60 if "path" in name else max(20, len(name) + 4))
        sheet.write_string(0, column, name, bold)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, count, len(result.columns) - 1)
    if count:
        sheet.write_number(count, 0, 0)  # so that the sheet declares its full size; the rows replace it
    if result.note:
        notes = book.add_worksheet("notes")
        for number, line in enumerate(result.note.splitlines()):
            notes.write_string(number, 0, line)


def _insert_rows(frame: IO[bytes], rows: IO[bytes], file: IO[bytes]) -> None:
    """Copies the workbook `frame` to `file`, with the rows beneath its header."""
    with (
        zipfile.ZipFile(frame) as source,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as target,
    ):
        for name in source.namelist():
            if name != _SHEET:
                target.writestr(name, source.read(name))
        xml = source.read(_SHEET)
        head, tail = xml[: xml.index(b"</row>")] + b"</row>", xml[xml.index(b"</sheetData>") :]
        # Some spreadsheets refuse ZIP64, so only a sheet that needs it gets it.
        is_huge = 1.05 * (len(xml) + rows.tell()) > zipfile.ZIP64_LIMIT
        with target.open(_SHEET, "w", force_zip64=is_huge) as sheet:
            sheet.write(head)
            rows.seek(0)
            shutil.copyfileobj(rows, sheet)
            sheet.write(tail)
