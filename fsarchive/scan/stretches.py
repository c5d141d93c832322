"""Passing over the stretches of a section in which nothing has changed, which is far quicker than joining them."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.storage import duck
from fsarchive.tables import keyed

STRETCH = 4096  # rows


def without_same_stretches(
    listed: pa.Table, recorded: duckdb.DuckDBPyRelation, columns: list[str]
) -> tuple[pa.Table, pa.Table]:
    """The listed and the recorded rows, less some that both have alike in these columns.

    A recorded row with `has_work` stays. Only equal rows go, so the order of the recorded ones matters just for speed.
    """
    listed = keyed.in_order(listed)
    compared, same, others = listed.select(columns), [], []
    for batch in duck.batches(recorded, STRETCH):
        start = keyed.count_before(listed, keyed.key_at(batch, 0))
        rows = pa.table(batch.select(columns)).cast(compared.schema)
        if not pc.any(batch["has_work"]).as_py() and compared.slice(start, len(rows)).equals(rows):
            same.append((start, start + len(rows)))
        else:
            others.append(batch)
    left, position = [], 0
    for start, end in sorted(same):
        left.append(listed[position:start])
        position = end
    left.append(listed[position:])
    old = pa.Table.from_batches(others) if others else recorded.limit(0).to_arrow_table()
    return pa.concat_tables(left), old.drop_columns("has_work")
