"""A listing as sorted runs on disk, from which a task takes just its own range of keys."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from fsarchive.posix import durable
from fsarchive.schema import Columns
from fsarchive.store import duck, keyed, parquet
from fsarchive.store.catalog import Key

RUN_BYTES = 16 << 20
_MARKS_IN_A_PART = 256


class Mark(NamedTuple):
    """A key of a run, standing for the rows from there to the next mark."""

    key: Key
    rows: int
    bytes: int


class Run(NamedTuple):
    file: str
    marks: list[Mark]
    last: Key


class Runs:
    def __init__(self, folder: Path, columns: Columns) -> None:
        self._folder, self._columns = folder, columns
        self._runs: list[Run] = []
        self._synced = 0
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def add(self, rows: pa.Table) -> None:
        self._held.append(rows)
        self._held_bytes += rows.get_total_buffer_size() + 10_000  # so that small tables cannot pile up
        if self._held_bytes >= RUN_BYTES:
            self._flush()

    def add_query(self, connection: duck.Connection, query: str) -> None:
        for batch in connection.sql(query).to_arrow_reader(65_536):
            self.add(parquet.conformed(pa.table(batch), self._columns))

    def adopt(self, runs: list[Run]) -> None:
        """Take over what a task has written in the same folder."""
        self._runs += runs

    def written(self) -> list[Run]:
        self._flush()
        return list(self._runs)

    def sync(self) -> list[Run]:
        """Make the rows so far durable."""
        for run in self.written()[self._synced :]:
            with (self._folder / run.file).open("rb+") as file:
                durable.sync(file)
        self._synced = len(self._runs)
        return self.written()

    def _flush(self) -> None:
        held, self._held, self._held_bytes = list(filter(len, self._held)), [], 0
        if not held:
            return
        rows, name = keyed.in_order(pa.concat_tables(held, promote_options="default")), os.urandom(6).hex()
        with (
            durable.create(self._folder / f"{name}.arrow") as file,
            pa.ipc.new_file(file, rows.schema) as writer,
        ):
            writer.write_table(rows)
        self._runs.append(Run(f"{name}.arrow", list(_marks(rows)), keyed.key_at(rows, -1)))


def _marks(rows: pa.Table) -> Iterator[Mark]:
    width = rows.nbytes // len(rows) + 1
    step = max(1, min(parquet.PART_ROWS, parquet.PART_BYTES // width) // _MARKS_IN_A_PART)
    for start in range(0, len(rows), step):
        count = min(step, len(rows) - start)
        yield Mark(keyed.key_at(rows, start), count, count * width)


@dataclass(frozen=True)
class Listed:
    """The rows of some runs. DuckDB takes it for a table."""

    folder: Path
    files: Iterable[str]
    columns: Columns

    def between(self, low: Key, high: Key) -> pa.Table:
        """Run after run, so not in order."""
        slices = filter(len, (keyed.between(rows, low, high) for rows in self._tables()))
        empty = parquet.arrow_schema(self.columns).empty_table()
        return pa.concat_tables([parquet.conformed(rows, self.columns) for rows in slices] or [empty])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = (
            batch for rows in self._tables() for batch in parquet.conformed(rows, self.columns).to_batches()
        )
        reader = pa.RecordBatchReader.from_batches(parquet.arrow_schema(self.columns), batches)
        return reader.__arrow_c_stream__(requested_schema)

    def _tables(self) -> Iterator[pa.Table]:
        for name in self.files:
            with pa.memory_map(f"{duck.plain_path(self.folder)}/{name}") as file:
                yield pa.ipc.open_file(file).read_all()
