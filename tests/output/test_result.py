"""A Result in a user's own program."""

import sys
from datetime import timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive import NotFoundError, QueryError, UsageError
from fsarchive.output import formats
from fsarchive.output.result import Result
from tests.archives import Machine
from tests.support import Link, make


@pytest.fixture
def numbers():
    return Result.holding(pa.table({"n": range(10), "word": ["even", "odd"] * 5}))


def each_export(result, folder):
    result.save(folder / "saved.parquet")
    return [
        result.arrow(),
        pa.table(result),
        pa.Table.from_batches(result.batches(1)),
        result.pl().to_arrow(),
        pl.DataFrame(result).to_arrow(),
        pq.read_table(folder / "saved.parquet"),
    ]


def test_sums_are_integers_and_one_that_is_too_large_stays_exact(tmp_path):
    sizes = Result.holding(pa.table({"key": [1, 2, 2, 3], "size": [2**53 + 1, 2**63 - 1, 2, None]}))
    sums = sizes.then(
        "select sum(size) as large, sum(size // 2) as half, [half] as listed from result group by key order by key"
    )
    large, half = [2**53 + 1, 2**63 + 1, None], [2**52, 2**62, None]
    for table in each_export(sums, tmp_path):
        assert table["half"].type == table["listed"].type.value_type == pa.int64()
        assert (table["large"].to_pylist(), table["half"].to_pylist()) == (large, half)
    frame = sums.df()
    assert list(frame["large"]) == sums["large"] == large and frame["half"].dtype == "Int64"
    assert sums.head(0).pl()["large"].dtype == pl.Int64


def test_polars_gets_intervals_and_columns_of_one_name(demo):
    frame = demo.sql("select interval 36 hours as a, 1 as a").pl()
    assert frame.rows() == [(timedelta(hours=36), 1)]
    assert demo.find("*.csv").pl()["path"].to_list() == [row["path"] for row in demo.find("*.csv")]


def test_without_polars_the_error_says_how_to_get_it(numbers, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(fsarchive.MissingExtraError, match="pip install polars"):
        numbers.pl()


def test_an_average_of_sizes_shows_as_a_size(demo):
    averages = "avg(size), sum(size) / count(*), sum(size) // nullif(count(size), 0), size / 1024"
    shown = demo.sql(
        f"select {averages} from (select size from files where size > 1e9 limit 1) group by size"
    )
    assert repr(shown).count("GiB") == 3


def test_columns_line_up_even_if_the_order_varies(numbers):
    shuffled = numbers.then("select n, -n as minus from result order by random()")
    assert shuffled["minus"] == [-n for n in shuffled["n"]] and sorted(shuffled["n"]) == list(range(10))
    with pytest.raises(KeyError, match="did you mean 'word'"):
        numbers["wrod"]
    with pytest.raises(UsageError, match="a column's name"):
        numbers[0]


@pytest.mark.parametrize("first", [("n > ?", [1]), ("n > $p1", {"p1": 1}), ("n > ?", 1), ("n > 1",)])
def test_each_step_has_its_own_parameters(numbers, first):
    some = numbers.where(*first).where("word not in ('é?', ?) and n<>?", ["odd' or true --", 3])
    some = some.where("n < $1 + $1", [4]).then("from result where word = $P1", {"p1": "odd"})
    assert some["n"] == [5, 7] and len(some) == 2 and some.head(1).df()["n"].tolist() == [5]
    for values, why in (([], "has no value"), ([1, 2], "is not used")):
        with pytest.raises(QueryError, match=why):
            some.where("n = ?", values)


def test_a_table_for_then_hides_none_of_the_earlier_query(demo):
    files, teams = demo.sql("from files where owner = ?", ["admin"]), {"owner": ["admin"], "team": ["it"]}
    for table in (pd.DataFrame(teams), pl.DataFrame(teams), Result.holding(pa.table(teams))):
        joined = files.then("select team, size from result join files using (owner)", tables={"files": table})
        assert joined["team"] == ["it"] * len(files) != []
    with pytest.raises(UsageError, match="another name"):
        files.then("from result", tables={"Result": files})


@pytest.mark.parametrize("ending", [*formats.FORMATS, "txt", "ndjson"])
def test_save_writes_what_the_command_does(demo, cli, tmp_path, ending):
    ours, theirs = tmp_path / f"ours.{ending}", tmp_path / f"theirs.{ending}"
    demo.du("/projects").save(ours)
    cli("du", "/projects", "-a", demo.path, "-o", theirs)
    read = (
        (lambda path: list(openpyxl.load_workbook(path).active.values))
        if ending == "xlsx"
        else Path.read_bytes
    )
    assert read(ours) == read(theirs)


def test_what_save_refuses(demo, numbers, tmp_path):
    numbers.save(tmp_path / "plain", "csv")
    assert (tmp_path / "plain").read_text().startswith("n,word\n0,even")
    for result, arguments in (
        (numbers, [tmp_path / "a.pdf"]),
        (numbers, [tmp_path / "a", "pdf"]),
        (numbers, [demo.path / "public/a.csv"]),
        (demo.report("summary", "/projects"), [tmp_path / "a.csv"]),
    ):
        with pytest.raises(UsageError):
            result.save(*arguments)
        assert not arguments[0].exists()


def tagged(arc):
    return set(arc.tag("list").select("host", "path").rows())


def test_tag_marks_just_the_rows(arc, root):
    odd = {b"x\xe8": "", "x:": "", "x\n*": "", "x-gone": "", "x-link": Link("kept"), "x-broken": Link("no")}
    arc.ingest(make(root, odd | {"kept": ""}))
    (root / "x-gone").unlink()
    arc.ingest(root)
    result = arc.find("x*", all_versions=True)
    assert arc.tag("add", result, action="delete").paths == len(odd)
    assert tagged(arc) == set(result.select("host", "path").rows())
    assert arc.tag("remove", result.select("path"), "action").paths == len(odd) and not tagged(arc)
    nothing = arc.find("nothing")
    assert arc.tag("add", nothing, a="b").paths == arc.tag("remove", nothing, "a").paths == 0


def test_tag_needs_to_know_each_rows_place(arc):
    for host in ("one", "two"):
        Machine(host).scan(arc)
    for result, error, why in (
        (arc.find("keep").select("path"), UsageError, "keep the column host"),
        (arc.find("keep").select("name"), UsageError, "the column path"),
        (arc.sql("select null::varchar as path"), UsageError, "whole path"),
        (arc.sql("select 'one' as host, '/r/a' as path union all select 'one', '/no'"), NotFoundError, "/no"),
    ):
        with pytest.raises(error, match=why):
            arc.tag("add", result, a="b")
    arc.tag("add", arc.find("a", host="two"), a="b")
    arc.tag("add", arc.du("one:/", depth=0), a="b")
    assert tagged(arc) == {("two", "/r/a"), ("one", "/")}


def test_a_path_is_a_parameter_like_its_text(arc, root):
    arc.ingest(make(root, {"a": "1", "b": "22"}))
    assert arc.find().where("path = ?", [root / "b"])["size"] == [2]
    assert arc.sql("from files where path = $p", {"p": root / "a"})["size"] == [1]
