"""Values that an output format cannot hold as they are."""

import json

import pyarrow.parquet as pq


def test_json_has_no_nan(arc, cli):
    done = cli("sql", "select 0 / 0 as a, 1 / 0 as b, 1 / 2 as c", "--format", "json")
    assert json.loads(done.out) == [{"a": None, "b": None, "c": 0.5}]


def test_an_interval_goes_into_parquet_as_text(arc, cli, tmp_path):
    cli("sql", "select interval 3 day as age", "-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [{"age": "3 days"}]
