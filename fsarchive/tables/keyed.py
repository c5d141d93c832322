"""Arrow tables in the order of (parent, name). For rows that fit in memory, several times quicker than SQL."""

from bisect import bisect_left

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.storage.files import Key


def in_order(rows: pa.Table, *then_by: str) -> pa.Table:
    if len(rows) < 2:
        return rows
    if not then_by and (merged := _with_runs_in_order(rows)) is not None:
        return merged
    # Ranking the folders first spares comparing their long paths row by row.
    parents = pc.dictionary_encode(rows["parent"]).combine_chunks()
    keys = {"parent": pc.rank(parents.dictionary).take(parents.indices)}
    keys |= {column: rows[column].combine_chunks() for column in ("name", *then_by)}
    return rows.take(pc.sort_indices(pa.record_batch(keys), [(column, "ascending") for column in keys]))


def _with_runs_in_order(rows: pa.Table) -> pa.Table | None:
    """Where each folder's rows come together and in order, only the folders need sorting. None if they do not."""
    parents, names = rows["parent"], rows["name"]
    is_new_folder = np.asarray(pc.not_equal(parents[1:], parents[:-1]))
    if not (is_new_folder | np.asarray(pc.greater_equal(names[1:], names[:-1]))).all():
        return None
    starts = np.flatnonzero(np.append(True, is_new_folder))
    folders = parents.take(starts).combine_chunks()
    if pc.all(pc.greater(folders[1:], folders[:-1]), min_count=0).as_py():
        return rows
    order = np.asarray(pc.sort_indices(folders))
    folders = folders.take(order)
    if pc.any(pc.equal(folders[1:], folders[:-1])).as_py():
        return None
    lengths = np.diff(starts, append=len(rows))[order]
    shifts = starts[order] - (lengths.cumsum() - lengths)
    return rows.take(np.arange(len(rows)) + np.repeat(shifts, lengths))


def key_at(rows: pa.Table, row: int) -> Key:
    return rows["parent"][row].as_py(), rows["name"][row].as_py()


def count_before(ordered: pa.Table, key: Key) -> int:
    parents, names = ordered["parent"], ordered["name"]
    return bisect_left(range(len(ordered)), key, key=lambda row: (parents[row].as_py(), names[row].as_py()))


def between(ordered: pa.Table, low: Key, high: Key) -> pa.Table:
    """The rows from one key up to, and without, another."""
    return ordered[count_before(ordered, low) : count_before(ordered, high)]
