"""From what each folder holds itself to its recursive totals, one level of the tree at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
_SUMMED = ("dirs", "files", "measured", "high", "low", "allocated", "sized", "errors")


def roll_up(folders: pa.Table, amounts: pa.Table) -> pa.Table:
    """A row of the totals table for each folder. The columns of both are those of `amounts.sql`."""
    paths, count = folders["path"].combine_chunks(), len(folders)
    found, exact = _holders(
        pa.chunked_array([*folders["parent"].chunks, *amounts["path"].chunks], pa.string()), paths
    )
    parents, holders = found[:count], found[count:]
    sums = {
        name: np.zeros(count + 1, np.int64) for name in _SUMMED
    }  # the last takes what lies above them all
    for rows, places in ((amounts, holders), (folders, np.arange(count))):
        rows = rows.append_column("sized", pc.is_valid(rows["allocated"]))
        for name in sums.keys() & rows.column_names:
            np.add.at(sums[name], places, _numbers(rows[name]))
    direct = {name: np.zeros(count + 1, np.int64) for name in ("dirs", "files")}
    for name, column in direct.items():
        np.add.at(column, holders, _numbers(amounts[name]) * exact[count:])

    for level in _deepest_first(paths):
        for column in sums.values():
            np.add.at(column, parents[level], column[level])

    high, low = sums["high"] + (sums["low"] >> 32), sums["low"] & 0xFFFFFFFF
    size = np.where(high >> 31 > 0, np.iinfo(np.int64).max, high << 32 | low)
    totals = direct | {
        "total_dirs": sums["dirs"],
        "total_files": sums["files"],
        "total_size": pa.array(size, mask=(sums["measured"] == 0) & (sums["files"] > 0)),
        "total_allocated": pa.array(sums["allocated"], mask=sums["sized"] == 0),
        "total_errors": sums["errors"],
    }
    keys = {"parent": folders["parent"], "name": folders["name"]}
    return pa.table(keys | {name: column[:count] for name, column in totals.items()})


def _numbers(column: pa.ChunkedArray) -> Numbers:
    return np.asarray(column.cast(pa.int64()).fill_null(0))


def _holders(paths: pa.ChunkedArray, folders: pa.Array) -> tuple[Numbers, NDArray[np.bool_]]:
    """For each path, the number of the deepest folder that is or holds it, else -1; and whether it is that folder."""
    found = np.array(pc.index_in(paths, folders).fill_null(-1), np.int64)
    exact, rows = found >= 0, np.flatnonzero(found < 0)
    paths, shortest = paths.take(rows), pc.min(pc.binary_length(folders))
    while len(rows):
        lower = pc.greater(pc.binary_length(paths), shortest).fill_null(False)
        rows, paths = (
            rows[np.asarray(lower)],
            pc.replace_substring_regex(paths.filter(lower), "^(/)[^/]*$|/[^/]*$", r"\1"),
        )
        if len(rows):
            found[rows] = pc.index_in(paths, folders).fill_null(-1)
            rows, paths = rows[found[rows] < 0], paths.filter(found[rows] < 0)
    return found, exact


def _deepest_first(paths: pa.Array) -> list[Numbers]:
    """The numbers of the paths, level by level."""
    depths = np.asarray(pc.count_substring(paths, "/")) - np.asarray(pc.equal(paths, "/"))
    order = np.argsort(-depths, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)
