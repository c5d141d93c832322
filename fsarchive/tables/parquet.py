"""Writing rows as sorted Parquet files, each with its key range and checksum."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsarchive import schema, sql
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.groups import dropped_columns
from fsarchive.repository.new_files import NewFiles
from fsarchive.repository.registry import DECLARED, ENTRIES, PIECES, RECIPES, SCANS, Layout
from fsarchive.schema import Columns
from fsarchive.storage import duck
from fsarchive.storage.duck import Connection
from fsarchive.storage.files import File, Files
from fsarchive.tables import sealing
from fsarchive.tables.fingerprint import fingerprint

ROW_GROUP = 16_384
PART_ROWS = 8 * ROW_GROUP  # one change rewrites a part, and a scan holds a few in memory
PART_BYTES = 128 << 20  # in memory; only very long paths reach it first
_NO_LIMIT = 1 << 30

OnSaved = Callable[[File, bytes | memoryview], None]
TIME = pa.timestamp("us", "UTC")
_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UBIGINT": pa.uint64(),
    "TIMESTAMPTZ": TIME,
    "MAP(VARCHAR, BLOB)": pa.map_(pa.string(), pa.binary()),
}
# Columns whose values seldom repeat; the others get dictionaries.
_ENCODINGS = (
    dict.fromkeys(("inode", "start", "slot"), "DELTA_BINARY_PACKED")
    | dict.fromkeys(("mtime", "atime", "ctime", "btime", "size", "total_size", *schema.NEWEST), "PLAIN")
    | {"name": "DELTA_BYTE_ARRAY"}
    | dict.fromkeys(("key", "md5", "sha256", "digest", "chunk", "sample_digest"), "DELTA_LENGTH_BYTE_ARRAY")
)


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[kind] for name, kind in columns.items()})


def conformed(rows: pa.Table, columns: Columns) -> pa.Table:
    """With just these columns, of their stored types. Those that the rows lack are null."""
    present = set(rows.column_names)
    wanted = pa.schema(
        {
            name: rows[name].type if kind == schema.ANY else _ARROW_TYPES[kind]
            for name, kind in columns.items()
        }
    )
    arrays = [rows[f.name] if f.name in present else _nulls(len(rows), f.type) for f in wanted]
    return pa.Table.from_arrays(arrays, schema=wanted)


def _nulls(count: int, kind: pa.DataType) -> pa.Array:
    """Most columns are null for most sources, so they share their memory."""
    return _shared_nulls(1 << count.bit_length(), kind)[:count]


@lru_cache(64)
def _shared_nulls(count: int, kind: pa.DataType) -> pa.Array:
    return pa.nulls(count, kind)


def dated(rows: pa.Table, time: int) -> pa.Table:
    """The rows as versions that begin at the given time."""
    return rows.append_column("valid_from", pa.repeat(pa.scalar(time, TIME), len(rows)))


@dataclass(frozen=True)
class Tables:
    """Writes the results of queries on one connection."""

    writer: NewFiles
    connection: Connection
    origin: FileStore | None = None  # the archive that `read` reads, if not the writer's
    max_bytes: int | None = None  # a file is closed once it passes this
    on_saved: OnSaved | None = None

    @contextmanager
    def on_new_cursor(self) -> Iterator["Tables"]:
        """For a step that must still work after Ctrl-C, which may leave a cursor stuck in a query."""
        with self.connection.cursor() as cursor:
            yield replace(self, connection=cursor)

    def write(self, folder: str, layout: Layout, rows: str) -> Files:
        """Sort the rows of a table expression into new files."""
        if layout is SCANS and any("size" in group.columns for group in self.writer.groups.values()):
            # They would reveal sizes.
            rows = (
                f"(select * replace (null::bigint as bytes_read, null::bigint as bytes_stored) from {rows})"
            )
        query = f"select {sql.listed(layout.columns)} from {rows} order by {layout.order}"
        files: list[File] = []
        pending: deque[Future[list[File]]] = deque()
        with ThreadPoolExecutor(2) as pool:
            for part in _parts(self.connection.sql(query).to_arrow_reader(ROW_GROUP), part_rows(layout)):
                pending.append(pool.submit(self._write_part, folder, layout, part))
                if len(pending) == 2:
                    files += pending.popleft().result()
            return (*files, *(file for future in pending for file in future.result()))

    def write_ordered(self, folder: str, layout: Layout, rows: pa.Table) -> Files:
        parts = _parts(rows.to_batches(ROW_GROUP), part_rows(layout))
        return tuple(file for part in parts for file in self._write_part(folder, layout, part))

    def write_whole(self, folder: str, layout: Layout, row_groups: Iterable[pa.Table]) -> File:
        """One file of any length, with no secured columns."""
        buffer, count = pa.BufferOutputStream(), 0
        with self._parquet_writer(buffer, arrow_schema(layout.columns)) as writer:
            for rows in row_groups:
                writer.write_table(conformed(rows, layout.columns))
                count += len(rows)
        file = self._save(folder, buffer.getvalue())
        return replace(file, rows=count, width=len(layout.columns))

    def append(self, folder: str, layout: Layout, files: Files, rows: str) -> Files:
        """Add rows to a log. Small files at its end are folded in, so their number grows only slowly."""
        count = self.count(rows)
        if not count:
            return files
        kept = len(files)
        while (
            kept
            and files[kept - 1].rows <= max(layout.joined_below, 2 * count)
            and self.writer.store.is_intact(
                files[kept - 1]
            )  # a damaged file stays as it is, and stops no new rows
            and count + files[kept - 1].rows <= part_rows(layout)
        ):
            kept -= 1
            count += files[kept].rows
        old = self.read(files[kept:], layout)
        return files[:kept] + self.write(folder, layout, f"(from {old} union all by name from {rows})")

    def read(self, files: Iterable[File], layout: Layout) -> str:
        return (self.origin or self.writer.store).read(files, layout.columns)

    def saved(self, query: str) -> str:
        return duck.saved(self.connection, query)

    def write_recipes(self, compartment: str, pieces: Files) -> Files:
        return self.write(f"{compartment}/data/recipes", RECIPES, recipes_of(self.read(pieces, PIECES)))

    def count(self, rows: str) -> int:
        return int(self.connection.execute(f"select count(*) from {rows}").fetchall()[0][0])

    def _write_part(self, folder: str, layout: Layout, part: pa.Table) -> list[File]:
        groups = [
            (n, g) for n, g in sorted(self.writer.groups.items()) if layout.has_groups and not g.dropped
        ]
        secured = {
            name: columns
            for name, g in groups
            if (columns := tuple(c for c in g.columns if c in layout.columns))
        }
        dropped = dropped_columns(self.writer.groups) if layout.has_groups else set()
        part = conformed(part.drop_columns(dropped.intersection(part.column_names)), layout.columns)
        main = conformed(part.drop_columns(chain(*secured.values())), layout.columns)
        files = []
        while len(main):
            data, count = self._encoded(main, self.max_bytes)
            rows, part, main = part[:count], part[count:], main[count:]
            files.append(
                replace(
                    self._save(folder, data, may_seal=layout is not DECLARED),
                    rows=count,
                    width=len(layout.columns),
                    first_row=_first_row(rows) if layout.keeps_first_row and not secured else None,
                    first=tuple(rows[name][0].as_py() for name in layout.key),
                    last=tuple(rows[name][-1].as_py() for name in layout.key),
                    until=pc.max(rows["valid_to"]).value if "valid_to" in layout.columns else None,
                    since=pc.max(rows["valid_from"]).value if "valid_from" in layout.columns else None,
                    lacks_atimes=_lacks_atimes(rows) if layout is ENTRIES and not secured else None,
                    has_links=_has_links(rows) if layout is ENTRIES and not secured else None,
                    fingerprint=fingerprint(rows) if layout is ENTRIES and not secured else None,
                    secured=tuple(self._write_secured(folder, rows, *group) for group in secured.items()),
                )
            )
        return files

    def _write_secured(self, folder: str, rows: pa.Table, name: str, columns: tuple[str, ...]) -> File:
        data, count = self._encoded(rows.select([*schema.KEY, *columns]))
        file = self._save(f"{folder}/secured", data)
        return replace(file, rows=count, group=name, columns=columns)

    def _save(self, folder: str, data: pa.Buffer, *, may_seal: bool = True) -> File:
        """Sealing knows only the types of our own columns."""
        sealed = sealing.seal(data) if self.writer.compression == "zstd" and may_seal else None
        file = self.writer.write(folder, "parquet", sealed or memoryview(data))
        if self.on_saved:
            self.on_saved(file, sealed or memoryview(data))
        return replace(file, footer=sealing.footer_of(sealed, self.connection)) if sealed else file

    def _encoded(self, rows: pa.Table, max_bytes: int | None = None) -> tuple[pa.Buffer, int]:
        """A file of the rows, or of as many as pass `max_bytes`; and their number."""
        buffer, count = pa.BufferOutputStream(), 0
        step = min(ROW_GROUP, max(1, max_bytes // 64)) if max_bytes else ROW_GROUP
        with self._parquet_writer(buffer, rows.schema) as writer:
            while count < len(rows) and not (count and max_bytes and buffer.tell() >= max_bytes):
                writer.write_table(rows[count : count + step])
                count += step
        return buffer.getvalue(), min(count, len(rows))

    def _parquet_writer(self, buffer: pa.NativeFile, columns: pa.Schema) -> pq.ParquetWriter:
        encodings = {name: encoding for name, encoding in _ENCODINGS.items() if name in columns.names}
        return pq.ParquetWriter(
            buffer,
            columns,
            compression=self.writer.compression,
            column_encoding=encodings,
            use_dictionary=[name for name in columns.names if name not in encodings],
            # Sealing needs these: one page a chunk, and no statistics of attributes' arbitrary bytes.
            data_page_version="1.0",
            max_rows_per_page=_NO_LIMIT,
            data_page_size=_NO_LIMIT,
            dictionary_pagesize_limit=_NO_LIMIT,
            write_statistics=columns.names,
            store_schema=False,
        )


def part_rows(layout: Layout) -> int:
    return max(1, int(PART_ROWS * layout.part_share))


def recipes_of(pieces: str) -> str:
    """A content that is one chunk needs no recipe: its pack names it."""
    return f"(select {sql.listed(schema.RECIPES)} from {pieces} where pack is null or length <> size)"


def _lacks_atimes(rows: pa.Table) -> bool:
    """Totals do not tell this. With it, a search for unused folders can pass over most parts."""
    return bool(pc.any(pc.and_(pc.equal(rows["kind"], "file"), pc.is_null(rows["atime"]))).as_py())


def _has_links(rows: pa.Table) -> bool:
    """Whether any row is `MAY_BE_LINK`. With it, a search for hard links can pass over most parts."""
    is_counted = pc.and_(pc.greater(rows["nlink"], 1).fill_null(True), pc.is_valid(rows["inode"]))
    return bool(pc.any(pc.and_(is_counted, pc.not_equal(rows["kind"], "dir"))).as_py())


def _first_row(rows: pa.Table) -> str | None:
    """None if it has extended attributes, which JSON cannot hold."""
    cells = {name: rows[name][0] for name in rows.column_names if rows[name][0].is_valid}
    values = {name: cell.value if cell.type == TIME else cell.as_py() for name, cell in cells.items()}
    return None if "xattrs" in values else msgspec.json.encode(values).decode()


def _parts(batches: Iterable[pa.RecordBatch], full: int) -> Iterator[pa.Table]:
    """Full parts, then the rest. A part that has grown a little past full is not split for a few rows."""
    buffered: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        buffered.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= full * 5 // 4 or size >= PART_BYTES:
            table = pa.Table.from_batches(buffered)
            yield table[:full]
            rest = table[full:]
            buffered, rows, size = rest.to_batches(), len(rest), rest.nbytes
    if rows:
        yield pa.Table.from_batches(buffered)
