"""Writing the counts and bytes of some parts, folder by folder.

An entry counts for its *anchor*: the nearest folder above it that has thousands of entries in its part. All that an
anchor holds in that part is then in the rows of the anchors within it, and any other folder is quick to read.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import names, schema, sql
from fsarchive.repository import registry
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files
from fsarchive.tables import parquet
from fsarchive.tables.index import summary_columns as columns
from fsarchive.tables.parquet import Tables

_SAMPLES = 64  # rows sampled per full part; a folder with two consecutive samples is an anchor
_MOST_PRIVATE = 256
_STORED = (
    *("parent", "name", "kind", "uid", "gid", "owner", "group_name", "storage_class", "size", "allocated"),
    *("mtime", "atime", "ctime", "valid_from", "last_seen", "device", "inode", "nlink", "mode"),
)


def write(tables: Tables, folder: str, parts: Files) -> File | None:
    """None where it would give a secured column away, or a sum does not fit in 64 bits."""
    if any(not group.dropped and {*group.columns} & {*_STORED} for group in tables.writer.groups.values()):
        return None
    with (
        tables.connection.cursor() as cursor,
        duck.named(cursor, f"from {sql.rows(schema.SUMMARY)}") as summary,
    ):
        for number, part in enumerate(parts):
            query = f"select {sql.listed(_STORED)} from {tables.read([part], registry.ENTRIES)}"
            rows = cursor.sql(query).to_arrow_table()
            anchors, numbers = _anchors(rows["parent"], _private_folders(rows))
            try:
                with duck.named(cursor, rows.append_column("anchor", pa.array(numbers))) as entries:
                    cursor.execute(f"insert into {summary} by name {_query(entries, number, anchors)}")
            except duckdb.ConversionException:
                return None
        return tables.write_whole(folder, registry.SUMMARY, _row_groups(cursor, summary))


def _row_groups(cursor: duck.Connection, summary: str) -> Iterator[pa.Table]:
    """Each has one detail. Else reading a short detail would mean decoding its long neighbours."""
    for detail in sorted([*columns.DETAILS, columns.ANCHORS, columns.LINKS]):
        rows = cursor.sql(f"from {summary} where detail = '{detail}' order by anchor")
        yield from map(pa.table, rows.to_arrow_reader(parquet.ROW_GROUP))


def _query(entries: str, part: int, anchors: list[str]) -> str:
    every = columns.IN_SUMMARY
    counted = dict.fromkeys(column for detail in columns.DETAILS.values() for column in detail)
    details = (
        f"select '{name}' as detail, anchor, {sql.listed(detail)}, sum(count) as count, sum(size) as size, "
        "sum(allocated) as allocated from counted group by anchor, size is null, allocated is null, "
        + sql.listed(detail)
        for name, detail in columns.DETAILS.items()
    )
    return sql.render(
        "tables/index/summary",
        entries=entries,
        part=part,
        anchors=sql.texts(anchors),
        counted=", ".join(f"{every[name]} as {name}" for name in counted),
        every=", ".join(
            f"{expression} as {name}" for name, expression in every.items() if name in schema.SUMMARY
        ),
        details=" union all by name ".join(details),
        may_be_link=columns.MAY_BE_LINK,
    )


def _private_folders(rows: pa.Table) -> list[str]:
    """Users' views end at these. As anchors, they need not be read for each answer."""
    private = rows.select(["parent", "name"]).filter(
        pc.and_(pc.equal(rows["kind"], "dir"), pc.not_equal(pc.bit_wise_and(rows["mode"], 5), 5))
    )
    return list(map(names.join, *private.to_pydict().values())) if len(private) <= _MOST_PRIVATE else []


def _anchors(parents: pa.ChunkedArray, wanted: list[str]) -> tuple[list[str], np.ndarray]:
    """The anchors, and the number of each row's, from 1. Those around the first and last row reach into other parts."""
    encoded = pc.dictionary_encode(parents).combine_chunks()
    folders, step = encoded.dictionary, max(1, parquet.PART_ROWS // _SAMPLES)
    sampled = parents.take(np.arange(0, len(parents), step)).to_pylist()
    deepest = {*wanted, parents[0].as_py(), parents[-1].as_py(), *map(names.common_folder, pairwise(sampled))}
    anchors = sorted({"", *deepest, *(above for path in deepest - {""} for above in names.ancestors(path))})
    numbers = np.ones(len(folders), np.int32)

    def position(key: str) -> int:
        return bisect_left(range(len(folders)), key, key=lambda number: folders[number].as_py())

    for number, anchor in enumerate(anchors[1:], 2):  # each after those that hold it
        stem = anchor.rstrip("/")
        for low, high in ((anchor, anchor + "\0"), (stem + "/", stem + "0")):
            numbers[position(low) : position(high)] = number
    return anchors, numbers[np.asarray(encoded.indices)]
