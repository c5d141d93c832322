"""A result as an Excel workbook."""

import math
import tempfile
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import xlsxwriter

from fsarchive import names
from fsarchive.errors import UsageError
from fsarchive.output.column_units import IN_BYTES, Unit
from fsarchive.output.result import Result
from fsarchive.posix.scratch import scratch

MAX_ROWS, MAX_TEXT = 1_048_575, 32_767  # a sheet's own limits
_EXACT = 10**15  # a spreadsheet keeps 15 digits, which is enough for a size but not for an inode
_FORMATS = {Unit.SHARE: "0.0%", Unit.MONEY: "#,##0.00", Unit.TB_MONTHS: "#,##0.000"}


def workbook(result: Result) -> Iterator[bytes]:
    """Times are local, as a sheet has no zones. What it cannot hold exactly is text, and text is never a formula."""
    if len(result) > MAX_ROWS:
        raise UsageError(
            f"a sheet holds at most {MAX_ROWS:,} rows, and these are {len(result):,}; write CSV or Parquet"
        )
    with (
        tempfile.TemporaryDirectory(dir=scratch()) as folder,
        tempfile.TemporaryFile(dir=folder) as file,
    ):
        with xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        ) as book:
            _fill(book, result)
            if result.note:
                notes = book.add_worksheet("notes")
                for number, line in enumerate(result.note.splitlines()):
                    notes.write_string(number, 0, line)
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk


def _fill(book: Any, result: Result) -> None:
    sheet, columns, bold = book.add_worksheet("fsarchive"), result.columns, book.add_format({"bold": True})
    day, moment = (book.add_format({"num_format": text}) for text in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
    numbers = [
        book.add_format({"num_format": _FORMATS.get(result.units[name], "0" if "INT" in kind else "General")})
        for name, kind in result.types.items()
    ]
    for column, name in enumerate(columns):
        sheet.set_column(column, column, 60 if "path" in name else max(20, len(name) + 4))
        sheet.write_string(0, column, name, bold)
    sheet.freeze_panes(1, 0)
    line = 0
    for line, row in enumerate(result.rows(), 1):
        for column, value in enumerate(row):
            match value:
                case None:
                    pass
                case bool():
                    sheet.write_boolean(line, column, value)
                case int() | float() | Decimal() if math.isfinite(value) and (
                    math.fabs(value) < _EXACT
                    or isinstance(value, float)
                    or result.units[columns[column]] in IN_BYTES
                ):
                    sheet.write_number(line, column, value, numbers[column])
                case datetime() if 1900 < value.year < 9999:
                    sheet.write_datetime(
                        line,
                        column,
                        (value.astimezone() if value.tzinfo else value).replace(tzinfo=None),
                        moment,
                    )
                case date() if 1900 < value.year < 9999:
                    sheet.write_datetime(line, column, value, day)
                case _ if len(text := names.printable(str(value))) <= MAX_TEXT:
                    sheet.write_string(line, column, text)
                case _:
                    raise UsageError(
                        f"a cell holds at most {MAX_TEXT:,} characters, and row {line} has more in {columns[column]}"
                    )
    sheet.autofilter(0, 0, line, len(columns) - 1)
