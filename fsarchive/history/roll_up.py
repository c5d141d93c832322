"""Computing recursive totals from each folder's own amounts, one level of the tree at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
_LOW_HALF = 2**32 - 1
_LEAST, UNKNOWN_TIME = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_TIME = pa.timestamp("us", "UTC")


def roll_up(folders: pa.Table, amounts: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The rows of the totals table for the folders that are not settled; and the amounts for folders above them all.

    The arguments are the rows of `folders.sql` and `amounts.sql`.
    """
    text = pa.large_string()  # the paths may pass 2 GB
    paths, count = folders["path"].cast(text).combine_chunks(), len(folders)
    below = pa.chunked_array([*folders["parent"].chunks, *amounts["path"].chunks], pa.string()).cast(text)
    found, exact = _holders(below, paths, pc.min(folders["parent"]).cast(text))
    parents, holders, levels = found[:count], found[count:], _deepest_first(paths)
    is_settled = np.append(np.asarray(folders["is_settled"]), False)
    # The last slot collects the amounts that are not wanted here.
    places = np.concatenate([np.arange(count), np.where(is_settled[holders], -1, holders)])
    rows = pa.concat_tables([folders, amounts], promote_options="permissive")

    def gathered(values: Numbers, how: np.ufunc = np.add, above: list[Numbers] = levels) -> Numbers:
        result = np.full(count + 1, 0 if how is np.add else _LEAST)
        how.at(result, places, values)
        for level in above:
            how.at(result, parents[level], result[level])
        return result[:count]

    def summed_bytes(column: str) -> pa.Array:
        """Sum the high and low halves separately, so that an overflow of 64 bits is noticed, and clamped."""
        values = _numbers(rows[column])
        low = gathered(values & _LOW_HALF)
        high = gathered(values >> 32) + (low >> 32)
        total = np.where(high >> 31 > 0, np.iinfo(np.int64).max, high << 32 | low & _LOW_HALF)
        return pa.array(total, mask=gathered(_numbers(pc.is_valid(rows[column]))) == 0)

    def newest(column: str) -> pa.Array:
        times = gathered(_numbers(rows[column], _LEAST), np.maximum)
        return pa.array(times, mask=times == _LEAST)

    sums = pa.table(
        {name: gathered(_numbers(rows[name])) for name in ("total_dirs", "total_files", "total_errors")}
        | {name: summed_bytes(name) for name in ("total_size", "total_allocated")}
        | {name: newest(name) for name in ("newest_mtime", "newest_atime")}
    )
    direct = {name: gathered(_numbers(rows[name]) * exact, above=[]) for name in ("dirs", "files")}
    left = sums.append_column("path", folders["parent"]).filter(parents < 0), amounts.filter(holders < 0)
    totals = pa.table({"parent": folders["parent"], "name": folders["name"]} | direct | _as_stored(sums))
    return totals.filter(~is_settled[:count]), pa.concat_tables(left, promote_options="permissive")


def _as_stored(sums: pa.Table) -> dict[str, pa.ChunkedArray]:
    """A folder without files has the size 0, and one with a file of unknown age has no newest time."""
    mtime = sums["newest_mtime"]
    return dict(zip(sums.column_names, sums.columns, strict=True)) | {
        "total_size": pc.if_else(pc.equal(sums["total_files"], 0), 0, sums["total_size"]),
        "newest_mtime": pc.if_else(pc.equal(mtime, UNKNOWN_TIME), None, mtime).cast(_TIME),
        "newest_atime": sums["newest_atime"].cast(_TIME),
    }


def _numbers(column: pa.ChunkedArray, if_null: int = 0) -> Numbers:
    return np.asarray(column.cast(pa.int64()).fill_null(if_null))


def _holders(
    paths: pa.ChunkedArray, folders: pa.Array, first_parent: pa.Scalar
) -> tuple[Numbers, NDArray[np.bool_]]:
    """For each path, the number of the deepest folder that is or holds it, else -1; and whether it is that folder."""
    found = np.array(pc.index_in(paths, folders).fill_null(-1), np.int64)
    exact, rows = found >= 0, np.flatnonzero(found < 0)
    paths = paths.take(rows)
    while len(rows):
        # Each lookup hashes all the folders. None of them holds a path once the way up has passed their parents.
        paths = _parents(paths)
        is_open = pc.and_(pc.not_equal(paths, ""), pc.greater_equal(_parents(paths), first_parent)).fill_null(
            False
        )
        rows, paths = rows[np.asarray(is_open)], paths.filter(is_open)
        if len(rows):
            found[rows] = pc.index_in(paths, folders).fill_null(-1)
            rows, paths = rows[found[rows] < 0], paths.filter(found[rows] < 0)
    return found, exact


def _parents(paths: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(paths, "^(/)[^/]+$|/[^/]*$", r"\1")


def _deepest_first(paths: pa.Array) -> list[Numbers]:
    """The numbers of the paths, level by level."""
    depths = np.asarray(pc.count_substring(paths, "/")) - np.asarray(pc.equal(paths, "/"))
    order = np.argsort(-depths, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)
