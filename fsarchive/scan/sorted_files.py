"""A listing as sorted runs on disk, from which a task takes just its own range of keys.

They are Arrow files, so a task can memory-map them and decode only its range. Parquet cost 0.7 s of processor time
for a million entries.
"""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from fsarchive.posix import durable
from fsarchive.schema import Columns
from fsarchive.storage import duck
from fsarchive.storage.files import Key
from fsarchive.tables import keyed, parquet, spans
from fsarchive.tables.spool import Segments

_MARKS_IN_A_PART = 256
_BATCH_ROWS = 8192
_PLAIN_RUNS = 16  # only a listing longer than this is worth the time to compress it


class Mark(NamedTuple):
    """A key of a run, standing for the rows from there to the next mark."""

    key: Key
    rows: int
    bytes: int


class SortedFile(NamedTuple):
    file: str
    marks: list[Mark]
    last: Key


class SortedFiles(Segments[SortedFile]):
    def finished(self) -> "Listed":
        return Listed(self._folder, [run.file for run in self.written()], self._columns)

    def _write(self, rows: pa.Table, stem: str) -> SortedFile:
        rows, name = keyed.in_order(rows).combine_chunks(), f"{stem}.arrow"
        batches = rows.to_batches(_BATCH_ROWS)
        keys = [*(keyed.key_at(batch, 0) for batch in batches), keyed.key_at(rows, -1)]
        columns = rows.schema.with_metadata({"keys": json.dumps(keys)})
        options = pa.ipc.IpcWriteOptions(
            compression="lz4" if len(self._segments) >= _PLAIN_RUNS else None, use_threads=False
        )
        with (
            durable.create(self._folder / name) as file,
            pa.ipc.new_file(file, columns, options=options) as writer,
        ):
            for batch in batches:
                writer.write_batch(batch)
        return SortedFile(name, list(marks_of(rows)), keys[-1])

    def _file_of(self, segment: SortedFile) -> str:
        return segment.file


def marks_of(rows: pa.Table) -> Iterator[Mark]:
    width = rows.nbytes // len(rows) + 1
    step = max(1, min(parquet.PART_ROWS, parquet.PART_BYTES // width) // _MARKS_IN_A_PART)
    for start in range(0, len(rows), step):
        count = min(step, len(rows) - start)
        yield Mark(keyed.key_at(rows, start), count, count * width)


@dataclass(frozen=True)
class Listed:
    """Listed entries, in a range of keys. This is all that later stages know of how a listing is kept.

    DuckDB takes it for a table.
    """

    folder: Path
    files: Sequence[str]
    columns: Columns
    in_memory: pa.Table | None = None  # more rows, in order
    low: Key = spans.FIRST
    high: Key = spans.LAST  # exclusive

    def table(self) -> pa.Table:
        """File after file, so not in order."""
        return pa.concat_tables([*self._tables()] or [parquet.arrow_schema(self.columns).empty_table()])

    def cut(self, starts: list[Key], end: Key = spans.LAST) -> list["Listed"]:
        """A piece from each start to the next, with just the files that may have rows in it."""
        found: list[list[str]] = [[] for _ in starts]
        for name in self.files:
            with self._opened(name) as (reader, keys):
                ranges = [bisect_right(starts, key) - 1 for key in keys]
                # A crawl returns to folders that it has left, so one batch may span many ranges.
                for number, (first, last) in enumerate(list(pairwise(ranges))):
                    if last > first + 1:
                        ranges += _ranges_in(reader.get_batch(number), starts)
            for number in set(ranges) - {-1}:
                found[number].append(name)
        return [
            replace(self, files=files, low=low, high=high)
            for files, (low, high) in zip(found, pairwise([*starts, end]), strict=True)
        ]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = (batch for rows in self._tables() for batch in rows.to_batches())
        reader = pa.RecordBatchReader.from_batches(parquet.arrow_schema(self.columns), batches)
        return reader.__arrow_c_stream__(requested_schema)

    def _tables(self) -> Iterator[pa.Table]:
        if self.in_memory and len(rows := keyed.between(self.in_memory, self.low, self.high)):
            yield rows
        for name in self.files:
            with self._opened(name) as (reader, (*starts, _)):
                numbers = range(max(0, bisect_left(starts, self.low) - 1), bisect_left(starts, self.high))
                batches = pa.Table.from_batches(map(reader.get_batch, numbers), reader.schema)
                if len(rows := keyed.between(batches, self.low, self.high)):
                    yield parquet.conformed(rows, self.columns)

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[pa.ipc.RecordBatchFileReader, list[Key]]]:
        """With the first key of each batch, and the last of all."""
        with pa.memory_map(f"{duck.plain_path(self.folder)}/{name}") as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            yield reader, list(map(tuple, json.loads(reader.schema.metadata[b"keys"])))


def _ranges_in(rows: pa.RecordBatch, starts: list[Key]) -> Iterator[int]:
    numbers, row = range(len(rows)), 0
    while row < len(rows):
        yield (number := bisect_right(starts, keyed.key_at(rows, row)) - 1)
        following = starts[number + 1] if number + 1 < len(starts) else spans.LAST
        row = bisect_left(numbers, following, lo=row, key=partial(keyed.key_at, rows))
