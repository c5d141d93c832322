"""The built-in function `table`."""

import csv
import gzip
import io
import random
import zipfile

import duckdb
import pyarrow as pa
import pytest
from python_calamine import CalamineError

from fsarchive.derive import known
from tests.derive.builtin.samples import parquet, picture, workbook, zipped

TEXT = "site,mass\nKöln,1\nOslo,2\n"
TABLE = {"sheet": None, "rows": 2, "columns": 2, "names": ["site", "mass"]}


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(encoding) for encoding in ["utf-8", "utf-8-sig", "utf-16", "latin-1"]),
        *(TEXT.replace(",", delimiter).encode() for delimiter in ";\t|"),
        *(TEXT.replace("\n", end).encode() for end in ["\r", "\r\n", "\r\r\n", ",,\n"]),
        gzip.compress(TEXT.encode("utf-16")),
        f"\n{TEXT},\n \n\n".encode(),
        f"Samples,\n\n# by me, today, at home\n{TEXT}".encode(),
        TEXT.strip().replace("Oslo", "Oslo\0").encode(),
        b"sep=:\r\nsite:mass\r\na,b:1\r\nc,d:2\r\n",
        b"site;mass\n1,5;2,5\n3,5;4,5\n",
        b'site, "mass"\n"a\n\n""b"";;", 1\n"c,d", 2\n',
        b'site\tmass\n"Old Town\t1\n"New" Town\t2\n',
        parquet(site=["a", "b"], mass=[{"low": 1, "high": 2}] * 2),
    ],
    ids=lambda data: "",
)
def test_one_table_as_people_save_it(derived, data):
    assert derived("table", data) == [TABLE]


@pytest.mark.parametrize(
    ("text", "rows", "names"),
    [
        ("", 0, []),
        ("a,b", 0, ["a", "b"]),
        ("note\nplain\nthis; that\nmore\nstill more\n", 4, ["note"]),
        ('name\n"Doe, J"\n"Roe, R"\n', 2, ["name"]),
        ("wert\n1,5\n2,5\n3,5\n", 3, ["wert"]),
        ("a\n1,7\n2,8\n", 2, ["a"]),
        (",mass\n0,5\n1,6\n", 2, ["", "mass"]),
        ("#chrom\tpos\n1\t5\n", 1, ["#chrom", "pos"]),
        ("a,b,c\n1\n1,2\n1,2,3,4\n", 3, ["a", "b", "c"]),
        ("a,b\n1,\n2,\n3,\n4,x\n", 4, ["a", "b"]),
    ],
)
def test_the_header_is_found(derived, text, rows, names):
    assert derived("table", text.encode()) == [TABLE | {"rows": rows, "columns": len(names), "names": names}]


def test_random_tables_have_the_shape_that_was_written(derived):
    rng = random.Random(1)
    for _ in range(150):
        names, count = [f"c{n}" for n in range(rng.randint(1, 5))], rng.choice([1, 3, 250])
        text = io.StringIO()
        writer = csv.writer(text, delimiter=rng.choice(",;\t") if names[1:] else ",")
        writer.writerow(names)
        for _ in range(count):
            writer.writerow("x" + "".join(rng.choices('abcdefgh ,"\n', k=3)) for _ in names)
        (found,) = derived("table", text.getvalue().encode())
        assert (found["rows"], found["names"]) == (count, names), text.getvalue()[:200]


def test_a_workbook_has_a_row_for_each_sheet(derived):
    shifted = [[], [None, "Title"], [None, "site", 2024], [None, "a", 0], [], [None, "b", 2]]
    assert derived("table", workbook(plain=[["site", "mass"], ["a", 1], [0]], shifted=shifted, bare=[])) == [
        TABLE | {"sheet": "plain"},
        TABLE | {"sheet": "shifted", "names": ["site", "2024"]},
        {"sheet": "bare", "rows": 0, "columns": 0, "names": []},
    ]


def test_only_the_footer_of_parquet_is_read(derived):
    data = parquet(site=["a", "b"], mass=[1, 2])
    assert derived("table", data, then=data) == [TABLE]


@pytest.mark.parametrize(
    "data",
    [
        picture("PNG"),
        zipped({"word/document.xml": "<a/>"}),
        b"<!DOCTYPE html>\n<p>Sorry, not found</p>",
        b'{"error": "no", "code": 4}',
        b"version https://git-lfs.github.com/spec/v1\nsize 5\n",
    ],
    ids=range(5),
)
def test_other_files_give_no_rows(derived, data):
    assert derived("table", data) == []


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b'a,b\n1,"cut\n2,3\n', ValueError),
        (b"a,b\n" + b"x" * (16 << 20), ValueError),
        (gzip.compress(TEXT.encode())[:-9], EOFError),
        (parquet(a=[1])[:-9], pa.ArrowInvalid),
        (workbook(one=[])[:-99], zipfile.BadZipFile),
        (zipped({"xl/workbook.xml": "<"}), CalamineError),
    ],
    ids=range(6),
)
def test_a_damaged_table_is_an_error(derived, data, error):
    with pytest.raises(error):
        derived("table", data)


def test_files_are_picked_by_their_names():
    tables = ["a.CSV", "a.tsv.gz", "a.parquet", "a.xls", "a.xlsx", "a.ods"]
    names = [*tables, "a.txt", "csv", "a.csv.py", "a.gz"]
    picked = duckdb.connect().execute(
        f"from unnest(?) files(name) where {known.find('table').where}", [names]
    )
    assert [name for (name,) in picked.fetchall()] == tables
