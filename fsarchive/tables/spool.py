"""Rows that are kept in working files, as they may not fit in memory."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsarchive.posix import durable
from fsarchive.schema import Columns
from fsarchive.sources.tree import Gap
from fsarchive.storage import duck
from fsarchive.storage.files import Key
from fsarchive.tables import spans
from fsarchive.tables.parquet import arrow_schema, conformed

S = TypeVar("S")
GAPS: Columns = {"path": "VARCHAR", "kind": "VARCHAR", "message": "VARCHAR"}
PATHS: Columns = {"path": "VARCHAR"}
SEGMENT_BYTES = 16 << 20


def memory_of(rows: pa.Table) -> int:
    """The bytes that a table keeps in use. Each counts for some, so that small ones cannot pile up."""
    return int(rows.get_total_buffer_size()) + 10_000


class Segments(ABC, Generic[S]):
    """Rows, written to files of a bounded size as they come."""

    def __init__(self, folder: Path, columns: Columns, segments: list[S] | None = None) -> None:
        self._folder, self._columns = folder, columns
        self._segments = segments or []
        self._synced = len(self._segments)
        self._buffered: list[pa.Table] = []
        self._buffered_bytes = 0

    @abstractmethod
    def _write(self, rows: pa.Table, stem: str) -> S: ...

    @abstractmethod
    def _file_of(self, segment: S) -> str: ...

    def add(self, rows: pa.Table) -> None:
        self._buffered.append(rows)
        self._buffered_bytes += memory_of(rows)
        if self._buffered_bytes >= SEGMENT_BYTES:
            self.written()

    def add_query(self, connection: duck.Connection, query: str) -> None:
        for batch in connection.sql(query).to_arrow_reader(65_536):
            self.add(conformed(pa.table(batch), self._columns))

    def adopt(self, segments: list[S]) -> None:
        """Take over what a task has written in the same folder."""
        self._segments += segments

    def written(self) -> list[S]:
        if tables := list(filter(len, self._buffered)):
            rows = pa.concat_tables(tables, promote_options="default")
            self._segments.append(self._write(rows, os.urandom(6).hex()))
        self._buffered, self._buffered_bytes = [], 0
        return list(self._segments)

    def sync(self) -> list[S]:
        """Make the rows so far durable."""
        for segment in self.written()[self._synced :]:
            with (self._folder / self._file_of(segment)).open("rb+") as file:
                durable.sync(file)
        self._synced = len(self._segments)
        return list(self._segments)


class Spooled(NamedTuple):
    """The rows of a finished spool. Unlike their SQL, this can be sent to another process."""

    folder: Path
    columns: Columns
    files: tuple[str, ...] = ()

    @staticmethod
    def of(connection: duck.Connection, query: str, folder: Path, columns: Columns) -> "Spooled":
        spool = Spool(folder, columns)
        spool.add_query(connection, query)
        return spool.finished()

    def rows(self) -> str:
        return duck.read_parquet(self.folder, self.files, self.columns, by_name=True)

    def continued(self) -> "Spool":
        """A new spool that begins with these rows."""
        return Spool(self.folder, self.columns, list(self.files))


class Spool(Segments[str]):
    """Rows in no order, as Parquet."""

    def add_gaps(self, gaps: list[Gap]) -> None:
        if gaps:
            self.add(pa.table(list(zip(*gaps, strict=True)), schema=arrow_schema(GAPS)))

    def finished(self) -> Spooled:
        return Spooled(self._folder, self._columns, tuple(self.written()))

    def rows(self) -> str:
        """The rows so far, as SQL."""
        return self.finished().rows()

    def _write(self, rows: pa.Table, stem: str) -> str:
        with durable.create(self._folder / f"{stem}.parquet") as file:
            pq.write_table(
                rows.combine_chunks(),
                file,
                compression="snappy",
                use_dictionary=False,
                write_statistics=False,
            )
        return f"{stem}.parquet"

    def _file_of(self, segment: str) -> str:
        return segment


class GapSpool(Spool):
    """A walk's gaps. Each section needs only those at or above its own paths."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, GAPS)
        self._ends: dict[str, Key] = {}  # by file: no key beneath any of its paths comes this late

    def from_key(self, low: Key) -> Spooled:
        files = (file for file in self.written() if self._ends.get(file, spans.LAST) > low)
        return Spooled(self._folder, GAPS, tuple(files))

    def _write(self, rows: pa.Table, stem: str) -> str:
        file = super()._write(rows, stem)
        ends = pc.binary_join_element_wise(pc.utf8_rtrim(rows["path"], "/"), "0", "")
        self._ends[file] = (pc.max(ends).as_py(), "")
        return file
