"""Each format against a plain writer, which takes a row at a time, or against an independent reader."""

import csv
import io
import json
import math
import random
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from fsarchive import names, sql
from fsarchive.errors import QueryError, UsageError
from fsarchive.output import formats
from fsarchive.output.result import Result

PIECES = [
    *"=+-@\t\r\n,\"' \\<>&\0\x1b\x7f\x85\xa0\u2028\uffff\U0010ffe8é日aB1",
    "_x0041_ ",
    "<r>",
    "</r>",
    "]]>",
]
# Those that Arrow's types do not give.
OTHER_TYPES = (
    "text collate nocase as folded, text collate noaccent as bare, to_json(text) as json, [text, text] as list, "
    "{'a': text, 'b': number} as struct, encode(text) as blob, to_days(number % 9) as span, naive::time as clock, "
    "'a,b'::enum('a,b') as choice, null as nothing, number::hugeint * 1000 as huge, [number, 1] as numbers"
)


def written(result, format):
    return b"".join(formats.FORMATS[format](result))


def random_rows(seed, count):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randrange(4)))

    def number():
        return chance.choice(
            [0, -1, 10**15 - 1, 10**15, chance.randrange(-(2**62), 2**62), chance.randrange(9999)]
        )

    def moment():
        year = chance.choice([1800, 1900, 1901, 1969, 2021, 2026, 9998])
        return datetime(year, 1, 2, tzinfo=UTC) + timedelta(
            microseconds=chance.randrange(360 * 86_400 * 10**6)
        )

    makers = {
        "text": text,
        '=a,"b"\t': text,
        "number": number,
        "size": number,
        "share": lambda: chance.choice([math.nan, -math.inf, 1e300, -0.0, chance.random()]),
        "cost": lambda: Decimal(chance.randrange(-(10**6), 10**6)) / 100,
        "flag": lambda: chance.random() < 0.5,
        "moment": moment,
        "naive": lambda: moment().replace(tzinfo=None),
        "day": lambda: moment().date(),
    }
    columns = {
        name: [make() if chance.random() < 0.8 else None for _ in range(count)]
        for name, make in makers.items()
    }
    return Result.holding(pa.table(columns), note="=first\n<second>")


def plain_csv(result, dialect):
    def guarded(text):
        return f"'{text}" if text and text[0] in "=+-@\t\r" else text

    texts = ", ".join(f"{sql.identifier(column)}::varchar" for column in result.columns)
    file = io.StringIO()
    writer = csv.writer(file, dialect)
    writer.writerow(map(guarded, result.columns))
    for row in result.then(f"select {texts} from result").rows():
        cells = zip(row, result.types.values(), strict=True)
        writer.writerow(guarded(cell) if kind == "VARCHAR" else cell for cell, kind in cells)
    return file.getvalue().encode()


@pytest.mark.parametrize(("format", "dialect"), [("csv", "excel"), ("tsv", "excel-tab")])
def test_separated_values_are_as_the_csv_module_writes_them(format, dialect):
    rows = random_rows(1, 2500).then(f"select *, {OTHER_TYPES} from result")
    few = rows.head(200)
    for result in (rows, rows.head(0), *map(few.select, ("text", "number", "nothing", "folded"))):
        assert written(result, format) == plain_csv(result, dialect)


def test_a_query_that_fails_prints_no_header():
    failing = random_rows(1, 5).then("select error('no' || count(*)) as a from result")
    with pytest.raises(QueryError):
        next(formats.FORMATS["csv"](failing))


@pytest.mark.parametrize("count", [0, 1, 2500])
def test_json_has_an_object_on_each_line(count):
    result = random_rows(2, 2500).head(count).select("text", "number", "flag")
    lines = [line for (line,) in result.then("select to_json(result) from result").rows()]
    assert written(result, "jsonl").decode() == "".join(f"{line}\n" for line in lines)
    assert written(result, "json").decode() == "[" + ",".join(f"\n{line}" for line in lines) + "\n]\n"
    assert json.loads(written(result, "json")) == list(result)


def plain_workbook(result):
    special = {"share": "0.0%", "cost": "#,##0.00"}
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("fsarchive")
        for column, name in enumerate(result.columns):
            sheet.write_string(0, column, name)
        for line, row in enumerate(result, 1):
            for column, (name, value) in enumerate(row.items()):
                if value is None:
                    continue
                if isinstance(value, bool):
                    sheet.write_boolean(line, column, value)
                elif is_number(name, value):
                    style = special.get(name, "0" if isinstance(value, int) else "General")
                    sheet.write_number(line, column, value, book.add_format({"num_format": style}))
                elif isinstance(value, date) and 1900 < value.year < 9999:
                    style = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"
                    local = value.astimezone().replace(tzinfo=None) if name == "moment" else value
                    sheet.write_datetime(line, column, local, book.add_format({"num_format": style}))
                else:
                    sheet.write_string(line, column, names.printable(str(value)))
    return file.getvalue()


def is_number(name, value):
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and (abs(value) < 10**15 or name == "size")


def cells(data):
    sheet = openpyxl.load_workbook(io.BytesIO(data)).active
    return [[(cell.value, cell.data_type, cell.number_format) for cell in row] for row in sheet]


def values(data):
    return (
        CalamineWorkbook.from_filelike(io.BytesIO(data))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )


@pytest.mark.parametrize("count", [0, 300])
def test_a_workbook_has_the_cells_that_xlsxwriter_makes(time_zone, count):
    time_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    rows = random_rows(3, 300).head(count)
    for result in (rows, rows.then(f"select {OTHER_TYPES}, 0.5::double as half from result")):
        ours, plain = written(result, "xlsx"), plain_workbook(result)
        assert cells(ours) == cells(plain)
        assert values(ours) == values(plain)


def test_a_workbook_has_its_size_a_filter_and_the_notes():
    data = written(random_rows(4, 20), "xlsx")
    book = openpyxl.load_workbook(io.BytesIO(data))
    assert (book.active.auto_filter.ref, book.active.freeze_panes, book.active["A1"].font.b) == (
        "A1:J21",
        "A2",
        True,
    )
    assert [(cell.value, cell.data_type) for cell in book["notes"]["A"]] == [
        ("=first", "s"),
        ("<second>", "s"),
    ]
    assert openpyxl.load_workbook(io.BytesIO(data), read_only=True).active.calculate_dimension() == "A1:J21"


def test_text_that_looks_like_a_workbook_s_escapes_stays_as_it_is():
    texts = ["_x0041_", "_x0041_x0042_", "_x005F_"]
    assert values(written(Result.holding(pa.table({"a": texts})), "xlsx")) == [
        [text] for text in ("a", *texts)
    ]


def test_text_too_long_for_a_cell_is_refused():
    assert written(Result.holding(pa.table({"a": ["&" * 32_767]})), "xlsx")
    with pytest.raises(UsageError, match=re.escape("row 2 has more in a")):
        written(Result.holding(pa.table({"a": ["", "\n" * 20_000]})), "xlsx")


def test_text_that_looks_like_rich_text_stays_text_in_headers_cells_and_notes():
    texts = ["<r><t>bold</t></r>", "<r>a & <b</r>"]
    data = written(Result.holding(pa.table({text: [text] for text in texts}), note="\n".join(texts)), "xlsx")
    book = openpyxl.load_workbook(io.BytesIO(data))
    assert [list(row) for row in book.active.values] == values(data) == [texts, texts]
    assert [note for (note,) in book["notes"].values] == texts
