"""Arrow tables in the order of (parent, name). For rows that fit in memory, several times quicker than SQL."""

from bisect import bisect_left

import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.storage.files import Key


def in_order(rows: pa.Table, *then_by: str) -> pa.Table:
    if not len(rows):
        return rows
    # Ranking the folders first spares comparing their long paths row by row.
    parents = pc.dictionary_encode(rows["parent"]).combine_chunks()
    keys = {"parent": pc.rank(parents.dictionary).take(parents.indices)}
    keys |= {column: rows[column].combine_chunks() for column in ("name", *then_by)}
    return rows.take(pc.sort_indices(pa.record_batch(keys), [(column, "ascending") for column in keys]))


def key_at(rows: pa.Table, row: int) -> Key:
    return rows["parent"][row].as_py(), rows["name"][row].as_py()


def between(ordered: pa.Table, low: Key, high: Key) -> pa.Table:
    """The rows from one key up to, and without, another."""
    numbers = range(len(ordered))
    start, end = (bisect_left(numbers, key, key=lambda row: key_at(ordered, row)) for key in (low, high))
    return ordered[start:end]
