"""Fingerprints are equal just where the rows are."""

import duckdb
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from fsarchive.tables import parquet
from fsarchive.tables.fingerprint import COLUMNS, fingerprint

SCHEMA = parquet.arrow_schema(COLUMNS)
VALUES = {
    "VARCHAR": [None, "", "a", "aa", "é"],
    "BOOLEAN": [None, False, True],
    "MAP(VARCHAR, BLOB)": [None, [], [("a", b"")], [("a", b"b")], [("a", b""), ("b", b"")]],
}


def values(name):
    return VALUES.get(COLUMNS[name], [None, 0, 1, 256])


def test_every_column_counts():
    rows = [{name: value} for name in COLUMNS for value in values(name)[1:]]
    assert len({fingerprint(pa.Table.from_pylist([row], SCHEMA)) for row in rows}) == len(rows)


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_only_the_values_and_their_order_count(random):
    some = random.sample(sorted(COLUMNS), 2)
    rows = [{name: random.choice(values(name)) for name in some} for _ in range(random.randint(1, 11))]
    others = [dict(row) for row in rows]
    for name in random.sample(some, random.randint(0, 2)):
        one, other = random.choice(others), random.choice(others)
        one[name], other[name] = other[name], one[name]
    padded = pa.Table.from_pylist([*rows[:3], *others, rows[0]], SCHEMA)
    through_sql = parquet.conformed(duckdb.from_arrow(padded).to_arrow_table(), COLUMNS)
    in_pieces = pa.Table.from_batches(through_sql.to_batches(random.randint(1, 9)))[
        len(rows[:3]) : len(padded) - 1
    ]
    assert (fingerprint(in_pieces) == fingerprint(pa.Table.from_pylist(rows, SCHEMA))) == (others == rows)
