"""Writing rows as sorted Parquet files, each with its key range and checksum."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsarchive import schema, sql
from fsarchive.schema import Columns
from fsarchive.store.catalog import File, Files
from fsarchive.store.duck import Connection
from fsarchive.store.writer import Writer

ROW_GROUP = 16_384
PART_ROWS = 16 * ROW_GROUP
PART_BYTES = 128 << 20  # in memory; only very long paths reach it first

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UBIGINT": pa.uint64(),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "MAP(VARCHAR, BLOB)": pa.map_(pa.string(), pa.binary()),
}
# Columns whose values seldom repeat; the others get dictionaries.
_ENCODINGS = (
    dict.fromkeys(("inode", "mtime", "atime", "ctime", "start", "slot"), "DELTA_BINARY_PACKED")
    | dict.fromkeys(("name", "key"), "DELTA_BYTE_ARRAY")
    | dict.fromkeys(("md5", "sha256", "digest", "chunk", "sample_digest"), "DELTA_LENGTH_BYTE_ARRAY")
)


@dataclass(frozen=True)
class Layout:
    columns: Columns
    key: tuple[str, ...]  # text columns, whose first and last values the catalog keeps
    then_by: tuple[str, ...] = ()
    indexed: bool = False

    @property
    def order(self) -> str:
        return sql.listed(self.key + self.then_by)


ENTRIES = Layout(schema.ENTRIES, ("parent", "name"), indexed=True)
ENTRY_HISTORY = Layout(schema.ENTRY_HISTORY, ("parent", "name"), ("valid_from",))
TOTALS = Layout(schema.TOTALS, ("parent", "name"))
TOTAL_HISTORY = Layout(schema.TOTAL_HISTORY, ("parent", "name"), ("valid_from",))
INDEX = Layout(schema.INDEX, ("key",))
SCANS = Layout(schema.SCANS, ("host", "root"), ("started_at",))
ERRORS = Layout(schema.ERRORS, ("source",), ("scanned_at", "path"))
PIECES = Layout(schema.PIECES, ("digest",), ("start",))


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[kind] for name, kind in columns.items()})


class Tables:
    """Writes the results of queries on one connection."""

    def __init__(self, writer: Writer, connection: Connection) -> None:
        self.writer = writer
        self.connection = connection

    def write(self, folder: str, layout: Layout, rows: str) -> Files:
        """Sort the rows of a table expression into new files."""
        query = f"select {sql.listed(layout.columns)} from {rows} order by {layout.order}"
        files: list[File] = []
        pending: deque[Future[File]] = deque()
        with ThreadPoolExecutor(2) as pool:
            for part in _parts(self.connection.sql(query).to_arrow_reader(ROW_GROUP)):
                pending.append(pool.submit(self._write_part, folder, layout, part))
                if len(pending) == 2:
                    files.append(pending.popleft().result())
            return (*files, *(future.result() for future in pending))

    def append(self, folder: str, layout: Layout, files: Files, rows: str) -> Files:
        """Add rows to a log. Small files at its end are folded in, so their number grows only slowly."""
        count = self.count(rows)
        if not count:
            return files
        kept = len(files)
        while (
            kept
            and files[kept - 1].rows <= max(ROW_GROUP, 2 * count)
            and count + files[kept - 1].rows <= PART_ROWS
        ):
            kept -= 1
            count += files[kept].rows
        old = self.read(files[kept:], layout)
        return files[:kept] + self.write(folder, layout, f"(from {old} union all by name from {rows})")

    def read(self, files: Iterable[File], layout: Layout) -> str:
        """Rows that will be written again. Checked first, or damage would gain a good checksum."""
        checked = list(files)
        for file in checked:
            self.writer.store.verify(file)
        return self.writer.store.read(checked, layout.columns)

    def count(self, rows: str) -> int:
        return int(self.connection.execute(f"select count(*) from {rows}").fetchall()[0][0])

    def _write_part(self, folder: str, layout: Layout, part: pa.Table) -> File:
        part = part.cast(arrow_schema(layout.columns))
        encodings = {name: encoding for name, encoding in _ENCODINGS.items() if name in layout.columns}
        buffer = pa.BufferOutputStream()
        pq.write_table(
            part,
            buffer,
            row_group_size=ROW_GROUP,
            compression=self.writer.compression,
            column_encoding=encodings,
            use_dictionary=[name for name in layout.columns if name not in encodings],
            store_schema=False,
        )
        return replace(
            self.writer.write(folder, "parquet", memoryview(buffer.getvalue())),
            rows=len(part),
            first=tuple(part[name][0].as_py() for name in layout.key),
            last=tuple(part[name][-1].as_py() for name in layout.key),
            until=pc.max(part["valid_to"]).value if "valid_to" in layout.columns else None,
            index=self.write_index(folder, part["name"]) if layout.indexed else None,
        )

    def write_index(self, part_folder: str, names: pa.ChunkedArray) -> File:
        with self.connection.cursor() as cursor:
            cursor.register("names", pa.table({"name": pc.unique(names)}))
            keys = cursor.sql(sql.render("store/index")).to_arrow_table()
        return self._write_part(part_folder.removesuffix("current") + "index", INDEX, keys)


def _parts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Full parts, then the rest. A part that has grown a little past full is not split for a few rows."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= PART_ROWS * 5 // 4 or size >= PART_BYTES:
            table = pa.Table.from_batches(held)
            yield table[:PART_ROWS]
            rest = table[PART_ROWS:]
            held, rows, size = rest.to_batches(), len(rest), rest.nbytes
    if rows:
        yield pa.Table.from_batches(held)
